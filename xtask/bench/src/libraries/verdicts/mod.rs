//! Whether what `fuzz` says of a real library can be believed: its bugs, questions and learned rules.

mod labels;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use self::labels::{Fault, Labels};
use super::catalogue::VERDICTS;
use super::kept::{Campaigns, Kept};
use crate::callsmith::{Case, Class, Finding, Question};
use crate::table::{self, count, median, share};
use crate::{Bench, Options};

const SAMPLED_RULES: usize = 100;
const SAMPLE_SEED: u32 = 1;

pub fn run(bench: &Bench) -> Result<()> {
    Campaigns::of("verdicts", &VERDICTS, bench.options)?.fuzz(bench, bench.seconds(120))?;
    score(bench.options)
}

pub fn score(options: &Options) -> Result<()> {
    let campaigns = Campaigns::of("verdicts", &VERDICTS, options)?;
    let labels = Labels::checked_in()?;
    println!("## Verdicts\n");
    let kept = campaigns.read()?;
    let tally = |kept: &Kept| Tally::of(kept.library.name, &kept.case, &kept.questions, &labels);
    let tallies: Vec<_> = kept.iter().map(tally).collect();
    print_table(&kept, &tallies);
    list_unlabelled(&kept, &labels, &campaigns.folder.join("unlabelled.csv"))?;
    sample_rules(&kept, &labels, &campaigns.folder.join("rule-sample.csv"))
}

/// What one campaign reported. Causes are callsmith's groups; root causes are the labels'.
#[derive(Debug, PartialEq)]
struct Tally {
    causes: usize,
    real: usize,
    unlabelled: usize,
    root_causes: usize,
    questions: usize,
    choices: usize,
    misuse: usize,
}

impl Tally {
    fn of(library: &str, case: &Case, questions: &[Question], labels: &Labels) -> Self {
        let label = |finding| labels.of_fault(library, finding);
        let mut causes: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
        for bug in case.classed(Class::Bug) {
            let cause = bug.cause.as_ref().unwrap_or(&bug.id);
            causes.entry(cause).or_default().push(bug);
        }
        let (mut real, mut unlabelled, mut root_causes) = (0, 0, BTreeSet::new());
        for findings in causes.values() {
            let known: Vec<_> = findings.iter().filter_map(|&it| label(it)).collect();
            let roots: Vec<_> = known.iter().filter(|it| it.real == Some(true)).collect();
            // One real finding makes a cause real; it is false only once all are known to be.
            real += usize::from(!roots.is_empty());
            unlabelled += usize::from(roots.is_empty() && known.len() < findings.len());
            root_causes.extend(roots.iter().map(|fault| fault.root_cause.as_str()));
        }

        Self {
            causes: causes.len(),
            real,
            unlabelled,
            root_causes: root_causes.len(),
            questions: questions.len(),
            choices: questions.iter().map(|it| it.choices.len().max(1)).sum(),
            misuse: case.classed(Class::Misuse).count(),
        }
    }

    fn figures(&self) -> [f64; 7] {
        let Self {
            causes,
            real,
            unlabelled,
            root_causes,
            questions,
            choices,
            misuse,
        } = *self;
        [
            causes,
            real,
            unlabelled,
            root_causes,
            questions,
            choices,
            misuse,
        ]
        .map(|figure| figure as f64)
    }
}

fn print_table(kept: &[Kept], tallies: &[Tally]) {
    let row = |name: &str, tally: [f64; 7], run: [Option<f64>; 4]| {
        let run = run.map(|figure| figure.map_or("–".into(), count));
        [&[name.to_owned()][..], &tally.map(count), &run].concat()
    };
    let mut rows = Vec::new();
    for (kept, tally) in kept.iter().zip(tallies) {
        let executions = kept.case.executions;
        let rate = kept.cpu_seconds.map(|seconds| executions / seconds);
        let run = [Some(kept.edges), Some(executions), kept.cpu_seconds, rate];
        rows.push(row(kept.library.name, tally.figures(), run));
    }
    let totals = std::array::from_fn(|at| tallies.iter().map(|it| it.figures()[at]).sum());
    let edges = kept.iter().map(|kept| kept.edges).sum();
    rows.push(row("All", totals, [Some(edges), None, None, None]));
    let headings = [
        "Library",
        "Reported causes",
        "Real",
        "Unlabelled",
        "Real root causes",
        "Questions",
        "Choices",
        "Misuse",
        "Edges",
        "Executions",
        "CPU seconds",
        "Executions a CPU second",
    ];
    table::print(&headings, &rows);
    let [causes, real, unlabelled, ..] = totals;
    if causes > unlabelled {
        let real = share(real, causes - unlabelled);
        println!("Of the reported causes that have a label, {real} are real.");
    }
    let questions = median(tallies.iter().map(|tally| tally.questions as f64));
    let choices = median(tallies.iter().map(|tally| tally.choices as f64));
    println!("The median library raises {questions} questions, about {choices} choices.\n");
}

