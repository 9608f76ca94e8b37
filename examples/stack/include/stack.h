/* A stack of integers that grows as needed. */
#ifndef STACK_H
#define STACK_H

#include <stddef.h>

typedef struct stack stack;

/* Returns NULL if there is no memory. */
stack *stack_new(void);
void stack_push(stack *s, int value);
/* The stack must not be empty. */
int stack_pop(stack *s);
size_t stack_size(const stack *s);
void stack_free(stack *s);

#endif
