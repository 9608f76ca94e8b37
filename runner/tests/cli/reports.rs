//! What all commands share: reports, shards, the output folder and interruption.
//! `diff` drives these tests, because it needs no build.

use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::{Project, has_ended, interrupt, wait_until};

fn arguments<'a>(command: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [
        &[
            "diff",
            "--input",
            "*.input",
            "--reference",
            "cat %",
            "--command",
            command,
        ],
        more,
    ]
    .concat()
}

#[test]
fn json_and_junit_hold_the_results_and_keep_text_as_text() {
    let project = Project::with(&[("a.input", "same\n"), ("<b>.input", "]]>&\x1b[2J\n")]);
    let flags = ["--seed", "7", "--json", "new/r.json", "--junit", "r.xml"];
    let answer = project.run(&arguments("echo same", &flags)).exits(1);
    assert!(!answer.stdout.contains('\x1b'), "{answer:?}");

    let report = project.json("new/r.json");
    assert_eq!(
        [&report["format"], &report["seed"], &report["executions"]],
        [1, 7, 2]
    );
    let summary =
        |index: usize| json!(["group", "name", "verdict"].map(|key| &report["cases"][index][key]));
    assert_eq!(summary(0), json!(["diff", "<b>.input", "fail"]));
    assert_eq!(summary(1), json!(["diff", "a.input", "pass"]));

    let xml = project.read("r.xml");
    for part in [
        "tests=\"2\"",
        "failures=\"1\"",
        "name=\"&lt;b&gt;.input\"",
        "]]&gt;&amp;",
    ] {
        assert!(xml.contains(part), "{part} is not in {xml}");
    }
}

#[test]
fn shards_cover_each_case_once_even_when_one_is_empty() {
    let names = ["a.input", "b.input", "c.input"];
    let project = Project::with(&names.map(|name| (name, "")));
    let mut seen = Vec::new();
    for shard in ["1/4", "2/4", "3/4", "4/4"] {
        project
            .run(&arguments("cat %", &["--shard", shard]))
            .exits(0);
        let report = project.report();
        let cases = report["cases"].as_array().unwrap();
        seen.extend(
            cases
                .iter()
                .map(|case| case["name"].as_str().unwrap().to_owned()),
        );
    }
    seen.sort();
    assert_eq!(seen, names);
    project
        .run(&arguments("cat %", &["--shard", "0/4"]))
        .exits(2);
}

#[test]
fn a_users_file_in_the_output_folder_is_left_alone() {
    let project = Project::with(&[("a.input", ""), ("out/report.json", "mine")]);
    project.run(&arguments("cat %", &["--out", "out"])).exits(0);
    assert_eq!(project.read("out/report.json"), "mine");
}

/// Starts a run whose first case passes and whose second hangs. Gives the hanging process's id.
fn hanging_run() -> (Project, Child, String) {
    let project = Project::with(&[("a.input", ""), ("b.input", "hang")]);
    let command = "if grep -q hang %; then sleep 600 & echo $! > new; mv new pid; wait; fi";
    let arguments = arguments(command, &["--jobs", "1", "--timeout", "10m"]);
    let child = project
        .command(&arguments)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| project.path("pid").exists());
    let sleeper = project.read("pid").trim().to_owned();
    (project, child, sleeper)
}

#[test]
fn ctrl_c_saves_the_results_so_far() {
    let (project, mut child, sleeper) = hanging_run();
    interrupt(&child);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let report = project.report();
    assert_eq!(report["interrupted"], true);
    assert_eq!(report["cases"].as_array().unwrap().len(), 1);
    wait_until(|| has_ended(&sleeper));
}

#[test]
fn a_run_holds_its_folder_until_it_is_killed_and_leaves_no_process() {
    let (project, mut child, sleeper) = hanging_run();
    let second = project.run(&arguments("cat %", &[]));
    child.kill().unwrap();
    child.wait().unwrap();
    second.exits(2).says("another run");
    wait_until(|| has_ended(&sleeper));
    project.run(&arguments("cat %", &[])).exits(0);
}
