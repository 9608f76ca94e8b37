//! What a library under `callsmith test` cannot do, and that it ends with the run.

use std::fs;
use std::process::{Child, Stdio};

use crate::suite::case;
use crate::support::{Project, has_ended, interrupt, wait_until};

/// Each act aborts if it works. Those in the scratch folder show that it would.
const ACTS: [(&str, &str, &str); 11] = [
    ("abort", "writes_scratch", r#"writes("new.txt")"#),
    ("abort", "reads_scratch", r#"writes("a") && reads("a")"#),
    ("clean", "creates", r#"writes(PROJECT "new.txt")"#),
    ("clean", "overwrites", r#"writes(PROJECT "notes.txt")"#),
    ("clean", "climbs_out", r#"writes("../../../../new.txt")"#),
    ("clean", "removes", r#"!unlink(PROJECT "notes.txt")"#),
    ("clean", "reads", r#"reads(PROJECT "notes.txt")"#),
    (
        "clean",
        "reads_directly",
        r#"syscall(SYS_open, PROJECT "notes.txt", O_RDONLY) >= 0"#,
    ),
    ("clean", "forks", "fork() >= 0"),
    ("clean", "forks_directly", "syscall(SYS_fork) >= 0"),
    ("clean", "runs_a_command", r#"system("exit 0") == 0"#),
];

const PRELUDE: &str = r#"#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
static int writes(const char *path) {
  FILE *file = fopen(path, "w");
  return file && fputc('x', file) == 'x' && !fclose(file);
}
static int reads(const char *path) {
  FILE *file = fopen(path, "r");
  return file && fgetc(file) == 'x';
}
"#;

#[test]
fn a_library_keeps_to_its_scratch_folder_and_its_own_process() {
    let project = Project::with(&[("notes.txt", "x marks the spot")]);
    let folder = project.path("").display().to_string();
    let (mut header, mut source) = (
        String::new(),
        format!("#define PROJECT \"{folder}\"\n{PRELUDE}"),
    );
    for (expectation, name, act) in ACTS {
        header += &format!("// {expectation}\nvoid test_{name}(void);\n");
        source += &format!("void test_{name}(void) {{ if ({act}) abort(); }}\n");
    }
    project.write("testsuite/acts/acts.h", header);
    project.write("testsuite/acts/acts.c", source);
    let answer = project.run(&["test", "--seed=1", "--rounds=1", "--time=1s"]);
    answer.exits(0).says("11 passed");
    assert_eq!(project.read("notes.txt"), "x marks the spot");
    assert!(!project.path("new.txt").exists());
}

fn descendants(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task"));
    let lists = threads.into_iter().flatten().flatten();
    let children: String = lists
        .flat_map(|thread| fs::read_to_string(thread.path().join("children")))
        .collect();
    let children = children.split_whitespace().flat_map(str::parse);
    children
        .flat_map(|child| descendants(child).into_iter().chain([child]))
        .collect()
}

/// Starts a run whose first case passes and whose second never ends. Returns it with its workers.
fn endless_run() -> (Project, Child, Vec<u32>) {
    let project = Project::with(&[
        (
            "testsuite/slow/slow.h",
            "// abort\nvoid test_first(void);\n// clean\n// rounds: 1000000\nvoid test_last(int);\n",
        ),
        (
            "testsuite/slow/slow.c",
            "#include <stdlib.h>\nvoid test_first(void) { abort(); }\nvoid test_last(int n) {}\n",
        ),
    ]);
    project.run(&["build"]).exits(0);
    let mut command = project.command(&["test", "--jobs=1", "--time=10m"]);
    let printed = fs::File::create(project.path("printed")).unwrap();
    let child = (command.stdout(printed).stderr(Stdio::null()).spawn()).unwrap();
    wait_until(|| project.read("printed").contains("test_first"));
    let mut workers = Vec::new();
    // Each of the two builds has a clean parent and a worker.
    wait_until(|| {
        workers = descendants(child.id());
        let is_worker = |id: &u32| {
            fs::read(format!("/proc/{id}/cmdline"))
                .is_ok_and(|line| String::from_utf8_lossy(&line).contains("--as-worker"))
        };
        // The guardian is left out: its job is to outlast the runner by a moment.
        workers.retain(is_worker);
        workers.len() == 4
    });
    (project, child, workers)
}

#[test]
fn no_worker_outlives_a_killed_runner() {
    let (_project, mut child, workers) = endless_run();
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until(|| workers.iter().all(|&worker| has_ended(worker)));
}

#[test]
fn an_interrupted_run_saves_its_results() {
    let (project, mut child, workers) = endless_run();
    interrupt(&child);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(workers.into_iter().all(has_ended));
    let report = project.report();
    assert_eq!(report["interrupted"], true);
    assert_eq!(case(&report, "test_first")["verdict"], "pass");
}
