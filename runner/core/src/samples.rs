//! Reads the tokens and starting contents that users give a campaign: dictionaries and seed folders.

use std::path::{Path, PathBuf};

use crate::error::{Error, IoContext, Result};
use crate::text;

/// The largest seed file that is read.
pub const MAX_SEED_BYTES: u64 = 16 << 20;

/// Starting contents for byte, string and file arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seed {
    /// The parameters that it is for, when it lies in a folder called `@name`.
    pub parameter: Option<String>,
    pub bytes: Vec<u8>,
}

/// The entries of a folder in the order of their names, without the hidden ones.
pub fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir().or_input("read the folder", folder)? {
        let entry = entry.or_input("read the folder", folder)?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// Reads the files in `folder` and in the folders directly inside it.
pub fn read_seeds(folder: &Path) -> Result<Vec<Seed>> {
    let mut seeds = Vec::new();
    for entry in visible_entries(folder)? {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        let (parameter, files) = match entry.is_dir() {
            true => (name.strip_prefix('@'), visible_entries(&entry)?),
            false => (None, vec![entry.clone()]),
        };
        for file in files.iter().filter(|file| file.is_file()) {
            seeds.push(Seed {
                parameter: parameter.map(String::from),
                bytes: text::read_bytes(file, MAX_SEED_BYTES)?,
            });
        }
    }
    Ok(seeds)
}

/// Reads a dictionary in AFL's syntax: `name="token"` or `"token"`, one to a line.
/// The second list holds a warning for each line that has no token.
pub fn read_dictionary(path: &Path) -> Result<(Vec<Vec<u8>>, Vec<Error>)> {
    parse_dictionary(&text::read(path)?, path)
}

fn parse_dictionary(text: &str, path: &Path) -> Result<(Vec<Vec<u8>>, Vec<Error>)> {
    let (mut tokens, mut warnings) = (Vec::new(), Vec::new());
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (line, number) in lines.zip(1..) {
        let problem = |message: &str| Error::input_at(path, number, 0, message);
        if is_blank(line) {
            continue;
        }
        let Some((_, quoted)) = line.split_once('"') else {
            let warning = problem("this line has no token between `\"` marks, and is skipped");
            warnings.push(warning);
            continue;
        };
        // As in AFL, a quote inside the token needs no backslash.
        let mut quotes = quoted.match_indices('"').map(|(at, _)| at);
        let end = quotes.find(|&at| ends_token(&quoted[..at], &quoted[at + 1..]));
        let token = &quoted[..end.ok_or_else(|| problem("the token does not end with `\"`"))?];
        if token.contains(char::REPLACEMENT_CHARACTER) {
            let warning = problem("this token is not UTF-8, and is skipped");
            warnings.push(warning.with_hint("write such bytes as \\xNN"));
        } else if !token.is_empty() {
            tokens.push(unescape(token.as_bytes()));
        }
    }
    Ok((tokens, warnings))
}

fn is_blank(text: &str) -> bool {
    let text = text.trim_start();
    text.is_empty() || text.starts_with('#') || text.starts_with("//")
}

fn ends_token(before: &str, after: &str) -> bool {
    let backslashes = before.len() - before.trim_end_matches('\\').len();
    after.is_empty() || after.starts_with(char::is_whitespace) && is_blank(after) && backslashes.is_multiple_of(2)
}

/// A backslash that starts no known escape stands for itself.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match text {
            [] => return bytes,
            [b'\\', b'x' | b'X', high, low, rest @ ..] => match digit(high).zip(digit(low)) {
                Some((high, low)) => (high << 4 | low, rest),
                None => (b'\\', &text[1..]),
            },
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', byte @ (b'\\' | b'"'), rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form_of_token() {
        let text = "# note\r\nkw=\"a b\"\r\n \"\\x00\\\\\\\"\" \nk@2 = \"x\"y\" # why\n\"\"\n[part]\n\"\\q\"";
        let (tokens, warnings) = parse_dictionary(text, Path::new("dict")).unwrap();
        assert_eq!(tokens, [&b"a b"[..], b"\0\\\"", b"x\"y", b"\\q"]);
        assert!(warnings[0].to_string().starts_with("dict:6: this line has no token"));
    }

    #[test]
    fn an_open_token_is_an_error() {
        let error = parse_dictionary("\nkw=\"abc", Path::new("dict")).unwrap_err();
        assert_eq!(error.to_string(), "dict:2: the token does not end with `\"`");
    }
}
