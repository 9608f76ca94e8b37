//! `test --shard` and `merge`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Answer, Project};

/// Six cases that pass by aborting.
fn suite() -> Project {
    let each = |line: fn(char) -> String| ('a'..='f').map(line).collect::<String>();
    let header = each(|name| format!("// abort\nvoid test_{name}(int key);\n"));
    let source =
        each(|name| format!("void test_{name}(int key) {{ if (key == '{name}') abort(); }}\n"));
    Project::with(&[
        ("testsuite/keys/keys.h", &header),
        (
            "testsuite/keys/keys.c",
            &format!("#include <stdlib.h>\n{source}"),
        ),
    ])
}

fn column(report: &Value, key: &str) -> Vec<Value> {
    let cases = report["cases"].as_array().unwrap();
    cases.iter().map(|case| case[key].clone()).collect()
}

#[test]
fn merged_shards_equal_the_whole_run() {
    let project = suite();
    project
        .run(&["test", "--seed", "3", "--out", "whole"])
        .exits(0);
    for (shard, out) in [("1/2", "one"), ("2/2", "two")] {
        let flags = ["test", "--seed", "3", "--shard", shard, "--out", "job"];
        project.run(&flags).exits(0);
        fs::rename(project.path("job"), project.path(out)).unwrap();
    }
    let merged = project.run(&["merge", "two", "one", "--junit", "all.xml"]);
    merged.exits(0).says("6 passed, 0 failed");

    let (whole, merged) = (project.json("whole/report.json"), project.report());
    for key in ["name", "verdict", "executions"] {
        assert_eq!(column(&merged, key), column(&whole, key));
    }
    assert_eq!(merged["executions"], whole["executions"]);
    assert!(project.read("all.xml").contains("tests=\"6\""));
    for findings in column(&merged, "findings") {
        let path = findings[0]["reproducer"].as_str().unwrap();
        assert!(path.starts_with("callsmith-out/findings/"), "{path}");
        assert!(project.read(path).contains("int main"));
    }

    // Jobs of one pipeline may run on different builds, so the split itself is pinned.
    let first = column(&project.json("one/report.json"), "name");
    assert_eq!(json!(first), json!(["test_b", "test_c", "test_e"]));
}

/// What the example workflows do, on machines whose checkouts lie at different paths.
#[test]
fn merged_campaigns_can_be_replayed_in_another_checkout() {
    let checkout = || {
        let project = suite();
        let settings =
            "[fuzz]\nheaders = 'testsuite/keys/keys.h'\nsources = 'testsuite/keys/keys.c'\n";
        project.write("callsmith.toml", settings);
        project
    };
    let merging = checkout();
    for (shard, function) in [("1/2", "test_a"), ("2/2", "test_b")] {
        let machine = checkout();
        let flags = [
            "--shard",
            shard,
            "--function",
            function,
            "--executions",
            "3000",
            "--seed",
            "1",
        ];
        machine.run(&[&["fuzz"][..], &flags].concat()).exits(1);
        fs::remove_dir_all(machine.path("callsmith-out/cache")).unwrap();
        fs::rename(machine.path("callsmith-out"), merging.path(function)).unwrap();
    }
    merging.run(&["merge", "test_a", "test_b"]).exits(1);
    let corpus = |out: &str| {
        fs::read_dir(merging.path(out).join("corpus"))
            .unwrap()
            .count()
    };
    assert_eq!(corpus("callsmith-out"), corpus("test_a") + corpus("test_b"));
    merging.run(&["report"]).exits(0);
    let page = merging.read("callsmith-out/report.html");
    assert_eq!(page.matches("<path ").count(), 2, "a line for each part");

    let proposed = checkout();
    fs::rename(
        merging.path("callsmith-out"),
        proposed.path("callsmith-out"),
    )
    .unwrap();
    proposed
        .run(&["replay"])
        .exits(1)
        .says("abort in test_a")
        .says("abort in test_b");
    let source = proposed.read("testsuite/keys/keys.c");
    proposed.write("testsuite/keys/keys.c", source.replace("abort()", "return"));
    proposed.run(&["replay"]).exits(0);
}

