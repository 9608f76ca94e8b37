//! Sums up the three verdicts: bugs by cause, suspects as ranked questions, misuse by reason.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CaseResult, Class, Finding, OpenQuestion, Report, Verdict};
use crate::fault::Kind;
use crate::text::counted;

/// The least grave class that fails a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    #[default]
    Bug,
    Suspect,
}

impl FailOn {
    pub fn fails(self, class: Class) -> bool {
        class == Class::Bug || (self, class) == (Self::Suspect, Class::Suspect)
    }
}

/// The findings that have one cause.
pub struct Cause<'f> {
    /// The worst of them, which is the one that is reported.
    pub finding: &'f Finding,
    pub others: Vec<&'f Finding>,
}

/// How many cases of misuse there are for each reason.
#[derive(Default, Serialize)]
pub struct Misuse<'f>(pub BTreeMap<&'f str, usize>);

/// The worst sorts first: a write, a read, undefined behaviour, any other end of a program, a leak.
pub(super) fn severity(finding: &Finding) -> u8 {
    match finding.kind {
        Kind::DoubleFree | Kind::InvalidFree => 0,
        kind if kind.is_memory_fault() && kind != Kind::StackOverflow => u8::from(!finding.writes),
        Kind::UndefinedBehavior | Kind::DivisionByZero => 2,
        Kind::Leak => 4,
        _ => 3,
    }
}

/// Groups by `key`, in the order of first appearance, with each group's worst finding first.
pub(super) fn grouped<'f, K: PartialEq>(
    findings: impl IntoIterator<Item = &'f Finding>,
    key: impl Fn(&'f Finding) -> K,
) -> Vec<Vec<&'f Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        match groups.iter_mut().find(|it| key(it[0]) == key(finding)) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    (groups.iter_mut()).for_each(|group| group.sort_by_key(|finding| severity(finding)));
    groups
}

impl<'f> Cause<'f> {
    /// The causes of the bugs among `findings`. Only bugs are grouped, so nothing else hides one.
    pub fn all(findings: impl IntoIterator<Item = &'f Finding>) -> Vec<Self> {
        let bugs = findings.into_iter().filter(|it| it.class == Class::Bug);
        let cause = |mut others: Vec<&'f Finding>| Self {
            finding: others.remove(0),
            others,
        };
        (grouped(bugs, Finding::cause).into_iter().map(cause)).collect()
    }
}

impl<'f> Misuse<'f> {
    pub fn of(findings: impl IntoIterator<Item = &'f Finding>) -> Self {
        let mut misuse = Self::default();
        for finding in findings.into_iter().filter(|it| it.class == Class::Misuse) {
            // The first release stored no reasons.
            let reason = Some(&*finding.reason).filter(|reason| !reason.is_empty());
            *misuse.0.entry(reason.unwrap_or("unrecorded")).or_default() += 1;
        }
        misuse
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }
}

impl CaseResult {
    /// Fails a case that expects no finding, and has passed so far, if it has one that counts.
    pub fn fail_on(&mut self, least: FailOn) {
        let mut failures = Vec::new();
        if let bugs @ 1.. = Cause::all(&self.findings).len() {
            failures.push(counted(bugs, "bug"));
        }
        let suspects = self.findings.iter().filter(|it| it.class == Class::Suspect);
        if let (suspects @ 1.., FailOn::Suspect) = (suspects.count(), least) {
            failures.push(counted(suspects, "suspect"));
        }
        if self.verdict == Verdict::Pass && !failures.is_empty() {
            (self.verdict, self.message) = (Verdict::Fail, Some(failures.join(", and ")));
        }
    }

    /// Each cause of a bug in full, a line for each suspect, and the counts of misuse.
    pub(super) fn findings_as_text(&self) -> Vec<String> {
        let suspects = self.findings.iter().filter(|it| it.class == Class::Suspect);
        let misuse = Some(Misuse::of(&self.findings)).filter(|misuse| misuse.total() > 0);
        (Cause::all(&self.findings).iter().map(ToString::to_string))
            .chain(suspects.map(Finding::headline))
            .chain(misuse.map(|misuse| misuse.to_string()))
            .collect()
    }
}

impl Report {
    /// Each finding once, with the first case that has it.
    pub fn findings(&self) -> impl Iterator<Item = (&CaseResult, &Finding)> {
        let mut seen = HashSet::new();
        (self.cases.iter())
            .flat_map(|case| case.findings.iter().map(move |finding| (case, finding)))
            .filter(move |(case, it)| seen.insert((&case.group, &it.id, it.class)))
    }

    /// The causes of all bugs, each with the case that has its worst finding.
    pub fn causes(&self) -> Vec<(&CaseResult, Cause<'_>)> {
        let mut by_cause: Vec<Vec<(&CaseResult, &Finding)>> = Vec::new();
        let mut positions = BTreeMap::new();
        for (case, bug) in self.findings().filter(|(_, it)| it.class == Class::Bug) {
            let key = (&case.group, bug.cause());
            let position = *positions.entry(key).or_insert(by_cause.len());
            by_cause.resize_with(positions.len(), Vec::new);
            by_cause[position].push((case, bug));
        }
        for bugs in &mut by_cause {
            bugs.sort_by_key(|(_, bug)| severity(bug));
        }
        (by_cause.iter())
            .flat_map(|bugs| {
                let causes = Cause::all(bugs.iter().map(|(_, bug)| *bug));
                causes.into_iter().map(|cause| (bugs[0].0, cause))
            })
            .collect()
    }

    pub fn questions(&self) -> Vec<OpenQuestion<'_>> {
        OpenQuestion::all(self.findings().map(|(_, finding)| finding))
    }

    pub fn misuse(&self) -> Misuse<'_> {
        Misuse::of(self.findings().map(|(_, finding)| finding))
    }
}

impl fmt::Display for Cause<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.finding)?;
        (self.others.iter())
            .try_for_each(|other| write!(out, "\n  same cause: {}", other.headline()))
    }
}

impl fmt::Display for Misuse<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("misuse, where the calls broke the library's contract:")?;
        (self.0.iter()).try_for_each(|(reason, count)| write!(out, "\n{count:5} {reason}"))
    }
}
