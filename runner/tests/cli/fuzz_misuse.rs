//! Sound libraries with contracts that only their documentation states. Each is seen to fault, and
//! none is reported as having a bug.

use crate::fuzz::{bugs, findings, fuzz_for, fuzz_library};
use crate::support::Project;

#[track_caller]
fn check(header: &str, source: &str, reason: &str) {
    let source = format!(
        "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include \"lib.h\"\n{source}\n"
    );
    let project = Project::with(&[("lib.h", header), ("lib.c", &source)]);
    let answer = fuzz_for(&project, "40000", &["--header", "lib.h", "lib.c"]);
    assert_eq!(bugs(&project), [""; 0], "\n{}", answer.stdout);
    let spared = [findings(&project, "suspect"), findings(&project, "misuse")].concat();
    assert!(
        spared.iter().any(|found| found["reason"] == reason),
        "{spared:#?}"
    );
    answer.exits(0);
}

#[test]
fn a_view_of_another_object() {
    check(
        "typedef struct text text;
         text *text_new(void);
         text *text_view(const text *of);
         void text_grow(text *self);
         int text_first(const text *self);",
        "struct text { char *bytes; };
         text *text_new(void) { text *t = malloc(sizeof *t); t->bytes = calloc(1, 1); return t; }
         text *text_view(const text *of) { text *t = malloc(sizeof *t); *t = *of; return t; }
         void text_grow(text *t) { t->bytes = realloc(t->bytes, 64); }
         int text_first(const text *t) { return *t->bytes; }",
        "lifetime",
    );
}

#[test]
fn an_object_of_another_kind() {
    check(
        "typedef struct shape shape;
         shape *shape_new_dot(void);
         shape *shape_new_polygon(void);
         int shape_polygon_corners(const shape *self);",
        "struct shape { int *data; };
         static shape *make(int n) { shape *s = malloc(sizeof *s); s->data = calloc(n, sizeof(int)); return s; }
         shape *shape_new_dot(void) { return make(2); }
         shape *shape_new_polygon(void) { return make(8); }
         int shape_polygon_corners(const shape *s) { return s->data[2]; }",
        "variant",
    );
}

