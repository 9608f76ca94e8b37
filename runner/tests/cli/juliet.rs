//! `callsmith juliet`, on a few cases in the shape of that suite.

use std::collections::BTreeMap;

use crate::support::Project;

const SUPPORT_HEADER: &str = r#"#ifndef STD_TESTCASE_H
#define STD_TESTCASE_H
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#define BITS() (((unsigned)rand() << 30) ^ ((unsigned)rand() << 15) ^ rand())
#define RAND32() ((int)(rand() & 1 ? BITS() : -BITS() - 1))
#ifdef __cplusplus
extern "C"
#endif
void show(int number);
#endif
"#;
const SUPPORT: &str =
    "#include \"std_testcase.h\"\nvoid show(int number) { printf(\"%d\\n\", number); }\n";

/// Every C case has a static of the same name, and CRLF line ends.
const C_CASE: &str = "#include \"std_testcase.h\"
#include <arpa/inet.h>
#include <sys/socket.h>
static void work(int flawed)
{
    BODY
}
void NAME_bad() { work(1); }
void NAME_good() { work(0); }
#ifdef INCLUDEMAIN
int main(void) {
#ifndef OMITGOOD
    NAME_good();
#endif
#ifndef OMITBAD
    NAME_bad();
#endif
}
#endif
";

const TWICE: &str = "char *block = malloc(8); if (flawed) free(block); free(block);";

fn suite(cases: &[(&str, &str)]) -> Project {
    let project = Project::with(&[
        ("suite/testcasesupport/std_testcase.h", SUPPORT_HEADER),
        ("suite/testcasesupport/io.c", SUPPORT),
    ]);
    for (name, body) in cases {
        let text = C_CASE.replace("NAME", name).replace("BODY", body);
        add(&project, &format!("{name}.c"), &text.replace('\n', "\r\n"));
    }
    project
}

fn add(project: &Project, file: &str, text: &str) {
    let folder = file.split_once("__").unwrap().0;
    project.write(format!("suite/testcases/{folder}/s01/{file}"), text);
}

/// Each half's outcome, or `error`, by its name without the CWE.
fn outcomes(project: &Project) -> BTreeMap<String, String> {
    let report = project.report();
    let cases = report["cases"].as_array().unwrap().iter();
    let outcome = |case: &serde_json::Value| {
        let name = case["name"].as_str().unwrap().split_once("__").unwrap().1;
        (
            name.to_owned(),
            case.get("outcome")
                .unwrap_or(&case["verdict"])
                .as_str()
                .unwrap()
                .to_owned(),
        )
    };
    cases.map(outcome).collect()
}

#[test]
fn the_engine_supplies_what_a_case_reads() {
    let cases = [
        (
            "CWE121_Stack__fgets_01",
            "char line[16]; int cells[10], at = fgets(line, 16, stdin) ? atoi(line) : 0; if (at >= 0 && (flawed || at < 10)) cells[at] = 1;",
        ),
        (
            "CWE121_Stack__wchar_t_01",
            "wchar_t small[4], large[8]; wcscpy(flawed ? small : large, L\"seven!!\");",
        ),
        (
            "CWE126_Overread__wchar_t_print_01",
            "wchar_t text[4]; wmemset(text, L'a', 3); if (!flawed) text[3] = 0; wprintf(L\"%d %ls\\n\", 1, text);",
        ),
        (
            "CWE190_Overflow__rand_12",
            "if (rand() % 2) { int number = RAND32(); if (rand() % 2 && (flawed || number < INT_MAX)) show(number + 1); }",
        ),
        (
            "CWE191_Underflow__short_01",
            "short number = 0; scanf(\"%hd\", &number); if (flawed || number > SHRT_MIN) number--;",
        ),
        (
            "CWE369_Zero__socket_01",
            "char text[16] = \"1\"; int link = socket(AF_INET, SOCK_STREAM, 0); recv(link, text, 15, 0); int number = atoi(text); if (number == 31337) show(1 / (number - 31336 - flawed));",
        ),
        (
            "CWE401_Leak__realloc_01",
            "char *block = malloc(8), *larger = realloc(block, 80); if (larger || !flawed) free(larger ? larger : block);",
        ),
        (
            "CWE401_Leak__variable_45",
            "static char *kept; kept = malloc(8); if (!flawed) free(kept);",
        ),
        (
            "CWE761_Offset__environment_01",
            "char *block = malloc(8); free(block + (flawed && getenv(\"ADD\")));",
        ),
        (
            "CWE761_Offset__file_01",
            "wchar_t line[8]; FILE *file = fopen(\"/tmp/file.txt\", \"r\"); char *block = malloc(8); free(block + (file && fgetws(line, 8, file) && flawed));",
        ),
    ];
    let project = suite(&cases);
    project
        .run(&["juliet", "suite", "--seed", "1", "--executions", "20000"])
        .exits(0)
        .says("20 passed");
    let report = project.report();
    assert_eq!(report["table"]["total"]["detected"], cases.len());
    assert_eq!(report["table"]["cwes"]["CWE401"]["flows"]["45"]["clean"], 1);
    let first = &report["cases"][0];
    assert_eq!(
        (&first["group"], &first["name"]),
        (&"CWE121".into(), &"CWE121_Stack__fgets_01_bad".into())
    );
    let finding = &first["findings"][0];
    assert_eq!(
        (&finding["function"], &finding["line"]),
        (&"work".into(), &6.into())
    );
    let sources = [
        finding["reproducer"].as_str().unwrap(),
        finding["file"].as_str().unwrap(),
    ];
    let include = format!("-I{}", project.path("suite/testcasesupport").display());
    assert!(
        project
            .run_with_sanitizers(&sources, &[&include])
            .contains("stack-buffer-overflow")
    );
}

