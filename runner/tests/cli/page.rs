//! The forms in which people read results: the HTML page, the Markdown summary and SARIF.

use serde_json::json;

use crate::support::Project;

#[test]
fn a_real_bug_reaches_each_form_with_its_source_line() {
    let project = Project::with(&[
        (
            "my suite/box/box.h",
            "// clean\nint test_open(const int *key);\n",
        ),
        (
            "my suite/box/box.c",
            "#include <stdlib.h>\nint test_open(const int *key) {\n  if (*key == 4711) abort(); // <b>\n  return 0;\n}\n",
        ),
        ("summary.md", "earlier\n"),
    ]);
    let flags = [
        "--sarif",
        "bugs.sarif",
        "--summary",
        "summary.md",
        "--seed",
        "1",
    ];
    project
        .run(&[&["test", "--suite", "my suite"][..], &flags].concat())
        .exits(1);

    let results = &project.json("bugs.sarif")["runs"][0]["results"];
    assert_eq!(results.as_array().unwrap().len(), 1, "misuse is no alert");
    assert_eq!(
        [&results[0]["ruleId"], &results[0]["level"]],
        ["abort", "error"]
    );
    assert_eq!(
        results[0]["locations"][0]["physicalLocation"],
        json!({ "artifactLocation": { "uri": "my%20suite/box/box.c" }, "region": { "startLine": 3 } })
    );

    let summary = project.read("summary.md");
    assert!(
        summary.starts_with("earlier\n## callsmith test\n\n0 passed, 1 failed"),
        "{summary}"
    );
    assert!(
        summary.contains("abort in test_open at my suite/box/box.c:3"),
        "{summary}"
    );

    project.run(&["report"]).exits(0);
    let page = project.read("callsmith-out/report.html");
    for part in ["<h2>Bugs (1)</h2>", "abort(); // &lt;b&gt;", "= 4711;"] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
}

#[test]
fn users_text_stays_text_and_only_source_files_are_quoted() {
    const TEXT: &str = "\"><script>x</script>\r\n```\n# [a](b)|{0}";
    let frame = json!({ "function": TEXT, "file": TEXT, "line": 1, "user": true });
    let finding = |file: &str| {
        json!({
            "id": file, "class": "bug", "kind": "abort", "function": TEXT, "file": file, "line": 1,
            "reproducer": TEXT, "detail": TEXT, "evidence": TEXT, "calls": TEXT, "backtrace": [frame],
        })
    };
    let report = json!({
        "format": 1, "command": TEXT, "seed": 1, "executions": 9, "seconds": 2.0, "warnings": [TEXT],
        "errors": [{ "cause": "input", "message": TEXT }],
        "coverage_over_time": [{ "seconds": 0.5, "edges": 10 }, { "seconds": 2.0, "edges": 1234 }],
        "cases": [{
            "group": TEXT, "name": TEXT, "verdict": "fail", "message": TEXT, "diff": TEXT,
            "constraints": [TEXT], "findings": [finding(TEXT), finding("notes.txt")],
        }],
    });
    let project = Project::with(&[("in.json", &report.to_string()), ("notes.txt", "private")]);
    project.run(&["report", "in.json"]).exits(0);
    let page = project.read("in.html");
    assert!(
        !page.contains("<script") && !page.contains("private"),
        "{page}"
    );
    assert!(
        page.contains("&lt;script&gt;") && page.contains("1,234 edges"),
        "{page}"
    );

    project
        .run(&["merge", "in.json", "--summary", "s.md", "--sarif", "s.json"])
        .exits(2);
    for line in project.read("s.md").split(['\n', '\r']) {
        let is_live = ["<script>", "```", "[a]"]
            .iter()
            .any(|markup| line.contains(markup));
        assert!(line.starts_with("    ") || !is_live, "{line}");
    }
    let message = project.json("s.json")["runs"][0]["results"][0]["message"].to_string();
    assert!(message.contains("[a] (b)|{{0}}"), "{message}");
}

#[test]
fn a_report_that_is_absent_or_foreign_is_an_input_error() {
    let project = Project::with(&[("other.json", "{\n\"name\": 1}")]);
    project.run(&["report"]).exits(2).says("run `test`");
    project
        .run(&["report", "other.json"])
        .exits(2)
        .says("other.json:2");
}
