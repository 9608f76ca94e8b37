//! `callsmith fuzz --reference`: each planted difference is found, and nothing else is.

use std::time::Duration;

use callsmith_core::process::Ending;
use serde_json::Value;

use crate::native::{link, run_confined};
use crate::support::{Answer, Project, in_repository};

const SOURCE: &str = include_str!("../fixtures/reference/account.c");

/// The library is `new.c` and the reference `old.c`, each with its macros defined.
fn project(library: &[&str], reference: &[&str]) -> Project {
    let source = |macros: &[&str]| {
        let definitions = macros.iter().map(|name| format!("#define {name}\n"));
        definitions.collect::<String>() + SOURCE
    };
    Project::with(&[
        ("account.h", include_str!("../fixtures/reference/account.h")),
        ("new.c", &source(library)),
        ("old.c", &source(reference)),
    ])
}

fn fuzz(project: &Project) -> Answer {
    let arguments =
        "fuzz --header account.h new.c --reference old.c --seed 1 -j1 --executions 15000";
    project.run(&arguments.split(' ').collect::<Vec<_>>())
}

fn mismatches(project: &Project) -> Vec<Value> {
    let mut findings = project.report()["cases"][0]["findings"]
        .as_array()
        .unwrap()
        .clone();
    findings.retain(|finding| finding["kind"] == "mismatch");
    findings
}

fn text<'v>(finding: &'v Value, key: &str) -> &'v str {
    finding[key].as_str().unwrap()
}

/// Whether a finding's reproducer runs clean with the library, and with the reference.
fn passes(project: &Project, finding: &Value) -> [bool; 2] {
    ["new.c", "old.c"].map(|source| {
        link(
            &project.path(""),
            vec![text(finding, "reproducer").into(), source.into()],
        );
        run_confined(project.path("a.out"), Duration::from_secs(60)).ending == Ending::Exited(0)
    })
}

#[test]
fn one_value_three_calls_deep_is_found_on_either_side() {
    for (library, reference, detail) in [
        (
            &["ONE_VALUE"][..],
            &[][..],
            "is 464384014; with the reference it is 464384013",
        ),
        (
            &[],
            &["ONE_VALUE"],
            "is 464384013; with the reference it is 464384014",
        ),
    ] {
        let project = project(library, reference);
        fuzz(&project).exits(1).says(detail);
        let [finding] = &mismatches(&project)[..] else {
            panic!("{:#}", project.report());
        };
        assert_eq!(
            [&finding["class"], &finding["function"]],
            ["bug", "account_balance"]
        );
        let calls: Vec<_> = text(finding, "calls").lines().collect();
        let expected = [
            "account_open(",
            "account_post(",
            "account_balance(",
            "assert(",
        ];
        assert_eq!(calls.len(), expected.len(), "{calls:#?}");
        assert!(
            calls
                .iter()
                .zip(expected)
                .all(|(call, name)| call.contains(name))
        );
        assert_eq!(passes(&project, finding), [false, true]);
    }
}

#[test]
fn addresses_padding_private_fields_and_uninitialised_memory_do_not_count() {
    for (library, reference) in [(&["OTHER_WAY"][..], &[][..]), (&[], &["OTHER_WAY"])] {
        let project = project(library, reference);
        fuzz(&project).exits(0);
        let report = project.report();
        assert!(report["compared"].as_u64().unwrap() > 3000, "{report:#}");
        assert_eq!(report["unconfirmed"].as_array(), Some(&Vec::new()));
    }
}

#[test]
fn out_parameters_buffers_callbacks_and_faults_count() {
    let planted = ["BIT_FIELD", "STRING", "BUFFER", "CALLBACK", "NULL_ARGUMENT"];
    let project = project(&planted, &["FAULT"]);
    fuzz(&project).exits(1);
    let found = mismatches(&project);
    let expected = [
        ("entries` is 3; with the reference it is 2", [false, true]),
        (
            r#"is "settled"; with the reference it is "in credit""#,
            [false, true],
        ),
        ("[5]` is '!'; with the reference it is 'f'", [false, true]),
        (
            "only in the reference does `account_audit` use a callback",
            [false, true],
        ),
        ("only the library faults: null-dereference", [false, true]),
        (
            "only the reference faults: heap-buffer-overflow",
            [true, false],
        ),
    ];
    for (detail, passing) in expected {
        let finding = found
            .iter()
            .find(|finding| text(finding, "detail").contains(detail));
        let finding = finding.unwrap_or_else(|| panic!("`{detail}` is not in {found:#?}"));
        assert_eq!(passes(&project, finding), passing, "{detail}");
    }
}

#[test]
fn a_saved_mismatch_fails_replay_until_it_is_mended() {
    let project = project(&["BUFFER"], &["FAULT"]);
    fuzz(&project).exits(1);
    let found = mismatches(&project);
    assert_eq!(found.len(), 2, "{found:#?}");
    for finding in &found {
        let answer = project.run(&["repro", text(finding, "id")]);
        answer.exits(1).says("it still fails");
    }
    project.run(&["replay"]).exits(1).says("2 failed");
    project.write("new.c", SOURCE);
    project.run(&["replay"]).exits(1).says("1 failed");
    project.write("old.c", SOURCE);
    project.run(&["replay"]).exits(0);
}

#[test]
fn two_builds_of_one_source_do_not_differ() {
    for name in ["outline", "packer", "recipe", "registry"] {
        let (project, folder) = (
            Project::with(&[]),
            in_repository("runner/tests/fixtures/lifetimes"),
        );
        let [header, source] =
            ["h", "c"].map(|end| folder.join(name).join(name).with_extension(end));
        let mut command =
            project.command(&["fuzz", "-DFIXED", "--seed=1", "-j1", "--executions=4000"]);
        command.arg("--header").arg(header).arg(&source);
        let answer = Answer::of(command.arg("--reference").arg(&source));
        answer.says("with the reference");
        assert_eq!(mismatches(&project), Vec::<Value>::new(), "{name}");
    }
}

#[test]
fn a_reference_that_is_wrong_or_partial() {
    let project = project(&[], &[]);
    project.write(
        "old.c",
        "int account_decimals(const char *currency) {\n  return nothing;\n}",
    );
    fuzz(&project).exits(2).says("old.c:2:");
    project.write(
        "old.c",
        "int account_decimals(const char *currency) { return 2; }",
    );
    let answer = fuzz(&project).exits(1).says("fuzzing 1 function");
    (answer.says("the reference does not define it")).says("is 0; with the reference it is 2");
}
