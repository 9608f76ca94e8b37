//! Fuzzes a whole library, and works with the folder that a campaign leaves.

mod corpus;
pub mod cov;
mod findings;
mod flags;
pub mod fuzz;
mod job;
mod learned;
mod library;
mod settings;
mod subject;

/// A number with its noun, such as `1 bug` or `1,200 programs`.
fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", indicatif::HumanCount(count as u64))
}
