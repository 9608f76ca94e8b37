//! `$non_null` and `$need_init`: pointers that a call follows, or asserts, without a check.

use callsmith_api::contract::{Choice, Constraint, Reason};
use callsmith_api::model::{Api, FunctionId, TypeKind};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::path::{self, ArgPath};
use callsmith_model::{Rule, Source};
use callsmith_program::{Program, Value};
use callsmith_worker::{Crash, End};

use super::Explanation;
use crate::edit::{append_with, with_pointer, with_value};
use crate::experiment::{CrashingProgram, Experiment, POISON, poisoned};
use crate::verdict::Verdict;

const MOST_SUSPECTS: usize = 48;
/// A new value may itself be refused, so several are tried.
const ATTEMPTS: usize = 3;

pub fn explain(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let (api, kind) = (experiment.api, crashing.crash.kind);
    if !matches!(kind, Kind::NullDereference | Kind::Segv | Kind::Abort) {
        return Ok(None);
    }
    let mut suspects = crashing.parts(api, |path, value| {
        api.target(path.ty).is_some() && *value == Value::Zero
    });
    suspects.truncate(MOST_SUSPECTS);
    let mut followed_elsewhere = Vec::new();
    // If the fault moves to the address that stands in for one NULL, that NULL was followed.
    for (position, path) in suspects.iter().filter(|_| kind != Kind::Abort) {
        let trial = experiment.run(&with_value(
            &crashing.program,
            *position,
            path,
            Value::Scalar(POISON),
        ))?;
        let moved_by = |crash: &Crash| crash.address.wrapping_sub(crashing.crash.address);
        match trial.outcome.crash() {
            Some(crash)
                if crash.site() == crashing.crash.site()
                    && crash.call == crashing.crash.call
                    && (poisoned(&trial.outcome).is_some() || moved_by(crash) == POISON) =>
            {
                if let Some(verdict) =
                    unlike_other_destructors(experiment, crashing, *position, path)?
                {
                    return Ok(Some(verdict));
                }
                return Ok(Some(teach(
                    experiment,
                    crashing,
                    *position,
                    path,
                    "is NULL, and the fault moves with it when it points elsewhere",
                )));
            }
            _ if poisoned(&trial.outcome).is_some() => {
                followed_elsewhere.push((*position, path.clone()))
            }
            _ => {}
        }
    }
    // An abort that the data causes goes with any change that has the data refused sooner.
    let weighs = experiment.weighs_choices();
    if kind == Kind::Abort
        && weighs
        && (!crashing.crash.asserted
            || experiment
                .dependence(&crashing.program, crashing.symptom())?
                .is_some())
    {
        return Ok(None);
    }
    let asserted = |(_, path): &(usize, ArgPath)| {
        crashing.crash.asserted || is_opaque(experiment, crashing, path)
    };
    let suspects = if kind == Kind::Abort {
        suspects.into_iter().filter(asserted).collect()
    } else {
        followed_elsewhere
    };
    // An earlier call that returned had a way with NULL, unless it only kept it.
    let is_decisive =
        |(position, _): &(usize, ArgPath)| !weighs || *position == crashing.position();
    for (position, path) in suspects.into_iter().filter(is_decisive) {
        for _ in 0..ATTEMPTS {
            let Some(variant) =
                with_pointer(experiment.generator, &crashing.program, position, &path)
            else {
                break;
            };
            let outcome = experiment.run(&variant)?.outcome;
            if kind == Kind::Abort && crashing.is_avoided(&variant, &outcome)
                || crashing.is_passed(&variant, &outcome)
            {
                return Ok(Some(teach(
                    experiment,
                    crashing,
                    position,
                    &path,
                    "is NULL, and the fault goes when it is not",
                )));
            }
        }
    }
    Ok(None)
}

