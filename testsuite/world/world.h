// Faults that no argument reaches: they depend on what the library reads from its surroundings.
#include "../common.h"

// crash: global-buffer-overflow
int test_index_from_stdin(void);

// abort
void test_command_then_number_on_stdin(void);

// crash: stack-buffer-overflow
int test_long_word_on_stdin(void);

// abort
void test_wide_line_on_stdin(void);

// crash: division-by-zero
int test_divisor_from_rand(void);

// abort
void test_rare_rand(void);

// abort
void test_word_in_variable(void);

// crash: heap-buffer-overflow
void test_long_variable(void);

// abort
void test_setting_in_fixed_file(void);

// abort
void test_file_checked_before_opening(void);

// abort
void test_reply_from_server(void);

// crash: stack-buffer-overflow
int test_length_from_client(void);

// abort
void test_datagram_from_expected_peer(void);

// crash: heap-buffer-overflow
void test_wide_copy_of_stdin(void);

// Allocations fail only with --fail-allocations.
// clean
// rounds: 1
int test_unchecked_allocation(void);

// clean
// rounds: 2
int test_checked_index_from_socket(void);
