//! The experiments by which a length that nobody stated may turn out not to be its array's.

use callsmith_api::contract::{Amount, Constraint};
use callsmith_core::Result;
use callsmith_model::path::{self, ArgPath, PathStep};
use callsmith_model::{Rule, Source, names};
use callsmith_program::{Origin, Program, Value, typing};

use super::Array;
use super::contents::passes_on_other_contents;
use super::told::{MORE, is_loop};
use crate::edit::{with_followed_number, with_number};
use crate::experiment::{CrashingProgram, Experiment};

/// The most elements by which a call that checks a capacity is likely to get it wrong.
const SLIP: usize = 8;

/// An array that is overrun although it is as long as `number` says.
struct Measured<'m> {
    crashing: &'m CrashingProgram,
    array: &'m Array,
    number: ArgPath,
    count: i128,
}

/// Why a learned length may not be the array's true one, at the call that overruns it. The
/// words follow the array's name in a sentence.
pub fn doubt_length(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    array: &Array,
    rule: &Rule,
) -> Result<Option<&'static str>> {
    let (api, call) = (experiment.api, &crashing.program.calls[array.position]);
    let mut numbers = path::integers(api, call).into_iter();
    let Some((number, count)) = numbers.find(|(number, _)| number.is_at(&rule.place)) else {
        return Ok(Some("has its length in memory that another call was given"));
    };
    let measured = Measured {
        crashing,
        array,
        number,
        count,
    };
    let held = array.count(experiment, &crashing.program) as i128;
    Ok(Some(if !(0..=held).contains(&count) {
        "is shorter than the number that seems to be its length"
    } else if measured.has_grown(experiment)? {
        "stays as it was, while its length is overwritten with a larger one"
    } else if rule.source == Source::Tentative && measured.is_ignored(experiment)? {
        experiment
            .facts_mut()
            .refute(api, &rule.clause(call.function));
        "is overrun whatever the number beside it is, which may not be its length"
    } else if measured.has_rival(experiment)? {
        "is overrun only when another number exceeds its length, which may be the true one"
    } else if !measured.is_borne_out(experiment)? {
        experiment
            .facts_mut()
            .refute(api, &rule.clause(call.function));
        "is not overrun when the number that seemed its length is overstated"
    } else if crashing.crash.write && measured.is_shared(experiment)? {
        "has no capacity of its own: the number is the length of the call's input"
    } else if crashing.crash.write && measured.counts_larger_things(experiment)? {
        "needs more than one element for each that its length counts"
    } else if measured.is_default(experiment)? {
        "has the length 0, which seems to stand for a default"
    } else {
        return Ok(None);
    }))
}

