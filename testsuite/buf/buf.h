// Arrays of numbers, and the binary formats that they hold.
#include "../common.h"

// abort
void test_magic_header(const uint8_t *data, size_t size);

// abort
void test_exact_size(const uint8_t *data, size_t size);

// abort
void test_far_offset(const uint8_t *data, size_t size);

// abort
void test_trailer(const uint8_t *data, size_t size);

// abort
void test_big_endian_fields(const uint8_t *data, size_t size);

// The length field must agree with the size of the whole buffer.
// abort
void test_length_field(const uint8_t *data, size_t size);

// The header says where the marker is.
// abort
void test_offset_field(const uint8_t *data, size_t size);

// abort
void test_comparison_loop(const uint8_t *data, size_t size);

// abort
void test_checksum_field(const uint8_t *data, size_t size);

// abort
void test_records_in_order(const uint8_t *data, size_t size);

// abort
void test_two_buffers(const uint8_t *left, size_t left_size, const uint8_t *right,
                      size_t right_size);

// abort
void test_wide_elements(const int64_t *values, int count);

// abort
void test_ascending_elements(const uint16_t *values, size_t count);

// abort
void test_double_elements(const double *values, size_t count);

// abort
void test_declared_size(const uint32_t key[4]);

// abort
void test_nested_array(const int16_t grid[3][5]);

// abort
size_t test_output_buffer(uint8_t *out, size_t capacity, const uint8_t *data, size_t size);

// A length that lies in the input's own bytes is data, so trusting it is a bug.
// crash
uint32_t test_trusted_length_field(const uint8_t *data, size_t size);

// crash: heap-buffer-overflow
void test_copy_into_small_block(const uint8_t *data, size_t size);

// clean
// rounds: 2
uint32_t test_checked_length_field(const uint8_t *data, size_t size);

// Starts from seeds/archive, and changes it.
// abort
void test_seed(const uint8_t *data, size_t size);

// Starts from seeds/@ticket.
// abort
void test_named_seed(const uint8_t *ticket, size_t size);

// Takes a token with escapes from dict.
// abort
void test_dictionary_bytes(const uint8_t *data, size_t size);
