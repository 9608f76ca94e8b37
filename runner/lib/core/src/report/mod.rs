//! The results of a run, and the event stream that carries them to the terminal and to files.

mod cause;
mod destinations;
mod events;
mod finding;
mod junit;
mod markdown;
mod questions;
mod repeat;
mod sarif;
mod terminal;
mod verdicts;

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use cause::Sources;
pub use destinations::Destinations;
pub use events::{Event, Events};
pub use finding::{Class, Finding, Question, Topic, finding_id};
pub use questions::OpenQuestion;
pub use repeat::{Repeat, Spread};
pub use terminal::{Terminal, Verbosity};
pub use verdicts::{Cause, FailOn, Misuse};

use crate::run::Shard;
use crate::{Error, Exit, Result, json, text};

/// The version of the JSON document.
pub const FORMAT: u32 = 1;
const MAX_REPORT_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Ignored,
    /// The case could not be judged.
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    pub group: String,
    pub name: String,
    pub verdict: Verdict,
    #[serde(default)]
    pub executions: u64,
    #[serde(default)]
    pub seconds: f64,
    /// What was expected and what was seen, or why the case is ignored or an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A unified diff from the expected output to the actual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// For the verdict `error`: whose fault it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    #[serde(default)]
    pub constraints: Vec<String>,
    #[serde(default)]
    pub findings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_score: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
    /// A front end's further keys.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl CaseResult {
    pub fn new(group: impl Into<String>, name: impl Into<String>, verdict: Verdict) -> Self {
        Self {
            group: group.into(),
            name: name.into(),
            verdict,
            executions: 0,
            seconds: 0.0,
            message: None,
            diff: None,
            error: None,
            constraints: Vec::new(),
            findings: Vec::new(),
            score: None,
            max_score: None,
            repeat: None,
            extra: Map::new(),
        }
    }

    pub fn from_error(group: impl Into<String>, name: impl Into<String>, error: Error) -> Self {
        Self {
            message: Some(error.to_string()),
            error: Some(error),
            ..Self::new(group, name, Verdict::Error)
        }
    }

    #[must_use]
    pub fn with_message(mut self, message: impl fmt::Display) -> Self {
        self.message = Some(message.to_string());
        self
    }

    /// The message, the differences and the findings, as plain text.
    fn account(&self) -> String {
        let parts: Vec<_> = (self.repeat.iter().map(ToString::to_string))
            .chain(self.message.iter().chain(&self.diff).cloned())
            .chain(self.findings_as_text())
            .collect();
        parts.join("\n")
    }

    pub fn went_wrong(&self) -> bool {
        matches!(self.verdict, Verdict::Fail | Verdict::Error)
    }

    pub fn exit(&self) -> Exit {
        match self.verdict {
            Verdict::Pass | Verdict::Ignored => Exit::Success,
            Verdict::Fail => Exit::Failure,
            Verdict::Error => self.error.as_ref().map_or(Exit::ToolFailure, Error::exit),
        }
    }
}

/// The JSON document.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    #[serde(default)]
    pub command: String,
    pub seed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    pub executions: u64,
    pub seconds: f64,
    #[serde(default)]
    pub interrupted: bool,
    pub cases: Vec<CaseResult>,
    /// Errors that belong to no case.
    #[serde(default)]
    pub errors: Vec<Error>,
    #[serde(default)]
    pub warnings: Vec<String>,
    /// A front end's further keys.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Report {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = text::read_bytes(path, MAX_REPORT_BYTES)?;
        let mut report: Self = json::parse(path, &bytes, "not a callsmith report")?;
        // These are worked out from the findings whenever a report is written.
        (report.extra).retain(|key, _| !matches!(key.as_str(), "questions" | "misuse"));
        if report.format != FORMAT {
            let message = format!("the report has format {}, not {FORMAT}", report.format);
            return Err(Error::input_at(path, 0, 0, message));
        }
        if (report.shard).is_some_and(|shard| !(1..=shard.count).contains(&shard.index)) {
            let message = "the report's shard is not one from 1 to its count";
            return Err(Error::input_at(path, 0, 0, message));
        }
        Ok(report)
    }

    pub fn to_json(&self) -> Result<String> {
        #[derive(Serialize)]
        struct Document<'r> {
            #[serde(flatten)]
            report: &'r Report,
            questions: Vec<OpenQuestion<'r>>,
            misuse: Misuse<'r>,
        }
        json::pretty(&Document {
            report: self,
            questions: self.questions(),
            misuse: self.misuse(),
        })
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases
            .iter()
            .filter(|case| case.verdict == verdict)
            .count()
    }

    /// The cases of each group.
    pub fn groups(&self) -> impl Iterator<Item = &[CaseResult]> {
        self.cases.chunk_by(|left, right| left.group == right.group)
    }

    /// Such as `callsmith test, shard 1/4`.
    pub fn title(&self) -> String {
        let shard = self.shard.map(|shard| format!(", shard {shard}"));
        format!("callsmith {}{}", self.command, shard.unwrap_or_default())
    }

    /// One line, such as `7 passed, 1 failed in 0.41 s`.
    pub fn tally(&self) -> String {
        let mut text = format!(
            "{} passed, {} failed",
            self.count(Verdict::Pass),
            self.count(Verdict::Fail)
        );
        match self.count(Verdict::Ignored) {
            0 => {}
            ignored => text += &format!(", {ignored} ignored"),
        }
        match self.count(Verdict::Error) + self.errors.len() {
            0 => {}
            errors => text += &format!(", {}", text::counted(errors, "error")),
        }
        text += &format!(" in {:.2} s", self.seconds);
        if self.interrupted {
            text += "; interrupted, and the results so far are saved";
        }
        text
    }

    /// The gravest outcome in the run.
    pub fn exit(&self) -> Exit {
        (self.cases.iter().map(CaseResult::exit))
            .chain(self.errors.iter().map(Error::exit))
            .chain(self.interrupted.then_some(Exit::Interrupted))
            .max()
            .unwrap_or(Exit::Success)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Ignored => "ignored",
            Self::Error => "error",
        })
    }
}
