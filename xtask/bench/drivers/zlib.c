// Uncompresses the input. Unless PARSE_ONLY is set, its first bytes instead pick the settings
// for inflating the rest, or for deflating it and inflating the result.
#include <stddef.h>
#include <stdint.h>
#include <zlib.h>

static uint8_t plain[1 << 16];

#ifdef PARSE_ONLY
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uLongf capacity = sizeof plain;
  uncompress(plain, &capacity, data, size);
  return 0;
}
#else
// Raw, zlib and gzip streams.
static const int window_bits[] = {-15, 15, 31, 9};

// Runs a stream with little room at a time, so that it has to stop and resume.
static void pump(z_stream *stream, int (*step)(z_streamp, int), int flush, uint8_t *out, uInt room) {
  for (stream->next_out = out; stream->total_out + room <= sizeof plain;) {
    stream->avail_out = room;
    int status = step(stream, flush);
    if (status != Z_OK) return;
  }
}

static void inflate_all(const uint8_t *data, size_t size, int bits, uInt room) {
  z_stream stream = {.next_in = (Bytef *)data, .avail_in = size};
  if (inflateInit2(&stream, bits) != Z_OK) return;
  pump(&stream, inflate, Z_NO_FLUSH, plain, room);
  inflateEnd(&stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static uint8_t packed[sizeof plain];
  if (size < 4) return 0;
  int bits = window_bits[data[0] % 4], level = data[1] % 10, strategy = data[2] % 5;
  uInt room = 16u << data[3] % 10;
  if (data[0] & 4) {
    inflate_all(data + 4, size - 4, bits, room);
    return 0;
  }
  z_stream stream = {.next_in = (Bytef *)data + 4, .avail_in = size - 4};
  if (deflateInit2(&stream, level, Z_DEFLATED, bits, 1 + data[1] / 32, strategy) != Z_OK) return 0;
  pump(&stream, deflate, Z_FINISH, packed, room);
  inflate_all(packed, stream.total_out, bits, room);
  deflateEnd(&stream);
  return 0;
}
#endif
