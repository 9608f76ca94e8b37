//! What learners and triage work with: a way to run variants of a program, and to record what they
//! show. They need no campaign, and any executor will do.

mod data;
mod symptom;

use std::time::Duration;

use callsmith_api::contract::{Amount, Choice, Clause, Constraint, Place, Reason};
use callsmith_api::model::{Api, FunctionId, TypeId, TypeKind};
use callsmith_core::Result;
use callsmith_core::fault::Fault;
use callsmith_model::path::{ArgPath, PathStep};
use callsmith_model::{Facts, Learned, Model, Rule, Trace, names};
use callsmith_program::{Call, Program};
use callsmith_worker::{Crash, End, Mode, Outcome, layout};

pub use data::Dependence;
pub use symptom::{CrashingProgram, Symptom, edges_only_in};

use crate::discovery::Question;
use crate::executor::{Build, Trial};
use crate::generate::Generator;
use crate::verdict::Verdict;

/// How many times longer a program may take under the sanitizers.
pub const SANITIZED_SLOWDOWN: u32 = 8;
/// A pointer that nothing else has, and that faults when it is followed.
pub const POISON: u64 = layout::POISON + layout::POISON_SIZE / 2;

/// Runs programs one at a time.
pub trait Execute {
    fn run(&mut self, build: Build, program: &Program, mode: Mode) -> Result<Trial>;

    fn trace(&mut self, build: Build, program: &Program, mode: Mode) -> Result<(Outcome, Trace)>;

    /// Every fault of a run on the sanitized build.
    fn faults(&mut self, outcome: &Outcome) -> Result<Vec<Fault>>;

    /// Runs a program where a fault counts: in a new process, with the sanitizers on.
    fn confirm(&mut self, program: &Program, time_limit: Duration) -> Result<(Trial, Vec<Fault>)>;

    /// Has the next program run in a new process.
    fn restart(&mut self, build: Build) -> Result<()>;
}

pub struct Experiment<'e, 'a> {
    pub api: &'a Api,
    pub generator: &'e mut Generator<'a>,
    pub executor: &'e mut dyn Execute,
    pub build: Build,
    pub time_limit: Duration,
}

/// What a change did to a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Recurs,
    /// The last call ran, and nothing crashed.
    Passes,
    /// The last call was skipped, or something else crashed.
    Unclear,
}

impl<'e, 'a> Experiment<'e, 'a> {
    pub fn new(
        generator: &'e mut Generator<'a>,
        executor: &'e mut dyn Execute,
        build: Build,
        time_limit: Duration,
    ) -> Self {
        Self {
            api: generator.api,
            generator,
            executor,
            build,
            time_limit,
        }
    }

    /// This experiment, but with the time that programs need on `build`.
    pub fn on(&mut self, build: Build) -> Experiment<'_, 'a> {
        let time_limit = match (self.build, build) {
            (Build::Fast, Build::Sanitized) => self.time_limit * SANITIZED_SLOWDOWN,
            _ => self.time_limit,
        };
        Experiment::new(self.generator, self.executor, build, time_limit)
    }

