//! Each library in `fixtures/verdicts` holds one kind of contract or bug. As it stands it is sound,
//! and with `-D BUG` it has the bugs that its comments name. Both must be judged so on every seed.

use std::fs;

use crate::fuzz::distinct_bugs;
use crate::support::{Project, in_repository};

const SEEDS: u32 = 10;

#[track_caller]
fn check(library: &str, is_buggy: bool, seeds: u32) {
    let project = Project::copying(&in_repository("runner/tests/fixtures/verdicts").join(library));
    let source = project.read("lib.c");
    let mut planted: Vec<_> = source
        .lines()
        .filter_map(|line| Some(line.split_once("// BUG: ")?.1))
        .collect();
    assert!(!planted.is_empty());
    planted.retain(|_| is_buggy);
    planted.sort_unstable();
    for seed in 1..=seeds {
        let define = if is_buggy { "-DBUG" } else { "-DSOUND" };
        let answer = project.run(&[
            "fuzz",
            "--header=lib.h",
            "lib.c",
            define,
            "--jobs=1",
            "--executions=60000",
            &format!("--seed={seed}"),
        ]);
        assert_eq!(
            distinct_bugs(&project),
            planted,
            "seed {seed}\n{}",
            answer.stdout
        );
        answer.exits(i32::from(is_buggy));
        // The next seed starts from nothing but the builds.
        fs::rename(project.path("callsmith-out/cache"), project.path("cache")).unwrap();
        fs::remove_dir_all(project.path("callsmith-out")).unwrap();
        fs::create_dir(project.path("callsmith-out")).unwrap();
        fs::rename(project.path("cache"), project.path("callsmith-out/cache")).unwrap();
    }
}

macro_rules! kinds {
    ($($name:ident)*) => {$(
        mod $name {
            #[test]
            fn sound() {
                super::check(stringify!($name), false, super::SEEDS);
            }

            #[test]
            fn buggy() {
                super::check(stringify!($name), true, super::SEEDS);
            }
        }
    )*};
}

kinds!(
    after_failure behind_set_up caused_by_data check_off constant_source cursor deprecated
    empty_result endless_loop extreme_sample far_field handed_back handle_as_bytes length_field
    lengths live_output not_a_length one_too_many parsed_variant precondition result_in_field
    returned_buffer shut_out trusted_format unnamed_sizes variant
);

/// Each overflow of the stack costs a new process, so one seed must do.
#[test]
fn a_recursion_is_a_bug_only_without_a_bound() {
    check("deep_input", false, 1);
    check("deep_input", true, 1);
}
