// Parses a configuration. Unless PARSE_ONLY is set, the first byte picks the options, every setting
// is read, one is looked up and removed, and the rest are written out.
#include <libconfig.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// The parser leaks a string on some syntax errors, which would stop the run at once.
const char *__asan_default_options(void) { return "detect_leaks=0"; }

#ifndef PARSE_ONLY
static void walk(config_setting_t *setting) {
  config_setting_get_int(setting);
  config_setting_get_int64(setting);
  config_setting_get_float(setting);
  config_setting_get_bool(setting);
  config_setting_get_string(setting);
  config_setting_index(setting);
  for (int index = 0; index < config_setting_length(setting); index++) {
    config_setting_t *element = config_setting_get_elem(setting, index);
    if (element->name) config_setting_get_member(setting, element->name);
    walk(element);
  }
}

// The text after the input's first NUL is the path of a setting.
static void exercise(config_t *config, const char *path) {
  static FILE *sink;
  if (!sink) sink = fopen("/dev/null", "w");
  walk(config_root_setting(config));
  int integer;
  double real;
  const char *string;
  config_lookup_int(config, path, &integer);
  config_lookup_bool(config, path, &integer);
  config_lookup_float(config, path, &real);
  config_lookup_string(config, path, &string);
  config_setting_t *found = config_lookup(config, path);
  if (found && found->parent) config_setting_remove_elem(found->parent, config_setting_index(found));
  config_write(config, sink);
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = calloc(size + 3, 1);
  memcpy(text, data, size);
  config_t config;
  config_init(&config);
#ifdef PARSE_ONLY
  config_read_string(&config, text);
#else
  config_set_options(&config, text[0] & 0x1f);
  config_set_include_dir(&config, "/nonexistent");
  if (config_read_string(&config, text + 1)) exercise(&config, text + strlen(text + 1) + 2);
#endif
  config_destroy(&config);
  free(text);
  return 0;
}
