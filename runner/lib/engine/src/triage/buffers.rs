//! Weighs the buffers that a minimal faulting program passes.

use callsmith_api::contract::{Constraint, Reason};
use callsmith_api::model::{Api, TypeId, TypeKind};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::buffer::Buffer;
use callsmith_model::links;
use callsmith_model::path::{self, ArgPath};
use callsmith_program::{Value, typing};

use super::doubt::{Chosen, Doubt};
use super::weigh::{Inquiry, Weight};
use crate::edit::{prefix, with_value};
use crate::experiment::{Experiment, POISON};
use crate::generate::object;
use crate::learn::bounds::Array;
use crate::verdict::Verdict;

/// Reading what an earlier call wrote is ordinary. Writing where it may still be at work is not.
pub fn shared_buffer(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let Chosen {
        position,
        call,
        path,
    } = chosen;
    let Some(value @ Value::Link(link)) = path.get(&call.args) else {
        return Ok(Weight::None);
    };
    let own = links::shared(&inquiry.program.calls, value)
        .and_then(|own| copy_for(experiment.api, path, own));
    if let Some(variant) = own.map(|own| with_value(inquiry.program, position, path, own))
        && experiment.recurs(&variant, inquiry.symptom)?
    {
        return Ok(Weight::Plainer(variant));
    }
    let is_it =
        |other: &&Value| matches!(other, Value::Link(other) if links::is_same_link(other, link));
    // The earlier call may have changed its length, or its terminator.
    let is_overrun = inquiry.is_at_argument();
    if path.is_read_only(experiment.api)
        && call.args.iter().filter(is_it).count() < 2
        && !inquiry.is_about_lifetime()
        && !is_overrun
    {
        return Ok(Weight::None);
    }
    let doubt = Doubt(
        Reason::Sharing,
        "is memory that an earlier call may still be using",
        "be memory that an earlier call was given",
    );
    Ok(doubt.steering(experiment, chosen, Constraint::Fresh).into())
}

/// A copy of another call's argument that can stand at `path`, if there is one.
fn copy_for(api: &Api, path: &ArgPath, value: &Value) -> Option<Value> {
    let (Value::Object(own), Some(target), []) = (value, api.target(path.ty), &path.steps[..])
    else {
        return None;
    };
    let is_byte = |ty| api.is_integer(ty) && api[ty].size == 1;
    match target {
        TypeId::VOID => Some(value.clone()),
        _ => (target == own.element || is_byte(target) && is_byte(own.element))
            .then(|| object(target, own.items.clone())),
    }
}

/// What one call of a library returns is fair to hand to another, if that passes on other data and
/// the program has not guessed at its size. Where it is the caller's own memory that comes back, the
/// caller knows what that holds.
pub fn returned_buffer(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let (api, Chosen { call, path, .. }) = (experiment.api, chosen);
    let Some(Value::Link(link)) = path.get(&call.args) else {
        return Ok(Weight::None);
    };
    let Some(supplier) = links::supplier(&inquiry.program.calls, link) else {
        return Ok(Weight::None);
    };
    let pointer = typing::link_type(api, &inquiry.program.calls, link).ok();
    let own_type = pointer.and_then(|ty| api.target(ty));
    let address = inquiry.trace.linked(inquiry.program, link);
    let is_wild = inquiry.crashing.is_some_and(|crashing| {
        crashing.crash.kind == Kind::Segv
            && address.is_some_and(|at| inquiry.trace.block(at).is_none())
    });
    // A result that comes with a number may have that for its length, and no terminator.
    let gives_number = api[supplier.function].signature.params.iter().any(|param| {
        matches!(api[param.ty].kind, TypeKind::Pointer { target, read_only: false }
            if api.is_integer(target) && api[target].size > 1)
    });
    let is_fair = inquiry
        .data
        .as_ref()
        .is_some_and(|data| !data.is_in(chosen.position))
        && path.is_read_only(api)
        && own_type == api.target(path.ty)
        && !inquiry.is_about_lifetime()
        && !inquiry.is_at_argument()
        && !is_wild
        && !gives_number
        && path::integers(api, call)
            .iter()
            .all(|(_, number)| (0..=1).contains(number));
    if is_fair || inquiry.kind() == Kind::Leak && path.is_read_only(api) {
        return Ok(Weight::None);
    }
    let from = &api[supplier.function].name;
    let (constraint, target) = (Constraint::NotFrom(supplier.function), api.target(path.ty));
    let is_untyped = [own_type, target].contains(&Some(TypeId::VOID));
    if links::drops_const(api, &inquiry.program.calls, link, path)
        || own_type != target && !is_untyped
    {
        let evidence = format!(
            "{} comes from `{from}`, whose result C does not let it be without a cast.",
            experiment.name(call, path)
        );
        experiment.steer_at(call.function, path, constraint, &evidence);
        return Ok(Verdict::misuse(Reason::Type, evidence).into());
    }
    let finding =
        format!("comes from `{from}`, and may be too short, read-only or of another type");
    let doubt = Doubt(Reason::Type, &finding, &format!("be what `{from}` gives"));
    Ok(doubt.steering(experiment, chosen, constraint).into())
}

