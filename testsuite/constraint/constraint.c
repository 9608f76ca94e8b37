// Functions that need a pointer, a divisor, an object or a small number.
#include "constraint.h"

#include <assert.h>

#include "../support.h"

int test_non_null(const int32_t *a, const int32_t *b) { return (a ? *a : 0) ^ *b; }

int test_non_null_field(const Duo *a) { return (a->a ? *a->a : 0) ^ *a->b; }

int test_non_null_element(const int32_t *const *a) { return a ? **a : 0; }

void test_gated_non_null(uint32_t a, const uint32_t *b) {
  if (a != 0x6a7e0001u) return;
  if (*b == 0x2b992ddfu) abort();
}

uint32_t test_non_zero(uint32_t a, uint32_t b) { return b / a; }

uint32_t test_non_zero_field(Couple a) { return a.a % a.b; }

void test_gated_non_zero(uint64_t a, uint32_t b, uint16_t c) {
  if (a != 0x6a7e00026a7e0002u) return;
  if (60000u / c > 2 && b == 0x0d15ea5e) abort();
}

struct Widget {
  uint32_t serial;
};

Widget *util_widget_make(void) {
  static Widget widget;
  widget.serial = 0x51de0000;
  return &widget;
}

uint32_t test_need_init(const Widget *a) { return a->serial; }

uint32_t test_need_init_asserted(int a, const Widget *b) {
  assert(b != NULL);
  return b->serial ^ (uint32_t)a;
}

void test_gated_need_init(const Widget *a, uint32_t b, uint32_t c) {
  if (b != 0x6a7e0003u) return;
  if (a->serial + 0x77 == c) abort();
}

uint32_t test_cast(void *a) { return a ? sum_bytes(a, 1) : 0; }

uint32_t test_cast_with_length(size_t a, const void *b) { return sum_bytes(b, a); }

uint32_t test_cast_field(const Parcel *a) { return sum_bytes(a->b, 4); }

uint32_t test_cast_element(void **a) { return sum_bytes(*a, 4); }

void test_gated_cast(uint32_t a, void *b) {
  if (a != 0x6a7e0004u) return;
  const char *bytes = b;
  if (bytes[0] == 'c' && bytes[1] == 'a' && bytes[2] == 's' && bytes[3] == 't') abort();
}

static const uint32_t squares[4] = {0, 1, 4, 9};

typedef struct {
  Stub head;
  uint8_t history[60];
  const uint32_t *table;
} WholeStub;

Stub *util_stub_make(void) {
  static WholeStub whole;
  whole.table = squares;
  return &whole.head;
}

uint32_t test_opaque_head(const Stub *a) { return ((const WholeStub *)a)->table[a->a % 4]; }

static const uint32_t *prepared_table;

void util_prepare_table(void) { prepared_table = squares; }

uint32_t test_set_up_first(uint8_t a) { return prepared_table[a % 4]; }

struct Gadget {
  const uint32_t *table;
};

Gadget *util_gadget_make(void) { return calloc(1, sizeof(Gadget)); }

void util_gadget_load(Gadget *a) { a->table = squares; }

void test_call_on_object_first(const Gadget *a, uint32_t b) {
  if (a->table[3] + 0x10ad0000 == b) abort();
}

static uint64_t churn(uint64_t state) { return state * 6364136223846793005u + 1; }

uint64_t test_long_loop(uint8_t a, uint64_t b) {
  volatile uint64_t state = a;
  for (uint64_t i = 0; i < b; i++) state = churn(state);
  return state;
}

void test_long_printing_loop(int a) {
  for (int i = 0; i < a; i++) printf("%d\n", i);
}

uint64_t test_loop_that_wraps(uint64_t a) {
  volatile uint64_t state = 0;
  do state = churn(state);
  while (--a);
  return state;
}

uint32_t test_large_allocation(uint32_t a) {
  size_t size = (size_t)a * 64 + 1;
  uint8_t *block = malloc(size);
  memset(block, 1, size);
  uint32_t last = block[size - 1];
  free(block);
  return last;
}

void test_gated_range(uint32_t a, uint64_t b, uint32_t c) {
  if (a != 0x6a7e0005u) return;
  volatile uint64_t state = 0;
  for (uint64_t i = 0; i < b; i++) state = churn(state);
  if (b == 3001 && c == 0x1451de00) abort();
}
