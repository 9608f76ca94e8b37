//! What a campaign's output folder is good for: resuming, `replay`, `repro` and `cov`.

use std::fs;
use std::process::{Child, Stdio};

use crate::fuzz::{
    HEADER, SHELF, SOURCE, bugs, findings, fuzz, fuzz_for, fuzz_library, fuzz_shelf, shelf, text,
};
use crate::support::{Project, wait_until};

/// A project whose campaign has found the bug, and that bug's id.
fn fuzzed() -> (Project, String) {
    let project = shelf();
    fuzz_shelf(&project, &[]).exits(1);
    let id = text(&findings(&project, "bug")[0]["id"]).to_owned();
    (project, id)
}

fn fix(project: &Project) {
    project.write("shelf.c", format!("#define FIXED\n{SOURCE}"));
}

fn count(project: &Project, folder: &str) -> usize {
    fs::read_dir(project.path(folder)).map_or(0, Iterator::count)
}

/// Starts a campaign that would run for an hour, and returns once it has saved its bug.
fn start_long_campaign(project: &Project) -> Child {
    let mut command = project.command(&[&["fuzz", "--time=1h", "--jobs=2"][..], &SHELF].concat());
    let log = fs::File::create(project.path("log")).unwrap();
    let child = command.stdout(log).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| project.read("log").contains("reproducer: "));
    child
}

#[test]
fn a_campaign_holds_its_folder_and_resumes_after_it_is_killed() {
    let project = shelf();
    project.write("callsmith-out/corpus/notes.md", "mine");
    project.write("callsmith-out/findings/mine/notes.md", "mine");
    let mut child = start_long_campaign(&project);
    let refusals = [fuzz_shelf(&project, &[]), project.run(&["replay"])];
    child.kill().unwrap();
    child.wait().unwrap();
    for refusal in refusals {
        refusal.exits(2).says("another run is using");
    }

    fuzz_for(&project, "1", &SHELF)
        .exits(1)
        .says("resuming from")
        .says("still there: bug");
    assert_eq!(bugs(&project), ["division-by-zero in shelf_pick"]);
    assert_eq!(project.read("callsmith-out/corpus/notes.md"), "mine");
    assert_eq!(project.read("callsmith-out/findings/mine/notes.md"), "mine");
}

#[test]
fn an_interrupted_campaign_reports_what_it_has() {
    let project = shelf();
    let mut child = start_long_campaign(&project);
    crate::fuzz_inputs::shell(&project, &format!("kill -INT {}", child.id()));
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(bugs(&project), ["division-by-zero in shelf_pick"]);
}

#[test]
fn resuming_keeps_the_coverage_and_the_rules() {
    let (project, _) = fuzzed();
    let (before, rules) = (project.report(), project.read("callsmith-out/learned.rule"));
    for more in [&[][..], &["--rules=callsmith-out/learned.rule"]] {
        fuzz_for(&project, "1", &[&SHELF, more].concat()).exits(1);
        assert_eq!(project.report()["edges"], before["edges"]);
        assert!(
            project
                .read("callsmith-out/learned.rule")
                .starts_with(&rules)
        );
    }
    project.write("callsmith-out/learned.rule", "\nfunc shelf_sum[");
    fuzz_shelf(&project, &[]).exits(2).says("learned.rule:2:");
}

#[test]
fn programs_that_a_changed_header_does_not_fit_are_skipped_and_kept() {
    let (project, id) = fuzzed();
    let programs = count(&project, "callsmith-out/corpus");
    project.write("shelf.h", HEADER.replace("shelf_pick", "shelf_take"));
    project.write("shelf.c", SOURCE.replace("shelf_pick", "shelf_take"));
    fuzz_shelf(&project, &[])
        .exits(1)
        .says(&format!("bug {id} is skipped"))
        .says("skipped, but kept on disk");
    assert_eq!(bugs(&project), ["division-by-zero in shelf_take"]);
    assert!(project.report()["skipped_programs"].as_u64().unwrap() > 0);
    assert!(count(&project, "callsmith-out/corpus") > programs);
}

#[test]
fn a_folder_belongs_to_one_library_and_one_format() {
    let (project, _) = fuzzed();
    project.write("rack.h", HEADER);
    fuzz(&project, &["--header=rack.h", "shelf.c"])
        .exits(2)
        .says("holds a campaign on `shelf`");
    project.write("callsmith-out/campaign.json", "{\"format\": 2}");
    project.run(&["replay"]).exits(2).says("has format 2");
    project
        .run(&["cov", "--out=none"])
        .exits(2)
        .says("holds no campaign");
    assert!(!project.path("none").exists());
}

