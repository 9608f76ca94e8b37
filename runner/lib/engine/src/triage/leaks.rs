//! Weighs the last call of a minimal program that leaks: whether the caller had a way to free the
//! block, and did not take it.

use callsmith_api::contract::{Constraint, Order, Reason};
use callsmith_api::model::FunctionId;
use callsmith_core::Result;
use callsmith_model::path::ArgPath;
use callsmith_model::{Resource, links};
use callsmith_program::{Hop, Link, Origin, Value};

use super::doubt::{Chosen, Doubt};
use super::weigh::Inquiry;
use crate::discovery::Question;
use crate::edit::{append_with, prefix, with_value};
use crate::experiment::{Effect, Experiment};
use crate::generate::object;
use crate::learn::Explanation;
use crate::verdict::Verdict;

pub fn weigh(experiment: &mut Experiment<'_, '_>, inquiry: &Inquiry<'_>) -> Explanation {
    let (api, position) = (experiment.api, inquiry.program.calls.len() - 1);
    let call = &*inquiry.program.calls[position];
    let Some((argument, link)) = experiment.model().objects(call).next() else {
        return Ok(None);
    };
    let path = &ArgPath::of(api, call, argument);
    let chosen = Chosen {
        position,
        call,
        path,
    };
    if let Some(verdict) = taken_in_part(experiment, inquiry)? {
        return Ok(Some(verdict));
    }
    match experiment.facts().freed_by(call.function) == Some(argument) {
        true if let Some(verdict) = left_in_field(experiment, inquiry, chosen, link)? => {
            Ok(Some(verdict))
        }
        true => other_destructor(experiment, inquiry, chosen, link),
        false if let Some(verdict) = second_set_up(experiment, inquiry, chosen, link)? => {
            Ok(Some(verdict))
        }
        false => getter(experiment, inquiry, chosen, link),
    }
}

/// The positions of the calls that allocated the blocks which the program loses.
fn births_of_lost(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
) -> Result<Vec<usize>> {
    let (_, trial) = experiment.effect(inquiry.program, inquiry.symptom)?;
    Ok(trial
        .outcome
        .leaks
        .iter()
        .map(|block| block.born.into())
        .collect())
}

/// A call that is handed a second object may take just that over, and not the others that came with
/// it, such as the rest of a list.
fn taken_in_part(experiment: &mut Experiment<'_, '_>, inquiry: &Inquiry<'_>) -> Explanation {
    let (program, position) = (inquiry.program, inquiry.program.calls.len() - 1);
    let call = &*program.calls[position];
    let Some((argument, link)) = experiment.model().objects(call).nth(1) else {
        return Ok(None);
    };
    let births = births_of_lost(experiment, inquiry)?;
    let (Some(maker), path) = (
        program.position(link.call),
        &ArgPath::of(experiment.api, call, argument),
    ) else {
        return Ok(None);
    };
    let from = program.calls[maker].function;
    let asked = format!(
        "be what `{}` makes, with all that hangs on it",
        experiment.api[from].name
    );
    let doubt = Doubt(
        Reason::Lifetime,
        "came with other blocks, which the call loses",
        &asked,
    );
    let chosen = Chosen {
        position,
        call,
        path,
    };
    Ok(
        (births.iter().all(|&born| born == maker) && !path.is_read_only(experiment.api))
            .then(|| doubt.verdict(experiment, chosen, Constraint::NotFrom(from))),
    )
}

/// The other functions that take the chosen object's type, each with the argument.
fn consumers(experiment: &Experiment<'_, '_>, chosen: Chosen<'_>) -> Vec<(FunctionId, u8)> {
    let (producers, own) = (&experiment.model().producers, chosen.call.function);
    let resource = experiment.model().resource_at(own, chosen.path);
    let others = producers
        .consumers(resource)
        .iter()
        .filter(|&&other| other != own);

    others
        .filter_map(|&other| Some((other, producers.argument_for(other, resource)?)))
        .collect()
}

/// A call may leave its result in a field of a public struct, for the caller to take. The sign of
/// that is a lost block which came after the struct, and has a destructor of its own.
fn left_in_field(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
    link: &Link,
) -> Explanation {
    let (api, program) = (experiment.api, inquiry.program);
    let births = births_of_lost(experiment, inquiry)?;
    let is_later = births
        .iter()
        .all(|&born| Some(born) > program.position(link.call));
    let Some(record) = api.target(chosen.path.ty).filter(|_| is_later) else {
        return Ok(None);
    };
    for (field, index) in api.fields(record).iter().zip(0..) {
        let resource = Resource::of(api, field.slot.ty);
        let destructor = experiment.model().destructor(resource);
        let Some((other, argument)) =
            destructor.filter(|_| resource.pointer && resource.is_object(api))
        else {
            continue;
        };
        let (mut variant, mut member) = (program.clone(), link.clone());
        member.hops.extend([Hop::Deref, Hop::Field(index)]);
        append_with(
            api,
            &mut variant,
            other,
            argument,
            Value::Link(Box::new(member)),
        );
        variant.calls.swap(chosen.position, chosen.position + 1);
        if experiment.effect(&variant, inquiry.symptom)?.0 == Effect::Passes {
            let (name, field) = (&api[chosen.call.function].name, &field.slot.name);
            let text = format!("Must `{name}` free `{field}`, which the caller can take and free?");
            let evidence = format!(
                "The leak goes when the caller gives `{field}` to `{}`.",
                api[other].name
            );
            let question = after_last_use(text, inquiry, chosen, link);
            return Ok(Some(Verdict::suspect(Reason::Lifetime, evidence, question)));
        }
    }
    Ok(None)
}

