//! Overruns that depend on what an array holds: a missing terminator, or a size in its own bytes.

use callsmith_api::contract::{Choice, Constraint, Reason};
use callsmith_api::model::{Api, TypeKind};
use callsmith_core::Result;
use callsmith_model::Source;
use callsmith_model::path;
use callsmith_program::Program;
use callsmith_worker::Crash;

use super::{Array, Overrun};
use crate::edit::with_value;
use crate::experiment::Experiment;
use crate::learn::Explanation;
use crate::verdict::Verdict;

/// No length will do, so the call may be looking for a terminator.
pub(super) fn unterminated(
    experiment: &mut Experiment<'_, '_>,
    overrun: &Overrun<'_>,
) -> Explanation {
    let (api, program, array) = (experiment.api, &overrun.near, &overrun.array);
    let call = &program.calls[array.position];
    for (path, value) in path::all(api, call) {
        let is_candidate = path == array.path
            || path.is_within(&array.path) && matches!(api[path.ty].kind, TypeKind::Array { .. });
        let open = path
            .element(api, value)
            .filter(|&element| !path::is_terminated(api, element, value));
        let Some(element) = open.filter(|_| is_candidate) else {
            continue;
        };
        let mut ended = value.clone();
        path::terminate(api, element, &mut ended);
        if array.overflows(
            experiment,
            &mut with_value(program, array.position, &path, ended),
        )? {
            continue;
        }
        let name = experiment.name(call, &path);
        let evidence = format!("{name} has no terminator, and the fault goes with one.");
        let Some(rule) = experiment.facts().measure(call.function, &path).cloned() else {
            // An earlier call may only have left the array in a place where it was to store its own.
            let is_left_over =
                array.position < overrun.crashing.position() && !path.steps.is_empty();
            return Ok(Some(match experiment.weighs_choices() && !is_left_over {
                true => experiment.teach(call, &path, Constraint::Terminated, evidence),
                false => {
                    experiment.steer_at(call.function, &path, Constraint::Terminated, &evidence);
                    Verdict::misuse(Reason::Extent, evidence)
                }
            }));
        };
        // A call that is told the length, and keeps to it for plain letters, needs no terminator.
        let mut plain = value.clone();
        path::bytes_mut(&mut plain)
            .into_iter()
            .for_each(|bytes| bytes.fill(b'A'));
        let is_guess = rule.source == Source::Tentative && rule.is_length();
        if !(path::is_text(api, element) || is_guess)
            || !array.overflows(
                experiment,
                &mut with_value(program, array.position, &path, plain),
            )?
        {
            return Ok(None);
        }
        // Then it was a string all along, and the number measures something else.
        if is_guess
            && experiment
                .facts_mut()
                .refute(api, &rule.clause(call.function))
        {
            return Ok(Some(experiment.teach(
                call,
                &path,
                Constraint::Terminated,
                evidence,
            )));
        }
        experiment.steer_at(call.function, &path, Constraint::Terminated, &evidence);
        let text = format!("May {name}, whose length is given, be without a terminator?");
        let question = experiment.ask(text, call, &path, Choice::Any, Constraint::Terminated);
        return Ok(Some(Verdict::suspect(Reason::Extent, evidence, question)));
    }
    Ok(None)
}

/// Whether the call keeps within `array`, at the length that it has, when it holds something else.
pub(super) fn passes_on_other_contents(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    array: &Array,
) -> Result<bool> {
    let is_string = program.calls.get(array.position).is_some_and(|call| {
        let element = array.path.element(experiment.api, array.value(program));
        element.is_some_and(|element| {
            experiment
                .model()
                .needs_terminator(call.function, &array.path, element)
        })
    });
    for filler in [b'a', b'0', 0, 0xff] {
        let mut other = array.value(program).clone();
        if let Some(bytes) = path::bytes_mut(&mut other) {
            let body = bytes.len().saturating_sub(is_string.into());
            bytes[..body].fill(filler);
        }
        let outcome = experiment
            .run(&with_value(program, array.position, &array.path, other))?
            .outcome;
        if outcome.crash().is_none() && outcome.ran(program.calls.len() - 1) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether other contents make the call need still more. `program` may have the array too short.
pub(super) fn is_data_dependent(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    array: &Array,
) -> Result<bool> {
    let (mut enough, short) = (program.clone(), array.count(experiment, program));
    let (Some(need), Some(original)) = (
        array.need(experiment, &mut enough, short.saturating_sub(1))?,
        path::bytes(array.value(program)),
    ) else {
        return Ok(false);
    };
    let Some(long) = path::bytes(array.value(&enough)).filter(|long| long.len() == need) else {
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
    let is_string = path::is_text(
        experiment.api,
        array
            .path
            .element(experiment.api, array.value(program))
            .unwrap_or(array.path.ty),
    ) && original.last() == Some(&0);
    let site = experiment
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
            .path
            .get_mut(&mut variant.call_mut(array.position).args)
            .and_then(path::bytes_mut)
            .into_iter()
            .for_each(|old| old.clone_from(&bytes));
        let trial = experiment.run(&variant)?;
        let is_same_site =
            site.is_none() || trial.outcome.crash().map(|crash| crash.site()) == site;
        if is_same_site
            && Array::at_fault(experiment, &variant, &trial)
                .is_some_and(|(other, _)| other == *array)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Array {
    /// Whether the call may be filling this array. A string that it reads beyond is an input,
    /// even if the call changes it in place.
    pub fn is_output(&self, api: &Api, crash: &Crash) -> bool {
        match api[self.path.ty].kind {
            TypeKind::Pointer { target, read_only } => {
                !read_only && (crash.write || !path::is_text(api, target))
            }
            _ => false,
        }
    }
}
