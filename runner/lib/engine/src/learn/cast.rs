//! `$cast_from`: what a `void *` really points to, and bytes that the library takes for pointers.

use callsmith_api::contract::{Constraint, Reason};
use callsmith_api::model::TypeId;
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::Rule;
use callsmith_model::path::{self, ArgPath};
use callsmith_program::{Object, Program, Value};
use callsmith_worker::Outcome;

use super::Explanation;
use crate::edit::{with_number, with_pointer, with_value};
use crate::experiment::{CrashingProgram, Experiment, POISON, poisoned};
use crate::verdict::Verdict;

const WORD: usize = 8;
const MOST_WORDS: usize = 32;

fn is_untyped(experiment: &Experiment<'_, '_>, path: &ArgPath, value: &Value) -> bool {
    experiment.api.target(path.ty) == Some(TypeId::VOID) && matches!(value, Value::Object(_))
}

/// Learns that a `void *` is read as bytes: it is followed, and no word in it is.
pub fn watch(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    outcome: &Outcome,
) -> Result<()> {
    for (position, call) in program
        .calls
        .iter()
        .enumerate()
        .filter(|(position, _)| outcome.ran(*position))
    {
        for (path, value) in path::all(experiment.api, call) {
            let is_known =
                |known: &Constraint| matches!(known, Constraint::CastFrom(_) | Constraint::Opaque);
            let is_open = experiment.api.target(path.ty) == Some(TypeId::VOID)
                && !experiment.facts().has(call.function, &path, is_known);
            if !is_open || path::bytes(value).is_none() && !experiment.generator.policy.improvises {
                continue;
            }
            let mut follows = |value| {
                Ok::<_, callsmith_core::Error>(
                    poisoned(
                        &experiment
                            .run(&with_value(program, position, &path, value))?
                            .outcome,
                    )
                    .is_some(),
                )
            };
            let words = Object {
                element: TypeId::U8,
                items: Value::Bytes(POISON.to_le_bytes().repeat(MOST_WORDS)),
            };
            if follows(Value::Scalar(POISON))? && !follows(Value::Object(Box::new(words)))? {
                let evidence = format!(
                    "{} is followed, and nothing behind it is taken for a pointer.",
                    experiment.name(call, &path)
                );
                experiment.teach(call, &path, Constraint::CastFrom(TypeId::I8), evidence);
            }
        }
    }
    Ok(())
}

/// A wild access is the caller's doing if the program made up its address.
pub fn explain(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let api = experiment.api;
    if !matches!(
        crashing.crash.kind,
        Kind::Segv | Kind::NullDereference | Kind::InvalidFree
    ) {
        return Ok(None);
    }
    let is_followed = |experiment: &mut Experiment<'_, '_>, variant: &Program| {
        Ok::<_, callsmith_core::Error>(poisoned(&experiment.run(variant)?.outcome).is_some())
    };
    // A handle may also travel as a pointer to bytes, though not with a length.
    let is_bytes = |path: &ArgPath, value: &Value| {
        matches!(value, Value::Object(_)) && api.target(path.ty) == Some(TypeId::U8)
    };
    for (position, path) in crashing.parts(api, |path, value| {
        is_untyped(experiment, path, value) || is_bytes(path, value)
    }) {
        let call = &crashing.program.calls[position];
        if api.target(path.ty) != Some(TypeId::VOID)
            && (!experiment.weighs_choices()
                || experiment.facts().measure(call.function, &path).is_some())
        {
            continue;
        }
        let bytes = path.get(&call.args).and_then(path::bytes);
        let mut is_forged = false;
        for at in
            (0..bytes.map_or(0, |bytes| bytes.len() / WORD).min(MOST_WORDS)).map(|word| word * WORD)
        {
            let mut variant = crashing.program.clone();
            if let Some(bytes) = path
                .get_mut(&mut variant.call_mut(position).args)
                .and_then(path::bytes_mut)
            {
                bytes[at..at + WORD].copy_from_slice(&POISON.to_le_bytes());
            }
            is_forged = is_forged || is_followed(experiment, &variant)?;
        }
        if is_forged {
            let name = experiment.name(call, &path);
            let evidence =
                format!("{name} points to made-up bytes, in which the library expects a pointer.");
            let is_of_bytes = |rule: &Rule| {
                path.is_at(&rule.place)
                    && matches!(
                        rule.constraint,
                        Constraint::CastFrom(_) | Constraint::ArrayLen(_)
                    )
            };
            experiment
                .facts_mut()
                .retract(api, call.function, is_of_bytes);
            let model = experiment.model();
            if model
                .producers
                .is_made(model.resource_at(call.function, &path))
            {
                experiment.steer_at(call.function, &path, Constraint::Opaque, &evidence);
            }
            return Ok(Some(Verdict::misuse(Reason::Type, evidence)));
        }
    }
    for (position, path) in crashing.parts(api, |path, value| {
        api.is_plain(path.ty) && api[path.ty].size == WORD && !matches!(value, Value::Link(_))
    }) {
        if is_followed(
            experiment,
            &with_number(api, &crashing.program, position, &path, POISON.into()),
        )? {
            return Ok(Some(Verdict::misuse(
                Reason::Type,
                format!(
                    "{} is a made-up number, which the library takes for a pointer.",
                    experiment.name(&crashing.program.calls[position], &path)
                ),
            )));
        }
    }
    // The wrong member of a union, or a struct of the wrong type behind a `void *`.
    let is_guess = |path: &ArgPath, value: &Value| {
        is_untyped(experiment, path, value) && path::bytes(value).is_none()
            || matches!(value, Value::Member(..)) && holds_pointer(experiment, path.ty)
    };
    let guess = crashing
        .parts(api, is_guess)
        .into_iter()
        .find(|(position, path)| {
            !experiment
                .facts()
                .has(crashing.program.calls[*position].function, path, |known| {
                    matches!(known, Constraint::Member(_))
                        || matches!(known, Constraint::CastFrom(ty) if !api.is_plain(*ty))
                })
        });
    for (position, path) in guess.into_iter() {
        for _ in 0..8 {
            let Some(variant) =
                with_pointer(experiment.generator, &crashing.program, position, &path)
            else {
                break;
            };
            if crashing.is_passed(&variant, &experiment.run(&variant)?.outcome) {
                return Ok(Some(Verdict::misuse(
                    Reason::Type,
                    format!(
                        "{} holds another type than the library reads from it.",
                        experiment.name(&crashing.program.calls[position], &path)
                    ),
                )));
            }
        }
    }
    Ok(None)
}

fn holds_pointer(experiment: &Experiment<'_, '_>, ty: TypeId) -> bool {
    experiment.api.fields(ty).iter().any(|field| {
        experiment.api.target(field.slot.ty).is_some() || holds_pointer(experiment, field.slot.ty)
    })
}
