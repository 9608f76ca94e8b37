//! Tells a library that uses what it has freed from a program that ended an object's life too soon.

use callsmith_api::contract::{Choice, Clause, Constraint, Order, Reason};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::Trace;
use callsmith_model::links::{is_given, is_same_link, links_to, supplier};
use callsmith_model::path::ArgPath;
use callsmith_program::{Call, Link, Origin, Program, Value};

use super::{Explanation, ownership};
use crate::discovery::Question;
use crate::experiment::{CrashingProgram, Experiment};
use crate::verdict::Verdict;

pub fn explain(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let (api, program) = (experiment.api, &crashing.program);
    if !matches!(
        crashing.crash.kind,
        Kind::UseAfterFree | Kind::DoubleFree | Kind::InvalidFree
    ) {
        return Ok(None);
    }
    let (outcome, trace) = experiment.trace(program)?;
    let Some(crash) = outcome.crash() else {
        return Ok(None);
    };
    let results =
        (0..crashing.position()).filter_map(|at| Some((at, trace.pointer(at, Origin::Result)?)));
    let results: Vec<(usize, u64)> = results.collect();
    if crash.kind == Kind::InvalidFree {
        let lender = results
            .iter()
            .find(|(_, pointer)| *pointer == crash.address);
        return Ok(lender.map(|&(position, _)| {
            let function = program.calls[position].function;
            let evidence = format!(
                "The result of `{}` is not a heap block of its own, and was given to be freed.",
                api[function].name
            );
            experiment.learn(Clause::Borrowed(function), &evidence);
            Verdict::misuse(Reason::Lifetime, evidence)
        }));
    }
    let freed = crash
        .block
        .and_then(|block| Some((block, usize::from(block.freed?))));
    let Some((block, freed)) = freed.filter(|(_, freed)| *freed < crashing.position()) else {
        return Ok(None);
    };
    let freer = &program.calls[freed];
    let used: Vec<_> = experiment.model().objects(crashing.call()).collect();
    // A call that was given the object that later faults could have kept it in order.
    if used
        .iter()
        .any(|(_, link)| is_given(freer, link) || link.call == freer.id)
    {
        return Ok(None);
    }
    if reaches_only_as_constant(experiment, program, freer, &used) {
        return Ok(None);
    }
    let is_destroyed =
        |index: &u8| trace.is_freed_by(trace.pointer(freed, Origin::Argument(*index)), freed);
    if let Some(destroyed) =
        (0..api[freer.function].signature.params.len() as u8).find(is_destroyed)
    {
        return destroyed_too_soon(experiment, crashing, (freed, destroyed), &used);
    }
    let is_kept = |&&(lender, pointer): &&(usize, u64)| {
        let id = program.calls[lender].id;
        block.contains(pointer)
            && lender < freed
            && program.calls[lender + 1..freed]
                .iter()
                .any(|call| links_to(call, id))
    };
    if let Some(&(lender, _)) = results.iter().find(is_kept) {
        let [lender, freer] =
            [lender, freed].map(|position| &api[program.calls[position].function].name);
        let evidence =
            format!("The result of `{lender}` was kept after `{freer}` had ended its life.");
        return Ok(Some(Verdict::misuse(Reason::Lifetime, evidence)));
    }
    Ok(used
        .first()
        .map(|&used| invalidated(experiment, crashing, &trace, freed, used)))
}

/// Whether `call` shares something with the objects in `used`, but only through constant arguments,
/// which the header promises to leave as they are.
fn reaches_only_as_constant(
    experiment: &Experiment<'_, '_>,
    program: &Program,
    call: &Call,
    used: &[(u8, &Link)],
) -> bool {
    let is_from = |part: &Link, whole: &Link| {
        supplier(&program.calls, part).is_some_and(|maker| is_given(maker, whole))
    };
    let is_related = |(_, link): &(u8, &Link)| {
        (used.iter()).any(|(_, other)| is_from(link, other) || is_from(other, link))
    };
    let mut related = experiment
        .model()
        .objects(call)
        .filter(is_related)
        .peekable();
    let api = experiment.api;
    related.peek().is_some()
        && related.all(|(argument, _)| ArgPath::of(api, call, argument).is_read_only(api))
}

