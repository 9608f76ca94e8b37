//! `$range(0, 4096)`: integers that make a call hang or exhaust memory when they are large.

use callsmith_api::contract::{Amount, Choice, Clause, Constraint, Reason};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::buffer;
use callsmith_model::path::{self, ArgPath, PathStep};
use callsmith_program::Program;
use callsmith_worker::{Listen, Mode, Outcome};

use super::Explanation;
use crate::edit::with_number;
use crate::experiment::{CrashingProgram, Experiment};
use crate::verdict::Verdict;

/// The bound that the rule language gives such integers, by convention.
const BOUND: i128 = 4096;
/// Each suspect that is innocent costs a timeout.
const MOST_SUSPECTS: usize = 12;

pub fn explain(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let api = experiment.api;
    if !is_exhausted(&crashing.trial.outcome) {
        return Ok(None);
    }
    let mut suspects = Vec::new();
    for (position, call) in crashing.program.calls.iter().enumerate().rev() {
        let is_free = |path: &ArgPath| {
            let is_set = |constraint: &Constraint| {
                matches!(constraint, Constraint::Len(_) | Constraint::Int(_))
            };
            let is_data = experiment.weighs_choices()
                && buffer::is_data(experiment.model(), call.function, path);
            !is_data && !experiment.facts().has(call.function, path, is_set)
        };
        let integers = path::integers(api, call)
            .into_iter()
            .filter(|(path, number)| {
                !(1..BOUND).contains(number) && path.width(api) > 1 && is_free(path)
            });
        suspects.extend(integers.map(|(path, number)| (position, path, number)));
    }
    suspects.sort_by_key(|(_, path, number)| {
        (
            matches!(path.steps.last(), Some(PathStep::Item(1..))),
            *number == 0,
        )
    });
    let mut program = crashing.program.clone();
    let mut thresholds = Vec::new();
    for (position, path, number) in suspects.into_iter().take(MOST_SUSPECTS) {
        let few = run_with(experiment, &program, position, &path, 3)?;
        if is_exhausted(&few) {
            // It may be one of two that are large, so it stays small.
            program = with_number(api, &program, position, &path, 3);
            continue;
        }
        // A number that picks one of many commands is no size, since those beyond it do no harm.
        let further = (number + number / 2).clamp(-path.largest(api), path.largest(api));
        if experiment.weighs_choices()
            && number != 0
            && !is_exhausted(&run_with(experiment, &program, position, &path, further)?)
        {
            continue;
        }
        // A magic number on the way to the loop gives the same work for any other value.
        for (round, more) in [40, 200, 4000]
            .into_iter()
            .enumerate()
            .filter(|_| few.ran(crashing.position()))
        {
            let more = run_with(experiment, &program, position, &path, more)?;
            if is_exhausted(&more) && round > 0 {
                break;
            } else if (&few.edges, few.work) != (&more.edges, more.work) {
                return teach(experiment, crashing, &program, position, &path, number);
            }
        }
        // A zero that is taken away may have been a terminator, and then the call ends by faulting.
        let is_cut_short = few.crash().is_some() || !few.ran(crashing.position());
        thresholds.extend((number != 0 || !is_cut_short).then_some((position, path, number)));
    }
    // The work may also jump from none to endless, for every large value alike.
    for (position, path, number) in thresholds {
        if number == 0
            && experiment.weighs_choices()
            && is_exhausted(&experiment.run(&program)?.outcome)
        {
            let call = &crashing.program.calls[position];
            let evidence = format!(
                "The call does not end when {} is 0, and does when it is not.",
                experiment.name(call, &path)
            );
            return conclude(
                experiment,
                crashing,
                (position, &path),
                Constraint::NonZero,
                evidence,
            );
        }
        let other = path.largest(api) - i128::from(number == path.largest(api));
        if number != 0 && is_exhausted(&run_with(experiment, &program, position, &path, other)?) {
            return teach(experiment, crashing, &program, position, &path, number);
        }
    }
    Ok(None)
}

fn teach(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    program: &Program,
    position: usize,
    path: &ArgPath,
    number: i128,
) -> Explanation {
    let wraps = number == 0 || is_exhausted(&run_with(experiment, program, position, path, 0)?);
    let call = &crashing.program.calls[position];
    let effect = match crashing.crash.kind {
        Kind::Timeout => "runs out of time",
        _ => "exhausts memory",
    };
    let also = if wraps && number != 0 { " or 0" } else { "" };
    let evidence = format!(
        "The call {effect} when {} is {number}{also}, and not when it is small.",
        experiment.name(call, path)
    );
    let range = Constraint::Range(
        Amount::Constant(wraps.into()),
        Amount::Constant(BOUND as i64),
    );
    conclude(experiment, crashing, (position, path), range, evidence)
}

/// Where the same number passes on other data, it may be the data that the call fails to bound.
fn conclude(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    (position, path): (usize, &ArgPath),
    constraint: Constraint,
    evidence: String,
) -> Explanation {
    let call = &crashing.program.calls[position];
    if !experiment.weighs_choices() {
        return Ok(Some(experiment.teach(call, path, constraint, evidence)));
    }
    if experiment
        .dependence(&crashing.program, crashing.symptom())?
        .is_none()
    {
        // The bound is only a convention, and must not excuse another fault that lies beyond it.
        experiment.steer_at(call.function, path, constraint.clone(), &evidence);
        let broken = Some(Clause::Function {
            function: call.function,
            place: path.place(),
            constraint,
        });
        return Ok(Some(Verdict {
            broken,
            ..Verdict::misuse(Reason::Domain, evidence)
        }));
    }
    // A zero is the plainest choice, and leaves the data to blame.
    let Some(number) = path
        .read(experiment.api, &call.args)
        .filter(|&number| number != 0)
    else {
        return Ok(None);
    };
    experiment.steer_at(call.function, path, constraint.clone(), &evidence);
    let text = format!(
        "May {} be any number, such as {number}?",
        experiment.name(call, path)
    );
    let question = experiment.ask(text, call, path, Choice::Any, constraint);
    Ok(Some(Verdict::suspect(Reason::Domain, evidence, question)))
}

fn run_with(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    position: usize,
    path: &ArgPath,
    number: i128,
) -> Result<Outcome> {
    let mode = Mode {
        listen: Listen::Operands,
        ..experiment.mode()
    };
    let variant = with_number(experiment.api, program, position, path, number);
    Ok(experiment
        .executor
        .run(experiment.build, &variant, mode)?
        .outcome)
}

fn is_exhausted(outcome: &Outcome) -> bool {
    outcome.crash().is_some_and(|crash| {
        matches!(
            crash.kind,
            Kind::Timeout | Kind::OutOfMemory | Kind::StackOverflow
        )
    })
}
