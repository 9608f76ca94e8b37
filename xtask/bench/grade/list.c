/* What each student hands in. */
#include "list.h"

#include <stdlib.h>

enum { PRIMES = 300000, SIDE = 100, SORTED = 2000 };

struct list *list_insert(struct list *list, int value) {
  if (list && list->value < value) {
    list->next = list_insert(list->next, value);
    return list;
  }
  struct list *node = malloc(sizeof *node);
  *node = (struct list){value, list};
  return node;
}

struct list *list_reverse(struct list *list) {
  struct list *reversed = NULL;
  while (list) {
    struct list *rest = list->next;
    list->next = reversed;
    reversed = list;
    list = rest;
  }
  return reversed;
}

int list_sum(const struct list *list) { return list ? list->value + list_sum(list->next) : 0; }

void list_free(struct list *list) {
  if (list) list_free(list->next);
  free(list);
}

static unsigned sieve(void) {
  char *composite = calloc(PRIMES, 1);
  unsigned count = 0;
  for (int n = 2; n < PRIMES; n++) {
    if (composite[n]) continue;
    count++;
    for (int multiple = 2 * n; multiple < PRIMES; multiple += n) composite[multiple] = 1;
  }
  free(composite);
  return count;
}

static unsigned multiply(int seed) {
  int *a = malloc(SIDE * SIDE * sizeof *a), *product = calloc(SIDE * SIDE, sizeof *product);
  for (int i = 0; i < SIDE * SIDE; i++) a[i] = (i + seed) % 17;
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++)
      for (int k = 0; k < SIDE; k++) product[i * SIDE + j] += a[i * SIDE + k] * a[k * SIDE + j];
  unsigned sum = 0;
  for (int i = 0; i < SIDE * SIDE; i++) sum = sum * 31 + product[i];
  free(a);
  free(product);
  return sum;
}

static unsigned sort(unsigned seed) {
  unsigned values[SORTED];
  for (int i = 0; i < SORTED; i++) {
    seed = seed * 1103515245 + 12345;
    int at = i;
    for (; at > 0 && values[at - 1] > seed; at--) values[at] = values[at - 1];
    values[at] = seed;
  }
  return values[SORTED / 2];
}

static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

unsigned compute(int rounds) {
  unsigned sum = 0;
  for (int round = 0; round < rounds; round++)
    sum = sum * 31 + sieve() + multiply(round) + sort(round) + fibonacci(26 + round % 2);
  return sum;
}
