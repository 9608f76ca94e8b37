//! `$success`: the result with which a function says that it did its job. Libraries differ on
//! whether that is 0 or 1, and some have several such results, so the rule stays tentative.

use callsmith_api::contract::Clause;
use callsmith_api::model::FunctionId;
use callsmith_core::Result;
use callsmith_model::Trace;
use callsmith_program::{Channel, Program};

use crate::edit::prefix;
use crate::experiment::Experiment;
use crate::world::failing_allocation;

fn note(experiment: &mut Experiment<'_, '_>, function: FunctionId, value: i64, evidence: &str) {
    let api = experiment.api;
    let is_old = |clause: &Clause| {
        matches!(clause, Clause::Tentative(_))
            && matches!(clause.firm(), Clause::Success { function: other, .. } if *other == function)
    };
    experiment.facts_mut().forget(api, is_old);
    experiment.steer(Clause::Success { function, value }, evidence);
}

/// Takes in that a call which makes objects returned `status`, and says whether it succeeded. Some
/// store a new block when they fail with 1, but none does when it fails with 0.
pub fn has_made(
    experiment: &mut Experiment<'_, '_>,
    function: FunctionId,
    status: i64,
    has_stored: bool,
) -> bool {
    let known = experiment
        .facts()
        .of(function)
        .success
        .map(|(value, _)| value);
    if status == 0 && known != Some(0) {
        if !has_stored {
            return !experiment.facts().fails_with_zero();
        }
        note(
            experiment,
            function,
            0,
            "The call stored a new object, and returned 0.",
        );
        experiment.generator.recipes.forget(function);
    }
    // A function that has never succeeded with 0 may return a size.
    status == 0 || known != Some(0)
}

/// Makes the first allocation of a call that returned 0 or 1 fail. If its result changes, the
/// first one was success.
pub fn watch(
    experiment: &mut Experiment<'_, '_>,
    program: &Program,
    trace: &Trace,
    position: usize,
) -> Result<()> {
    let function = program.calls[position].function;
    let births = trace
        .blocks
        .iter()
        .filter(|block| block.is_the_librarys)
        .map(|block| block.born);
    if let Some(status @ (0 | 1)) = trace.status(position)
        && experiment.facts().of(function).success.is_none()
        && births.clone().any(|born| born == position)
    {
        let failing = failing_allocation(births.filter(|&born| born < position).count());
        let starved = prefix(program, position + 1).with_channel(Channel::Allocations, failing);
        // A negative result is taken for a failure anyway, and then the others may be counts.
        if let Some(other @ 0..) = experiment.trace(&starved)?.1.status(position)
            && (status == 0) != (other == 0)
        {
            let evidence =
                format!("The call returned {status}, and {other} when its memory ran out.");
            note(experiment, function, status, &evidence);
        }
    }
    Ok(())
}
