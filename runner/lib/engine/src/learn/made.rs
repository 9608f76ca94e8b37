//! `$opaque` and `$not_from`: objects that the program must take from the library, and from the
//! right part of it.

use callsmith_api::contract::{Clause, Constraint, Place, Reason};
use callsmith_api::model::{FunctionId, TypeId, TypeKind};
use callsmith_core::Result;
use callsmith_model::path::{ArgPath, PathStep};
use callsmith_model::{Need, Resource, Rule};
use callsmith_program::{Link, Program, Value};
use callsmith_worker::Outcome;

use super::Explanation;
use super::bounds::Array;
use crate::edit::{prefix, with_made, with_new_object, with_value};
use crate::experiment::{CrashingProgram, Experiment};
use crate::verdict::Verdict;

const ATTEMPTS: usize = 4;

/// `type T = $opaque`
pub fn opaque(ty: TypeId) -> Clause {
    Clause::Type {
        ty,
        pointer: false,
        place: Place {
            argument: 0,
            steps: Default::default(),
        },
        constraint: Constraint::Opaque,
    }
}

/// Whether `test` holds for a variant in which the library supplies the value at `path`.
fn with_librarys(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    (position, path): (usize, &ArgPath),
    test: fn(&CrashingProgram, &Program, &Outcome) -> bool,
) -> Result<bool> {
    for _ in 0..ATTEMPTS {
        let Some(variant) = with_made(experiment.generator, &crashing.program, position, path)
        else {
            break;
        };
        if test(crashing, &variant, &experiment.run(&variant)?.outcome) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A struct that is too short on its own, and long enough when the library makes it.
pub fn head_of_larger(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    array: &Array,
) -> Explanation {
    let call = &crashing.program.calls[array.position];
    let resource = experiment.model().resource_at(call.function, &array.path);
    let survives = |crashing: &CrashingProgram, variant: &Program, outcome: &Outcome| {
        crashing.is_avoided(variant, outcome)
            && outcome
                .crash()
                .is_none_or(|crash| !crash.kind.is_memory_fault())
    };
    if !(matches!(
        experiment.api[resource.ty].kind,
        TypeKind::Struct(_) | TypeKind::Union(_)
    ) && resource.pointer
        && experiment.model().producers.is_made(resource)
        && with_librarys(
            experiment,
            crashing,
            (array.position, &array.path),
            survives,
        )?)
    {
        return Ok(None);
    }
    let evidence = format!(
        "The call reaches outside the struct at {}, and stays within one that the library made.",
        experiment.name(call, &array.path)
    );
    experiment.learn(opaque(resource.ty), &evidence);
    Ok(Some(Verdict::misuse(Reason::MadeUp, evidence)))
}

/// Faults that the size of an object shows to be the caller's.
pub fn explain(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    if let Some((array, false)) = Array::at_fault(experiment, &crashing.program, &crashing.trial)
        && let Some(verdict) = head_of_larger(experiment, crashing, &array)?
    {
        return Ok(Some(verdict));
    }
    wrong_handle(experiment, crashing)
}

/// A struct that the program edited or made up, where the library's own gets past the fault by
/// the same path.
pub fn fabricated(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let api = experiment.api;
    let is_edit = |path: &ArgPath, _: &Value| {
        path.edited
            && matches!(
                path.steps[..],
                [PathStep::Item(0), PathStep::Field(_)] | [PathStep::Field(_)]
            )
    };
    for (position, path) in crashing.parts(api, is_edit) {
        let call = &crashing.program.calls[position];
        let variant = with_value(&crashing.program, position, &path, Value::Zero);
        let is_buffer = |rule: &Rule| {
            rule.measured()
                .is_some_and(|array| path.is_at(array) || path.is_at(&rule.place))
        };
        if !experiment
            .facts()
            .of(call.function)
            .rules
            .iter()
            .any(is_buffer)
            && crashing.is_passed(&variant, &experiment.run(&variant)?.outcome)
        {
            let name = experiment.name(call, &path);
            let evidence =
                format!("The program overwrote {name}, and the fault goes when it does not.");
            return Ok(Some(Verdict::misuse(Reason::MadeUp, evidence)));
        }
    }
    let is_made_up = |path: &ArgPath, value: &Value| {
        matches!(value, Value::Object(_) | Value::List(_))
            && Resource::of(api, path.ty).is_object(api)
            && path.steps.len() < 3
    };
    for (position, path) in crashing.parts(api, is_made_up) {
        let (model, call, resource) = (
            experiment.model(),
            &crashing.program.calls[position],
            Resource::of(api, path.ty),
        );
        let whole = api.target(call.argument_type(api, path.argument.into()));
        let is_to_be_set_up =
            whole.is_some_and(|ty| model.makes_through(call.function, path.argument, ty));
        let is_managed =
            model.producers.is_made(resource) || model.facts.makers.contains_key(&resource.ty);
        if is_managed
            && !is_to_be_set_up
            && with_librarys(
                experiment,
                crashing,
                (position, &path),
                CrashingProgram::is_passed,
            )?
        {
            let name = experiment.name(call, &path);
            let evidence =
                format!("{name} is made up, and the fault goes when the library makes it.");
            return Ok(Some(Verdict::misuse(Reason::MadeUp, evidence)));
        }
    }
    Ok(None)
}

/// The function that `link` comes from, and the size of the block that it leads to.
fn origin_of(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    link: &Link,
) -> Result<Option<(FunctionId, Option<u64>)>> {
    let Some(position) = program.position(link.call) else {
        return Ok(None);
    };
    let (_, trace) = experiment.trace(&prefix(program, position + 1))?;
    let block = trace
        .linked(program, link)
        .and_then(|pointer| trace.block(pointer));
    Ok(Some((
        program.calls[position].function,
        block.map(|block| block.size),
    )))
}

/// One name for `void *` may serve several types, whose blocks differ in size.
fn wrong_handle(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let (api, program) = (experiment.api, &crashing.program);
    if experiment.weighs_choices()
        && experiment
            .dependence(program, crashing.symptom())?
            .is_some_and(|data| !data.is_in(crashing.position()))
    {
        return Ok(None);
    }
    for (position, path) in crashing.parts(api, |path, _| path.steps.is_empty()) {
        let call = &program.calls[position];
        let is_handle = experiment
            .model()
            .resource_at(call.function, &path)
            .name
            .is_some();
        let (true, Value::Link(link)) = (is_handle, &call.args[usize::from(path.argument)]) else {
            continue;
        };
        let Some((supplier, size)) = origin_of(experiment, program, link)? else {
            continue;
        };
        for _ in 0..2 * ATTEMPTS {
            if let Some((variant, other)) =
                with_new_object(experiment.generator, program, (position, &path), Need::Made)
                && let outcome = experiment.run(&variant)?.outcome
                && crashing.is_avoided(&variant, &outcome)
                && outcome.crash().is_none()
                && origin_of(experiment, &variant, &other)?
                    .is_some_and(|origin| origin.0 != supplier && origin.1 != size)
            {
                let (name, from) = (experiment.name(call, &path), &api[supplier].name);
                let evidence =
                    format!("{name} is a handle from `{from}`, which is of another type.");
                experiment.steer_at(
                    call.function,
                    &path,
                    Constraint::NotFrom(supplier),
                    &evidence,
                );
                return Ok(Some(Verdict::misuse(Reason::Variant, evidence)));
            }
        }
    }
    Ok(None)
}
