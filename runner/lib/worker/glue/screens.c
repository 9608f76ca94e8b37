/* Shows the worker a bad access before ASan reports it, since ASan's report ends the process. */

/* While the worker recovers from faults, `screen` is first called with the three arguments of `name`
   and the return address. Where the library is built without ASan, nothing calls `name`. */
#define SCREENS(name, screen)                                                               \
  STUB(name, ".weak __real_" #name "\n"                                                     \
             LOAD_R11(CALLSMITH_RECOVERS_ADDRESS) "cmpb $0, (%r11)\nje 1f\n"                \
             "mov (%rsp), %rcx\npush %rdi\npush %rsi\npush %rdx\n.cfi_adjust_cfa_offset 24\n" \
             "call " #screen "\npop %rdx\npop %rsi\npop %rdi\n.cfi_adjust_cfa_offset -24\n" \
             "1: jmp __real_" #name "@PLT\n")

#define SCREEN(name) LOCAL void name(uintptr_t first, uintptr_t second, size_t size, callsmith_pc caller)

SCREEN(callsmith_bad_load) { HOOKS->screen(first, 0, 0, caller); }
SCREEN(callsmith_bad_store) { HOOKS->screen(first, 0, 1, caller); }

SCREEN(callsmith_fill) {
  if (size) HOOKS->screen(first, size, 1, caller);
}

SCREEN(callsmith_copy) {
  if (size) HOOKS->screen(second, size, 0, caller), HOOKS->screen(first, size, 1, caller);
}

/* ASan does not check `rawmemchr`, as it does `strlen`. */
static size_t string_size(uintptr_t string) { return (uintptr_t)rawmemchr((void *)string, 0) - string + 1; }

SCREEN(callsmith_measure) { HOOKS->screen(first, string_size(first), 0, caller); }

SCREEN(callsmith_copy_string) { callsmith_copy(first, second, string_size(second), caller); }

SCREEN(callsmith_search) {
  const char *at = (const char *)first;
  while (*at && *at != (char)second) at++;
  HOOKS->screen(first, (uintptr_t)at - first + 1, 0, caller);
}

/* For the wrapper of `strcmp`, which reads as far as the first difference. */
static void callsmith_screen_strings(const char *a, const char *b, callsmith_pc caller) {
  size_t same = 0;
  while (a[same] && a[same] == b[same]) same++;
  HOOKS->screen((uintptr_t)a, same + 1, 0, caller), HOOKS->screen((uintptr_t)b, same + 1, 0, caller);
}

SCREENS(__asan_report_load1, callsmith_bad_load)
SCREENS(__asan_report_load2, callsmith_bad_load)
SCREENS(__asan_report_load4, callsmith_bad_load)
SCREENS(__asan_report_load8, callsmith_bad_load)
SCREENS(__asan_report_store1, callsmith_bad_store)
SCREENS(__asan_report_store2, callsmith_bad_store)
SCREENS(__asan_report_store4, callsmith_bad_store)
SCREENS(__asan_report_store8, callsmith_bad_store)
SCREENS(__asan_memset, callsmith_fill)
SCREENS(__asan_memcpy, callsmith_copy)
SCREENS(__asan_memmove, callsmith_copy)
SCREENS(strlen, callsmith_measure)
SCREENS(strcpy, callsmith_copy_string)
SCREENS(strchr, callsmith_search)
