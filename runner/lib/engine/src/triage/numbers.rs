//! Weighs the numbers that a minimal faulting program passes.
//!
//! A number that the library looks for only chooses a path, and is fair. One that drives the fault,
//! as an unchecked index or size does, may be the caller's to keep in range.

use callsmith_api::contract::{self, Amount, Constraint, Reason};
use callsmith_api::model::TypeKind;
use callsmith_core::Result;
use callsmith_core::fault::{Fault, Kind};
use callsmith_model::check::is_declared;
use callsmith_model::names;
use callsmith_model::path::{self, PathStep};
use callsmith_program::{Origin, Program, Value};

use super::doubt::{Chosen, Doubt};
use super::weigh::{Inquiry, Weight};
use crate::edit::with_number;
use crate::executor::Build;
use crate::experiment::Experiment;
use crate::verdict::Verdict;

/// Larger integers and floats, and negative integers, are extreme.
pub const ORDINARY: i128 = 1 << 16;
/// Up to this size, the bound of a table is found by trying each index.
const LARGEST_TABLE: i128 = 256;
/// A number with no more bits set than this may be a set of flags.
pub const MOST_FLAGS: u32 = 3;

pub struct Number<'n> {
    pub inquiry: &'n Inquiry<'n>,
    pub chosen: Chosen<'n>,
    pub value: i128,
}

pub fn weigh(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let (api, Chosen { call, path, .. }) = (experiment.api, chosen);
    let Some(value) = path.read(api, &call.args) else {
        return Ok(Weight::None);
    };
    let number = Number {
        inquiry,
        chosen,
        value,
    };
    if experiment.facts().allows(
        call.function,
        &contract::Choice::Number(path.place(), value as i64),
    ) {
        return Ok(Weight::None);
    }
    let verdict = match api[path.ty].kind {
        TypeKind::Float => number.float(experiment)?,
        _ if !is_declared(api, path.ty, value) => number.undeclared(experiment)?,
        _ if value == 0 => number.zero(experiment)?,
        _ if number.recurs_with(experiment, 0)? => None,
        _ if let Some(plain) = number.plainer(experiment)? => {
            return Ok(Weight::Plainer(number.with(
                experiment,
                inquiry.program,
                plain,
            )));
        }
        _ if let Some(verdict) = number.turns_off_check(experiment)? => Some(verdict),
        _ if names::constant(api, call, path, value as i64).is_some() => None,
        TypeKind::Int { .. } if (0..ORDINARY).contains(&value) => number.unchecked(experiment)?,
        TypeKind::Int { .. } => number.extreme(experiment)?,
        _ => None,
    };
    Ok(verdict.map_or(Weight::None, Weight::from))
}

/// A number that the program takes from another call without a look at it is as good as any other.
pub fn passed_on(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let Chosen {
        position,
        call,
        path,
    } = chosen;
    if let Some(Value::Link(link)) = path.get(&call.args)
        && link.origin == Origin::Result
        && let Some(status) = inquiry
            .program
            .position(link.call)
            .and_then(|source| inquiry.trace.status(source))
        && let variant = with_number(
            experiment.api,
            inquiry.program,
            position,
            path,
            status.into(),
        )
        && experiment.recurs(&variant, inquiry.symptom)?
    {
        return Ok(Weight::Plainer(variant));
    }
    let doubt = Doubt(
        Reason::Domain,
        "is passed on from another call without a look at its value",
        "be any number",
    );
    Ok(doubt
        .verdict(experiment, chosen, ordinary_range(ORDINARY))
        .into())
}

fn ordinary_range(end: i128) -> Constraint {
    Constraint::Range(Amount::Constant(0), Amount::Constant(end as i64))
}

