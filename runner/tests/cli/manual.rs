//! Runs the examples in the README and the manual, as `docs/contributing.md` describes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use regex::Regex;
use walkdir::WalkDir;

use crate::support::{Answer, Project};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The files under each of `tops`, by their paths from the root.
fn files(tops: &[&str]) -> Vec<PathBuf> {
    let entries = tops.iter().flat_map(|top| WalkDir::new(root().join(top)));
    let paths = entries.map(|entry| entry.unwrap().into_path());
    (paths.filter(|path| path.is_file()))
        .map(|path| path.strip_prefix(root()).unwrap().to_owned())
        .collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let mut paths = files(&["README.md", "docs"]);
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(root().join(path)).unwrap());
    paths.into_iter().map(read).collect()
}

/// Runs a page's sessions in order, in one folder. Returns how many commands ran.
fn follow(page: &Path, text: &str) -> usize {
    let project = Project::with(&[]);
    for path in files(&["examples", "testsuite"]) {
        project.write(&path, fs::read(root().join(&path)).unwrap());
    }
    let mut commands = 0;
    for block in Regex::new(r"(?ms)^```(.*?)\n(.*?)^```")
        .unwrap()
        .captures_iter(text)
    {
        if let Some((_, name)) = block[1].split_once(" file=") {
            project.write(name, &block[2]);
        } else if &block[1] == "console" {
            for exchange in format!("\n{}", &block[2])
                .replace("\\\n", " ")
                .split("\n$ ")
                .skip(1)
            {
                let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
                run(page, &project, command, shown);
                commands += 1;
            }
        }
    }
    commands
}

fn run(page: &Path, project: &Project, command: &str, shown: &str) {
    let programs = Path::new(env!("CARGO_BIN_EXE_callsmith")).parent().unwrap();
    let answer = Answer::of(
        Command::new("sh")
            .args(["-c", &format!("exec 2>&1\n{command}")])
            .current_dir(project.path(""))
            .env_remove("CLICOLOR_FORCE")
            .env(
                "PATH",
                format!("{}:{}", programs.display(), env::var("PATH").unwrap()),
            ),
    );
    let context = format!("{}: $ {command}\n{}", page.display(), answer.stdout);
    let code = command
        .rsplit_once("# exits ")
        .map_or(0, |(_, code)| code.parse().unwrap());
    assert_eq!(answer.code, Some(code), "{context}");
    // Counts, times and ids vary from run to run.
    let varying = Regex::new(r"\b[0-9a-f]{8}\b|\d[\d,.]*\d{3}\b|\d+\.\d+").unwrap();
    let normal = |line: &str| varying.replace_all(line.trim(), "0").into_owned();
    let printed: Vec<_> = answer.stdout.lines().map(normal).collect();
    for line in shown.lines() {
        let pattern = regex::escape(&normal(line)).replace('…', ".*");
        let pattern = Regex::new(&format!("^{pattern}$")).unwrap();
        let is_printed = line.is_empty() || printed.iter().any(|printed| pattern.is_match(printed));
        assert!(is_printed, "`{line}` was not printed by {context}");
    }
}

#[test]
fn the_sessions_in_the_manual_go_as_shown() {
    let commands: usize = pages().iter().map(|(page, text)| follow(page, text)).sum();
    assert!(commands >= 5, "only {commands} commands ran");
}

#[test]
fn every_link_leads_to_a_file_and_every_page_has_one() {
    let link = Regex::new(r"\]\(([\w./-]+)(?:#[\w-]+)?\)").unwrap();
    let (pages, mut reached) = (pages(), vec![root().join("README.md")]);
    for (page, text) in &pages {
        for found in link.captures_iter(text) {
            let target = root().join(page).with_file_name(&found[1]).canonicalize();
            reached.push(target.unwrap_or_else(|_| panic!("{}: {}", page.display(), &found[0])));
        }
    }
    for (page, _) in &pages {
        let is_reached = reached.iter().any(|path| path.ends_with(page));
        assert!(is_reached, "no page links to {}", page.display());
    }
}
