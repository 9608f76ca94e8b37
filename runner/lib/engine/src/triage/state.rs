//! Weighs the state in which a minimal program makes its last call: the calls that came before,
//! and the variant of each object. A fault that valid calls bring on is a bug, unless the function
//! is seen to leave such things to its caller.

use callsmith_api::contract::{self, Order, Reason};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::buffer::Buffer;
use callsmith_model::{Strictness, links};
use callsmith_program::{Call, Program, Value};

use super::variants::{variant_from_data, wrong_variant};
use super::weigh::Inquiry;
use crate::discovery::Question;

use crate::experiment::{Dependence, Effect, Experiment};
use crate::learn::{Explanation, order};
use crate::verdict::Verdict;

/// How many programs must fault on objects that are new, with fewer that return, for a function to be called unusable.
const CONVINCING: usize = 6;
/// How many other programs are tried, to see what a function does on objects that are new.
pub const ATTEMPTS: usize = 24;
/// With this many functions that fault on objects in the wrong state, a type trusts its callers.
const TRUSTING: usize = 4;

pub fn weigh(experiment: &mut Experiment<'_, '_>, inquiry: &Inquiry<'_>) -> Explanation {
    let (program, kind) = (inquiry.program, inquiry.kind());
    let (position, call) = (
        program.calls.len() - 1,
        &*program.calls[program.calls.len() - 1],
    );
    if experiment
        .facts()
        .allows(call.function, &contract::Choice::Call)
    {
        return Ok(None);
    }
    if let Some(crashing) = inquiry
        .crashing
        .filter(|crashing| crashing.program.calls.len() == program.calls.len())
        && let Some(verdict) = order::explain(experiment, crashing)?
    {
        return Ok(Some(verdict));
    }
    let is_fresh = order::is_fresh(experiment.model(), program);
    let always_aborts =
        kind == Kind::Abort && inquiry.data.is_none() && never_returns(experiment, inquiry, call)?;
    let doubted = |finding: &str| Ok(Some(in_this_state(experiment, inquiry, call, finding)));
    match &inquiry.data {
        Some(data) if data.is_in(position) => return Ok(None),
        Some(_)
            if !experiment.model().has_precondition(call.function)
                && !trusts_callers(experiment, call) =>
        {
            return Ok(None);
        }
        // Where callers are trusted with the state, what they stored in it is their choice too.
        Some(data)
            if !is_fresh && trusts_callers(experiment, call) && !is_made_from(program, data) =>
        {
            return doubted("works on a type several of whose functions fault in the wrong state");
        }
        // Data may decide the variant of an object, which the caller is then to look at.
        Some(data) => {
            if let Some(verdict) = variant_from_data(experiment, inquiry, data)? {
                return Ok(Some(verdict));
            }
            let (same, _) = on_new_objects(experiment, inquiry, call)?;
            let finding = "faults in the same way on objects that are new";
            return Ok((same > 0).then(|| in_this_state(experiment, inquiry, call, finding)));
        }
        None if matches!(kind, Kind::Timeout | Kind::OutOfMemory) => {
            return doubted("runs out of time or memory whatever its data");
        }
        None if always_aborts => {
            return doubted("aborts whatever it is given, which may be what it is for");
        }
        None => {}
    }
    if is_fresh
        && !inquiry.is_about_lifetime()
        && let Some(verdict) = wrong_variant(experiment, inquiry, call)?
    {
        return Ok(Some(verdict));
    }
    // The other frame is the call stub's.
    let is_guard = inquiry
        .crashing
        .is_some_and(|crashing| crashing.crash.asserted && crashing.crash.stack.len() <= 2);
    if is_guard && is_fresh {
        let evidence = format!(
            "`{}` asserts a precondition that the program did not meet.",
            experiment.api[call.function].name
        );
        return Ok(Some(Verdict::misuse(Reason::Order, evidence)));
    }
    let is_read = inquiry
        .crashing
        .is_some_and(|crashing| !crashing.crash.write);
    let may_lack_state = is_read && kind.is_buffer_overflow()
        || matches!(
            kind,
            Kind::NullDereference | Kind::Segv | Kind::DivisionByZero
        );
    let finding = if is_guard {
        "asserts something of its state"
    } else if program
        .calls
        .iter()
        .any(|call| trusts_callers(experiment, call))
    {
        "works on a type several of whose functions fault in the wrong state"
    } else if experiment.model().has_precondition(call.function)
        && on_new_objects(experiment, inquiry, call)?.0 > 0
    {
        "faults in the same way on objects that are new"
    } else if may_lack_state
        && is_fresh
        && matches!(on_new_objects(experiment, inquiry, call)?, (same @ CONVINCING.., returned) if same > returned)
    {
        "faults on most objects that are new, so it may need a state that no call was found to give"
    } else {
        return Ok(None);
    };
    Ok(Some(in_this_state(experiment, inquiry, call, finding)))
}

