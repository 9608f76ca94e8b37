/* Wrong: there is room for 16 values only, and malloc is not checked. */
#include "stack.h"

#include <stdlib.h>

struct stack {
  size_t size;
  int *items;
};

stack *stack_new(void) {
  stack *s = malloc(sizeof *s);
  s->size = 0;
  s->items = malloc(16 * sizeof(int));
  return s;
}

void stack_push(stack *s, int value) { s->items[s->size++] = value; }

int stack_pop(stack *s) { return s->items[--s->size]; }

size_t stack_size(const stack *s) { return s->size; }

void stack_free(stack *s) {
  free(s->items);
  free(s);
}
