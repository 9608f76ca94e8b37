//! Lengths, indexes, products and least lengths: what makes an argument array too short.
//!
//! They are one experiment. The number of elements that the call needs is measured by bisection,
//! and measured again as each integer argument moves. The formula that fits names the rule.

mod fit;
mod measure;

use callsmith_api::contract::{Amount, Clause, Constraint, Place};
use callsmith_api::model::{FunctionId, TypeKind};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_program::{Program, Value};

pub use measure::Array;

use super::{Accident, Bench, Explanation, made, with_number};
use crate::contract::{Authority, Demand};
use crate::plan::Style;
use crate::spot::{self, Spot};
use fit::Formula;

/// A larger or negative number may put a fault far from the array that it belongs to.
const TAME: i128 = 64;
/// Where no rule fits, small numbers and a long array keep programs clear of the crash.
const LOOSE_NUMBER: i64 = 32;
const LOOSE_LENGTH: i64 = 2048;

pub fn explain(bench: &mut Bench<'_, '_>, accident: &Accident) -> Explanation {
    if !matches!(
        accident.crash.kind,
        Kind::Segv | Kind::HeapBufferOverflow | Kind::NullDereference
    ) {
        return Ok(None);
    }
    let Some((mut program, array)) = bring_near(bench, accident)? else {
        return Ok(None);
    };
    let (short, original) = (array.count(bench, &program), program.clone());
    let Some(need) = array.need(bench, &mut program, short)? else {
        return unterminated(bench, &original, &array);
    };
    let call = &accident.program.calls[array.position];
    let (function, name) = (call.function, bench.name(call, &array.spot));
    let measured = bench
        .author
        .contract
        .measure(function, &array.spot)
        .cloned();
    let is_written = |rule: &crate::contract::Rule| {
        rule.authority == Authority::Written
            && (rule.measured().is_some_and(|place| array.spot.is_at(place))
                || array.spot.is_at(&rule.place)
                    && matches!(rule.constraint(), Some(Constraint::ArrayLen(_))))
    };
    let is_sized_by_user = bench
        .author
        .contract
        .of(function)
        .rules
        .iter()
        .any(is_written);
    if need == 1 && measured.is_none() {
        bench.author.contract.acquire(
            function,
            array.spot.place(),
            Demand::Stated(Constraint::ArrayLen(Amount::Constant(1))),
        );
        return Ok(Some(format!("{name} is empty.")));
    }
    let formula = fit::fit(bench, &array, array.position, &mut program, need)?;
    let is_new = |bench: &Bench<'_, '_>, number: &Spot| {
        !bench
            .author
            .contract
            .rules_at(function, number)
            .any(|rule| rule.measured().is_some_and(|place| array.spot.is_at(place)))
    };
    let number_name = |bench: &Bench<'_, '_>, number: &Spot| {
        bench
            .name(call, number)
            .split(" of ")
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let place = array.spot.place();
    Ok(Some(match formula {
        Formula::Linear { number, .. } if array.holds(&number) => {
            return Ok(as_data(bench, &original, &array, &name));
        }
        _ if is_sized_by_user => return Ok(None),
        Formula::Linear {
            number,
            scale: 1,
            offset,
        } => {
            // Beyond a length that is already known, it is the library that goes too far.
            if !is_new(bench, &number) {
                return Ok(None);
            }
            let needs = format!(
                "The call needs {} elements in {name}",
                sum(&number_name(bench, &number), offset)
            );
            match offset {
                1 => bench.teach(
                    function,
                    &number,
                    Constraint::Range(Amount::Constant(0), Amount::Len(place)),
                    format!("{needs}, which makes that an index."),
                ),
                2.. if measured.is_none() && !is_data_dependent(bench, &program, &array)? => {
                    loosen(
                        bench,
                        function,
                        &array,
                        &[number],
                        need,
                        format!("{needs}."),
                    )
                }
                2.. if measured.is_some() => loosen(
                    bench,
                    function,
                    &array,
                    &[number],
                    need,
                    format!("{needs}."),
                ),
                _ => bench.teach(
                    function,
                    &number,
                    Constraint::Len(place),
                    format!("{needs}."),
                ),
            }
        }
        Formula::Linear {
            number,
            scale,
            offset,
        } if offset <= scale && offset > -scale => {
            let factor = if offset > 0 {
                Amount::Index(number.place())
            } else {
                Amount::Value(number.place())
            };
            let evidence = format!(
                "The call needs {} elements in {name}.",
                sum(
                    &format!("{scale} * {}", number_name(bench, &number)),
                    offset
                )
            );
            let Some(evidence) = teach_product(
                bench,
                &program,
                &array,
                vec![Amount::Constant(scale as i64), factor],
                evidence,
            )?
            else {
                return Ok(None);
            };
            evidence
        }
        Formula::Product { numbers, scale } => {
            let names: Vec<_> = (scale > 1)
                .then(|| scale.to_string())
                .into_iter()
                .chain(numbers.iter().map(|number| number_name(bench, number)))
                .collect();
            let factors = (scale > 1)
                .then_some(Amount::Constant(scale as i64))
                .into_iter()
                .chain(numbers.iter().map(|number| Amount::Value(number.place())));
            let evidence = format!("The call needs {} elements in {name}.", names.join(" * "));
            let Some(evidence) =
                teach_product(bench, &program, &array, factors.collect(), evidence)?
            else {
                return Ok(None);
            };
            evidence
        }
        Formula::Linear { number, .. } => {
            return tangled(bench, &program, &array, vec![number], &name);
        }
        Formula::Bounded(number) if is_new(bench, &number) => {
            let evidence = format!(
                "The call overruns {name} only when {} exceeds its length.",
                number_name(bench, &number)
            );
            bench.teach(function, &number, Constraint::Len(place), evidence)
        }
        Formula::Bounded(_) => return Ok(None),
        Formula::Tangled(numbers) => return tangled(bench, &program, &array, numbers, &name),
        _ if measured.is_some_and(|rule| rule.authority != Authority::Habit) => return Ok(None),
        Formula::Follows(other) => {
            let evidence = format!(
                "The call needs more elements in {name} when {} is longer.",
                number_name(bench, &other)
            );
            match bench.teach_clause(
                Clause::Function {
                    function,
                    place,
                    constraint: Constraint::ArrayLen(Amount::Len(other.place())),
                },
                &evidence,
            ) {
                true => evidence,
                false => loosen(bench, function, &array, &[], need * 2, evidence),
            }
        }
        Formula::Constant(need) => {
            if let Some(evidence) = made::head_of_larger(bench, accident, &array)? {
                evidence
            } else if is_data_dependent(
                bench,
                &array.resized(bench, &original, array.count(bench, &original)),
                &array,
            )? && !is_output(bench, &array)
            {
                return Ok(as_data(bench, &original, &array, &name));
            } else {
                let evidence = format!(
                    "The call needs {need} elements in {name}, whatever its other arguments."
                );
                bench.teach(
                    function,
                    &array.spot,
                    Constraint::ArrayLen(Amount::Constant(need as i64)),
                    evidence,
                )
            }
        }
    }))
}

fn sum(term: &str, offset: i128) -> String {
    match offset {
        0 => term.to_owned(),
        1.. => format!("{term} + {offset}"),
        _ => format!("{term} - {}", -offset),
    }
}

/// A variant whose numbers are small, and whose fault lies just past an array of the program.
fn bring_near(bench: &mut Bench<'_, '_>, accident: &Accident) -> Result<Option<(Program, Array)>> {
    let api = bench.api;
    let (mut program, mut trial) = (accident.program.clone(), accident.trial.clone());
    let arrays = accident.parts(api, |spot, value| spot.is_resizable(api, value));
    let counts = arrays.iter().map(|(position, spot)| {
        Array {
            position: *position,
            spot: spot.clone(),
        }
        .count(bench, &program)
    });
    let Some(longest) = counts.max() else {
        return Ok(None);
    };
    let position = Array::at_fault(bench, &program, &trial)
        .map_or(accident.position(), |(array, _)| array.position);
    for (spot, number) in spot::integers(api, &accident.program.calls[position])
        .into_iter()
        .filter(|(_, number)| !(0..=TAME).contains(number))
        .take(48)
    {
        let is_near = Array::at_fault(bench, &program, &trial).is_some_and(|(_, past)| past);
        for small in [5, longest as i128 + 3, 300, 5000, 70_000]
            .into_iter()
            .filter(|&small| small <= spot.largest(api) && (small < number || number < 0))
        {
            let variant = with_number(api, &program, position, &spot, small);
            let tried = bench.run(&variant)?;
            let still_near = Array::at_fault(bench, &variant, &tried).is_some_and(|(_, past)| past);
            if still_near
                || !is_near
                    && tried.outcome.crash().is_some_and(|crash| {
                        crash.kind.is_memory_fault() && crash.kind != Kind::NullDereference
                    })
            {
                (program, trial) = (variant, tried);
                break;
            }
        }
    }
    Ok(Array::at_fault(bench, &program, &trial)
        .filter(|(_, past)| *past)
        .map(|(array, _)| (program, array)))
}

/// No length will do, so the call may be looking for a terminator.
fn unterminated(bench: &mut Bench<'_, '_>, program: &Program, array: &Array) -> Explanation {
    let (api, call) = (bench.api, &program.calls[array.position]);
    let is_open = |(spot, value): &(Spot, &Value)| {
        let is_candidate = *spot == array.spot
            || spot.is_within(&array.spot) && matches!(api[spot.ty].kind, TypeKind::Array { .. });
        is_candidate
            && spot
                .element(api, value)
                .is_some_and(|element| !spot::is_terminated(api, element, value))
    };
    for (spot, value) in spot::all(api, call).into_iter().filter(is_open) {
        let Some(element) = spot.element(api, value) else {
            continue;
        };
        let mut ended = value.clone();
        spot::terminate(api, element, &mut ended);
        if array.overflows(
            bench,
            &mut super::with_value(program, array.position, &spot, ended),
        )? {
            continue;
        }
        // A call that is told the length, and keeps to it for plain letters, needs no terminator.
        if bench
            .author
            .contract
            .measure(call.function, &spot)
            .is_some()
        {
            let mut plain = value.clone();
            spot::bytes_mut(&mut plain)
                .into_iter()
                .for_each(|bytes| bytes.fill(b'A'));
            if !spot::is_text(api, element)
                || !array.overflows(
                    bench,
                    &mut super::with_value(program, array.position, &spot, plain),
                )?
            {
                return Ok(None);
            }
        }
        bench
            .author
            .contract
            .acquire(call.function, spot.place(), Demand::Terminated);
        return Ok(Some(format!(
            "{} has no terminator, and the fault goes with one.",
            bench.name(call, &spot)
        )));
    }
    Ok(None)
}

/// Whether other contents make the call need still more. `program` may have the array too short.
fn is_data_dependent(bench: &mut Bench<'_, '_>, program: &Program, array: &Array) -> Result<bool> {
    let (mut enough, short) = (program.clone(), array.count(bench, program));
    let (Some(need), Some(original)) = (
        array.need(bench, &mut enough, short.saturating_sub(1))?,
        spot::bytes(array.value(program)),
    ) else {
        return Ok(false);
    };
    let Some(long) = spot::bytes(array.value(&enough)).filter(|long| long.len() == need) else {
        return Ok(false);
    };
    let mut variants = Vec::new();
    for at in (0..original.len()).filter(|&at| at < 24 || at + 4 > original.len()) {
        for byte in [long[at].wrapping_add(1), long[at] | 0x7f] {
            variants.push([&long[..at], &[byte], &long[at + 1..]].concat());
        }
        // The same ending, further along.
        variants.push(
            [
                &original[..at],
                &vec![original[at].max(1); need - short][..],
                &original[at..],
            ]
            .concat(),
        );
    }
    let is_string = spot::is_text(
        bench.api,
        array
            .spot
            .element(bench.api, array.value(program))
            .unwrap_or(array.spot.ty),
    ) && original.last() == Some(&0);
    let site = bench
        .run(program)?
        .outcome
        .crash()
        .map(|crash| crash.site());
    for bytes in variants
        .into_iter()
        .filter(|bytes| !is_string || bytes.last() == Some(&0))
    {
        let mut variant = enough.clone();
        array
            .spot
            .get_mut(&mut variant.call_mut(array.position).args)
            .and_then(spot::bytes_mut)
            .into_iter()
            .for_each(|old| old.clone_from(&bytes));
        let trial = bench.run(&variant)?;
        let is_same_site =
            site.is_none() || trial.outcome.crash().map(|crash| crash.site()) == site;
        if is_same_site
            && Array::at_fault(bench, &variant, &trial).is_some_and(|(other, _)| other == *array)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_output(bench: &Bench<'_, '_>, array: &Array) -> bool {
    bench.author.style == Style::Library
        && matches!(
            bench.api[array.spot.ty].kind,
            TypeKind::Pointer {
                read_only: false,
                ..
            }
        )
}

/// A size in the input's own bytes is data, and trusting it is a bug; but a library that is not
/// told a buffer's length has no way to check.
fn as_data(bench: &Bench<'_, '_>, program: &Program, array: &Array, name: &str) -> Option<String> {
    let function = program.calls[array.position].function;
    let is_string = array
        .spot
        .element(bench.api, array.value(program))
        .is_some_and(|element| spot::is_text(bench.api, element));
    let is_blind = bench
        .author
        .contract
        .measure(function, &array.spot)
        .is_none()
        && !is_string;
    (bench.author.style == Style::Library && is_blind).then(|| {
        format!("{name} is shorter than its own contents say, and the call is not told its length.")
    })
}

/// Learns a product, in place of a length that holds on other paths only.
fn teach_product(
    bench: &mut Bench<'_, '_>,
    program: &Program,
    array: &Array,
    factors: Vec<Amount>,
    evidence: String,
) -> Explanation {
    let (function, place) = (program.calls[array.position].function, array.spot.place());
    let scale = |factors: &[Amount]| {
        let constant = factors.iter().find_map(|factor| {
            if let Amount::Constant(scale) = factor {
                Some(*scale)
            } else {
                None
            }
        });
        (factors.len() - usize::from(constant.is_some()), constant)
    };
    let outgrown = |known: &Constraint| matches!(known, Constraint::Factors(known) if scale(known) >= scale(&factors));
    let is_measured = bench
        .author
        .contract
        .measure(function, &array.spot)
        .is_some();
    if bench.author.contract.has(function, &array.spot, outgrown)
        || is_measured && is_data_dependent(bench, program, array)?
    {
        return Ok(None);
    }
    let is_factor = |place: &Place| {
        factors.iter().any(|factor| matches!(factor, Amount::Value(number) | Amount::Index(number) if number == place))
    };
    bench.author.contract.retract(function, |rule| {
        rule.measured() == Some(&place) && (rule.place == place || is_factor(&rule.place))
    });
    Ok(Some(bench.teach(
        function,
        &array.spot,
        Constraint::Factors(factors),
        evidence,
    )))
}

fn tangled(
    bench: &mut Bench<'_, '_>,
    program: &Program,
    array: &Array,
    numbers: Vec<Spot>,
    name: &str,
) -> Explanation {
    let call = &program.calls[array.position];
    let is_length = |number: &Spot| {
        bench.author.contract.has(
            call.function,
            number,
            |known| matches!(known, Constraint::Len(place) if array.spot.is_at(place)),
        )
    };
    if numbers
        .iter()
        .all(|number| is_length(number) || array.holds(number))
    {
        return Ok(None);
    }
    let evidence = format!(
        "The elements that the call needs in {name} grow with {}.",
        bench.name(call, &numbers[0])
    );
    let need = array.count(bench, program);
    // Other numbers may only cut the work short, where one of them is a plain bound.
    if numbers.len() > 1
        && let Some(number) = fit::bound_among(bench, array, program, numbers.clone())?
    {
        return Ok(Some(bench.teach(
            call.function,
            &number,
            Constraint::Len(array.spot.place()),
            evidence,
        )));
    }
    // A call may pass over some elements, or take them in pairs.
    if let [number] = &numbers[..]
        && number
            .read(bench.api, &call.args)
            .is_some_and(|number| (need as i128..2 * need as i128).contains(&number))
    {
        return Ok(Some(bench.teach(
            call.function,
            number,
            Constraint::Len(array.spot.place()),
            evidence,
        )));
    }
    // A count of bytes or bits is at most a length.
    if let [number] = &numbers[..]
        && number
            .read(bench.api, &call.args)
            .is_some_and(|number| number >= need as i128)
        && bench.author.contract.acquire(
            call.function,
            number.place(),
            Demand::Stated(Constraint::Len(array.spot.place())),
        )
    {
        return Ok(Some(evidence));
    }
    Ok(Some(loosen(
        bench,
        call.function,
        array,
        &numbers,
        need,
        evidence,
    )))
}

fn loosen(
    bench: &mut Bench<'_, '_>,
    function: FunctionId,
    array: &Array,
    numbers: &[Spot],
    need: usize,
    evidence: String,
) -> String {
    if bench.is_nameable(function, &array.spot) {
        let length = (need.next_power_of_two() as i64).clamp(LOOSE_LENGTH, 16 * LOOSE_LENGTH);
        let contract = &mut bench.author.contract;
        for number in numbers {
            contract.acquire(
                function,
                number.place(),
                Demand::Stated(Constraint::Range(
                    Amount::Constant(0),
                    Amount::Constant(LOOSE_NUMBER),
                )),
            );
        }
        contract.acquire(
            function,
            array.spot.place(),
            Demand::Stated(Constraint::ArrayLen(Amount::Constant(length))),
        );
    }
    evidence
}
