//! Takes parameter names as a first guess at which length goes with which buffer, and measures
//! the functions that written rules name as sizes.

use std::sync::Arc;

use callsmith_api::contract::{Amount, Constraint};
use callsmith_api::model::{FunctionId, TypeId};
use callsmith_core::Result;
use callsmith_model::path::ArgPath;
use callsmith_model::{Source, names};
use callsmith_program::{Call, CallId, Program, Value};

use super::bounds::Array;
use crate::edit::{MOST_FOLLOWED_BYTES, with_number};
use crate::experiment::Experiment;

/// Up to this argument, a function that gives a size is measured for every one.
const TABULATED: i64 = 256;
/// How far a length is overstated to confirm it.
const EXCESS: i128 = 64;

/// A string with a terminator never shows that a call keeps within its length, so that would not
/// be learned from crashes.
pub fn guess(experiment: &mut Experiment<'_, '_>) {
    let api = experiment.api;
    for function in experiment.generator.callable.clone() {
        let params = &api[function].signature.params;
        let path = |index: usize| ArgPath::argument(index, params[index].ty);
        for array in (0..params.len()).map(path) {
            let holds_bytes = api.target(array.ty).is_some_and(|element| match element {
                TypeId::VOID => array.is_read_only(api),
                _ => api.is_integer(element) && api[element].size == 1,
            });
            if holds_bytes
                && !experiment
                    .model()
                    .resource_at(function, &array)
                    .is_object(api)
                && experiment.facts().measure(function, &array).is_none()
                && let Some(number) = names::length_parameter(api, function, array.argument.into())
            {
                let evidence = format!(
                    "`{}` is named as the length of `{}`.",
                    params[number].name,
                    params[usize::from(array.argument)].name
                );
                experiment.steer_at(
                    function,
                    &path(number),
                    Constraint::Len(array.place()),
                    &evidence,
                );
            }
        }
    }
}

/// Makes a guess firm once a call that passes overruns its buffer if the length is overstated.
pub fn watch(experiment: &mut Experiment<'_, '_>, program: &Program) -> Result<()> {
    let api = experiment.api;
    for (position, call) in program.calls.iter().enumerate() {
        let argument = |index: u8| ArgPath::of(api, call, index);
        for rule in experiment.facts().of(call.function).rules.clone().iter() {
            if let (Constraint::Len(array), Source::Tentative) = (&rule.constraint, rule.source)
                && array.steps.is_empty()
                && rule.place.steps.is_empty()
                && let (number, path) = (argument(rule.place.argument), argument(array.argument))
                && let Some(count) = number.read(api, &call.args)
                && let array = (Array { position, path })
                && array.overflows(
                    experiment,
                    &mut with_number(api, program, position, &number, count + EXCESS),
                )?
                && !array.overflows(experiment, &mut program.clone())?
            {
                let evidence = format!(
                    "The call overruns {} only when `{}` exceeds its length.",
                    experiment.name(call, &array.path),
                    names::spelled(api, call, &number)
                );
                experiment.teach(call, &number, rule.constraint.clone(), evidence);
            }
        }
    }
    Ok(())
}

/// The calls in an amount, each with its arguments.
pub fn calls_in(amount: &Amount) -> Vec<(FunctionId, &[Amount])> {
    match amount {
        Amount::Call(function, arguments) => vec![(*function, arguments)],
        Amount::Sum(parts) | Amount::Product(parts) => parts.iter().flat_map(calls_in).collect(),
        _ => Vec::new(),
    }
}

/// Measures each function of one integer that a rule names as a size.
pub fn tabulate(experiment: &mut Experiment<'_, '_>) -> Result<()> {
    let api = experiment.api;
    let amounts = (experiment.facts().all_rules()).filter_map(|rule| match &rule.constraint {
        Constraint::ArrayLen(amount) | Constraint::Range(_, amount) => Some(amount),
        _ => None,
    });
    let mut functions: Vec<_> = amounts
        .flat_map(calls_in)
        .map(|(function, _)| function)
        .collect();
    functions.retain(|&function| matches!(&api[function].signature.params[..], [only] if api.is_integer(only.ty)));
    functions.sort();
    functions.dedup();
    let larger = std::iter::successors(Some(2 * TABULATED), |number| Some(2 * number));
    let arguments =
        (0..=TABULATED).chain(larger.take_while(|&number| number <= MOST_FOLLOWED_BYTES as i64));
    for function in functions {
        for argument in arguments.clone() {
            let call = Call {
                id: CallId(0),
                function,
                args: vec![Value::Scalar(argument as u64)],
                variadic: Vec::new(),
            };
            let program = Program {
                calls: vec![Arc::new(call)],
                world: Vec::new(),
            };
            if let Some(size) = experiment.trace(&program)?.1.status(0) {
                experiment
                    .generator
                    .model
                    .sizes
                    .tabulate(function, argument, size);
            }
        }
    }
    Ok(())
}
