//! `$apart_from`: calls that must not join an object to one that it is already connected with.

use callsmith_api::contract::{Choice, Constraint, Reason};
use callsmith_core::fault::Kind;
use callsmith_model::path::ArgPath;
use callsmith_model::{ObjectId, Objects};

use super::Explanation;
use crate::edit::remove_call;
use crate::experiment::{CrashingProgram, Experiment};
use crate::verdict::Verdict;

/// Each call that is innocent costs a timeout.
const MOST_SUSPECTS: usize = 4;

pub fn explain(experiment: &mut Experiment<'_, '_>, crashing: &CrashingProgram) -> Explanation {
    let is_endless = matches!(
        crashing.crash.kind,
        Kind::Timeout | Kind::StackOverflow | Kind::OutOfMemory
    );
    if !(is_endless && experiment.generator.policy.learns_ownership) {
        return Ok(None);
    }
    let (model, mut objects, mut joins) = (experiment.model(), Objects::default(), Vec::new());
    for (position, call) in crashing.program.calls.iter().enumerate() {
        let consumed = model.producers.consumed(call.function);
        for (second, other) in model.objects(call) {
            let earlier = model.objects(call).filter(|&(first, one)| {
                first < second
                    && consumed[usize::from(first)] == consumed[usize::from(second)]
                    && objects.are_connected(ObjectId::of(one), ObjectId::of(other))
            });
            joins.extend(earlier.map(|(first, _)| (position, first, second)));
        }
        objects.apply(model, call, experiment.generator.strictness);
    }
    for (position, first, second) in joins.into_iter().rev().take(MOST_SUSPECTS) {
        let (call, mut variant) = (&crashing.program.calls[position], crashing.program.clone());
        remove_call(experiment.api, &mut variant, position);
        if experiment.run(&variant)?.outcome.crash().is_none() {
            let path = ArgPath::of(experiment.api, call, second);
            let name = experiment.name(call, &path);
            let evidence = format!(
                "{name} is already connected with argument {first}, so the call makes a cycle."
            );
            let text = format!("May {name} be connected with argument {first} already?");
            let question =
                experiment.ask(text, call, &path, Choice::Any, Constraint::ApartFrom(first));
            experiment.steer(question.forbid.clone(), &evidence);
            return Ok(Some(Verdict::suspect(Reason::Sharing, evidence, question)));
        }
    }
    Ok(None)
}