impl Number<'_> {
    pub fn with(
        &self,
        experiment: &Experiment<'_, '_>,
        program: &Program,
        number: i128,
    ) -> Program {
        with_number(
            experiment.api,
            program,
            self.chosen.position,
            self.chosen.path,
            number,
        )
    }

    fn recurs_with(&self, experiment: &mut Experiment<'_, '_>, number: i128) -> Result<bool> {
        experiment.recurs(
            &self.with(experiment, self.inquiry.program, number),
            self.inquiry.symptom,
        )
    }

    fn recurs_with_any(
        &self,
        experiment: &mut Experiment<'_, '_>,
        numbers: impl IntoIterator<Item = i128>,
    ) -> Result<bool> {
        for number in numbers {
            if self.recurs_with(experiment, number)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A plainer number that has the fault too: 1, or for an extreme one a single low bit.
    fn plainer(&self, experiment: &mut Experiment<'_, '_>) -> Result<Option<i128>> {
        let is_extreme = !(0..ORDINARY).contains(&self.value);
        let flags = (1..8).map(|bit| 1 << bit).filter(|_| is_extreme);
        for plain in [1].into_iter().chain(flags) {
            if plain != self.value && self.recurs_with(experiment, plain)? {
                return Ok(Some(plain));
            }
        }
        Ok(None)
    }

    /// Zeros are the usual source of an infinity, or of a value that is no number.
    fn float(&self, experiment: &mut Experiment<'_, '_>) -> Result<Option<Verdict>> {
        let (
            api,
            Chosen {
                position,
                call,
                path,
            },
        ) = (experiment.api, self.chosen);
        let is_ordinary = |number: f64| (1.0 / ORDINARY as f64..ORDINARY as f64).contains(&number);
        let value = path.float(api, self.value as u64);
        if is_ordinary(value) || value == 0.0 && self.inquiry.kind() != Kind::UndefinedBehavior {
            return Ok(None);
        }
        // Several may have to change at once, and to differ.
        let mut variant = self.inquiry.program.clone();
        for (other, index) in path::numbers(api, call).into_iter().zip(0..) {
            let bits = other
                .read_bits(api, &call.args)
                .filter(|_| api[other.ty].kind == TypeKind::Float);
            if bits.is_some_and(|bits| !is_ordinary(other.float(api, bits))) {
                let ordinary =
                    path::float_bits(0.3 + f64::from(index % 7) / 50.0, other.width(api));
                other.write(api, &mut variant.call_mut(position).args, ordinary.into());
            }
        }
        let finding = format!("is {value:e}, and the fault goes with ordinary floats");
        let doubt = Doubt(
            Reason::Domain,
            &finding,
            "be any float, such as zero, a huge one or none at all",
        );
        let constraint = if value == 0.0 {
            Constraint::NonZero
        } else {
            ordinary_range(ORDINARY)
        };
        Ok((!experiment.recurs(&variant, self.inquiry.symptom)?)
            .then(|| doubt.verdict(experiment, self.chosen, constraint)))
    }

    /// The header lists the values of an enum.
    fn undeclared(&self, experiment: &mut Experiment<'_, '_>) -> Result<Option<Verdict>> {
        let Chosen { call, path, .. } = self.chosen;
        let declared = experiment.api.enumerators(path.ty).iter().take(4);
        if self.recurs_with_any(experiment, declared.map(|(_, value)| (*value).into()))? {
            return Ok(None);
        }
        let evidence = format!(
            "{} is {}, which its enum does not declare.",
            experiment.name(call, path),
            self.value
        );
        Ok(Some(experiment.teach(
            call,
            path,
            Constraint::Declared,
            evidence,
        )))
    }

    /// Zero is the plainest choice, but as a size it is a degenerate one.
    fn zero(&self, experiment: &mut Experiment<'_, '_>) -> Result<Option<Verdict>> {
        let path = self.chosen.path;
        let is_size = matches!(experiment.api[path.ty].kind, TypeKind::Int { .. })
            && path.width(experiment.api) > 8;
        if self.inquiry.kind() != Kind::DivisionByZero
            || self.inquiry.data.is_some()
            || !is_size
            || !matches!(path.steps.last(), Some(PathStep::Field(_)))
        {
            return Ok(None);
        }
        let doubt = Doubt(
            Reason::Domain,
            "is 0, and the division by zero goes when it is not",
            "be 0",
        );
        Ok((!self.recurs_with(experiment, 1)?)
            .then(|| doubt.steering(experiment, self.chosen, Constraint::NonZero)))
    }

    /// Whether every larger value faults too, each in its own way: the number drives the fault, and
    /// the call checks no bound on it at all.
    fn unchecked(&self, experiment: &mut Experiment<'_, '_>) -> Result<Option<Verdict>> {
        let (api, Chosen { call, path, .. }, value) = (experiment.api, self.chosen, self.value);
        let mut larger = vec![value + 40, value * 7 + 1000, ORDINARY - 1];
        larger.retain(|&larger| value < larger && larger <= path.largest(api));
        let mut faults = Vec::new();
        for &number in larger.iter().filter(|_| self.inquiry.kind() != Kind::Leak) {
            // On data that passes, only the number is left to blame.
            let data = self.inquiry.data.as_ref().filter(|data| {
                !data.by_length && data.passing.calls.len() == self.inquiry.program.calls.len()
            });
            let variant = self.with(
                experiment,
                data.map_or(self.inquiry.program, |data| &data.passing),
                number,
            );
            let outcome = experiment.on(Build::Sanitized).run(&variant)?.outcome;
            // That a larger number needs a longer array is another matter.
            let is_extent = outcome
                .crash()
                .and_then(|crash| crash.block)
                .is_some_and(|block| block.site == 0)
                && !self.inquiry.is_at_argument();
            // A far index may land in another object, and pass unseen.
            if !is_extent && (outcome.crash().is_some() || !outcome.reports.is_empty()) {
                faults.push((
                    outcome.crash().map(|crash| crash.address),
                    outcome.reports.first().map(|report| report.detail.clone()),
                ));
            }
        }
        // A number that only has to pass a threshold leaves the fault as it is. So does a field
        // that selects nothing in a table, where the lookup gives NULL.
        let is_selector = self.inquiry.kind() == Kind::NullDereference && !path.steps.is_empty();
        let varies =
            faults.windows(2).any(|pair| pair[0] != pair[1]) || faults.len() < larger.len();
        let is_unbounded =
            !faults.is_empty() && 2 * faults.len() > larger.len() && (varies || is_selector);
        if !is_unbounded && !self.is_an_offset_from_null(experiment)? {
            return Ok(None);
        }
        let asked = format!("be any number, such as {value}");
        let doubt = Doubt(
            Reason::Domain,
            "is beyond the range that the call can take, and the call checks no bound at all",
            &asked,
        );
        // Where the call has an object, the bound may be that object's.
        let is_fixed = experiment.model().objects(call).next().is_none()
            && self.inquiry.data.is_none()
            && value > 1;
        Ok(Some(match is_fixed {
            true => {
                let end = self.bound(experiment, value)?;
                doubt.steering(experiment, self.chosen, ordinary_range(end))
            }
            false => doubt.verdict(experiment, self.chosen, ordinary_range(value)),
        }))
    }

    /// The least number below `end` that indexes outside a table, or else `end`. Where the call has
    /// an object or data, the bound may be theirs, and is not looked for.
    fn bound(&self, experiment: &mut Experiment<'_, '_>, end: i128) -> Result<i128> {
        let is_fixed = self.inquiry.data.is_none()
            && experiment
                .model()
                .objects(self.chosen.call)
                .next()
                .is_none();
        for number in (1..end.min(LARGEST_TABLE + 1)).filter(|_| is_fixed) {
            let variant = self.with(experiment, self.inquiry.program, number);
            let outcome = experiment.on(Build::Sanitized).run(&variant)?.outcome;
            let kind = outcome.crash().map(|crash| crash.kind);
            if kind == Some(Kind::GlobalBufferOverflow)
                || outcome.reports.iter().any(Fault::is_out_of_bounds)
            {
                return Ok(number);
            }
            if outcome.crash().is_some() {
                break;
            }
        }
        Ok(end)
    }

    /// Whether the fault is only a NULL pointer, which this number takes far from address 0.
    fn is_an_offset_from_null(&self, experiment: &mut Experiment<'_, '_>) -> Result<bool> {
        let Some(crashing) = self
            .inquiry
            .crashing
            .filter(|it| it.crash.kind == Kind::Segv)
        else {
            return Ok(false);
        };
        let outcome = experiment
            .run(&self.with(experiment, self.inquiry.program, 0))?
            .outcome;
        Ok(outcome.crash().is_some_and(|crash| {
            crash.kind == Kind::NullDereference && crash.site() == crashing.crash.site()
        }))
    }

    /// A huge or negative number is fair only as a flag, or as a constant that the library looks for.
    fn extreme(&self, experiment: &mut Experiment<'_, '_>) -> Result<Option<Verdict>> {
        let (api, path, value) = (experiment.api, self.chosen.path, self.value);
        let furthest = if value < 0 {
            -path.largest(api) - 1
        } else {
            path.largest(api)
        };
        let is_flags = value > 0 && value.count_ones() <= MOST_FLAGS;
        let mut further = vec![furthest, (2 * value).clamp(-furthest.abs(), furthest.abs())];
        if is_flags {
            further = further
                .iter()
                .map(|number| number & !value)
                .filter(|&number| number > value)
                .collect();
            further.push(value - 1);
        }
        let literals = &experiment.generator.sampler.literals.integers;
        let is_named = is_flags
            || [value, -value]
                .iter()
                .any(|&number| literals.contains(&(number as i64)));
        if is_named && !self.recurs_with_any(experiment, further)? {
            return Ok(None);
        }
        let (finding, asked) = (
            format!("is {value}, and the fault goes with an ordinary number"),
            format!("be any number, such as {value}"),
        );
        let end = self.bound(experiment, ORDINARY)?;
        Ok(Some(Doubt(Reason::Domain, &finding, &asked).steering(
            experiment,
            self.chosen,
            ordinary_range(end),
        )))
    }
}
