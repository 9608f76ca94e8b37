//! What is wrong with a piece of rule text, and where.

/// A line and a column, both counted from 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    /// The position just past `text`, when that starts here.
    pub fn after(self, text: &str) -> Self {
        Self {
            line: self.line,
            column: self.column.saturating_add(text.chars().count() as u32),
        }
    }
}

/// An error or a warning.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: {message}", position.line, position.column)]
pub struct Problem {
    pub position: Position,
    pub message: String,
    pub help: Option<String>,
}
