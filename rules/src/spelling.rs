//! Finds the word that a writer probably meant.

use strsim::osa_distance;

/// Longer words get no suggestion, because comparing two words costs the product of their lengths.
const LONGEST_WORD: usize = 200;

/// Whether at most `edits` slips of the hand turn `word` into `known`, whatever its letter case.
pub fn is_within(word: &str, known: &str, edits: usize) -> bool {
    distance(word, known, edits).is_some()
}

/// The candidate nearest to `word`, if any is near enough to be a misspelling.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let edits = (word.len() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(word, candidate, edits)?, candidate)))
        .min()
        .map(|(_, candidate)| candidate)
}

/// A hint that names the nearest candidate.
pub fn did_you_mean<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    closest(word, candidates).map(|candidate| format!("did you mean `{candidate}`?"))
}

fn distance(word: &str, known: &str, edits: usize) -> Option<usize> {
    if word.len() > LONGEST_WORD || word.len().abs_diff(known.len()) > edits {
        return None;
    }
    let found = osa_distance(&word.to_ascii_lowercase(), &known.to_ascii_lowercase());
    (found <= edits).then_some(found)
}