#[test]
fn cxx_cases_of_several_files_use_the_tracked_heap_and_streams() {
    let project = suite(&[]);
    let name = "CWE401_Leak__ifstream_81";
    add(
        &project,
        &format!("{name}.h"),
        &format!("namespace {name} {{ struct Sink {{ void take(int *cell); }}; }}\n"),
    );
    let file = |body: &str| {
        format!(
            "#include \"{name}.h\"\n#include <fstream>\n#include <string>\nnamespace {name} {{ {body} }}\n"
        )
    };
    let word = "std::string word(40, 'x'); std::ifstream(\"words.txt\") >> word; if (word != \"100\") delete cell;";
    add(
        &project,
        &format!("{name}a.cpp"),
        &file(
            "void bad() { Sink().take(new int); } void good() { std::string text(99, 'x'); delete new int; }",
        ),
    );
    add(
        &project,
        &format!("{name}_bad.cpp"),
        &file(&format!("void Sink::take(int *cell) {{ {word} }}")),
    );
    project.run(&["juliet", "suite"]).exits(0).says("2 passed");
    assert_eq!(project.report()["cases"][0]["findings"][0]["kind"], "leak");
}

#[test]
fn each_case_gets_its_own_outcome() {
    let project = suite(&[
        ("CWE415_Double__fine_01", TWICE),
        ("CWE415_Double__typo_01", "this is not C"),
        ("CWE415_Double__unlinked_01", "void absent(void); absent();"),
        ("CWE415_Double__w32_01", "HANDLE handle;"),
        (
            "CWE415_Double__otherfault_01",
            "if (flawed) abort(); malloc(8);",
        ),
        (
            "CWE415_Double__faultygood_01",
            "char *block = malloc(8); free(block); free(block);",
        ),
        ("CWE546_Comment__todo_01", ""),
    ]);
    add(
        &project,
        "CWE415_Double__badonly_01.c",
        "#include <stdlib.h>\nvoid CWE415_Double__badonly_01_bad() { void *block = malloc(1); free(block); free(block); }",
    );
    let answer = project.run(&["juliet", "suite"]).exits(2);
    answer
        .says("CWE415_Double__typo_01.c:6")
        .says("`absent`")
        .says("only abort")
        .says("no detector");
    let found = outcomes(&project);
    for (variant, bad, good) in [
        ("fine", "detected", "clean"),
        ("typo", "error", "error"),
        ("unlinked", "error", "error"),
        ("w32", "windows-only", "windows-only"),
        ("otherfault", "missed", "clean"),
        ("faultygood", "detected", "false-alarm"),
        ("badonly", "detected", "absent"),
        ("todo", "no-detector", "no-detector"),
    ] {
        let of = |half| found[&format!("{variant}_01_{half}")].as_str();
        assert_eq!((of("bad"), of("good")), (bad, good), "{variant}");
    }
    project.run(&["juliet", "suite", "otherfault"]).exits(1);
    project
        .run(&["juliet", "suite", "546"])
        .exits(0)
        .says("2 ignored");
}

