//! Makes a faulting program small, keeping its fault.

use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_program::Program;
use callsmith_worker::Mode;

use crate::executor::{Build, Trial};
use crate::experiment::{CrashingProgram, Experiment, Symptom};
use crate::learn;
use crate::minimise::{Minimiser, Reach};

/// How many programs minimising may try. See [`Crash::is_dear`](callsmith_worker::Crash::is_dear).
const CHEAP_ATTEMPTS: usize = 600;
const DEAR_ATTEMPTS: usize = 64;

/// Leaves the learners a small program, all of whose values they can change.
pub fn prepare(experiment: &mut Experiment<'_, '_>, crashing: &mut CrashingProgram) -> Result<()> {
    let kind = crashing.crash.kind;
    if !experiment.generator.policy.is_always_a_bug(kind) {
        learn::unlink::unlink(experiment, crashing)?;
    }
    let finest = if crashing.crash.is_dear() { 256 } else { 8 };
    match kind {
        Kind::Timeout => Ok(()),
        _ => shrink(experiment, crashing, |minimiser, program| {
            minimiser.calls(program)?;
            minimiser.budget = minimiser.budget.min(DEAR_ATTEMPTS);
            match kind {
                Kind::HeapBufferOverflow => minimiser.buffers(program, finest),
                _ => Ok(()),
            }
        }),
    }
}

/// Makes a crashing program as small as a report should show it.
pub fn for_report(
    experiment: &mut Experiment<'_, '_>,
    crashing: &mut CrashingProgram,
) -> Result<()> {
    let weighs = experiment.weighs_choices();
    shrink(experiment, crashing, |minimiser, program| match weighs {
        true => {
            // Each choice that is left is doubted, so it pays to leave few.
            minimiser.budget = minimiser.budget.max(3 * DEAR_ATTEMPTS);
            thoroughly(minimiser, program)
        }
        false => minimiser.all(program),
    })
}

/// Does the same for a leak or undefined behaviour.
pub fn non_fatal(
    experiment: &mut Experiment<'_, '_>,
    program: &mut Program,
    symptom: Symptom,
) -> Result<()> {
    let Experiment {
        generator,
        executor,
        time_limit,
        ..
    } = experiment;
    let mode = Mode {
        leaks: true,
        recover: true,
        ..Mode::plain(*time_limit)
    };
    let mut keeps = |variant: &Program| {
        let outcome = executor.run(Build::Sanitized, variant, mode)?.outcome;
        let has_it = |faults: Vec<_>| {
            faults
                .iter()
                .any(|fault| Symptom::of_non_fatal(fault) == symptom)
        };
        Ok(outcome.crash().is_none() && has_it(executor.faults(&outcome)?))
    };
    let (reach, budget) = match symptom.kind {
        Kind::Leak => (Reach::Zeros, 4 * DEAR_ATTEMPTS),
        _ => (Reach::Cautious, 2 * DEAR_ATTEMPTS),
    };
    thoroughly(
        &mut Minimiser {
            generator,
            keeps: &mut keeps,
            budget,
            reach,
        },
        program,
    )
}

/// Cuts down the buffers of a program that breaks a rule, which is only to be kept on record.
pub fn misuse(experiment: &mut Experiment<'_, '_>, crashing: &mut CrashingProgram) -> Result<()> {
    shrink(experiment, crashing, |minimiser, program| {
        (minimiser.budget, minimiser.reach) = (24, Reach::Unrepaired);
        minimiser.buffers(program, 4)
    })
}

fn thoroughly(minimiser: &mut Minimiser<'_, '_>, program: &mut Program) -> Result<()> {
    minimiser.calls(program)?;
    minimiser.objects(program)?;
    minimiser.links(program)?;
    minimiser.all(program)
}

fn shrink(
    experiment: &mut Experiment<'_, '_>,
    crashing: &mut CrashingProgram,
    how: impl FnOnce(&mut Minimiser<'_, '_>, &mut Program) -> Result<()>,
) -> Result<()> {
    let (build, mode, kind) = (experiment.build, experiment.mode(), crashing.crash.kind);
    let reach = match kind {
        _ if experiment.generator.policy.is_always_a_bug(kind) => Reach::Bold,
        Kind::NullDereference | Kind::Segv | Kind::Abort | Kind::Timeout | Kind::DivisionByZero => {
            Reach::Cautious
        }
        _ => Reach::Zeros,
    };
    let is_cheap = !crashing.crash.is_dear();
    let (mut smallest, mut dear_runs) = (None, 0);
    let mut keeps = |variant: &Program| {
        // A fault that is cheap itself may have variants that hang.
        if is_cheap && dear_runs == DEAR_ATTEMPTS {
            return Ok(false);
        }
        let trial: Trial = experiment.executor.run(build, variant, mode)?;
        dear_runs += usize::from(trial.outcome.is_dear());
        let other = CrashingProgram::new(variant, trial);
        let same = other.filter(|other| {
            other.symptom() == crashing.symptom()
                && other.is_at_argument() == crashing.is_at_argument()
        });
        Ok(same.map(|same| smallest = Some(same)).is_some())
    };
    let mut minimiser = Minimiser {
        generator: experiment.generator,
        keeps: &mut keeps,
        budget: if is_cheap {
            CHEAP_ATTEMPTS
        } else {
            DEAR_ATTEMPTS
        },
        reach,
    };
    how(&mut minimiser, &mut crashing.program.clone())?;
    if let Some(smallest) = smallest {
        *crashing = smallest;
    }
    Ok(())
}
