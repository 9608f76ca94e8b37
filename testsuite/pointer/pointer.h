// Pointers, handles, out-parameters, streams and callbacks.
#include "../common.h"

/* Plain pointers (pointer.c) */

// abort
void test_pointer_to_integer(const int32_t *value);

// abort
void test_pointer_chain(uint64_t ***value);

// A legal call may pass NULL, and the abort that it reaches counts.
// abort
void test_abort_on_null(const short *optional, int code);

// abort
void test_array_of_pointers(const int *const *cells, size_t count);

// abort
void test_void_pointer(const void *data, size_t size);

// abort
void test_out_parameter(uint32_t code, uint32_t *result);

// abort
void test_stream(FILE *stream);

// abort
void test_stream_is_closed(FILE *stream);

/* Function pointers (pointer.c) */

typedef int (*Scorer)(int);
typedef long (*Combiner)(long, long);

typedef struct {
  uint16_t version;
  uint64_t (*read)(void *context, size_t amount);
  void *context;
} Source;

// abort
void test_null_callback(Scorer scorer, int code);

// The pattern matches nothing, which only asks for generated callbacks.
// depend: generated_*
// abort
void test_callback_result(Scorer scorer);

// abort
void test_callback_in_struct(const Source *source);

long util_interleave(long left, long right);

// depend: util_interleave
// abort
void test_library_function_as_callback(Combiner combiner);

/* Handles (handles.c) */

typedef struct Store Store;
typedef struct Cursor Cursor;
typedef struct Channel Channel;

Store *util_store_open(uint32_t mode);
void util_store_put(Store *store, int32_t value);
void util_store_close(Store *store);
Cursor *util_cursor_open(Store *store);
void util_cursor_advance(Cursor *cursor);
void util_cursor_close(Cursor *cursor);

// depend: util_store_open
// abort
void test_handle(const Store *store);

// The calls that make and change a Store are found from its type.
// abort
void test_handle_from_types(const Store *store);

// abort
void test_two_handles(const Store *left, const Store *right);

// depend: util_store_open, util_store_put, util_cursor_open, util_cursor_advance
// abort
void test_handle_from_handle(const Cursor *cursor);

// It aborts only if it is given a store that has been closed.
// depend: util_store_open, util_store_close
// clean
// rounds: 2
void test_freed_handle_is_not_passed(const Store *store);

int util_channel_open(const char *name, Channel **channel);
void util_channel_greet(Channel *channel);
void util_channel_log_in(Channel *channel, uint32_t pin);
void util_channel_select(Channel *channel);

// abort
void test_handle_from_out_parameter(const Channel *channel);

// abort
void test_three_calls_on_one_handle(const Channel *channel);

typedef struct {
  int priority;
  const Store *store;
} Job;

// depend: util_store_open
// abort
void test_handle_in_field(const Job *job);

// depend: util_store_open
// abort
void test_handles_in_array(Store *const *stores, size_t count);

void *util_session_start(void);

// depend: util_session_start
// abort
void test_void_handle(void *session, int code);

typedef struct {
  uint32_t retries;
  const char *profile;
} Settings;

Settings *util_settings_default(void);

// Only the library's own Settings will do, but with fields that it never sets.
// depend: util_settings_default
// abort
void test_edited_result(const Settings *settings);
