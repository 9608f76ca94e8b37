// Passes the input straight to the parser.
#include "../speed/parser/parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  test_parser(data, size);
  return 0;
}
