//! Changes one value among a call's arguments.

use callsmith_api::model::TypeKind;
use callsmith_model::Need;
use callsmith_model::links::is_the_callers;
use callsmith_model::path::{self, ArgPath};
use callsmith_program::{Call, Value, typing};
use smallvec::SmallVec;

use super::buffers::change_contents;
use crate::edit::{self, put_element};
use crate::generate::{Draft, Generator};

pub fn change_argument(generator: &mut Generator<'_>, draft: &mut Draft<'_>, call: &mut Call) {
    let api = generator.api;
    let fixed = api[call.function].signature.params.len();
    if api[call.function].signature.variadic && generator.rng.one_in(4) {
        let ty = generator.variadic_type();
        let kept = generator.rng.below(call.variadic.len().min(3) + 1);
        call.variadic.truncate(kept);
        call.args.truncate(fixed + kept);
        call.variadic.push(ty);
        return call
            .args
            .push(generator.value(draft, &ArgPath::argument(fixed + kept, ty)));
    }
    let mut index = generator.rng.below(call.args.len());
    // A link seldom gains from a change, where its neighbours may.
    if matches!(call.args.get(index), Some(Value::Link(link)) if link.edit == Value::Zero)
        && generator.rng.one_in(2)
    {
        index = generator.rng.below(call.args.len());
    }
    let Some(mut value) = call.args.get(index) else {
        return;
    };
    let mut path = ArgPath::of(api, call, index);
    // Going down step by step seldom gets to the end of a long list.
    if path::parts(value)
        .iter()
        .any(|part| !path::parts(part).is_empty())
        && generator.rng.one_in(4)
    {
        let parts = path::all(api, call);
        let path = generator
            .rng
            .pick(&parts)
            .map_or(path, |(path, _)| path.clone());
        return change_value(generator, draft, call, &path);
    }
    while !path::parts(value).is_empty()
        && !generator.rng.one_in(if matches!(value, Value::List(_)) {
            16
        } else {
            4
        })
    {
        let index = generator.rng.below(path::parts(value).len());
        let part = path.part(api, value, index);
        if part.edited && path::parts(value)[index] == Value::Zero {
            break;
        }
        (path, value) = (part, &path::parts(value)[index]);
    }
    change_value(generator, draft, call, &path);
}

fn change_value(
    generator: &mut Generator<'_>,
    draft: &mut Draft<'_>,
    call: &mut Call,
    path: &ArgPath,
) {
    let api = generator.api;
    let Some(value) = path.get_mut(&mut call.args) else {
        return;
    };
    let is_pointer = api.target(path.ty).is_some();
    match value {
        Value::Scalar(bits) if !generator.rng.one_in(16) => {
            *bits = generator
                .sampler
                .changed_number(*bits, path.ty, path.width(api));
            // Long arrays are slow, and mostly wait for a comparison to ask for them.
            if *bits <= 256 || generator.rng.one_in(32) {
                edit::follow_number(generator, call, path);
            }
        }
        Value::Zero if is_pointer => *value = generator.pointer(draft, path),
        _ if is_pointer && generator.rng.one_in(24) => *value = Value::Zero,
        Value::Link(link) if link.edit != Value::Zero && generator.rng.one_in(8) => {
            link.edit = Value::Zero
        }
        Value::Link(_)
            if !api
                .fields(api.target(path.ty).unwrap_or(path.ty))
                .is_empty()
                && !generator.rng.one_in(3) =>
        {
            if edit_link(generator, draft, call, path).is_none() {
                path.set(&mut call.args, generator.value(draft, path));
            }
        }
        _ if generator.rng.one_in(10) => *value = generator.value(draft, path),
        _ if let Some(element) = path.element(api, value) => {
            let is_plain = path::bytes(value).is_some();
            if is_plain
                && api[element].size > 1
                && generator.callable.len() > 1
                && generator.rng.one_in(6)
            {
                link_element(generator, draft, path, value);
            } else if is_plain {
                change_contents(generator, call, path, None);
            } else if let (true, Value::List(items)) =
                (path.is_resizable(api, value), path::items_mut(value))
            {
                let at = generator.rng.below(items.len());
                if items.len() > 1 && generator.rng.one_in(3) {
                    items.remove(at);
                } else if typing::flexible_element(api, element).is_none() && items.len() < 64 {
                    let copy = items.get(at).filter(|_| generator.rng.one_in(2)).cloned();
                    let new = copy.or_else(|| {
                        path::parts(&generator.elements(draft, path, element, 1))
                            .first()
                            .cloned()
                    });
                    items.insert(
                        generator.rng.below(items.len() + 1),
                        new.unwrap_or(Value::Zero),
                    );
                }
            } else {
                *value = generator.value(draft, path);
            }
        }
        // All zero may be too large to spell out until a part of it is to change.
        Value::Zero
            if matches!(api[path.ty].kind, TypeKind::Struct(_))
                && !path.edited
                && generator.rng.one_in(2) =>
        {
            *value = path::spelled_out(api, path.ty)
        }
        _ => *value = generator.value(draft, path),
    }
}

/// Has one element of an array of numbers come from an earlier call.
fn link_element(
    generator: &mut Generator<'_>,
    draft: &mut Draft<'_>,
    path: &ArgPath,
    array: &mut Value,
) {
    let count = path.count(generator.api, array).unwrap_or(0);
    let element = path.part(generator.api, array, generator.rng.below(count));
    if let Some(link) = (1..=16)
        .contains(&count)
        .then(|| generator.link(draft, &element, Need::Optional))
        .flatten()
    {
        put_element(generator.api, &element, array, link);
    }
}

/// Gives a link an edit, or changes one more field in it.
fn edit_link(
    generator: &mut Generator<'_>,
    draft: &mut Draft<'_>,
    call: &mut Call,
    path: &ArgPath,
) -> Option<()> {
    let api = generator.api;
    let record = api.target(path.ty).unwrap_or(path.ty);
    let Value::Link(link) = path.get_mut(&mut call.args)? else {
        return None;
    };
    let from = typing::link_type(api, draft.earlier(), link).ok()?;

    let encapsulated = generator.policy.conventions.encapsulated;
    let is_opaque = generator.model.facts.opaque.contains_key(&record);
    let is_closed = if encapsulated {
        is_opaque || !is_the_callers(link)
    } else {
        is_opaque && !is_the_callers(link)
    };
    if typing::edited_struct(api, from, path.ty) != Some(record) || is_closed {
        return None;
    }
    let fields = api.fields(record);
    let is_open = |index: &usize| {
        let field = &fields[*index].slot;
        let is_state = encapsulated
            && api
                .target(field.ty)
                .map_or(!api.is_plain(field.ty), |target| !api.is_plain(target));
        !generator
            .model
            .facts
            .private_fields
            .contains(&(record, *index as u16))
            && api[field.ty].size > 0
            && !is_state
    };
    let open: SmallVec<[usize; 16]> = (0..fields.len()).filter(is_open).collect();
    let first = *generator.rng.pick(&open)?;
    // A buffer goes with the count that follows it.
    let paired = api.target(fields[first].slot.ty).is_some()
        && open.contains(&(first + 1))
        && api.is_integer(fields[first + 1].slot.ty);
    if link.edit == Value::Zero {
        link.edit = path::spelled_out(api, record);
    }
    let value = path.get(&call.args)?;
    let parts: Vec<ArgPath> = (first..=first + usize::from(paired))
        .map(|index| path.part(api, value, index))
        .collect();
    for (part, value) in parts.iter().zip(generator.neighbours(draft, &parts)) {
        part.set(&mut call.args, value);
    }
    Some(())
}
