//! Gives a reproducer the input that a library finds beyond its arguments.

use super::literals;
use super::source::Source;
use crate::{Channel, typing};

pub fn supply(source: &mut Source, channel: Channel, bytes: &[u8]) {
    match channel {
        Channel::Stdin => {
            let path = source.write_file("stdin", bytes);
            source.statement(format!("freopen({path}, \"rb\", stdin)"));
        }
        Channel::Random => source.definitions.push(random(bytes)),
        Channel::Environment => source.definitions.push(format!(
            "char *getenv(const char *name) {{\n    static char value[] = {};\n    return value;\n}}",
            literals::string(bytes)
        )),
        Channel::Allocations if bytes.iter().all(|byte| byte % 2 == 0) => {}
        Channel::Allocations => {
            source.include("stdlib.h");
            source.include("string.h");
            source.definitions.push(failing_allocations(bytes));
        }
        Channel::Files | Channel::Socket => {
            let note = format!("/* The original run also had input of the kind {channel:?}, which this file lacks. */");
            source.definitions.push(note);
        }
    }
}

/// A `rand` that gives the channel's results, and then 0.
fn random(bytes: &[u8]) -> String {
    let mut results: Vec<_> = typing::plain_elements(bytes, 4)
        .map(|bits| (bits & i32::MAX as u64).to_string())
        .collect();
    let last = results.len();
    results.push("0".to_owned());
    format!(
        "int rand(void) {{\n    static const int results[] = {};\n    static int next;\n    \
         return results[next < {last} ? next++ : {last}];\n}}",
        literals::braces(&results).replace('\n', "\n    ")
    )
}

/// Allocation functions that fail on the turns whose bytes are odd.
fn failing_allocations(bytes: &[u8]) -> String {
    let turns: Vec<_> = (1..)
        .zip(bytes)
        .filter(|(_, byte)| *byte % 2 == 1)
        .map(|(turn, _)| format!("turn == {turn}"))
        .collect();
    include_str!("allocations.c")
        .trim_end()
        .replace("FAILING_TURNS", &turns.join(" || "))
}