#[test]
fn selections_samples_and_shards() {
    // With no detector nothing is built, so these runs are quick.
    let names: Vec<_> = (1..=9)
        .flat_map(|flow| {
            [
                format!("CWE546_A__left_0{flow}"),
                format!("CWE561_B__right_0{flow}"),
            ]
        })
        .collect();
    let project = suite(
        &names
            .iter()
            .map(|name| (name.as_str(), ""))
            .collect::<Vec<_>>(),
    );
    let select = |words: &[&str]| {
        project
            .run(&[&["juliet", "suite"], words].concat())
            .exits(0);
        outcomes(&project).into_keys().collect::<Vec<_>>()
    };
    for cwe in ["546", "CWE546", "cwe-546", "CWE546_A/"] {
        assert_eq!(select(&[cwe, "*_03"]), ["left_03_bad", "left_03_good"]);
    }
    assert_eq!(
        select(&["CWE561_B__right_02_bad"]),
        ["right_02_bad", "right_02_good"]
    );
    assert_eq!(select(&["--skip", "left"]).len(), 18);
    let sample = |seed| select(&["--sample", "3", "--seed", seed]);
    assert_eq!(sample("1").len(), 12);
    assert_eq!(sample("1"), sample("1"));
    assert_ne!(sample("1"), sample("2"));
    let mut shards = [select(&["--shard", "1/2"]), select(&["--shard", "2/2"])].concat();
    shards.sort();
    assert_eq!(shards, select(&[]));
    let table = project.report()["table"].clone();
    for (shard, out) in [("1/2", "one"), ("2/2", "two")] {
        project
            .run(&["juliet", "suite", "--shard", shard, "--out", out])
            .exits(0);
    }
    project
        .run(&["merge", "one", "two", "--out", "both"])
        .exits(0);
    assert_eq!(project.json("both/report.json")["table"], table);
    project
        .run(&["juliet", "suite", "999"])
        .exits(2)
        .says("no folder for CWE999");
    project
        .run(&["juliet", "suite", "nothing"])
        .exits(2)
        .says("no case was selected");
    project
        .run(&["juliet", "."])
        .exits(2)
        .says("is not a Juliet suite");
}

#[test]
fn the_plain_mode_writes_each_status() {
    let project = suite(&[
        ("CWE546_A__abort_01", "if (flawed) abort();"),
        ("CWE546_A__flag_01", "if (flawed) exit(STATUS);"),
        ("CWE546_A__loop_01", "while (flawed) {}"),
        ("CWE546_A__stdin_01", "if (flawed) exit(getchar());"),
        (
            "CWE546_A__write_01",
            "if (flawed && !fopen(\"../../../escaped\", \"w\")) exit(9);",
        ),
    ]);
    let main = |status| format!("int main() {{ return {status}; }}\n");
    add(&project, "CWE546_A__class_01_bad.cpp", &main(5));
    add(&project, "CWE546_A__class_01_good1.cpp", &main(0));
    project.write("input", "A");
    let plain = ["juliet", "suite", "--plain", "--cflags", "-DSTATUS='3 + 4'"];
    let with = |words: &[&str]| project.run(&[&plain[..], words].concat());
    let statuses = |half: &str| {
        let list = project.read(&format!("callsmith-out/bin/CWE546/{half}.run"));
        let folder = project.path(format!("callsmith-out/bin/CWE546/{half}/CWE546_A__"));
        list.replace(folder.to_str().unwrap(), "")
            .replace(&format!("_01-{half}"), "")
    };
    with(&["--build-only"]).exits(0).says("built 12 programs");
    assert!(
        project
            .path("callsmith-out/bin/CWE546/bad/CWE546_A__abort_01-bad")
            .exists()
    );
    assert!(!project.path("callsmith-out/bin/CWE546/bad.run").exists());

    with(&["--stdin", "input"]).exits(1);
    assert_eq!(
        statuses("bad"),
        "abort 134\nclass 5\nflag 7\nloop 124\nstdin 65\nwrite 9\n"
    );
    assert_eq!(
        statuses("good"),
        "abort 0\nclass 0\nflag 0\nloop 0\nstdin 0\nwrite 0\n"
    );
    assert_eq!(outcomes(&project)["loop_01_bad"], "missed");

    with(&[
        "flag",
        "--prefix",
        "sh -c '\"$0\"; exit $(($? * STEP))'",
        "--env",
        "STEP=3",
    ])
    .exits(0);
    assert_eq!(statuses("bad"), "flag 21\n");
    with(&["--cc", "no-such-compiler"])
        .exits(2)
        .says("cannot find the compiler");
}
