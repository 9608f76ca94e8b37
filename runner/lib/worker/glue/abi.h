/* What the glue, which is linked into the library under test, shares with the worker. */
#ifndef CALLSMITH_ABI_H
#define CALLSMITH_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifndef CALLSMITH_PROBES_H
#include "probes.h"
#endif

typedef uintptr_t callsmith_pc;

/* The hooks lie at a fixed address, so that they are there for the library's constructors. */
#define CALLSMITH_HOOKS_ADDRESS 0x200000000000
/* In the same page, the addresses of the worker's stand-ins for functions of the C library. */
#define CALLSMITH_STAND_INS_ADDRESS 0x200000000400
/* A byte that is set when the library changes something that only a new process undoes. */
#define CALLSMITH_SPOILED_ADDRESS 0x200000001000
/* A byte that is set when it starts a timer. */
#define CALLSMITH_TIMERS_ADDRESS 0x200000001001
/* A byte that the worker sets while it ends a program at a bad access without ASan's report. */
#define CALLSMITH_RECOVERS_ADDRESS 0x200000001002
/* Where the glue leaves the frame of the code that called it, for the hooks that want its stack. */
#define CALLSMITH_FRAME_ADDRESS 0x200000001008
/* Where it leaves that code's return address, for the stand-ins. */
#define CALLSMITH_CALLER_ADDRESS 0x200000001010
/* Sixteen copies of the byte with which traced code's stack is filled. */
#define CALLSMITH_FILL_ADDRESS 0x200000001100
/* Added to a comparison's width when its first operand is a constant. */
#define CALLSMITH_CONSTANT 0x100

enum callsmith_bytes { CALLSMITH_MEMORY, CALLSMITH_STRING, CALLSMITH_SEARCH };
enum callsmith_exit { CALLSMITH_EXIT, CALLSMITH_ABORT, CALLSMITH_SMASHED };

struct callsmith_hooks {
  void (*compare)(unsigned long a, unsigned long b, unsigned width, callsmith_pc);
  void (*compare_cases)(unsigned long value, const unsigned long *cases, callsmith_pc);
  void (*compare_bytes)(const void *a, const void *b, size_t limit, enum callsmith_bytes, callsmith_pc);
  void (*edge)(callsmith_pc);
  void (*formatted)(const char *text, callsmith_pc);

  void *(*allocate)(size_t size, size_t align, callsmith_pc);
  void *(*reallocate)(void *block, size_t size, callsmith_pc);
  void (*release)(void *block, callsmith_pc);
  size_t (*usable_size)(void *block);

  const char *(*on_disk)(const char *path, char *room);
  int (*use_descriptor)(int descriptor, int write, const void *buffer, size_t size);

  int (*open_socket)(int type, callsmith_pc);
  int (*socket_type)(int descriptor);

  int (*random)(void);
  void (*seed_random)(unsigned seed);
  char *(*environment)(const char *name);

  const void *(*callback)(unsigned index);
  void (*jump)(const void *buffer);
  void (*screen)(uintptr_t address, size_t size, int write, callsmith_pc);
  void (*leave)(enum callsmith_exit, int status, callsmith_pc, const void *frame);
  long (*probe)(enum callsmith_probe, const void *address, unsigned long a, unsigned long b, callsmith_pc);
};

#endif
