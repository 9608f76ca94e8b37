//! Runs batches of programs, and deals with the few that come back: new ones join the corpus,
//! and faulting ones go to triage.

use std::collections::VecDeque;
use std::time::Duration;

use callsmith_core::fault::Kind;
use callsmith_core::{Error, Result};
use callsmith_model::Strictness;
use callsmith_program::{Channel, Program};
use callsmith_worker::{End, Listen, Mode, Outcome};
use libafl::corpus::CorpusId;
use libafl::fuzzer::ExecuteInputResult;
use rustc_hash::FxHashMap;

use super::effort::Effort;
use super::follow_ups::FollowUps;
use super::fuzzer::{Corpus, Input, Observation, Observers};
use super::queue::Queue;
use super::schedule::{self, Entry};
use super::throttle::Throttle;
use super::watch::Looks;
use crate::executor::{Build, Executor};
use crate::experiment::Experiment;
use crate::generate::Generator;
use crate::hints::Hints;
use crate::triage::Triage;
use crate::world;

/// One mutant in this many is also run under the sanitizers, as is every new program.
const SAMPLED: usize = 128;
const SAMPLED_WHEN_DANGLING: usize = 12;
/// The writing cost of about 24 KiB of bytes, or of 300 values.
const BULKY: u64 = 12_000;
/// What a timeout is charged to the entry that led to it, for each millisecond of the limit.
const COST_OF_A_MILLISECOND: u64 = 1_000_000;

pub struct Search<'a> {
    pub generator: Generator<'a>,
    pub executor: Executor<'a>,
    pub observers: Observers,
    pub triage: Triage,
    /// The [effort](Executor::effort) that has gone into triage.
    pub triage_effort: u64,
    /// The executions when a program last reached a new edge, or made a comparison equal.
    pub last_progress: u64,
    pub hints: Hints,
    pub queue: Queue,
    pub effort: Effort,
    pub throttle: Throttle,
    pub looks: Looks,
    pub follow_ups: FollowUps,
    /// Programs to try next: those that a new rule has changed, or a new channel suggests.
    pub pending: Vec<Program>,
    /// The programs that wait for the sanitizers, with their place in the corpus.
    pub unchecked: Vec<(Option<CorpusId>, Program)>,
    /// The programs that reached new edges since the front end last asked.
    pub new_coverage: Vec<Program>,
    /// Programs that a comparison suggested, and that ran out of time.
    pub slow_hints: VecDeque<Program>,
    /// The programs that comparisons asked for, if the front end wants them.
    pub aimed: Option<Vec<Program>>,
    /// The queued programs come from one that leaves a pointer to a freed block.
    pub suspects_dangling: bool,
    /// The queued programs come from comparisons.
    pub tries_hints: bool,
    /// An error of ours, while LibAFL's loop unwinds.
    pub failure: Option<Error>,
    outcomes: Vec<Outcome>,
}

/// What a batch did for the entry that it came from.
#[derive(Clone, Copy, Default)]
pub struct Yield {
    pub ran: usize,
    /// A program reached a new edge, or made a comparison equal.
    pub progress: bool,
    /// The work of the programs that hung.
    pub penalty: u64,
}

impl std::ops::AddAssign for Yield {
    fn add_assign(&mut self, other: Self) {
        self.ran += other.ran;
        self.progress |= other.progress;
        self.penalty += other.penalty;
    }
}

impl<'a> Search<'a> {
    pub fn new(generator: Generator<'a>, executor: Executor<'a>) -> Self {
        Self {
            throttle: Throttle::new(generator.api.functions.len(), !generator.policy.exhaustive),
            generator,
            executor,
            observers: Default::default(),
            triage: Triage::default(),
            triage_effort: 0,
            last_progress: 0,
            hints: Hints::default(),
            queue: Queue::default(),
            effort: Effort::default(),
            looks: Looks::default(),
            follow_ups: FollowUps::default(),
            pending: Vec::new(),
            unchecked: Vec::new(),
            new_coverage: Vec::new(),
            slow_hints: VecDeque::new(),
            aimed: None,
            suspects_dangling: false,
            tries_hints: false,
            failure: None,
            outcomes: Vec::new(),
        }
    }

    /// Does `work` on the fast build, with only the facts whose breach is misuse in force.
    pub fn experiment<T>(
        &mut self,
        work: impl FnOnce(&mut Experiment<'_, 'a>, &mut Triage) -> T,
    ) -> T {
        let time_limit = self.generator.policy.time_limit;
        self.generator
            .with_strictness(Strictness::Firm, |generator| {
                work(
                    &mut Experiment::new(generator, &mut self.executor, Build::Fast, time_limit),
                    &mut self.triage,
                )
            })
    }

    /// Runs programs that did not come from mutation.
    pub fn try_programs(
        &mut self,
        corpus: &mut Corpus<'_>,
        mut programs: Vec<Program>,
    ) -> Result<()> {
        let policy = self.generator.policy;
        let listen = if policy.exhaustive {
            Listen::Distance
        } else {
            Listen::No
        };
        programs.reverse();
        while !programs.is_empty() {
            self.begin_batch();
            while programs.pop().is_some_and(|program| self.enqueue(program)) {}
            let ran = self.run_batch(corpus, listen, policy.time_limit)?.ran;
            programs.extend(self.queue.programs(ran..self.queue.len()).rev());
        }
        Ok(())
    }

