//! Judges each fault a bug, a suspect or misuse. The one place that does.
//!
//! A crash that goes when something changes shows that the thing matters, and not that it is
//! forbidden. So a fault is misuse only if it breaks a fact that has other support: a written rule,
//! the header, or what a learner has measured. Otherwise it is minimised, and each choice that it
//! still needs is [weighed](weigh).

mod buffers;
mod cost;
mod doubt;
mod explain;
mod flags;
mod leaks;
mod numbers;
mod objects;
mod record;
mod shrink;
mod state;
mod tidy;
mod values;
mod variants;
mod weigh;

use callsmith_api::contract::{Clause, Constraint};
use callsmith_api::model::FunctionId;
use callsmith_core::Result;
use callsmith_core::fault::{Fault, Kind};
use callsmith_core::report::Class;
use callsmith_model::Trace;
use callsmith_program::Program;
use callsmith_worker::{Crash, End, Outcome};

use crate::discovery::Discovery;
use crate::executor::{Build, Trial};
use crate::experiment::{CrashingProgram, Experiment, Symptom};
use crate::learn;
use crate::repair;
use crate::verdict::Verdict;
use explain::{OF_ARGUMENTS, confirmed_verdict, first_explanation, valid_calls, violation};
use record::Record;

/// How many times sooner an experiment on a hang is stopped than the hang itself was.
const IMPATIENCE: u32 = 64;
/// How many slow programs that end in one function may wait for the longer limit.
const MOST_SLOW_ALIKE: usize = 4;

#[derive(Default)]
pub struct Triage {
    record: Record,
    /// Programs that ran out of time for no reason that was found.
    pub slow: Vec<Program>,
}

/// Where a fault is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Bug,
    /// It is misuse or a suspect, by a call to this function.
    Caller(FunctionId),
    /// It did not repeat, or is still to be waited for.
    Open,
}

impl Ruling {
    fn against_caller(verdict: &Verdict, program: &Program) -> Self {
        let asked = verdict
            .question
            .as_ref()
            .map(|question| match question.forbid {
                Clause::Function {
                    constraint: Constraint::NotFrom(supplier),
                    ..
                } => supplier,
                _ => question.function,
            });
        asked
            .or(program.calls.last().map(|call| call.function))
            .map_or(Self::Open, Self::Caller)
    }
}

impl Triage {
    pub fn discoveries(&mut self) -> &mut Vec<Discovery> {
        &mut self.record.discoveries
    }

    /// Confirms and records the misuse and suspects that have been judged since the last call.
    pub fn flush(&mut self, experiment: &mut Experiment<'_, '_>) -> Result<()> {
        self.record.flush(experiment)
    }

    /// Judges a crash that `program` has had on the experiment's build.
    pub fn crash(
        &mut self,
        experiment: &mut Experiment<'_, '_>,
        program: &Program,
        crash: &Crash,
    ) -> Result<Ruling> {
        match reproduce(experiment, program, crash)? {
            Some(crashing) => self.judge(experiment, crashing),
            None => Ok(Ruling::Open),
        }
    }

    /// Only learns from a crash at a place that is known to have a bug.
    pub fn learn_from(
        experiment: &mut Experiment<'_, '_>,
        program: &Program,
        crash: &Crash,
    ) -> Result<()> {
        if let Some(mut crashing) = reproduce(experiment, program, crash)? {
            shrink::prepare(experiment, &mut crashing)?;
            first_explanation(experiment, &crashing, &OF_ARGUMENTS)?;
        }
        Ok(())
    }

    /// Judges a leak or undefined behaviour of a program that runs to its end under the sanitizers.
    pub fn non_fatal(
        &mut self,
        experiment: &mut Experiment<'_, '_>,
        program: &Program,
        symptom: Symptom,
    ) -> Result<Ruling> {
        let mut program = program.clone();
        shrink::non_fatal(experiment, &mut program, symptom)?;
        let mut verdict = valid_calls();
        if experiment.weighs_choices() {
            learn::ownership::watch(&mut experiment.on(Build::Fast), &program)?;
            verdict = weigh::weigh(experiment, &mut program, symptom, None)?;
        }
        if verdict.class != Class::Bug {
            let ruling = Ruling::against_caller(&verdict, &program);
            self.record.defer(&program, symptom, verdict);
            return Ok(ruling);
        }
        tidy::tidy(experiment, &mut program, symptom)?;
        let (limit, wanted) = (experiment.time_limit, |fault: &Fault| {
            Symptom::of_non_fatal(fault) == symptom
        });
        let is_confirmed = self
            .record
            .enter(experiment, &program, verdict, limit, &wanted)?;
        Ok(if is_confirmed {
            Ruling::Bug
        } else {
            Ruling::Open
        })
    }