/// The program destroyed an argument of the call at `freed` while the objects in `used` needed it.
fn destroyed_too_soon(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    (freed, argument): (usize, u8),
    used: &[(u8, &Link)],
) -> Explanation {
    let (program, freer) = (&crashing.program, &crashing.program.calls[freed]);
    let path = ArgPath::of(experiment.api, freer, argument);
    let evidence = format!(
        "The program destroyed {} while another object, which that call was not given, still used it.",
        experiment.name(freer, &path)
    );
    if let Value::Link(destroyed) = &freer.args[usize::from(argument)] {
        for &(argument, holder) in used {
            if let Some(source) =
                supplier(&program.calls, destroyed).filter(|call| is_given(call, holder))
            {
                // Removing a part of an object is fair if the object can still be destroyed afterwards.
                if can_be_destroyed(experiment, crashing, freed + 1, argument, holder)? {
                    return Ok(None);
                }
                let name = &experiment.api[source.function].name;
                let evidence =
                    format!("Freeing the result of `{name}` breaks the object that it came from.");
                if destroyed.origin == Origin::Result && destroyed.hops.is_empty() {
                    experiment.learn(Clause::Borrowed(source.function), &evidence);
                }
            }
            for call in &program.calls[..freed] {
                note_keeper(experiment, call, holder, destroyed, &evidence);
            }
        }
    }
    Ok(Some(Verdict::misuse(Reason::Lifetime, evidence)))
}

fn can_be_destroyed(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    count: usize,
    argument: u8,
    object: &Link,
) -> Result<bool> {
    match ownership::destroying(
        experiment,
        &crashing.program,
        count,
        crashing.call(),
        argument,
        object,
    ) {
        Some(variant) => Ok(experiment.run(&variant)?.outcome.crash().is_none()),
        None => Ok(false),
    }
}

/// Learns that the result of `call` keeps a pointer to `kept`, if that result is `holder`.
fn note_keeper(
    experiment: &mut Experiment<'_, '_>,
    call: &Call,
    holder: &Link,
    kept: &Link,
    evidence: &str,
) {
    let given = experiment
        .model()
        .objects(call)
        .find(|(_, link)| is_same_link(link, kept));
    if let Some((argument, _)) = given.filter(|_| call.id == holder.call) {
        let path = ArgPath::of(experiment.api, call, argument);
        experiment.teach(call, &path, Constraint::KeptByResult, evidence.to_owned());
    }
}

/// The call at `freed` freed a block that another object, which it was not given, pointed to.
fn invalidated(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    trace: &Trace,
    freed: usize,
    (argument, view): (u8, &Link),
) -> Verdict {
    let (api, program, call) = (experiment.api, &crashing.program, crashing.call());
    let (freer, maker) = (&program.calls[freed], supplier(&program.calls, view));
    let [name, freer_name] = [call, freer].map(|call| &api[call.function].name);
    let evidence =
        format!("`{freer_name}` freed memory that the object of `{name}` shares with another.");
    let is_source = |link: &Link| {
        maker.is_some_and(|maker| is_given(maker, link)) && trace.linked(program, link).is_some()
    };
    let source = experiment
        .model()
        .objects(freer)
        .find(|(_, link)| is_source(link));
    let question = match source.zip(maker) {
        Some(((owner, source), maker)) => {
            note_keeper_tentatively(experiment, maker, source, &evidence);
            let path = ArgPath::of(api, freer, owner);
            let text = format!(
                "May what was taken from {} be used after that call?",
                experiment.name(freer, &path)
            );
            let question = experiment.ask(text, freer, &path, Choice::Any, Constraint::Invalidates);
            experiment.steer(question.forbid.clone(), &evidence);
            question
        }
        None => {
            let text = format!("May argument {argument} of `{name}` be used after `{freer_name}`?");
            Question::of_order(text, call.function, None, freer.function, Order::Forbidden)
        }
    };
    Verdict::suspect(Reason::Lifetime, evidence, question)
}

fn note_keeper_tentatively(
    experiment: &mut Experiment<'_, '_>,
    maker: &Call,
    source: &Link,
    evidence: &str,
) {
    let given = experiment
        .model()
        .objects(maker)
        .find(|(_, link)| is_same_link(link, source));
    if let Some((argument, _)) = given {
        let path = ArgPath::of(experiment.api, maker, argument);
        experiment.steer_at(maker.function, &path, Constraint::KeptByResult, evidence);
    }
}
