//! Weighs the NULLs, callbacks and variadic arguments that a minimal faulting program passes.

use callsmith_api::contract::{Constraint, Reason};
use callsmith_api::model::{TypeId, TypeKind};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::buffer::Buffer;
use callsmith_model::path::{self, ArgPath};
use callsmith_program::{Callback, Value, typing};

use super::doubt::{Chosen, Doubt};
use super::weigh::{Inquiry, Weight};
use crate::discovery::Question;
use crate::edit::{with_pointer, with_value};
use crate::experiment::{Effect, Experiment, POISON, Symptom, edges_only_in, poisoned};
use crate::verdict::Verdict;

/// A variadic call that returns has had the types that it needs, as far as anything can show. One
/// that faults may not have, unless the contents of a string among them are what it faults on.
pub fn variadic(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    position: usize,
) -> Result<Weight> {
    let (api, call) = (experiment.api, &inquiry.program.calls[position]);
    let fixed = api[call.function].signature.params.len();
    let strings = (call.variadic.iter().zip(fixed..))
        .filter(|(ty, _)| **ty == TypeId::STRING)
        .map(|(ty, index)| Buffer::Argument {
            position,
            path: ArgPath::argument(index, *ty),
        });
    let strings: Vec<Buffer> = strings
        .filter(|string| string.bytes(inquiry.program).is_some())
        .collect();
    let is_on_text = experiment
        .dependence_on(inquiry.program, inquiry.symptom, &strings)?
        .is_some();
    let is_wild = matches!(inquiry.kind(), Kind::Segv | Kind::NullDereference);
    let is_sound = match inquiry.is_last(position) {
        true => is_on_text && !is_wild,
        // A string whose contents do not matter may have been read as a number.
        false => is_on_text || inquiry.data.is_some() || strings.is_empty(),
    };
    if is_sound {
        return Ok(Weight::None);
    }
    let name = &api[call.function].name;
    let question = Question::of_call(
        format!("May `{name}` be given any arguments after `...`?"),
        call.function,
    );
    let evidence = format!(
        "`{name}` takes further arguments, whose number and types the header does not give."
    );
    Ok(Verdict::suspect(Reason::Variadic, evidence, question).into())
}

pub fn null(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let is_handler = typing::callback_signature(experiment.api, chosen.path.ty).is_some();
    // Data that a later call is given may only decide whether that gets to what the NULL left unset.
    let may_be_kept = inquiry.kind() == Kind::NullDereference
        && inquiry
            .data
            .as_ref()
            .is_some_and(|data| !data.is_in(chosen.position));
    let matters = match inquiry.kind() {
        Kind::Abort if is_handler => return escaping(experiment, inquiry, chosen),
        // A NULL that only takes the call down the path of a bug is no cause of it.
        Kind::NullDereference | Kind::Segv | Kind::Abort | Kind::UndefinedBehavior => {
            inquiry.data.is_none() || may_be_kept || is_named_by_sanitizer(experiment, inquiry)?
        }
        _ => false,
    };
    let pointing = |experiment: &mut Experiment<'_, '_>| {
        with_pointer(
            experiment.generator,
            inquiry.program,
            chosen.position,
            chosen.path,
        )
    };
    let is_followed = |experiment: &mut Experiment<'_, '_>| {
        let variant = with_value(
            inquiry.program,
            chosen.position,
            chosen.path,
            Value::Scalar(POISON),
        );
        Ok::<_, callsmith_core::Error>(
            inquiry.kind() == Kind::NullDereference
                && poisoned(&experiment.run(&variant)?.outcome).is_some(),
        )
    };
    let is_needed = matters
        && match inquiry.try_variants(experiment, pointing)? {
            (None, passes) => passes || is_followed(experiment)?,
            (Some(variant), _) => return Ok(Weight::Plainer(variant)),
        };
    if !is_needed {
        return Ok(Weight::None);
    }
    // No object at all is hardly an input, where the type can only come from the library.
    let is_handle = experiment.model().is_only_made(
        experiment
            .model()
            .resource_at(chosen.call.function, chosen.path),
    );
    if inquiry.is_last(chosen.position)
        && (is_handle || is_named_by_sanitizer(experiment, inquiry)?)
    {
        let evidence = format!(
            "{} is NULL, and the call faults on that.",
            experiment.name(chosen.call, chosen.path)
        );
        return Ok(experiment
            .teach(chosen.call, chosen.path, Constraint::NonNull, evidence)
            .into());
    }
    let doubt = Doubt(
        Reason::Null,
        "is NULL, and the fault goes when it is not",
        "be NULL",
    );
    Ok(doubt
        .verdict(experiment, chosen, Constraint::NonNull)
        .into())
}

