//! `$frees`, `$taken_by` and `$borrowed`: who owns what, read from the tracked heap.

use std::sync::Arc;

use callsmith_api::contract::{Clause, Constraint};
use callsmith_core::Result;
use callsmith_model::Trace;
use callsmith_model::path::ArgPath;
use callsmith_program::{Call, Link, Origin, Program, Value};

use super::{set_up, success};
use crate::edit::{append_with, prefix};
use crate::experiment::Experiment;

/// Learns what each call of `program` frees, sets up, takes over and lends.
pub fn watch(experiment: &mut Experiment<'_, '_>, program: &Program) -> Result<()> {
    let api = experiment.api;
    let (_, trace) = experiment.trace(program)?;
    for (position, call) in program
        .calls
        .iter()
        .enumerate()
        .filter(|(position, _)| trace.calls[*position].ran)
    {
        let objects: Vec<_> = experiment.model().objects(call).collect();
        for (index, param) in api[call.function].signature.params.iter().enumerate() {
            let (path, pointer) = (
                ArgPath::argument(index, param.ty),
                trace.pointer(position, Origin::Argument(index as u8)),
            );
            // A call that takes other objects too may be removing this one from them.
            if objects.len() == 1
                && objects[0].0 == index as u8
                && trace.is_freed_by(pointer, position)
            {
                let evidence = format!(
                    "{} was freed during the call.",
                    experiment.name(call, &path)
                );
                experiment.teach(call, &path, Constraint::Frees, evidence);
            } else if let Some(ty) = api.target(param.ty).filter(|&ty| {
                experiment.model().data_pointers(ty) > 0 && trace.empties(position, index as u8)
            }) {
                let evidence = format!(
                    "The call freed all that {} held.",
                    experiment.name(call, &path)
                );
                experiment
                    .facts_mut()
                    .retract_makers(api, ty, |maker| maker == call.function);
                experiment.teach(call, &path, Constraint::Frees, evidence);
            }
        }
        set_up::watch(experiment, program, &trace, position)?;
        let fills_in = |index| fills_in(experiment, &trace, position, call, index);
        if trace.pointer(position, Origin::Result).is_some() || (0..call.args.len()).any(fills_in) {
            let mut made = (0..call.args.len()).filter(|&index| fills_in(index));
            let has_stored = made.any(|index| trace.stores_new_block(position, index as u8));
            if trace.status(position).is_none_or(|status| {
                success::has_made(experiment, call.function, status, has_stored)
            }) {
                let generator = &mut *experiment.generator;
                generator
                    .recipes
                    .remember(&generator.model, &mut generator.rng, program, position);
            }
        } else if !objects.is_empty() {
            success::watch(experiment, program, &trace, position)?;
        }
        if !objects.is_empty() {
            destroy_holders(experiment, program, position)?;
        }
    }
    Ok(())
}

/// Whether the call made an object through that argument: it stored a handle, or set up a struct.
fn fills_in(
    experiment: &Experiment<'_, '_>,
    trace: &Trace,
    position: usize,
    call: &Call,
    index: usize,
) -> bool {
    let ty = call.argument_type(experiment.api, index);
    let Some(target) = experiment.api.target(ty) else {
        return false;
    };
    let is_set_up =
        experiment
            .model()
            .is_maker(call.function, &ArgPath::argument(index, ty), target);
    let is_stored = is_set_up || experiment.api.target(target).is_some();
    is_stored && trace.stores_new_block(position, index as u8)
        || is_set_up && experiment.facts().opaque.contains_key(&target)
}

/// Destroys each object that the call at `position` was given, to see what else goes with it.
fn destroy_holders(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    position: usize,
) -> Result<()> {
    let call = Arc::clone(&program.calls[position]);
    let objects: Vec<_> = experiment.model().objects(&call).collect();
    for &(holder, link) in &objects {
        let Some(with) = destroying(experiment, program, position + 1, &call, holder, link) else {
            continue;
        };
        let (_, after) = experiment.trace(&with)?;
        let (last, name) = (
            with.calls.len() - 1,
            &experiment.api[with.calls[with.calls.len() - 1].function].name,
        );
        let (held, result) = (
            after.pointer(position, Origin::Argument(holder)),
            after.pointer(position, Origin::Result),
        );
        if result != held && after.is_freed_by(result, last) {
            experiment.learn(
                Clause::Borrowed(call.function),
                &format!("`{name}` freed the result along with the call's argument."),
            );
        }
        for &(taken, _) in objects
            .iter()
            .filter(|(taken, _)| after.pointer(position, Origin::Argument(*taken)) != held)
        {
            if !after.loses(position, taken, last) {
                continue;
            }
            // It may have been the holder's already, which leaving the call out shows.
            let Some(without) = destroying(experiment, program, position, &call, holder, link)
            else {
                continue;
            };
            let mut pointers = after
                .behind(position, taken)
                .chain(after.pointer(position, Origin::Argument(taken)));
            let (_, before) = experiment.trace(&without)?;
            if !pointers.any(|pointer| before.is_freed_by(Some(pointer), position)) {
                let path = ArgPath::of(experiment.api, &call, taken);
                let taken = experiment.name(&call, &path);
                let evidence =
                    format!("After the call, `{name}` freed {taken} along with argument {holder}.");
                experiment.teach(&call, &path, Constraint::TakenBy(holder), evidence);
            }
        }
    }
    Ok(())
}

/// The first `count` calls of `program`, then one that frees what `call` has as `argument`.
pub fn destroying(
    experiment: &Experiment<'_, '_>,
    program: &Program,
    count: usize,
    call: &Call,
    argument: u8,
    link: &Link,
) -> Option<Program> {
    let model = experiment.model();
    let (function, freed) = model.destructor(
        *model
            .producers
            .consumed(call.function)
            .get(usize::from(argument))?,
    )?;
    let mut variant = prefix(program, count);
    let object = Value::Link(Box::new(Link {
        edit: Value::Zero,
        ..link.clone()
    }));
    append_with(experiment.api, &mut variant, function, freed, object);
    Some(variant)
}
