//! Finds the flag that turns off the check by which the library would reject a program's data.

use callsmith_api::contract::{self, Constraint, Reason};
use callsmith_core::Result;
use callsmith_model::{names, path};
use callsmith_program::{Origin, Program};

use super::doubt::{Chosen, Doubt};
use super::numbers::{MOST_FLAGS, Number};
use crate::edit::with_value;
use crate::executor::Build;
use crate::experiment::{Experiment, edges_only_in};
use crate::verdict::Verdict;

/// The most edges that a flag adds by going round a check.
const EDGES_OF_A_DETOUR: usize = 4;

impl Number<'_> {
    /// Without such a flag the library rejects the same data, by code that the flag goes round, or
    /// does not look at it at all.
    pub fn turns_off_check(&self, experiment: &mut Experiment<'_, '_>) -> Result<Option<Verdict>> {
        let (api, Chosen { call, path, .. }) = (experiment.api, self.chosen);
        let bits = self.value & ((1 << path.width(api)) - 1);
        let flags = (0..64)
            .map(|bit| 1i128 << bit)
            .filter(|flag| bits & flag != 0);
        for flag in flags.filter(|_| bits.count_ones() <= MOST_FLAGS) {
            let constraint = Constraint::Without(flag as i64);
            let without = self.with(experiment, self.inquiry.program, self.value & !flag);
            let allowed = contract::Choice::Flag(path.place(), flag as i64);
            if experiment.facts().allows(call.function, &allowed)
                || experiment.recurs(&without, self.inquiry.symptom)?
            {
                continue;
            }
            let effect = if self.trusts_workspace(experiment, &without)? {
                "the call ignores what its writable array holds"
            } else if (experiment.facts()).has(call.function, path, |known| *known == constraint)
                || self.skips_rejection(experiment, flag, &without)?
            {
                "the library rejects the same data"
            } else {
                continue;
            };
            let name =
                names::constant(api, call, path, flag as i64).unwrap_or(format!("{flag:#x}"));
            let finding = format!("holds `{name}`, without which {effect}");
            let doubt = Doubt(
                Reason::CheckOff,
                &finding,
                &format!("hold `{name}` when the data is invalid"),
            );
            return Ok(Some(doubt.steering(experiment, self.chosen, constraint)));
        }
        Ok(None)
    }

    /// Whether the fault needs the numbers in an array that the call may write to, and that it does
    /// not read `without` the flag. They are then state from an earlier call, and no input.
    fn trusts_workspace(
        &self,
        experiment: &mut Experiment<'_, '_>,
        without: &Program,
    ) -> Result<bool> {
        let (api, Chosen { position, call, .. }) = (experiment.api, self.chosen);
        for (path, value) in path::all(api, call) {
            let is_wide = path
                .element(api, value)
                .is_some_and(|it| api.is_integer(it) && api[it].size > 1);
            let mut cleared = value.clone();
            let bytes =
                path::bytes_mut(&mut cleared).filter(|_| is_wide && !path.is_read_only(api));
            let Some(bytes) =
                bytes.filter(|_| experiment.facts().measure(call.function, &path).is_some())
            else {
                continue;
            };
            bytes.fill(0);
            let [flagged, plain] = [self.inquiry.program, without]
                .map(|program| with_value(program, position, &path, cleared.clone()));
            if !experiment.recurs(&flagged, self.inquiry.symptom)?
                && experiment.run(without)?.outcome.edges == experiment.run(&plain)?.outcome.edges
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn skips_rejection(
        &self,
        experiment: &mut Experiment<'_, '_>,
        flag: i128,
        without: &Program,
    ) -> Result<bool> {
        let Some(passing) = self
            .inquiry
            .data
            .as_ref()
            .map(|data| &data.passing)
            .filter(|passing| passing.calls.len() == without.calls.len())
        else {
            return Ok(false);
        };
        let fast = &mut experiment.on(Build::Fast);
        let checked = self.with(fast, passing, self.value & !flag);
        let ((flagged, unchecked), (checked, accepted), (_, rejected)) = (
            fast.trace(passing)?,
            fast.trace(&checked)?,
            fast.trace(without)?,
        );
        let is_rejected = (self.chosen.position..without.calls.len()).any(|position| {
            let is_null =
                |trace: &callsmith_model::Trace| trace.pointer(position, Origin::Result).is_none();
            let has_failed = rejected
                .status(position)
                .zip(accepted.status(position))
                .is_some_and(|(one, other)| one != other);
            has_failed || is_null(&rejected) && !is_null(&accepted)
        });
        // A number that is refused whatever the data, such as a size of 0, turns no check on.
        let is_accepted =
            accepted.status(self.chosen.position) == unchecked.status(self.chosen.position);
        let (added, skipped) = (
            edges_only_in(&flagged, &checked),
            edges_only_in(&checked, &flagged),
        );
        Ok(is_rejected && is_accepted && added < skipped && added <= EDGES_OF_A_DETOUR)
    }
}
