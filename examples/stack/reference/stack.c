#include "stack.h"

#include <stdlib.h>

struct stack {
  int *items;
  size_t size, capacity;
};

stack *stack_new(void) { return calloc(1, sizeof(stack)); }

void stack_push(stack *s, int value) {
  if (s->size == s->capacity) {
    s->capacity = s->capacity ? 2 * s->capacity : 4;
    s->items = realloc(s->items, s->capacity * sizeof *s->items);
    if (!s->items) abort();
  }
  s->items[s->size++] = value;
}

int stack_pop(stack *s) { return s->items[--s->size]; }

size_t stack_size(const stack *s) { return s->size; }

void stack_free(stack *s) {
  free(s->items);
  free(s);
}
