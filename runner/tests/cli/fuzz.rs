//! `callsmith fuzz`: its findings and its report, and what the other tests of it share.

use std::collections::HashSet;
use std::process::Command;

use serde_json::Value;

use crate::support::{Answer, Project};

pub const HEADER: &str = "\
#include <stddef.h>
int shelf_pick(const char *label);
int shelf_sum(const int *weights, size_t count);
";

/// `shelf_pick` has one bug, on line 7, and `shelf_sum` only a contract.
pub const SOURCE: &str = r#"#include <string.h>
#include "shelf.h"
int shelf_pick(const char *label) {
  static volatile int stock;
#ifndef FIXED
  if (strcmp(label, "empty") == 0)
    return 100 / stock;
#endif
  return label[0];
}
int shelf_sum(const int *weights, size_t count) {
  unsigned sum = 0;
  while (count--) sum += weights[count];
  return sum;
}
"#;

pub const SHELF: [&str; 3] = ["--header", "shelf.h", "shelf.c"];

pub fn shelf() -> Project {
    Project::with(&[("shelf.h", HEADER), ("shelf.c", SOURCE)])
}

/// Runs a short campaign that repeats exactly.
pub fn fuzz(project: &Project, arguments: &[&str]) -> Answer {
    fuzz_for(project, "20000", arguments)
}

pub fn fuzz_for(project: &Project, executions: &str, arguments: &[&str]) -> Answer {
    let fixed = ["fuzz", "--seed=1", "--jobs=1", "--executions", executions];
    project.run(&[&fixed, arguments].concat())
}

pub fn fuzz_shelf(project: &Project, more: &[&str]) -> Answer {
    fuzz(project, &[&SHELF, more].concat())
}

/// Writes `lib.h` and `lib.c`, which includes it and the usual headers, and fuzzes them.
pub fn fuzz_library(header: &str, source: &str, more: &[&str]) -> (Project, Answer) {
    let includes = ["assert", "stdint", "stdlib", "string", "unistd"]
        .map(|name| format!("#include <{name}.h>\n"))
        .concat();
    let source = format!("{includes}#include \"lib.h\"\n{source}\n");
    let project = Project::with(&[("lib.h", header), ("lib.c", &source)]);
    let answer = fuzz(&project, &[&["--header", "lib.h", "lib.c"], more].concat());
    (project, answer)
}

/// The latest run's findings of one class.
pub fn findings(project: &Project, class: &str) -> Vec<Value> {
    let report = project.report();
    let cases = report["cases"].as_array().unwrap().iter();
    let all = cases.flat_map(|case| case["findings"].as_array().unwrap());
    all.filter(|found| found["class"] == class)
        .cloned()
        .collect()
}

/// The latest run's bugs, each as `KIND in FUNCTION`, sorted.
pub fn bugs(project: &Project) -> Vec<String> {
    described(&findings(project, "bug"))
}

/// The same, with only the first of each cause.
pub fn distinct_bugs(project: &Project) -> Vec<String> {
    let (mut bugs, mut causes) = (findings(project, "bug"), HashSet::new());
    bugs.retain(|bug| causes.insert(bug.get("cause").unwrap_or(&bug["id"]).to_string()));
    described(&bugs)
}

