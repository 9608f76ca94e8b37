//! Takes a new program into the corpus, trimmed to what its new edges need.

use callsmith_core::Result;
use callsmith_model::Strictness;
use callsmith_program::{Channel, Program};
use callsmith_worker::{Mode, Outcome};
use libafl::fuzzer::ExecuteInputResult;

use super::fuzzer::{Corpus, Input, Observation, novelty};
use super::schedule::{self, Urgency};
use super::search::Search;
use crate::edit::remove_call;
use crate::executor::Build;
use crate::minimise::{Minimiser, Reach};
use crate::world;

/// Early in an exhaustive search, a program is watched even if it reaches no new edge.
const WATCHED_EXECUTIONS: u64 = 4096;
const TRIM_ATTEMPTS: usize = 24;
/// A program that only runs an edge a new number of times gets few turns, and is worth less care.
const TRIM_ATTEMPTS_FOR_A_COUNT: usize = 4;

impl Search<'_> {
    /// Notes what the observed run reached, and has the worker stop reporting it.
    pub fn see(&mut self, corpus: &mut Corpus<'_>) -> Result<()> {
        novelty(corpus.state).see(&self.observers.0.outcome);
        (self.executor.worker(Build::Fast)?).mark_seen(&self.observers.0.outcome);
        Ok(())
    }

    /// Trims the observed program, and adds it to the corpus. Returns whether it reached a new edge.
    pub fn admit(&mut self, corpus: &mut Corpus<'_>, mut program: Program) -> Result<bool> {
        let Observation {
            mut outcome, entry, ..
        } = std::mem::take(&mut self.observers.0);
        let (policy, mut entry) = (self.generator.policy, entry.unwrap_or_default());
        let new: Vec<(u32, u8)> = novelty(corpus.state).unseen(&outcome).collect();
        let known = self.generator.channels.clone();
        let channels: Vec<Channel> = world::consulted(&outcome)
            .filter(|channel| !known.contains(channel))
            .collect();
        self.generator.channels.extend(&channels);
        let mut ran = program.clone();
        for position in (0..program.calls.len())
            .rev()
            .filter(|&position| !outcome.ran(position))
        {
            remove_call(self.generator.api, &mut ran, position);
        }
        if self.generator.is_whole(&ran) {
            program = ran;
        }
        // Trimming keeps edges, and could lose a comparison that came closer.
        if !new.is_empty() && (outcome.gains.is_empty() || !policy.exhaustive) && !entry.is_slow {
            let has_edge = (new.iter()).any(|&(edge, _)| !novelty(corpus.state).has_reached(edge));
            let attempts = if has_edge || policy.exhaustive {
                TRIM_ATTEMPTS
            } else {
                TRIM_ATTEMPTS_FOR_A_COUNT
            };
            self.trim(&mut program, &mut outcome, &new, entry.is_relaxed, attempts)?;
        }
        entry.is_relaxed &=
            !callsmith_model::is_valid(&self.generator.model, &program, Strictness::All);
        let dangles = outcome.dangles();
        entry.dangles = dangles;
        (entry.cost, entry.writing) = (
            schedule::cost(&program, &outcome),
            schedule::writing_cost(&program),
        );
        entry.urgency = match policy.exhaustive {
            true if outcome.gains.is_empty() || outcome.is_more_often_equal() => Urgency::Next,
            true => Urgency::AfterOthers,
            false => Urgency::InTurn,
        };
        let is_checked = outcome.crash().is_none() && (!entry.is_relaxed || policy.weighs_choices);
        (self.observers.0.outcome, self.observers.0.entry) = (outcome, Some(entry));
        self.see(corpus)?;
        let id = corpus.add(
            &Input(program.clone()),
            &self.observers,
            &ExecuteInputResult::Corpus,
        )?;
        let has_new_edge = id
            .and_then(|id| corpus.entry(id))
            .is_some_and(|entry| entry.has_new_edge);
        self.unchecked
            .extend(is_checked.then(|| (id, program.clone())));
        for channel in channels {
            let random = self
                .generator
                .sampler
                .random_bytes(16, channel != Channel::Random);
            let contents = std::iter::once(random).chain(world::guesses(channel).iter().cloned());
            self.pending
                .extend(contents.map(|bytes| program.with_channel(channel, bytes)));
        }
        if has_new_edge || policy.exhaustive && self.executor.executions < WATCHED_EXECUTIONS {
            self.watch(&program)?;
        }
        if dangles && policy.reads_languages {
            self.follow_dangling(&program);
        }
        self.new_coverage.extend(has_new_edge.then_some(program));
        Ok(has_new_edge)
    }

    /// Drops the calls and bytes that the new edges do not need.
    fn trim(
        &mut self,
        program: &mut Program,
        outcome: &mut Outcome,
        new: &[(u32, u8)],
        is_relaxed: bool,
        attempts: usize,
    ) -> Result<()> {
        let (policy, entry) = (self.generator.policy, self.generator.entry);
        let mode = Mode {
            edges: true,
            ..Mode::plain(policy.time_limit)
        };
        let mut keeps = |variant: &Program| {
            if entry.is_some_and(|entry| {
                variant
                    .calls
                    .last()
                    .is_none_or(|last| last.function != entry)
            }) {
                return Ok(false);
            }
            let tried = self.executor.run(Build::Fast, variant, mode)?.outcome;
            let kept = tried.crash().map(|crash| crash.kind)
                == outcome.crash().map(|crash| crash.kind)
                && tried.skipped == 0
                && new
                    .iter()
                    .all(|edge| tried.edges.binary_search(edge).is_ok());
            if kept {
                (outcome.edges, outcome.work, outcome.end) = (tried.edges, tried.work, tried.end);
            }
            Ok(kept)
        };
        self.generator
            .with_strictness(Strictness::All, |generator| {
                // A program that need not break a rule for its edges should not.
                let mut valid = program.clone();
                if is_relaxed {
                    crate::repair::program(generator, &mut valid);
                    match valid == *program || keeps(&valid)? {
                        true => *program = valid,
                        false => generator.strictness = Strictness::Relaxed,
                    }
                }
                let budget = attempts + program.calls.len();
                let mut minimiser = Minimiser {
                    generator,
                    keeps: &mut keeps,
                    budget,
                    reach: Reach::Cautious,
                };
                minimiser.objects(program)?;
                minimiser.calls(program)?;
                minimiser.buffers(program, policy.finest_trim)
            })
    }
}
