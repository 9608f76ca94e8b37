//! Lengths, indexes, products and least lengths: what makes an argument array too short.
//!
//! They are one experiment. The number of elements that the call needs is measured by bisection,
//! and measured again as each integer argument moves. The formula that fits names the rule.

mod contents;
mod doubt;
mod fit;
mod length_doubts;
mod limit;
mod measure;
mod rules;
mod told;

use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::path;
use callsmith_program::Program;

pub use doubt::weigh_overrun;
pub use measure::Array;

use super::Explanation;
use crate::edit::with_number;
use crate::experiment::{CrashingProgram, Experiment};

/// A larger or negative number may put a fault far from the array that it belongs to.
const TAME: i128 = 64;

/// A call that runs past one of the program's arrays.
struct Overrun<'o> {
    crashing: &'o CrashingProgram,
    array: Array,
    /// A variant whose numbers are small, and whose fault lies just past the array.
    near: Program,
    /// The array and its function, for evidence.
    name: String,
}

pub fn explain(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    if !matches!(
        crashing.crash.kind,
        Kind::Segv | Kind::HeapBufferOverflow | Kind::NullDereference
    ) {
        return Ok(None);
    }
    let found = bring_near(experiment, crashing)?;
    let Some((near, array)) = found.filter(|(_, array)| !array.is_passed_on(experiment, crashing))
    else {
        return Ok(None);
    };
    let name = experiment.name(&crashing.program.calls[array.position], &array.path);
    let overrun = Overrun {
        crashing,
        array,
        near,
        name,
    };
    if experiment.generator.policy.reads_header
        && let Some(verdict) = told::untrue_length(experiment, &overrun)?
    {
        return Ok(Some(verdict));
    }
    let (mut enough, short) = (
        overrun.near.clone(),
        overrun.array.count(experiment, &overrun.near),
    );
    match overrun.array.need(experiment, &mut enough, short)? {
        Some(need) => rules::teach(experiment, &overrun, enough, need),
        None => contents::unterminated(experiment, &overrun),
    }
}

/// A variant whose numbers are small, and whose fault lies just past an array of the program.
fn bring_near(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
) -> Result<Option<(Program, Array)>> {
    let api = experiment.api;
    let (mut program, mut trial) = (crashing.program.clone(), crashing.trial.clone());
    let arrays = crashing.parts(api, |path, value| path.is_resizable(api, value));
    let counts = arrays.iter().map(|(position, path)| {
        Array {
            position: *position,
            path: path.clone(),
        }
        .count(experiment, &program)
    });
    let Some(longest) = counts.max() else {
        return Ok(None);
    };
    let position = Array::at_fault(experiment, &program, &trial)
        .map_or(crashing.position(), |(array, _)| array.position);
    for (path, number) in path::integers(api, &crashing.program.calls[position])
        .into_iter()
        .filter(|(_, number)| !(0..=TAME).contains(number))
        .take(48)
    {
        let is_near = Array::at_fault(experiment, &program, &trial).is_some_and(|(_, past)| past);
        for small in [5, longest as i128 + 3, 300, 5000, 70_000]
            .into_iter()
            .filter(|&small| small <= path.largest(api) && (small < number || number < 0))
        {
            let variant = with_number(api, &program, position, &path, small);
            let tried = experiment.run(&variant)?;
            let still_near =
                Array::at_fault(experiment, &variant, &tried).is_some_and(|(_, past)| past);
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
    Ok(Array::at_fault(experiment, &program, &trial)
        .filter(|(_, past)| *past)
        .map(|(array, _)| (program, array)))
}
