// Writes the input to a temporary file, and passes its path.
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "../speed/reader/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char path[] = "input-XXXXXX";
  int descriptor = mkstemp(path);
  if (descriptor < 0 || write(descriptor, data, size) != (ssize_t)size) abort();
  close(descriptor);
  test_reader(path);
  unlink(path);
  return 0;
}
