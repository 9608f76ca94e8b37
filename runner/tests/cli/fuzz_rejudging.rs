//! Saved findings are judged again when the facts change, and none is lost.

use serde_json::{Value, json};

use crate::fuzz::{SHELF, SOURCE, bugs, findings, fuzz_for, fuzz_shelf, shelf, text};
use crate::support::{Answer, Project, in_repository};

/// A project whose campaign has found the bug, that bug's id, and its folder.
fn fuzzed() -> (Project, String, String) {
    let project = shelf();
    project.write("shelf.rule", "");
    fuzz_shelf(&project, &["--rules=shelf.rule"]).exits(1);
    let id = text(&findings(&project, "bug")[0]["id"]).to_owned();
    let folder = format!("callsmith-out/findings/{id}");
    (project, id, folder)
}

fn resume(project: &Project) -> Answer {
    fuzz_for(
        project,
        "1",
        &[&SHELF[..], &["--rules=shelf.rule"]].concat(),
    )
}

fn saved(project: &Project, folder: &str) -> Value {
    project.json(&format!("{folder}/finding.json"))
}

#[test]
fn a_rule_makes_a_bug_misuse_and_it_is_a_bug_again_without_the_rule() {
    let (project, id, folder) = fuzzed();
    let program = project.read(&format!("{folder}/program.txt"));
    project.write("shelf.rule", "func shelf_pick[$0] = \"full\"");
    resume(&project)
        .exits(0)
        .says(&format!("bug {id} is misuse now"));
    assert_eq!(saved(&project, &folder)["finding"]["class"], "misuse");
    assert_eq!(project.read(&format!("{folder}/program.txt")), program);
    project.run(&["replay"]).exits(0);

    project.write("shelf.rule", "");
    project
        .run(&["replay"])
        .exits(1)
        .says(&format!("misuse {id} is a bug now"));
    assert_eq!(saved(&project, &folder)["finding"]["class"], "bug");
}

#[test]
fn a_saved_suspect_is_listed_with_its_question_and_judged_again() {
    let (project, id, folder) = fuzzed();
    let mut record = saved(&project, &folder);
    record["finding"]["class"] = json!("suspect");
    record["finding"]["question"] =
        json!({ "function": "shelf_pick", "text": "May it?", "allow": "yes", "forbid": "no" });
    project.write(format!("{folder}/finding.json"), record.to_string());
    project.run(&["repro"]).exits(0).says("question 1: May it?");
    project
        .run(&["repro", &id])
        .exits(1)
        .says("question: May it?\n  if yes: yes");

    resume(&project)
        .exits(1)
        .says(&format!("suspect {id} is a bug now"));
    assert_eq!(project.report()["questions"], json!([]));
}

#[test]
fn either_answer_to_a_question_settles_its_suspects() {
    for (answer, class, exit) in [("allow", "bug", 1), ("forbid", "misuse", 0)] {
        let project = Project::copying(&in_repository("runner/tests/fixtures/verdicts/check_off"));
        project.write("lib.rule", "");
        project.write(
            "callsmith.toml",
            "[fuzz]\nheaders = 'lib.h'\nsources = 'lib.c'\nrules = 'lib.rule'",
        );
        fuzz_for(&project, "60000", &[])
            .exits(0)
            .says("question 1: May ")
            .says("the header says: Counts the characters.");
        let question = project.report()["questions"][0].clone();
        assert!(
            project
                .read(text(&question["reproducer"]))
                .contains("TEXT_TRUSTED")
        );
        project.run(&["replay"]).exits(0);
        project
            .run(&["replay", "--fail-on=suspect"])
            .exits(1)
            .says("the suspect still shows");
        fuzz_for(&project, "1", &["--fail-on=suspect"]).exits(1);

        project.write("lib.rule", text(&question[answer]));
        fuzz_for(&project, "1", &[]).exits(exit);
        let settled = findings(&project, class);
        for id in question["findings"].as_array().unwrap() {
            assert!(
                settled.iter().any(|finding| finding["id"] == *id),
                "{answer}: {id}"
            );
        }
    }
}

