//! Asks the facts, and then each learner in turn, whether a fault is the caller's doing.

use callsmith_api::contract::{Clause, Reason, describe};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::{Source, Strictness, Trace, Violation, analyse};
use callsmith_program::Program;

use super::{shrink, weigh};
use crate::executor::Build;
use crate::experiment::{CrashingProgram, Experiment};
use crate::learn::{self, Explanation};
use crate::verdict::Verdict;

type Learner = fn(&mut Experiment<'_, '_>, &CrashingProgram) -> Explanation;

/// These look at one argument, and are sure of what they find.
pub const OF_ARGUMENTS: [Learner; 6] = [
    learn::null::explain,
    learn::zero::explain,
    learn::cycle::explain,
    learn::range::explain,
    learn::cast::explain,
    learn::bounds::explain,
];
/// These could mistake the effect of a use after free, so they come after the sanitizers' word.
const OF_OBJECTS: [Learner; 3] = [
    learn::lifetime::explain,
    learn::order::not_set_up,
    learn::made::explain,
];
/// What is left to explain a fault in a test, where no choice is weighed.
const OF_TESTS: [Learner; 2] = [learn::made::fabricated, learn::order::explain];

pub fn valid_calls() -> Verdict {
    Verdict::bug(
        Reason::ValidCalls,
        "The calls keep to every known rule, and the fault repeats in a new process.",
    )
}

/// Judges a crash that repeats under the sanitizers, and that no one argument explains. Its
/// program is minimised on the way.
pub fn confirmed_verdict(
    experiment: &mut Experiment<'_, '_>,
    crashing: &mut CrashingProgram,
) -> Result<Verdict> {
    let is_hang = crashing.crash.kind == Kind::Timeout;
    if !experiment.weighs_choices() {
        if !is_hang {
            if let Some(verdict) =
                first_explanation(experiment, crashing, &[&OF_OBJECTS[..], &OF_TESTS].concat())?
            {
                return Ok(verdict);
            }
            shrink::for_report(experiment, crashing)?;
        }
        return Ok(valid_calls());
    }
    if crashing.position() > 0 && !is_hang {
        learn::ownership::watch(&mut experiment.on(Build::Fast), &crashing.before())?;
        if let Some(verdict) = violation(experiment, &crashing.program, &Trace::default()) {
            return Ok(verdict);
        }
    }
    let large = crashing.program.clone();
    shrink::for_report(experiment, crashing)?;
    learn::unlink::spell_out(experiment.api, &mut crashing.program);
    // With the rest of the program gone, an experiment on an argument may now succeed.
    let again = &OF_ARGUMENTS[..if crashing.program == large {
        0
    } else {
        OF_ARGUMENTS.len()
    }];
    let of_objects = &OF_OBJECTS[..if is_hang { 0 } else { OF_OBJECTS.len() }];
    if let Some(verdict) = first_explanation(
        experiment,
        crashing,
        &[again, of_objects, &[learn::bounds::weigh_overrun]].concat(),
    )? {
        return Ok(verdict);
    }
    let mut program = crashing.program.clone();
    let verdict = weigh::weigh(
        experiment,
        &mut program,
        crashing.symptom(),
        Some(crashing.clone()),
    )?;
    crashing.program = program;
    Ok(verdict)
}

/// The verdict on a program that breaks a firm fact, if it does.
pub fn violation(
    experiment: &Experiment<'_, '_>,
    program: &Program,
    trace: &Trace,
) -> Option<Verdict> {
    let violations = analyse(experiment.model(), program, trace, Strictness::Firm).violations;
    let is_firm = |violation: &Violation| violation.source != Source::Tentative;
    let violation = violations.into_iter().find(is_firm)?;
    let origin = match violation.source {
        Source::Written => "the written rule",
        Source::Header => "what the header says:",
        _ => "the learned rule",
    };
    let name = &experiment.api[program.calls[violation.position].function].name;
    let evidence = format!(
        "The call to `{name}` breaks {origin} `{}`.",
        describe(experiment.api, &violation.fact)
    );
    Some(Verdict::misuse(violation.reason(), evidence))
}

/// A learner's word counts for nothing against a choice that the user has allowed.
pub fn first_explanation(
    experiment: &mut Experiment<'_, '_>,
    crashing: &CrashingProgram,
    learners: &[Learner],
) -> Explanation {
    for learner in learners {
        if let Some(verdict) =
            learner(experiment, crashing)?.filter(|verdict| !is_allowed(experiment, verdict))
        {
            return Ok(Some(verdict));
        }
    }
    Ok(None)
}

pub fn is_allowed(experiment: &Experiment<'_, '_>, verdict: &Verdict) -> bool {
    let facts = experiment.facts();
    verdict.broken.as_ref().is_some_and(|rule| facts.contradicts_allowed(rule))
        || verdict.question.as_ref().is_some_and(|question| {
            facts.answer(question.function, verdict.reason) == Some(true)
                || matches!(&question.allow, Clause::Allow { function, choice } if facts.allows(*function, choice))
        })
}