    pub fn model(&self) -> &Model<'a> {
        &self.generator.model
    }

    pub fn facts(&self) -> &Facts {
        &self.generator.model.facts
    }

    pub fn facts_mut(&mut self) -> &mut Facts {
        &mut self.generator.model.facts
    }

    pub fn weighs_choices(&self) -> bool {
        self.generator.policy.weighs_choices
    }

    pub fn mode(&self) -> Mode {
        Mode {
            edges: true,
            recover: true,
            ..Mode::plain(self.time_limit)
        }
    }

    pub fn run(&mut self, program: &Program) -> Result<Trial> {
        self.executor.run(self.build, program, self.mode())
    }

    pub fn watch(&mut self, program: &Program) -> Result<Outcome> {
        let mode = Mode {
            watch: true,
            ..self.mode()
        };
        Ok(self.executor.run(self.build, program, mode)?.outcome)
    }

    pub fn trace(&mut self, program: &Program) -> Result<(Outcome, Trace)> {
        let mode = Mode {
            watch: true,
            ..self.mode()
        };
        self.executor.trace(self.build, program, mode)
    }

    /// Runs a variant of a program that has `symptom`.
    pub fn effect(&mut self, variant: &Program, symptom: Symptom) -> Result<(Effect, Trial)> {
        let mode = Mode {
            leaks: symptom.function.is_none(),
            ..self.mode()
        };
        let trial = self.executor.run(self.build, variant, mode)?;
        let outcome = &trial.outcome;
        let effect = match &outcome.end {
            End::Crashed(crash) if Symptom::of_crash(variant, crash) == Some(symptom) => {
                Effect::Recurs
            }
            End::Crashed(_) | End::Invalid => Effect::Unclear,
            _ if symptom.function.is_none()
                && (self.executor.faults(outcome)?.iter())
                    .any(|fault| Symptom::of_non_fatal(fault) == symptom) =>
            {
                Effect::Recurs
            }
            _ if outcome.ran(variant.calls.len() - 1) => Effect::Passes,
            _ => Effect::Unclear,
        };
        Ok((effect, trial))
    }

    pub fn recurs(&mut self, variant: &Program, symptom: Symptom) -> Result<bool> {
        Ok(self.effect(variant, symptom)?.0 == Effect::Recurs)
    }

    /// Learns a rule. Returns false if it is known, or something outranks it.
    pub fn learn(&mut self, clause: Clause, evidence: &str) -> bool {
        let (api, evidence) = (self.api, evidence.to_owned());
        self.facts_mut().learn(api, Learned { clause, evidence })
    }

    /// Has the search mostly keep to a rule that is not sure enough to acquit the library.
    pub fn steer(&mut self, clause: Clause, evidence: &str) -> bool {
        let (api, evidence) = (self.api, evidence.to_owned());
        self.facts_mut()
            .learn(api, Learned { clause, evidence }.tentative())
    }

    /// The same, for a rule on the part of an argument at `path`.
    pub fn steer_at(
        &mut self,
        function: FunctionId,
        path: &ArgPath,
        constraint: Constraint,
        evidence: &str,
    ) -> bool {
        let place = path.place();
        self.is_nameable(function, path)
            && self.steer(
                Clause::Function {
                    function,
                    place,
                    constraint,
                },
                evidence,
            )
    }

    /// Learns a rule on a part of an argument. To break it is misuse, unless a passing run has.
    pub fn teach(
        &mut self,
        call: &Call,
        path: &ArgPath,
        constraint: Constraint,
        evidence: String,
    ) -> Verdict {
        let (function, reason) = (call.function, Reason::breaking(&constraint));
        let clause = Clause::Function {
            function,
            place: path.place(),
            constraint: constraint.clone(),
        };
        // Sizes that are measured inside made-up state need not hold for what the library sets up.
        let is_in_state = |place: &Place| {
            let outer = self
                .api
                .target(call.argument_type(self.api, place.argument.into()));
            !place.steps.is_empty() && outer.is_some_and(|ty| self.model().is_state(ty))
        };
        let is_guess = match &constraint {
            Constraint::ArrayLen(_) | Constraint::Factors(_) => is_in_state(&path.place()),
            Constraint::Range(_, Amount::Len(array)) => is_in_state(array),
            _ => false,
        };
        if is_guess && self.weighs_choices() {
            self.steer_at(function, path, constraint.clone(), &evidence);
        } else if self.is_nameable(function, path) {
            self.learn(clause.clone(), &evidence);
        }
        if self.facts().is_refuted(&clause) {
            let text = format!("{evidence} Other calls pass all the same. Is that allowed?");
            return Verdict::suspect(
                reason,
                evidence,
                self.ask(text, call, path, Choice::Any, constraint),
            );
        }
        Verdict {
            broken: Some(clause),
            ..Verdict::misuse(reason, evidence)
        }
    }

    /// Asks whether the value at `path` may be `choice`, or must keep to `constraint`.
    pub fn ask(
        &self,
        text: String,
        call: &Call,
        path: &ArgPath,
        choice: impl FnOnce(Place) -> Choice,
        constraint: Constraint,
    ) -> Question {
        match self.is_nameable(call.function, path) {
            true => Question::of_value(
                text,
                call.function,
                choice(path.place()),
                (path.place(), constraint),
            ),
            false => Question::of_call(text, call.function),
        }
    }

    /// Whether a rule can name `path`. One that lies behind a `void *` needs a cast to be named.
    pub fn is_nameable(&self, function: FunctionId, path: &ArgPath) -> bool {
        let api = self.api;
        let Some(param) = api[function]
            .signature
            .params
            .get(usize::from(path.argument))
        else {
            return false;
        };
        let enter = |ty: TypeId, step: &PathStep| match (step, &api[ty].kind) {
            (PathStep::Field(index), _) => Some(api.fields(ty).get(usize::from(*index))?.slot.ty),
            (PathStep::Item(_), TypeKind::Array { element, .. }) => Some(*element),
            (PathStep::Item(_), _) => api.target(ty),
        };
        let is_cast = |rule: &Rule| {
            rule.place.argument == path.argument
                && path.place().steps.starts_with(&rule.place.steps)
                && matches!(rule.constraint, Constraint::CastFrom(element) if !api.is_plain(element))
        };
        !path.in_callback
            && (path.steps.iter().try_fold(param.ty, enter) == Some(path.ty)
                || self.facts().of(function).rules.iter().any(is_cast))
    }

    /// How C spells `path`, and whose argument it is: "`s[0].len` of `f`".
    pub fn name(&self, call: &Call, path: &ArgPath) -> String {
        format!(
            "`{}` of `{}`",
            names::spelled(self.api, call, path),
            self.api[call.function].name
        )
    }
}

/// The crash of `outcome`, if it came of following [`POISON`].
pub fn poisoned(outcome: &Outcome) -> Option<&Crash> {
    outcome.crash().filter(|crash| {
        crash.kind.is_memory_fault()
            && crash.address.wrapping_sub(layout::POISON) < layout::POISON_SIZE
    })
}