impl Measured<'_> {
    /// The program with the array, and its length, changed to `count`.
    fn resized(&self, experiment: &Experiment<'_, '_>, count: i128) -> Program {
        let longer = self
            .array
            .resized(experiment, &self.crashing.program, count as usize);
        with_number(
            experiment.api,
            &longer,
            self.array.position,
            &self.number,
            count,
        )
    }

    /// Whether the call shows no sign of taking the number for a length.
    fn is_ignored(&self, experiment: &mut Experiment<'_, '_>) -> Result<bool> {
        let (program, array) = (&self.crashing.program, self.array);
        if !self.number.steps.is_empty() || is_loop(experiment, program, array, &self.number)? {
            return Ok(false);
        }
        let mut is_unread = true;
        for said in [0, self.count + 100 * MORE] {
            let variant = with_number(experiment.api, program, array.position, &self.number, said);
            let outcome = experiment.run(&variant)?.outcome;
            is_unread &= self.crashing.recurs(&variant, &outcome)
                && outcome.edges == self.crashing.trial.outcome.edges;
        }
        // How far an output is written depends on the call's other data, and not on its own.
        let varies = passes_on_other_contents(experiment, program, array)?
            || self.crashing.crash.write
                && (experiment.dependence(program, self.crashing.symptom())?).is_some();
        Ok(is_unread || !varies)
    }

    /// The other arguments of the call that bound the access as a length would: the overrun goes
    /// both when one is lowered to the array's length, and when the array grows to match it.
    fn rivals(&self, experiment: &mut Experiment<'_, '_>) -> Result<Vec<ArgPath>> {
        let (api, program, array) = (experiment.api, &self.crashing.program, self.array);
        let is_larger = |(other, value): &(ArgPath, i128)| {
            *other != self.number
                && other.steps.is_empty()
                && other.ty == self.number.ty
                && (self.count + 1..1 << 16).contains(value)
        };
        let mut rivals = Vec::new();
        for (other, value) in path::integers(api, &program.calls[array.position])
            .into_iter()
            .filter(is_larger)
        {
            let mut lowered = with_followed_number(
                experiment.generator,
                program,
                (array.position, &other),
                self.count,
            );
            let mut grown = self.resized(experiment, value);
            let mut unsaid = array.resized(experiment, program, value as usize);
            let mut is_bounded = true;
            for variant in [&mut lowered, &mut grown, &mut unsaid] {
                is_bounded = is_bounded && !array.overflows(experiment, variant)?;
            }
            // A number that picks a command brings the overrun on by that one value.
            for larger in [value + 1, 2 * value] {
                let mut variant = with_number(api, program, array.position, &other, larger);
                is_bounded = is_bounded && array.overflows(experiment, &mut variant)?;
            }
            rivals.extend(is_bounded.then_some(other));
        }
        Ok(rivals)
    }

    /// Whether one of the [rivals](Self::rivals) is the length of nothing else.
    fn has_rival(&self, experiment: &mut Experiment<'_, '_>) -> Result<bool> {
        let function = self.crashing.program.calls[self.array.position].function;
        for other in self.rivals(experiment)? {
            // It may take a long input to write too far, or a long output to read too far.
            if !self.bounds_another(experiment, &other, |_| true)? {
                let enough = Constraint::ArrayLen(Amount::Value(other.place()));
                experiment.steer_at(
                    function,
                    &self.array.path,
                    enough,
                    "An overrun went when the array was that long.",
                );
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the number is named as the array's length, or the call runs past the array when that
    /// number alone is overstated. One that picks a command, or counts another array, does neither.
    fn is_borne_out(&self, experiment: &mut Experiment<'_, '_>) -> Result<bool> {
        let (api, array, mut program) = (experiment.api, self.array, self.crashing.program.clone());
        let named = names::length_of(api, &program.calls[array.position], &array.path);
        if named.is_some_and(|named| named.is_at(&self.number.place())) {
            return Ok(true);
        }
        if self.crashing.crash.write && self.is_far_exceeded(experiment)? {
            return Ok(false);
        }
        for rival in self.rivals(experiment)? {
            program = with_number(api, &program, array.position, &rival, self.count);
        }
        let said = (self.count + MORE).min(self.number.largest(api));
        array.overflows(
            experiment,
            &mut with_number(api, &program, array.position, &self.number, said),
        )
    }

    /// Whether the call writes well past the number, and just as far when that is larger.
    fn is_far_exceeded(&self, experiment: &mut Experiment<'_, '_>) -> Result<bool> {
        let mut need = |count: i128| {
            let mut variant = self.resized(experiment, count);
            self.array.need(experiment, &mut variant, count as usize)
        };
        let first = need(self.count)?;
        Ok(first.is_some_and(|need| need > self.count as usize + SLIP)
            && need(self.count + 1)? == first)
    }

    /// Whether the call keeps out of one of its other arrays when `number` is 0, and only then.
    fn bounds_another(
        &self,
        experiment: &mut Experiment<'_, '_>,
        number: &ArgPath,
        is_wanted: impl Fn(&ArgPath) -> bool,
    ) -> Result<bool> {
        let (api, program, position) =
            (experiment.api, &self.crashing.program, self.array.position);
        let others =
            path::all(api, &program.calls[position])
                .into_iter()
                .filter(|(path, value)| {
                    *path != self.array.path
                        && path.steps.is_empty()
                        && is_wanted(path)
                        && path.is_resizable(api, value)
                });
        for (path, _) in others {
            let other = Array { position, path };
            let held = other.count(experiment, program) as i128;
            let mut roomy = self.resized(experiment, 8 * (held + MORE));
            let call = &program.calls[position];
            let own = experiment.facts().measure(call.function, &other.path);
            for (length, _) in path::integers(api, call) {
                if own.is_some_and(|rule| length.is_at(&rule.place)) {
                    roomy = with_number(api, &roomy, position, &length, 0);
                }
            }
            let mut overstated = with_number(
                api,
                &other.resized(experiment, &roomy, 0),
                position,
                number,
                held + MORE,
            );
            let mut empty = with_number(api, &overstated, position, number, 0);
            if other.overflows(experiment, &mut overstated)?
                && !other.overflows(experiment, &mut empty)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_shared(&self, experiment: &mut Experiment<'_, '_>) -> Result<bool> {
        let api = experiment.api;
        self.bounds_another(experiment, &self.number, |path| path.is_read_only(api))
    }

    /// The number may count pixels or frames.
    fn counts_larger_things(&self, experiment: &mut Experiment<'_, '_>) -> Result<bool> {
        let (array, short) = (self.array, self.count + MORE);
        let mut longer = self.resized(experiment, short);
        if !array.overflows(experiment, &mut longer)? {
            return Ok(false);
        }
        let need = array.need(experiment, &mut longer, short as usize)?;
        let first = array.need(
            experiment,
            &mut self.crashing.program.clone(),
            self.count as usize,
        )?;
        Ok(need
            .zip(first)
            .is_some_and(|(need, first)| need >= first + (3 * MORE / 2) as usize))
    }

    /// Whether the call keeps to a length of 1, but takes 0 for many elements.
    fn is_default(&self, experiment: &mut Experiment<'_, '_>) -> Result<bool> {
        let (api, array, program) = (experiment.api, self.array, &self.crashing.program);
        if self.count != 0 || array.overflows(experiment, &mut self.resized(experiment, 1))? {
            return Ok(false);
        }
        // The default may be a size that an earlier call set, and that the minimiser has lowered.
        let widened = (0..array.position).map(|position| {
            let small = path::integers(api, &program.calls[position]).into_iter();
            let small =
                small.filter(|(path, number)| (0..=1).contains(number) && path.width(api) > 8);
            small.fold(program.clone(), |variant, (path, _)| {
                with_number(api, &variant, position, &path, MORE)
            })
        });
        for mut variant in std::iter::once(program.clone()).chain(widened) {
            // A length that wraps below zero has no end.
            if array
                .need(experiment, &mut variant, 0)?
                .is_some_and(|need| need > 1)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a later call, or an edit, raises the length in a caller's struct.
    fn has_grown(&self, experiment: &mut Experiment<'_, '_>) -> Result<bool> {
        let &Self {
            crashing,
            array,
            ref number,
            count,
        } = self;
        if array.position == crashing.position() {
            return Ok(false);
        }
        let (api, program) = (experiment.api, &crashing.program);
        let record =
            api.target(program.calls[array.position].argument_type(api, number.argument.into()));
        let (&[PathStep::Item(0), PathStep::Field(field)], Some(record)) =
            (&number.steps[..], record)
        else {
            return Ok(false);
        };
        let is_edited = |other: &ArgPath, _: &Value| other.edited && other.steps == number.steps;
        if crashing
            .parts(api, is_edited)
            .iter()
            .any(|(position, _)| *position > array.position)
        {
            return Ok(true);
        }
        let (_, trace) = experiment.trace(&crashing.before())?;
        let address = trace.pointer(array.position, Origin::Argument(number.argument));
        let (at, size) = (
            api.fields(record)[usize::from(field)].bit_offset / 8,
            api[number.ty].size.min(8),
        );
        Ok(trace.calls.iter().enumerate().any(|(position, call)| {
            let mut same = call
                .pointers
                .iter()
                .filter(|(_, pointer)| Some(*pointer) == address);
            same.any(|(origin, _)| {
                let bytes = trace
                    .contents(position, *origin)
                    .get(at..at + size)
                    .unwrap_or_default();
                typing::plain_elements(bytes, size).any(|length| i128::from(length) > count)
            })
        }))
    }
}
