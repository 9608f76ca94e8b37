//! Finds the input files, and the place of each one's expected output.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use callsmith_core::run::Case;
use callsmith_core::{Error, Result, files};
use globset::GlobBuilder;
use walkdir::WalkDir;

use crate::expected::companions;

const DEFAULT_MAPPING: &str = "{dir}/{stem}.output";
const MAPPING_HINT: &str = "set `expected`, for example to {dir}/{name}.output";

pub struct Input {
    name: String,
    pub path: PathBuf,
    pub expected: PathBuf,
}

impl Case for Input {
    fn group(&self) -> &str {
        "diff"
    }

    fn name(&self) -> &str {
        &self.name
    }
}

/// A path with the holes `{dir}`, `{name}` and `{stem}`.
pub struct Mapping(String);

impl Mapping {
    pub fn new(pattern: Option<&str>) -> Result<Self> {
        let pattern = pattern.unwrap_or(DEFAULT_MAPPING);
        let known = |piece: &str| {
            ["dir}", "name}", "stem}"]
                .iter()
                .any(|hole| piece.starts_with(hole))
        };
        if !pattern.contains('{') || !pattern.split('{').skip(1).all(known) {
            let message = format!("`{pattern}` is not a pattern for expected outputs");
            return Err(Error::input(message)
                .with_hint("use {dir}, {name} and {stem}, as in {dir}/{stem}.output"));
        }
        Ok(Self(pattern.to_owned()))
    }

    fn apply(&self, input: &Path) -> PathBuf {
        let mut pieces = self.0.split('{');
        let mut path = OsString::from(pieces.next().unwrap_or_default());
        for (hole, text) in pieces.filter_map(|piece| piece.split_once('}')) {
            path.push(match hole {
                "dir" => files::folder_of(input).as_os_str(),
                "name" => input.file_name().unwrap_or_default(),
                _ => input.file_stem().unwrap_or_default(),
            });
            path.push(text);
        }
        tidy(path.as_ref())
    }
}

/// The inputs in order of their paths. Expected outputs and the output folder are never inputs.
pub fn find(patterns: &[String], mapping: &Mapping, out: &Path) -> Result<Vec<Input>> {
    let mut paths = BTreeSet::new();
    for pattern in patterns {
        let found = expand(pattern, out)?;
        if found.is_empty() {
            return Err(Error::input(format!("no file matches `{pattern}`")));
        }
        paths.extend(found);
    }
    let mut ours = HashSet::new();
    for path in &paths {
        let expected = mapping.apply(path);
        ours.extend(companions(&expected));
        if expected != *path {
            ours.insert(expected);
        }
    }
    let mut owners = HashMap::new();
    let mut inputs = Vec::new();
    for path in paths.iter().filter(|path| !ours.contains(*path)) {
        let (name, expected) = (path.display().to_string(), mapping.apply(path));
        if expected == *path {
            let message = format!("{name} would be its own expected output");
            return Err(
                Error::input(message).with_hint(format!("narrow `input`, or {MAPPING_HINT}"))
            );
        }
        if let Some(other) = owners.insert(expected.clone(), name.clone()) {
            let message = format!("{other} and {name} would share {}", expected.display());
            return Err(Error::input(message).with_hint(MAPPING_HINT));
        }
        let path = path.clone();
        inputs.push(Input {
            name,
            path,
            expected,
        });
    }
    Ok(inputs)
}

fn expand(pattern: &str, out: &Path) -> Result<Vec<PathBuf>> {
    let pattern_path = tidy(pattern.as_ref());
    // The user's shell may have expanded the pattern already, to names with any characters.
    if pattern_path.is_file() {
        return Ok(vec![pattern_path]);
    }
    let is_plain = |part: &Component| {
        !part
            .as_os_str()
            .to_string_lossy()
            .contains(['*', '?', '[', '{', '\\'])
    };
    let root: PathBuf = pattern_path.components().take_while(is_plain).collect();
    let wild: Vec<_> = pattern_path.iter().skip(root.iter().count()).collect();
    let wants_hidden = wild
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."));
    let matcher = GlobBuilder::new(&pattern_path.to_string_lossy())
        .literal_separator(true)
        .build()
        .map_err(Error::input)?
        .compile_matcher();
    let out = files::relative(&tidy(out));
    let walk = WalkDir::new(Path::new(".").join(&root))
        .min_depth(1)
        .max_depth(if pattern.contains("**") {
            usize::MAX
        } else {
            wild.len()
        })
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| {
            let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_out = entry.file_type().is_dir() && files::relative(&tidy(entry.path())) == out;
            (wants_hidden || !hidden) && !is_out
        });
    let mut found = Vec::new();
    for entry in walk {
        let path = match &entry {
            Ok(entry) if entry.file_type().is_file() => tidy(entry.path()),
            Ok(_) => continue,
            // A folder that cannot be listed would hide inputs, and so failures.
            Err(error) if error.io_error().is_some() && error.path().is_some_and(Path::is_dir) => {
                return Err(Error::input(format!(
                    "cannot search for `{pattern}`: {error}"
                )));
            }
            // A broken link that matches becomes a case, whose error names it.
            Err(error) => error.path().map(tidy).unwrap_or_default(),
        };
        if !wild.is_empty() && matcher.is_match(&path) {
            found.push(path);
        }
    }
    Ok(found)
}

/// Drops `.` parts, so that one file has one name.
fn tidy(path: &Path) -> PathBuf {
    path.components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}
