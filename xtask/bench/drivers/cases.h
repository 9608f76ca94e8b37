// What the generated drivers for the suite's cases share. The variable CASE picks one at start-up.
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *name;
  void (*run)(void);
} Case;

// It ends with an entry that has no name.
extern const Case cases[];

static void (*chosen)(void);
static const uint8_t *rest;
static size_t rest_size;
static void *blocks[16];
static int block_count;
static jmp_buf exited;

// The library is built with this in place of `exit`, which would end the fuzzer.
_Noreturn void leave_case(int status) { longjmp(exited, 1); }

// Bytes past the end of the input are zero.
static void take(void *target, size_t size) {
  size_t taken = size < rest_size ? size : rest_size;
  memcpy(target, rest, taken);
  memset((char *)target + taken, 0, size - taken);
  rest += taken, rest_size -= taken;
}

// A block of exactly its elements, and a string's terminator. The last takes all that is left.
static void *take_block(size_t element_size, int is_string, int is_last, size_t *count) {
  uint8_t wanted = 0;
  if (!is_last) take(&wanted, 1);
  *count = rest_size / element_size;
  if (!is_last && wanted < *count) *count = wanted;
  char *block = malloc(*count * element_size + is_string);
  take(block, *count * element_size);
  if (is_string) block[*count] = 0;
  return blocks[block_count++] = block;
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  for (const Case *entry = cases; entry->name; entry++) {
    if (strcmp(entry->name, getenv("CASE")) == 0) chosen = entry->run;
  }
  if (!chosen) _Exit(2);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  rest = data, rest_size = size;
  if (!setjmp(exited)) chosen();
  while (block_count) free(blocks[--block_count]);
  return 0;
}