#[test]
fn a_static_object_that_is_freed() {
    check(
        "typedef struct lock lock;\nlock *lock_get(int shared);\nvoid lock_free(lock *self);",
        "struct lock { char *name; };
         static lock global = {\"global\"};
         lock *lock_get(int shared) {
           if (shared) return &global;
           lock *l = malloc(sizeof *l);
           l->name = strdup(\"own\");
           return l;
         }
         void lock_free(lock *l) { free(l->name); free(l); }",
        "variant",
    );
}

#[test]
fn a_constructor_that_fails_with_one_and_stores_its_object() {
    check(
        "typedef struct store store;\nint store_open(int mode, store **out);\nint store_size(const store *self);",
        "struct store { int *pages; };
         int store_open(int mode, store **out) {
           *out = calloc(1, sizeof **out);
           if (mode == 3) return 1;
           (*out)->pages = calloc(1, sizeof(int));
           return 0;
         }
         int store_size(const store *s) { return *s->pages; }",
        "after-failure",
    );
}

#[test]
fn a_string_that_only_the_library_makes() {
    check(
        "int name_length(const char *name);",
        "int name_length(const char *name) { return ((const volatile char *)name)[-1]; }",
        "extent",
    );
}

#[test]
fn a_function_for_callbacks_only() {
    check(
        "typedef struct walk walk;\nwalk *walk_new(void);\nint walk_depth(const walk *self);",
        "struct walk { int *depths; int level; };
         walk *walk_new(void) { walk *w = calloc(1, sizeof *w); w->depths = calloc(4, sizeof(int)); return w; }
         int walk_depth(const walk *w) { return w->depths[w->level - 1]; }",
        "order",
    );
}

#[test]
fn a_struct_whose_contents_a_call_takes_over() {
    check(
        "typedef struct { char *text; } note;
         typedef struct board board;
         void note_init(note *self);
         void note_clear(note *self);
         board *board_new(void);
         void board_pin(board *self, note *taken);
         void board_free(board *self);",
        "struct board { note pinned; };
         void note_init(note *n) { n->text = strdup(\"note\"); }
         void note_clear(note *n) { free(n->text); }
         board *board_new(void) { return calloc(1, sizeof(board)); }
         void board_pin(board *b, note *n) { note_clear(&b->pinned); b->pinned = *n; }
         void board_free(board *b) { note_clear(&b->pinned); free(b); }",
        "lifetime",
    );
}

#[test]
fn an_object_from_a_pool_that_is_used_after_its_end() {
    check(
        "typedef struct pool pool;
         typedef struct task task;
         pool *pool_new(void);
         task *task_start(pool *from);
         int task_level(const task *self);
         void task_finish(task *self);",
        "struct task { int *level; };
         struct pool { int level; task slot; };
         pool *pool_new(void) { return calloc(1, sizeof(pool)); }
         task *task_start(pool *from) { from->slot.level = &from->level; return &from->slot; }
         int task_level(const task *t) { return *t->level; }
         void task_finish(task *t) { t->level = 0; }",
        "lifetime",
    );
}

#[test]
fn a_size_in_a_struct_that_is_zero() {
    check(
        "struct image { unsigned width, depth; };\nunsigned image_rows(const struct image *image);",
        "static volatile unsigned stride;
         unsigned image_rows(const struct image *image) {
           if (image->width == 0) stride = 0;
           else stride = image->width | 1;
           return 4096 / stride;
         }",
        "domain",
    );
}

#[test]
fn null_for_a_destructor_is_asked_about_only_if_another_takes_it() {
    let header = "typedef struct pen pen; typedef struct ink ink;
                  pen *pen_new(void); void pen_free(pen *); ink *ink_new(void); void ink_free(ink *);";
    let source = "struct pen { char *tip; }; struct ink { char *colour; };
                  pen *pen_new(void) { return calloc(1, sizeof(pen)); }
                  ink *ink_new(void) { return calloc(1, sizeof(ink)); }
                  void pen_free(pen *self) { free(self->tip); free(self); }
                  void ink_free(ink *self) { if (LENIENT && !self) return; free(self->colour); free(self); }";
    for (define, asked) in [("-DLENIENT=1", 1), ("-DLENIENT=0", 0)] {
        let (project, answer) = fuzz_library(header, source, &[define]);
        answer.exits(0);
        let suspects = findings(&project, "suspect");
        assert_eq!(suspects.len(), asked, "{suspects:#?}");
        assert!(
            suspects
                .iter()
                .all(|it| it["question"]["allow"] == "allow pen_free[$0] = $null")
        );
    }
}

#[test]
fn a_function_that_is_there_to_abort() {
    check(
        "void give_up(int status);",
        "void give_up(int status) { abort(); }",
        "order",
    );
}

#[test]
fn a_result_that_comes_with_its_length() {
    check(
        "typedef struct reader reader;
         reader *reader_new(const char *text);
         const char *reader_head(const reader *self, int *size);
         int name_length(const char *name);",
        "struct reader { char *head; };
         reader *reader_new(const char *text) {
           reader *r = malloc(sizeof *r);
           r->head = strncpy(malloc(2), text, 2);
           return r;
         }
         const char *reader_head(const reader *r, int *size) { *size = 2; return r->head; }
         int name_length(const char *name) { return strlen(name); }",
        "type",
    );
}

#[test]
fn a_length_that_is_left_from_an_earlier_call_raises_no_question() {
    let (project, answer) = fuzz_library(
        "int take(const unsigned char *bytes, int *size);",
        "int take(const unsigned char *bytes, int *size) {
           volatile int sum = 0;
           for (int at = 0; at < *size; at++) sum += bytes[at];
           return sum;
         }",
        &[],
    );
    answer.exits(0);
    let suspects = findings(&project, "suspect");
    assert!(suspects.is_empty(), "{suspects:#?}");
}

#[test]
fn work_that_grows_faster_than_a_long_input_but_ends() {
    check(
        "#include <stddef.h>
         size_t repeats(const char *text, size_t size);",
        "size_t repeats(const char *text, size_t size) {
           volatile size_t count = 0;
           for (size_t one = 0; one < size; one++)
             for (size_t other = 0; other < size; other++) count += text[one] == text[other];
           return count;
         }",
        "cost",
    );
}