/// Callers expect a destructor to take NULL as `free` does, if another in the library does.
fn unlike_other_destructors(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    position: usize,
    path: &ArgPath,
) -> Explanation {
    let (api, call) = (experiment.api, &crashing.program.calls[position]);
    if !path.steps.is_empty() || experiment.facts().freed_by(call.function) != Some(path.argument) {
        return Ok(None);
    }
    let Some(other) = destructor_of_null(experiment)? else {
        return Ok(None);
    };
    let name = experiment.name(call, path);
    let evidence = format!(
        "{name} is NULL, which `{}` takes as `free` does.",
        api[other].name
    );
    experiment.steer_at(call.function, path, Constraint::NonNull, &evidence);
    let text = format!("May {name} be NULL, as with `free`?");
    let question = experiment.ask(text, call, path, Choice::Null, Constraint::NonNull);
    Ok(Some(Verdict::suspect(Reason::Null, evidence, question)))
}

/// A destructor that returns when it is given NULL.
fn destructor_of_null(experiment: &mut Experiment<'_, '_>) -> Result<Option<FunctionId>> {
    let api = experiment.api;
    for function in experiment.generator.callable.clone() {
        if let Some(freed) = experiment.facts().freed_by(function)
            && api[function].signature.params.len() == 1
            && matches!(
                experiment
                    .run(&with_null(api, function, freed))?
                    .outcome
                    .end,
                End::Returned
            )
        {
            return Ok(Some(function));
        }
    }
    Ok(None)
}

fn with_null(api: &Api, function: FunctionId, argument: u8) -> Program {
    let mut program = Program::default();
    append_with(api, &mut program, function, argument, Value::Zero);
    program
}

/// Drops the firm rules against giving NULL to a destructor, which were learned before it was known
/// to be one. Returns those calls, to be [compared](unlike_other_destructors) with the others.
pub fn reopen_destructors(experiment: &mut Experiment<'_, '_>) -> Result<Vec<Program>> {
    let (api, mut calls) = (experiment.api, Vec::new());
    if !experiment.weighs_choices() || destructor_of_null(experiment)?.is_none() {
        return Ok(calls);
    }
    for function in experiment.generator.callable.clone() {
        let Some(freed) = experiment.facts().freed_by(function) else {
            continue;
        };
        let forbids_null = |rule: &Rule| {
            rule.source == Source::Learned
                && rule.place.argument == freed
                && rule.place.steps.is_empty()
                && matches!(rule.constraint, Constraint::NonNull | Constraint::NeedInit)
        };
        if experiment
            .facts()
            .of(function)
            .rules
            .iter()
            .any(forbids_null)
        {
            experiment.facts_mut().retract(api, function, forbids_null);
            calls.push(with_null(api, function, freed));
        }
    }
    Ok(calls)
}

fn is_opaque(experiment: &Experiment<'_, '_>, crashing: &CrashingProgram, path: &ArgPath) -> bool {
    let resource = experiment
        .model()
        .resource_at(crashing.call().function, path);
    resource.name.is_some() || experiment.api[resource.ty].kind == TypeKind::Opaque
}

fn teach(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    position: usize,
    path: &ArgPath,
    finding: &str,
) -> Verdict {
    let call = &crashing.program.calls[position];
    let resource = experiment.model().resource_at(call.function, path);
    let evidence = format!("{} {finding}.", experiment.name(call, path));
    // A list has an end, whatever one function does with its next node.
    let is_own_type = |outer: &(ArgPath, &Value)| {
        outer.0.ty == path.ty && path.is_within(&outer.0) && outer.0 != *path
    };
    if path::all(experiment.api, call)
        .iter()
        .filter(|outer| is_own_type(outer))
        .count()
        > 3
    {
        return Verdict::misuse(Reason::Null, evidence);
    }
    if resource.name.is_some() || experiment.api[resource.ty].kind == TypeKind::Opaque {
        let verdict = experiment.teach(call, path, Constraint::NeedInit, evidence.clone());
        if resource.name.is_none() {
            return verdict;
        }
    }
    experiment.teach(call, path, Constraint::NonNull, evidence)
}
