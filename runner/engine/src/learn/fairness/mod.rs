//! Conduct that no rule forbids, but that a library's own users do not engage in. A fault that
//! needs such conduct is not worth a maintainer's time.

mod numbers;
mod objects;
mod origins;
mod sharing;
mod unusable;

use callsmith_api::contract::{Constraint, Step};
use callsmith_api::model::{Api, TypeId, TypeKind};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_program::{Call, Callback, Link, Origin, Program, Value};
use numbers::numbers;
use objects::{is_made_up_state, is_of_another_family};

use crate::contract::{Authority, Rule};
use crate::learn::bounds::Array;
use crate::learn::ownership::Census;
use crate::learn::{Accident, Bench, Explanation, with_number, with_value};
use crate::offers::Sort;
use crate::spot::{self, Spot};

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
    if kind == Kind::OutOfMemory {
        let evidence = "The call asks for more memory than a program may use; limiting sizes is \
                        the caller's job.";
        return Ok(Some(evidence.to_owned()));
    }
    let census = Census::take(bench, program)?;
    if let Some(evidence) = sharing::explain(bench, program, &census, kind) {
        return Ok(Some(evidence));
    }
    if let Some(evidence) = arguments(bench, program, kind, recurs)? {
        return Ok(Some(evidence));
    }
    if let Some(evidence) = origins::explain(bench, program, &census, kind, recurs)? {
        return Ok(Some(evidence));
    }
    match unusable::special_string(bench, program, kind)? {
        None => unusable::never_returns(bench, program, kind),
        evidence => Ok(evidence),
    }
}

/// Whether a minimal call is given no data to speak of, so that its fault cannot lie in any.
fn is_bare(api: &Api, call: &Call) -> bool {
    !spot::all(api, call).into_iter().any(|(spot, value)| {
        spot.element(api, value)
            .is_some_and(|element| api[element].size == 1)
            && spot::bytes(value)
                .is_some_and(|bytes| bytes.iter().filter(|&&byte| byte != 0).count() > 1)
    })
}

