//! Changes which calls a program holds.

use std::sync::Arc;

use callsmith_model::links::links_to;
use callsmith_model::{Producer, Resource, path};
use callsmith_program::{Call, CallId, Link, Origin, Program, Value};
use smallvec::SmallVec;

use crate::edit::remove_call;
use crate::generate::{Draft, Generator, MOST_CALLS, free_id};
use crate::repair;

/// How many calls may have another put before them, or be removed: the entry stays last.
fn open_positions(generator: &Generator<'_>, program: &Program) -> usize {
    program.calls.len() - usize::from(generator.entry.is_some())
}

/// Adds a call, mostly one that takes an object which the program has.
pub fn add_call(generator: &mut Generator<'_>, program: &mut Program) {
    let end = open_positions(generator, program);
    let at = if generator.rng.one_in(2) {
        end
    } else {
        generator.rng.below(end + 1)
    };
    add_call_at(generator, program, at);
}

/// `program` with more calls, as late as they can be.
pub fn continued(generator: &mut Generator<'_>, program: &Program, calls: usize) -> Program {
    let mut longer = program.clone();
    for _ in 0..calls {
        let end = open_positions(generator, &longer);
        add_call_at(generator, &mut longer, end);
    }
    repair::order(generator, &mut longer);
    longer
}

/// `program` with one more call, which takes what one of its calls returned or worked on.
pub fn followed(generator: &mut Generator<'_>, program: &Program) -> Option<Program> {
    // Trimming mostly leaves the call that matters at the end, but not always.
    let last = match generator.rng.one_in(3) {
        true => generator.rng.pick(&program.calls)?,
        false => program.calls.last()?,
    };
    let model = &generator.model;
    let results = model
        .producers
        .of(last.function)
        .iter()
        .filter(|it| it.origin == Origin::Result && it.hops.is_empty() && it.resource.pointer);
    let results = results.map(|producer| (producer.resource, producer.link(last.id)));
    let consumed = model.producers.consumed(last.function);
    let given = model.objects(last).map(|(index, _)| {
        (
            consumed[usize::from(index)],
            last.args[usize::from(index)].clone(),
        )
    });
    let Some((resource, value)) = generator.rng.pick_among(results.chain(given)) else {
        // The state, if there is any, is in the library's globals.
        let calls = 1 + generator.rng.below(3);
        return Some(continued(generator, program, calls));
    };
    let function = *generator.rng.pick(model.producers.consumers(resource))?;
    let argument = usize::from(model.producers.argument_for(function, resource)?);
    let mut longer = program.clone();
    let end = longer.calls.len();
    generator.insert_call(&mut longer.calls, end, function, 0, |_, _, call| {
        call.args[argument] = value
    });
    repair::changes(generator, &mut longer, program);
    Some(longer)
}

fn add_call_at(generator: &mut Generator<'_>, program: &mut Program, at: usize) {
    let producers = program.calls[..at]
        .iter()
        .flat_map(|call| generator.model.producers.of(call.function));
    let object = generator.rng.pick_among(
        producers.filter(|producer| producer.resource.is_object(generator.api) && !producer.inner),
    );
    let consumer = object
        .and_then(|producer| {
            generator
                .rng
                .pick(generator.model.producers.consumers(producer.resource))
        })
        .copied();
    let function = consumer
        .filter(|_| !generator.rng.one_in(generator.policy.unrelated_call_odds))
        .unwrap_or_else(|| generator.any_function());
    if program.calls.len() < MOST_CALLS {
        let position = generator.insert_call(&mut program.calls, at, function, 0, |_, _, _| {});
        if generator.entry.is_some() && generator.rng.one_in(2) {
            share_with_last(generator, program, position);
        } else if !generator.rng.one_in(4) {
            hand_on(generator, program, position);
        }
    }
}

