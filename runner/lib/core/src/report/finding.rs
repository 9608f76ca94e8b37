//! A fault as users see it: symbolised, classed and given a stable id.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::cache::stable_hash;
use crate::error::Place;
use crate::fault::{Fault, Kind};
use crate::files;
use crate::symbols::{Frame, Symbolizer, innermost_user_frame};

const SHOWN_FRAMES: usize = 12;

/// The verdict on a fault. The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// It needs only data and allowed choices.
    Bug,
    /// It needs a choice that nothing is known to allow or forbid.
    Suspect,
    /// The calls broke the library's contract.
    Misuse,
}

/// What the user must say for a suspect to become a bug or misuse.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub function: String,
    pub text: String,
    /// The header's comment on the function.
    #[serde(default)]
    pub comment: String,
    /// The one-line rules that answer yes and no.
    pub allow: String,
    pub forbid: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<Topic>,
}

/// The wider question that is asked in place of several alike, with the rules that answer them all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    pub text: String,
    pub allow: String,
    pub forbid: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub class: Class,
    /// Why it has its class, as a stable word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Findings with one cause share this.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    pub kind: Kind,
    /// With `file` and `line`, the innermost frame in the user's code. For a leak, it is the
    /// innermost that is no allocator's wrapper.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Where that function was called from, if it is a helper whose callers are told apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Frame>,
    /// Whether the faulting access is known to be a write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writes: bool,
    /// The path of a C file that shows the fault.
    pub reproducer: Option<String>,
    /// What happened, in a phrase.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// Why it has its class, in a sentence.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub evidence: String,
    /// The calls that lead to it, one a line.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub calls: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub backtrace: Vec<Frame>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allocated_at: Vec<Frame>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freed_at: Vec<Frame>,
    /// A front end's further keys.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// Eight hexadecimal digits that depend on `parts` alone.
pub fn finding_id(parts: &[&str]) -> String {
    format!("{:08x}", stable_hash(parts) as u32)
}

impl Finding {
    /// A finding with no place in code. `scope` names the library or case, and enters the id.
    pub fn new(scope: &str, class: Class, kind: Kind, detail: impl Into<String>) -> Self {
        Self {
            id: finding_id(&[scope, kind.name()]),
            class,
            reason: String::new(),
            cause: String::new(),
            question: None,
            kind,
            function: None,
            file: None,
            line: None,
            caller: None,
            writes: false,
            reproducer: None,
            detail: detail.into(),
            evidence: String::new(),
            calls: String::new(),
            backtrace: Vec::new(),
            allocated_at: Vec::new(),
            freed_at: Vec::new(),
            extra: Map::new(),
        }
    }

    /// Symbolises `fault`. The id depends on the scope, the kind and the place, but not on the
    /// class, the seed, any address or the folder that the sources are in.
    pub fn from_fault(scope: &str, class: Class, fault: &Fault, symbolizer: &Symbolizer) -> Self {
        let mut finding = Self {
            backtrace: symbolizer.symbolize(&fault.stack),
            allocated_at: symbolizer.symbolize(&fault.allocated_at),
            freed_at: symbolizer.symbolize(&fault.freed_at),
            writes: fault.access.is_some_and(|access| access.write),
            ..Self::new(scope, class, fault.kind, fault.description())
        };
        finding.locate(scope, fault.place.as_ref());
        finding
    }

    /// Takes the place from the stacks, or else from `stated`, and the id and cause from the place.
    pub(super) fn locate(&mut self, scope: &str, stated: Option<&Place>) {
        let leaked_from =
            || innermost_user_frame(&self.allocated_at).filter(|_| self.kind == Kind::Leak);
        if let Some(frame) = innermost_user_frame(&self.backtrace).or_else(leaked_from) {
            self.move_to(&frame.clone());
        }
        if let (None, Some(place)) = (self.line, stated) {
            self.file = Some(files::relative(place.file.as_ref()).display().to_string());
            self.line = Some(place.line);
        }
        self.identify(scope);
        self.cause = match self.kind {
            Kind::StackOverflow | Kind::Timeout => {
                finding_id(&[scope, &format!("endless {}", self.site())])
            }
            _ if self.kind == Kind::Leak || self.line.is_none() => self.id.clone(),
            _ => finding_id(&[scope, &self.site()]),
        };
    }

