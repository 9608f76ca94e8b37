/* Passes comparisons on to the worker. */

#define TRACE(name, type, width) \
  LOCAL void __sanitizer_cov_trace_##name(type a, type b) { HOOKS->compare(a, b, width, CALLER); }

TRACE(cmp1, uint8_t, 1)
TRACE(cmp2, uint16_t, 2)
TRACE(cmp4, uint32_t, 4)
TRACE(cmp8, uint64_t, 8)
TRACE(const_cmp1, uint8_t, 1 + CALLSMITH_CONSTANT)
TRACE(const_cmp2, uint16_t, 2 + CALLSMITH_CONSTANT)
TRACE(const_cmp4, uint32_t, 4 + CALLSMITH_CONSTANT)
TRACE(const_cmp8, uint64_t, 8 + CALLSMITH_CONSTANT)

/* A division is as good as a comparison of its divisor with 0. */
LOCAL void __sanitizer_cov_trace_div4(uint32_t by) { HOOKS->compare(0, by, 4 + CALLSMITH_CONSTANT, CALLER); }
LOCAL void __sanitizer_cov_trace_div8(uint64_t by) { HOOKS->compare(0, by, 8 + CALLSMITH_CONSTANT, CALLER); }

LOCAL void __sanitizer_cov_trace_switch(uint64_t value, uint64_t *cases) {
  HOOKS->compare_cases(value, cases, CALLER);
}

/* The worker overwrites the calls to these while it does not listen to comparisons. */
void *const callsmith_tracers[] = {
    __sanitizer_cov_trace_cmp1,       __sanitizer_cov_trace_cmp2,       __sanitizer_cov_trace_cmp4,
    __sanitizer_cov_trace_cmp8,       __sanitizer_cov_trace_const_cmp1, __sanitizer_cov_trace_const_cmp2,
    __sanitizer_cov_trace_const_cmp4, __sanitizer_cov_trace_const_cmp8, __sanitizer_cov_trace_switch,
    __sanitizer_cov_trace_div4,       __sanitizer_cov_trace_div8};

char *callsmith_counters[2];

LOCAL void __sanitizer_cov_8bit_counters_init(char *start, char *end) {
  callsmith_counters[0] = start;
  callsmith_counters[1] = end;
}

/* The real function runs first, so that a bad pointer faults there. */
#define COMPARED(call, limit, kind)                \
  {                                                \
    __auto_type result = __real_##call;            \
    HOOKS->compare_bytes(a, b, limit, kind, CALLER); \
    return result;                                 \
  }

WRAP(memcmp, int, (const void *a, const void *b, size_t n)) COMPARED(memcmp(a, b, n), n, CALLSMITH_MEMORY)
WRAP(bcmp, int, (const void *a, const void *b, size_t n)) COMPARED(bcmp(a, b, n), n, CALLSMITH_MEMORY)
WRAP(strcmp, int, (const char *a, const char *b)) {
  if (*(const char *)CALLSMITH_RECOVERS_ADDRESS) callsmith_screen_strings(a, b, CALLER);
  COMPARED(strcmp(a, b), -1, CALLSMITH_STRING)
}
WRAP(strcoll, int, (const char *a, const char *b)) COMPARED(strcoll(a, b), -1, CALLSMITH_STRING)
WRAP(strcasecmp, int, (const char *a, const char *b)) COMPARED(strcasecmp(a, b), -1, CALLSMITH_STRING)
WRAP(strncmp, int, (const char *a, const char *b, size_t n)) COMPARED(strncmp(a, b, n), n, CALLSMITH_STRING)
WRAP(strncasecmp, int, (const char *a, const char *b, size_t n)) COMPARED(strncasecmp(a, b, n), n, CALLSMITH_STRING)
WRAP(strstr, char *, (const char *a, const char *b)) COMPARED(strstr(a, b), -1, CALLSMITH_SEARCH)
WRAP(strcasestr, char *, (const char *a, const char *b)) COMPARED(strcasestr(a, b), -1, CALLSMITH_SEARCH)
WRAP(memmem, void *, (const void *a, size_t m, const void *b, size_t n)) COMPARED(memmem(a, m, b, n), n, CALLSMITH_SEARCH)
WRAP(wcscmp, int, (const wchar_t *a, const wchar_t *b))
COMPARED(wcscmp(a, b), (wcslen(a) < wcslen(b) ? wcslen(b) + 1 : wcslen(a) + 1) * sizeof *a, CALLSMITH_MEMORY)
