//! A fault that has been confirmed and judged, and the form in which users see it.

use callsmith_api::contract::{Clause, Reason, Topic, describe};
use callsmith_api::model::{Api, FunctionId};
use callsmith_core::fault::Fault;
use callsmith_core::report::{self, Class, Finding};
use callsmith_core::run::Run;
use callsmith_program::{Program, c_form};
use callsmith_worker::WIDE_STRING_CHECKS;

/// A choice that a fault needs, and that no strong fact allows or forbids.
#[derive(Clone, Debug)]
pub struct Question {
    pub function: FunctionId,
    /// A whole question, such as "May `flags` of `f` hold `X` when the data is invalid?".
    pub text: String,
    /// The rules that answer yes and no.
    pub allow: Clause,
    pub forbid: Clause,
}

impl Question {
    fn spelled(&self, api: &Api, reason: &str) -> report::Question {
        let function = &api[self.function];
        let comment: Vec<_> = function
            .comment
            .iter()
            .map(|line| line.text.trim())
            .collect();
        report::Question {
            function: function.name.clone(),
            text: self.text.clone(),
            comment: comment.join("\n").trim().to_owned(),
            allow: describe(api, &self.allow).to_string(),
            forbid: describe(api, &self.forbid).to_string(),
            topic: Reason::named(reason).map(|reason| {
                let topic = Topic::of(api, self.function, reason);
                report::Topic {
                    text: topic.text,
                    allow: topic.allow.to_string(),
                    forbid: topic.forbid.to_string(),
                }
            }),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Discovery {
    pub class: Class,
    /// Why it has its class, as a stable word.
    pub reason: &'static str,
    /// What a suspect hangs on.
    pub question: Option<Question>,
    pub fault: Fault,
    /// The function during whose call it happened. A leak belongs to the program's last call.
    pub function: FunctionId,
    pub program: Program,
    /// Why it has its class, in a sentence.
    pub evidence: String,
    /// The program's objects that the library frees, as [`c_form::Options::freed`] numbers them.
    pub freed: Vec<usize>,
}

impl Discovery {
    /// `scope` names the library or case, and enters the finding's id.
    pub fn finding(&self, run: &Run, scope: &str, api: &Api) -> Finding {
        Finding {
            reason: self.reason.to_owned(),
            question: self
                .question
                .as_ref()
                .map(|question| question.spelled(api, self.reason)),
            evidence: self.evidence.clone(),
            calls: c_form::calls(api, &self.program),
            ..run.finding(scope, self.class, &self.fault)
        }
    }

    /// The C file that shows `finding`.
    pub fn reproducer(&self, api: &Api, finding: &Finding, options: &c_form::Options) -> String {
        let mut functions = finding
            .backtrace
            .iter()
            .filter_map(|frame| frame.function.as_deref());
        let is_wide =
            functions.any(|name| name.starts_with("__wrap_wcs") || name.starts_with("__wrap_wmem"));
        let options = c_form::Options {
            declarations: [
                options.declarations.as_str(),
                if is_wide { WIDE_STRING_CHECKS } else { "" },
            ]
            .concat(),
            comment: finding.description(),
            freed: self.freed.clone(),
            ..options.clone()
        };
        c_form::reproducer(api, &self.program, &options)
    }
}
