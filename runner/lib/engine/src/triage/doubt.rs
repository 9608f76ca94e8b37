//! Turns a doubt about one value into a suspect and its question.

use callsmith_api::contract::{self, Constraint, Reason};
use callsmith_model::path::ArgPath;
use callsmith_program::Call;

use crate::experiment::Experiment;
use crate::verdict::Verdict;

/// One value that a call was given.
#[derive(Clone, Copy)]
pub struct Chosen<'c> {
    pub position: usize,
    pub call: &'c Call,
    pub path: &'c ArgPath,
}

/// Why a value is in doubt: what was found of it, and what it is asked whether it may do.
pub struct Doubt<'d>(pub Reason, pub &'d str, pub &'d str);

impl Doubt<'_> {
    /// A suspect, whose question is answered no by `constraint`.
    pub fn verdict(
        &self,
        experiment: &Experiment<'_, '_>,
        chosen: Chosen<'_>,
        constraint: Constraint,
    ) -> Verdict {
        let (Self(reason, finding, asked), name) =
            (self, experiment.name(chosen.call, chosen.path));
        let choice = |place| match constraint {
            Constraint::NonNull => contract::Choice::Null(place),
            Constraint::Without(flag) => contract::Choice::Flag(place, flag),
            _ => contract::Choice::Any(place),
        };
        let question = experiment.ask(
            format!("May {name} {asked}?"),
            chosen.call,
            chosen.path,
            choice,
            constraint.clone(),
        );
        Verdict::suspect(*reason, format!("{name} {finding}."), question)
    }

    /// The same, and the search mostly keeps to `constraint` from now on.
    pub fn steering(
        &self,
        experiment: &mut Experiment<'_, '_>,
        chosen: Chosen<'_>,
        constraint: Constraint,
    ) -> Verdict {
        let verdict = self.verdict(experiment, chosen, constraint.clone());
        experiment.steer_at(
            chosen.call.function,
            chosen.path,
            constraint,
            &verdict.evidence,
        );
        verdict
    }
}
