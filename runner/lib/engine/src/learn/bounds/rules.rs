//! Turns the formula for the elements that a call needs into a rule.

use callsmith_api::contract::{Amount, Choice, Constraint, Place, Reason};
use callsmith_core::text::counted;
use callsmith_model::buffer::{self, Buffer};
use callsmith_model::path::ArgPath;
use callsmith_model::{Rule, Source, names};
use callsmith_program::{Call, Program};

use super::contents::{is_data_dependent, passes_on_other_contents};
use super::fit::{self, Formula};
use super::{Overrun, limit, told};
use crate::experiment::Experiment;
use crate::learn::{Explanation, made};
use crate::verdict::Verdict;

/// Where no rule fits, small numbers and a long array keep programs clear of the crash.
const LOOSE_NUMBER: i64 = 32;
const LOOSE_LENGTH: i64 = 2048;

/// An overrun whose need has been measured.
struct Measured<'m> {
    overrun: &'m Overrun<'m>,
    call: &'m Call,
    /// The program with the array at just the length that it needs.
    enough: Program,
    need: usize,
    /// What ties the array to the other arguments already.
    known: Option<Rule>,
}

pub(super) fn teach(
    experiment: &mut Experiment<'_, '_>,
    overrun: &Overrun<'_>,
    mut enough: Program,
    need: usize,
) -> Explanation {
    let Overrun {
        array,
        name,
        crashing,
        ..
    } = overrun;
    let call = &*crashing.program.calls[array.position];
    let known = experiment
        .facts()
        .measure(call.function, &array.path)
        .cloned();
    if need == 1 && known.is_none() {
        let evidence = format!("{name} is empty.");
        experiment.steer_at(
            call.function,
            &array.path,
            Constraint::ArrayLen(Amount::Constant(1)),
            &evidence,
        );
        return Ok(Some(Verdict::misuse(Reason::Extent, evidence)));
    }
    let formula = fit::fit(experiment, array, &mut enough, need)?;
    let is_sized = |rule: &Rule| {
        rule.source.is_stated()
            && (rule.measured().is_some_and(|place| array.path.is_at(place))
                || array.path.is_at(&rule.place)
                    && matches!(rule.constraint, Constraint::ArrayLen(_)))
    };
    let need = array.count(experiment, &enough).max(need);
    let measured = Measured {
        overrun,
        call,
        enough,
        need,
        known,
    };
    match formula {
        // A size in the array's own bytes is data.
        Formula::Linear { number, .. } if array.holds(&number) => Ok(None),
        _ if experiment
            .facts()
            .of(call.function)
            .rules
            .iter()
            .any(is_sized) =>
        {
            Ok(None)
        }
        // Beyond a length that is already known, it is the library that goes too far.
        Formula::Linear {
            number, scale: 1, ..
        }
        | Formula::Bounded(number)
            if measured.is_tied(experiment, &number) =>
        {
            Ok(None)
        }
        Formula::Linear {
            number,
            scale,
            offset,
        } => measured.linear(experiment, &number, scale, offset),
        Formula::Product { numbers, scale } => measured.product(experiment, &numbers, scale),
        Formula::Tangled(numbers) => measured.tangled(experiment, &numbers),
        Formula::Bounded(number) => {
            let evidence = format!(
                "The call overruns {name} only when {} exceeds its length.",
                measured.spelled(experiment, &number)
            );
            Ok(Some(measured.length(experiment, &number, evidence)))
        }
        _ if measured.known.is_some_and(|rule| {
            rule.source != Source::Tentative || experiment.weighs_choices()
        }) =>
        {
            Ok(None)
        }
        Formula::Follows(other) => {
            let measured = Measured {
                known: None,
                ..measured
            };
            let evidence = format!(
                "The call needs more elements in {name} when {} is longer.",
                measured.spelled(experiment, &other)
            );
            measured.follows(experiment, other.place(), evidence)
        }
        Formula::Constant(need) => Measured {
            known: None,
            need,
            ..measured
        }
        .constant(experiment),
    }
}

