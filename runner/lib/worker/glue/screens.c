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
