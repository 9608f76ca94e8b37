//! `callsmith grade` on whole classes, and with the course platforms' formats.

use std::io::{Cursor, Write};
use std::process::Command;

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::grade::{ONE_TEST, RIGHT, WRONG, assert_fails, case, small_assignment};
use crate::support::{Answer, Project};

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each student's name and score, from the table of grades.
fn scores(project: &Project) -> Vec<String> {
    let table = project.read("callsmith-out/grades.csv");
    let rows = table.lines().skip(1);
    rows.map(|row| row.rsplitn(3, ',').last().unwrap().to_owned())
        .collect()
}

#[test]
fn a_bad_entry_in_a_moodle_zip_affects_only_its_student() {
    let (project, right) = (small_assignment(ONE_TEST, None), RIGHT.as_bytes());
    let inner = zipped(&[
        ("hw/answer.c", right),
        ("__MACOSX/hw/._answer.c", b"\0\x05"),
    ]);
    let class = zipped(&[
        ("Zoë Ng_1_assignsubmission_file/answer.c", right),
        ("Al B_2_assignsubmission_file_/src/answer.c", right),
        ("Al B_3_assignsubmission_file_answer.c", WRONG.as_bytes()),
        ("=Cy, D_4_assignsubmission_file/hw.zip", &inner),
        ("Broken_5_assignsubmission_file/hw.zip", b"not a zip"),
        (
            "Escapes_6_assignsubmission_file/../../../../answer.c",
            right,
        ),
        (
            "Huge_7_assignsubmission_file/answer.c",
            &vec![b' '; 65 << 20],
        ),
        (
            "Unlinked_9_assignsubmission_file/answer.c",
            b"int gone(void);\nint answer(int q) { return gone(); }",
        ),
        ("Empty_8_assignsubmission_file/essay.pdf", b"%PDF"),
    ]);
    project.write("class.zip", class);
    project.run(&["grade", "a", "class.zip"]).exits(1);
    let expected = [
        "\"'=Cy, D\",1",
        "Al B (2),1",
        "Al B (3),0",
        "Broken,0",
        "Empty,0",
        "Escapes,0",
        "Huge,0",
        "Unlinked,0",
        "Zoë Ng,1",
    ];
    assert_eq!(scores(&project), expected);
    let report = project.report();
    for (student, phrase) in [
        ("Broken", "cannot be read as a zip"),
        ("Escapes", "leads out of the submission"),
        ("Huge", "larger than the limit"),
        ("Unlinked", "answer.c:2: undefined symbol `gone`"),
        ("Empty", "no .c file"),
    ] {
        assert_fails(case(&report, student, "test_it"), phrase);
    }
    assert_eq!(
        project
            .path("callsmith-out/.callsmith-scratch")
            .read_dir()
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn a_canvas_zip_gives_each_student_their_latest_files() {
    let project = small_assignment(ONE_TEST, None);
    let class = zipped(&[
        ("ngzoe_11_901_answer.c", WRONG.as_bytes()),
        ("ngzoe_11_902_answer-1.c", RIGHT.as_bytes()),
        (
            "balan_LATE_12_903_answer.c",
            b"#include \"my_own.h\"\nint answer(int q) { return OWN; }",
        ),
        ("balan_LATE_12_904_my_own-2.h", b"#define OWN 42"),
        ("cyd_13_905_answer.c", WRONG.as_bytes()),
    ]);
    project.write("submissions.zip", class);
    project.run(&["grade", "a", "submissions.zip"]).exits(1);
    assert_eq!(scores(&project), ["balan,1", "cyd,0", "ngzoe,1"]);
}

#[test]
fn files_as_people_save_them_get_the_same_grade() {
    let project = small_assignment("", None);
    let tests = b"\xef\xbb\xbf#include <callsmith.h>\r\n#include \"answer.h\"\r\n/* caf\xe9\r\n *\tPoints : 1 \r\n */\r\n\
                  void test_it() { EXPECT_EQ(answer(0), 42); }";
    project.write("a/tests/tests.c", tests);
    project.write(
        "class/bom/my answér.c",
        format!("\u{feff}{}", RIGHT.replace('\n', "\r\n")),
    );
    project.write(
        "class/latin/ANSWER.C",
        [b"// caf\xe9\n", RIGHT.trim().as_bytes()].concat(),
    );
    let own_strdup = "char *strdup(const char *text) { return 0; }\n\
                      int answer(int question) { return strdup(\"\") ? 0 : 42; }";
    project.write("class/strdup/answer.c", own_strdup);
    project.write("class/bom/Other_1_assignsubmission_file/notes.txt", "");
    project.write("class/stale/answer.h", "#error an old copy");
    project.write(
        "class/stale/answer.c",
        format!("#include \"answer.h\"\n{RIGHT}"),
    );
    project.write("class/stale/tests.c", tests);
    project.write(
        "class/zipped.zip",
        zipped(&[("hw\\answer.c", RIGHT.as_bytes())]),
    );
    project.run(&["grade", "a", "class"]).exits(0);
    assert_eq!(
        scores(&project),
        ["bom,1", "latin,1", "stale,1", "strdup,1", "zipped,1"]
    );
}

#[test]
fn the_autograder_zip_grades_as_gradescope_would_run_it() {
    let project = small_assignment(
        &format!("// hidden\n// points: 2.5\n{ONE_TEST}"),
        Some(RIGHT),
    );
    project
        .run(&["grade", "a", "--autograder", "upload.zip"])
        .exits(0);
    let mut zip =
        ZipArchive::new(std::fs::File::open(project.path("upload.zip")).unwrap()).unwrap();
    zip.extract(project.path("autograder/source")).unwrap();
    assert!(project.read("autograder/source/setup.sh").contains("clang"));
    project.write(
        "autograder/run_autograder",
        project.read("autograder/source/run_autograder"),
    );
    project.write("autograder/submission/one/answer.c", WRONG);
    project.write("autograder/submission/two/other.c", "int other;");
    std::fs::create_dir(project.path("autograder/results")).unwrap();
    Answer::of(Command::new("sh").arg(project.path("autograder/run_autograder"))).exits(0);
    let results = project.json("autograder/results/results.json");
    let test = &results["tests"][0];
    assert_eq!(
        (&results["score"], &test["max_score"]),
        (&0.0.into(), &2.5.into())
    );
    assert_eq!(
        (&test["status"], &test["visibility"]),
        (&"failed".into(), &"hidden".into())
    );
}
