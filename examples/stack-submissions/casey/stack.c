/* Wrong: stack_pop reads a node that it has freed, and stack_size is not written yet. */
#include "stack.h"

#include <stdlib.h>

struct stack {
  int value;
  stack *below;
};

stack *stack_new(void) { return calloc(1, sizeof(stack)); }

void stack_push(stack *s, int value) {
  stack *node = malloc(sizeof *node);
  node->value = value;
  node->below = s->below;
  s->below = node;
}

int stack_pop(stack *s) {
  int unused;
  stack *top = s->below;
  s->below = top->below;
  free(top);
  return top->value;
}

void stack_free(stack *s) { free(s); }
