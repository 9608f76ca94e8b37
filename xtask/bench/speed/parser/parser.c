// Parses S-expressions into a tree, weighs it and frees it.
#include "parser.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 32 };

typedef struct node {
  struct node *next, *children;
  char *word;
  uint32_t number;
} node;

typedef struct {
  const uint8_t *text;
  size_t size, position;
} reader;

static int peek(const reader *input) {
  return input->position < input->size ? input->text[input->position] : -1;
}

static int is_delimiter(int byte) { return byte <= ' ' || byte == '(' || byte == ')'; }

static void parse_atom(reader *input, node *atom) {
  for (int digit; (digit = peek(input)) >= '0' && digit <= '9'; input->position++)
    atom->number = atom->number * 10 + (uint32_t)(digit - '0');
  size_t start = input->position;
  while (!is_delimiter(peek(input))) input->position++;
  size_t length = input->position - start;
  if (length == 0) return;
  atom->word = calloc(length + 1, 1);
  if (atom->word) memcpy(atom->word, input->text + start, length);
}

static node *parse_list(reader *input, int depth) {
  node *first = NULL, **last = &first;
  for (int byte; (byte = peek(input)) >= 0;) {
    if (is_delimiter(byte)) input->position++;
    if (byte == ')' || (byte == '(' && depth == MOST_DEPTH)) break;
    if (byte <= ' ') continue;
    node *item = calloc(1, sizeof *item);
    if (!item) break;
    *last = item;
    last = &item->next;
    if (byte == '(') item->children = parse_list(input, depth + 1);
    else parse_atom(input, item);
  }
  return first;
}

static size_t weigh_and_free(node *list) {
  size_t weight = 0;
  for (node *next; list; list = next) {
    next = list->next;
    weight += list->number + weigh_and_free(list->children);
    if (list->word) weight += strcmp(list->word, "lambda") == 0 ? 100 : 1;
    free(list->word);
    free(list);
  }
  return weight;
}

size_t test_parser(const uint8_t *text, size_t size) {
  reader input = {text, size, 0};
  return weigh_and_free(parse_list(&input, 0));
}
