/* The body of a typical test. It gives 45. */
#include "list.h"

static int small_test(void) {
  struct list *list = 0;
  for (int i = 0; i < 10; i++) list = list_insert(list, i * 7 % 10);
  list = list_reverse(list);
  int sum = list_sum(list);
  list_free(list);
  return sum;
}
