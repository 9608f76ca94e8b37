//! Looks at a program that has reached new code, for what can be learned without a crash.

use callsmith_api::model::FunctionId;
use callsmith_core::Result;
use callsmith_program::Program;
use rustc_hash::FxHashMap;

use super::outputs;
use super::search::Search;
use crate::edit::prefix;
use crate::learn;

/// How often each function has been seen in a new program.
#[derive(Default)]
pub struct Looks(FxHashMap<FunctionId, u32>);

impl Looks {
    /// Counts one more, and returns its number if it is worth a closer look.
    fn take(&mut self, function: FunctionId) -> Option<u32> {
        let looks = self.0.entry(function).or_default();
        *looks += 1;
        Some(*looks).filter(|looks| *looks < 8 || looks.is_power_of_two())
    }
}

impl Search<'_> {
    pub fn watch(&mut self, program: &Program) -> Result<()> {
        let (policy, calls) = (self.generator.policy, program.calls.iter().enumerate());
        let due: Vec<_> = calls
            .filter_map(|(position, call)| Some((position, self.looks.take(call.function)?)))
            .collect();
        if policy.reads_languages {
            outputs::collect(
                &mut self.executor,
                &mut self.generator.sampler,
                program,
                policy.time_limit,
            )?;
            self.follow(program);
            self.strip(program);
            for &(position, look) in &due {
                if look == 1 || position + 1 == program.calls.len() {
                    let ending_there = prefix(program, position + 1);
                    self.stretch(&ending_there);
                    self.saturate(&ending_there);
                }
            }
        }
        if due.is_empty() && !policy.exhaustive {
            return Ok(());
        }
        self.experiment(|experiment, _| {
            let outcome = experiment.watch(program)?;
            learn::files::watch(experiment, program, &outcome)?;
            learn::cast::watch(experiment, program, &outcome)?;
            if policy.reads_header {
                learn::lengths::watch(experiment, program)?;
            }
            match policy.learns_ownership {
                true => learn::ownership::watch(experiment, program),
                false => Ok(()),
            }
        })
    }
}
