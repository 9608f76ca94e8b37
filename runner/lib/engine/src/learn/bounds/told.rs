//! The ways in which a call is told where an array ends: a number, a second pointer, or a size
//! that another function gives.

use std::sync::Arc;

use callsmith_api::contract::{Amount, Clause, Constraint, Place, Reason};
use callsmith_core::Result;
use callsmith_model::path::{self, ArgPath, PathStep};
use callsmith_model::{Rule, names};
use callsmith_program::{Call, Program, Value};

use super::{Array, Overrun};
use crate::edit::{prefix, with_number, with_value};
use crate::executor::Build;
use crate::experiment::Experiment;
use crate::generate::free_id;
use crate::learn::{Explanation, lengths};
use crate::verdict::Verdict;

/// How much longer an array is made, to see whether the work grows with it.
pub(super) const MORE: i128 = 40;

/// Learns that `number` is the length of `array`. A length inside a struct is likely to hold for
/// every function that takes the struct.
pub(super) fn teach_length(
    experiment: &mut Experiment<'_, '_>,
    call: &Call,
    number: &ArgPath,
    array: &ArgPath,
    evidence: String,
) -> Verdict {
    let producers = &experiment.model().producers;
    let is_inside =
        array.argument == number.argument && array.steps.len() == 2 && number.steps.len() == 2;
    let resource = producers
        .consumed(call.function)
        .get(usize::from(number.argument));
    let mut others = Vec::new();
    if let Some(&resource) =
        resource.filter(|_| is_inside && experiment.model().conventions.encapsulated)
    {
        for &function in producers
            .consumers(resource)
            .iter()
            .filter(|&&other| other != call.function)
        {
            let arguments = producers.consumed(function).iter().zip(0..);
            others.extend(arguments.filter(|(other, _)| **other == resource).map(
                |(_, argument)| Clause::Function {
                    function,
                    place: Place {
                        argument,
                        ..number.place()
                    },
                    constraint: Constraint::Len(Place {
                        argument,
                        ..array.place()
                    }),
                },
            ));
        }
    }
    for clause in others
        .into_iter()
        .filter(|_| experiment.is_nameable(call.function, number))
        .collect::<Vec<_>>()
    {
        experiment.steer(clause, &evidence);
    }
    // A length that an earlier call was given a pointer to holds whatever that call left there.
    if matches!(number.steps[..], [PathStep::Item(_)]) && experiment.weighs_choices() {
        let pointer = ArgPath::of(experiment.api, call, number.argument);
        experiment.steer_at(call.function, &pointer, Constraint::Fresh, &evidence);
    }
    experiment.teach(call, number, Constraint::Len(array.place()), evidence)
}

/// Tries the two plainest ways to tell a call where an array ends: the number that is named as its
/// length, and a second pointer of its type.
pub(super) fn untrue_length(
    experiment: &mut Experiment<'_, '_>,
    overrun: &Overrun<'_>,
) -> Explanation {
    let Overrun {
        array, name, near, ..
    } = overrun;
    let (api, call) = (experiment.api, &near.calls[array.position]);
    if let Some(rule) = experiment
        .facts()
        .measure(call.function, &array.path)
        .cloned()
    {
        return shorter_than_computed(experiment, overrun, &rule);
    }
    let count = array.count(experiment, near) as i128;
    if let Some(number) = names::length_of(api, call, &array.path)
        && number
            .read(api, &call.args)
            .is_some_and(|said| !(0..=count).contains(&said))
        && count > 0
        && !array.overflows(
            experiment,
            &mut with_number(api, near, array.position, &number, count),
        )?
    {
        let number_name = names::spelled(api, call, &number);
        let evidence =
            format!("The call overruns {name} only when `{number_name}` exceeds its length.");
        return Ok(Some(teach_length(
            experiment,
            call,
            &number,
            &array.path,
            evidence,
        )));
    }
    let is_beside = |other: &ArgPath| {
        let is_field_too = other.argument == array.path.argument
            && other.steps.split_last().map(|(_, outer)| outer)
                == array.path.steps.split_last().map(|(_, outer)| outer);
        api.target(other.ty) == api.target(array.path.ty)
            && *other != array.path
            && (other.steps.is_empty() || is_field_too)
    };
    for (end, _) in path::all(api, call)
        .into_iter()
        .filter(|(other, _)| is_beside(other))
    {
        // Objects are numbered, and the one that is replaced may come first.
        let mut variant = with_value(near, array.position, &end, Value::Zero);
        let without = experiment.run(&variant)?.outcome;
        let Some(value) = path::end_of(api, &variant.calls[array.position], &array.path) else {
            continue;
        };
        end.set(&mut variant.call_mut(array.position).args, value);
        let with = experiment.run(&variant)?.outcome;
        if with.crash().is_none()
            && with.ran(variant.calls.len() - 1)
            && (without.crash().is_some() || with.edges != without.edges)
            && experiment
                .run(&array.resized(experiment, &variant, count as usize + MORE as usize))?
                .outcome
                .crash()
                .is_none()
        {
            let end_name = names::spelled(api, call, &end);
            let evidence =
                format!("The call keeps within {name} when `{end_name}` points to its end.");
            return Ok(Some(experiment.teach(
                call,
                &end,
                Constraint::EndOf(array.path.place()),
                evidence,
            )));
        }
    }
    Ok(None)
}

