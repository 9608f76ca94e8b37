//! Fuzzes a whole library, and works with the folder that a campaign leaves.

mod corpus;
pub mod cov;
mod exchange;
mod flags;
pub mod fuzz;
mod job;
mod learned;
mod ledger;
mod library;
mod linkage;
mod merge;
mod recorded;
mod reference;
pub mod replay;
pub mod repro;
mod reproducer;
mod saved;
mod settings;
mod subject;
mod wrapper;

pub use merge::{Merged, merge_campaigns};
pub use wrapper::compile_if_asked;

/// A number with its noun, such as `1 bug` or `1,200 programs`.
fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", indicatif::HumanCount(count as u64))
}
