//! What released versions stored must open whole. Each fixture is as its version wrote it: never
//! make one again, but add another.

use std::fs;

use serde_json::Value;

use crate::fuzz::{bugs, findings, fuzz_for};
use crate::support::{Project, in_repository};

const BUG: &str = "dcbab9b7";
const PROGRAMS: u64 = 15;

fn first_release() -> Project {
    Project::copying(&in_repository("runner/tests/fixtures/stored-0.1.0"))
}

/// The project, with its campaign in the default output folder.
fn campaign() -> Project {
    let project = first_release();
    fs::rename(project.path("campaign"), project.path("callsmith-out")).unwrap();
    project
}

#[test]
fn a_campaign_replays_its_bug_and_every_program() {
    let project = campaign();
    project.run(&["replay"]).exits(1);
    let report = project.report();
    assert_eq!(bugs(&project), ["division-by-zero in queue_mean"]);
    assert_eq!(findings(&project, "bug")[0]["id"], BUG);
    assert_eq!(report["skipped_programs"], 0);
    assert_eq!(report["cases"][1]["verdict"], "pass");
    assert_eq!(report["cases"][1]["executions"], PROGRAMS);
}

#[test]
fn a_campaign_resumes_with_its_corpus_and_rules() {
    let project = campaign();
    let before = project.report();
    fuzz_for(&project, "1", &["--header=queue.h", "queue.c"])
        .exits(1)
        .says(&format!("resuming from {PROGRAMS} programs"))
        .says(&format!("still there: bug {BUG}"));
    let after = project.report();
    assert_eq!(after["skipped_programs"], 0);
    let rules = |report: &Value| report["cases"][0]["constraints"].as_array().cloned();
    let kept = rules(&after).unwrap();
    for rule in rules(&before).unwrap() {
        assert!(kept.contains(&rule), "{rule} is not in {kept:?}");
    }
}

#[test]
fn every_finding_is_listed_and_a_reproducer_from_another_machine_runs() {
    let project = campaign();
    let listed = project.run(&["repro"]).exits(0);
    let all = [findings(&project, "bug"), findings(&project, "misuse")].concat();
    assert_eq!(listed.stdout.lines().count(), all.len());
    for finding in all {
        assert!(listed.stdout.contains(finding["id"].as_str().unwrap()));
    }
    project
        .run(&["repro", BUG])
        .exits(1)
        .says("it still fails: division-by-zero");
}

#[test]
fn reports_lose_nothing_in_a_merge_and_make_a_page() {
    let project = first_release();
    for (run, report, exit) in [
        ("campaign", "campaign/report.json", 1),
        ("grades", "grades/report.json", 1),
        ("diff.json", "diff.json", 1),
        ("test.json", "test.json", 0),
    ] {
        project.run(&["merge", report, "--out=joined"]).exits(exit);
        let joined = project.json("joined/report.json");
        project.run(&["report", run, "--html=page.html"]).exits(0);
        for case in project.json(report)["cases"].as_array().unwrap() {
            let name = case["name"].as_str().unwrap();
            assert!(project.read("page.html").contains(name), "{report}: {name}");
            // A merge points these at its own folder.
            let moved = case.to_string().replace("\"campaign/", "\"joined/");
            let moved: Value = serde_json::from_str(&moved).unwrap();
            let cases = joined["cases"].as_array().unwrap();
            assert!(cases.contains(&moved), "{report}: {name}");
        }
    }
    for file in ["grades.csv", "students/brook/report.txt"] {
        let [joined, stored] =
            ["joined", "grades"].map(|out| project.read(&format!("{out}/{file}")));
        assert_eq!(joined, stored);
    }
}

#[test]
fn a_report_is_a_baseline() {
    first_release()
        .run(&["test", "--suite=suite", "--seed=7", "--baseline=test.json"])
        .exits(0)
        .says("of the 1 cases that the baseline has too");
}

#[test]
fn a_saved_output_spares_the_reference() {
    let project = first_release();
    let commands = ["--reference=sort -n", "--command=sort -g"];
    project
        .run(&[&["diff", "--input=sorting/*.input"][..], &commands].concat())
        .exits(0);
    assert_eq!(project.report()["cases"][0]["expected_from"], "saved");
}