/// Whether UBSan's complaint is of a NULL pointer.
fn is_named_by_sanitizer(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
) -> Result<bool> {
    if inquiry.kind() != Kind::UndefinedBehavior {
        return Ok(false);
    }
    let reports = experiment.run(inquiry.program)?.outcome.reports;
    Ok(reports.iter().any(|report| {
        Symptom::of_non_fatal(report) == inquiry.symptom && report.detail.contains("null pointer")
    }))
}

/// Whether an abort only stands in for an error handler that does not return.
fn escaping(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let variant = with_value(
        inquiry.program,
        chosen.position,
        chosen.path,
        Value::Callback(Box::new(Callback::Escapes)),
    );
    let (effect, trial) = experiment.effect(&variant, inquiry.symptom)?;
    let is_asserted = inquiry
        .crashing
        .is_some_and(|crashing| crashing.crash.asserted);
    // A handler that is called on other paths too, such as one for progress, leaves the call early.
    let has_got_as_far = inquiry
        .crashing
        .is_some_and(|crashing| edges_only_in(&crashing.trial.outcome, &trial.outcome) <= 8);
    if is_asserted || effect != Effect::Passes || trial.outcome.escaped == 0 || !has_got_as_far {
        return Ok(Weight::None);
    }
    let is_null = chosen.path.get(&chosen.call.args) == Some(&Value::Zero);
    let finding = "does not leave by `longjmp`, and the library aborts only then";
    Ok(match is_null {
        true => Doubt(Reason::Callback, finding, "be NULL").steering(
            experiment,
            chosen,
            Constraint::NonNull,
        ),
        false => Doubt(Reason::Callback, finding, "return").steering(
            experiment,
            chosen,
            Constraint::Escapes,
        ),
    }
    .into())
}

/// A generated callback does nothing but return. That is fair unless it claims work by its result.
pub fn callback(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    chosen: Chosen<'_>,
) -> Result<Weight> {
    let api = experiment.api;
    let (Some(signature), Some(value)) = (
        typing::callback_signature(api, chosen.path.ty),
        chosen.path.get(&chosen.call.args),
    ) else {
        return Ok(Weight::None);
    };
    let result = path::parts(value).first();
    if inquiry.kind() == Kind::Abort
        && result.is_some()
        && let needed @ Weight::Needed(_) = escaping(experiment, inquiry, chosen)?
    {
        return Ok(needed);
    }
    let writable = signature
        .params
        .iter()
        .filter_map(|param| match api[param.ty].kind {
            TypeKind::Pointer {
                target,
                read_only: false,
            } => Some(target),
            _ => None,
        });
    let number = match result {
        Some(&Value::Scalar(bits)) if api.is_integer(signature.result.ty) => {
            typing::integer(api, signature.result.ty, None, bits)
        }
        _ => 0,
    };
    // It is to store something, or hand something out.
    let stores = writable
        .clone()
        .any(|target| api.target(target).is_some() || api.is_plain(target) && api[target].size > 1);
    let fills = writable
        .clone()
        .any(|target| target == TypeId::VOID || api.is_plain(target));
    let has_escaped = result.is_none()
        && matches!(value, Value::Callback(callback) if **callback == Callback::Escapes)
        && inquiry.trace.calls.iter().any(|call| call.escaped);
    let is_untrue = inquiry.kind() == Kind::Leak
        || has_escaped
        || result.is_some() && (stores || api.target(signature.result.ty).is_some())
        || fills && !(-1..=1).contains(&number)
        || number.abs() >= super::numbers::ORDINARY;
    let doubt = Doubt(
        Reason::Callback,
        "is a generated callback, which does not do the work that is asked of it",
        "be a callback that does nothing but return",
    );
    Ok(match is_untrue {
        true => doubt.verdict(experiment, chosen, Constraint::Null).into(),
        false => Weight::None,
    })
}
