//! `test --repeat` and `test --baseline`.

use serde_json::json;

use crate::support::Project;

const SOURCE: &str = "#include <stdlib.h>\nvoid test_key(int key) { if (key == 90210) abort(); }\n";

fn suite() -> Project {
    Project::with(&[
        (
            "testsuite/lock/lock.h",
            "// abort\n// rounds: 1\nvoid test_key(int key);\n",
        ),
        ("testsuite/lock/lock.c", SOURCE),
    ])
}

#[test]
fn each_repetition_is_the_run_of_the_next_seed() {
    let project = suite();
    let mut alone = ["7", "8", "9"].map(|seed| {
        project.run(&["test", "--seed", seed]).exits(0);
        project.report()["executions"].as_f64().unwrap()
    });
    alone.sort_by(f64::total_cmp);
    let answer = project.run(&["test", "--seed", "7", "--repeat", "3"]);
    answer.exits(0).says("passed 3 of 3");
    let case = &project.report()["cases"][0];
    let [min, median, max] = alone;
    assert_eq!(
        case["repeat"]["executions"],
        json!({ "min": min, "median": median, "max": max })
    );
    assert_eq!(case["executions"].as_f64(), Some(min + median + max));
    assert_eq!(case["findings"].as_array().unwrap().len(), 1);
}

#[test]
fn a_baseline_names_the_cases_that_became_worse() {
    let project = suite();
    let again = [
        "test",
        "--seed",
        "7",
        "--repeat",
        "2",
        "--baseline",
        "before.json",
    ];
    project.run(&again).exits(2).says("before.json");
    project
        .run(&["test", "--seed", "7", "--json", "before.json"])
        .exits(0);
    project.run(&again).exits(0);
    assert_eq!(project.report()["regressions"], json!([]));

    project.write("testsuite/lock/lock.c", SOURCE.replace("abort()", "return"));
    let answer = project.run(&again).exits(1).says("with --seed 7");
    answer.says("lock test_key became failing: it passed 1 of 1, and now 0 of 2");
    let report = project.report();
    assert_eq!(report["regressions"][0]["change"], "failing");
    assert_eq!(report["cases"][0]["repeat"]["failed_seeds"], json!([7, 8]));
}
