//! Finds the formula by which the elements that a call needs depend on its arguments.

use callsmith_api::contract::Constraint;
use callsmith_api::model::{TypeId, TypeKind};
use callsmith_core::Result;
use callsmith_model::buffer;
use callsmith_model::path::{self, ArgPath, PathStep};
use callsmith_program::{Program, Value};

use super::limit::{bound_among, hidden_bound};
use super::measure::Array;
use crate::edit::with_number;
use crate::experiment::Experiment;

const MOST_SUSPECTS: usize = 40;
const LARGEST_FACTOR: i128 = 1 << 17;

pub enum Formula {
    Constant(usize),
    /// `scale * number + offset`
    Linear {
        number: ArgPath,
        scale: i128,
        offset: i128,
    },
    /// `scale` times the product of the numbers.
    Product {
        numbers: Vec<ArgPath>,
        scale: i128,
    },
    /// It follows these numbers in some other way.
    Tangled(Vec<ArgPath>),
    /// The call stays within this number of elements, though it need not use them all.
    Bounded(ArgPath),
    /// It follows the length of another array.
    Follows(ArgPath),
}

/// `program` has `array` at exactly the length `need`, and the call that holds it is measured.
pub fn fit(
    experiment: &mut Experiment<'_, '_>,
    array: &Array,
    program: &mut Program,
    mut need: usize,
) -> Result<Formula> {
    let position = array.position;
    let api = experiment.api;
    let function = program.calls[position].function;
    let is_quantity = |path: &ArgPath| {
        // The samples of another array are data, whatever they make the call need.
        let is_sample = experiment.weighs_choices()
            && !array.holds(path)
            && buffer::is_sample(experiment.model(), function, path);
        let is_flags =
            (experiment.facts()).has(function, path, |it| matches!(it, Constraint::Without(_)));
        matches!(api[path.ty].kind, TypeKind::Int { .. })
            && !(path.in_callback || is_sample || is_flags)
    };
    let suspects = path::integers(api, &program.calls[position])
        .into_iter()
        .map(|(path, _)| path)
        .filter(is_quantity);
    let mut numbers = Vec::new();
    let mut suspects: Vec<ArgPath> = suspects.take(MOST_SUSPECTS).collect();
    suspects.extend(byte_counts(experiment, array, program)?);
    let read = |program: &Program, path: &ArgPath| {
        path.read(api, &program.calls[position].args)
            .filter(|number| (0..LARGEST_FACTOR).contains(number))
    };
    for path in &suspects {
        if let Some(number) = read(program, path).filter(|&number| number < path.largest(api))
            && array.overflows(
                experiment,
                &mut with_number(api, program, position, path, number + 1),
            )?
        {
            numbers.push(path.clone());
        }
    }
    let is_plain = !numbers.is_empty();
    for path in suspects.iter().filter(|_| !is_plain).cloned() {
        let Some(number) = read(program, &path) else {
            continue;
        };
        let with =
            |program: &Program, number: i128| with_number(api, program, position, &path, number);
        // A fixed header may hide the number until it is larger, and a division may round it.
        let larger = (need as i128).max(number) + 9;
        let mut moved = with(program, larger);
        if larger <= path.largest(api) && array.overflows(experiment, &mut moved)? {
            if let Some(larger_need) = array.need(experiment, &mut moved, need)? {
                (*program, need) = (moved, larger_need);
                numbers.push(path);
            }
        } else if number > 2
            && need > 2
            && !array.overflows(
                experiment,
                &mut array.resized(experiment, &with(program, number - 1), need - 1),
            )?
        {
            // It may stand at the largest value that the call accepts; a magic number needs nothing.
            let mut lower = with(program, number - 2);
            if let Some(lower_need) = array
                .need(experiment, &mut lower, 0)?
                .filter(|&lower_need| lower_need > 1 && lower_need * 3 >= need)
                && array.overflows(experiment, &mut with(&lower, number - 1))?
            {
                (*program, need) = (lower, lower_need);
                numbers.push(path);
            }
        }
    }
    if numbers.is_empty() {
        if let Some(path) = bound_among(experiment, array, program, suspects)? {
            return Ok(Formula::Bounded(path));
        }
        return follows(experiment, array, program)
            .map(|other| other.map_or(Formula::Constant(need), Formula::Follows));
    }
    if experiment.weighs_choices()
        && let Some(bound) = hidden_bound(experiment, array, program, suspects, &numbers)?
    {
        return Ok(Formula::Bounded(bound));
    }
    let mut slopes = Vec::new();
    for path in &numbers {
        slopes.push((
            path.read(api, &program.calls[position].args).unwrap_or(0),
            slope(experiment, array, program, path, need)?,
        ));
    }
    // Where the call needs the larger of two amounts, one number now decides and the rest are idle.
    if slopes.iter().any(|(_, slope)| slope.is_some()) {
        for index in (0..numbers.len()).rev() {
            if !array.overflows(
                experiment,
                &mut with_number(api, program, position, &numbers[index], slopes[index].0 + 1),
            )? {
                numbers.remove(index);
                slopes.remove(index);
            }
        }
    }
    let need = need as i128;
    let product: i128 = slopes
        .iter()
        .fold(1, |product, (number, _)| product.saturating_mul(*number));
    Ok(match slopes[..] {
        [(number, Some(scale))] => Formula::Linear {
            number: numbers.remove(0),
            scale,
            offset: need - scale * number,
        },
        [(number, None)]
            if number > 1 && need % (number * number) == 0 && need / (number * number) <= 4 =>
        {
            Formula::Product {
                numbers: vec![numbers[0].clone(); 2],
                scale: need / (number * number),
            }
        }
        _ if product > 0
            && need % product == 0
            && slopes
                .iter()
                .all(|&(number, slope)| slope.is_some_and(|slope| slope * number == need)) =>
        {
            Formula::Product {
                numbers,
                scale: need / product,
            }
        }
        _ => Formula::Tangled(numbers),
    })
}

