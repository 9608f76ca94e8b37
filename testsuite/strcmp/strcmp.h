// Strings: library comparisons, hand-written ones, and numbers in text.
#include "../common.h"

// abort
void test_strcmp(const char *text);

// abort
void test_long_string(const char *text);

// abort
void test_strncmp_chain(const char *text);

// abort
void test_strcasecmp(const char *text);

// abort
void test_strstr(const char *text);

// abort
void test_memcmp(const char *text);

// abort
void test_exact_length(const char *text);

// abort
void test_two_strings(const char *key, const char *value);

// abort
void test_equal_arguments(const char *password, const char *confirmation);

// The expected text appears nowhere in the source.
// abort
void test_built_at_run_time(const char *text);

// abort
void test_hand_written_loop(const char *text);

// abort
void test_hand_written_caseless_loop(const char *text);

// abort
void test_keyword_table(const char *text);

// abort
void test_atoi(const char *text);

// abort
void test_strtol_after_prefix(const char *text);

// abort
void test_hand_written_number(const char *text);

// abort
void test_two_numbers(const char *text);

// The function writes into its argument.
// abort
void test_split_in_place(char *text);

// abort
void test_array_of_strings(int count, const char *const *words);

// crash: stack-buffer-overflow
size_t test_unbounded_copy(const char *text);

// clean
// rounds: 2
size_t test_bounded_copy(const char *text);

// Takes a token from dict.
// abort
void test_dictionary_word(const char *text);

// Starts from seeds/@passphrase.
// abort
void test_seeded_string(const char *passphrase);
