// Written rules, from custom.rule. A `clean` case aborts if its rule is ever broken;
// an `abort` case is out of reach without its rule.
#include "../common.h"

typedef struct {
  const uint8_t *a;
  size_t b;
} Strip;

typedef struct {
  uint16_t a;
  Strip b;
} Reel;

typedef struct {
  uint32_t a;
  const char *b;
} Entry;

typedef union {
  uintptr_t a;
  const char *b;
} Either;

typedef struct {
  int a;
} Context;

// Gauges and lamps are visible, so only a rule keeps them from being fabricated.
typedef struct gauge {
  uint32_t a;
} Gauge;

typedef struct {
  uint32_t a;
} Lamp;

typedef struct Valve Valve;

/* Results (assert.c) */

// abort
void test_c_assert(uint32_t a);

int test_result_must_equal(uint32_t a);

// crash: assertion
long test_result_must_differ(const char *a);

// clean
// rounds: 2
int test_result_holds(uint32_t a);

/* Arguments (assert.c) */

// abort
void test_given_constants(uint64_t a, int32_t b, uint32_t c);

// abort
void test_given_text(const char *a);

// clean
// rounds: 2
void test_given_field(const Entry *a);

// clean
// rounds: 2
void test_given_nullness(const int *a, const int *b, int c);

// clean
// rounds: 2
void test_given_ranges(int a, unsigned b);

// clean
// rounds: 2
void test_given_length(const uint8_t *a, size_t b);

// clean
// rounds: 2
void test_given_index(const uint16_t *a, size_t b, long c);

// clean
// rounds: 2
void test_given_factors(const uint8_t *a, uint16_t b, uint16_t c, size_t d);

// clean
// rounds: 2
void test_given_elements(const uint8_t *a, size_t b);

// clean
// rounds: 2
void test_given_files(const char *a, const char *b, int c, int d);

// clean
// rounds: 2
void test_given_member(Either a);

// abort
void test_given_cast(void *a);

const char *util_motto(void);

// depend: util_motto
// clean
// rounds: 2
void test_given_result(const char *a);

// clean
// rounds: 2
void test_type_length(Strip a, const Reel *b);

// clean
// rounds: 2
void test_type_null(Context *a);

/* Objects and the order of calls (objects.c) */

Gauge *util_gauge_make(void);

// depend: util_gauge_make
// clean
// rounds: 2
void test_type_opaque(const Gauge *a);

// depend: util_gauge_make
// abort
void test_type_opaque_is_made(const Gauge *a, uint32_t b);

int util_lamp_open(int a, Lamp **b);

// depend: util_lamp_open
// clean
// rounds: 2
void test_type_init_with(const Lamp *a);

// depend: util_lamp_open
// abort
void test_type_init_with_is_made(const Lamp *a, uint32_t b);

Valve *util_valve_make(void);
void util_valve_prime(Valve *a);
void util_valve_shut(Valve *a);
void util_valve_break(Valve *a);
void util_stray_valve_call(Valve *a);

// clean
// rounds: 2
void test_given_need_init(const Valve *a);

// clean
// rounds: 2
void test_required_call(const Valve *a);

// A required call leaves the rest of the program free.
// abort
void test_required_call_then_abort(const Valve *a, uint32_t b);

// clean
// rounds: 2
void test_forbidden_call(const Valve *a);

// A preferred call is made in some programs...
// abort
void test_preferred_call_made(const Valve *a, uint32_t b);

// ...and left out of others.
// abort
void test_preferred_call_left_out(const Valve *a, uint32_t b);

// clean
// rounds: 2
void test_excluded_function(const Valve *a);

// clean
// rounds: 2
void test_function_not_included(const Valve *a);

void util_mains_on(void);

// depend: util_mains_on
// clean
// rounds: 2
void test_required_global_call(int a);

long util_ticket_issue(void);
void util_ticket_renew(int a, long *b);

// depend: util_ticket_*
// clean
// rounds: 2
void test_alias_only(long a);

// depend: util_ticket_*
// abort
void test_alias_through_pointer(long a);
