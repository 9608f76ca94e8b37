/* Wrong: it does not compile. */
#include "stack.h"

stack *stack_new(void) {
  return 0
}
