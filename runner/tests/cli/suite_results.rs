//! One run of the project's own suite: every case passes, and all that it saves can be used.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use callsmith_core::process::Ending;
use serde_json::Value;

use crate::native::{clang, link, run_confined};
use crate::suite::{cases, declared_cases, run_suite};
use crate::support::{Project, in_repository};

/// Stands in for LeakSanitizer, which cannot run confined: fails if memory is held after `main`.
const LEAK_CHECK: &str = "#include <sanitizer/allocator_interface.h>
int __real_main(void);
int __wrap_main(void) {
  size_t before = __sanitizer_get_current_allocated_bytes();
  return __real_main(), __sanitizer_get_current_allocated_bytes() > before;
}";

/// Stands in for a machine's memory, which blocks that are never written do not use up.
const MEMORY_LIMIT: &str = "#include <sanitizer/allocator_interface.h>
#include <unistd.h>
void __sanitizer_malloc_hook(const volatile void *block, size_t size) {
  if (__sanitizer_get_current_allocated_bytes() > 256 << 20) _exit(1);
}";

static REPORT: LazyLock<Value> = LazyLock::new(|| {
    // It has to outlive each test, and what is built there stays for the next run.
    let out = Path::new(env!("CARGO_TARGET_TMPDIR")).join("testsuite");
    let project = Project::with(&[]);
    let arguments = ["--json=report.json", "--out", out.to_str().unwrap()];
    run_suite(&project, &testsuite(), &arguments);
    project.json("report.json")
});

fn testsuite() -> PathBuf {
    in_repository("testsuite").canonicalize().unwrap()
}

fn text<'v>(value: &'v Value, key: &str) -> &'v str {
    value[key].as_str().unwrap_or_default()
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect()
}

fn cases_by_library() -> BTreeMap<&'static str, Vec<&'static Value>> {
    let mut libraries = BTreeMap::<_, Vec<_>>::new();
    for case in cases(&REPORT) {
        libraries.entry(text(case, "group")).or_default().push(case);
    }
    libraries
}

#[test]
fn every_case_passes() {
    assert_eq!(REPORT["errors"].as_array(), Some(&Vec::new()));
    assert_eq!(cases(&REPORT).len(), declared_cases(&testsuite()));
    let failures: Vec<_> = (cases(&REPORT).iter())
        .filter(|case| !["pass", "ignored"].contains(&text(case, "verdict")))
        .map(|case| format!("{}: {}", text(case, "name"), text(case, "message")))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_bugs_reproducer_builds_with_the_library_alone_and_fails() {
    let (mut reproduced, mut failures) = (0, Vec::new());
    for (library, cases) in cases_by_library() {
        let project = Project::with(&[("leaks.c", LEAK_CHECK), ("limit.c", MEMORY_LIMIT)]);
        let (here, sources) = (project.path(""), files_in(&testsuite().join(library), "c"));
        clang(&here, [&["-c".into()], &sources[..]].concat());
        let objects = files_in(&here, "o");
        let findings = cases
            .iter()
            .flat_map(|case| case["findings"].as_array().unwrap());
        for bug in findings.filter(|finding| finding["class"] == "bug") {
            let kind = text(bug, "kind");
            let mut arguments = vec![text(bug, "reproducer").into()];
            arguments.extend_from_slice(match kind {
                "undefined-behavior" => &sources,
                _ => &objects,
            });
            let flags: &[&str] = match kind {
                "undefined-behavior" => &["-fsanitize=undefined", "-fno-sanitize-recover=all"],
                "leak" => &["leaks.c", "-Wl,--wrap=main"],
                "out-of-memory" => &["limit.c"],
                _ => &[],
            };
            arguments.extend(flags.iter().map(PathBuf::from));
            link(&here, arguments);
            let seconds = if kind == "timeout" { 1 } else { 60 };
            let outcome = run_confined(project.path("a.out"), Duration::from_secs(seconds));
            let printed = String::from_utf8_lossy(&outcome.stderr);
            let is_shown = match kind {
                "abort" | "assertion" => outcome.ending == Ending::Signalled(6),
                "timeout" => outcome.ending == Ending::TimedOut,
                "leak" | "out-of-memory" => {
                    outcome.ending == Ending::Exited(1) && printed.is_empty()
                }
                "undefined-behavior" => printed.contains("runtime error"),
                "illegal-instruction" | "signal" => matches!(outcome.ending, Ending::Signalled(_)),
                _ => printed.contains("AddressSanitizer"),
            };
            reproduced += usize::from(is_shown);
            if !is_shown {
                let (path, ending) = (text(bug, "reproducer"), outcome.ending);
                failures.push(format!("{path} is to show {kind}, but {ending}\n{printed}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(reproduced >= 60, "{reproduced}");
}

#[test]
fn each_file_of_learned_rules_loads_as_written_rules() {
    let mut loaded = 0;
    for (library, cases) in cases_by_library() {
        let original = testsuite().join(library);
        let header = original.join(library).with_extension("h");
        let project = Project::with(&[("testsuite/copy/copy.c", "")]);
        project.write("testsuite/copy/copy.h", format!("#include {header:?}\n"));
        let written = fs::read_to_string(original.join("custom.rule")).unwrap_or_default();
        for case in cases.iter().filter(|case| case["rules"].is_string()) {
            let learned = fs::read_to_string(text(case, "rules")).unwrap();
            for rule in case["constraints"].as_array().unwrap() {
                assert!(learned.contains(rule.as_str().unwrap()), "{learned}");
            }
            assert!(learned.contains("// "), "no evidence is in {learned}");
            project.write(
                "testsuite/copy/custom.rule",
                format!("{written}\n{learned}"),
            );
            let answer = project.run(&["list"]).exits(0);
            assert!(!answer.stderr.contains("custom.rule"), "{answer:?}");
            loaded += 1;
        }
    }
    assert!(loaded >= 35, "{loaded}");
}

#[test]
fn a_learned_rule_is_obeyed_once_it_is_written() {
    let project = crate::suite::project();
    project.run(&["test", "lib", "test_learned"]).exits(0);
    let learned = project.read(text(&cases(&project.report())[0], "rules"));
    project.write("testsuite/lib/custom.rule", learned);
    let again = project.run(&["test", "lib", "test_learned", "--rounds=1"]);
    again.says("seen: no fault");
}
