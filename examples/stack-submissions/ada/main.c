/* Prints its arguments in reverse order. */
#include <stdio.h>
#include <stdlib.h>

#include "stack.h"

int main(int argc, char **argv) {
  stack *s = stack_new();
  for (int i = 1; i < argc; i++) stack_push(s, atoi(argv[i]));
  while (stack_size(s) > 0) printf("%d\n", stack_pop(s));
  stack_free(s);
}
