// Counts the sections and settings in an INI file.
#include "reader.h"

#include <stdio.h>
#include <string.h>

int test_reader(const char *path) {
  FILE *stream = fopen(path, "r");
  if (!stream) return -1;
  int count = 0;
  char line[128];
  while (fgets(line, sizeof line, stream)) {
    if (line[0] == '[' && strchr(line, ']')) count += 100;
    else if (line[0] != '#' && strchr(line, '=')) count++;
  }
  fclose(stream);
  return count;
}
