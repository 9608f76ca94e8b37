//! `callsmith test` on small libraries and on the fixtures: verdicts, output and repeatability.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Answer, Project, in_repository};

const HEADER: &str = r#"#include "../limit.h"
// abort
void test_found(int value);

// infer: @[$0] = $non_null
int test_learned(const int *value);

// abort
// rounds: 1
void test_missed(int value);

// ignore: not ready
void test_ignored(int value);
"#;

const SOURCE: &str = r#"#include <stdlib.h>
#include "lib.h"
void test_found(int value) {
  if (value == LIMIT) abort();
}
int test_learned(const int *value) { return *value; }
void test_missed(int value) {}
void test_ignored(int value) { test_found(value); }
"#;

/// A suite with one library, `lib`, and a case for each verdict.
pub fn project() -> Project {
    Project::with(&[
        ("testsuite/limit.h", "#define LIMIT 77123\n"),
        ("testsuite/lib/lib.h", HEADER),
        ("testsuite/lib/lib.c", SOURCE),
    ])
}

/// A folder that is named from the program's crate.
/// Runs a suite on a fixed seed. The budget ends a case, however busy the machine is.
pub fn run_suite(project: &Project, suite: &Path, arguments: &[&str]) -> Answer {
    let mut command = project.command(&["test", "--seed=1", "--time=10m", "--suite"]);
    Answer::of(command.arg(suite).args(arguments))
}

pub fn cases(report: &Value) -> &[Value] {
    report["cases"].as_array().unwrap()
}

#[track_caller]
pub fn case<'r>(report: &'r Value, name: &str) -> &'r Value {
    let found = cases(report).iter().find(|case| case["name"] == name);
    found.unwrap_or_else(|| panic!("{name} is not in {report:#}"))
}

/// How many cases the headers of a suite declare, counted without the program's help.
pub fn declared_cases(suite: &Path) -> usize {
    let libraries = suite.read_dir().unwrap().map(Result::unwrap);
    let headers = libraries.map(|entry| entry.path().join(entry.file_name()).with_extension("h"));
    let declarations = |text: String| {
        let code = text.lines().filter(|line| !line.starts_with("//"));
        code.filter(|line| line.contains(" test_") || line.contains("*test_"))
            .count()
    };
    (headers.flat_map(std::fs::read_to_string).map(declarations)).sum()
}

#[test]
fn every_control_fails_and_says_what_was_expected_and_seen() {
    let (project, suite) = (
        Project::with(&[]),
        in_repository("runner/tests/fixtures/controls"),
    );
    run_suite(&project, &suite, &[]).exits(1).says("0 passed");
    let report = project.report();
    assert_eq!(cases(&report).len(), declared_cases(&suite));
    for case in cases(&report) {
        let message = case["message"].as_str().unwrap_or_default();
        let is_explained = message.starts_with("expected: ") && message.contains("\nseen: ");
        assert!(case["verdict"] == "fail" && is_explained, "{case:#}");
    }
    for (name, words) in [
        (
            "test_unreachable_abort",
            "expected: an abort\nseen: no fault",
        ),
        ("test_segfault_is_no_abort", "seen: null-dereference"),
        ("test_allocator_abort_is_no_abort", "seen: double-free"),
        (
            "test_abort_outside_the_entry",
            "abort in a call to util_abort",
        ),
        ("test_null_argument", "seen: null-dereference by misuse"),
        ("test_zero_divisor", "seen: division-by-zero by misuse"),
        ("test_not_clean", "expected: no bug\nseen: abort"),
        (
            "test_length_of_the_wrong_buffer",
            "[$2] = $len($0)  (missing) | func test_length_of_the_wrong_buffer[$",
        ),
    ] {
        let message = case(&report, name)["message"].as_str().unwrap();
        assert!(message.contains(words), "{name}: {message}");
    }
}

