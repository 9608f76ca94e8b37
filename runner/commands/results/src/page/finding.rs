//! Shows one finding, with the calls that lead to it and the source around it, or one question.

use std::collections::HashMap;
use std::path::Path;

use callsmith_core::report::{CaseResult, Finding, OpenQuestion, Report, finding_id};
use callsmith_core::symbols::Frame;
use callsmith_core::text::{self, counted, printable, shortened};
use maud::{Markup, html};

const CONTEXT_LINES: usize = 4;
const LONGEST_LINE: usize = 300;
const MOST_FRAMES: usize = 20;
/// Code under test chooses its own file names with `#line`, so only C and C++ files are quoted.
const SOURCE_EXTENSIONS: [&str; 8] = ["c", "h", "cc", "cpp", "cxx", "hpp", "inc", "inl"];

/// The lines of each source file that has been asked for; none if it cannot be read.
#[derive(Default)]
pub struct Sources(HashMap<String, Vec<String>>);

impl Sources {
    fn excerpt(&mut self, file: &str, line: u32) -> Option<Markup> {
        let lines = self.0.entry(file.to_owned()).or_insert_with(|| {
            let path = Path::new(file);
            let is_source = (SOURCE_EXTENSIONS.iter()).any(|known| {
                path.extension()
                    .is_some_and(|found| found.eq_ignore_ascii_case(known))
            });
            let content = (is_source && path.is_file()).then(|| text::read(path).ok());
            (content.flatten().unwrap_or_default().lines())
                .map(String::from)
                .collect()
        });
        let index = (line as usize)
            .checked_sub(1)
            .filter(|&index| index < lines.len())?;
        let shown = index.saturating_sub(CONTEXT_LINES)..lines.len().min(index + CONTEXT_LINES + 1);
        Some(html! {
            h4 { (file) }
            pre.source {
                @for at in shown {
                    span.here[at == index] {
                        span.quiet { (format!("{:5}  ", at + 1)) }
                        (printable(&shortened(&lines[at], LONGEST_LINE))) "\n"
                    }
                }
            }
        })
    }
}

/// Two groups may share a finding's id.
pub fn anchor(case: &CaseResult, finding: &Finding) -> String {
    let class = finding.class.to_string();
    format!(
        "finding-{}",
        finding_id(&[&case.group, &finding.id, &class])
    )
}

pub fn question(report: &Report, open: &OpenQuestion<'_>, sources: &mut Sources) -> Markup {
    let question = &open.question;
    let hangs_on_it = |finding: &Finding| {
        (finding.question.as_ref()).is_some_and(|its| its.forbid == question.forbid)
    };
    html! {
        section.card {
            h3 { (printable(&question.text)) " " span.quiet { (counted(open.faults, "fault")) } }
            @if !question.comment.is_empty() {
                h4 { "The header says of " (printable(&question.function)) }
                p { (printable(&question.short_comment())) }
            }
            h4 { "If yes" } pre { (printable(&question.allow)) }
            h4 { "If no" } pre { (printable(&question.forbid)) }
            @if !open.choices.is_empty() {
                details {
                    summary { "Or answer its " (open.choices.len()) " choices one by one" }
                    @for choice in &open.choices { (self::question(report, choice, sources)) }
                }
            }
            @if let Some(path) = open.reproducer { p { "Reproducer: " code { (path) } } }
            @for (case, finding) in report.findings().filter(|(_, it)| hangs_on_it(it)) {
                (card(case, finding, false, sources))
            }
        }
    }
}

pub fn card(case: &CaseResult, finding: &Finding, unfolded: bool, sources: &mut Sources) -> Markup {
    let place = finding.file.as_deref().zip(finding.line);
    html! {
        details.card open[unfolded] {
            summary { (finding.headline()) " " span.quiet { (case.group) " " (case.name) } }
            // A link to an element inside `details` unfolds it.
            div id=(anchor(case, finding)) {
                @for sentence in [&finding.detail, &finding.evidence] {
                    @if !sentence.is_empty() { p { (printable(sentence)) } }
                }
                @if !finding.calls.is_empty() { h4 { "Calls" } pre { (printable(&finding.calls)) } }
                @if let Some(excerpt) = place.and_then(|(file, line)| sources.excerpt(file, line)) { (excerpt) }
                (stack("Backtrace", &finding.backtrace))
                (stack("Freed here", &finding.freed_at))
                (stack("Allocated here", &finding.allocated_at))
                @if let Some(path) = &finding.reproducer { p { "Reproducer: " code { (path) } } }
            }
        }
    }
}

fn stack(title: &str, frames: &[Frame]) -> Markup {
    let users = frames.iter().filter(|frame| frame.user).take(MOST_FRAMES);
    let lines: Vec<_> = users.map(ToString::to_string).collect();
    html! { @if !lines.is_empty() { h4 { (title) } pre { (printable(&lines.join("\n"))) } } }
}
