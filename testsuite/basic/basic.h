// Scalar arguments, state kept in globals, and every kind of fault.
#include "../common.h"

typedef enum { TIDE_LOW = -3, TIDE_SLACK = 0, TIDE_HIGH = 7000, TIDE_SPRING = 0x12345 } Tide;

typedef enum {
  ACCESS_READ = 1 << 0,
  ACCESS_WRITE = 1 << 3,
  ACCESS_APPEND = 1 << 9,
  ACCESS_SYNC = 1 << 17,
  ACCESS_LOCK = 1 << 26
} Access;

/* Comparisons (basic.c) */

// An exact value, a narrow range and an exact value, in three widths.
// abort
void test_cmp_var(int32_t first, uint64_t second, int16_t third);

// abort
void test_wide_constant(uint64_t value);

// abort
void test_negative_constants(int8_t small, int16_t medium, int64_t large);

// abort
void test_float_constant(float value);

// abort
void test_double_window(double exact, double narrow);

// abort
void test_offset_before_compare(uint32_t value);

// abort
void test_xor_before_compare(uint64_t value);

// abort
void test_scale_before_compare(uint32_t value);

// abort
void test_byte_swaps(uint16_t small, uint32_t medium, uint64_t large);

// abort
void test_packed_fields(uint32_t word);

// abort
void test_remainder(uint32_t value);

// abort
void test_related_arguments(uint32_t first, uint32_t second, uint32_t third);

// abort
void test_sparse_switch(uint32_t outer, int64_t inner);

// abort
void test_booleans(bool first, bool second, bool third, bool fourth, bool fifth);

// abort
void test_enum(Tide before, Tide after);

// abort
void test_flag_set(Access access);

// More arguments than there are registers for them.
// abort
void test_many_arguments(char a, short b, int c, long d, float e, unsigned char f, long long g,
                         double h, unsigned i);

// abort
void test_variadic_integers(int tag, ...);

// abort
void test_variadic_string(int tag, ...);

/* Ways to declare and annotate (basic.c) */

// abort
void test_unnamed_parameters(int, unsigned long);

/// A documentation comment carries annotations too.
/// abort
void test_prints_each_call(int value);

/* abort */
void test_prints_in_a_loop(uint8_t lines, int value);

// This function does not ignore its input, and an exit is no crash.
//   ABORT
void test_exits(int value);

// With no annotation, a case looks for an abort.
void test_default_expectation(uint32_t value);

// ignore
void test_ignored(int value);

// ignore: the abort lies behind a digest that nothing supplies
// abort
void test_ignored_with_reason(uint64_t value);

// clean
// rounds: 2
int test_clean_division(int dividend, int divisor);

/* State in globals (state.c) */

void util_arm(uint32_t code);

// depend: util_arm
// abort
void test_no_prototype();

void util_step_one(void);
void util_step_two(uint16_t code);
void util_step_three(void);

// depend: util_step_*
// abort
void test_three_calls_in_order(void);

void util_power_on(void);

// depend: util_power_on
void util_tune(int frequency);

// abort
// depend: util_tune
void test_transitive_dependency(void);

void util_tick(void);

// depend: util_tick
// abort
void test_repeated_call(void);

// A function that is not named util_* can be depended on too.
long issue_nonce(void);

// depend: issue_nonce
// abort
void test_result_as_argument(long nonce);

/* Faults that are the library's own (faults.c) */

// crash: heap-buffer-overflow
int test_heap_overflow(uint32_t code);

// crash: stack-buffer-overflow
int test_stack_buffer_overflow(uint32_t code);

// crash: global-buffer-overflow
int test_global_overflow(uint32_t code);

// crash: use-after-free
int test_use_after_free(uint32_t code);

// crash: double-free
void test_double_free(uint32_t code);

// crash: invalid-free
void test_invalid_free(uint32_t code);

// crash: null-dereference
int test_failed_lookup(uint32_t code);

// crash: segv
void test_write_to_constant(uint32_t code);

// The divisor is the library's own, not an argument.
// crash: division-by-zero
uint32_t test_empty_average(uint32_t code);

// crash: stack-overflow
int test_endless_recursion(uint16_t code);

// crash: leak
void test_leak_on_error(uint32_t code);

// crash: undefined-behavior
int test_signed_overflow(uint32_t code);

// crash: timeout
void test_endless_loop(uint16_t code);

// crash: out-of-memory
void test_endless_allocation(uint16_t code);

// An optimiser would delete the faulty store, and the block with it.
// crash
void test_dead_store(uint32_t code);

// No abort is there to find, so the memory fault passes it when the budget ends.
// rounds: 2
int test_default_memory_fault(uint32_t code);
