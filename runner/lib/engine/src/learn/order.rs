//! `ctx`: calls that must come first.

use callsmith_api::contract::{Choice, Order, Reason};
use callsmith_api::model::{Api, FunctionId};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::links::{is_the_callers, links_to};
use callsmith_model::{Model, Precedence, Source, path};
use callsmith_program::{Callback, Program, Value};

use super::Explanation;
use crate::discovery::Question;
use crate::executor::Build;
use crate::experiment::{CrashingProgram, Experiment, edges_only_in};
use crate::generate::object;
use crate::repair;
use crate::verdict::Verdict;

const MOST_CANDIDATES: usize = 64;
/// In a whole library, the search for a remedy ends after this many hangs and sanitizers' reports.
const MOST_DEAR_RUNS: usize = 16;
const MOST_REMEDIES: usize = 5;
const ATTEMPTS: usize = 3;
/// The edges between a failed check and its abort, which no passing run has.
const EDGES_TO_ABORT: usize = 2;

/// Whether the calls before the last only supply it, or are known to be needed before it.
pub fn is_fresh(model: &Model<'_>, program: &Program) -> bool {
    let Some((last, earlier)) = program.calls.split_last() else {
        return true;
    };
    let precedences = &model.facts.of(last.function).precedences;
    earlier.iter().enumerate().all(|(index, call)| {
        program.calls[index + 1..]
            .iter()
            .any(|later| links_to(later, call.id))
            || precedences.iter().any(|rule| rule.first == call.function)
    })
}

/// A call that faults on a library which nothing has been done to, and not once one other call has
/// been made, may need that call. A fault that takes other calls to bring on is no such case.
pub fn explain(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let (api, call, crash) = (experiment.api, crashing.call(), &crashing.crash);
    let weighs = experiment.weighs_choices();
    let is_abort = crash.kind == Kind::Abort;
    // An `assert` says what it needs, and a file or a callback that was never set is NULL, whatever
    // else has been done to the object.
    let is_unset = weighs && (is_abort || crash.outside && crash.kind == Kind::NullDereference);
    let may_lack_state = match crash.kind {
        Kind::Abort | Kind::NullDereference | Kind::DivisionByZero => true,
        Kind::Segv | Kind::HeapBufferOverflow => {
            weighs && !crash.write && !crashing.is_at_argument()
        }
        _ => false,
    };
    if !may_lack_state
        || !(is_unset || is_fresh(experiment.model(), &crashing.program))
        || experiment.facts().allows(call.function, &Choice::Call)
    {
        return Ok(None);
    }
    let is_on_data = weighs
        && experiment
            .dependence(&crashing.program, crashing.symptom())?
            .is_some();
    if is_on_data && matches!(crash.kind, Kind::Segv | Kind::HeapBufferOverflow)
        || is_abort && !weighs && !crash.asserted && !is_unconditional(experiment, crashing)?
    {
        return Ok(None);
    }
    let (mut remedies, mut dear_runs) = (Vec::new(), 0);
    for rule in candidates(experiment, crashing) {
        if remedies.len() < MOST_REMEDIES
            && !(weighs && dear_runs >= MOST_DEAR_RUNS)
            && let Some(calls) = remedy(experiment, crashing, &rule, is_on_data, &mut dear_runs)?
        {
            remedies.push((calls, rule));
        }
    }
    // A remedy may work only because its own suppliers do.
    let simplest = remedies
        .iter()
        .min_by_key(|(calls, rule)| (rule.argument.is_none(), *calls));
    let Some(&(fewest, best)) = simplest else {
        return Ok(None);
    };
    remedies.retain(|(calls, rule)| *calls == fewest && rule.argument == best.argument);
    let name = &api[call.function].name;
    let evidence = |first: FunctionId| {
        format!(
            "`{name}` faults unless a call such as `{}` has been made first.",
            api[first].name
        )
    };
    // This crash aside, the library's own `assert` or another function's like need bears it out.
    let is_needed_elsewhere = |function: FunctionId| {
        let mut precedences = experiment.facts().of(function).precedences.iter();
        function != call.function
            && precedences.any(|rule| rule.first == best.first && rule.order != Order::Forbidden)
    };
    let is_sure =
        !weighs || !is_on_data && (crash.asserted || api.function_ids().any(is_needed_elsewhere));
    // That the state is wrong is then sure, but not that this call is the only way to mend it.
    let is_firm = is_sure && (!weighs || crash.asserted);
    // Where many calls will do, or several were named already, the true rule is something else.
    if (weighs || remedies.len() < MOST_REMEDIES)
        && experiment.facts().of(call.function).precedences.len() < MOST_REMEDIES
    {
        for (_, rule) in &remedies {
            match is_firm && remedies.len() == 1 {
                true => experiment.learn(rule.clause(call.function), &evidence(rule.first)),
                false => experiment.steer(rule.clause(call.function), &evidence(rule.first)),
            };
        }
    }
    if is_sure {
        return Ok(Some(Verdict::misuse(Reason::Order, evidence(best.first))));
    }
    let question = may_go_without(api, call.function, best);
    Ok(Some(Verdict::suspect(
        Reason::Order,
        evidence(best.first),
        question,
    )))
}