/// An argument of any of the calls that no caller would pass.
fn arguments(
    bench: &mut Bench<'_, '_>,
    program: &Program,
    kind: Kind,
    recurs: Recurs<'_>,
) -> Explanation {
    let api = bench.api;
    for (position, call) in program.calls.iter().enumerate().rev() {
        let function = &api[call.function];
        if function.signature.variadic {
            return Ok(Some(format!(
                "`{}` takes further arguments, whose number and types the header does not give.",
                function.name
            )));
        }
        if let Some(evidence) = numbers(bench, program, position, kind, recurs)? {
            return Ok(Some(evidence));
        }
        for (spot, value) in spot::all(api, call) {
            let complaint = match value {
                Value::Callback(callback)
                    if **callback != Callback::Escapes
                        && (kind == Kind::Leak || is_made_up_service(api, &spot)) =>
                {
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
                    if (link.origin == Origin::Result || !link.hops.is_empty())
                        && kind.is_memory_fault()
                        && !bench
                            .author
                            .offers
                            .sort_at(api, call.function, &spot)
                            .is_object(api)
                        && is_unsized(api, &spot) =>
                {
                    keep_apart(bench, program, call, link);
                    "comes from another call, and may be too short or read-only"
                }
                Value::Link(link)
                    if (kind.is_buffer_overflow()
                        || matches!(kind, Kind::Segv | Kind::NullDereference))
                        && api
                            .target(spot.ty)
                            .is_some_and(|target| spot::is_text(api, target)) =>
                {
                    keep_apart(bench, program, call, link);
                    "comes from another call, and may be no string"
                }
                Value::Zero
                    if api.target(spot.ty).is_some()
                        && !spot.edited
                        && match kind {
                            Kind::NullDereference | Kind::Abort => true,
                            kind => kind == Kind::Segv && !spot.path.is_empty(),
                        } =>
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
                Value::Object(object) if is_made_up_state(bench, call, &spot, object, kind) => {
                    "is a struct with pointers in it that the library did not set up"
                }
                _ => continue,
            };
            return Ok(Some(format!("{} {complaint}.", bench.name(call, &spot))));
        }
    }
    Ok(None)
}

/// Has `call`'s function take no more buffers from the one that `link` comes from.
fn keep_apart(bench: &mut Bench<'_, '_>, program: &Program, call: &Call, link: &Link) {
    let contract = &mut bench.author.contract;
    if let Some(position) = program.position(link.call) {
        contract.revision += u32::from(
            contract
                .mismatches
                .insert((call.function, program.calls[position].function)),
        );
    }
}

/// Whether a pointer is to numbers or pointers, and not to a string that is only read.
fn is_unsized(api: &Api, spot: &Spot) -> bool {
    let TypeKind::Pointer { target, read_only } = api[spot.ty].kind else {
        return false;
    };
    api.signature(target).is_none() && !(read_only && spot::is_text(api, target))
}

fn is_untyped(bench: &Bench<'_, '_>, call: &Call, spot: &Spot) -> bool {
    let sort = bench.author.offers.sort_at(bench.api, call.function, spot);
    sort == Sort::pointer_to(TypeId::VOID)
        && bench.author.contract.measure(call.function, spot).is_none()
}

/// An argument array is the library's to overrun only if the library was told where it ends.
pub fn short_array(bench: &mut Bench<'_, '_>, accident: &Accident) -> Explanation {
    let Some((array, _)) = Array::at_fault(bench, &accident.program, &accident.trial) else {
        return Ok(None);
    };
    let (call, value) = (
        &accident.program.calls[array.position],
        array.value(&accident.program),
    );
    let Some(element) = array.spot.element(bench.api, value) else {
        return Ok(None);
    };
    let is_exact = |rule: &Rule| {
        rule.authority != Authority::Habit && matches!(rule.constraint(), Some(Constraint::Len(_)))
    };
    let is_told = match bench.author.contract.measure(call.function, &array.spot) {
        Some(rule) => {
            // A count stands beside its array, or behind a pointer that does.
            let is_beside = match (&array.spot.place().steps[..], &rule.place.steps[..]) {
                ([], [] | [Step::Each]) => true,
                ([outer @ .., _], [other @ .., _]) => {
                    rule.place.argument == array.spot.argument && outer == other
                }
                _ => false,
            };
            is_exact(rule)
                && (is_beside || rule.authority == Authority::Written)
                && (bench.api[element].size == 1 || rule.authority == Authority::Written)
        }
        None => spot::is_text(bench.api, element) && !array.is_output(bench.api, &accident.crash),
    };
    let is_told = is_told && counts_elements(bench, accident, &array)?;
    Ok((!is_told).then(|| {
        format!(
            "{} is shorter than the call needs, by a rule that could not be measured.",
            bench.name(call, &array.spot)
        )
    }))
}

/// Whether the number that was learned as an array's length is one. It may count larger things,
/// such as pixels, or select what is stored through a `void *`.
fn counts_elements(bench: &mut Bench<'_, '_>, accident: &Accident, array: &Array) -> Result<bool> {
    const MORE: i128 = 256;
    const SLACK: usize = 32;
    let (api, call) = (bench.api, &accident.program.calls[array.position]);
    let measure = bench.author.contract.measure(call.function, &array.spot);
    let learned = measure.filter(|rule| rule.authority != Authority::Written);
    let mut numbers = spot::integers(api, call).into_iter();
    let Some((number, count)) =
        learned.and_then(|rule| numbers.find(|(number, _)| number.is_at(&rule.place)))
    else {
        return Ok(true);
    };
    // As with `fread`, the length may be the product of two neighbours.
    let is_factor = |(other, value): (Spot, i128)| {
        other.ty == number.ty
            && other.path.is_empty()
            && other.argument.abs_diff(number.argument) == 1
            && value > 1
            && bench
                .author
                .contract
                .rules_at(call.function, &other)
                .all(|rule| rule.measured().is_none_or(|place| array.spot.is_at(place)))
    };
    if accident.crash.write && spot::integers(api, call).into_iter().any(is_factor) {
        return Ok(false);
    }
    let mut larger = with_number(
        api,
        &accident.program,
        array.position,
        &number,
        count + MORE,
    );
    let mut blank = larger.clone();
    if let Some(bytes) = array
        .spot
        .get_mut(&mut blank.call_mut(array.position).args)
        .and_then(spot::bytes_mut)
    {
        *bytes = vec![0; (count + MORE).clamp(0, 1 << 20) as usize + SLACK];
    }
    let is_stored = accident.crash.write && api.target(array.spot.ty) == Some(TypeId::VOID);
    Ok(!array.overflows(bench, &mut blank)?
        && (!is_stored || array.overflows(bench, &mut larger)?))
}

/// Whether a callback returns something or is given memory to fill.
fn is_made_up_service(api: &Api, spot: &Spot) -> bool {
    let is_output = |ty: TypeId| match api[ty].kind {
        TypeKind::Pointer { target, read_only } => !read_only && api.is_plain(target),
        _ => false,
    };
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
    let evidence = "The library takes an error handler, and ends the process on purpose when none \
                    leaves by longjmp.";
    takes_handler.then(|| evidence.to_owned())
}
