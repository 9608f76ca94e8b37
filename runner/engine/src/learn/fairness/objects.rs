//! Objects and strings that no caller would pass.

use crate::lab::Build;
use crate::learn::ownership::Census;
use crate::learn::set_up::{data_pointers, holds_data};
use crate::learn::{Bench, Explanation, with_value};
use crate::spot::{self, Spot};
use callsmith_api::contract::Constraint;
use callsmith_api::model::{FunctionId, TypeId, TypeKind};
use callsmith_core::fault::Kind;
use callsmith_program::{Call, Link, Object, Origin, Program, Value};
use callsmith_worker::Mode;

/// A struct with more pointers than this is state, not options or a view.
const MOST_PLAIN_POINTERS: usize = 3;

/// A call that stores an object may do so and still fail, and then the object is only to be freed.
pub(super) fn failed_constructor(bench: &mut Bench<'_, '_>, program: &Program) -> Explanation {
    let census = Census::take(bench, program)?;
    let is_used = |call: &Call| {
        program
            .calls
            .iter()
            .flat_map(|later| bench.author.objects(later))
            .any(|(_, link)| link.call == call.id && link.origin != Origin::Result)
    };
    // Libraries differ on which of 0 and 1 is success.
    let failed = program
        .calls
        .iter()
        .enumerate()
        .find(|(position, call)| is_used(call) && census.status(*position) > Some(1));
    Ok(failed.map(|(_, call)| {
        format!(
            "`{}` returned an error code, and its object was used all the same.",
            bench.api[call.function].name
        )
    }))
}

/// A function that faults on every plain string wants one that the library made.
pub(super) fn special_string(
    bench: &mut Bench<'_, '_>,
    program: &Program,
    kind: Kind,
) -> Explanation {
    let (api, [call]) = (bench.api, &program.calls[..]) else {
        return Ok(None);
    };
    let is_string = |(spot, value): &(Spot, &Value)| {
        matches!(value, Value::Object(object) if object.element == TypeId::CHAR)
            && bench
                .author
                .needs_terminator(call.function, spot, TypeId::CHAR)
    };
    let strings: Vec<Spot> = spot::all(api, call)
        .into_iter()
        .filter(is_string)
        .map(|(spot, _)| spot)
        .collect();
    let mut faults = !strings.is_empty() && kind.is_memory_fault();
    for text in [&b"\0"[..], b"abc\0", b"abcdefg\0"] {
        let plain = Value::Object(Box::new(Object {
            element: TypeId::CHAR,
            items: Value::Bytes(text.to_vec()),
        }));
        let variant = strings.iter().fold(program.clone(), |variant, spot| {
            with_value(&variant, 0, spot, plain.clone())
        });
        faults = faults
            && bench
                .lab
                .run(
                    Build::Sanitized,
                    &variant,
                    Mode::plain(bench.time_limit * 8),
                )?
                .outcome
                .crash()
                .is_some();
    }
    Ok(faults.then(|| {
        format!(
            "`{}` faults on every plain string, so it wants one of the library's own.",
            api[call.function].name
        )
    }))
}

/// Where objects of one type own each other, a call that changes two of them may expect one to be
/// a part of the other, and has no cheap way to check.
pub(super) fn strangers(bench: &Bench<'_, '_>, program: &Program) -> Option<String> {
    let (api, author) = (bench.api, &*bench.author);
    let taker = |function, argument: u8| {
        let rules = author
            .contract
            .of(function)
            .rules
            .iter()
            .filter(|rule| rule.place.argument == argument);
        rules
            .filter_map(|rule| {
                if let Some(Constraint::TakenBy(holder)) = rule.constraint() {
                    Some(*holder)
                } else {
                    None
                }
            })
            .next()
    };
    author
        .pairs(&program.calls)
        .into_iter()
        .find_map(|(position, [first, second], related)| {
            let call = &program.calls[position];
            let (wants, params) = (
                author.offers.wants(call.function),
                &api[call.function].signature.params,
            );
            let sort = wants[usize::from(first)];
            let nests = |&function: &FunctionId| {
                (0..)
                    .zip(author.offers.wants(function))
                    .any(|(index, want)| {
                        *want == sort
                            && taker(function, index).is_some_and(|holder| {
                                author.offers.wants(function)[usize::from(holder)] == sort
                            })
                    })
            };
            let is_changed = |index: u8| {
                matches!(
                    api[params[usize::from(index)].ty].kind,
                    TypeKind::Pointer {
                        read_only: false,
                        ..
                    }
                ) && taker(call.function, index).is_none()
            };
            let is_suspect = !related
                && sort == wants[usize::from(second)]
                && is_changed(first)
                && is_changed(second)
                && author.offers.takers(sort).iter().any(nests);
            is_suspect.then(|| {
                format!(
                    "`{}` is given two objects, neither of which belongs to the other.",
                    api[call.function].name
                )
            })
        })
}

pub(super) fn is_of_another_family(
    bench: &Bench<'_, '_>,
    program: &Program,
    call: &Call,
    spot: &Spot,
    link: &Link,
) -> bool {
    let sort = bench.author.offers.sort_at(bench.api, call.function, spot);
    let is_kin = |supplier| bench.author.kinship(supplier, call.function, sort);
    let is_mixed = bench
        .author
        .contract
        .mismatches
        .iter()
        .any(|(_, supplier)| {
            bench
                .author
                .offers
                .of(*supplier)
                .iter()
                .any(|offer| offer.sort == sort)
        });
    is_mixed
        && program
            .position(link.call)
            .is_some_and(|position| !is_kin(program.calls[position].function))
        && bench
            .author
            .offers
            .suiting(sort)
            .iter()
            .any(|offer| is_kin(offer.function))
}

/// Whether the program made up what only the library's own set-up keeps consistent: a struct that
/// some call sets up, or one with a pointer to something of no stated size.
pub(super) fn is_made_up_state(
    bench: &Bench<'_, '_>,
    call: &Call,
    spot: &Spot,
    object: &Object,
) -> bool {
    let (api, contract) = (bench.api, &bench.author.contract);
    let is_unmeasured = |(inner, value): &(Spot, &Value)| match value {
        Value::Object(held) => {
            inner.is_within(spot)
                && inner != spot
                && held.element != object.element
                && !spot::is_text(api, held.element)
                && contract.measure(call.function, inner).is_none()
        }
        _ => false,
    };
    let is_managed = contract.makers.contains_key(&object.element)
        || data_pointers(api, object.element) > MOST_PLAIN_POINTERS;
    let skips_set_up = is_managed && !bench.author.is_maker(call.function, spot, object.element);
    holds_data(api, object.element)
        && (skips_set_up || spot::all(api, call).iter().any(is_unmeasured))
}
