//! Sums up suspects as ranked questions.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use super::verdicts::{grouped, severity};
use super::{Class, Finding, Question};
use crate::text::{counted, shortened};

const LONGEST_COMMENT: usize = 300;
/// How many of a wide question's choices are spelled out in text. JSON and HTML have them all.
const SHOWN_CHOICES: usize = 3;

/// A question, with the suspects that hang on it.
#[derive(Serialize)]
pub struct OpenQuestion<'f> {
    #[serde(flatten)]
    pub question: Question,
    pub faults: usize,
    /// The ids of the suspects, from the worst.
    pub findings: Vec<&'f str>,
    pub reproducer: Option<&'f str>,
    /// The narrower questions that this one is asked in place of, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Self>,
    #[serde(skip)]
    pub worst: &'f Finding,
}

impl<'f> OpenQuestion<'f> {
    /// One for each topic, ranked by the worst fault and then by count. A suspect that has the
    /// cause of a bug needs no answer.
    pub fn all(findings: impl IntoIterator<Item = &'f Finding>) -> Vec<Self> {
        let findings: Vec<_> = findings.into_iter().collect();
        let classed = |class| findings.iter().copied().filter(move |it| it.class == class);
        let bugs: HashSet<_> = classed(Class::Bug).map(Finding::cause).collect();
        let open = classed(Class::Suspect).filter(|it| !bugs.contains(it.cause()));
        let widest_rule = |finding: &'f Finding| {
            let question = finding.question.as_ref()?;
            Some(
                question
                    .topic
                    .as_ref()
                    .map_or(&question.forbid, |topic| &topic.forbid),
            )
        };
        Self::ranked(grouped(open, widest_rule), Self::of_topic)
    }

    fn ranked(groups: Vec<Vec<&'f Finding>>, ask: fn(&[&'f Finding]) -> Option<Self>) -> Vec<Self> {
        let mut all: Vec<_> = groups.iter().filter_map(|group| ask(group)).collect();
        all.sort_by_key(|open| (severity(open.worst), Reverse(open.faults)));
        all
    }

    /// Asks about the one choice that `suspects` need, or else about their topic.
    fn of_topic(suspects: &[&'f Finding]) -> Option<Self> {
        let rule = |finding: &'f Finding| finding.question.as_ref().map(|it| &it.forbid);
        let choices = Self::ranked(grouped(suspects.iter().copied(), rule), Self::of_choice);
        let mut open = Self::of_choice(suspects)?;
        let topic = open.worst.question.as_ref()?.topic.clone();
        if let (Some(topic), 2..) = (topic, choices.len()) {
            let question = &mut open.question;
            (question.text, question.allow, question.forbid) =
                (topic.text, topic.allow, topic.forbid);
            question.comment.clear();
            open.choices = choices;
        }
        Some(open)
    }

    /// Asks what the first of `suspects` does.
    fn of_choice(suspects: &[&'f Finding]) -> Option<Self> {
        // Two jobs may ask in two ways about one fault, until it is judged again.
        let faults = suspects
            .iter()
            .map(|it| (it.kind, it.cause(), &it.file, it.line));
        Some(Self {
            question: Question {
                topic: None,
                ..suspects[0].question.clone()?
            },
            faults: faults.collect::<HashSet<_>>().len(),
            findings: suspects.iter().map(|it| it.id.as_str()).collect(),
            reproducer: suspects.iter().find_map(|it| it.reproducer.as_deref()),
            choices: Vec::new(),
            worst: suspects[0],
        })
    }
}

impl Question {
    /// The start of the header's comment, on one line.
    pub fn short_comment(&self) -> String {
        let words: Vec<_> = self.comment.split_whitespace().collect();
        shortened(&words.join(" "), LONGEST_COMMENT)
    }
}

impl fmt::Display for OpenQuestion<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let need = match self.faults {
            1 => "1 fault needs it:".to_owned(),
            many => format!("{} need it; the worst is", counted(many, "fault")),
        };
        write!(out, "{}\n  {need} {}", self.question, self.worst.headline())?;
        (self.reproducer.iter()).try_for_each(|path| write!(out, "\n  reproducer: {path}"))?;
        match self.choices.len() {
            0 => return Ok(()),
            count @ ..=SHOWN_CHOICES => {
                write!(out, "\n  or answer its {count} choices one by one:")?
            }
            count => write!(
                out,
                "\n  or answer its {count} choices one by one; report.json has them all:"
            )?,
        }
        let shown = self.choices.iter().take(SHOWN_CHOICES);
        (shown.map(|choice| choice.question.to_string().replace('\n', "\n    ")))
            .try_for_each(|choice| write!(out, "\n    {choice}"))
    }
}

impl fmt::Display for Question {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)?;
        if !self.comment.is_empty() {
            write!(out, "\n  the header says: {}", self.short_comment())?;
        }
        write!(out, "\n  if yes: {}\n  if no:  {}", self.allow, self.forbid)
    }
}
