// Aborts behind comparisons of scalar arguments.
#include "basic.h"

#include <limits.h>
#include <stdarg.h>

#include "../support.h"

void test_cmp_var(int32_t first, uint64_t second, int16_t third) {
  if (first == 0x1badc0de && second > 7340032000u && second < 7340032005u && third == 12593)
    abort();
}

void test_wide_constant(uint64_t value) {
  if (value == 0xd1ce5eedfacade42u) abort();
}

void test_negative_constants(int8_t small, int16_t medium, int64_t large) {
  if (small == -93 && medium == -20111 && large == -81985529216486895) abort();
}

void test_float_constant(float value) {
  if (value == 1729.625f) abort();
}

void test_double_window(double exact, double narrow) {
  if (exact == -273.15 && narrow > 0.70710 && narrow < 0.70711) abort();
}

void test_offset_before_compare(uint32_t value) {
  if (value + 0x01357bdfu == 0x7a11c0deu) abort();
}

void test_xor_before_compare(uint64_t value) {
  if ((value ^ 0x5a5a1234a5a54321u) == 0x0123456789abcdefu) abort();
}

void test_scale_before_compare(uint32_t value) {
  if ((uint64_t)value * 13 + 29 == 1604938286) abort();
}

void test_byte_swaps(uint16_t small, uint32_t medium, uint64_t large) {
  if (__builtin_bswap16(small) == 0x1f90 && __builtin_bswap32(medium) == 0xc0a80117u &&
      __builtin_bswap64(large) == 0x1122334455667788u)
    abort();
}

void test_packed_fields(uint32_t word) {
  if ((word & 0xff) == 0x5d && (word >> 8 & 0xfff) == 0xabc && word >> 20 == 0x731) abort();
}

void test_remainder(uint32_t value) {
  if (value > 1000000 && value % 1009 == 777) abort();
}

void test_related_arguments(uint32_t first, uint32_t second, uint32_t third) {
  if (first > 0x10000000u && first < 0x20000000u && second == first + 7919 &&
      third == (first ^ second))
    abort();
}

void test_sparse_switch(uint32_t outer, int64_t inner) {
  switch (outer) {
    case 3: puts("three"); return;
    case 70001: puts("many"); return;
    case 0x3e8a91c5: break;
    case 0xfffffe01: puts("nearly all"); return;
    default: return;
  }
  switch (inner) {
    case -5: puts("minus five"); return;
    case 0x100000001: puts("wide"); return;
    case 0x6b8b4567327b23c6: abort();
    default: return;
  }
}

void test_booleans(bool first, bool second, bool third, bool fourth, bool fifth) {
  if (first && !second && third && fourth && !fifth) abort();
}

void test_enum(Tide before, Tide after) {
  if (before == TIDE_SPRING && after == TIDE_LOW) abort();
}

void test_flag_set(Access access) {
  if (access & ACCESS_READ) return;
  if (access & ACCESS_SYNC) return;
  if ((access & ACCESS_WRITE) && (access & ACCESS_APPEND) && (access & ACCESS_LOCK)) abort();
}

void test_many_arguments(char a, short b, int c, long d, float e, unsigned char f, long long g,
                         double h, unsigned i) {
  if (a == 'q' && b == 4711 && c == -900001 && d == 0x7654321012 && e > 100.0f && f == 201 &&
      g == -77777777777 && h < -1.0 && i == 0xfeedbeefu)
    abort();
}

void test_variadic_integers(int tag, ...) {
  if (tag != 2) return;
  va_list rest;
  va_start(rest, tag);
  int first = va_arg(rest, int);
  int second = va_arg(rest, int);
  va_end(rest);
  if (first == 0x5eed1e55 && second == -4242) abort();
}

void test_variadic_string(int tag, ...) {
  if (tag != 's') return;
  va_list rest;
  va_start(rest, tag);
  const char *text = va_arg(rest, const char *);
  va_end(rest);
  if (text && strcmp(text, "ellipsis") == 0) abort();
}

void test_unnamed_parameters(int first, unsigned long second) {
  if (first == 31337 && second == 0xabad1dea5) abort();
}

void test_prints_each_call(int value) {
  printf("called with %d\n", value);
  if (value == 0x600df00d) abort();
}

void test_prints_in_a_loop(uint8_t lines, int value) {
  for (int line = 0; line < lines * 4; line++) printf("line %d of %d\n", line, lines * 4);
  if (lines > 100 && value == 86400123) abort();
}

void test_exits(int value) {
  if (value % 2 == 0) exit(0);
  if (value == 0x0ddba111) abort();
}

void test_default_expectation(uint32_t value) {
  if (value == 0xdefa0177u) abort();
}

void test_ignored(int value) {
  if (value == 1234567) abort();
}

void test_ignored_with_reason(uint64_t value) {
  if (digest(&value, 8) == 0x1f2e3d4cu && digest(&value, 5) == 0x5b6a7988u) abort();
}

int test_clean_division(int dividend, int divisor) {
  if (divisor == 0 || (dividend == INT_MIN && divisor == -1)) return 0;
  return dividend / divisor;
}
