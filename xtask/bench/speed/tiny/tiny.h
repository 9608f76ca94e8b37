// A function that costs next to nothing, so that the fuzzer's own cost is what is measured.
#include <stdint.h>

// clean
int test_tiny(uint32_t first, uint32_t second);
