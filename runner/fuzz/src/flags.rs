//! Picks apart compiler flags.

use std::path::Path;

/// The flags whose value is a path.
const WITH_PATH: [&str; 7] = [
    "-I",
    "-L",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
    "-imacros",
];

/// `flags` as they must be written outside `folder`.
pub fn anchored(flags: &[String], folder: &Path) -> Vec<String> {
    let anchor = |path: &str| folder.join(path).display().to_string();
    let mut previous = "";
    let mut words = Vec::new();
    for word in flags {
        let joined = WITH_PATH
            .iter()
            .find_map(|flag| Some((flag, word.strip_prefix(flag)?)));
        words.push(match joined {
            Some((flag, path)) if !path.is_empty() => format!("{flag}{}", anchor(path)),
            _ if WITH_PATH.contains(&previous) && folder.join(word).exists() => anchor(word),
            _ => word.clone(),
        });
        previous = word;
    }
    words
}
