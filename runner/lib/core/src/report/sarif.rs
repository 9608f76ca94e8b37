//! Writes a report's bugs and questions as SARIF 2.1.0, the form that code scanning reads.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{CaseResult, Cause, Finding, OpenQuestion, Question, Report, Verdict, finding_id};
use crate::symbols::Frame;
use crate::{Exit, Result, text};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');
const QUESTION_RULE: &str = "question";
const LONGEST_MESSAGE: usize = 8 << 10;

impl Report {
    /// Misuse is only counted: it says nothing against the code that an alert would point to.
    pub fn to_sarif(&self) -> Result<String> {
        let (causes, questions) = (self.causes(), self.questions());
        let kinds: BTreeSet<_> = (causes.iter().map(|(_, cause)| cause.finding.kind.name()))
            .chain(questions.first().map(|_| QUESTION_RULE))
            .collect();
        let results = (causes.iter().map(|(case, cause)| bug(case, cause)))
            .chain(questions.iter().map(question));
        let rules = kinds.iter().map(|kind| {
            let description = json!({ "text": kind.replace('-', " ") });
            json!({ "id": kind, "shortDescription": description })
        });
        let notifications = (self.errors.iter())
            .chain(self.cases.iter().filter_map(|case| case.error.as_ref()))
            .map(|error| json!({ "level": "error", "message": message(&error.to_string()) }));
        let log = json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": {
                    "name": "callsmith",
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": Value::from_iter(rules),
                } },
                "invocations": [{
                    "executionSuccessful": self.exit() <= Exit::Failure,
                    "toolExecutionNotifications": Value::from_iter(notifications),
                }],
                "results": Value::from_iter(results),
                "properties": { "misuse": self.misuse() },
            }],
        });
        crate::json::pretty(&log)
    }
}

fn bug(case: &CaseResult, cause: &Cause<'_>) -> Value {
    let bug = cause.finding;
    let others = cause.others.iter().zip(1..).map(|(other, id)| {
        let mut location = place(other, &case.name);
        (location["id"], location["message"]) = (json!(id), message(&other.headline()));
        location
    });
    json!({
        "ruleId": bug.kind.name(),
        // A case that passes with a bug was meant to find it.
        "level": if case.verdict == Verdict::Pass { "note" } else { "error" },
        "message": message(&cause.to_string()),
        "locations": [place(bug, &case.name)],
        "relatedLocations": Value::from_iter(others),
        "partialFingerprints": { "callsmithFinding/v1": bug.id },
        "stacks": stacks(bug),
        "properties": {
            "group": case.group, "case": case.name,
            "class": bug.class, "reason": bug.reason, "cause": bug.cause(),
        },
    })
}

fn question(open: &OpenQuestion<'_>) -> Value {
    let Question {
        function,
        allow,
        forbid,
        ..
    } = &open.question;
    json!({
        "ruleId": QUESTION_RULE,
        "level": "warning",
        "message": message(&open.to_string()),
        "locations": [place(open.worst, function)],
        "partialFingerprints": { "callsmithQuestion/v1": finding_id(&[forbid]) },
        "stacks": stacks(open.worst),
        "properties": {
            "class": open.worst.class, "faults": open.faults, "allow": allow, "forbid": forbid,
        },
    })
}

/// GitHub refuses a whole file for one result that has no place.
fn place(finding: &Finding, fallback: &str) -> Value {
    let file = finding.file.as_deref().or(finding.reproducer.as_deref());
    location(
        file.unwrap_or(fallback),
        finding.line,
        finding.function.as_deref(),
    )
}

fn stacks(finding: &Finding) -> Value {
    let stacks = finding.stacks().into_iter();
    stacks
        .filter_map(|(title, frames)| stack(title, frames))
        .collect()
}

fn stack(title: &str, frames: &[Frame]) -> Option<Value> {
    let frames: Vec<_> = (frames.iter().filter(|frame| frame.user))
        .filter_map(|frame| {
            let location = location(frame.file.as_ref()?, frame.line, frame.function.as_deref());
            Some(json!({ "location": location }))
        })
        .collect();
    (!frames.is_empty()).then(|| json!({ "message": message(title), "frames": frames }))
}

fn location(file: &str, line: Option<u32>, function: Option<&str>) -> Value {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(file, ESCAPED_IN_PATHS));
    let function = function.map(|name| json!({ "name": name, "kind": "function" }));
    json!({
        "physicalLocation": {
            "artifactLocation": { "uri": uri },
            "region": { "startLine": line.unwrap_or(1).max(1) },
        },
        "logicalLocations": Value::from_iter(function),
    })
}

/// In SARIF's plain text, braces make a placeholder and `[text](target)` makes a link.
fn message(plain: &str) -> Value {
    let escaped = text::printable(&text::shortened(plain, LONGEST_MESSAGE))
        .replace('{', "{{")
        .replace('}', "}}")
        .replace("](", "] (");
    json!({ "text": escaped })
}
