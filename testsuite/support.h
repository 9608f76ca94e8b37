// Helpers that the libraries' definitions share.
#ifndef SUITE_SUPPORT_H
#define SUITE_SUPPORT_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Reads every byte, and compares none, so it gives a fuzzer nothing to chase.
static inline uint32_t sum_bytes(const uint8_t *bytes, size_t count) {
  uint32_t sum = 0;
  for (size_t i = 0; i < count; i++) sum += bytes[i];
  return sum;
}

// FNV-1a. Comparison feedback cannot undo it, so a case that checks a digest
// passes only when a seed, a dictionary or a rule supplies the value.
static inline uint32_t digest(const void *data, size_t count) {
  const uint8_t *bytes = (const uint8_t *)data;
  uint32_t hash = 0x811c9dc5u;
  for (size_t i = 0; i < count; i++) hash = (hash ^ bytes[i]) * 0x01000193u;
  return hash;
}

#endif
