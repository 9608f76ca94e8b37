//! Conduct that no rule forbids, but that a library's own users do not engage in. A fault that
//! needs such conduct is not worth a maintainer's time.

use callsmith_api::contract::Constraint;
use callsmith_api::model::{Api, FunctionId, TypeId, TypeKind};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_program::{Call, Callback, Link, Object, Origin, Program, Value};
use callsmith_worker::Mode;

use super::bounds::Array;
use super::set_up::{data_pointers, holds_data};
use super::{Accident, Bench, Explanation, with_number, with_value};
use crate::author::is_same_link;
use crate::contract::{Authority, Rule};
use crate::lab::Build;
use crate::offers::Sort;
use crate::spot::{self, Spot};

/// Larger integers and floats, and negative integers, are extreme.
const ORDINARY: i128 = 1 << 16;

/// A struct with more pointers than this is state, not options or a view.
const MOST_PLAIN_POINTERS: usize = 3;
const ATTEMPTS: usize = 4;

/// Says whether a variant still has the fault.
pub type Recurs<'r> = &'r mut dyn FnMut(&mut Bench<'_, '_>, &Program) -> Result<bool>;

/// `program` is minimal, and has a fault of this kind.
pub fn explain(
    bench: &mut Bench<'_, '_>,
    program: &Program,
    kind: Kind,
    recurs: Recurs<'_>,
) -> Explanation {
    let api = bench.api;
    if kind == Kind::OutOfMemory {
        return Ok(Some("The call asks for more memory than a program may use; limiting sizes is the caller's job.".to_owned()));
    }
    if let Some(evidence) = strangers(bench, program) {
        return Ok(Some(evidence));
    }
    for (position, call) in program.calls.iter().enumerate().rev() {
        let function = &api[call.function];
        if function.signature.variadic {
            return Ok(Some(format!(
                "`{}` takes further arguments, whose number and types the header does not give.",
                function.name
            )));
        }
        let is_object = |spot: &Spot| {
            api.target(spot.ty).is_some()
                && bench
                    .author
                    .offers
                    .sort_at(api, call.function, spot)
                    .is_object(api)
        };
        let links = spot::all(api, call)
            .into_iter()
            .filter_map(|(spot, value)| {
                if let (true, Value::Link(link)) = (is_object(&spot), value) {
                    Some(link)
                } else {
                    None
                }
            });
        let objects: Vec<_> = links.collect();
        if (0..objects.len()).any(|index| {
            objects[..index]
                .iter()
                .any(|other| is_same_link(objects[index], other))
        }) {
            return Ok(Some(format!(
                "`{}` is given the same object twice.",
                function.name
            )));
        }
        if let Some(evidence) = numbers(bench, program, position, kind, recurs)? {
            return Ok(Some(evidence));
        }
        for (spot, value) in spot::all(api, call) {
            let complaint = match value {
                Value::Callback(callback) if **callback == Callback::Escapes => {
                    "leaves by longjmp, after which the library's objects may be incomplete"
                }
                Value::Callback(_) if kind == Kind::Leak || is_made_up_service(api, &spot) => {
                    "is a generated callback, which reports work that it has not done"
                }
                Value::Link(link)
                    if link.origin != Origin::Result
                        && link.hops.is_empty()
                        && (is_reused(bench, call, &spot)
                            || kind.is_buffer_overflow()
                                && !Sort::of(api, spot.ty).is_object(api)) =>
                {
                    "is memory that an earlier call is still using"
                }
                Value::Link(link) if is_of_another_family(bench, program, call, &spot, link) => {
                    "is a `void *` handle from another family of functions"
                }
                Value::Link(link)
                    if link.origin == Origin::Result
                        && kind.is_memory_fault()
                        && is_unsized(api, &spot) =>
                {
                    "comes from another call, and may be too short or read-only"
                }
                Value::Zero
                    if api.target(spot.ty).is_some()
                        && spot.path.is_empty()
                        && matches!(kind, Kind::NullDereference | Kind::Abort) =>
                {
                    let mut is_needed = true;
                    for _ in 0..ATTEMPTS {
                        if let Some(variant) = bench
                            .author
                            .with_pointer(program, position, &spot)
                            .filter(|_| is_needed)
                        {
                            is_needed = !recurs(bench, &variant)?;
                        }
                    }
                    if !is_needed {
                        continue;
                    }
                    "is NULL, and the fault goes when it is not"
                }
                Value::Object(_) | Value::Link(_) if is_untyped(bench, call, &spot) => {
                    if recurs(bench, &with_value(program, position, &spot, Value::Zero))? {
                        continue;
                    }
                    "is a `void *` of no stated size, whose real type the header does not give"
                }
                Value::Object(object) if is_made_up_state(bench, call, &spot, object) => {
                    "is a struct with pointers in it that the library did not set up"
                }
                _ => continue,
            };
            return Ok(Some(format!("{} {complaint}.", bench.name(call, &spot))));
        }
    }
    Ok(None)
}

