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

const FEW: usize = 4;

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
    let program = &with_more_work(experiment, array, program, &followed[0])?;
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

/// A form of `program` that needs more than a few elements, if a larger `number` gives one. With
/// fewer, a bound cannot be told from a number that is only refused when it is 0 or 1.
fn with_more_work(
    experiment: &mut Experiment<'_, '_>,
    array: &Array,
    program: &Program,
    number: &ArgPath,
) -> Result<Program> {
    let (api, need) = (experiment.api, array.count(experiment, program));
    let value = number.read(api, &program.calls[array.position].args);
    let larger = value.unwrap_or(0) + FEW as i128;
    let mut variant = with_number(api, program, array.position, number, larger);
    let is_larger = need < FEW && array.need(experiment, &mut variant, need)?.is_some();
    Ok(if is_larger { variant } else { program.clone() })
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
    // A library that oversteps its bound by one may do so at the first size, but not at both.
    let shortfalls = if experiment.weighs_choices() && need > 2 {
        2
    } else {
        1
    };
    for path in numbers.into_iter().filter(|path| !array.holds(path)) {
        for shortfall in 1..=shortfalls {
            if is_bound(experiment, array, program, &path, need - shortfall)? {
                return Ok(Some(path));
            }
        }
    }
    Ok(None)
}

/// Whether the call overruns the array, cut to `size` elements, only when the number says that it
/// is longer. A magic number or a distant threshold does not count.
fn is_bound(
    experiment: &mut Experiment<'_, '_>,
    array: &Array,
    program: &Program,
    path: &ArgPath,
    size: usize,
) -> Result<bool> {
    let (api, position) = (experiment.api, array.position);
    let short = array.resized(experiment, program, size);
    let said = path.read(api, &program.calls[position].args).unwrap_or(0);
    let (need, largest) = (array.count(experiment, program) as i128, path.largest(api));
    let saying = |number: i128| with_number(api, &short, position, path, number);
    if (0..=size as i128).contains(&said)
        || need > largest
        || array.overflows(experiment, &mut saying(size as i128))?
    {
        return Ok(false);
    }
    let outcome = experiment.run(&saying(size as i128))?.outcome;
    if (outcome.crash()).is_some_and(|crash| crash.kind == Kind::Timeout) {
        return Ok(false);
    }
    let mut overflows = |number: i128| array.overflows(experiment, &mut saying(number));
    let near = (4 * need + 64).min(largest);
    // An exact size is a magic number too, but one that is just the length.
    Ok(overflows(need)? || overflows(near)? && overflows(near - 1)?)
}
