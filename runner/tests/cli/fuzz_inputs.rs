//! The ways to tell `callsmith fuzz` how a library is built.

use std::process::Command;

use serde_json::json;

use crate::fuzz::{HEADER, SOURCE, bugs, fuzz, fuzz_for, fuzz_shelf, shelf};
use crate::support::{Answer, Project};

const PROGRAM: &str = "#include \"shelf.h\"\nint main(void) { return shelf_pick(\"\"); }\n";
const THE_BUG: [&str; 1] = ["division-by-zero in shelf_pick"];

/// The library compiles only with its own flags, and has a program and an unrelated source.
pub fn tree() -> Project {
    let guarded = format!("#if SHELVES != 3\n#error no flags\n#endif\n{HEADER}");
    Project::with(&[
        ("my include/shelf.h", &guarded),
        ("src/shelf.c", SOURCE),
        ("src/tool.c", PROGRAM),
        (
            "src/spare.c",
            "int gone(void); int spare(void) { return gone(); }",
        ),
    ])
}

pub fn built_sources(project: &Project) -> Vec<String> {
    let campaign = project.json("callsmith-out/campaign.json");
    let sources = campaign["sources"].as_array().unwrap().iter();
    sources
        .map(|source| source["file"].as_str().unwrap().to_owned())
        .collect()
}

pub fn shell(project: &Project, line: &str) {
    let mut command = Command::new("sh");
    Answer::of(command.args(["-c", line]).current_dir(project.path(""))).exits(0);
}

#[test]
fn sources_take_flags_and_programs_among_them_are_left_out() {
    let project = tree();
    project.write("src/other.c", PROGRAM);
    let sources = [
        "--header=my include/shelf.h",
        "src/shelf.c",
        "src/tool.c",
        "src/other.c",
    ];
    fuzz(&project, &sources).exits(2).says("no flags");
    fuzz(
        &project,
        &[&sources[..], &["-I", "my include", "-D", "SHELVES=3"]].concat(),
    )
    .exits(1)
    .says("left out src/tool.c: it has a `main`");
    assert_eq!(bugs(&project), THE_BUG);
}

#[test]
fn old_c_compiles() {
    let project = shelf();
    project.write("old.c", "twice(n) { char *p = n; return abs(n) * 2; }");
    fuzz_shelf(&project, &["old.c"]).exits(1);
}

#[test]
fn settings_come_from_the_file_and_flags_override_them() {
    let project = tree();
    project.write(
        "conf/callsmith.toml",
        "\u{feff}[fuzz]\r\nheader = '../my include/shelf.h'\r\nsources = ['../src/shelf.c']\r\n\
         include = '../my include'\r\ndefine = 'SHELVES=3'\r\nexclude = 'shelf_pick'\r\ntime = '1h'",
    );
    fuzz(&project, &["--config=conf/callsmith.toml"]).exits(0);
    fuzz(
        &project,
        &["--config=conf/callsmith.toml", "--exclude=shelf_sum"],
    )
    .exits(1);
    project.write("callsmith.toml", "[fuzz]\nhedaer = 'shelf.h'\n");
    fuzz(&project, &[]).exits(2).says("callsmith.toml:2:1");
}

#[test]
fn a_compilation_database_gives_only_the_library_and_that_once() {
    let project = tree();
    let directory = project.path("build");
    let command = |name: &str, more: &str| {
        let flags = "-I '../my include' -DSHELVES=3 -O3 -Werror -fconserve-stack -MD -MF x.d";
        let command = format!("gcc {flags} {more} -o x.o -c ../src/{name}.c");
        json!({"directory": directory, "file": format!("../src/{name}.c"), "command": command})
    };
    let listed = json!({
        "directory": directory, "file": "../src/spare.c", "arguments": ["cc", "-c", "../src/spare.c"],
    });
    let entries = [
        command("tool", ""),
        command("shelf", "-fPIC -DPIC"),
        command("shelf", "-DSTATIC"),
        command("deleted", ""),
        listed,
    ];
    project.write("build/compile_commands.json", json!(entries).to_string());
    let arguments = ["--header=my include/shelf.h", "--compile-commands=build"];
    fuzz(&project, &arguments).exits(1);
    assert_eq!(bugs(&project), THE_BUG);
    assert_eq!(built_sources(&project), ["../src/shelf.c"]);

    project.write("build/compile_commands.json", "[\n{\"file\": 3}]");
    fuzz(&project, &arguments)
        .exits(2)
        .says("compile_commands.json:2:");
}