/// Asks about the last call that came before `call` on one of its objects, or else about `call`.
fn in_this_state(
    experiment: &Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    call: &Call,
    finding: &str,
) -> Verdict {
    let (name, earlier) = (
        &experiment.api[call.function].name,
        &inquiry.program.calls[..inquiry.program.calls.len() - 1],
    );
    let last = experiment
        .model()
        .objects(call)
        .find_map(|(argument, link)| {
            Some((
                argument,
                earlier
                    .iter()
                    .rfind(|other| links::is_given(other, link))?
                    .function,
            ))
        });
    let question = match last {
        Some((argument, first)) => {
            let text = format!(
                "May `{name}` be called in any state, such as after `{}`?",
                experiment.api[first].name
            );
            let allow = Question::of_call(String::new(), call.function).allow;
            Question {
                allow,
                ..Question::of_order(text, call.function, Some(argument), first, Order::Forbidden)
            }
        }
        None => Question::of_call(
            format!("May `{name}` be called in any state?"),
            call.function,
        ),
    };
    Verdict::suspect(Reason::Order, format!("`{name}` {finding}."), question)
}

/// Whether the data is a file, or was given to a call that supplies a later one.
fn is_made_from(program: &Program, data: &Dependence) -> bool {
    let Buffer::Argument { position, path } = &data.buffer else {
        return true;
    };
    let call = &program.calls[*position];
    matches!(path.get(&call.args), Some(Value::File(_)))
        || program
            .calls
            .iter()
            .any(|later| links::links_to(later, call.id))
}

fn trusts_callers(experiment: &Experiment<'_, '_>, call: &Call) -> bool {
    let model = experiment.model();
    model.objects(call).any(|(argument, _)| {
        let consumers = model
            .producers
            .consumers(model.producers.consumed(call.function)[usize::from(argument)]);
        consumers
            .iter()
            .filter(|&&function| model.has_precondition(function))
            .count()
            >= TRUSTING
    })
}

/// Whether the function calls `abort` itself, and returns in none of the new programs that call it.
fn never_returns(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    call: &Call,
) -> Result<bool> {
    if inquiry.crashing.is_none_or(|it| it.crash.asserted) {
        return Ok(false);
    }
    for _ in 0..ATTEMPTS {
        let variant = experiment.generator.program(call.function);
        let (outcome, last) = (
            experiment.run(&variant)?.outcome,
            variant.calls.len().saturating_sub(1),
        );
        if outcome.crash().is_none() && outcome.escaped == 0 && outcome.ran(last) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Calls the function in new programs that ignore what was learned of its preconditions. Returns
/// how many have the same fault, and how many return.
fn on_new_objects(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    call: &Call,
) -> Result<(usize, usize)> {
    let (mut same, mut returned) = (0, 0);
    let objects = experiment.model().objects(call).count();
    for _ in (0..ATTEMPTS).filter(|_| objects > 0) {
        let variant = (experiment.generator).with_strictness(Strictness::Relaxed, |generator| {
            generator.program(call.function)
        });
        if variant.calls.last().is_some_and(|last| {
            last.function == call.function && experiment.model().objects(last).count() == objects
        }) {
            match experiment.effect(&variant, inquiry.symptom)?.0 {
                Effect::Recurs => same += 1,
                effect => returned += usize::from(effect == Effect::Passes),
            }
        }
    }
    Ok((same, returned))
}