/// A number among the arguments of the call at `position` that no caller would pass.
fn numbers(
    bench: &mut Bench<'_, '_>,
    program: &Program,
    position: usize,
    kind: Kind,
    recurs: Recurs<'_>,
) -> Explanation {
    let (api, call) = (bench.api, &program.calls[position]);
    for spot in spot::numbers(api, call) {
        let Some(bits) = spot.read_bits(api, &call.args) else {
            continue;
        };
        let mut complaint = None;
        for number in ordinary(api, &spot, bits).into_iter().flatten() {
            complaint =
                Some("is an extreme or undeclared value, and the fault goes with an ordinary one");
            if recurs(bench, &with_number(api, program, position, &spot, number))? {
                complaint = None;
                break;
            }
        }
        // A magic number only chooses the path, and its neighbours choose another.
        if complaint.is_some()
            && matches!(api[spot.ty].kind, TypeKind::Int { .. })
            && let Some(number) = spot.read(api, &call.args).filter(|number| {
                (-spot.largest(api)..spot.largest(api)).contains(number) && *number != -1
            })
        {
            let mut has_neighbour = false;
            for neighbour in [number - 1, number + 1] {
                has_neighbour = has_neighbour
                    || recurs(
                        bench,
                        &with_number(api, program, position, &spot, neighbour),
                    )?;
            }
            if !has_neighbour {
                continue;
            }
        }
        if complaint.is_none()
            && kind != Kind::Leak
            && matches!(api[spot.ty].kind, TypeKind::Int { .. })
            && position + 1 == program.calls.len()
            && is_unchecked(bench, program, position, &spot, recurs)?
        {
            complaint = Some(
                "is beyond the range that the call can take, and the call checks no bound at all",
            );
        }
        if let Some(complaint) = complaint {
            return Ok(Some(format!("{} {complaint}.", bench.name(call, &spot))));
        }
    }
    Ok(None)
}

