// Aborts behind objects that only other calls can make.
#include "../support.h"
#include "pointer.h"

enum { STORE_CAPACITY = 8, STORE_IS_OPEN = 0x0be40be4 };

struct Store {
  uint32_t state;
  uint32_t mode;
  int count;
  int32_t values[STORE_CAPACITY];
};

// A cursor holds a snapshot, so it may outlive its store.
struct Cursor {
  Store snapshot;
  int position;
};

Store *util_store_open(uint32_t mode) {
  Store *store = calloc(1, sizeof *store);
  if (!store) return NULL;
  store->state = STORE_IS_OPEN;
  store->mode = mode;
  return store;
}

void util_store_put(Store *store, int32_t value) {
  if (store->count < STORE_CAPACITY) store->values[store->count++] = value;
}

void util_store_close(Store *store) {
  if (store) store->state = 0;
  free(store);
}

Cursor *util_cursor_open(Store *store) {
  Store snapshot = *store;
  Cursor *cursor = calloc(1, sizeof *cursor);
  if (cursor) cursor->snapshot = snapshot;
  return cursor;
}

void util_cursor_advance(Cursor *cursor) {
  if (cursor->position < cursor->snapshot.count) cursor->position++;
}

void util_cursor_close(Cursor *cursor) { free(cursor); }

void test_handle(const Store *store) {
  if (store->mode == 0x00c0ffee) abort();
}

void test_handle_from_types(const Store *store) {
  if (store->count == 3 && store->values[2] == 777000777) abort();
}

void test_two_handles(const Store *left, const Store *right) {
  if (left->mode == 1111111 && right->mode == 2222222) abort();
}

void test_handle_from_handle(const Cursor *cursor) {
  if (cursor->position == 1 && cursor->snapshot.count > 1 &&
      cursor->snapshot.values[1] == -31415926)
    abort();
}

void test_freed_handle_is_not_passed(const Store *store) {
  if (store && store->state != STORE_IS_OPEN) abort();
}

struct Channel {
  bool is_control;
  enum { CONNECTED, GREETED, LOGGED_IN, SELECTED } stage;
};

int util_channel_open(const char *name, Channel **channel) {
  static Channel pool[8];
  static size_t used;
  if (used == sizeof pool / sizeof *pool) {
    *channel = NULL;
    return -1;
  }
  pool[used].is_control = name && strcmp(name, "control") == 0;
  *channel = &pool[used++];
  return 0;
}

void util_channel_greet(Channel *channel) {
  channel->stage = channel->stage == CONNECTED ? GREETED : CONNECTED;
}

void util_channel_log_in(Channel *channel, uint32_t pin) {
  channel->stage = channel->stage == GREETED && pin == 90210447 ? LOGGED_IN : CONNECTED;
}

void util_channel_select(Channel *channel) {
  channel->stage = channel->stage == LOGGED_IN ? SELECTED : CONNECTED;
}

void test_handle_from_out_parameter(const Channel *channel) {
  if (channel->is_control) abort();
}

void test_three_calls_on_one_handle(const Channel *channel) {
  if (channel->stage == SELECTED) abort();
}

void test_handle_in_field(const Job *job) {
  if (job->priority == -20 && job->store && job->store->mode == 0x10b10b) abort();
}

void test_handles_in_array(Store *const *stores, size_t count) {
  if (count >= 2 && stores[0] && stores[1] && stores[0] != stores[1] && stores[1]->mode == 0xa44a7)
    abort();
}

static int session_state;

void *util_session_start(void) { return &session_state; }

void test_void_handle(void *session, int code) {
  if (session == &session_state && code == 0x5e551011) abort();
}

static Settings default_settings;

Settings *util_settings_default(void) {
  default_settings = (Settings){.retries = 3, .profile = "standard"};
  return &default_settings;
}

void test_edited_result(const Settings *settings) {
  if (settings == &default_settings && settings->retries == 250000 && settings->profile &&
      strcmp(settings->profile, "custom") == 0)
    abort();
}