    /// Judges every fault of `program` anew, whether or not it keeps to the rules, and returns them.
    pub fn afresh(
        &mut self,
        experiment: &mut Experiment<'_, '_>,
        program: &Program,
    ) -> Result<Vec<Discovery>> {
        let mut apart = Self::default();
        apart.record.questions = std::mem::take(&mut self.record.questions);
        let judged = apart.judge_all(experiment, program);
        self.record.questions = apart.record.questions;
        judged.map(|()| apart.record.discoveries)
    }

    fn judge_all(&mut self, experiment: &mut Experiment<'_, '_>, program: &Program) -> Result<()> {
        let patience = experiment.generator.policy.patience;
        let (trial, faults) = self.record.confirm(experiment, program, patience)?;
        let crash = trial.outcome.crash();
        let of_crash = crash.and_then(|crash| Symptom::of_crash(program, crash));
        let symptoms =
            of_crash.map_or_else(|| non_fatal_symptoms(&faults), |symptom| vec![symptom]);
        if let Some(verdict) = violation(experiment, program, &Trace::default()) {
            // The fault may not need what breaks the rule.
            if let Some(valid) = repaired_with_fault(experiment, program, &symptoms)? {
                return self.judge_all(experiment, &valid);
            }
            (symptoms.into_iter())
                .for_each(|symptom| self.record.defer(program, symptom, verdict.clone()));
        } else if let Some(crash) = crash {
            // Experiments are far cheaper on the fast build, if the crash shows there.
            let fast = &mut Experiment::new(
                experiment.generator,
                experiment.executor,
                Build::Fast,
                patience,
            );
            let quick = (crash.kind != Kind::Timeout)
                .then(|| fast.run(program))
                .transpose()?;
            let quick = quick.and_then(|trial| CrashingProgram::new(program, trial));
            match quick {
                Some(crashing) => self.judge(&mut experiment.on(Build::Fast), crashing)?,
                None if crash.kind == Kind::Timeout => self.crash(fast, program, crash)?,
                None => self.crash(&mut experiment.on(Build::Sanitized), program, crash)?,
            };
        } else {
            for symptom in symptoms {
                self.non_fatal(&mut experiment.on(Build::Sanitized), program, symptom)?;
            }
        }
        self.flush(experiment)
    }

    fn judge(
        &mut self,
        experiment: &mut Experiment<'_, '_>,
        mut crashing: CrashingProgram,
    ) -> Result<Ruling> {
        let (kind, patience) = (crashing.crash.kind, experiment.generator.policy.patience);
        let (is_hang, has_waited) = (kind == Kind::Timeout, experiment.time_limit >= patience);
        let experiment = &mut experiment.on(experiment.build);
        // The hang has been waited for once, and will be again before it is reported.
        if is_hang && experiment.weighs_choices() {
            experiment.time_limit = experiment.time_limit.min(patience / IMPATIENCE);
        }
        shrink::prepare(experiment, &mut crashing)?;
        let is_bug = experiment.generator.policy.is_always_a_bug(kind);
        if let Some(verdict) =
            first_explanation(experiment, &crashing, &OF_ARGUMENTS)?.filter(|_| !is_bug)
        {
            return self.excuse(experiment, crashing, verdict, false);
        }
        if is_hang && !has_waited {
            // One function that often hangs must not crowd the others out.
            let is_alike = |other: &&Program| {
                other
                    .calls
                    .last()
                    .is_some_and(|call| call.function == crashing.call().function)
            };
            if !experiment.weighs_choices()
                || self.slow.iter().filter(is_alike).count() < MOST_SLOW_ALIKE
            {
                self.slow.push(crashing.program);
            }
            return Ok(Ruling::Open);
        }
        let large = crashing.program.clone();
        // An abort needs no explaining, so one run in a new process can serve for the finding too.
        if is_bug {
            first_explanation(experiment, &crashing, &[learn::order::explain])?;
            shrink::for_report(experiment, &mut crashing)?;
        }
        let (trial, faults) = self
            .record
            .confirm(experiment, &crashing.program, patience)?;
        if let Some(stray) = earlier_stray_index(experiment, &crashing, &faults)? {
            return self
                .non_fatal(
                    &mut experiment.on(Build::Sanitized),
                    &crashing.before(),
                    stray,
                )
                .map(|_| Ruling::Open);
        }
        let Some(confirmed) = CrashingProgram::new(&crashing.program, trial) else {
            return experiment
                .executor
                .restart(Build::Fast)
                .map(|()| Ruling::Open);
        };
        // The sanitizers may stop the program earlier, at the cause of what the fast build saw.
        if (confirmed.crash.kind, confirmed.crash.call) != (kind, crashing.crash.call)
            && experiment.build == Build::Fast
        {
            let limit = if confirmed.crash.kind == Kind::Timeout {
                patience
            } else {
                experiment.on(Build::Sanitized).time_limit
            };
            let sanitized = &mut experiment.on(Build::Sanitized);
            sanitized.time_limit = limit;
            return self.crash(sanitized, &confirmed.program, &confirmed.crash);
        }
        let verdict = match is_bug {
            true => valid_calls(),
            false => confirmed_verdict(experiment, &mut crashing)?,
        };
        if verdict.class != Class::Bug {
            return self.excuse(experiment, crashing, verdict, true);
        }
        let mut tidied = crashing.program.clone();
        tidy::tidy(experiment, &mut tidied, crashing.symptom())?;
        let (wanted, mut programs) = (
            |fault: &Fault| fault.kind == confirmed.crash.kind,
            vec![&tidied, &crashing.program, &large],
        );
        programs.dedup();
        for program in programs {
            let is_fallback = is_hang && *program != crashing.program;
            let slow = is_fallback
                .then(|| cost::slow(experiment, program))
                .flatten();
            let ruling = slow
                .as_ref()
                .map_or(Ruling::Bug, |slow| Ruling::against_caller(slow, program));
            let verdict = slow.unwrap_or_else(|| verdict.clone());
            if self
                .record
                .enter(experiment, program, verdict, patience, &wanted)?
            {
                return Ok(ruling);
            }
        }
        Ok(Ruling::Open)
    }

