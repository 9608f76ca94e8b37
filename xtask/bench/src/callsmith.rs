//! Drives the program through its command line, and reads its JSON.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Bench;
use super::measure::{self, Measurement};
use xtask::shell;

/// The default output folder.
pub const OUT: &str = "callsmith-out";

#[derive(Deserialize)]
struct Report {
    cases: Vec<Case>,
    #[serde(default)]
    unconfirmed: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Finding {
    pub id: String,
    pub class: Class,
    pub kind: String,
    pub function: Option<String>,
    pub file: Option<PathBuf>,
    pub line: Option<u32>,
    /// Shared by the findings that callsmith puts down to one cause.
    pub cause: Option<String>,
    #[serde(default)]
    backtrace: Vec<Frame>,
    #[serde(default)]
    allocated_at: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    function: Option<String>,
    #[serde(default)]
    user: bool,
}

impl Finding {
    /// The function of the API in which it happened or, for a leak, which allocated the block.
    pub fn call(&self) -> Option<&str> {
        let mut frames = self.allocated_at.iter().chain(&self.backtrace);
        frames.rfind(|frame| frame.user)?.function.as_deref()
    }
}

/// From the least to the most that a finding can say against the library.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Misuse,
    Suspect,
    Bug,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::Misuse => "misuse",
            Self::Suspect => "suspect",
            Self::Bug => "bug",
        }
    }
}

#[derive(Deserialize)]
pub struct Question {
    /// The narrower questions that it is asked in place of, if there are several.
    #[serde(default)]
    pub choices: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Case {
    pub group: String,
    pub name: String,
    pub verdict: String,
    pub executions: f64,
    pub seconds: f64,
    #[serde(default)]
    pub constraints: Vec<String>,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

impl Case {
    pub fn classed(&self, class: Class) -> impl Iterator<Item = &Finding> {
        (self.findings.iter()).filter(move |finding| finding.class == class)
    }

    pub fn passed(&self) -> bool {
        self.verdict == "pass"
    }

    pub fn rate(&self) -> f64 {
        self.executions / self.seconds
    }
}

pub struct Campaign {
    /// At least one.
    pub cases: Vec<Case>,
    /// How many faults were classed as neither bug nor misuse.
    pub unconfirmed: usize,
    pub measurement: Measurement,
}

impl Campaign {
    /// Executions a second over the whole command, as a peer's are counted.
    pub fn overall_rate(&self) -> f64 {
        self.cases[0].executions / self.measurement.seconds
    }
}

pub fn command(bench: &Bench, verb: &str) -> Result<Command> {
    let mut command = measure::pinned(&bench.callsmith)?;
    command.arg(verb);
    Ok(command)
}

/// Runs `test` or `fuzz` with one job. Its output folder is the default one, inside `folder`.
pub fn campaign(command: &mut Command, folder: &Path, seed: u32) -> Result<Campaign> {
    campaign_with_jobs(command, folder, seed, 1)
}

pub fn campaign_with_jobs(
    command: &mut Command,
    folder: &Path,
    seed: u32,
    jobs: usize,
) -> Result<Campaign> {
    command.args([format!("--jobs={jobs}"), format!("--seed={seed}")]);
    // A failed case or a bug is a result like any other.
    let (Report { cases, unconfirmed }, measurement) = run_for_json(command, folder, &[0, 1])?;
    cases.first().context("callsmith reported no case")?;
    Ok(Campaign {
        cases,
        unconfirmed: unconfirmed.len(),
        measurement,
    })
}

pub fn run_for_json<T: DeserializeOwned>(
    command: &mut Command,
    folder: &Path,
    exit_codes: &[i32],
) -> Result<(T, Measurement)> {
    let path = folder.join("result.json");
    command.arg("--json").arg(&path);
    let measurement = measure::run(command, folder)?.expect_exit(exit_codes)?;
    Ok((read_json(&path)?, measurement))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&shell::read(path)?)
        .with_context(|| format!("cannot understand {}", path.display()))
}
