//! Every `callsmith` command line that is shown to users must be one that the program accepts.

use std::fs;
use std::path::Path;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use regex::Regex;

use super::Cli;

/// Returns how many command lines `text` has.
fn check(origin: &str, text: &str) -> usize {
    let line = Regex::new(r"(?m)^\s*(?:\$ |- )?(?:run: )?(?:\w+=\S+ )*(callsmith .*)$").unwrap();
    let joined = Regex::new(r" *\\\n *").unwrap().replace_all(text, " ");
    let check_line = |line: &str| {
        // Two spaces set off a remark.
        let line = line.split("  ").next().unwrap();
        let words = shlex::split(line).unwrap_or_else(|| panic!("{origin}: bad quotes in {line}"));
        let ends_command = |word: &String| word.starts_with(['>', '|', '&', '(']);
        match Cli::try_parse_from(words.into_iter().take_while(|word| !ends_command(word))) {
            Err(error) if error.kind() == ErrorKind::ValueValidation && line.contains('$') => {}
            Err(error) if error.use_stderr() => panic!("{origin}: {line}\n{error}"),
            _ => {}
        }
    };
    (line.captures_iter(&joined))
        .map(|found| check_line(&found[1]))
        .count()
}

#[test]
fn each_command_has_examples_that_parse() {
    for command in Cli::command().get_subcommands() {
        let examples = command.get_after_help().map(ToString::to_string);
        let name = command.get_name();
        assert!(check(name, &examples.unwrap_or_default()) > 0, "{name}");
    }
}

#[test]
fn the_commands_in_the_manual_and_the_workflows_parse() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let shell_block = Regex::new(r"(?ms)^```(?:sh|yaml)\n(.*?)^```").unwrap();
    let mut lines = 0;
    for top in ["README.md", "docs", "examples", ".github"] {
        for entry in walkdir::WalkDir::new(root.join(top)) {
            let path = entry.unwrap().into_path();
            let (origin, read) = (path.display().to_string(), || {
                fs::read_to_string(&path).unwrap()
            });
            lines += match path.extension().and_then(|extension| extension.to_str()) {
                Some("yml") => check(&origin, &read()),
                Some("md") => (shell_block.captures_iter(&read()))
                    .map(|block| check(&origin, &block[1]))
                    .sum(),
                _ => 0,
            };
        }
    }
    assert!(lines > 10, "only {lines} command lines were found");
}
