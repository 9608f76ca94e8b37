// Contracts that the campaign must learn by experiment. No name hints at one.
#include "../common.h"

typedef struct {
  int32_t *a;
  int32_t *b;
} Duo;

typedef struct {
  uint32_t a;
  uint32_t b;
} Couple;

typedef struct {
  uint32_t a;
  uint8_t *b;
  uint32_t c;
} Bundle;

typedef struct {
  uint16_t a;
  Bundle b;
} Crate;

typedef struct {
  uint8_t a;
  void *b;
} Parcel;

// The visible head of a larger object.
typedef struct {
  uint32_t a;
} Stub;

typedef struct Widget Widget;
typedef struct Gadget Gadget;

/* Pointers, divisors and objects (constraint.c) */

// infer: @[$1] = $non_null
int test_non_null(const int32_t *a, const int32_t *b);

// infer: @[$0] = $non_null; @[$0][&.$0.b] = $non_null;
int test_non_null_field(const Duo *a);

// infer: @[$0][&.$0] = $non_null
int test_non_null_element(const int32_t *const *a);

// infer: @[$1] = $non_null
// abort
void test_gated_non_null(uint32_t a, const uint32_t *b);

// infer: @[$0] = $non_zero
uint32_t test_non_zero(uint32_t a, uint32_t b);

// infer: @[$0][b] = $non_zero
uint32_t test_non_zero_field(Couple a);

// infer: @[$2] = $non_zero
// abort
void test_gated_non_zero(uint64_t a, uint32_t b, uint16_t c);

Widget *util_widget_make(void);

// depend: util_widget_make
// infer: @[$0] = $need_init
uint32_t test_need_init(const Widget *a);

// depend: util_widget_make
// infer: @[$1] = $need_init
uint32_t test_need_init_asserted(int a, const Widget *b);

// depend: util_widget_make
// infer: @[$0] = $need_init
// abort
void test_gated_need_init(const Widget *a, uint32_t b, uint32_t c);

// infer: @[$0] = $cast_from(*mut i8)
uint32_t test_cast(void *a);

// infer: @[$1] = $cast_from(*mut u8); @[$0] = $len($1)
uint32_t test_cast_with_length(size_t a, const void *b);

// infer: @[$0][&.$0.b] = $cast_from(*mut i8)
uint32_t test_cast_field(const Parcel *a);

// infer: @[$0][&.$0] = $cast_from(*mut i8)
uint32_t test_cast_element(void **a);

// infer: @[$1] = $cast_from(*mut i8)
// abort
void test_gated_cast(uint32_t a, void *b);

Stub *util_stub_make(void);

// depend: util_stub_make
// infer: Stub = $opaque
uint32_t test_opaque_head(const Stub *a);

void util_prepare_table(void);

// depend: util_prepare_table
// infer: ctx @[*] <- util_prepare_table
uint32_t test_set_up_first(uint8_t a);

Gadget *util_gadget_make(void);
void util_gadget_load(Gadget *a);

// depend: util_gadget_make, util_gadget_load
// infer: ctx @[$0] <- util_gadget_load
// abort
void test_call_on_object_first(const Gadget *a, uint32_t b);

/* Numbers that must stay small (constraint.c) */

// infer: @[$1] = $range(0, 4096)
uint64_t test_long_loop(uint8_t a, uint64_t b);

// infer: @[$0] = $range(0, 4096)
void test_long_printing_loop(int a);

// infer: @[$0] = $range(1, 4096)
uint64_t test_loop_that_wraps(uint64_t a);

// infer: @[$0] = $range(0, 4096)
uint32_t test_large_allocation(uint32_t a);

// The range must not shut out the value inside it that aborts.
// infer: @[$1] = $range(0, 4096)
// abort
void test_gated_range(uint32_t a, uint64_t b, uint32_t c);

/* Lengths (lengths.c) */

// infer: @[$1] = $len($0)
uint32_t test_length_after(const uint8_t *a, size_t b);

