// Functions that check the written rules on their results and arguments.
#include "assert.h"

#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#include "../support.h"

void test_c_assert(uint32_t a) { assert(a != 0xa55e4700u); }

int test_result_must_equal(uint32_t a) { return a == 0x0ff5e7aau; }

long test_result_must_differ(const char *a) { return strcmp(a, "forbidden") == 0 ? -1 : 0; }

int test_result_holds(uint32_t a) { return (int)(a % 100) + 1; }

void test_given_constants(uint64_t a, int32_t b, uint32_t c) {
  if (digest(&a, 8) == 0xbe869195u && digest(&b, 4) == 0x1437524bu && c == 0x0f4ee000) abort();
}

void test_given_text(const char *a) {
  if (digest(a, strlen(a)) == 0xd764d301u) abort();
}

void test_given_field(const Entry *a) { assert(!a || a->a == 128); }

void test_given_nullness(const int *a, const int *b, int c) { assert(!a && b && c != 0); }

void test_given_ranges(int a, unsigned b) { assert(a >= -5 && a < 12 && b < 700); }

// Far longer than any array that a campaign makes.
enum { ABSURD_LENGTH = 1 << 26 };

void test_given_length(const uint8_t *a, size_t b) {
  assert(a && b >= 24 && b < ABSURD_LENGTH);
  sum_bytes(a, b);
}

void test_given_index(const uint16_t *a, size_t b, long c) { assert(a && c >= 0 && (size_t)c < b); }

void test_given_factors(const uint8_t *a, uint16_t b, uint16_t c, size_t d) {
  assert(d >= (size_t)b * c);
  sum_bytes(a, d);
}

void test_given_elements(const uint8_t *a, size_t b) {
  for (size_t i = 0; i < b; i++) assert(a[i] >= 10 && a[i] < 20);
}

static bool opens(const char *path, int flags) {
  int descriptor = path ? open(path, flags, 0600) : -1;
  return descriptor >= 0 && close(descriptor) == 0;
}

void test_given_files(const char *a, const char *b, int c, int d) {
  char byte = 0;
  if (!opens(a, O_RDONLY) || !opens(b, O_WRONLY | O_CREAT)) abort();
  if (read(c, &byte, 1) < 0 || write(d, &byte, 1) != 1) abort();
}

// No object lies in the first page, so a small number is no pointer.
void test_given_member(Either a) { assert(a.a == 0 || a.a >= 4096); }

void test_given_cast(void *a) {
  const Entry *entry = a;
  if (entry->a == 0xca57ca57u && strcmp(entry->b, "behind a void pointer") == 0) abort();
}

static const char motto[] = "festina lente";

const char *util_motto(void) { return motto; }

void test_given_result(const char *a) { assert(a == motto); }

void test_type_length(Strip a, const Reel *b) {
  assert(a.b < ABSURD_LENGTH && (!b || b->b.b < ABSURD_LENGTH));
  sum_bytes(a.a, a.b);
}

void test_type_null(Context *a) { assert(!a); }
