//! Tests of the rule language through its public interface.

mod equivalence;
mod parsing;
mod properties;

use callsmith_rules::{Position, Rule, parse_list};

/// The rules of an `infer:` list above a function called `f`.
fn list(text: &str) -> Vec<Rule> {
    let start = Position { line: 1, column: 1 };
    let statements = parse_list(text, "f", start).unwrap_or_else(|error| panic!("{text}: {error}"));
    statements
        .into_iter()
        .map(|statement| statement.rule)
        .collect()
}
