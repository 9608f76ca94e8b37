// Paths and descriptors, which are learned by watching what a call does with them.
#include "../common.h"

typedef struct {
  const char *a;
  const char *b;
  int c;
  int d;
} Request;

// infer: @[$0] = $read_file
int test_path_for_fopen(const char *a);

// infer: @[$1] = $read_file
int test_path_for_open(const char *a, const char *b);

// infer: @[$0] = $write_file
int test_path_written_by_fopen(const char *a, int b);

// infer: @[$0] = $write_file
int test_path_written_by_open(char *a);

// infer: @[$0] = $write_file
int test_path_appended_to(const char *a);

// infer: @[$1] = $read_file; @[$0] = $write_file
int test_paths_for_copy(const char *a, const char *b);

// infer: @[$0][&.$0.b] = $read_file
int test_path_in_struct(const Request *a);

// infer: @[$0][a] = $write_file
int test_written_path_in_struct(Request a);

// infer: @[$1] = $read_fd
int test_descriptor_read(int a, int b);

// infer: @[$0] = $write_fd
int test_descriptor_written(int a, int b);

// infer: @[$0] = $write_fd; @[$1] = $read_fd
int test_descriptors_for_copy(int a, int b);

// infer: @[$0][&.$0.d] = $read_fd
int test_descriptor_in_struct(const Request *a);

// infer: @[$0][c] = $write_fd
int test_written_descriptor_in_struct(Request a);

// infer: @[$0] = $read_file
// abort
void test_file_contents(const char *a);

// infer: @[$0] = $read_file
// abort
void test_file_lines(const char *a);

// infer: @[$0] = $read_file
// abort
void test_file_trailer(const char *a);

// infer: @[$1] = $read_file
// abort
void test_gated_path(uint64_t a, const char *b);

// infer: @[$0] = $read_fd
// abort
void test_descriptor_contents(int a);

// The stream takes the descriptor over, and closes it.
// infer: @[$0] = $read_fd
// abort
void test_descriptor_as_stream(int a);

// infer: @[$0] = $read_fd
// abort
void test_gated_descriptor(int a, uint32_t b);

// Starts from seeds/catalogue.
// abort
void test_seeded_file(const char *a);

// A size that lies in the file is data, so trusting it is a bug.
// crash: heap-buffer-overflow
void test_trusted_size_in_file(const char *a);