fn described(bugs: &[Value]) -> Vec<String> {
    let describe = |bug: &Value| {
        // Any of several calls may free a block again; the fault is in the one that freed it first.
        let frames = bug["freed_at"]
            .as_array()
            .filter(|_| bug["kind"] == "double-free");
        let first_free =
            frames.and_then(|frames| frames.iter().find(|frame| frame["user"] == true));
        format!(
            "{} in {}",
            text(&bug["kind"]),
            text(&first_free.unwrap_or(bug)["function"])
        )
    };
    let mut bugs: Vec<_> = bugs.iter().map(describe).collect();
    bugs.sort();
    bugs
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Builds the first bug's reproducer as a user would, with nothing of callsmith's.
#[track_caller]
pub fn assert_reproducer_builds(project: &Project, sources: &[&str]) {
    let mut compiler = Command::new("cc");
    compiler.arg(text(&findings(project, "bug")[0]["reproducer"]));
    Answer::of(compiler.args(sources).current_dir(project.path(""))).exits(0);
}

#[test]
fn a_reproducer_holds_nothing_that_does_not_matter() {
    let header = "typedef struct { int width, height, depth; } hints; typedef struct book book;
                  book *book_open(const char *title, const hints *ignored, int *status);
                  int book_rate(const book *self);";
    let source = "struct book { int pages; };
                  book *book_open(const char *title, const hints *ignored, int *status) {
                    book *self = malloc(sizeof *self);
                    self->pages = title[0] != '#';
                    *status = ignored->width;
                    return self;
                  }
                  int book_rate(const book *self) { return 9 / self->pages; }";
    let (project, answer) = fuzz_library(header, source, &[]);
    answer.exits(1);
    let expected = "hints ignored = {0};\nint status = 0;\n\
                    book *self = book_open(\"#\", &ignored, &status);\nbook_rate(self);";
    assert_eq!(
        text(&findings(&project, "bug")[0]["calls"]).trim(),
        expected
    );
}

#[test]
fn a_bug_is_reported_with_its_place_and_a_reproducer() {
    let project = shelf();
    fuzz_shelf(&project, &["--json", "result.json"])
        .exits(1)
        .says("division-by-zero in shelf_pick at shelf.c:7")
        .says("shelf_pick(\"empty\")");
    assert_eq!(bugs(&project), ["division-by-zero in shelf_pick"]);
    assert_reproducer_builds(&project, &["shelf.c"]);

    let report = project.json("result.json");
    let [case] = &report["cases"].as_array().unwrap()[..] else {
        panic!("{report}");
    };
    let named = ["group", "name", "verdict"].map(|key| text(&case[key]));
    assert_eq!(named, ["shelf", "fuzz", "fail"]);
    let last = report["coverage_over_time"].as_array().unwrap().last();
    assert_eq!(last.unwrap()["executions"], report["executions"]);
    assert_eq!(last.unwrap()["edges"], report["edges"]["covered"]);
    let [covered, total] = ["covered", "total"].map(|key| report["edges"][key].as_u64().unwrap());
    assert!((2..=total).contains(&covered), "{covered} of {total}");
}

#[test]
fn misuse_is_listed_apart_and_teaches_a_rule_but_does_not_fail_the_run() {
    let project = shelf();
    fuzz_shelf(&project, &["-DFIXED"]).exits(0).says("misuse");
    assert!(bugs(&project).is_empty());
    assert!(!findings(&project, "misuse").is_empty());
    let rules = project.read("callsmith-out/learned.rule");
    let lines: Vec<_> = rules.lines().collect();
    let rule = lines.iter().position(|l| l.starts_with("func shelf_sum["));
    assert!(lines[rule.unwrap() - 1].starts_with("// "), "{rules}");
}

#[test]
fn the_same_seed_repeats_a_campaign_and_any_seed_gives_the_same_id() {
    let [first, second, other] = [shelf(), shelf(), shelf()];
    fuzz_shelf(&first, &[]).exits(1);
    fuzz_shelf(&second, &[]).exits(1);
    assert_eq!(first.report()["executions"], second.report()["executions"]);
    assert_eq!(
        findings(&first, "bug")[0]["calls"],
        findings(&second, "bug")[0]["calls"]
    );
    let arguments = ["fuzz", "--seed=2", "--jobs=3", "--executions=60000"];
    other.run(&[&arguments[..], &SHELF].concat()).exits(1);
    assert_eq!(bugs(&first), bugs(&other));
    assert_eq!(
        findings(&first, "bug")[0]["id"],
        findings(&other, "bug")[0]["id"]
    );
}

#[test]
fn a_leak_and_undefined_behaviour_are_confirmed_by_their_reproducers() {
    let (project, answer) = fuzz_library(
        "int greet(const char *name);\nint grow(const char *text);",
        r#"int greet(const char *name) {
             char *volatile copy = strdup(name);
             if (copy[0] == '!') return 1;
             free(copy);
             return 0;
           }
           int grow(const char *text) { return text[0] == 'x' ? (text[1] | 64) * 100000000 : 0; }"#,
        &[],
    );
    answer.exits(1);
    assert_eq!(
        bugs(&project),
        ["leak in greet", "undefined-behavior in grow"]
    );
}