impl Measured<'_> {
    fn spelled(&self, experiment: &Experiment<'_, '_>, path: &ArgPath) -> String {
        format!("`{}`", names::spelled(experiment.api, self.call, path))
    }

    /// Whether a rule already ties `number` to the array.
    fn is_tied(&self, experiment: &Experiment<'_, '_>, number: &ArgPath) -> bool {
        let mut rules = experiment.facts().rules_at(self.call.function, number);
        rules.any(|rule| {
            rule.measured()
                .is_some_and(|place| self.overrun.array.path.is_at(place))
        })
    }

    fn length(
        &self,
        experiment: &mut Experiment<'_, '_>,
        number: &ArgPath,
        evidence: String,
    ) -> Verdict {
        told::teach_length(
            experiment,
            self.call,
            number,
            &self.overrun.array.path,
            evidence,
        )
    }

    /// Learns a size, in place of the array's ties to `numbers`. Where the program's other data may
    /// decide what is needed, the size may be false, and the overrun a bug.
    fn size(
        &self,
        experiment: &mut Experiment<'_, '_>,
        constraint: Constraint,
        numbers: &[&Place],
        evidence: String,
    ) -> Explanation {
        let Overrun {
            array, crashing, ..
        } = self.overrun;
        let mut others = buffer::data(experiment.model(), &crashing.program);
        others.retain(|other| {
            *other
                != Buffer::Argument {
                    position: array.position,
                    path: array.path.clone(),
                }
        });
        let is_in_doubt = experiment.weighs_choices()
            && experiment
                .dependence_on(&crashing.program, crashing.symptom(), &others)?
                .is_some_and(|data| !data.by_length);
        // The call was told where the array ends, and keeps to that on other data.
        let is_told = |rule: &Rule| rule.is_length() && !numbers.contains(&&rule.place);
        if is_in_doubt && self.known.as_ref().is_some_and(is_told) {
            return Ok(None);
        }
        if !numbers.is_empty() {
            self.drop_measures(experiment, numbers);
        }
        if !is_in_doubt {
            return Ok(Some(experiment.teach(
                self.call,
                &array.path,
                constraint,
                evidence,
            )));
        }
        experiment.steer_at(
            self.call.function,
            &array.path,
            constraint.clone(),
            &evidence,
        );
        let evidence = format!("{evidence} On other data it needs fewer.");
        Ok(Some(self.suspect(experiment, constraint, evidence)))
    }

    fn suspect(
        &self,
        experiment: &Experiment<'_, '_>,
        constraint: Constraint,
        evidence: String,
    ) -> Verdict {
        let Overrun {
            array, name, near, ..
        } = self.overrun;
        let text = format!(
            "May {name} be shorter than the call turns out to need, such as {}?",
            counted(array.count(experiment, near), "element")
        );
        Verdict::suspect(
            Reason::Extent,
            evidence,
            experiment.ask(text, self.call, &array.path, Choice::Any, constraint),
        )
    }

    fn linear(
        &self,
        experiment: &mut Experiment<'_, '_>,
        number: &ArgPath,
        scale: i128,
        offset: i128,
    ) -> Explanation {
        let Overrun { array, name, .. } = self.overrun;
        let term = match (scale, self.spelled(experiment, number)) {
            (1, number) => number,
            (_, number) => format!("{scale} * {number}"),
        };
        let needs = match offset {
            0 => format!("The call needs {term} elements in {name}"),
            1.. => format!("The call needs {term} + {offset} elements in {name}"),
            _ => format!("The call needs {term} - {} elements in {name}", -offset),
        };
        let (weighs, value) = (experiment.weighs_choices(), Amount::Value(number.place()));
        let is_anothers = |rule: &Rule| rule.is_length();
        let is_shared = experiment
            .facts()
            .rules_at(self.call.function, number)
            .any(is_anothers);
        // A loop that goes past a length only for some contents has a bug, and no contract.
        let is_length = scale == 1
            && match offset {
                ..=0 => true,
                _ if weighs => {
                    !is_shared
                        && told::is_loop(experiment, &self.enough, array, number)?
                        && passes_on_other_contents(
                            experiment,
                            &array.resized(experiment, &self.enough, self.need - offset as usize),
                            array,
                        )?
                }
                _ => {
                    offset > 1
                        && self.known.is_none()
                        && is_data_dependent(experiment, &self.enough, array)?
                }
            };
        if is_length {
            return Ok(Some(self.length(experiment, number, format!("{needs}."))));
        }
        if (scale, offset) == (1, 1) && !(weighs && is_shared) {
            let index = Constraint::Range(Amount::Constant(0), Amount::Len(array.path.place()));
            return Ok(Some(experiment.teach(
                self.call,
                number,
                index,
                format!("{needs}, which makes that an index."),
            )));
        }
        let (factor, evidence) = (Amount::Constant(scale as i64), format!("{needs}."));
        if scale > 1 && (offset == 0 || !weighs && (1 - scale..=scale).contains(&offset)) {
            let number = if offset > 0 {
                Amount::Index(number.place())
            } else {
                value
            };
            return self.factors(experiment, vec![factor, number], evidence);
        }
        // Nobody asks for an input that is longer than its length by some formula.
        let is_input = weighs && array.path.is_read_only(experiment.api);
        if self.known.is_some() && (is_input || is_data_dependent(experiment, &self.enough, array)?)
        {
            return Ok(None);
        }
        let term = if scale == 1 {
            value
        } else {
            Amount::Product(vec![factor, value])
        };
        let size = Constraint::ArrayLen(Amount::Sum(vec![term, Amount::Constant(offset as i64)]));
        self.size(experiment, size, &[&number.place()], evidence)
    }

    fn product(
        &self,
        experiment: &mut Experiment<'_, '_>,
        numbers: &[ArgPath],
        scale: i128,
    ) -> Explanation {
        let constant = (scale > 1).then(|| (scale.to_string(), Amount::Constant(scale as i64)));
        let named = numbers.iter().map(|number| {
            (
                self.spelled(experiment, number),
                Amount::Value(number.place()),
            )
        });
        let (names, factors): (Vec<_>, Vec<_>) = constant.into_iter().chain(named).unzip();
        let evidence = format!(
            "The call needs {} elements in {}.",
            names.join(" * "),
            self.overrun.name
        );
        self.factors(experiment, factors, evidence)
    }

    /// Learns a product, in place of a length that holds on other paths only.
    fn factors(
        &self,
        experiment: &mut Experiment<'_, '_>,
        factors: Vec<Amount>,
        evidence: String,
    ) -> Explanation {
        let array = &self.overrun.array;
        let scale = |factors: &[Amount]| {
            let constant = factors.iter().find_map(|factor| match factor {
                Amount::Constant(scale) => Some(*scale),
                _ => None,
            });
            (factors.len() - usize::from(constant.is_some()), constant)
        };
        let covers = |known: &Constraint| matches!(known, Constraint::Factors(known) if scale(known) >= scale(&factors));
        if experiment
            .facts()
            .has(self.call.function, &array.path, covers)
            || self.known.is_some() && is_data_dependent(experiment, &self.enough, array)?
        {
            return Ok(None);
        }
        let numbers: Vec<_> = factors.iter().flat_map(Amount::places).collect();
        self.size(
            experiment,
            Constraint::Factors(factors.clone()),
            &numbers,
            evidence,
        )
    }

    /// Drops the learned sizes of the array, and its ties to `numbers`.
    fn drop_measures(&self, experiment: &mut Experiment<'_, '_>, numbers: &[&Place]) {
        let (api, place) = (experiment.api, self.overrun.array.path.place());
        experiment
            .facts_mut()
            .retract(api, self.call.function, |rule| {
                rule.measured() == Some(&place)
                    && (rule.place == place || numbers.contains(&&rule.place))
            });
    }

    fn follows(
        &self,
        experiment: &mut Experiment<'_, '_>,
        other: Place,
        evidence: String,
    ) -> Explanation {
        let size = Constraint::ArrayLen(Amount::Len(other));
        match experiment
            .facts()
            .has(self.call.function, &self.overrun.array.path, |known| {
                *known == size
            }) {
            true => Ok(Some(self.loosen(experiment, &[], 2 * self.need, evidence))),
            false => self.size(experiment, size, &[], evidence),
        }
    }

    fn constant(&self, experiment: &mut Experiment<'_, '_>) -> Explanation {
        let Overrun {
            array,
            name,
            near,
            crashing,
        } = self.overrun;
        if let Some(verdict) = made::head_of_larger(experiment, crashing, array)? {
            return Ok(Some(verdict));
        }
        // A buffer that an earlier call found in a struct is as long as the struct says later on.
        let is_kept = array.position < crashing.position() && !array.path.steps.is_empty();
        if is_kept && experiment.weighs_choices() {
            return Ok(None);
        }
        let is_output =
            experiment.weighs_choices() && array.is_output(experiment.api, &crashing.crash);
        if !is_output && is_data_dependent(experiment, near, array)? {
            return Ok(None);
        }
        let evidence = format!(
            "The call needs {} elements in {name}, whatever its other arguments.",
            self.need
        );
        self.size(
            experiment,
            Constraint::ArrayLen(Amount::Constant(self.need as i64)),
            &[],
            evidence,
        )
    }

    fn tangled(&self, experiment: &mut Experiment<'_, '_>, numbers: &[ArgPath]) -> Explanation {
        let Overrun { array, name, .. } = self.overrun;
        if numbers.iter().all(|number| self.is_tied(experiment, number) || array.holds(number))
            // The library was told where the array ends, whatever else makes it go further.
            || experiment.weighs_choices() && self.known.as_ref().is_some_and(Rule::is_length)
        {
            return Ok(None);
        }
        let evidence = format!(
            "The elements that the call needs in {name} grow with {}.",
            self.spelled(experiment, &numbers[0])
        );
        // Other numbers may only cut the work short, where one of them is a plain bound.
        if numbers.len() > 1
            && let Some(number) =
                limit::bound_among(experiment, array, &self.enough, numbers.to_vec())?
        {
            return Ok(Some(self.length(experiment, &number, evidence)));
        }
        if let [number] = numbers
            && let Some(count) =
                number.read(experiment.api, &self.enough.calls[array.position].args)
            && count >= self.need as i128
        {
            // A call may pass over some elements, or take them in pairs.
            if count < 2 * self.need as i128 {
                return Ok(Some(self.length(experiment, number, evidence)));
            }
            // A count of bytes or bits is at most a length.
            if experiment.steer_at(
                self.call.function,
                number,
                Constraint::Len(array.path.place()),
                &evidence,
            ) {
                return Ok(Some(Verdict::misuse(Reason::Extent, evidence)));
            }
        }
        Ok(Some(self.loosen(experiment, numbers, self.need, evidence)))
    }

    fn loosen(
        &self,
        experiment: &mut Experiment<'_, '_>,
        numbers: &[ArgPath],
        need: usize,
        evidence: String,
    ) -> Verdict {
        let length = (need.next_power_of_two() as i64).clamp(LOOSE_LENGTH, 16 * LOOSE_LENGTH);
        let (function, size) = (
            self.call.function,
            Constraint::ArrayLen(Amount::Constant(length)),
        );
        for number in numbers {
            let small = Constraint::Range(Amount::Constant(0), Amount::Constant(LOOSE_NUMBER));
            experiment.steer_at(function, number, small, &evidence);
        }
        experiment.steer_at(function, &self.overrun.array.path, size.clone(), &evidence);
        self.suspect(experiment, size, evidence)
    }
}
