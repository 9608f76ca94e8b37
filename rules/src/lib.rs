//! The rule language: its syntax tree, parser, printer and equivalence.
//!
//! ```
//! let learned = callsmith_rules::parse_file("func fill[$1] = $lt($len($0))").unwrap();
//! let rule = &learned.statements[0].rule;
//! assert_eq!(rule.to_string(), "func fill[$1] = $range(0, $len($0))");
//! ```

mod equivalence;
mod parse;
mod print;
mod problem;
pub mod spelling;
pub mod syntax;

pub use equivalence::{Knowledge, meets};
pub use parse::{RuleFile, Statement, parse_file, parse_list};
pub use problem::{Position, Problem};
pub use syntax::Rule;
