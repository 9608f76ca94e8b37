//! A mistake in one library gives its place, its cause and exit code 2, and stops no other.

use crate::suite::{case, project};
use crate::support::Project;

const HEADER: &str = "// abort\nvoid test_bad(int value);\n";
const SOURCE: &str = "#include <stdlib.h>\nvoid test_bad(int value) { abort(); }\n";

fn with_library(files: &[(&str, &str)]) -> Project {
    let project = project();
    for (name, content) in [("bad.h", HEADER), ("bad.c", SOURCE)].iter().chain(files) {
        project.write(format!("testsuite/bad/{name}"), content);
    }
    project
}

#[track_caller]
fn check(files: &[(&str, &str)], place: &str, cause: &str) {
    let project = with_library(files);
    let place = format!("testsuite/bad/{place}");
    project.run(&["test"]).exits(2).says(&place).says(cause);
    assert_eq!(case(&project.report(), "test_found")["verdict"], "pass");
    let alone = project.run(&["test", "bad", "test_bad"]).exits(2);
    assert!(!alone.stdout.contains("test success"));
    alone.says(&place).says(cause);
}

#[test]
fn a_broken_header() {
    let header = "void test_bad(int value);\nvoid test_worse(quantity value, int other);\n";
    check(&[("bad.h", header)], "bad.h:2:", "quantity");
}

#[test]
fn a_library_that_does_not_compile() {
    let source = "void test_bad(int value) {\n  value = nothing;\n}\n";
    check(&[("bad.c", source)], "bad.c:2:", "undeclared identifier");
}

#[test]
fn a_library_that_does_not_link() {
    let source = "void elsewhere(void);\nvoid test_bad(int value) {\n  elsewhere();\n}\n";
    check(&[("bad.c", source)], "bad.c:3", "elsewhere");
}

#[test]
fn a_function_that_is_defined_twice() {
    check(&[("more.c", SOURCE)], "more.c:2", "test_bad");
}

#[test]
fn a_case_that_is_declared_but_not_defined() {
    check(&[("bad.c", "int other;\n")], "bad.h:2", "does not define");
}

#[test]
fn an_unknown_name_in_an_annotation() {
    let header = "void util_open(void);\n// depend: util_opne\nvoid test_bad(int value);\n";
    check(&[("bad.h", header)], "bad.h:2:", "did you mean `util_open`");
}

#[test]
fn a_misspelt_annotation() {
    let header = "// infre: @[$0] = $non_zero\nvoid test_bad(int value);\n";
    check(&[("bad.h", header)], "bad.h:1:", "did you mean `// infer:");
}

#[test]
fn a_rule_on_an_argument_that_is_not_there() {
    let rules = "\nfunc test_bad[$1] = $non_zero\n";
    check(&[("custom.rule", rules)], "custom.rule:2:", "argument");
}

#[test]
fn a_constructor_that_crashes() {
    let source = "__attribute__((constructor)) static void start(void) { __builtin_trap(); }\n";
    let project = with_library(&[("start.c", source)]);
    project.run(&["test"]).exits(2).says("constructor");
    assert_eq!(case(&project.report(), "test_found")["verdict"], "pass");
}

#[test]
fn building_goes_on_past_a_broken_library() {
    let answer = with_library(&[("bad.c", "not C")]).run(&["build"]).exits(2);
    answer.says("testsuite/bad/bad.c:1:").says("built lib");
}

#[test]
fn a_wrong_command_line() {
    let project = project();
    for (arguments, cause) in [
        (&["test", "lob"][..], "did you mean `lib`"),
        (&["test", "lib", "test_fuond"], "did you mean `test_found`"),
        (&["test", "--suite", "nowhere"], "nowhere"),
        (&["test", "--rounds", "0"], "--rounds"),
    ] {
        project.run(arguments).exits(2).says(cause);
    }
    project.write("testsuite/bare/bare.h", "void util_only(void);\n");
    project.write("testsuite/bare/bare.c", "void util_only(void) {}\n");
    project.run(&["test", "bare"]).exits(2).says("no case");
}

#[test]
fn a_missing_compiler_is_the_toolchains_fault() {
    let project = project();
    let mut command = project.command(&["test"]);
    let answer = crate::support::Answer::of(command.env("CALLSMITH_CLANG", project.path("none")));
    answer.exits(3).says("CALLSMITH_CLANG");
}