    /// Has misuse or a suspect recorded, if it is the first of its kind at its place.
    fn excuse(
        &mut self,
        experiment: &mut Experiment<'_, '_>,
        mut crashing: CrashingProgram,
        verdict: Verdict,
        is_small: bool,
    ) -> Result<Ruling> {
        let (ruling, symptom) = (
            Ruling::against_caller(&verdict, &crashing.program),
            crashing.symptom(),
        );
        if self.record.is_new(symptom, &verdict) {
            if !is_small && !crashing.crash.is_dear() {
                shrink::misuse(experiment, &mut crashing)?;
            }
            self.record.defer(&crashing.program, symptom, verdict);
        }
        Ok(ruling)
    }
}

/// The faults that a program ran on after. The first block to be lost mostly holds the others.
pub fn non_fatal_symptoms(faults: &[Fault]) -> Vec<Symptom> {
    let mut symptoms: Vec<Symptom> = faults.iter().map(Symptom::of_non_fatal).collect();
    symptoms.dedup_by(|later, first| later.kind == Kind::Leak && first.kind == Kind::Leak);
    symptoms
}

/// A form of `program` that keeps to the firm rules, and has one of `symptoms` all the same.
fn repaired_with_fault(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    symptoms: &[Symptom],
) -> Result<Option<Program>> {
    for &symptom in symptoms
        .iter()
        .filter(|symptom| symptom.kind != Kind::Timeout)
    {
        for _ in 0..weigh::ATTEMPTS {
            let repaired = repair::keeping_path(experiment.generator, program);
            if violation(experiment, &repaired, &Trace::default()).is_none()
                && !repaired.calls.is_empty()
                && experiment.on(Build::Sanitized).recurs(&repaired, symptom)?
            {
                return Ok(Some(repaired));
            }
        }
    }
    Ok(None)
}

fn reproduce(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    crash: &Crash,
) -> Result<Option<CrashingProgram>> {
    // A hang is too dear to run again just to see it.
    let trial = match crash.kind {
        Kind::Timeout => Trial {
            outcome: Outcome::ending(End::Crashed(crash.clone())),
            ..Trial::default()
        },
        _ => experiment.run(program)?,
    };
    let crashing = CrashingProgram::new(program, trial);
    if crashing.is_none() {
        experiment.executor.restart(experiment.build)?;
    }
    Ok(crashing)
}

/// An index that went astray in an earlier call is the cause of whatever follows.
fn earlier_stray_index(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    faults: &[Fault],
) -> Result<Option<Symptom>> {
    let is_stray =
        |fault: &&Fault| fault.kind == Kind::UndefinedBehavior && fault.is_out_of_bounds();
    if !experiment.weighs_choices()
        || crashing.position() == 0
        || !faults.iter().any(|fault| is_stray(&fault))
    {
        return Ok(None);
    }
    let limit = experiment.on(Build::Sanitized).time_limit;
    let (trial, earlier) = experiment.executor.confirm(&crashing.before(), limit)?;
    Ok(earlier
        .iter()
        .find(is_stray)
        .filter(|_| trial.outcome.crash().is_none())
        .map(Symptom::of_non_fatal))
}
