// The standard types that every library's declarations use.
#ifndef SUITE_COMMON_H
#define SUITE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

// Headers that predate <stdint.h> repeat its typedefs.
typedef unsigned int uint32_t;

#endif
