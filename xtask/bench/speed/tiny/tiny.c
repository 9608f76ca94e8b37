// Sorts two numbers into a few classes.
#include "tiny.h"

int test_tiny(uint32_t first, uint32_t second) {
  if (first == second) return 0;
  if (first > 1000 && second % 2) return 1;
  return first < second ? 2 : 3;
}
