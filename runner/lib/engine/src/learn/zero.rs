//! `$non_zero`: divisors, and counts of arrays that must not be empty.

use callsmith_api::contract::{Amount, Choice, Constraint, Reason};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::buffer;
use callsmith_model::path::{self, ArgPath};
use callsmith_program::Value;

use super::Explanation;
use crate::edit::{Fill, prefix, resize, with_followed_number, with_number};

use crate::experiment::{CrashingProgram, Experiment};
use crate::repair;
use crate::verdict::Verdict;

pub fn explain(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let api = experiment.api;
    if crashing.crash.kind == Kind::DivisionByZero {
        for (position, call) in crashing.program.calls.iter().enumerate().rev() {
            for path in zeros(experiment, crashing, position)? {
                // Two values, since `a - b` is a divisor that any change to `a` mends.
                let mut passed = 0;
                for number in [1, 7] {
                    let variant = with_followed_number(
                        experiment.generator,
                        &crashing.program,
                        (position, &path),
                        number,
                    );
                    passed += usize::from(
                        crashing.is_passed(&variant, &experiment.run(&variant)?.outcome),
                    );
                }
                if passed > 0
                    && !steers_earlier_call(experiment, crashing, position, &path)?
                    && !depends_on_others(experiment, crashing, position, &path)?
                {
                    let evidence = format!(
                        "{} is a divisor and is 0; the same path is safe when it is not.",
                        experiment.name(call, &path)
                    );
                    return Ok(Some(experiment.teach(
                        call,
                        &path,
                        Constraint::NonZero,
                        evidence,
                    )));
                }
            }
        }
    }
    if !matches!(crashing.crash.kind, Kind::HeapBufferOverflow | Kind::Segv) {
        return Ok(None);
    }
    let weighs = experiment.weighs_choices();
    let is_empty = |path: &ArgPath, value: &_| {
        // Any parser may be handed no bytes at all.
        let is_input = weighs
            && path
                .element(api, value)
                .is_some_and(|element| api[element].size == 1);
        path.is_resizable(api, value) && path.count(api, value) == Some(0) && !is_input
    };
    for (position, path) in crashing.parts(api, is_empty) {
        let call = &crashing.program.calls[position];
        let mut variant = crashing.program.clone();
        repair::edit(
            experiment.generator,
            &mut variant,
            position,
            |_, _, call| {
                if let Some(value) = path.get_mut(&mut call.args) {
                    resize(api, &path, value, 1, Fill::Repeat);
                }
            },
        );
        if experiment.facts().measure(call.function, &path).is_some()
            && experiment.run(&variant)?.outcome.crash().is_none()
        {
            let name = experiment.name(call, &path);
            let evidence = format!("{name} is empty, and the fault goes with one element.");
            let filled = Constraint::ArrayLen(Amount::Constant(1));
            experiment.steer_at(call.function, &path, filled.clone(), &evidence);
            let question = experiment.ask(
                format!("May {name} be empty?"),
                call,
                &path,
                Choice::Any,
                filled,
            );
            return Ok(Some(Verdict::suspect(Reason::Extent, evidence, question)));
        }
    }
    Ok(None)
}

/// The integers of a call that are 0, or come from an earlier call and do what 0 does.
fn zeros(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    position: usize,
) -> Result<Vec<ArgPath>> {
    let (api, call) = (experiment.api, &crashing.program.calls[position]);
    let written = path::integers(api, call).into_iter();
    let mut zeros: Vec<_> = written
        .filter_map(|(path, number)| (number == 0).then_some(path))
        .collect();
    // Samples are data, and so is the length of what is parsed.
    zeros.retain(|path| {
        !(experiment.weighs_choices() && buffer::is_data(experiment.model(), call.function, path))
    });
    for (path, value) in path::all(api, call) {
        if matches!(value, Value::Link(_)) && api.is_integer(path.ty) {
            let variant = with_number(api, &crashing.program, position, &path, 0);
            if crashing.recurs(&variant, &experiment.run(&variant)?.outcome) {
                zeros.push(path);
            }
        }
    }
    Ok(zeros)
}

/// An earlier call that keeps a divisor goes the same way with any. If it does not, the zero only
/// picks something, such as an entry to remove.
fn steers_earlier_call(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    position: usize,
    path: &ArgPath,
) -> Result<bool> {
    if position == crashing.position() || !experiment.weighs_choices() {
        return Ok(false);
    }
    let with_zero = prefix(&crashing.program, position + 1);
    let with_seven = with_number(experiment.api, &with_zero, position, path, 7);

    let ((zero, zero_trace), (seven, seven_trace)) = (
        experiment.trace(&with_zero)?,
        experiment.trace(&with_seven)?,
    );
    Ok(zero.edges != seven.edges || zero_trace.status(position) != seven_trace.status(position))
}

/// Whether the divisor is a sum or difference: then a change to another zero mends it too, and
/// the two together bring it back.
fn depends_on_others(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    position: usize,
    path: &ArgPath,
) -> Result<bool> {
    let api = experiment.api;
    let mended = with_number(api, &crashing.program, position, path, 1);
    let zeros = path::integers(api, &crashing.program.calls[position])
        .into_iter()
        .filter(|(other, number)| *number == 0 && other != path);
    for (other, _) in zeros.take(8) {
        for number in [1, -1] {
            let variant = with_number(api, &mended, position, &other, number);
            if crashing.recurs(&variant, &experiment.run(&variant)?.outcome) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
