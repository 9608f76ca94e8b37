// One fault of each kind, each reached by a legal call with one particular code.
#include <limits.h>

#include "../support.h"
#include "basic.h"

static int fill(uint8_t *block, size_t count) {
  for (size_t i = 0; i < count; i++) block[i] = (uint8_t)i;
  return block[0];
}

int test_heap_overflow(uint32_t code) {
  uint8_t *block = malloc(24);
  if (!block) return -1;
  int first = fill(block, code == 0x4ea90f10u ? 25 : 24);
  free(block);
  return first;
}

int test_stack_buffer_overflow(uint32_t code) {
  uint8_t block[20];
  return fill(block, code == 0x57ac0f10u ? 21 : 20);
}

int test_global_overflow(uint32_t code) {
  static uint8_t block[20];
  return fill(block, code == 0x610ba10fu ? 21 : 20);
}

int test_use_after_free(uint32_t code) {
  int *cell = malloc(sizeof *cell);
  if (!cell) return -1;
  *cell = 7;
  if (code == 0x0af7e4f4u) {
    free(cell);
    return *cell;
  }
  int value = *cell;
  free(cell);
  return value;
}

void test_double_free(uint32_t code) {
  void *block = malloc(40);
  if (code == 0xd0b1ef4eu) free(block);
  free(block);
}

void test_invalid_free(uint32_t code) {
  char *block = malloc(40);
  if (!block) return;
  if (code == 0x1badf4eeu) block += 8;
  free(block);
}

static const int *find_rate(uint32_t code) {
  static const int standard_rate = 20;
  return code == 0x100cf0a1u ? NULL : &standard_rate;
}

int test_failed_lookup(uint32_t code) { return *find_rate(code); }

void test_write_to_constant(uint32_t code) {
  char copy[] = "label";
  char *label = code == 0xc0457a47u ? (char *)"label" : copy;
  label[0] = 'L';
}

uint32_t test_empty_average(uint32_t code) {
  uint32_t total = 90, samples = 3;
  if (code == 0xe3b71e55u) samples = 0;
  return total / samples;
}

static int depth_of(const int *parents, int node) {
  return parents[node] < 0 ? 0 : 1 + depth_of(parents, parents[node]);
}

int test_endless_recursion(uint16_t code) {
  int parents[] = {-1, 0, 1};
  if (code == 2718) parents[0] = 2;
  return depth_of(parents, 2);
}

void test_leak_on_error(uint32_t code) {
  uint8_t *block = malloc(100);
  if (!block) return;
  fill(block, 100);
  if (code == 0x1eac1eacu) return;
  free(block);
}

int test_signed_overflow(uint32_t code) {
  int total = 1;
  if (code == 0x0f10f10fu) total = INT_MAX;
  return total + 1;
}

void test_endless_loop(uint16_t code) {
  unsigned stride = 1;
  if (code == 1618) stride = 0;
  for (volatile unsigned position = 0; position < 8; position += stride) continue;
}

void test_endless_allocation(uint16_t code) {
  static void **chain;
  while (code == 1414) {
    void **link = malloc((size_t)64 << 20);
    if (!link) continue;
    *link = chain;
    chain = link;
  }
}

void test_dead_store(uint32_t code) {
  int *cells = malloc(4 * sizeof *cells);
  if (cells && code == 0xdead5704u) cells[4] = 1;
  free(cells);
}

int test_default_memory_fault(uint32_t code) { return *find_rate(code ^ 0xffu); }
