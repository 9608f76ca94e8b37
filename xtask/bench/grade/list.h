struct list {
  int value;
  struct list *next;
};

struct list *list_insert(struct list *list, int value);
struct list *list_reverse(struct list *list);
int list_sum(const struct list *list);
void list_free(struct list *list);
/* A checksum from a sieve, a product of matrices, a sort and a recursion, each done `rounds` times. */
unsigned compute(int rounds);
