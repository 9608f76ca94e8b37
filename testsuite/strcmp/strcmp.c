// Aborts behind the contents of strings.
#include "strcmp.h"

#include <strings.h>

#include "../support.h"

void test_strcmp(const char *text) {
  if (strcmp(text, "open sesame") == 0) abort();
}

void test_long_string(const char *text) {
  if (strcmp(text, "urn:example:schemas:inventory:warehouse:2:shelf-and-bin-identifier") == 0)
    abort();
}

void test_strncmp_chain(const char *text) {
  if (strncmp(text, "PATCH ", 6) == 0 && strncmp(text + 6, "/orders/", 8) == 0 &&
      strcmp(text + 14, "latest") == 0)
    abort();
}

void test_strcasecmp(const char *text) {
  if (strcasecmp(text, "Transfer-Encoding") == 0 && text[0] == 't') abort();
}

void test_strstr(const char *text) {
  const char *opening = strstr(text, "<![CDATA[");
  if (opening && opening != text && strstr(opening, "]]>")) abort();
}

void test_memcmp(const char *text) {
  if (strlen(text) >= 14 && memcmp(text + 5, "@midpoint", 9) == 0) abort();
}

void test_exact_length(const char *text) {
  if (strlen(text) == 77 && text[76] == '$') abort();
}

void test_two_strings(const char *key, const char *value) {
  if (strcmp(key, "compression") == 0 && strcmp(value, "aggressive") == 0) abort();
}

void test_equal_arguments(const char *password, const char *confirmation) {
  if (strlen(password) >= 12 && password[3] == '#' && confirmation != password &&
      strcmp(password, confirmation) == 0)
    abort();
}

void test_built_at_run_time(const char *text) {
  char expected[32];
  snprintf(expected, sizeof expected, "session-%08x", digest("salt", 4));
  if (strcmp(text, expected) == 0) abort();
}

void test_hand_written_loop(const char *text) {
  const char *expected = "quartz-sphinx-judge";
  while (*expected && *text == *expected) {
    text++;
    expected++;
  }
  if (*expected == '\0' && *text == '\0') abort();
}

static int upper_case(int letter) { return letter >= 'a' && letter <= 'z' ? letter - 32 : letter; }

void test_hand_written_caseless_loop(const char *text) {
  for (const char *expected = "ROLLBACK TO"; *expected; expected++, text++)
    if (upper_case(*text) != *expected) return;
  abort();
}

void test_keyword_table(const char *text) {
  static const char *const keywords[] = {"begin", "commit", "explain", "reindex", "vacuum"};
  for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++) {
    size_t length = strlen(keywords[i]);
    if (strncmp(text, keywords[i], length) != 0) continue;
    if (i == 3 && text[length] == ';') abort();
    return;
  }
}

void test_atoi(const char *text) {
  if (atoi(text) == 48151623) abort();
}

void test_strtol_after_prefix(const char *text) {
  if (strncmp(text, "offset=", 7) == 0 && strtol(text + 7, NULL, 10) == -9081726354) abort();
}

static uint32_t read_number(const char **cursor) {
  uint32_t value = 0;
  for (; **cursor >= '0' && **cursor <= '9'; ++*cursor) value = value * 10 + (**cursor - '0');
  return value;
}

void test_hand_written_number(const char *text) {
  if (read_number(&text) == 27182818 && *text == 'k') abort();
}

void test_two_numbers(const char *text) {
  if (read_number(&text) != 3840 || *text++ != 'x') return;
  if (read_number(&text) == 2160) abort();
}

void test_split_in_place(char *text) {
  char *separator = strchr(text, '=');
  if (!separator) return;
  *separator = '\0';
  if (strcmp(text, "locale") == 0 && strcmp(separator + 1, "fy_NL") == 0) abort();
}

void test_array_of_strings(int count, const char *const *words) {
  if (count >= 3 && strcmp(words[0], "remote") == 0 && strcmp(words[2], "--prune") == 0) abort();
}

size_t test_unbounded_copy(const char *text) {
  char name[24];
  if (strncmp(text, "name:", 5) != 0) return 0;
  strcpy(name, text + 5);
  return strlen(name);
}

size_t test_bounded_copy(const char *text) {
  char name[24];
  if (strncmp(text, "name:", 5) != 0) return 0;
  snprintf(name, sizeof name, "%s", text + 5);
  return strlen(name);
}

void test_dictionary_word(const char *text) {
  if (strlen(text) >= 10 && digest(text, 10) == 0xad521e14u) abort();
}

void test_seeded_string(const char *passphrase) {
  if (digest(passphrase, strlen(passphrase)) == 0x99a0f76du) abort();
}
