//! Pairs of faults in one C file, and whether they share an id and a cause.

use super::Sources;
use crate::fault::Kind;
use crate::report::{Class, Finding, finding_id};
use crate::symbols::Frame;

/// A comment `/*NAME*/` stands just before the code that the frame `NAME` points at.
const SOURCE: &str = r#"
#include "macros.h"
/* A brace in a comment, { caf\xe9 */
static const char *brace = "}";
static void *grab(struct heap *heap, size_t size) {
  void *block = /*grab*/heap->allocate(size);
  if (!block) { heap->failed = 1; }
  return block;
}
static char *twin(struct heap *heap, const char *text) {
  size_t size = strlen(text) + 1;
  char *copy = (char *)/*twin*/grab(heap, size);
  return copy ? memcpy(copy, text, size) : 0;
}
static node *make(void) { node *made = /*make*/calloc(1, sizeof *made); made->n = 1; return made; }
static int greet(const char *name) { char *copy = /*greet*/strdup(name); return copy[0]; }
static void drop(void *block) { /*drop*/free(block); }
static void forget(list *all) { char *last = all->last; /*forget*/free(last); }
static void move(char *to, const char *from, size_t n) { /*move*/memcpy(to, from, n); }
static void label(const char *text) { char own[8]; /*label*/strcpy(own, text); }
static void append(list *all, const char *from, size_t n) { /*append*/memcpy(all->last, from, n); }
static void need(int ok) { if (!ok) { puts("no"); /*need*/abort(); } }
static void push(list *all) { if (all->n > 8) /*push*/abort(); }
static inline int share(int n) { return 100 /*share*// n; }
static int word(const unsigned char *at) { return /*word*/at[0] | at[1] << 8; }
static int peek(const char *at) { return /*peek*/*at; }
static void spin(const char *at) { while (/*spin*/peek(at)) {} }
int first(list *all) {
  for (;;) { /*a*/work(all); }
  /*a2*/work(all);
  /*twice_a*/TWICE(all->n), /*sum_a*/TWICE(all->n + 1);
}
int second(list *all) {
  switch (all->n) { case 1: /*b*/work(all); }
  /*twice_b*/TWICE(3), /*sum_b*/TWICE(all->n * 2);
}
static void *checked(size_t size) {
  if (size > LIMIT) goto fail;
  return /*checked*/malloc(size);
fail:
  return NULL;
}
static void *retried(size_t size) { again: if (!room()) goto again; return /*retried*/malloc(size); }
"#;

/// `KIND: FRAMES`, then perhaps `; freed FRAMES` and `; allocated FRAMES`, innermost first.
fn finding(written: &str, source: &str) -> Finding {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lib.c");
    std::fs::write(&path, source).unwrap();
    let macros = "#include \"lib.c\"\n# define TWICE(n) \\\n  ((n) << 30)\n";
    std::fs::write(folder.path().join("macros.h"), macros).unwrap();
    let frame = |name: &str| {
        let mark = format!("/*{name}*/");
        let offset = source.find(&mark).unwrap() + mark.len();
        let (line, column) = crate::text::line_and_column(source, offset);
        Frame {
            function: Some(name.to_owned()),
            file: Some(path.display().to_string()),
            line: Some(line),
            column: Some(column),
            user: true,
            ..Frame::default()
        }
    };
    let (kind, stacks) = written.split_once(':').unwrap();
    let mut finding = Finding::new("lib", Class::Bug, kind.parse::<Kind>().unwrap(), "");
    for stack in stacks.split(';') {
        let names: Vec<_> = stack.split_whitespace().collect();
        let (frames, names) = match &names[..] {
            ["freed", names @ ..] => (&mut finding.freed_at, names),
            ["allocated", names @ ..] => (&mut finding.allocated_at, names),
            names => (&mut finding.backtrace, names),
        };
        frames.extend(names.iter().map(|name| frame(name)));
    }
    finding.locate("lib", None);
    Sources::default().attribute("lib", &mut finding);
    finding
}