fn may_go_without(api: &Api, function: FunctionId, rule: Precedence) -> Question {
    let [name, first] = [function, rule.first].map(|function| &api[function].name);
    let text = format!("May `{name}` be called without a call such as `{first}` before it?");
    Question::of_order(text, function, rule.argument, rule.first, Order::Required)
}

/// The calls that may be missing: those on the same object, and then those on none of them.
fn candidates(experiment: &Experiment<'_, '_>, crashing: &CrashingProgram) -> Vec<Precedence> {
    let (api, model, call) = (experiment.api, experiment.model(), crashing.call());
    let consumed = model.producers.consumed(call.function);
    let objects = (consumed.iter().zip(&call.args).zip(0..))
        .filter(|((resource, value), _)| resource.is_object(api) && **value != Value::Zero);
    let on_object = objects.flat_map(|((resource, _), index)| {
        (model.producers.consumers(*resource).iter()).map(move |&first| (Some(index), first))
    });
    let mut alone: Vec<FunctionId> = experiment.generator.callable.clone();
    alone.retain(|&first| {
        let mut theirs = model.producers.consumed(first).iter();
        !theirs.any(|resource| consumed.contains(resource) && resource.is_object(api))
    });
    alone.sort_by_key(|&first| api[first].signature.params.len());
    let alone = alone
        .into_iter()
        .take(MOST_CANDIDATES)
        .map(|first| (None, first));
    let is_maker = |function| {
        model
            .facts
            .makers
            .values()
            .flatten()
            .any(|(maker, _)| *maker == function)
    };
    let only_reads = |function: FunctionId| {
        let params = api[function].signature.params.iter().enumerate();
        let mut pointers = params.filter(|(_, param)| api.target(param.ty).is_some());
        experiment.weighs_choices()
            && pointers
                .all(|(index, param)| path::ArgPath::argument(index, param.ty).is_read_only(api))
    };
    let is_cheap = experiment.build == Build::Fast && crashing.crash.kind != Kind::Abort;
    (on_object
        .take(MOST_CANDIDATES * if is_cheap { 8 } else { 2 })
        .chain(alone))
    .filter(|&(argument, first)| {
        first != call.function
            && model.facts.freed_by(first).is_none()
            && !(argument.is_some() && (is_maker(first) || only_reads(first)))
    })
    .map(|(argument, first)| Precedence {
        argument,
        first,
        order: Order::Required,
        source: Source::Learned,
    })
    .collect()
}

