//! Confirms a fault that has been judged, in a new process, and puts it on record.

use std::time::Duration;

use callsmith_api::contract::{Clause, Constraint, Place, Reason};
use callsmith_api::model::FunctionId;
use callsmith_core::Result;
use callsmith_core::fault::{Fault, Kind};
use callsmith_core::report::Class;
use callsmith_program::Program;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::discovery::{Discovery, Question};
use crate::executor::{Build, Trial};
use crate::experiment::{Experiment, SANITIZED_SLOWDOWN, Symptom};
use crate::verdict::Verdict;

/// What a question is about: a function, a part of an argument, and perhaps a flag.
type Subject = (FunctionId, Reason, Option<Place>, i64);

#[derive(Default)]
pub struct Record {
    pub discoveries: Vec<Discovery>,
    /// One question is asked about each choice, however many faults hang on it.
    pub questions: FxHashMap<Subject, Question>,
    /// The misuse and suspects that are on record, or waiting to be.
    known: FxHashSet<(Symptom, Option<Subject>)>,
    waiting: Vec<(Program, Verdict, Symptom)>,
    /// The last run in a new process, which is not made twice for one finding.
    confirmed: Option<(Program, (Trial, Vec<Fault>))>,
}

fn subject(verdict: &Verdict) -> Option<Subject> {
    let question = verdict.question.as_ref()?;
    let (place, flag) = match &question.forbid {
        Clause::Function {
            place,
            constraint: Constraint::Without(flag),
            ..
        } => (Some(place.clone()), *flag),
        Clause::Function { place, .. } => (Some(place.clone()), 0),
        _ => (None, 0),
    };
    Some((question.function, verdict.reason, place, flag))
}

impl Record {
    /// Whether misuse, or a suspect on this question, is not yet on record for a fault.
    pub fn is_new(&self, symptom: Symptom, verdict: &Verdict) -> bool {
        !self.known.contains(&(symptom.anywhere(), subject(verdict)))
    }

    /// Has misuse or a suspect recorded later. A large library's sanitized build takes long, and
    /// the search need not wait for it.
    pub fn defer(&mut self, program: &Program, symptom: Symptom, verdict: Verdict) {
        if self.known.insert((symptom.anywhere(), subject(&verdict))) {
            self.waiting.push((program.clone(), verdict, symptom));
        }
    }

    /// Records all that was deferred.
    pub fn flush(&mut self, experiment: &mut Experiment<'_, '_>) -> Result<()> {
        let limit = experiment.on(Build::Sanitized).time_limit;
        while let Some((program, verdict, symptom)) = self.waiting.pop() {
            // The sanitizers may see another kind of crash than the fast build did.
            let wanted = |fault: &Fault| match symptom.function {
                None => Symptom::of_non_fatal(fault) == symptom,
                Some(_) if symptom.kind == Kind::Timeout => fault.kind == Kind::Timeout,
                Some(_) => !matches!(fault.kind, Kind::Leak | Kind::Timeout),
            };
            let limit = if symptom.kind == Kind::Timeout {
                limit / SANITIZED_SLOWDOWN
            } else {
                limit
            };
            self.enter(experiment, &program, verdict, limit, &wanted)?;
        }
        Ok(())
    }

    pub fn confirm(
        &mut self,
        experiment: &mut Experiment<'_, '_>,
        program: &Program,
        limit: Duration,
    ) -> Result<(Trial, Vec<Fault>)> {
        if let Some((_, confirmation)) = self
            .confirmed
            .take()
            .filter(|(confirmed, _)| confirmed == program)
        {
            return Ok(confirmation);
        }
        let confirmation = experiment.executor.confirm(program, limit)?;
        self.confirmed = Some((program.clone(), confirmation.clone()));
        Ok(confirmation)
    }

    /// Runs `program` in a new process with the sanitizers on, and keeps the fault that `wanted`
    /// picks. Returns whether there was one.
    pub fn enter(
        &mut self,
        experiment: &mut Experiment<'_, '_>,
        program: &Program,
        verdict: Verdict,
        limit: Duration,
        wanted: &dyn Fn(&Fault) -> bool,
    ) -> Result<bool> {
        let (trial, faults) = self.confirm(experiment, program, limit)?;
        if let Some(shorter) = trial.as_run(program).filter(|_| trial.outcome.skipped != 0) {
            return Ok(!shorter.calls.is_empty()
                && self.enter(experiment, &shorter, verdict, limit, wanted)?);
        }
        let crashed = trial.outcome.crash().map(|crash| crash.call.into());
        let call = program
            .calls
            .get(crashed.unwrap_or(program.calls.len() - 1));
        let (Some(fault), Some(call)) = (faults.into_iter().rfind(wanted), call) else {
            return Ok(false);
        };
        let question = (subject(&verdict).zip(verdict.question))
            .map(|(subject, question)| self.questions.entry(subject).or_insert(question).clone());
        let facts = experiment.facts();
        let is_open = |it: &Question| facts.answer(it.function, verdict.reason) != Some(false);
        // A test has nobody to ask.
        let question = question.filter(|it| experiment.weighs_choices() && is_open(it));
        self.discoveries.push(Discovery {
            class: match (verdict.class, &question) {
                (Class::Suspect, None) => Class::Misuse,
                (class, _) => class,
            },
            reason: verdict.reason.name(),
            question,
            fault,
            function: call.function,
            program: program.clone(),
            evidence: verdict.evidence,
            freed: trial.freed(),
        });
        Ok(true)
    }
}