/// Has the last call take an object that the call at `position` was given, or else made.
fn share_with_last(generator: &mut Generator<'_>, program: &mut Program, position: usize) {
    let (giver, last) = (
        Arc::clone(&program.calls[position]),
        program.calls.len() - 1,
    );
    let given = generator
        .model
        .producers
        .consumed(giver.function)
        .iter()
        .zip(&giver.args)
        .filter(|(resource, value)| {
            resource.is_object(generator.api) && matches!(value, Value::Link(_))
        });
    let consumed = generator
        .model
        .producers
        .consumed(program.calls[last].function);
    let pairs = given.flat_map(|(resource, value)| {
        (0..consumed.len())
            .filter(move |&index| consumed[index] == *resource)
            .map(move |index| (index, value))
    });
    match generator.rng.pick_among(pairs).filter(|_| {
        !generator
            .model
            .producers
            .of(giver.function)
            .iter()
            .any(|producer| {
                producer.made && consumed.contains(&producer.resource) && producer.resource.pointer
            })
    }) {
        Some((index, value)) => {
            repair::edit(generator, program, last, |_, _, call| {
                call.args[index] = value.clone()
            });
        }
        None => hand_on(generator, program, position),
    }
}

/// Has a later call take something from the call at `position`.
fn hand_on(generator: &mut Generator<'_>, program: &mut Program, position: usize) {
    let giver = Arc::clone(&program.calls[position]);
    let mut pairs: Vec<(&Producer, usize, usize)> = Vec::new();
    for producer in generator
        .model
        .producers
        .of(giver.function)
        .iter()
        .filter(|producer| producer.is_own(&giver) && !producer.inner)
    {
        for (later, call) in program.calls.iter().enumerate().skip(position + 1) {
            let consumed = generator
                .model
                .producers
                .consumed(call.function)
                .iter()
                .enumerate();
            pairs.extend(
                consumed
                    .filter(|(_, needed)| **needed == producer.resource)
                    .map(|(argument, _)| (producer, later, argument)),
            );
        }
    }
    // Any integer suits any other, so such a match means little.
    if pairs
        .iter()
        .any(|(producer, ..)| producer.resource != Resource::INTEGER)
        || !generator.policy.improvises
        || generator.rng.one_in(2)
    {
        pairs.retain(|(producer, ..)| producer.resource != Resource::INTEGER);
    }
    let Some(&(producer, later, argument)) = generator.rng.pick(&pairs) else {
        return;
    };
    let (producer, consumer) = (producer.clone(), Arc::clone(&program.calls[later]));
    let (mut later, value) = (later, &consumer.args[argument]);
    // The later call keeps its object, which the new one now sees first.
    if let (Origin::Argument(index), true, Value::Object(_)) =
        (producer.origin, producer.hops.is_empty(), value)
        && !path::any_inside(value, &mut |value| matches!(value, Value::Link(_)))
    {
        later += repair::edit(generator, program, position, |_, _, call| {
            call.args[usize::from(index)] = value.clone()
        }) - position;
    }
    if program
        .calls
        .get(later)
        .is_some_and(|call| call.id == consumer.id)
    {
        repair::edit(generator, program, later, |_, _, call| {
            call.args[argument] = producer.link(giver.id)
        });
    }
}

pub fn drop_call(generator: &mut Generator<'_>, program: &mut Program) {
    let position = generator.rng.below(open_positions(generator, program));
    let mut shorter = program.clone();
    remove_call(generator.api, &mut shorter, position);
    if generator.is_whole(&shorter) {
        // A call that has inherited an object may need it set up.
        repair::changes(generator, &mut shorter, program);
        *program = shorter;
    }
}

/// A copy of `call` that shares its structs, but for those that it sets up.
fn sharing_copy(generator: &Generator<'_>, call: &Call) -> Call {
    let mut copy = call.clone();
    for producer in generator
        .model
        .producers
        .of(copy.function)
        .iter()
        .filter(|producer| producer.hops.is_empty() && producer.resource.is_object(generator.api))
    {
        if let Origin::Argument(index) = producer.origin
            && matches!(copy.args[usize::from(index)], Value::Object(_))
            && !generator
                .model
                .makes_through(copy.function, index, producer.resource.ty)
        {
            copy.args[usize::from(index)] = producer.link(copy.id);
        }
    }
    copy
}