/// Where a rule names a function of an object as the size, only a run can tell what that gives.
fn shorter_than_computed(
    experiment: &mut Experiment<'_, '_>,
    overrun: &Overrun<'_>,
    rule: &Rule,
) -> Explanation {
    let (api, array, program) = (experiment.api, &overrun.array, &overrun.crashing.program);
    let (Constraint::ArrayLen(amount), call) = (&rule.constraint, &program.calls[array.position])
    else {
        return Ok(None);
    };
    for (function, arguments) in lengths::calls_in(amount) {
        let value = |argument: &Amount| match argument {
            Amount::Constant(number) => Some(Value::Scalar(*number as u64)),
            Amount::Value(place) if place.steps.is_empty() => {
                call.args.get(usize::from(place.argument)).cloned()
            }
            Amount::Len(place) if place.steps.is_empty() => {
                let index = usize::from(place.argument);
                let count = ArgPath::of(api, call, index).count(api, &call.args[index]);
                count.map(|count| Value::Scalar(count as u64))
            }
            _ => None,
        };
        let (Some(args), mut asking) = (
            arguments.iter().map(value).collect(),
            prefix(program, array.position),
        ) else {
            continue;
        };
        let id = free_id(&asking.calls);
        asking.calls.push(Arc::new(Call {
            id,
            function,
            args,
            variadic: Vec::new(),
        }));
        if let Some(size) = experiment.trace(&asking)?.1.status(array.position) {
            experiment.generator.model.sizes.raise(function, size);
            if size > array.count(experiment, program) as i64
                || !experiment.generator.is_valid(program)
            {
                let evidence = format!(
                    "{} is too short for the {size} that `{}` gives.",
                    overrun.name, api[function].name
                );
                return Ok(Some(Verdict::misuse(Reason::Extent, evidence)));
            }
        }
    }
    Ok(None)
}

/// Whether the call works through as many elements as `number` says, as against picking one.
pub(super) fn is_loop(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    array: &Array,
    number: &ArgPath,
) -> Result<bool> {
    let (api, fast) = (experiment.api, &mut experiment.on(Build::Fast));
    let long = array.resized(fast, program, 2 * MORE as usize);
    let [few, many] = [2, MORE].map(|count| with_number(api, &long, array.position, number, count));
    let mut overruns_in_libc = |variant: &Program| {
        let outcome = fast.run(&array.resized(fast, variant, 8))?.outcome;
        Ok::<_, callsmith_core::Error>(outcome.crash().is_some_and(|crash| crash.outside))
    };
    let is_copy = overruns_in_libc(&many)? && !overruns_in_libc(&few)?;
    Ok(is_copy || fast.run(&few)?.outcome.edges != fast.run(&many)?.outcome.edges)
}
