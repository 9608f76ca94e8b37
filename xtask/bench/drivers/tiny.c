// Takes the two integers from the front of the input.
#include <string.h>

#include "../speed/tiny/tiny.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint32_t values[2] = {0, 0};
  memcpy(values, data, size < sizeof values ? size : sizeof values);
  test_tiny(values[0], values[1]);
  return 0;
}