#[test]
fn every_hostile_case_passes() {
    let (project, suite) = (
        Project::with(&[]),
        in_repository("runner/tests/fixtures/hostile"),
    );
    let passed = format!("{} passed, 0 failed", declared_cases(&suite));
    run_suite(&project, &suite, &[]).exits(0).says(&passed);
}

#[test]
fn one_seed_and_one_job_repeat_a_campaign() {
    let (project, suite) = (Project::with(&[]), in_repository("testsuite"));
    let campaigns = |seed: &str| {
        let mut command = project.command(&["test", "strcmp", "--jobs=1", "--time=10m", seed]);
        Answer::of(command.args(["--rounds=2", "--suite"]).arg(&suite));
        let mut cases = cases(&project.report()).to_vec();
        cases.iter_mut().for_each(|case| case["seconds"] = json!(0));
        cases
    };
    let first = campaigns("--seed=5");
    assert!(first.len() > 5);
    for (case, again) in first.iter().zip(campaigns("--seed=5")) {
        assert_eq!(*case, again);
    }
    assert_ne!(first, campaigns("--seed=6"));
}

#[test]
fn the_json_has_each_verdict_with_its_rules_and_findings() {
    let project = project();
    project
        .run(&["test", "--seed", "7", "--json", "out.json"])
        .exits(1);
    let report = project.json("out.json");
    assert_eq!([&report["format"], &report["seed"]], [1, 7]);
    let executions = cases(&report).iter().map(|case| &case["executions"]);
    let executions: u64 = executions.map(|count| count.as_u64().unwrap()).sum();
    assert!(report["executions"] == executions && report["seconds"].is_number());
    for (name, verdict) in [
        ("test_found", "pass"),
        ("test_learned", "pass"),
        ("test_missed", "fail"),
        ("test_ignored", "ignored"),
    ] {
        let case = case(&report, name);
        assert_eq!([&case["group"], &case["verdict"]], ["lib", verdict]);
        let lists = [&case["constraints"], &case["findings"]];
        assert!(case["seconds"].is_number() && lists.into_iter().all(Value::is_array));
    }
    let spent = case(&report, "test_missed")["executions"].as_u64().unwrap();
    assert!((10_000..20_000).contains(&spent), "{spent}");

    let learned = case(&report, "test_learned");
    let rule = json!(["func test_learned[$0] = $non_null"]);
    assert_eq!(learned["constraints"], rule);
    assert_eq!(learned["findings"][0]["class"], "misuse");

    let finding = &case(&report, "test_found")["findings"][0];
    let id = finding["id"].as_str().unwrap();
    assert!(id.len() == 8 && u32::from_str_radix(id, 16).is_ok());
    let reproducer = format!("callsmith-out/findings/{id}/repro.c");
    assert_eq!(
        json!(["class", "kind", "function", "file", "line", "reproducer"].map(|key| &finding[key])),
        json!([
            "bug",
            "abort",
            "test_found",
            "testsuite/lib/lib.c",
            4,
            reproducer
        ])
    );
    assert!(project.read(&reproducer).contains("test_found(77123);"));
}

#[test]
fn a_single_case_ends_with_its_verdict() {
    let project = project();
    for (name, code, last_line) in [
        ("test_found", 0, "test success"),
        ("test_missed", 1, "test fail"),
        ("test_ignored", 0, "test success"),
    ] {
        let answer = project.run(&["test", "lib", name]).exits(code);
        assert_eq!(answer.stdout.lines().last(), Some(last_line));
        answer.says("seed ");
    }
}

#[test]
fn the_build_cache_notices_a_changed_included_header() {
    let project = project();
    let test = || project.run(&["test", "lib", "test_found"]).exits(0);
    test().says("test_found(77123)");
    project.write("testsuite/limit.h", "#define LIMIT 77124\n");
    test().says("test_found(77124)");
    project.write(
        "testsuite/limit.h",
        "#define LIMIT 1\n// abort\nvoid test_new(void);\n",
    );
    project.run(&["list"]).exits(0).says("test_new");
}