#[test]
fn a_makefile_that_names_its_own_compiler_is_watched_and_need_not_start_over() {
    let project = tree();
    project.write(
        "Makefile",
        "CC = cc\nCFLAGS = -I'my include' -DSHELVES=3\n\
         tool: src/tool.o src/shelf.o\n\t$(CC) $^ -o $@ -lm\n",
    );
    let arguments = ["--header=my include/shelf.h", "--build=make -j2"];
    for _ in 0..2 {
        fuzz(&project, &arguments).exits(1);
        assert_eq!(bugs(&project), THE_BUG);
        assert_eq!(built_sources(&project), ["src/shelf.c"]);
    }
    fuzz(&project, &[&arguments[..], &["--out=other"]].concat())
        .exits(2)
        .says("the build compiled nothing")
        .says("make clean");
    fuzz(
        &project,
        &["--header=my include/shelf.h", "--build=make nothing"],
    )
    .exits(2)
    .says("No rule to make target");
}

#[test]
fn prebuilt_libraries_can_be_dependencies() {
    let project = shelf();
    project.write("deps/dep.c", "int weigh(void) { return 0; }");
    let source = SOURCE.replace("100 / stock", "100 / weigh()");
    project.write("shelf.c", format!("int weigh(void);\n{source}"));
    shell(
        &project,
        "cd deps && cc -fPIC -c dep.c && ar r libs.a dep.o && cc -shared dep.o -o libd.so",
    );
    fuzz_shelf(&project, &[])
        .exits(2)
        .says("undefined symbol `weigh`");
    for link in [&["deps/libs.a"][..], &["deps/libd.so"], &["-Ldeps", "-ld"]] {
        fuzz_shelf(&project, link).exits(1);
        assert_eq!(bugs(&project), THE_BUG);
    }
}

#[test]
fn missing_inputs_are_named() {
    let project = shelf();
    project.write("types.h", "typedef int shelf;");
    for (arguments, message) in [
        (&["shelf.c"][..], "no header was named"),
        (&["--header=absent.h", "shelf.c"], "absent.h"),
        (&["--header=shelf.h", "absent.c"], "absent.c"),
        (&["--header=shelf.h"], "no source file was named"),
        (&["--header=types.h", "shelf.c"], "declare no function"),
    ] {
        fuzz(&project, arguments).exits(2).says(message);
    }
}

#[test]
fn the_settings_file_names_sources_by_pattern() {
    let settings = "[fuzz]\nheaders = 'lib/*.h'\nsources = ['**/*.c']";
    let project = Project::with(&[
        ("callsmith.toml", settings),
        ("lib/sum.h", "int one(void);\nint two(void);"),
        ("lib/two.c", "int two(void) { return 2; }"),
        ("lib/deep/one.c", "int one(void) { return 1; }"),
        ("callsmith-out/findings/mine/repro.c", "not C"),
    ]);
    fuzz_for(&project, "1", &[]).exits(0);
    assert_eq!(built_sources(&project), ["lib/deep/one.c", "lib/two.c"]);
    project.write("callsmith.toml", settings.replace(".c'", ".cc'"));
    fuzz_for(&project, "1", &[])
        .exits(2)
        .says("no file matches `**/*.cc`");
}

#[test]
fn a_header_that_is_named_like_an_installed_one() {
    let project = Project::with(&[
        ("include/search.h", "#define LIMIT 3\nint limit(void);"),
        (
            "lib.c",
            "#include <search.h>\nint limit(void) { return LIMIT; }",
        ),
    ]);
    fuzz(
        &project,
        &["--header", "include/search.h", "lib.c", "-I", "include"],
    )
    .exits(0);
}
