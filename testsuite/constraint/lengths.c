// Functions whose arrays must be as long as their other arguments say.
#include "../support.h"
#include "constraint.h"

uint32_t test_length_after(const uint8_t *a, size_t b) { return sum_bytes(a, b); }

uint32_t test_length_before(int a, int b, const uint8_t *c) {
  uint32_t sum = (uint32_t)b;
  for (int i = 0; i < a; i++) sum += c[i];
  return sum;
}

uint64_t test_length_of_wide_elements(const uint64_t *a, uint16_t b) {
  uint64_t sum = 0;
  for (int i = 0; i < b; i++) sum += a[i];
  return sum;
}

uint32_t test_length_of_characters(const char *a, unsigned b) {
  return sum_bytes((const uint8_t *)a, b);
}

void test_length_of_output(uint8_t *a, uint32_t b) {
  if (b > 0) memset(a, '-', b);
}

uint32_t test_length_read_backwards(const uint16_t *a, size_t b) {
  uint32_t sum = 0;
  while (b > 0) sum += a[--b];
  return sum;
}

uint32_t test_lengths_crossed(const uint8_t *a, const uint8_t *b, size_t c, size_t d) {
  return sum_bytes(a, d) ^ sum_bytes(b, c);
}

uint32_t test_length_behind_pointer(const uint8_t *a, const size_t *b) { return sum_bytes(a, *b); }

uint32_t test_length_in_struct(Bundle a) { return sum_bytes(a.b, a.c) + a.a; }

uint32_t test_length_in_pointed_struct(const Bundle *a) { return sum_bytes(a->b, a->a) + a->c; }

uint32_t test_length_in_nested_struct(const Crate *a) { return sum_bytes(a->b.b, a->b.c) + a->a; }

uint32_t test_shared_length(const uint8_t *a, const uint8_t *b, size_t c) {
  uint32_t product = 0;
  for (size_t i = 0; i < c; i++) product += (uint32_t)a[i] * b[i];
  return product;
}

uint32_t test_length_of_each(const uint8_t *const *a, const size_t *b, size_t c) {
  uint32_t sum = 0;
  for (size_t i = 0; i < c; i++) sum += sum_bytes(a[i], b[i]);
  return sum;
}

void test_gated_length(uint64_t a, const uint8_t *b, size_t c) {
  if (a != 0x6a7e00066a7e0006u) return;
  if (sum_bytes(b, c) > 0 && c > 40 && b[40] == 0xd4) abort();
}

void test_gated_length_in_struct(const Bundle *a) {
  if (a->a != 0x6a7e0007u) return;
  if (sum_bytes(a->b, a->c) > 0 && a->c == 19 && a->b[18] == 0x6e) abort();
}

uint32_t test_two_factors(const uint8_t *a, uint32_t b, uint32_t c) {
  return sum_bytes(a, (size_t)b * c);
}

uint32_t test_constant_factor(const uint8_t *a, uint32_t b) { return sum_bytes(a, (size_t)b * 3); }

uint32_t test_constant_factor_of_wide_elements(uint16_t a, const uint32_t *b) {
  uint32_t sum = 0;
  for (int i = 0; i < a; i++) sum += b[2 * i] * b[2 * i + 1];
  return sum;
}

void test_gated_factors(uint32_t a, const uint8_t *b, uint16_t c, uint16_t d) {
  if (a != 0x6a7e0008u) return;
  if (sum_bytes(b, (size_t)c * d) > 0 && c == 5 && d == 7 && b[34] == 0x99) abort();
}

uint32_t test_index(const uint32_t *a, uint32_t b) { return a[b]; }

int test_signed_index(int a, const int16_t *b) { return b[a]; }

uint32_t test_inclusive_bound(const uint8_t *a, uint32_t b) { return sum_bytes(a, (size_t)b + 1); }

uint32_t test_index_in_struct(const Bundle *a) { return a->b[a->a]; }

uint32_t test_scaled_index(const uint8_t *a, uint32_t b) { return a[(size_t)b * 3]; }

void test_gated_index(uint32_t a, const uint32_t *b, uint32_t c) {
  if (a != 0x6a7e0009u) return;
  if (b[c] == 0x1dec5ed0 && c > 4) abort();
}

uint32_t test_least_length(const uint32_t *a) { return a[0] ^ a[3] ^ a[7]; }

uint32_t test_far_least_length(const uint8_t *a) { return sum_bytes(a, 300); }

int test_least_length_of_field(const Duo *a) { return a->a[4]; }

void test_gated_least_length(const uint8_t *a, int64_t b) {
  if (b != -0x6a7e000a6a7e) return;
  if (a[99] == 0x63 && a[50] == 0x32) abort();
}
