/* Wrong: no node is ever freed. */
#include "stack.h"

#include <stdlib.h>

struct node {
  int value;
  struct node *below;
};

struct stack {
  struct node *top;
  size_t size;
};

stack *stack_new(void) { return calloc(1, sizeof(stack)); }

void stack_push(stack *s, int value) {
  struct node *node = malloc(sizeof *node);
  *node = (struct node){value, s->top};
  s->top = node;
  s->size++;
}

int stack_pop(stack *s) {
  int value = s->top->value;
  s->top = s->top->below;
  s->size--;
  return value;
}

size_t stack_size(const stack *s) { return s->size; }

void stack_free(stack *s) { free(s); }
