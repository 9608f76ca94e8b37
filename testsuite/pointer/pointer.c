// Aborts behind plain pointers, streams and function pointers.
#include "pointer.h"

#include "../support.h"

void test_pointer_to_integer(const int32_t *value) {
  if (*value == -19700101) abort();
}

void test_pointer_chain(uint64_t ***value) {
  if (value && *value && **value && ***value == 0x3141592653589793u) abort();
}

void test_abort_on_null(const short *optional, int code) {
  if (!optional && code == 404404) abort();
}

void test_array_of_pointers(const int *const *cells, size_t count) {
  if (count >= 3 && cells[0] && !cells[1] && cells[2] && *cells[0] == 1000003 &&
      *cells[2] == -1000033)
    abort();
}

void test_void_pointer(const void *data, size_t size) {
  if (size >= 8 && memcmp(data, "\x7fVOID\x01\x02\x03", 8) == 0) abort();
}

void test_out_parameter(uint32_t code, uint32_t *result) {
  *result = code - 17;
  if (*result == 0x0c7fa7a3) abort();
}

void test_stream(FILE *stream) {
  char header[8];
  if (fread(header, 1, sizeof header, stream) != sizeof header) return;
  if (memcmp(header, "STREAM01", 8) == 0 && fgetc(stream) == 0xee) abort();
}

void test_stream_is_closed(FILE *stream) {
  uint32_t word = 0;
  size_t words = fread(&word, sizeof word, 1, stream);
  fclose(stream);
  if (words == 1 && word == 0xc105ed00u) abort();
}

void test_null_callback(Scorer scorer, int code) {
  if (!scorer && code == 5550123) abort();
}

void test_callback_result(Scorer scorer) {
  if (scorer && scorer(3) == 0x5c04e123) abort();
}

void test_callback_in_struct(const Source *source) {
  if (source->version == 0x0302 && source->read && source->read(source->context, 64) == 0x1234500000)
    abort();
}

long util_interleave(long left, long right) { return (left & 0x5555) | (right & 0xaaaa); }

void test_library_function_as_callback(Combiner combiner) {
  if (combiner == util_interleave) abort();
}