/// Where objects of one type own each other, a call that changes two of them may expect one to be
/// a part of the other, and has no cheap way to check.
fn strangers(bench: &Bench<'_, '_>, program: &Program) -> Option<String> {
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

/// Whether a fault comes with every larger value of a number, and not with a small one: the
/// function makes no attempt to check it, so its range is the caller's to keep.
fn is_unchecked(
    bench: &mut Bench<'_, '_>,
    program: &Program,
    position: usize,
    spot: &Spot,
    recurs: Recurs<'_>,
) -> Result<bool> {
    let api = bench.api;
    let call = &program.calls[position];
    let Some(number) = spot
        .read(api, &call.args)
        .filter(|number| *number > 1 && spot.path.is_empty())
    else {
        return Ok(false);
    };
    if bench
        .author
        .contract
        .rules_at(call.function, spot)
        .any(|rule| rule.measured().is_some())
    {
        return Ok(false);
    }
    for larger in [number + 40, number * 7 + 1000, ORDINARY - 1]
        .into_iter()
        .filter(|&larger| larger <= spot.largest(api))
    {
        let variant = with_number(api, program, position, spot, larger);
        let outcome = bench
            .lab
            .run(
                Build::Sanitized,
                &variant,
                Mode::plain(bench.time_limit * 8),
            )?
            .outcome;
        if outcome.crash().is_none() && outcome.reports.is_empty() {
            return Ok(false);
        }
    }
    Ok(
        !recurs(bench, &with_number(api, program, position, spot, 0))?
            || !recurs(bench, &with_number(api, program, position, spot, 1))?,
    )
}

fn is_of_another_family(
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

/// Whether a pointer is to numbers, and not to a string that is only read.
fn is_unsized(api: &Api, spot: &Spot) -> bool {
    matches!(api[spot.ty].kind, TypeKind::Pointer { target, read_only } if api.is_plain(target) && !(read_only && spot::is_text(api, target)))
}

fn is_untyped(bench: &Bench<'_, '_>, call: &Call, spot: &Spot) -> bool {
    let sort = bench.author.offers.sort_at(bench.api, call.function, spot);
    sort == Sort::pointer_to(TypeId::VOID)
        && bench.author.contract.measure(call.function, spot).is_none()
}

/// Whether the program made up what only the library's own set-up keeps consistent: a struct that
/// some call sets up, or one with a pointer to something of no stated size.
fn is_made_up_state(bench: &Bench<'_, '_>, call: &Call, spot: &Spot, object: &Object) -> bool {
    let (api, contract) = (bench.api, &bench.author.contract);
    let is_unmeasured = |(inner, value): &(Spot, &Value)| match value {
        Value::Object(held) => {
            inner.is_within(spot)
                && inner != spot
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

/// An argument array is the library's to overrun only if the library was told where it ends.
pub fn short_array(bench: &Bench<'_, '_>, accident: &Accident) -> Option<String> {
    let (array, _) = Array::at_fault(bench, &accident.program, &accident.trial)?;
    let (call, value) = (
        &accident.program.calls[array.position],
        array.value(&accident.program),
    );
    let element = array.spot.element(bench.api, value)?;
    let is_exact = |rule: &Rule| {
        rule.authority != Authority::Habit && matches!(rule.constraint(), Some(Constraint::Len(_)))
    };
    let is_told = match bench.author.contract.measure(call.function, &array.spot) {
        Some(rule) => {
            is_exact(rule) && (bench.api[element].size == 1 || rule.authority == Authority::Written)
        }
        None => {
            spot::is_text(bench.api, element)
                && matches!(
                    bench.api[array.spot.ty].kind,
                    TypeKind::Pointer {
                        read_only: true,
                        ..
                    }
                )
        }
    };
    (!is_told).then(|| {
        format!(
            "{} is shorter than the call needs, by a rule that could not be measured.",
            bench.name(call, &array.spot)
        )
    })
}

/// Whether a callback returns something or is given memory to fill.
fn is_made_up_service(api: &Api, spot: &Spot) -> bool {
    let is_output = |ty: TypeId| matches!(api[ty].kind, TypeKind::Pointer { target, read_only: false } if api.is_plain(target));
    let signature = callsmith_program::typing::callback_signature(api, spot.ty);
    signature.is_some_and(|signature| {
        signature.result.ty != TypeId::VOID
            || signature.params.iter().any(|param| is_output(param.ty))
    })
}

/// Whether the call overwrites a buffer, a pointer or a struct that another call was given.
fn is_reused(bench: &Bench<'_, '_>, call: &Call, spot: &Spot) -> bool {
    match bench.api[spot.ty].kind {
        TypeKind::Pointer {
            target,
            read_only: false,
        } => {
            bench.api.fields(target).is_empty()
                || bench.author.is_maker(call.function, spot, target)
        }
        _ => false,
    }
}

/// Ordinary stand-ins for a number that is not ordinary.
fn ordinary(api: &Api, spot: &Spot, bits: u64) -> Option<Vec<i128>> {
    let width = spot.width(api);
    if api[spot.ty].kind == TypeKind::Float {
        let number = if width == 32 {
            f32::from_bits(bits as u32).into()
        } else {
            f64::from_bits(bits)
        };
        let is_ordinary =
            number == 0.0 || (1.0 / ORDINARY as f64..ORDINARY as f64).contains(&number);
        return (!is_ordinary).then(|| vec![crate::author::float_bits(1.0, width).into()]);
    }
    let (number, enumerators) = (
        callsmith_program::typing::integer(api, spot.ty, spot.bits, bits),
        api.enumerators(spot.ty),
    );
    if enumerators.is_empty() {
        return (!(0..ORDINARY).contains(&number)).then(|| vec![1, 2, 8]);
    }
    let flags = enumerators
        .iter()
        .filter(|(_, value)| value.count_ones() == 1)
        .fold(0, |all, (_, value)| all | i128::from(*value));
    let is_declared = enumerators
        .iter()
        .any(|(_, value)| i128::from(*value) == number)
        || flags.count_ones() as usize + 1 >= enumerators.len() && number & !flags == 0;
    (!is_declared).then(|| {
        enumerators
            .iter()
            .take(4)
            .map(|(_, value)| (*value).into())
            .collect()
    })
}

/// An `assert` in the called function itself states a precondition, and a bare `abort` in a library
/// that takes an error handler is what it does when it has none.
pub fn deliberate_abort(api: &Api, crash: &callsmith_worker::Crash) -> Option<String> {
    if crash.asserted {
        // The other frame is the call stub's.
        return (crash.stack.len() <= 2).then(|| {
            "The called function asserts a precondition that the program did not meet.".to_owned()
        });
    }
    let is_handler = |ty: TypeId| {
        callsmith_program::typing::callback_signature(api, ty).is_some_and(|signature| {
            signature.result.ty == TypeId::VOID
                && signature.params.iter().any(|param| {
                    matches!(
                        api[param.ty].kind,
                        TypeKind::Pointer {
                            target: TypeId::CHAR,
                            ..
                        }
                    ) || api.is_integer(param.ty)
                })
        })
    };
    let takes_handler = api
        .functions
        .iter()
        .flat_map(|function| &function.signature.params)
        .any(|param| is_handler(param.ty));
    takes_handler.then(|| "The library takes an error handler, and ends the process on purpose when none leaves by longjmp.".to_owned())
}