#[track_caller]
fn check(left: &str, right: &str, ids: usize, causes: usize) {
    for source in [SOURCE.to_owned(), SOURCE.replace('\n', "\r\n")] {
        let [left, right] = [left, right].map(|written| finding(written, &source));
        let count = |are_same: bool| if are_same { 1 } else { 2 };
        let counts = (count(left.id == right.id), count(left.cause == right.cause));
        assert_eq!(counts, (ids, causes), "\n{left}\n{right}");
    }
}

#[test]
fn one_line_is_one_cause_whatever_the_kind() {
    check("undefined-behavior: a", "segv: a", 2, 1);
    check("segv: a", "segv: a2", 2, 2);
    check("leak: ; allocated a", "segv: a", 2, 2);
}

#[test]
fn a_leak_is_named_by_the_caller_of_its_wrappers() {
    check(
        "leak: allocated grab twin a",
        "leak: allocated grab twin b",
        2,
        2,
    );
    let leak = finding("leak: allocated grab twin a", SOURCE);
    assert_eq!(leak.function.as_deref(), Some("a"));
    check(
        "leak: allocated checked a",
        "leak: allocated checked b",
        2,
        2,
    );
    check(
        "leak: allocated retried a",
        "leak: allocated retried b",
        1,
        1,
    );
    check("leak: allocated make a", "leak: allocated make b", 2, 1);
    check("leak: allocated greet a", "leak: allocated greet b", 1, 1);
    check("leak: allocated grab twin", "leak: allocated grab", 2, 2);
}

#[test]
fn paths_to_one_stale_pointer_are_one_cause() {
    let used = "use-after-free: a; freed forget a; allocated make a";
    check(
        used,
        "double-free: drop b; freed forget b; allocated make b",
        2,
        1,
    );
    check(
        used,
        "use-after-free: b; freed forget a; allocated greet a",
        2,
        2,
    );
    check(
        "double-free: a; freed drop a2",
        "double-free: a; freed drop b",
        1,
        2,
    );
}

#[test]
fn a_fault_in_a_wrapper_is_its_callers() {
    check(
        "heap-buffer-overflow: move a",
        "heap-buffer-overflow: move b",
        2,
        2,
    );
    check("abort: need a", "abort: need b", 2, 2);
    check("abort: need a", "abort: need a b", 1, 1);
    check(
        "heap-buffer-overflow: word a",
        "heap-buffer-overflow: word b",
        2,
        1,
    );
}

#[test]
fn a_fault_in_a_small_function_with_data_of_its_own_is_that_functions() {
    for fault in [
        "stack-buffer-overflow: label",
        "heap-buffer-overflow: append",
        "abort: push",
        "division-by-zero: share",
    ] {
        check(&format!("{fault} a"), &format!("{fault} b"), 1, 1);
    }
}

#[test]
fn a_macro_is_one_cause_unless_the_fault_may_lie_in_its_arguments() {
    check(
        "undefined-behavior: twice_a",
        "undefined-behavior: twice_b",
        2,
        1,
    );
    check(
        "undefined-behavior: sum_a",
        "undefined-behavior: sum_b",
        2,
        2,
    );
    check("undefined-behavior: a", "undefined-behavior: b", 2, 2);
}

#[test]
fn a_loop_or_recursion_is_one_cause_from_every_entry() {
    check("timeout: peek spin a", "timeout: spin b", 2, 1);
    check("timeout: peek spin a", "timeout: peek a", 1, 2);
    check(
        "stack-overflow: peek word word a",
        "stack-overflow: word word b",
        1,
        1,
    );
    check(
        "stack-overflow: word word a",
        "timeout: peek word word b",
        2,
        1,
    );
}

#[test]
fn an_id_outside_a_wrapper_is_as_format_1_has_it() {
    let id = finding_id(&["lib", "division-by-zero", "share lib.c:24"]);
    assert_eq!(finding("division-by-zero: share a", SOURCE).id, id);
}

#[test]
fn a_source_that_is_cut_short_leaves_the_line_as_the_cause() {
    let cut = SOURCE.find("/*move*/memcpy(to").unwrap() + 17;
    let source = format!("{}/*a*/", &SOURCE[..cut]);
    assert_eq!(finding("segv: move a", &source).caller, None);
}