/// Prints the bugs that have no label, and writes their rows for labelling.
fn list_unlabelled(kept: &[Kept], labels: &Labels, file: &Path) -> Result<()> {
    let mut rows = Vec::new();
    for Kept { library, case, .. } in kept {
        let bugs = case.classed(Class::Bug);
        for bug in bugs.filter(|bug| labels.of_fault(library.name, bug).is_none()) {
            let row = Fault::unlabelled(library.name, bug);
            let function = row
                .function
                .as_deref()
                .unwrap_or("no function of the library");
            let place = (row.file.as_ref().zip(row.line))
                .map_or(String::new(), |(file, line)| format!(" at {file}:{line}"));
            println!(
                "- {} {}: {} in {function}{place}",
                library.name, bug.id, bug.kind
            );
            rows.push(row);
        }
    }
    if !rows.is_empty() {
        println!(
            "\nThese have no label. Their rows are in {}.\n",
            file.display()
        );
    }
    labels::write(file, &rows)
}

fn sample_rules(kept: &[Kept], labels: &Labels, file: &Path) -> Result<()> {
    let learned: BTreeSet<_> = (kept.iter())
        .flat_map(|it| (it.case.constraints.iter()).map(|rule| (it.library.name, rule.as_str())))
        .collect();
    let sample = sample(&learned).into_iter();
    let rows: Vec<_> = sample
        .map(|(library, rule)| labels.of_rule(library, rule))
        .collect();
    labels::write(file, &rows)?;
    let known: Vec<_> = rows.iter().filter_map(|row| row.is_true).collect();
    println!(
        "A sample of {} of the {} learned rules is in {}; {} have no label.",
        rows.len(),
        learned.len(),
        file.display(),
        rows.len() - known.len()
    );
    if !known.is_empty() {
        let right = known.iter().filter(|&&is_true| is_true).count();
        let right = share(right as f64, known.len() as f64);
        println!("Of those that have one, {right} are true.");
    }
    println!();
    Ok(())
}

/// The rules with the least hashes. That is a uniform sample which changes little from one campaign
/// to the next, so most of its labels stay of use.
fn sample<'a>(rules: &BTreeSet<(&'a str, &'a str)>) -> BTreeSet<(&'a str, &'a str)> {
    let mut rules = Vec::from_iter(rules.iter().copied());
    rules.sort_by_cached_key(|(library, rule)| {
        *blake3::hash(format!("{SAMPLE_SEED} {library} {rule}").as_bytes()).as_bytes()
    });
    rules.into_iter().take(SAMPLED_RULES).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn finding(class: &str, line: u32, cause: Option<&str>) -> Value {
        json!({
            "id": line.to_string(), "class": class, "kind": "segv", "cause": cause,
            "function": "f", "file": "/anywhere/a.c", "line": line,

        })
    }

    #[test]
    fn causes_are_counted_once_and_never_guessed() {
        let findings = [
            finding("bug", 1, Some("real, with a false finding")),
            finding("bug", 2, Some("real, with a false finding")),
            finding("bug", 3, None),
            finding("bug", 4, None),
            finding("bug", 5, Some("false so far")),
            finding("bug", 6, Some("false so far")),
            finding("suspect", 7, Some("May it?")),
            finding("suspect", 8, Some("May it?")),
            finding("misuse", 9, None),
        ];
        let case = json!({
            "group": "a", "name": "fuzz", "verdict": "fail", "executions": 1, "seconds": 1,
            "findings": findings,
        });
        let case: Case = serde_json::from_value(case).unwrap();
        let label = |(library, line, real): (&str, usize, bool)| Fault {
            real: Some(real),
            root_cause: "one for all".into(),
            ..Fault::unlabelled(library, &case.findings[line - 1])
        };
        let known = [
            ("a", 1, true),
            ("a", 2, false),
            ("a", 3, true),
            ("a", 4, false),
            ("a", 5, false),
            ("b", 6, true),
            ("a", 9, true),
        ];
        let labels = Labels {
            faults: known.map(label).into(),
            rules: Vec::new(),
        };
        let expected = Tally {
            causes: 4,
            real: 2,
            unlabelled: 1,
            root_causes: 1,
            questions: 2,
            choices: 4,
            misuse: 1,
        };
        let questions = json!([{}, { "choices": [{}, {}, {}] }]);
        let questions: Vec<Question> = serde_json::from_value(questions).unwrap();
        assert_eq!(Tally::of("a", &case, &questions, &labels), expected);
    }

    #[test]
    fn one_more_rule_changes_at_most_one_of_the_sample() {
        let rules: Vec<_> = (0..500).map(|number| number.to_string()).collect();
        let of = |rules: &'_ [String]| -> BTreeSet<String> {
            let rules = rules.iter().map(|rule| ("a", rule.as_str())).collect();
            sample(&rules).iter().map(|it| it.1.to_owned()).collect()
        };
        assert_eq!(of(&rules).len(), SAMPLED_RULES);
        assert!(of(&rules).difference(&of(&rules[1..])).count() <= 1);
        assert_ne!(of(&rules), of(&rules[..250]));
    }
}
