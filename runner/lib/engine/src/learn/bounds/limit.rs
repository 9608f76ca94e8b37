//! Finds the number within which a call keeps its use of an array, however much less it uses.

use callsmith_api::model::{Api, FunctionId, TypeId};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::buffer;
use callsmith_model::path::{ArgPath, PathStep};
use callsmith_program::Program;

use super::measure::Array;
use crate::edit::with_number;
use crate::experiment::Experiment;

/// A call that turns one array into another stops at the end of either, so the number that its need
/// follows may be the other array's length. This is the array's own, if it is not among `followed`.
pub fn hidden_bound(
    experiment: &mut Experiment<'_, '_>,
    array: &Array,
    program: &Program,
    mut numbers: Vec<ArgPath>,
    followed: &[ArgPath],
) -> Result<Option<ArgPath>> {
    let function = program.calls[array.position].function;
    numbers.retain(|path| {
        followed.contains(path) || !buffer::is_data(experiment.model(), function, path)
    });
    let best =
        bound_among(experiment, array, program, numbers)?.filter(|best| !followed.contains(best));
    // An input whose need follows some other formula is no mere counterpart of the output.
    let is_kept = best.is_some()
        && (!array.path.is_read_only(experiment.api)
            || bound_among(experiment, array, program, followed.to_vec())?.is_some());
    Ok(best.filter(|_| is_kept))
}

/// Where a parameter or field stands among its neighbours.
fn rank(path: &ArgPath) -> i32 {
    let field = path.steps.iter().rev().find_map(|step| match step {
        PathStep::Field(index) => Some(i32::from(*index)),
        PathStep::Item(_) => None,
    });
    64 * i32::from(path.argument) + field.unwrap_or(0)
}

/// How far behind `array` its length is likely to stand, by [`rank`]. After two buffers in a row,
/// their lengths mostly come in the same order.
fn run_of_buffers(api: &Api, function: FunctionId, array: &ArgPath) -> i32 {
    let params = &api[function].signature.params;
    let is_buffer = |index: &usize| {
        let target = params.get(*index).and_then(|param| api.target(param.ty));
        target.is_some_and(|target| target == TypeId::VOID || api[target].size == 1)
    };
    let own = usize::from(array.argument);
    let others =
        (0..own).rev().take_while(is_buffer).count() + (own + 1..).take_while(is_buffer).count();
    match others {
        1.. if array.steps.is_empty() => 64 * (others as i32 + 1),
        _ => 1,
    }
}

/// The number that the call keeps within. `program` has `array` at exactly the length needed.
pub fn bound_among(
    experiment: &mut Experiment<'_, '_>,
    array: &Array,
    program: &Program,
    mut numbers: Vec<ArgPath>,
) -> Result<Option<ArgPath>> {
    let (function, need) = (
        program.calls[array.position].function,
        array.count(experiment, program),
    );
    // Another array's length may cut the work short too, so a free number nearby comes first.
    let is_taken = |path: &ArgPath| {
        experiment.facts().rules_at(function, path).any(|rule| {
            rule.measured()
                .is_some_and(|place| !array.path.is_at(place))
        })
    };
    let expected = rank(&array.path) + run_of_buffers(experiment.api, function, &array.path);
    numbers.sort_by_key(|path| (is_taken(path), (2 * (rank(path) - expected) + 1).abs()));
    for path in numbers.into_iter().filter(|path| !array.holds(path)) {
        if is_bound(experiment, array, program, &path, need)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Whether the call overruns an array that is one element short only when the number says that
/// it is longer. A magic number or a distant threshold does not count.
fn is_bound(
    experiment: &mut Experiment<'_, '_>,
    array: &Array,
    program: &Program,
    path: &ArgPath,
    need: usize,
) -> Result<bool> {
    let position = array.position;
    let (api, short) = (experiment.api, array.resized(experiment, program, need - 1));
    let number = path.read(api, &program.calls[position].args).unwrap_or(0);
    let (need, largest) = (need as i128, path.largest(api));
    let mut overflows = |number: i128| {
        array.overflows(
            experiment,
            &mut with_number(api, &short, position, path, number),
        )
    };
    if (0..need).contains(&number) || need > largest || overflows(need - 1)? {
        return Ok(false);
    }
    if experiment
        .run(&with_number(api, &short, position, path, need - 1))?
        .outcome
        .crash()
        .is_some_and(|crash| crash.kind == Kind::Timeout)
    {
        return Ok(false);
    }
    let mut overflows = |number: i128| {
        array.overflows(
            experiment,
            &mut with_number(api, &short, position, path, number),
        )
    };
    let near = (4 * need + 64).min(largest);
    // An exact size is a magic number too, but one that is just the length.
    Ok(overflows(need)? || overflows(near)? && overflows(near - 1)?)
}