#[test]
fn like_choices_on_one_type_are_one_question_that_one_rule_answers() {
    let header = "typedef struct deck deck;\ndeck *deck_new(void);\nint deck_peek(deck *, int at);\n\
                  void deck_mark(deck *, int at);\nint suit_rank(int suit);";
    let source = "#include <stdlib.h>\n#include \"deck.h\"\nstruct deck { int cards[8]; };\n\
                  deck *deck_new(void) { return calloc(1, sizeof(deck)); }\n\
                  int deck_peek(deck *self, int at) { return self->cards[at]; }\n\
                  void deck_mark(deck *self, int at) { self->cards[at] = 1; }\n\
                  int suit_rank(int suit) { static const int ranks[4] = {3, 1}; return ranks[suit]; }";
    let settings = "[fuzz]\nheaders = 'deck.h'\nsources = 'deck.c'\nrules = 'deck.rule'";
    let files = [
        ("deck.h", header),
        ("deck.c", source),
        ("deck.rule", ""),
        ("callsmith.toml", settings),
    ];
    let project = Project::with(&files);
    let asked = || {
        let report = project.report();
        let questions = report["questions"].as_array().unwrap().iter();
        let mut asked: Vec<_> = questions.map(|it| text(&it["allow"]).to_owned()).collect();
        asked.sort();
        asked
    };
    fuzz_for(&project, "60000", &[])
        .exits(0)
        .says("May the functions on `deck` be given any number?")
        .says("  if no:  forbid domain on deck\n")
        .says("or answer its 2 choices one by one:")
        .says("      if yes: allow deck_peek[$1]");
    assert_eq!(asked(), ["allow domain on deck", "allow suit_rank[$0]"]);
    project.run(&["report"]).exits(0);
    assert!(
        project
            .read("callsmith-out/report.html")
            .contains("allow deck_mark[$1]")
    );

    // A rule on one argument outranks one on the type.
    project.write("deck.rule", "forbid domain on deck\nallow deck_mark[$1]");
    fuzz_for(&project, "1", &[]).exits(1);
    assert_eq!(asked(), ["allow suit_rank[$0]"]);
    assert!(bugs(&project).iter().all(|bug| bug.ends_with("deck_mark")));

    project.write("deck.rule", "allow domain on *");
    fuzz_for(&project, "60000", &[]).exits(1);
    assert_eq!(asked(), [""; 0]);
    for function in ["deck_peek", "suit_rank"] {
        assert!(
            bugs(&project).iter().any(|bug| bug.ends_with(function)),
            "{function}"
        );
    }

    project.write("deck.rule", "\nforbid domian on deck");
    (fuzz_for(&project, "1", &[]).exits(2))
        .says("deck.rule:2:8")
        .says("did you mean `domain`?");
}

#[test]
fn a_new_bug_on_the_line_that_a_saved_one_has_left_gets_another_id() {
    let (project, id, _) = fuzzed();
    let second = "  if (strcmp(label, \"bare\") == 0)\n    return 7 / stock;\n  if (strcmp";
    project.write("shelf.c", SOURCE.replacen("  if (strcmp", second, 1));
    fuzz_shelf(&project, &[]).exits(1);
    assert_eq!(bugs(&project), ["division-by-zero in shelf_pick"; 2]);
    let all = findings(&project, "bug");
    assert_eq!([&all[0]["id"], &all[0]["line"]], [&json!(id), &json!(9)]);
    assert!(all[1]["id"] != id && all[1]["line"] == 7, "{all:?}");
}

#[test]
fn a_fixed_bugs_program_is_still_replayed_after_another_bug_takes_its_id() {
    let (project, id, _) = fuzzed();
    project.write("shelf.c", SOURCE.replace("empty", "bare"));
    fuzz_shelf(&project, &[])
        .exits(1)
        .says(&format!("bug {id} no longer shows"));
    assert_eq!(findings(&project, "bug")[0]["id"], id);
    project.write("shelf.c", SOURCE);
    project.run(&["replay"]).exits(1).says("1 new bug");
}

#[test]
fn a_tentative_rule_is_kept_in_the_file_but_not_claimed_in_the_report() {
    let project = shelf();
    let rule = "func shelf_pick[$0] = $non_null ?";
    project.write(
        "callsmith-out/learned.rule",
        format!("// A guess.\n{rule}\n"),
    );
    fuzz_for(
        &project,
        "1",
        &[&SHELF[..], &["--function=shelf_sum"]].concat(),
    )
    .exits(0);
    let file = project.read("callsmith-out/learned.rule");
    assert!(file.contains(&format!("// A guess.\n{rule}\n")), "{file}");
    let constraints = project.report()["cases"][0]["constraints"].to_string();
    assert!(!constraints.contains("shelf_pick"), "{constraints}");
}
