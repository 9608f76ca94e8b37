//! Input beyond arguments: `test` reaches the code behind it, and reproducers bring it along.

use std::path::Path;

use crate::support::{Project, in_repository};

fn project() -> Project {
    let project = Project::with(&[]);
    let suite = in_repository("testsuite");
    for name in ["common.h", "support.h", "world/world.h", "world/world.c"] {
        project.write(
            Path::new("testsuite").join(name),
            std::fs::read(suite.join(name)).unwrap(),
        );
    }
    project
}

#[test]
fn every_channel_is_reached_and_reproduced() {
    let project = project();
    project.run(&["test", "world", "--seed", "1"]).exits(0);
    let report = project.report();
    for (name, said) in [
        ("test_command_then_number_on_stdin", "ABRT"),
        ("test_rare_rand", "ABRT"),
        ("test_word_in_variable", "ABRT"),
        ("test_setting_in_fixed_file", "ABRT"),
        ("test_file_checked_before_opening", "ABRT"),
        ("test_reply_from_server", "ABRT"),
        ("test_datagram_from_expected_peer", "ABRT"),
        ("test_length_from_client", "stack-buffer-overflow"),
    ] {
        let mut cases = report["cases"].as_array().unwrap().iter();
        let case = cases.find(|case| case["name"] == name).unwrap();
        let reproducer = case["findings"][0]["reproducer"].as_str().unwrap();
        let printed = project.run_with_sanitizers(&[reproducer, "testsuite/world/world.c"], &[]);
        assert!(printed.contains(said), "{name}: {printed}");
    }
}

#[test]
fn allocations_fail_only_on_request() {
    let project = project();
    let case = ["test", "world", "test_unchecked_allocation", "--seed", "1"];
    project.run(&case).exits(0);
    let failing = [&case[..], &["--fail-allocations"]].concat();
    project.run(&failing).exits(1).says("null-dereference");
}