/// The length of a variant in which one more call keeps the fault away.
fn remedy(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    rule: &Precedence,
    is_on_data: bool,
    dear_runs: &mut usize,
) -> Result<Option<usize>> {
    let is_abort = crashing.crash.kind == Kind::Abort;
    let is_error_exit = is_abort && !crashing.crash.asserted && experiment.weighs_choices();
    for _ in 0..ATTEMPTS {
        let mut variant = crashing.program.clone();
        if !repair::put_first(
            experiment.generator,
            &mut variant,
            crashing.position(),
            rule,
        ) {
            break;
        }
        // A library that aborts on an error may only lack a handler, which leaves by `longjmp`.
        let is_callback = |path: &path::ArgPath, _: &Value| {
            is_error_exit
                && callsmith_program::typing::callback_signature(experiment.api, path.ty).is_some()
        };
        for (position, path) in path::of_program(experiment.api, &variant, is_callback) {
            if variant.calls[position].function == rule.first {
                path.set(
                    &mut variant.call_mut(position).args,
                    Value::Callback(Box::new(Callback::Escapes)),
                );
            }
        }
        let outcome = experiment.run(&variant)?.outcome;
        *dear_runs += usize::from(outcome.is_dear());
        let is_near = edges_only_in(&crashing.trial.outcome, &outcome) <= EDGES_TO_ABORT;
        let is_mended = match outcome.escaped {
            0 if !is_abort => crashing.is_passed(&variant, &outcome),
            // Any call that has the data refused would seem to cure an abort that the data causes.
            0 => {
                crashing.is_avoided(&variant, &outcome)
                    && (is_near || !is_on_data && !is_error_exit)
            }
            escaped => {
                is_error_exit
                    && escaped == 1 << (variant.calls.len() - 1)
                    && outcome.crash().is_none()
            }
        };
        if is_mended {
            return Ok(Some(variant.calls.len()));
        }
    }
    Ok(None)
}

/// A set-up that failed, or was undone, leaves the library as it was before: the call then faults
/// just as it does with no set-up at all.
pub fn not_set_up(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let (api, model, call) = (experiment.api, experiment.model(), crashing.call());
    let mut bare = crashing.program.clone();
    let precedences = model.facts.of(call.function).precedences.iter();
    let needed = (precedences.filter(|rule| rule.order != Order::Forbidden))
        .min_by_key(|rule| rule.order)
        .copied();
    let mut needs_set_up = needed.is_some();
    let mut guessed =
        needed.filter(|rule| rule.order == Order::Preferred && experiment.weighs_choices());
    for (argument, link) in model.objects(call).filter(|(_, link)| is_the_callers(link)) {
        let target = api.target(call.argument_type(api, argument.into()));
        if let Some(element) = target.filter(|target| model.facts.makers.contains_key(target)) {
            bare.call_mut(crashing.position()).args[usize::from(argument)] =
                object(element, Value::List(vec![link.edit.clone()]));
            (needs_set_up, guessed) = (true, None);
        }
    }
    for position in (0..crashing.position()).rev() {
        let id = bare.calls[position].id;
        if !bare.calls[position + 1..]
            .iter()
            .any(|later| links_to(later, id))
        {
            bare.calls.remove(position);
        }
    }
    // A fault that does not touch the state shows without it too, and so does one on other data.
    let is_about_state = !experiment.weighs_choices()
        || matches!(crashing.crash.kind, Kind::NullDereference | Kind::Abort)
            && experiment
                .dependence(&crashing.program, crashing.symptom())?
                .is_none();
    let is_bare = needs_set_up
        && is_about_state
        && bare.calls.len() < crashing.program.calls.len()
        && experiment.recurs(&bare, crashing.symptom())?;
    Ok(is_bare.then(|| {
        let name = &api[call.function].name;
        let evidence =
            format!("`{name}` faults just as it does with no set-up: that failed, or was undone.");
        match guessed {
            Some(rule) => Verdict::suspect(
                Reason::Order,
                evidence,
                may_go_without(api, call.function, rule),
            ),
            None => Verdict::misuse(Reason::Order, evidence),
        }
    }))
}

/// Whether the call aborts just as well with other numbers for arguments.
fn is_unconditional(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
) -> Result<bool> {
    let mut variant = crashing.program.clone();
    for (path, number) in path::integers(experiment.api, crashing.call()) {
        path.write(
            experiment.api,
            &mut variant.call_mut(crashing.position()).args,
            number ^ 1,
        );
    }
    experiment.recurs(&variant, crashing.symptom())
}
