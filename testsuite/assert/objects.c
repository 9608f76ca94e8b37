// Functions that check the written rules on where objects come from, and on the order of calls.
#include <assert.h>

#include "../support.h"
#include "assert.h"

static Gauge the_gauge;

Gauge *util_gauge_make(void) { return &the_gauge; }

void test_type_opaque(const Gauge *a) { assert(!a || (a == &the_gauge && a->a == 0)); }

void test_type_opaque_is_made(const Gauge *a, uint32_t b) {
  if (a == &the_gauge && b == 0x6a06e000) abort();
}

static Lamp the_lamp;

int util_lamp_open(int a, Lamp **b) {
  the_lamp.a = (uint32_t)a;
  *b = &the_lamp;
  return 0;
}

void test_type_init_with(const Lamp *a) { assert(!a || a == &the_lamp); }

void test_type_init_with_is_made(const Lamp *a, uint32_t b) {
  if (a == &the_lamp && b == 0x1a3b0000) abort();
}

struct Valve {
  bool primed, shut, broken, strayed;
};

// The pool holds more valves than a program has calls, so nothing needs freeing.
Valve *util_valve_make(void) {
  static Valve pool[1024];
  static size_t used;
  return &pool[used++ % 1024];
}

void util_valve_prime(Valve *a) { a->primed = true; }

void util_valve_shut(Valve *a) { a->shut = true; }

void util_valve_break(Valve *a) { a->broken = true; }

void util_stray_valve_call(Valve *a) { a->strayed = true; }

void test_given_need_init(const Valve *a) { assert(a); }

void test_required_call(const Valve *a) { assert(!a || a->primed); }

void test_required_call_then_abort(const Valve *a, uint32_t b) {
  if (a->primed && a->shut && b == 0x4e901400) abort();
}

void test_forbidden_call(const Valve *a) { assert(!a || !a->shut); }

void test_preferred_call_made(const Valve *a, uint32_t b) {
  if (a->primed && b == 0x94efe400) abort();
}

void test_preferred_call_left_out(const Valve *a, uint32_t b) {
  if (!a->primed && b == 0x94efe401) abort();
}

void test_excluded_function(const Valve *a) { assert(!a || !a->broken); }

void test_function_not_included(const Valve *a) { assert(!a || !a->strayed); }

static bool mains_are_on;

void util_mains_on(void) { mains_are_on = true; }

void test_required_global_call(int a) {
  (void)a;
  assert(mains_are_on);
}

enum { ISSUED_TICKET = 0x71c4e700, RENEWED_TICKET = 0x71c4e7ff };

long util_ticket_issue(void) { return ISSUED_TICKET; }

void util_ticket_renew(int a, long *b) {
  (void)a;
  *b = RENEWED_TICKET;
}

// Zero stands for no handle, as NULL does.
void test_alias_only(long a) { assert(a == 0 || a == ISSUED_TICKET || a == RENEWED_TICKET); }

void test_alias_through_pointer(long a) {
  if (a == RENEWED_TICKET) abort();
}
