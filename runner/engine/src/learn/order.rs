//! `ctx`: calls that must come first.

use callsmith_api::contract::{Clause, Order};
use callsmith_api::model::FunctionId;
use callsmith_core::fault::Kind;
use callsmith_program::Value;

use super::{Accident, Bench, Explanation};
use crate::author::links_to;
use crate::contract::Precedence;

const MOST_CANDIDATES: usize = 64;
const ATTEMPTS: usize = 3;

/// A call that faults on a library which nothing has been done to, and not once one other call
/// has been made, needs that call. A fault that takes other calls to set up is left as a bug.
pub fn explain(bench: &mut Bench<'_, '_>, accident: &Accident) -> Explanation {
    let (api, call, position) = (bench.api, accident.call(), accident.position());
    let is_supplier = |index: usize| {
        let (earlier, later) = (
            &accident.program.calls[index],
            &accident.program.calls[index + 1..],
        );
        later.iter().any(|call| links_to(call, earlier.id))
            || bench
                .author
                .contract
                .of(call.function)
                .precedences
                .iter()
                .any(|rule| rule.first == earlier.function)
    };
    let is_abort = accident.crash.kind == Kind::Abort;
    if !(is_abort
        || matches!(
            accident.crash.kind,
            Kind::NullDereference | Kind::DivisionByZero
        ))
        || !(0..position).all(is_supplier)
    {
        return Ok(None);
    }
    if is_abort && !accident.crash.asserted && !is_unconditional(bench, accident)? {
        return Ok(None);
    }
    let wants = bench
        .author
        .offers
        .wants(call.function)
        .iter()
        .enumerate()
        .filter(|(index, want)| want.is_object(api) && call.args[*index] != Value::Zero);
    let on_object = wants.flat_map(|(index, &want)| {
        bench
            .author
            .offers
            .takers(want)
            .iter()
            .map(move |&first| (Some(index as u8), first))
    });
    let mut alone: Vec<FunctionId> = bench.author.callable.clone();
    alone.retain(|&first| {
        !bench.author.offers.wants(first).iter().any(|want| {
            bench.author.offers.wants(call.function).contains(want) && want.is_object(api)
        })
    });
    alone.sort_by_key(|&first| api[first].signature.params.len());
    let candidates: Vec<_> = on_object
        .take(MOST_CANDIDATES)
        .chain(
            alone
                .into_iter()
                .take(MOST_CANDIDATES)
                .map(|first| (None, first)),
        )
        .collect();
    let mut remedies = Vec::new();
    for (argument, first) in candidates
        .into_iter()
        .filter(|(_, first)| *first != call.function)
    {
        for _ in 0..ATTEMPTS {
            let mut variant = accident.program.clone();
            if !bench.author.put_first(
                &mut variant,
                position,
                &Precedence {
                    argument,
                    first,
                    order: Order::Required,
                },
            ) {
                break;
            }
            let outcome = bench.run(&variant)?.outcome;
            if is_abort && accident.is_avoided(&variant, &outcome)
                || accident.is_passed(&variant, &outcome)
            {
                remedies.push((variant.calls.len(), argument, first));
                break;
            }
        }
        if remedies.len() == 4 {
            break;
        }
    }
    // A remedy may work only because its own suppliers do.
    let Some(&(fewest, argument, first)) = remedies.iter().min_by_key(|(calls, ..)| *calls) else {
        return Ok(None);
    };
    let evidence = format!(
        "`{}` faults unless `{}` has been called first.",
        api[call.function].name, api[first].name
    );
    let order = if remedies
        .iter()
        .filter(|(calls, ..)| *calls == fewest)
        .count()
        == 1
    {
        Order::Required
    } else {
        Order::Preferred
    };
    bench.teach_clause(
        Clause::Context {
            function: call.function,
            argument,
            first,
            order,
        },
        &evidence,
    );
    Ok(Some(evidence))
}

/// Whether the call aborts just as well with other numbers for arguments.
fn is_unconditional(
    bench: &mut Bench<'_, '_>,
    accident: &Accident,
) -> callsmith_core::Result<bool> {
    let mut variant = accident.program.clone();
    for (spot, number) in crate::spot::integers(bench.api, accident.call()) {
        spot.write(
            bench.api,
            &mut variant.call_mut(accident.position()).args,
            number ^ 1,
        );
    }
    Ok(accident.recurs(&variant, &bench.run(&variant)?.outcome))
}