#[test]
fn a_failed_allocation_fails_in_the_reproducer_too() {
    let header = "int measure(void);";
    let source = "int measure(void) {
                    char *volatile first = malloc(8);
                    if (!first) return 0;
                    char *volatile second = malloc(8);
                    *(volatile char *)second = 1;
                    free(first), free(second);
                    return 1;
                  }";
    fuzz_library(header, source, &[]).1.exits(0);
    let (project, answer) = fuzz_library(header, source, &["--fail-allocations"]);
    answer.exits(1);
    assert_eq!(bugs(&project), ["null-dereference in measure"]);
    assert_reproducer_builds(&project, &["lib.c"]);
}

#[test]
fn patterns_and_rules_choose_the_functions() {
    fuzz_shelf(&shelf(), &["--exclude", "*pick"])
        .exits(0)
        .says("fuzzing 1 function");
    fuzz_shelf(&shelf(), &["--function", "shelf_s*"]).exits(0);
    fuzz_shelf(&shelf(), &["--function", "shelf_pik"])
        .exits(2)
        .says("shelf_pick");
    fuzz_shelf(&shelf(), &["--exclude", "*"])
        .exits(2)
        .says("every function is excluded");
    for (rule, code) in [
        ("func_exclude shelf_pick", 0),
        ("func_target shelf_pick", 1),
        ("func shelf_pick[$0] = \"full\"", 0),
        ("func shelf_pick[$7] = $non_null", 2),
    ] {
        let project = shelf();
        project.write("shelf.rule", rule);
        fuzz_shelf(&project, &["--rules", "shelf.rule"]).exits(code);
    }
}

#[test]
fn a_dictionary_or_a_seed_opens_what_the_search_cannot() {
    // The FNV-1a hash of "foobar".
    let source = "int enter(const char *word) {
                    static volatile int zero;
                    uint64_t hash = 0xcbf29ce484222325;
                    while (*word) hash = (hash ^ (uint8_t)*word++) * 0x100000001b3;
                    return hash == 0x85944171f73967e8 ? 7 / zero + 3 % zero : 0;
                  }";
    let (project, answer) = fuzz_library("int enter(const char *word);", source, &[]);
    answer.exits(0);
    project.write("words", "\"foobar\"\n");
    project.write("samples/one", "foobar");
    for help in [["--dict=words", "--out=a"], ["--seeds=samples", "--out=b"]] {
        fuzz(
            &project,
            &[&["--header", "lib.h", "lib.c"], &help[..]].concat(),
        )
        .exits(1);
    }
}

#[test]
fn each_function_that_cannot_be_called_is_listed_with_the_reason() {
    let (project, answer) = fuzz_library(
        "#include <stdlib.h>\nstruct hidden;\n\
         int works(int n);\nint missing(void);\nint by_value(struct hidden value);",
        "int works(int n) { return n > 3; }",
        &[],
    );
    answer
        .exits(0)
        .says("fuzzing 1 function")
        .says("cannot call missing: it is declared, but none of the sources defines it")
        .says("cannot call by_value: ");
    assert_eq!(project.report()["uncallable"].as_array().unwrap().len(), 2);
}

#[test]
fn a_buffer_that_gives_its_own_length_is_minimised_with_it() {
    let (project, _) = fuzz_library(
        "#include <stddef.h>\nvoid keep(const unsigned char *record, size_t size);",
        "void keep(const unsigned char *record, size_t size) {
           if (size < 2 || record[0] != 'R' || record[1] > size - 2) return;
           static char *volatile name;
           memcpy(name = malloc(20), record + 2, record[1]);
         }",
        &[],
    );
    let calls = &findings(&project, "bug")[0]["calls"];
    assert!(text(calls).contains(", 23);"), "{calls}");
}
