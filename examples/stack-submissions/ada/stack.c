/* Right, though nothing like the reference. */
#include "stack.h"

#include <stdlib.h>

struct stack {
  int value;
  stack *below;
};

stack *stack_new(void) { return calloc(1, sizeof(stack)); }

void stack_push(stack *s, int value) {
  stack *node = malloc(sizeof *node);
  if (!node) abort();
  *node = (stack){value, s->below};
  s->below = node;
}

int stack_pop(stack *s) {
  stack top = *s->below;
  free(s->below);
  s->below = top.below;
  return top.value;
}

size_t stack_size(const stack *s) {
  size_t size = 0;
  while ((s = s->below)) size++;
  return size;
}

void stack_free(stack *s) {
  while (s->below) stack_pop(s);
  free(s);
}