// infer: @[$0] = $len($2)
uint32_t test_length_before(int a, int b, const uint8_t *c);

// infer: @[$1] = $len(0)
uint64_t test_length_of_wide_elements(const uint64_t *a, uint16_t b);

// infer: @[$1] = $len($0)
uint32_t test_length_of_characters(const char *a, unsigned b);

// infer: @[$1] = $len($0)
void test_length_of_output(uint8_t *a, uint32_t b);

// infer: @[$1] = $len($0)
uint32_t test_length_read_backwards(const uint16_t *a, size_t b);

// infer: @[$3] = $len($0)
// infer: @[$2] = $len($1)
uint32_t test_lengths_crossed(const uint8_t *a, const uint8_t *b, size_t c, size_t d);

// infer: @[$1][&.$0] = $len($0)
uint32_t test_length_behind_pointer(const uint8_t *a, const size_t *b);

// infer: @[$0][c] = $len([$0][b])
uint32_t test_length_in_struct(Bundle a);

// infer: @[$0][&.$0.a] = $len([$0][&.$0.b])
uint32_t test_length_in_pointed_struct(const Bundle *a);

// infer: @[$0][&.b.c] = $len([$0][&.b.b])
uint32_t test_length_in_nested_struct(const Crate *a);

// infer: @[$2] = $len($0); @[$1] = $arr_len($len($0))
uint32_t test_shared_length(const uint8_t *a, const uint8_t *b, size_t c);

// infer: @[$1][&.$0] = $len([$0][&.$0])
// infer: @[$2] = $len($0); @[$2] = $len($1)
uint32_t test_length_of_each(const uint8_t *const *a, const size_t *b, size_t c);

// infer: @[$2] = $len($1)
// abort
void test_gated_length(uint64_t a, const uint8_t *b, size_t c);

// infer: @[$0][&.$0.c] = $len([$0][&.$0.b])
// abort
void test_gated_length_in_struct(const Bundle *a);

/* Products, indexes and least lengths (lengths.c) */

// infer: @[$0] = $len_factors($1, $2)
uint32_t test_two_factors(const uint8_t *a, uint32_t b, uint32_t c);

// infer: @[$0] = $len_factors(3, $1)
uint32_t test_constant_factor(const uint8_t *a, uint32_t b);

// infer: @[$1][&] = $len_factors($0, 2)
uint32_t test_constant_factor_of_wide_elements(uint16_t a, const uint32_t *b);

// infer: @[$1] = $len_factors($2, $3)
// abort
void test_gated_factors(uint32_t a, const uint8_t *b, uint16_t c, uint16_t d);

// infer: @[$1] = $range(0, $len($0))
uint32_t test_index(const uint32_t *a, uint32_t b);

// infer: @[$0] = $range(0, $len($1))
int test_signed_index(int a, const int16_t *b);

// A loop that includes its bound needs one element more, which makes it an index.
// infer: @[$1] = $lt($len($0))
uint32_t test_inclusive_bound(const uint8_t *a, uint32_t b);

// infer: @[$0][&.$0.a] = $range(0, $len([$0][&.$0.b]))
uint32_t test_index_in_struct(const Bundle *a);

// infer: @[$0] = $len_factors(3, 0..$len($1))
uint32_t test_scaled_index(const uint8_t *a, uint32_t b);

// infer: @[$2] = $range(0, $len($1))
// abort
void test_gated_index(uint32_t a, const uint32_t *b, uint32_t c);

// infer: @[$0] = $arr_len(8)
uint32_t test_least_length(const uint32_t *a);

// infer: @[$0][&] = $arr_len(300)
uint32_t test_far_least_length(const uint8_t *a);

// infer: @[$0][&.$0.a] = $arr_len(5)
int test_least_length_of_field(const Duo *a);

// infer: @[$0] = $arr_len(100)
// abort
void test_gated_least_length(const uint8_t *a, int64_t b);
