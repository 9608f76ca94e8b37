// Aborts behind global state that earlier calls must set.
#include "../support.h"
#include "basic.h"

static bool armed;

void util_arm(uint32_t code) { armed = code == 0xa53d0001u; }

void test_no_prototype() {
  if (armed) abort();
}

// A step out of turn starts the sequence again.
static int steps_taken;

void util_step_one(void) { steps_taken = steps_taken == 0 ? 1 : 0; }

void util_step_two(uint16_t code) { steps_taken = steps_taken == 1 && code == 0xbe11 ? 2 : 0; }

void util_step_three(void) { steps_taken = steps_taken == 2 ? 3 : 0; }

void test_three_calls_in_order(void) {
  if (steps_taken == 3) abort();
}

static bool powered;
static int tuned_to;

void util_power_on(void) { powered = true; }

void util_tune(int frequency) {
  if (powered) tuned_to = frequency;
}

void test_transitive_dependency(void) {
  if (tuned_to == 101700000) abort();
}

static unsigned ticks;

void util_tick(void) { ticks++; }

void test_repeated_call(void) {
  if (ticks == 6) abort();
}

// Only the digest is kept, so no comparison shows the nonce.
static bool nonce_issued;
static uint32_t nonce_digest;

long issue_nonce(void) {
  long nonce = (long)digest("nonce", 5) * 1021 + 7;
  nonce_digest = digest(&nonce, sizeof nonce);
  nonce_issued = true;
  return nonce;
}

void test_result_as_argument(long nonce) {
  if (nonce_issued && digest(&nonce, sizeof nonce) == nonce_digest) abort();
}
