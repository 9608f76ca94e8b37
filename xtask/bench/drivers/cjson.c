// Parses JSON. Unless PARSE_ONLY is set, it also prints, copies, compares and minifies it.
#include <cJSON.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifndef PARSE_ONLY
static void exercise(cJSON *tree, const char *text, size_t size) {
  cJSON_free(cJSON_Print(tree));
  cJSON_free(cJSON_PrintUnformatted(tree));
  cJSON_free(cJSON_PrintBuffered(tree, 1, size % 2));
  // Comparing nested objects takes exponential time.
  if (size < 100) {
    cJSON *copy = cJSON_Duplicate(tree, 1);
    cJSON_Compare(tree, copy, size % 2);
    cJSON_Delete(copy);
  }
  char *terminated = strndup(text, size);
  cJSON_Minify(terminated);
  cJSON_Delete(cJSON_ParseWithOpts(terminated, NULL, 1));
  free(terminated);
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cJSON *tree = cJSON_ParseWithLength((const char *)data, size);
#ifndef PARSE_ONLY
  if (tree) exercise(tree, (const char *)data, size);
#endif
  cJSON_Delete(tree);
  return 0;
}