/// The bytes that may be counts and not data: a lone one behind a pointer, or one for each buffer
/// in a list of buffers.
fn byte_counts(
    experiment: &mut Experiment<'_, '_>,
    array: &Array,
    program: &Program,
) -> Result<Vec<ArgPath>> {
    let position = array.position;
    let (api, call) = (experiment.api, &program.calls[position]);
    let mut counts = Vec::new();
    for (path, value) in path::all(api, call) {
        let holds_bytes = matches!(api.target(path.ty), Some(TypeId::U8 | TypeId::I8));
        if path == array.path || !holds_bytes || !matches!(value, Value::Object(_)) {
            continue;
        }
        let other = Array {
            position,
            path: path.clone(),
        };
        let index = match array.path.steps.last() {
            Some(&PathStep::Item(index)) => index as usize,
            _ if experiment.facts().measure(call.function, &path).is_none()
                && !other.overflows(experiment, &mut other.resized(experiment, program, 1))? =>
            {
                0
            }
            _ => continue,
        };
        counts.extend(
            (index < other.count(experiment, program)).then(|| path.part(api, value, index)),
        );
    }
    Ok(counts)
}

/// How many more elements each step of the number takes, if that is the same for two steps.
fn slope(
    experiment: &mut Experiment<'_, '_>,
    array: &Array,
    program: &Program,
    path: &ArgPath,
    need: usize,
) -> Result<Option<i128>> {
    let position = array.position;
    let api = experiment.api;
    let number = path.read(api, &program.calls[position].args).unwrap_or(0);
    let mut gained = |step: i128| {
        let mut variant = with_number(api, program, position, path, number + step);
        Ok::<_, callsmith_core::Error>(
            array
                .need(
                    experiment,
                    &mut variant,
                    if step > 0 { need - 1 } else { 0 },
                )?
                .map_or(0, |other| other as i128 - need as i128),
        )
    };
    let slope = gained(1)?;
    let is_straight = slope > 0 && (gained(2)? == 2 * slope || number > 1 && gained(-1)? == -slope);
    Ok(is_straight.then_some(slope))
}

/// Another array of the call that makes this one overflow when it is longer.
fn follows(
    experiment: &mut Experiment<'_, '_>,
    array: &Array,
    program: &Program,
) -> Result<Option<ArgPath>> {
    let position = array.position;
    let api = experiment.api;
    let parts = path::all(api, &program.calls[position]);
    let others = parts.into_iter().filter(|(path, value)| {
        path.is_resizable(api, value) && !array.path.is_within(path) && !path.is_within(&array.path)
    });
    for (path, _) in others.take(8) {
        let other = Array { position, path };
        let longer = other
            .count(experiment, program)
            .max(array.count(experiment, program))
            + 9;
        if array.overflows(experiment, &mut other.resized(experiment, program, longer))? {
            return Ok(Some(other.path));
        }
    }
    Ok(None)
}
