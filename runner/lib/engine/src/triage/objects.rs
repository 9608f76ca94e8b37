//! Weighs the objects that a minimal faulting program passes.

use callsmith_api::contract::{Clause, Constraint, Order, Place, Reason, Step};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::path::{ArgPath, PathStep};
use callsmith_model::{Need, Resource, links};
use callsmith_program::Value;

use super::doubt::{Chosen, Doubt};
use super::weigh::{ATTEMPTS, Inquiry, Weight};
use crate::discovery::Question;
use crate::edit::{with_made, with_new_object, with_value};
use crate::executor::Build;
use crate::experiment::Experiment;
use crate::verdict::Verdict;

impl Inquiry<'_> {
    /// A call that is given a second object of one type may take it over, or act on it as a part of
    /// the first, and has no cheap way to check.
    pub(super) fn sharing(
        &self,
        experiment: &mut Experiment<'_, '_>,
        chosen: Chosen<'_>,
        other: u8,
        is_same: bool,
    ) -> Result<Weight> {
        let Chosen {
            position,
            call,
            path,
        } = chosen;
        if is_same {
            let another = |experiment: &mut Experiment<'_, '_>| {
                with_new_object(
                    experiment.generator,
                    self.program,
                    (position, path),
                    Need::Made,
                )
                .map(|(variant, _)| variant)
            };
            if let (Some(variant), _) = self.try_variants(experiment, another)? {
                return Ok(Weight::Plainer(variant));
            }
            let doubt = Doubt(
                Reason::Sharing,
                "is an object that the call is given twice",
                "be an object that the call is given already",
            );
            return Ok(doubt
                .verdict(experiment, chosen, Constraint::ApartFrom(other))
                .into());
        }
        let is_read_only =
            |argument: u8| ArgPath::of(experiment.api, call, argument).is_read_only(experiment.api);
        let only_reads =
            self.is_last(position) && (is_read_only(path.argument) || is_read_only(other));
        if only_reads
            || !(self.is_about_lifetime()
                || nests(
                    experiment,
                    experiment.model().resource_at(call.function, path),
                ))
        {
            return Ok(Weight::None);
        }
        let doubt = Doubt(
            Reason::Sharing,
            "is neither taken over nor a part of the call's other object",
            "be any object of its type, and not one that belongs to the other",
        );
        Ok(doubt
            .verdict(experiment, chosen, Constraint::PartOf(other))
            .into())
    }

    pub(super) fn after_failure(
        &self,
        experiment: &Experiment<'_, '_>,
        chosen: Chosen<'_>,
        earlier: usize,
    ) -> Verdict {
        let function = self.program.calls[earlier].function;
        let ending = match self.trace.status(earlier) {
            Some(status) => format!("is used after that call failed with {status}"),
            None => "is used after that call was left by `longjmp`".to_owned(),
        };
        let mut verdict = self.after(experiment, chosen, earlier, Reason::AfterFailure, &ending);
        if let (Some(question), Some((value, _))) = (
            &mut verdict.question,
            experiment.facts().of(function).success,
        ) {
            question.forbid = Clause::Success { function, value };
        }
        verdict
    }

    /// Asks whether an object may be used after the call at `earlier`.
    pub fn after(
        &self,
        experiment: &Experiment<'_, '_>,
        chosen: Chosen<'_>,
        earlier: usize,
        reason: Reason,
        finding: &str,
    ) -> Verdict {
        let (first, name) = (
            self.program.calls[earlier].function,
            experiment.name(chosen.call, chosen.path),
        );
        let first_name = &experiment.api[first].name;
        let text = match reason {
            Reason::AfterFailure => {
                format!("May {name} be an object on which `{first_name}` has failed?")
            }
            _ => format!("May {name} be used after `{first_name}`?"),
        };
        let argument = Some(chosen.path.argument).filter(|_| chosen.path.steps.is_empty());
        let question = Question::of_order(
            text,
            chosen.call.function,
            argument,
            first,
            Order::Forbidden,
        );
        Verdict::suspect(
            reason,
            format!("After `{first_name}`, {name} {finding}."),
            question,
        )
    }

    pub(super) fn made_up(
        &self,
        experiment: &mut Experiment<'_, '_>,
        chosen: Chosen<'_>,
    ) -> Result<Weight> {
        let made = |experiment: &mut Experiment<'_, '_>| {
            with_made(
                experiment.generator,
                self.program,
                chosen.position,
                chosen.path,
            )
        };
        let doubt = Doubt(
            Reason::MadeUp,
            "is a struct that the library did not set up, and holds pointers or tables",
            "be a struct that the caller fills in",
        );
        Ok(match self.try_variants(experiment, made)? {
            (Some(variant), _) => Weight::Plainer(variant),
            (None, true) if chosen.path.steps.is_empty() => doubt
                .steering(experiment, chosen, Constraint::Opaque)
                .into(),
            (None, _) => doubt.verdict(experiment, chosen, Constraint::Opaque).into(),
        })
    }

    pub(super) fn edit(
        &self,
        experiment: &mut Experiment<'_, '_>,
        chosen: Chosen<'_>,
    ) -> Result<Weight> {
        let (
            api,
            Chosen {
                position,
                call,
                path,
            },
        ) = (experiment.api, chosen);
        let untouched = with_value(self.program, position, path, Value::Zero);
        if experiment.recurs(&untouched, self.symptom)? {
            return Ok(Weight::Plainer(untouched));
        }
        let doubt = Doubt(
            Reason::MadeUp,
            "is overwritten by the program, and the fault goes when it is not",
            "be overwritten once the library has the struct",
        );
        let mut verdict = doubt.verdict(experiment, chosen, Constraint::Private);
        let whole = call.argument_type(api, path.argument.into());
        let field = path.steps.iter().find_map(|step| match step {
            PathStep::Field(field) => Some(*field),
            PathStep::Item(_) => None,
        });
        if let (Some(question), Some(field)) = (&mut verdict.question, field) {
            let ty = api.target(whole).unwrap_or(whole);
            let place = Place {
                argument: 0,
                steps: [Step::Field(field)].into_iter().collect(),
            };
            question.forbid = Clause::Type {
                ty,
                pointer: false,
                place,
                constraint: Constraint::Private,
            };
            // A buffer and its count are the caller's to set, and their rule is learned from overruns.
            let is_buffer = |index: usize| {
                api.fields(ty)
                    .get(index)
                    .and_then(|field| api.target(field.slot.ty))
                    .is_some_and(|target| api.is_plain(target))
            };
            if !is_buffer(field.into()) && !is_buffer(usize::from(field).wrapping_sub(1)) {
                experiment.steer(question.forbid.clone(), &verdict.evidence);
            }
        }
        Ok(verdict.into())
    }

    pub(super) fn static_object(
        &self,
        experiment: &mut Experiment<'_, '_>,
        chosen: Chosen<'_>,
    ) -> Result<Weight> {
        let (Some(Value::Link(link)), true) = (
            chosen.path.get(&chosen.call.args),
            self.kind().is_memory_fault() || self.kind() == Kind::Timeout,
        ) else {
            return Ok(Weight::None);
        };
        for _ in 0..8 * ATTEMPTS {
            let Some((variant, other)) = with_new_object(
                experiment.generator,
                self.program,
                (chosen.position, chosen.path),
                Need::Made,
            ) else {
                break;
            };
            let (outcome, trace) = experiment.on(Build::Fast).trace(&variant)?;
            let is_on_heap = trace
                .linked(&variant, &other)
                .is_some_and(|address| trace.block(address).is_some());
            if let Some(supplier) = links::supplier(&self.program.calls, link)
                .filter(|_| is_on_heap && outcome.crash().is_none())
            {
                let doubt = Doubt(
                    Reason::Variant,
                    "is one of the library's static objects, and the fault goes with one from the heap",
                    "be one of the library's static objects",
                );
                return Ok(doubt
                    .verdict(experiment, chosen, Constraint::NotFrom(supplier.function))
                    .into());
            }
        }
        Ok(Weight::None)
    }
}

/// Whether objects of this resource own one another.
fn nests(experiment: &Experiment<'_, '_>, resource: Resource) -> bool {
    let (producers, facts) = (&experiment.model().producers, experiment.facts());
    producers.consumers(resource).iter().any(|&function| {
        let consumed = producers.consumed(function);
        (0..).zip(consumed).any(|(argument, taken)| {
            *taken == resource
                && facts
                    .holder(function, argument)
                    .is_some_and(|holder| consumed[usize::from(holder)] == resource)
        })
    })
}