/// Bytes with no length may stand for anything, if the fault depends on what they hold.
pub fn unsized_bytes(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let Chosen {
        position,
        call,
        path,
    } = chosen;
    let is_plain = |constraint: &Constraint| matches!(constraint, Constraint::CastFrom(_));
    let is_wild = matches!(
        inquiry.kind(),
        Kind::Segv | Kind::NullDereference | Kind::InvalidFree | Kind::UndefinedBehavior
    );
    if path.is_read_only(experiment.api)
        && !is_wild
        && experiment.facts().has(call.function, path, is_plain)
    {
        return Ok(Weight::None);
    }
    // Where the call only keeps the pointer, as it does a callback's, NULL will do as well.
    let null = with_value(inquiry.program, position, path, Value::Zero);
    let is_needed_later = is_wild
        && inquiry.data.is_none()
        && !inquiry.is_last(position)
        && !path.is_read_only(experiment.api)
        && !experiment.recurs(&null, inquiry.symptom)?;
    let mut recurs = !is_needed_later;
    for filler in [0, 0x55] {
        let mut other = path.get(&call.args).cloned().unwrap_or(Value::Zero);
        // A whole number of words is aligned for any type.
        path::bytes_mut(&mut other)
            .into_iter()
            .for_each(|bytes| *bytes = vec![filler; bytes.len().next_multiple_of(16)]);
        recurs = recurs
            && experiment.recurs(
                &with_value(inquiry.program, position, path, other),
                inquiry.symptom,
            )?;
    }
    let is_followed = is_wild && {
        let wild = with_value(inquiry.program, position, path, Value::Scalar(POISON));
        !experiment.recurs(&wild, inquiry.symptom)? && inquiry.data.is_none()
    };
    if recurs && !is_followed {
        return Ok(Weight::None);
    }
    let doubt = Doubt(
        Reason::Type,
        "points to bytes of no stated size, whose real type the header does not give",
        "point to any bytes",
    );
    Ok(match is_needed_later {
        true => doubt.steering(experiment, chosen, Constraint::NeedInit),
        false => doubt.verdict(experiment, chosen, Constraint::NeedInit),
    }
    .into())
}

/// A call that is not told the length of an input, and reads on past its first zero, goes by sizes
/// inside it. It has no way to check those, so it is meant for input that can be trusted.
pub fn unmeasured_input(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let Chosen {
        position,
        call,
        path,
    } = chosen;
    let bytes = path.get(&call.args).and_then(path::bytes);
    let string = bytes.and_then(|bytes| bytes.iter().position(|&byte| byte == 0));
    let (program, path) = (inquiry.program, path.clone());
    let buffer = Buffer::Argument {
        position,
        path: path.clone(),
    };
    let array = Array { position, path };
    let as_string = string.map(|length| array.resized(experiment, program, length + 1));
    let Some(mut as_string) = as_string.filter(|as_string| as_string != program) else {
        return Ok(Weight::None);
    };
    // A block of a fixed size is read as far, whatever it holds.
    let is_trusted = array.overflows(experiment, &mut as_string)?
        && match experiment.dependence_on(program, inquiry.symptom, &[buffer])? {
            Some(mut data) => {
                array.need(experiment, &mut data.passing, 0)?
                    != array.need(experiment, &mut program.clone(), 0)?
            }
            None => false,
        };
    let doubt = Doubt(
        Reason::Extent,
        "is read as far as its own contents say, and the call is not told its length",
        "be malformed",
    );
    Ok(match is_trusted {
        true => doubt
            .verdict(experiment, chosen, Constraint::NeedInit)
            .into(),
        false => Weight::None,
    })
}

/// A live block is lost when a call overwrites the pointer or struct that held it. That is the
/// caller's doing if the call does not even look at what is there.
pub fn overwritten(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let (
        api,
        Chosen {
            position,
            call,
            path,
        },
    ) = (experiment.api, chosen);
    let doubt = Doubt(
        Reason::Lifetime,
        "still holds a live block when the call overwrites it",
        "hold a live object already",
    );
    if let Some(pointer) = api
        .target(path.ty)
        .filter(|&target| api.target(target).is_some())
    {
        let wild = object(pointer, Value::List(vec![Value::Scalar(POISON)]));
        let variant = with_value(&prefix(inquiry.program, position + 1), position, path, wild);
        let outcome = experiment.run(&variant)?.outcome;
        if outcome.crash().is_none() && outcome.ran(position) {
            let evidence = format!(
                "{} is only written, and still held a live block.",
                experiment.name(call, path)
            );
            experiment.steer_at(call.function, path, Constraint::Fresh, &evidence);
            return Ok(Verdict::misuse(Reason::Lifetime, evidence).into());
        }
    }
    Ok(doubt.steering(experiment, chosen, Constraint::Fresh).into())
}
