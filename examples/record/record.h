// Reads a record: "REC", a byte that gives the name's length, and the name.
#include <stddef.h>

typedef struct record record;

record *record_parse(const char *bytes, size_t size);
size_t record_name_length(const record *record);
void record_free(record *record);
