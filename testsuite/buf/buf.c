// Aborts and faults behind the contents of arrays. It does not include buf.h.
#include "../support.h"

static uint32_t big_endian_16(const uint8_t *at) { return (uint32_t)at[0] << 8 | at[1]; }

static uint32_t big_endian_32(const uint8_t *at) {
  return big_endian_16(at) << 16 | big_endian_16(at + 2);
}

static uint32_t native_32(const uint8_t *at) {
  uint32_t value;
  memcpy(&value, at, sizeof value);
  return value;
}

void test_magic_header(const uint8_t *data, size_t size) {
  if (size >= 6 && data[0] == 0x89 && data[1] == 'B' && data[2] == 'U' && data[3] == 'F' &&
      data[4] == 0 && data[5] == 0x1a)
    abort();
}

void test_exact_size(const uint8_t *data, size_t size) {
  if (size == 333 && data[332] == 0x77) abort();
}

void test_far_offset(const uint8_t *data, size_t size) {
  if (size > 3004 && native_32(data + 3000) == 0xfa40ff5eu) abort();
}

void test_trailer(const uint8_t *data, size_t size) {
  if (size >= 24 && data[0] == '[' && memcmp(data + size - 6, "\0END\xff]", 6) == 0) abort();
}

void test_big_endian_fields(const uint8_t *data, size_t size) {
  if (size >= 11 && big_endian_32(data + 1) == 0x49484452 && big_endian_16(data + 5) == 1920 &&
      big_endian_32(data + 7) == 16777259)
    abort();
}

void test_length_field(const uint8_t *data, size_t size) {
  if (size < 4 || data[0] != 'L') return;
  size_t payload = big_endian_16(data + 1);
  if (payload < 20 || payload != size - 4) return;
  if (data[3 + payload] == 0xe7) abort();
}

void test_offset_field(const uint8_t *data, size_t size) {
  if (size < 8) return;
  size_t offset = native_32(data);
  if (offset < 40 || offset > size - 4) return;
  if (native_32(data + offset) == 0x4b52414d) abort();
}

void test_comparison_loop(const uint8_t *data, size_t size) {
  static const uint8_t expected[] = {0x30, 0x82, 0x01, 0x0a, 0x02, 0x82, 0x01, 0x01,
                                     0x00, 0xc4, 0x9e, 0x5b, 0xf1, 0x17, 0x6d, 0xa8};
  if (size < sizeof expected) return;
  for (size_t i = 0; i < sizeof expected; i++)
    if (data[i] != expected[i]) return;
  abort();
}

void test_checksum_field(const uint8_t *data, size_t size) {
  if (size < 12 || data[4] != 'C' || data[5] != 'K') return;
  if (native_32(data) == sum_bytes(data + 4, size - 4) * 31 + 0x10000) abort();
}

// Each record is a tag, a length and that many bytes.
void test_records_in_order(const uint8_t *data, size_t size) {
  int accepted = 0;
  while (size >= 2 && data[1] <= size - 2) {
    size_t length = data[1];
    if (accepted == 0 && data[0] == 0xa1 && length == 2) accepted = 1;
    else if (accepted == 1 && data[0] == 0xb2 && length == 0) accepted = 2;
    else if (accepted == 2 && data[0] == 0xc3 && length == 4 && native_32(data + 2) == 0x70d0ca11)
      abort();
    else return;
    data += 2 + length;
    size -= 2 + length;
  }
}

void test_two_buffers(const uint8_t *left, size_t left_size, const uint8_t *right,
                      size_t right_size) {
  if (left_size < 10 || right_size != left_size + 3) return;
  if (native_32(left) == 0x7e57ab1e && memcmp(left, right + 3, 10) == 0) abort();
}

void test_wide_elements(const int64_t *values, int count) {
  if (count > 9 && values[2] == -6000000000123 && values[9] == 0x0fedcba987654321) abort();
}

void test_ascending_elements(const uint16_t *values, size_t count) {
  if (count < 6 || values[0] < 1000) return;
  for (size_t i = 1; i < 6; i++)
    if (values[i] <= values[i - 1]) return;
  abort();
}

void test_double_elements(const double *values, size_t count) {
  if (count >= 3 && values[0] == 6.62607015 && values[2] < -1e9) abort();
}

void test_declared_size(const uint32_t key[4]) {
  if (key && key[0] == 0x61707865 && key[3] == 0x6b206574) abort();
}

void test_nested_array(const int16_t grid[3][5]) {
  if (grid && grid[0][4] == 1111 && grid[1][0] == -2222 && grid[2][3] == 3333) abort();
}

// Expands pairs of a count and a byte.
size_t test_output_buffer(uint8_t *out, size_t capacity, const uint8_t *data, size_t size) {
  size_t written = 0;
  for (size_t i = 0; i + 1 < size && data[i] <= capacity - written; i += 2) {
    for (int copy = 0; copy < data[i]; copy++) out[written++] = data[i + 1];
  }
  if (written > 70 && out[0] == 'r' && out[70] == 'l') abort();
  return written;
}

uint32_t test_trusted_length_field(const uint8_t *data, size_t size) {
  if (size < 4 || sum_bytes(data, size) == 0 || data[0] != 'H' || data[1] != 'B') return 0;
  return sum_bytes(data + 4, big_endian_16(data + 2));
}

void test_copy_into_small_block(const uint8_t *data, size_t size) {
  if (size < 5 || native_32(data) != 0x454d414e || data[4] > size - 5) return;
  uint8_t *name = malloc(16);
  if (name) memcpy(name, data + 5, data[4]);
  free(name);
}

uint32_t test_checked_length_field(const uint8_t *data, size_t size) {
  if (size < 4 || sum_bytes(data, size) == 0 || data[0] != 'H' || data[1] != 'B') return 0;
  size_t length = big_endian_16(data + 2);
  return length <= size - 4 ? sum_bytes(data + 4, length) : 0;
}

void test_seed(const uint8_t *data, size_t size) {
  if (size >= 24 && digest(data, 16) == 0x104b47c2u && native_32(data + 20) == 0x0badcafe)
    abort();
}

void test_named_seed(const uint8_t *ticket, size_t size) {
  if (size >= 18 && digest(ticket, 18) == 0x97170880u) abort();
}

void test_dictionary_bytes(const uint8_t *data, size_t size) {
  if (size >= 7 && digest(data, 7) == 0xc40bfeafu) abort();
}