    /// The same, for programs that may break the learned rules.
    pub fn try_relaxed(&mut self, corpus: &mut Corpus<'_>, programs: Vec<Program>) -> Result<()> {
        self.generator.strictness = Strictness::Relaxed;
        let tried = self.try_programs(corpus, programs);
        self.generator.strictness = Strictness::All;
        tried
    }

    pub fn run_batch(
        &mut self,
        corpus: &mut Corpus<'_>,
        listen: Listen,
        time_limit: Duration,
    ) -> Result<Yield> {
        let (mut outcomes, queue) = (
            std::mem::take(&mut self.outcomes),
            std::mem::take(&mut self.queue),
        );
        let mode = Mode {
            search: true,
            listen,
            ..Mode::plain(time_limit)
        };
        let ran = self.executor.run_queued(Build::Fast, mode, &mut outcomes)?;
        let mut found = Yield {
            ran,
            ..Yield::default()
        };
        let (policy, is_relaxed) = (
            self.generator.policy,
            self.generator.strictness == Strictness::Relaxed,
        );
        // A comparison's last gain in the batch is its best.
        let gains = outcomes
            .iter()
            .flat_map(|outcome| outcome.gains.iter().map(|&gain| (gain, outcome.index)));
        let closest: FxHashMap<u32, u32> = gains.collect();
        let sampled = if self.suspects_dangling {
            SAMPLED_WHEN_DANGLING
        } else {
            SAMPLED
        };
        let is_quiet = |index: &usize| {
            outcomes
                .binary_search_by_key(index, |outcome| outcome.index as usize)
                .is_err()
        };
        let sample = (self.generator.rng.below(sampled)..ran)
            .step_by(sampled)
            .filter(is_quiet);
        let sample = sample.map(|index| queue.get(index).into_owned());
        let sample: Vec<_> = sample
            .filter(|program| !is_relaxed || self.can_be_judged(program))
            .collect();
        self.unchecked
            .extend(sample.into_iter().map(|program| (None, program)));
        for mut outcome in outcomes.drain(..) {
            let (program, index) = (
                queue.get(outcome.index as usize).into_owned(),
                outcome.index,
            );
            outcome.gains.retain(|gain| closest[gain] == index);
            // A value that meets a bound exactly is where an off-by-one shows, to the sanitizers.
            if self.tries_hints && !policy.exhaustive && !outcome.dangles() {
                if outcome.is_more_often_equal() && outcome.crash().is_none() && !is_relaxed {
                    self.unchecked.push((None, program.clone()));
                }
                outcome.gains.clear();
            }
            if let Some(crash) = outcome.crash() {
                if let Some(call) = program.calls.get(usize::from(crash.call)) {
                    self.throttle.note(call.function, crash);
                }
                if crash.kind == Kind::Timeout {
                    found.penalty += time_limit.as_millis() as u64 * COST_OF_A_MILLISECOND;
                }
            }
            found.progress |= self.evaluate(corpus, program, outcome, time_limit)?;
        }
        if found.progress {
            self.last_progress = self.executor.executions;
        }
        (self.outcomes, self.queue) = (outcomes, queue);
        self.triage_solutions(corpus)?;
        Ok(found)
    }

    /// Has the objective and the feedback look at a program that the worker reported. Returns
    /// whether it is progress.
    fn evaluate(
        &mut self,
        corpus: &mut Corpus<'_>,
        program: Program,
        outcome: Outcome,
        time_limit: Duration,
    ) -> Result<bool> {
        let policy = self.generator.policy;
        let is_fit = match &outcome.end {
            End::Crashed(crash) => crash.kind == Kind::Abort,
            End::Invalid => false,
            End::Returned | End::Exited { .. } => true,
        };
        let is_closer = is_fit && policy.exhaustive && outcome.is_more_often_equal();
        let is_known = |channel: &Channel| self.generator.channels.contains(channel);
        let entry = is_fit.then(|| Entry {
            is_relaxed: self.generator.strictness == Strictness::Relaxed,
            is_refused: policy.weighs_choices
                && outcome.crash().is_some_and(|crash| crash.asserted),
            is_slow: time_limit > policy.time_limit,
            is_bulky: !policy.exhaustive && schedule::writing_cost(&program) > BULKY,
            ..Entry::default()
        });
        self.observers.0 = Observation {
            opens_channel: !world::consulted(&outcome).all(|channel| is_known(&channel)),
            faults: self.crash_of(&program, &outcome, Build::Fast, time_limit),
            entry,
            outcome,
        };
        let input = Input(program);
        match corpus.evaluate(&input, &self.observers)? {
            ExecuteInputResult::Corpus => return Ok(self.admit(corpus, input.0)? || is_closer),
            ExecuteInputResult::None if is_fit => self.see(corpus)?,
            wanted => drop(corpus.add(&input, &self.observers, &wanted)?),
        }
        Ok(is_closer)
    }
}
