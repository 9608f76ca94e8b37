//! `$init_with`: the calls that set up a struct which the caller provides.

use callsmith_api::contract::{Clause, Constraint};
use callsmith_api::model::{FunctionId, TypeId};
use callsmith_core::Result;
use callsmith_model::path::ArgPath;
use callsmith_model::{Model, Resource, Trace};
use callsmith_program::{Object, Program, Value};

use super::made::opaque;
use crate::edit::{append_with, with_value};
use crate::experiment::{Experiment, POISON};
use crate::generate::object;

const ATTEMPTS: usize = 12;

/// The parameters through which `function` may set up a struct.
fn candidates(model: &Model<'_>, function: FunctionId) -> Vec<(ArgPath, TypeId)> {
    let params = model.api[function].signature.params.iter().enumerate();
    let paths = params.map(|(index, param)| ArgPath::argument(index, param.ty));
    let writable = paths.filter(|path| !path.is_read_only(model.api));
    let targets =
        writable.filter_map(|path| model.api.target(path.ty).map(|target| (path, target)));
    targets
        .filter(|(_, target)| model.data_pointers(*target) > 0)
        .collect()
}

/// Looks for initialisers before any other call is made, which spares a crash for each function
/// that would be given a struct that nothing has set up.
pub fn survey(experiment: &mut Experiment<'_, '_>) -> Result<()> {
    let api = experiment.api;
    // An initialiser may itself need a struct that another has set up.
    for function in [
        experiment.generator.callable.clone(),
        experiment.generator.callable.clone(),
    ]
    .concat()
    {
        for (path, ty) in candidates(experiment.model(), function) {
            let is_made = experiment
                .model()
                .producers
                .is_made(Resource::pointer_to(ty));
            for attempt in 0..ATTEMPTS {
                if !is_made && !experiment.model().is_maker(function, &path, ty) {
                    let mut program = Program::default();
                    match attempt {
                        0 => append_with(api, &mut program, function, path.argument, Value::Zero),
                        _ => program = experiment.generator.program(function),
                    }
                    overwrites(experiment, &program, program.calls.len() - 1, &path, ty)?;
                }
            }
        }
    }
    Ok(())
}

/// Looks at each of the caller's structs that the call at `position` was given.
pub fn watch(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    trace: &Trace,
    position: usize,
) -> Result<()> {
    let call = &program.calls[position];
    for (path, ty) in candidates(experiment.model(), call.function) {
        if experiment
            .model()
            .producers
            .is_made(Resource::pointer_to(ty))
        {
            continue;
        }
        let is_new = matches!(path.get(&call.args), Some(Value::Object(_)))
            && trace.calls.last().is_some_and(|last| last.ran);
        let is_known = experiment.model().is_maker(call.function, &path, ty)
            || overwrites(experiment, program, position, &path, ty)?;
        // Where some call sets a struct up from nothing, one that merely copes with zeros does not count.
        if !is_known
            && is_new
            && trace.stores_new_block(position, path.argument)
            && !experiment.facts().opaque.contains_key(&ty)
            && let cleared = with_value(
                program,
                position,
                &path,
                object(ty, Value::List(vec![Value::Zero])),
            )
            && experiment
                .trace(&cleared)?
                .1
                .stores_new_block(position, path.argument)
        {
            let evidence = format!(
                "The call stored a new heap block in {}, which held only zeros.",
                experiment.name(call, &path)
            );
            experiment.learn(
                Clause::InitWith {
                    ty,
                    pointer: true,
                    function: call.function,
                    argument: path.argument,
                },
                &evidence,
            );
        }
    }
    Ok(())
}

/// Learns, and returns, whether the call leaves nothing of what the struct held before.
fn overwrites(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    position: usize,
    path: &ArgPath,
    ty: TypeId,
) -> Result<bool> {
    let (call, size) = (&program.calls[position], experiment.api[ty].size);
    let rubbish = Object {
        element: TypeId::U8,
        items: Value::Bytes(
            POISON
                .to_le_bytes()
                .into_iter()
                .cycle()
                .take(size)
                .collect(),
        ),
    };
    let (outcome, trace) = experiment.trace(&with_value(
        program,
        position,
        path,
        Value::Object(Box::new(rubbish)),
    ))?;
    let words: Vec<u64> = trace.behind(position, path.argument).collect();
    let is_overwritten = !words.is_empty()
        && !words.contains(&POISON)
        && outcome
            .crash()
            .is_none_or(|crash| usize::from(crash.call) > position);
    // A destructor may clear the struct too.
    let is_overwritten = is_overwritten
        && !experiment
            .facts()
            .has(call.function, path, |known| *known == Constraint::Frees);
    if is_overwritten {
        if !experiment.facts().opaque.contains_key(&ty) {
            let api = experiment.api;
            experiment.facts_mut().retract_makers(api, ty, |_| true);
        }
        let evidence = format!(
            "The call overwrites all of {} without reading it.",
            experiment.name(call, path)
        );
        experiment.learn(
            Clause::InitWith {
                ty,
                pointer: true,
                function: call.function,
                argument: path.argument,
            },
            &evidence,
        );
        // A pointer and its count are a view, which a caller may just as well fill in.
        match experiment.model().data_pointers(ty) {
            1 => experiment.steer(opaque(ty), &evidence),
            _ => experiment.learn(opaque(ty), &evidence),
        };
    }
    Ok(is_overwritten)
}