/// Each variant of a type may have a destructor of its own. The object is given to the wrong one
/// if what its constructor allocates is lost, and another destructor frees all.
fn other_destructor(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
    link: &Link,
) -> Explanation {
    let (api, program) = (experiment.api, inquiry.program);
    let Some(maker) = links::supplier(&program.calls, link).map(|call| call.function) else {
        return Ok(None);
    };
    if program.calls[..chosen.position]
        .iter()
        .any(|call| links::is_given(call, link))
    {
        return Ok(None);
    }
    let mut destructors = consumers(experiment, chosen);
    destructors.retain(|&(other, argument)| experiment.facts().freed_by(other) == Some(argument));
    for (other, argument) in destructors {
        let mut variant = prefix(program, chosen.position);
        append_with(
            api,
            &mut variant,
            other,
            argument,
            Value::Link(Box::new(link.clone())),
        );
        if !experiment.recurs(&variant, inquiry.symptom)? {
            let (from, instead) = (&api[maker].name, &api[other].name);
            let finding =
                format!("comes from `{from}`, and the leak goes when `{instead}` frees it");
            let doubt = Doubt(
                Reason::Variant,
                &finding,
                &format!("be what `{from}` makes"),
            );
            return Ok(Some(doubt.steering(
                experiment,
                chosen,
                Constraint::NotFrom(maker),
            )));
        }
    }
    Ok(None)
}

/// A call that replaces a part of an object may leave the old part to a caller who can get at it.
fn getter(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
    link: &Link,
) -> Explanation {
    let (api, call) = (experiment.api, chosen.call);
    for (other, argument) in consumers(experiment, chosen) {
        let signature = &api[other].signature;
        if signature.params.len() != 1 || api.target(signature.result.ty).is_none() {
            continue;
        }
        let mut variant = inquiry.program.clone();
        append_with(
            api,
            &mut variant,
            other,
            argument,
            Value::Link(Box::new(link.clone())),
        );
        variant.calls.swap(chosen.position, chosen.position + 1);
        let (_, trace) = experiment.trace(&variant)?;
        let old = trace
            .pointer(chosen.position, Origin::Result)
            .and_then(|pointer| trace.block(pointer));
        if old.is_some_and(|old| old.born < chosen.position)
            && experiment.effect(&variant, inquiry.symptom)?.0 == Effect::Passes
        {
            let (name, getter) = (&api[call.function].name, &api[other].name);
            let text =
                format!("Must `{name}` free what it replaces, which `{getter}` gives the caller?");
            let question = after_last_use(text, inquiry, chosen, link);
            let evidence = format!(
                "`{name}` replaces a block that the caller can get from `{getter}`, and free."
            );
            return Ok(Some(Verdict::suspect(Reason::Lifetime, evidence, question)));
        }
    }
    Ok(None)
}

/// A call that is given nothing but an object, and allocates for it, sets it up. It may take for
/// granted that this has not been done before.
fn second_set_up(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
    link: &Link,
) -> Explanation {
    let (
        api,
        Chosen {
            position,
            call,
            path,
        },
    ) = (experiment.api, chosen);
    if call.args.len() > 1 || births_of_lost(experiment, inquiry)?.contains(&position) {
        return Ok(None);
    }
    let mut allocates = inquiry
        .trace
        .blocks
        .iter()
        .any(|block| block.born == position && block.freed.is_none());
    if let Some(ty) = api
        .target(path.ty)
        .filter(|&ty| !allocates && !api.fields(ty).is_empty())
    {
        let cleared = with_value(
            inquiry.program,
            position,
            path,
            object(ty, Value::List(vec![Value::Zero])),
        );
        allocates = experiment
            .trace(&cleared)?
            .1
            .stores_new_block(position, path.argument);
    }
    Ok(allocates.then(|| {
        let name = &api[call.function].name;
        let text = format!("May `{name}` be called on an object that is set up already?");
        let evidence = format!("`{name}` sets its object up, and loses what that held before.");
        Verdict::suspect(
            Reason::Lifetime,
            evidence,
            after_last_use(text, inquiry, chosen, link),
        )
    }))
}

/// A question on whether the chosen call may follow the last one that made or used its object.
fn after_last_use(
    text: String,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
    link: &Link,
) -> Question {
    let mut earlier = inquiry.program.calls[..chosen.position].iter();
    let last = earlier.rfind(|call| call.id == link.call || links::is_given(call, link));
    let first = last.map_or(chosen.call.function, |call| call.function);
    Question::of_order(
        text,
        chosen.call.function,
        Some(chosen.path.argument),
        first,
        Order::Forbidden,
    )
}
