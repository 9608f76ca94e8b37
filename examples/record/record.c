#include "record.h"

#include <stdlib.h>
#include <string.h>

struct record {
  char name[8];
};

record *record_parse(const char *bytes, size_t size) {
  if (size < 4 || memcmp(bytes, "REC", 3) != 0) return NULL;
  size_t length = (unsigned char)bytes[3];
  if (length > size - 4) return NULL;
  record *parsed = calloc(1, sizeof *parsed);
  if (!parsed) return NULL;
  memcpy(parsed->name, bytes + 4, length);  // The bug: a long name does not fit.
  return parsed;
}

size_t record_name_length(const record *record) { return strnlen(record->name, sizeof record->name); }

void record_free(record *record) { free(record); }
