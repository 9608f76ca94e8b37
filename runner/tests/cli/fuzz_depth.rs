//! Bugs that lie behind a library's own formats and habits, or that look like misuse.

use crate::fuzz::{bugs, fuzz_for};
use crate::support::Project;

#[track_caller]
fn check_finds(header: &str, source: &str, bug: &str) {
    let source = format!(
        "#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n#include \"lib.h\"\n{source}\n"
    );
    let project = Project::with(&[("lib.h", header), ("lib.c", &source)]);
    let answer = fuzz_for(&project, "300000", &["--header", "lib.h", "lib.c"]);
    assert_eq!(bugs(&project), [bug], "\n{}", answer.stdout);
}

/// The reader compares no operand that stands in its input, and the writer's buffer is not its own.
#[test]
fn what_a_library_wrote_is_mutated_and_read_back() {
    check_finds(
        "#include <stddef.h>\nvoid card_write(char out[24]);\nint card_read(const unsigned char *card, size_t size);",
        "static const char seal[] = \"\\x91\\x07\\xd2\\x5b\\x3c\\xe8\\x66\\xaf\\x10\\x7d\\xc4\\x29\";
         void card_write(char out[24]) {
           for (int i = 0; i < 12; i++) out[i] = seal[i] * 7 + i;
           memset(out + 12, 1, 12);
         }
         int card_read(const unsigned char *card, size_t size) {
           if (size < 16) return -1;
           uint32_t wrong = 0;
           for (int i = 0; i < 12; i++) wrong = wrong * 2654435761u + (uint8_t)(card[i] - seal[i] * 7 - i);
           return wrong ? -1 : 100 / (card[14] - 9);
         }",
        "division-by-zero in card_read",
    );
}

#[test]
fn a_string_that_is_changed_in_place_is_an_input() {
    check_finds(
        "void strip_quotes(char *text);",
        "void strip_quotes(char *text) {
           char *out = text;
           for (; *text; text++) {
             if (*text == '\"') while (*++text != '\"') {}
             else *out++ = *text;
           }
           *out = 0;
         }",
        "heap-buffer-overflow in strip_quotes",
    );
}

#[test]
fn a_library_that_asks_the_heap_for_a_blocks_size() {
    check_finds(
        "int room_for(unsigned char size);",
        "#include <malloc.h>
         int room_for(unsigned char size) {
           char *block = malloc(size);
           int room = malloc_usable_size(block);
           free(block);
           return 100 / (room - 77);
         }",
        "division-by-zero in room_for",
    );
}

#[test]
fn a_function_that_shares_a_word_with_another_constructor() {
    check_finds(
        "typedef struct line line;
         line *line_new(void);
         line *line_from_char(char first);
         void line_push_char(line *self, char next);",
        "struct line { int length; char *text; };
         line *line_new(void) { line *l = calloc(1, sizeof *l); l->text = malloc(3); return l; }
         void line_push_char(line *l, char next) { l->text[l->length++] = next; }
         line *line_from_char(char first) { line *l = line_new(); line_push_char(l, first); return l; }",
        "heap-buffer-overflow in line_push_char",
    );
}

#[test]
fn a_destructor_that_always_faults() {
    check_finds(
        "typedef struct box box;\nbox *box_new(void);\nvoid box_free(box *self);",
        "struct box { char *volatile inside; };
         box *box_new(void) { box *b = malloc(sizeof *b); b->inside = malloc(4); return b; }
         void box_free(box *b) { free(b); free(b->inside); }",
        "use-after-free in box_free",
    );
}
