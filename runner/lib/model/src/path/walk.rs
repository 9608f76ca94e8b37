//! Lists the paths of a call: all of them, its numbers, or those that a rule's place names.

use super::{ArgPath, bytes, enter_mut, parts, spelled_out};
use callsmith_api::contract::{Place, Step};
use callsmith_api::model::{Api, TypeId};
use callsmith_program::{Call, Program, Value};
use smallvec::SmallVec;

/// How many elements of an array of numbers are leaves of their own.
const LISTED_NUMBERS: usize = 16;

/// Every part of a call's arguments with its value, each before those inside it.
pub fn all<'c>(api: &Api, call: &'c Call) -> Vec<(ArgPath, &'c Value)> {
    fn visit<'c>(
        api: &Api,
        path: ArgPath,
        value: &'c Value,
        found: &mut Vec<(ArgPath, &'c Value)>,
    ) {
        if !(path.edited && *value == Value::Zero) {
            found.push((path.clone(), value));
        }
        for (index, part) in parts(value).iter().enumerate() {
            visit(api, path.part(api, value, index), part, found);
        }
    }
    let mut found = Vec::new();
    for (index, value) in call.args.iter().enumerate() {
        visit(api, ArgPath::of(api, call, index), value, &mut found);
    }
    found
}

/// The parts of every call that `test` picks, with the call's position, the last call first.
pub fn of_program(
    api: &Api,
    program: &Program,
    test: impl Fn(&ArgPath, &Value) -> bool,
) -> Vec<(usize, ArgPath)> {
    let calls = program.calls.iter().enumerate().rev();
    let parts = calls
        .flat_map(|(position, call)| all(api, call).into_iter().map(move |part| (position, part)));
    let picked = parts.filter(|(_, (path, value))| test(path, value));
    picked
        .map(|(position, (path, _))| (position, path))
        .collect()
}

/// The type that lies where `path` leads in `call`, whatever `path` itself says.
pub fn type_at(api: &Api, call: &Call, path: &ArgPath) -> Option<TypeId> {
    let is_there = |other: &ArgPath| other.argument == path.argument && other.steps == path.steps;
    let own = all(api, call)
        .into_iter()
        .find(|(other, _)| is_there(other));
    // The struct behind a link is no part of the call.
    let linked = || api.target(call.argument_type(api, path.argument.into()));
    own.map(|(other, _)| other.ty).or_else(linked)
}

/// A pointer to the end of the array at `array`, if that is one of the call's own objects.
pub fn end_of(api: &Api, call: &Call, array: &ArgPath) -> Option<Value> {
    let parts = all(api, call).into_iter();
    let mut objects = parts.filter(|(_, value)| matches!(value, Value::Object(_)));
    let ordinal = objects.position(|(path, _)| path == *array)?;
    Some(Value::End(ordinal.try_into().ok()?))
}

/// The integers and floats among a call's arguments. Bytes are data, and are left out; the first
/// elements of wider arrays come last.
pub fn numbers(api: &Api, call: &Call) -> Vec<ArgPath> {
    let (mut lone, mut elements) = (Vec::new(), Vec::new());
    for (path, value) in all(api, call) {
        match path.element(api, value) {
            Some(element) if api[element].size > 1 && bytes(value).is_some() => {
                let count = path.count(api, value).unwrap_or(0).min(LISTED_NUMBERS);
                elements.extend((0..count).map(|index| path.part(api, value, index)));
            }
            _ if api.is_integer(path.ty) || api.is_plain(path.ty) => lone.push(path),
            _ => {}
        }
    }
    [lone, elements].concat()
}

/// The integers among [`numbers`], with their values.
pub fn integers(api: &Api, call: &Call) -> Vec<(ArgPath, i128)> {
    let integers = numbers(api, call)
        .into_iter()
        .filter(|path| api.is_integer(path.ty));
    integers
        .filter_map(|path| path.read(api, &call.args).map(|number| (path, number)))
        .collect()
}

/// The parts of `values` at `place`, whose first steps to an element take `items` in order.
/// Structs and arrays that are all zero are spelled out on the way.
pub fn matching(
    api: &Api,
    values: &mut [Value],
    root: ArgPath,
    place: &Place,
    items: &[u32],
) -> SmallVec<[ArgPath; 1]> {
    let mut found = SmallVec::new();
    if let Some(value) = values.get_mut(usize::from(root.argument)) {
        descend(api, value, root, &place.steps, items, &mut found);
    }
    found
}

fn descend(
    api: &Api,
    value: &mut Value,
    path: ArgPath,
    steps: &[Step],
    items: &[u32],
    found: &mut SmallVec<[ArgPath; 1]>,
) {
    let Some((&step, rest)) = steps.split_first() else {
        return found.push(path);
    };
    if *value == Value::Zero && !path.edited {
        *value = spelled_out(api, path.ty);
    }
    let (indexes, rest, items) = match (step, rest, &*value) {
        (Step::Each, [Step::Field(index), rest @ ..], Value::Link(_)) => (
            usize::from(*index)..usize::from(*index) + 1,
            rest,
            items.get(1..).unwrap_or(&[]),
        ),
        (Step::Each, _, Value::Link(_) | Value::File(_)) => return,
        (Step::Each, ..) => {
            let count = path.count(api, value).unwrap_or(0);
            match items.split_first() {
                Some((&index, items)) => {
                    (index as usize..count.min(index as usize + 1), rest, items)
                }
                None => (0..count, rest, items),
            }
        }
        (Step::Field(index), _, Value::Member(member, _)) if index == *member => {
            (0..1, rest, items)
        }
        (Step::Field(index), _, Value::List(_) | Value::Link(_)) => {
            (usize::from(index)..usize::from(index) + 1, rest, items)
        }
        (Step::Field(_), ..) => return,
    };
    let in_bytes = bytes(value).is_some();
    for index in indexes {
        if !in_bytes && index >= parts(value).len() {
            return;
        }
        let part = path.part(api, value, index);
        match part.steps[path.steps.len()..]
            .iter()
            .try_fold(&mut *value, |value, &step| enter_mut(value, step))
        {
            Some(inner) => descend(api, inner, part, rest, items, found),
            None if rest.is_empty() => found.push(part),
            None => {}
        }
    }
}
