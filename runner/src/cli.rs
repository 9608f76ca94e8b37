//! The commands, each of which belongs to one front end.

use callsmith_core::{Exit, Result};

use crate::doctor;

#[derive(clap::Parser)]
#[command(name = "callsmith", version, about)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what was understood of a suite: its cases, what they expect and what they may call
    List(callsmith_suite::list::Args),
    /// Compile a suite's libraries, so that `test` starts at once
    Build(callsmith_suite::build::Args),
    /// Fuzz a suite's cases, and check that what each one states appears
    Test(callsmith_suite::test::Args),
    /// Find the calls that break a library
    Fuzz(Box<callsmith_fuzz::fuzz::Args>),
    /// Measure the lines and branches that a campaign reached
    Cov(callsmith_fuzz::cov::Args),
    /// Compare a program's output with a reference's, on many inputs
    Diff(Box<callsmith_diff::Args>),
    /// Check that this machine has what callsmith needs
    Doctor,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::List(args) => callsmith_suite::list::run(&args),
            Self::Build(args) => callsmith_suite::build::run(&args),
            Self::Test(args) => callsmith_suite::test::run(&args),
            Self::Fuzz(args) => callsmith_fuzz::fuzz::run(&args),
            Self::Cov(args) => callsmith_fuzz::cov::run(&args),
            Self::Diff(args) => callsmith_diff::run(*args),
            Self::Doctor => doctor::run(),
        }
    }
}