/// Makes a call again, as streams and counters need.
pub fn repeat_call(generator: &mut Generator<'_>, program: &mut Program) -> usize {
    let position = generator.rng.below(program.calls.len());
    let copy = sharing_copy(generator, &program.calls[position]);
    let end = open_positions(generator, program).max(position + 1);
    let at = if generator.rng.one_in(3) {
        end
    } else {
        position + 1
    };
    let times = if generator.rng.one_in(4) {
        1 + generator.rng.skewed(4)
    } else {
        1
    };
    for _ in 0..times.min(MOST_CALLS.saturating_sub(program.calls.len())) {
        let id = free_id(&program.calls);
        program
            .calls
            .insert(at, Arc::new(Call { id, ..copy.clone() }));
    }
    at.min(program.calls.len() - 1)
}

/// Makes two or three neighbouring calls again, after themselves, as a second round of work
/// on the same objects does. Returns the position of one of the copies.
pub fn repeat_round(generator: &mut Generator<'_>, program: &mut Program) -> Option<usize> {
    let count = 2 + generator.rng.below(2);
    let start = generator
        .rng
        .below(open_positions(generator, program).checked_sub(count)? + 1);
    if program.calls.len() + count > MOST_CALLS {
        return None;
    }
    for position in start..start + count {
        let copy = Call {
            id: free_id(&program.calls),
            ..sharing_copy(generator, &program.calls[position])
        };
        program.calls.insert(position + count, Arc::new(copy));
    }
    Some(start + count + generator.rng.below(count))
}

pub fn swap_calls(generator: &mut Generator<'_>, program: &mut Program) {
    let end = open_positions(generator, program);
    let first = generator.rng.below(end.saturating_sub(1));
    if first + 1 < end && !links_to(&program.calls[first + 1], program.calls[first].id) {
        program.calls.swap(first, first + 1);
    }
}

/// Adds the last calls of `donor`, with their links pointed at this program's objects.
pub fn splice(generator: &mut Generator<'_>, program: &mut Program, donor: &Program) {
    let count = (1 + generator.rng.skewed(3)).min(donor.calls.len());
    let start = if generator.rng.one_in(2) {
        donor.calls.len() - count
    } else {
        generator.rng.below(donor.calls.len() - count + 1)
    };
    let mut at = open_positions(generator, program);
    if generator.rng.one_in(3) {
        at = generator.rng.below(at + 1);
    }
    let mut renamed: SmallVec<[(CallId, CallId); 8]> = SmallVec::new();
    for original in &donor.calls[start..start + count] {
        if program.calls.len() >= MOST_CALLS {
            return;
        }
        let mut call = Call::clone(original);
        let mut draft = Draft::new(&mut program.calls, at, call.function);
        for (path, value) in path::all(generator.api, original) {
            let Value::Link(old) = value else { continue };
            let new = match renamed.iter().find(|(from, _)| *from == old.call) {
                Some(&(_, call)) => Value::Link(Box::new(Link {
                    call,
                    ..(**old).clone()
                })),
                None if generator.api.target(path.ty).is_some() => {
                    generator.pointer(&mut draft, &path)
                }
                None => generator.value(&mut draft, &path),
            };
            // A link inside an edit may have gone with the link around it.
            if matches!(path.get(&call.args), Some(Value::Link(_))) {
                path.set(&mut call.args, new);
            }
        }
        repair::call(generator, &mut draft, &mut call);
        at = draft.at;
        call.id = free_id(&program.calls);
        renamed.push((original.id, call.id));
        program.calls.insert(at, Arc::new(call));
        at += 1;
    }
}
