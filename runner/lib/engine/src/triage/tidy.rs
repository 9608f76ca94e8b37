//! Clears what a bug's program holds to no effect. The minimiser leaves it, since a zero or a short
//! array could have turned the fault into the caller's own before it was judged.

use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::path::{self, ArgPath, PathStep};
use callsmith_model::{Rule, Strictness, is_valid};
use callsmith_program::{Program, Value};

use crate::edit::{with_number, with_value};
use crate::experiment::{Effect, Experiment, Symptom};

const MOST_CHANGES: usize = 48;

/// Keeps each change after which the program runs the same edges to the same fault.
pub fn tidy(
    experiment: &mut Experiment<'_, '_>,
    program: &mut Program,
    symptom: Symptom,
) -> Result<()> {
    if !experiment.weighs_choices() || matches!(symptom.kind, Kind::Timeout | Kind::StackOverflow) {
        return Ok(());
    }
    let api = experiment.api;
    let (_, before) = experiment.effect(program, symptom)?;
    let parts = path::of_program(api, program, |_, value| {
        matches!(value, Value::Scalar(1) | Value::Object(_))
    });
    for (position, path) in parts.into_iter().take(MOST_CHANGES) {
        let variant = match path.get(&program.calls[position].args) {
            Some(Value::Scalar(_)) => with_number(api, program, position, &path, 0),
            _ if let Some(short) = shortened(experiment, program, position, &path) => {
                with_value(program, position, &path, short)
            }
            _ => continue,
        };
        if is_valid(experiment.model(), &variant, Strictness::Firm)
            && let (Effect::Recurs, after) = experiment.effect(&variant, symptom)?
            && after.outcome.edges == before.outcome.edges
        {
            *program = variant;
        }
    }
    Ok(())
}

/// A string without what follows its terminator, or one number in place of several. The last call
/// has not ended, and may need all of an array once the bug is fixed, unless that holds a length.
fn shortened(
    experiment: &Experiment<'_, '_>,
    program: &Program,
    position: usize,
    path: &ArgPath,
) -> Option<Value> {
    let (api, call) = (experiment.api, &program.calls[position]);
    let mut value = path.get(&call.args)?.clone();
    let size = api[path.element(api, &value)?].size;
    let mut first = path.clone();
    first.steps.push(PathStep::Item(0));
    let is_length = (experiment.facts().rules_at(call.function, &first)).any(Rule::is_length);
    let bytes = path::bytes_mut(&mut value)?;
    let kept = match size {
        1 if path.is_read_only(api) => bytes.iter().position(|&byte| byte == 0)? + 1,
        2.. if is_length || position + 1 < program.calls.len() => size,
        _ => return None,
    };
    let is_shorter = kept < bytes.len();
    bytes.truncate(kept);
    is_shorter.then_some(value)
}
