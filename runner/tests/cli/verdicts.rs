//! Bugs, suspects and misuse in each form of report, from stored reports.

use serde_json::{Value, json};

use crate::support::{Answer, Project};

const MARKUP: &str = "<script>]]> [a](b)";

fn finding(id: &str, class: &str, kind: &str, more: Value) -> Value {
    let mut finding = json!({
        "id": id, "class": class, "kind": kind, "function": "parse", "file": "lib.c", "line": 3,
        "reproducer": format!("findings/{id}/repro.c"),
    });
    (finding.as_object_mut().unwrap()).extend(more.as_object().unwrap().clone());
    finding
}

fn suspect(id: &str, kind: &str, writes: bool, name: &str) -> Value {
    let question = json!({
        "function": name, "text": format!("May `{name}` get NULL?"),
        "comment": format!("Parses {MARKUP}.\n{}", "More. ".repeat(200)),
        "allow": format!("allow {name}[$0] = $null"), "forbid": format!("func {name}[$0] = $non_null"),
    });
    finding(
        id,
        "suspect",
        kind,
        json!({ "question": question, "writes": writes }),
    )
}

fn store(project: &Project, name: &str, verdict: &str, findings: &[Value]) {
    let case = json!({ "group": "lib", "name": "fuzz", "verdict": verdict, "findings": findings });
    let report = json!({
        "format": 1, "command": "fuzz", "seed": 1, "executions": 9, "seconds": 1.0, "cases": [case],
    });
    project.write(name, report.to_string());
}

/// Two runs without a bug, and one with two bugs of one cause.
fn runs() -> Project {
    let project = Project::with(&[]);
    let misuse = |id, reason| finding(id, "misuse", "segv", json!({ "reason": reason }));
    let first = [
        suspect("s1", "undefined-behavior", false, "often"),
        suspect("s2", "undefined-behavior", false, "often"),
        suspect("s3", "heap-buffer-overflow", false, "reads_once"),
        suspect("s4", "abort", false, "reads_twice"),
        misuse("m1", "null-argument"),
        misuse("s6", "short-buffer"),
    ];
    store(&project, "a.json", "pass", &first);
    let second = [
        suspect("s1", "undefined-behavior", false, "often"),
        suspect("s5", "segv", false, "reads_twice"),
        suspect("s6", "heap-buffer-overflow", true, "writes"),
        misuse("m2", "null-argument"),
    ];
    store(&project, "b.json", "pass", &second);
    let bug = |id, kind| finding(id, "bug", kind, json!({ "cause": "c1" }));
    let bugs = [bug("b1", "undefined-behavior"), bug("b2", "segv")];
    store(&project, "c.json", "fail", &bugs);
    project
}

fn merge(project: &Project, arguments: &str) -> Answer {
    let forms = "merge --junit=r.xml --sarif=r.sarif --summary=r.md";
    project.run(
        &[forms, arguments]
            .map(|it| it.split(' ').collect::<Vec<_>>())
            .concat(),
    )
}

#[test]
fn questions_are_ranked_by_their_worst_fault_and_then_by_count() {
    let project = runs();
    merge(&project, "a.json b.json")
        .exits(0)
        .says("question 2: May `reads_twice` get NULL?\n  the header says: Parses")
        .says("  if yes: allow often[$0] = $null\n  if no:  func often[$0] = $non_null")
        .says("2 faults need it; the worst is suspect s5: segv")
        .says("    2 null-argument");
    let report = project.report();
    let questions = report["questions"].as_array().unwrap().iter();
    let ranked = Value::from_iter(questions.map(|it| json!([it["function"], it["faults"]])));
    let expected = json!([
        ["writes", 1],
        ["reads_twice", 2],
        ["reads_once", 1],
        ["often", 2]
    ]);
    assert_eq!(ranked, expected);
    assert_eq!(report["questions"][1]["findings"], json!(["s5", "s4"]));
    assert_eq!(report["questions"][1]["reproducer"], "findings/s5/repro.c");
    assert_eq!(report["misuse"], json!({ "null-argument": 2 }));

    // The lists of a merged report are worked out anew, not joined.
    project
        .run(&["merge", "callsmith-out", "a.json", "--out=again"])
        .exits(0);
    assert_eq!(
        project.json("again/report.json")["questions"],
        report["questions"]
    );
}

#[test]
fn one_fault_under_two_ids_counts_once() {
    let project = Project::with(&[]);
    let twins = ["s1", "s2"].map(|id| {
        let mut twin = suspect(id, "segv", false, "parse");
        twin["cause"] = json!("c1");
        twin
    });
    store(&project, "a.json", "pass", &twins);
    merge(&project, "a.json").exits(0).says("1 fault needs it");
}

#[test]
fn a_suspect_with_the_cause_of_a_bug_raises_no_question() {
    let project = runs();
    let mut alike = suspect("s9", "segv", false, "parse");
    alike["cause"] = json!("c1");
    store(&project, "d.json", "pass", &[alike]);
    merge(&project, "d.json").exits(0).says("question 1");
    merge(&project, "c.json d.json").exits(1);
    assert_eq!(project.report()["questions"], json!([]));
}

#[test]
fn a_suspect_fails_a_run_only_if_that_is_asked_for() {
    let project = runs();
    merge(&project, "a.json").exits(0);
    assert!(project.read("r.xml").contains("failures=\"0\""));
    merge(&project, "a.json --fail-on=suspect")
        .exits(1)
        .says("4 suspects");
    merge(&project, "a.json --fail-on=misuse").exits(2);
}

#[test]
fn every_form_has_one_entry_for_a_cause_and_one_for_a_question() {
    let project = runs();
    merge(&project, "a.json b.json c.json")
        .exits(1)
        .says("same cause: bug b1: undefined-behavior");
    project.run(&["report"]).exits(0);

    let sarif = &project.json("r.sarif")["runs"][0];
    let results = sarif["results"].as_array().unwrap();
    let rules = Value::from_iter(results.iter().map(|it| json!([it["ruleId"], it["level"]])));
    let question = json!(["question", "warning"]);
    assert_eq!(
        rules,
        json!([["segv", "error"], question, question, question, question])
    );
    assert_eq!(results[0]["relatedLocations"].as_array().unwrap().len(), 1);
    assert_eq!(sarif["properties"]["misuse"]["null-argument"], 2);

    for (file, parts) in [
        (
            "r.xml",
            ["skipped=\"4\"", "name=\"misuse.null-argument\" value=\"2\""],
        ),
        ("r.md", ["### Question 4", "| null\\-argument | 2 |"]),
        (
            "callsmith-out/report.html",
            ["<h2>Bugs (1)</h2>", "<h2>Questions (4)</h2>"],
        ),
    ] {
        let text = project.read(file);
        for part in parts
            .into_iter()
            .chain(["func writes[$0] = $non_null", "more bytes)"])
        {
            assert!(text.contains(part), "{part} is not in {text}");
        }
        let is_live = |line: &str| line.contains(MARKUP) && !line.starts_with("    ");
        assert!(!text.lines().any(is_live), "{text}");
    }
}