    pub(super) fn move_to(&mut self, frame: &Frame) {
        self.function.clone_from(&frame.function);
        self.file.clone_from(&frame.file);
        self.line = frame.line;
    }

    pub(super) fn identify(&mut self, scope: &str) {
        let caller = self.caller.as_ref().map(place_of);
        let site = self.site();
        let parts = [scope, self.kind.name(), &site].into_iter();
        self.id = finding_id(&parts.chain(caller.as_deref()).collect::<Vec<_>>());
    }

    /// A finding that was stored without a cause is its own.
    pub fn cause(&self) -> &str {
        if self.cause.is_empty() {
            &self.id
        } else {
            &self.cause
        }
    }

    fn user_functions(&self) -> impl DoubleEndedIterator<Item = &str> {
        let frames = self.backtrace.iter().filter(|frame| frame.user);
        frames.filter_map(|frame| frame.function.as_deref())
    }

    /// A recursion is stopped at any point of its cycle, so the first name in it stands for it.
    pub(super) fn recursing_function(&self) -> Option<&str> {
        let count = |name| self.user_functions().filter(|other| *other == name).count();
        self.user_functions().filter(|&name| count(name) > 1).min()
    }

    /// The part of the place that is the same whenever this fault happens.
    fn site(&self) -> String {
        let function = self.function.as_deref().unwrap_or_default();
        match self.kind {
            Kind::StackOverflow => self.recursing_function().unwrap_or(function).to_owned(),
            // The clock stops a loop anywhere beneath the call that was made.
            Kind::Timeout => self
                .user_functions()
                .next_back()
                .unwrap_or(function)
                .to_owned(),
            _ => place(self.function.as_deref(), self.file.as_deref(), self.line),
        }
    }

    /// The fault's own stack, and those that freed and allocated its block, each with a title.
    pub fn stacks(&self) -> [(&'static str, &[Frame]); 3] {
        [
            ("backtrace", &self.backtrace),
            ("freed here", &self.freed_at),
            ("allocated here", &self.allocated_at),
        ]
    }

    /// All that is known but the calls and the reproducer's path, for the top of that file.
    pub fn description(&self) -> String {
        let bare = Self {
            calls: String::new(),
            reproducer: None,
            ..self.clone()
        };
        bare.to_string()
    }

    /// One line, such as `bug 3f9a61c2: abort in parse at lib.c:12`.
    pub fn headline(&self) -> String {
        let mut line = format!("{} {}: {}", self.class, self.id, self.kind);
        if let Some(function) = &self.function {
            line += &format!(" in {function}");
        }
        if let (Some(file), Some(number)) = (&self.file, self.line) {
            line += &format!(" at {file}:{number}");
        }
        if let Some(caller) = &self.caller {
            line += &format!(", called from {caller}");
        }
        line
    }
}

/// A line of code, whatever folder its file is in.
fn place(function: Option<&str>, file: Option<&str>, line: Option<u32>) -> String {
    let file = file.and_then(|file| Path::new(file).file_name());
    let (function, file) = (function.unwrap_or_default(), file.unwrap_or_default());
    format!("{function} {}:{}", file.display(), line.unwrap_or_default())
}

pub(super) fn place_of(frame: &Frame) -> String {
    place(frame.function.as_deref(), frame.file.as_deref(), frame.line)
}

/// The whole finding, on several lines.
impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.headline())?;
        for line in self.detail.lines().chain(self.evidence.lines()) {
            write!(out, "\n  {line}")?;
        }
        if let Some(question) = &self.question {
            write!(out, "\n  question: {question}")?;
        }
        write_list(out, "calls", self.calls.lines())?;
        for (title, frames) in self.stacks() {
            let users = frames.iter().filter(|frame| frame.user);
            write_list(out, title, users.take(SHOWN_FRAMES))?;
        }
        match &self.reproducer {
            Some(path) => write!(out, "\n  reproducer: {path}"),
            None => Ok(()),
        }
    }
}

fn write_list(
    out: &mut fmt::Formatter<'_>,
    title: &str,
    items: impl Iterator<Item = impl fmt::Display>,
) -> fmt::Result {
    for (index, item) in items.enumerate() {
        if index == 0 {
            write!(out, "\n  {title}:")?;
        }
        write!(out, "\n    {item}")?;
    }
    Ok(())
}

impl fmt::Display for Class {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Bug => "bug",
            Self::Suspect => "suspect",
            Self::Misuse => "misuse",
        })
    }
}
