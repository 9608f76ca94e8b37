//! Judges the overrun of an argument array that no rule has explained. It is the library's own
//! only if the library was told where the array ends, and a length that nobody stated may be wrong.

use callsmith_api::contract::{Amount, Choice, Constraint, Reason};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_core::text::counted;
use callsmith_model::path::{self, ArgPath};
use callsmith_model::{Rule, Source};
use callsmith_program::{Object, Value};
use callsmith_worker::layout::Slot;

use super::Array;
use super::contents::passes_on_other_contents;
use super::length_doubts::doubt_length;
use crate::edit::with_value;
use crate::executor::Build;
use crate::experiment::{CrashingProgram, Experiment};
use crate::generate::object;
use crate::learn::Explanation;
use crate::verdict::Verdict;

pub fn weigh_overrun(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
) -> Explanation {
    let (api, program) = (experiment.api, &crashing.program);
    let Some(array) = Array::at_fault(experiment, program, &crashing.trial)
        .map(|(array, _)| array)
        .or_else(|| far_beyond(experiment, crashing))
        .filter(|array| !array.is_passed_on(experiment, crashing))
    else {
        return Ok(None);
    };
    let (call, facts) = (&program.calls[array.position], experiment.facts());
    let element = array.path.element(api, array.value(program));
    let rule = facts.measure(call.function, &array.path).cloned();
    let is_stated = |rule: &Rule| {
        rule.source.is_stated()
            && matches!(
                rule.constraint,
                Constraint::ArrayLen(_) | Constraint::Factors(_)
            )
    };
    // What is in doubt there is the struct, which the library would have set up otherwise.
    let whole = ArgPath::of(api, call, array.path.argument);
    let is_made_up = |object: &Object| {
        experiment.model().is_state(object.element)
            && !experiment
                .model()
                .is_maker(call.function, &whole, object.element)
    };
    if matches!(whole.get(&call.args), Some(Value::Object(object)) if is_made_up(object) && !whole.is_read_only(api))
        || facts.allows(call.function, &Choice::Any(array.path.place()))
        || facts.rules_at(call.function, &array.path).any(is_stated)
    {
        return Ok(None);
    }
    if let Some(rule) = &rule
        && has_stale_length(experiment, crashing, &array, rule)?
    {
        let name = experiment.name(call, &array.path);
        let evidence =
            format!("{name} is overrun only with a length that is left from an earlier call.");
        return Ok(Some(Verdict::misuse(Reason::Extent, evidence)));
    }
    let is_before = crashing
        .crash
        .block
        .is_some_and(|block| crashing.crash.address < block.address);
    let doubt = match &rule {
        Some(rule) if rule.source.is_stated() => None,
        Some(rule) if rule.is_length() => doubt_length(experiment, crashing, &array, rule)?,
        None if element.is_some_and(|element| path::is_text(api, element))
            && !array.is_output(api, &crashing.crash) =>
        {
            // With this length the sanitizers watch the byte before a string too.
            let plain = array.resized(experiment, program, 8);
            let is_any_string = is_before
                && !passes_on_other_contents(&mut experiment.on(Build::Sanitized), &plain, &array)?;
            is_any_string.then_some("is a plain string, and the call looks before every one")
        }
        _ => Some("is shorter than the call needs, and the call is not told its length"),
    };
    let Some(doubt) = doubt else {
        return Ok(None);
    };
    let (name, count) = (
        experiment.name(call, &array.path),
        array.count(experiment, program),
    );
    let longer = Amount::Constant((2 * count).max(4096).next_power_of_two() as i64);
    let (asked, constraint) = match is_before {
        true => ("the caller's own memory".to_owned(), Constraint::NeedInit),
        false => (
            format!(
                "shorter than the call turns out to need, such as {}",
                counted(count, "element")
            ),
            Constraint::ArrayLen(longer),
        ),
    };
    let text = format!("May {name} be {asked}?");
    let question = experiment.ask(text, call, &array.path, Choice::Any, constraint);
    Ok(Some(Verdict::suspect(
        Reason::Extent,
        format!("{name} {doubt}."),
        question,
    )))
}

/// Whether the measured length of `array` lies in a variable that another call has used, and the
/// overrun goes with a new one that holds the true length.
fn has_stale_length(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    array: &Array,
    rule: &Rule,
) -> Result<bool> {
    let (api, call) = (experiment.api, &crashing.program.calls[array.position]);
    let pointer = ArgPath::of(api, call, rule.place.argument);
    let is_shared = matches!(pointer.get(&call.args), Some(Value::Link(_)));
    let is_firm_length = rule.is_length() && rule.source != Source::Tentative;
    let number = api.target(pointer.ty).filter(|&ty| api.is_integer(ty));
    let Some(number) = number.filter(|_| is_shared && is_firm_length) else {
        return Ok(false);
    };
    let count = array.count(experiment, &crashing.program) as u64;
    let own = object(
        number,
        Value::Bytes(count.to_le_bytes()[..api[number].size.min(8)].to_vec()),
    );
    let mut variant = with_value(&crashing.program, array.position, &pointer, own);
    Ok(!array.overflows(experiment, &mut variant)?)
}

/// A long copy may start from its far end, where the fault names no array.
fn far_beyond(experiment: &Experiment<'_, '_>, crashing: &CrashingProgram) -> Option<Array> {
    let (api, call) = (experiment.api, crashing.call());
    Slot::around(crashing.crash.address).filter(|_| crashing.crash.kind != Kind::UseAfterFree)?;
    let is_unmeasured = |(path, value): &(ArgPath, &Value)| {
        let is_string = |element| path::is_text(api, element) && path.is_read_only(api);
        matches!(value, Value::Object(it) if api.is_plain(it.element) && !is_string(it.element))
            && experiment.facts().measure(call.function, path).is_none()
    };
    let (path, _) = path::all(api, call).into_iter().find(is_unmeasured)?;
    Some(Array {
        position: crashing.position(),
        path,
    })
}
