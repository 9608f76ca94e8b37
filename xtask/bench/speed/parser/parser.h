// A parser that allocates each node of its tree.
#include <stddef.h>
#include <stdint.h>

// clean
size_t test_parser(const uint8_t *text, size_t size);