#[test]
fn a_class_graded_in_shards_gets_one_table() {
    let test = "#include <callsmith.h>\n#include \"two.h\"\n// points: 3\nvoid test_two(void) { EXPECT_EQ(two(), 2); }\n";
    let project = Project::with(&[
        ("task/include/two.h", "int two(void);\n"),
        ("task/reference/two.c", "int two(void) { return 2; }\n"),
        ("task/tests/tests.c", test),
        ("class/a/two.c", "int two(void) { return 2; }\n"),
        // A byte order mark, CRLF and a tab.
        (
            "class/b, é/two.c",
            "\u{feff}int\ttwo(void) {\r\n return 2; }",
        ),
        ("class/c/two.c", "int two(void) { return 1; }\n"),
    ]);
    for (shard, out) in [("1/2", "one"), ("2/2", "two")] {
        project.run(&["grade", "task", "class", "--shard", shard, "--out", out]);
        assert!(project.read(&format!("{out}/grades.csv")).lines().count() > 1);
    }
    project.run(&["merge", "one", "two"]).exits(1);
    let table = "student,score,max_score,test_two\na,3,3,3\n\"b, é\",3,3,3\nc,0,3,0\n";
    assert_eq!(project.read("callsmith-out/grades.csv"), table);
    assert_eq!(
        fs::read_dir(project.path("callsmith-out/students"))
            .unwrap()
            .count(),
        3
    );
}

fn part(project: &Project, name: &str, command: &str, shard: Option<(u32, u32)>, cases: Value) {
    let report = json!({
        "format": 1, "command": command, "seed": name.len(), "executions": 10, "seconds": 1.0,
        "shard": shard.map(|(index, count)| json!({ "index": index, "count": count })),
        "cases": cases, "warnings": ["said by all"],
    });
    project.write(name, report.to_string());
}

fn passing(name: &str) -> Value {
    json!([{ "group": "lib", "name": name, "verdict": "pass" }])
}

fn merge(project: &Project, runs: &str) -> Answer {
    let words: Vec<_> = ["merge", "--junit", "all.xml"]
        .into_iter()
        .chain(runs.split(' '))
        .collect();
    project.run(&words)
}

#[test]
fn a_missing_shard_fails_the_merge_and_shows_in_its_reports() {
    let project = Project::with(&[("died/cache/file", ""), ("cut.json", "{\n\"format\": 1,")]);
    part(&project, "1.json", "test", Some((1, 3)), passing("a"));
    part(&project, "3.json", "test", Some((3, 3)), passing("c"));
    for runs in [
        "1.json 3.json",
        "1.json died 3.json",
        "1.json cut.json 3.json",
    ] {
        merge(&project, runs).exits(2).says("shard 2/3 is missing");
        assert!(project.read("all.xml").contains("shard 2/3 is missing"));
        assert_eq!(column(&project.report(), "name"), ["a", "c"]);
    }
    part(&project, "2.json", "test", Some((2, 3)), json!([]));
    merge(&project, "1.json 2.json 3.json").exits(0);
    assert_eq!(project.report()["warnings"], json!(["said by all"]));
}

#[test]
fn parts_of_different_runs_are_refused() {
    let project = Project::with(&[]);
    part(&project, "first", "test", Some((1, 2)), passing("a"));
    for (command, shard, complaint) in [
        ("test", Some((1, 2)), "this is shard 1/2, and so is first"),
        ("test", Some((2, 3)), "in 3 shards"),
        ("test", Some((3, 2)), "not one from 1 to its count"),
        ("test", None, "without --shard"),
        ("diff", Some((2, 2)), "`diff`"),
    ] {
        part(&project, "second", command, shard, passing("b"));
        merge(&project, "first second").exits(2).says(complaint);
    }
}

#[test]
fn runs_of_one_case_keep_the_worst_verdict_and_each_finding_once() {
    let project = Project::with(&[]);
    let case = |verdict: &str, findings: &[(&str, &str)]| {
        let finding =
            |(id, class): &(&str, &str)| json!({ "id": id, "class": class, "kind": "segv" });
        let findings = Value::from_iter(findings.iter().map(finding));
        json!([{ "group": "lib", "name": "fuzz", "verdict": verdict, "executions": 10, "findings": findings }])
    };
    part(
        &project,
        "a",
        "fuzz",
        None,
        case("pass", &[("1", "misuse"), ("2", "misuse")]),
    );
    part(&project, "bb", "fuzz", None, case("fail", &[("2", "bug")]));
    merge(&project, "a bb").exits(1);
    let report = project.report();
    assert_eq!(column(&report, "executions"), [20]);
    let findings = report["cases"][0]["findings"].as_array().unwrap();
    let summary = Value::from_iter(
        findings
            .iter()
            .map(|found| json!([found["id"], found["class"]])),
    );
    assert_eq!(summary, json!([["2", "bug"], ["1", "misuse"]]));
}