#[test]
fn replay_fails_until_the_bug_is_fixed_and_again_when_it_returns() {
    let (project, id) = fuzzed();
    project.write("shelf.c", format!("\n\n{SOURCE}"));
    project
        .run(&["replay", "--junit=replay.xml"])
        .exits(1)
        .says("shelf.c:9");
    let [bug] = &findings(&project, "bug")[..] else {
        panic!("{}", project.report());
    };
    assert_eq!(bug["id"], id);
    assert!(project.read("replay.xml").contains(&id));

    fix(&project);
    project.run(&["replay"]).exits(0).says("2 passed");
    fuzz_shelf(&project, &[]).exits(0).says("no longer shows");
    project.write("shelf.c", SOURCE);
    project.run(&["replay"]).exits(1);
}

#[test]
fn replay_finds_a_new_bug_that_only_the_sanitizers_see() {
    let (project, _) = fuzzed();
    let leaking = "char *volatile copy = strdup(label); return copy[0];";
    let source = SOURCE.replace("return label[0];", leaking);
    project.write("shelf.c", format!("#define FIXED\n{source}"));
    project.run(&["replay"]).exits(1).says("1 new bug");
    assert_eq!(bugs(&project), ["leak in shelf_pick"]);
}

#[test]
fn a_project_moves_with_its_folder_which_works_from_anywhere() {
    let (project, id) = fuzzed();
    let elsewhere = Project::with(&[]);
    fs::create_dir(elsewhere.path("moved")).unwrap();
    for name in ["shelf.h", "shelf.c", "callsmith-out"] {
        fs::rename(project.path(name), elsewhere.path("moved").join(name)).unwrap();
    }
    let out = "--out=moved/callsmith-out";
    elsewhere
        .run(&["replay", out])
        .exits(1)
        .says("moved/shelf.c:7");
    elsewhere.run(&["repro", &id, out]).exits(1);
}

#[test]
fn repro_shows_builds_and_runs_one_finding() {
    let (project, id) = fuzzed();
    project.run(&["repro"]).exits(0).says(&format!("bug {id}"));
    project
        .run(&["repro", &id[..6]])
        .exits(1)
        .says("int main(void)")
        .says("clang -g")
        .says("it still fails: division-by-zero");
    fix(&project);
    project
        .run(&["repro", &id])
        .exits(0)
        .says("it no longer fails");
    project.run(&["repro", "zzz"]).exits(2).says("no finding");
}

#[test]
fn cov_counts_programs_that_exit_or_abort_and_names_what_is_never_reached() {
    let (project, _) = fuzz_library(
        "void step(int n);\nvoid unused(void);",
        "void step(int n) {\n  if (n == 1)\n    exit(3);\n  if (n == 2)\n    abort();\n}\n\
         void unused(void) {\n}",
        &["--exclude=unused"],
    );
    // Whatever the campaign kept, these are the two programs to count.
    fs::remove_dir_all(project.path("callsmith-out/corpus")).unwrap();
    let _absent_or_not = fs::remove_dir_all(project.path("callsmith-out/findings"));
    for n in [1, 2] {
        let program = format!("callsmith program 1\n#0 = step({n})\n");
        project.write(format!("callsmith-out/corpus/{n}.txt"), program);
    }
    project.run(&["cov", "--json=lib.c/cov.json"]).exits(2);
    project
        .run(&["cov", "--json=cov.json"])
        .exits(0)
        .says("never reached: unused");
    let summary = project.json("cov.json");
    assert_eq!(
        summary["lines"],
        serde_json::json!({"covered": 6, "total": 8})
    );
    assert_eq!(
        summary["branches"],
        serde_json::json!({"covered": 3, "total": 4})
    );
    assert!(
        project
            .read("callsmith-out/coverage/lcov.info")
            .contains("FNDA:2,step")
    );
    assert!(
        project
            .read("callsmith-out/coverage/html/index.html")
            .contains("lib.c")
    );
}

#[test]
fn merged_campaigns_replay_as_one() {
    let project = shelf();
    fuzz_shelf(
        &project,
        &["--function=shelf_sum", "--out=a", "--shard=1/2"],
    )
    .exits(0);
    fuzz_shelf(
        &project,
        &["--function=shelf_pick", "--out=b", "--shard=2/2"],
    )
    .exits(1);
    project.run(&["merge", "a", "b"]).exits(1);
    let apart = count(&project, "a/corpus") + count(&project, "b/corpus");
    assert_eq!(count(&project, "callsmith-out/corpus"), apart);
    let rules = project.read("callsmith-out/learned.rule");
    assert!(
        rules.contains("func shelf_sum") && rules.contains("func shelf_pick"),
        "{rules}"
    );
    project
        .run(&["replay"])
        .exits(1)
        .says("the bug still shows");
}
