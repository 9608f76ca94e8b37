//! One campaign on one core, advanced a batch at a time by its front end.

mod admission;
mod aimed;
mod cmplog;
mod effort;
mod faults;
mod follow_ups;
mod fuzzer;
mod mutation;
mod novelty;
mod objective;
mod outputs;
mod queue;
mod saved;
mod schedule;
mod search;
mod stages;
mod throttle;
mod upkeep;
mod watch;

use callsmith_api::contract::Clause;
use callsmith_api::model::FunctionId;
use callsmith_core::{Error, Result};
use callsmith_model::{Learned, buffer};
use callsmith_program::Program;

use crate::discovery::Discovery;
use crate::executor::{Build, Executor};
use crate::generate::Generator;
use crate::learn;
use crate::minimise::{Minimiser, Reach};
use crate::plan::Plan;
use fuzzer::{Corpus, Fuzzer, State};
use search::Search;

/// How many programs are generated at a time, and how seldom once there is a corpus.
const GENERATED: usize = 12;
const GENERATING_ODDS: usize = 24;
/// The executions between two runs of the sanitizers: few at first, then enough to batch well.
const CHECK_INTERVAL: std::ops::RangeInclusive<u64> = 600..=30_000;
/// A larger corpus is held to a new rule entry by entry, as each comes up.
const SWEPT_AT_ONCE: usize = 128;
/// The executions without progress after which a test first starts again.
const FIRST_STALL: u64 = 100_000;
/// How many programs that ran out of time may wait for the longer limit.
const MOST_WAITING: usize = 16;
/// How many hangs are waited for at the end of a run, each in another function.
const LAST_HANGS: usize = 3;

pub struct Campaign<'a> {
    search: Search<'a>,
    fuzzer: Fuzzer,
    state: State,
    /// The functions that have not had a program of their own yet.
    untried: Vec<FunctionId>,
    /// The revision of the facts that the whole corpus was last held to.
    swept: u32,
    next_check: u64,
    next_patience: u64,
    longest_stall: u64,
}

/// What a campaign has found since it was last asked.
#[derive(Default)]
pub struct News {
    pub discoveries: Vec<Discovery>,
    /// The programs that reached an edge which none had before.
    pub programs: Vec<Program>,
}

impl<'a> Campaign<'a> {
    /// `executor` must be new, or have been told to [forget](Executor::forget).
    pub fn new(mut executor: Executor<'a>, plan: &Plan<'a>) -> Result<Self> {
        let (target, policy) = (executor.target, plan.policy);
        let worker = executor.worker(Build::Fast)?;
        let generator = Generator::new(target, plan, |function| worker.defines(function.0));
        let (fuzzer, state) = fuzzer::new(plan.seed, worker.edges())?;
        if let Some(entry) = plan
            .entry
            .filter(|entry| !generator.callable.contains(entry))
        {
            let function = &target.api[entry];
            let message = format!(
                "`{}` is declared, but the library does not define it",
                function.name
            );
            return Err(Error::input_at(&function.file, function.line, 0, message));
        } else if generator.callable.is_empty() {
            return Err(Error::input(
                "the library defines none of the functions to call",
            ));
        }
        executor.asserts.clone_from(&generator.model.facts.asserts);
        let untried = match plan.entry {
            Some(entry) => vec![entry],
            None => generator.callable.iter().rev().copied().collect(),
        };
        let mut search = Search::new(generator, executor);
        search.experiment(|experiment, _| {
            learn::lengths::tabulate(experiment)?;
            if policy.reads_header {
                learn::lengths::guess(experiment);
            }
            if policy.learns_ownership {
                learn::set_up::survey(experiment)?;
                learn::defaults::survey(experiment)?;
            }
            Ok::<_, Error>(())
        })?;
        Ok(Self {
            search,
            fuzzer,
            state,
            untried,
            swept: 0,
            next_check: policy.first_check,
            next_patience: policy.first_patience,
            longest_stall: FIRST_STALL,
        })
    }

    fn parts(&mut self) -> (&mut Search<'a>, Corpus<'_>) {
        (
            &mut self.search,
            Corpus {
                fuzzer: &mut self.fuzzer,
                state: &mut self.state,
            },
        )
    }

    /// Does about a millisecond of work, or what one fault takes to judge.
    pub fn step(&mut self) -> Result<()> {
        let (executions, revision) = (self.executions(), self.revision());
        let (search, mut corpus) = (
            &mut self.search,
            Corpus {
                fuzzer: &mut self.fuzzer,
                state: &mut self.state,
            },
        );
        if !search.pending.is_empty() {
            let programs = std::mem::take(&mut search.pending);
            // A program that crashed before may now get far enough to show more.
            programs
                .iter()
                .try_for_each(|program| search.watch(program))?;
            search.try_programs(&mut corpus, programs)
        } else if !search.follow_ups.bare.is_empty() {
            let programs = std::mem::take(&mut search.follow_ups.bare);
            search.try_relaxed(&mut corpus, programs)
        } else if self.swept != revision && corpus.schedule().ids().len() <= SWEPT_AT_ONCE {
            self.swept = revision;
            let ids = corpus.schedule().ids().to_vec();
            ids.into_iter()
                .try_for_each(|id| search.revalidate(&mut corpus, id).map(drop))
        } else if executions >= self.next_check && self.untried.is_empty() {
            self.next_check =
                executions + (executions / 4).clamp(*CHECK_INTERVAL.start(), *CHECK_INTERVAL.end());
            search.check(&mut corpus)
        } else if executions >= self.next_patience
            && let Some(program) =
                (search.slow_hints.pop_front()).or_else(|| search.triage.slow.pop())
        {
            self.wait_for(program).map(drop)
        } else if search.generator.entry.is_some()
            && executions > search.last_progress + self.longest_stall
        {
            self.start_again()
        } else if !self.untried.is_empty()
            || corpus.schedule().ids().is_empty()
            || search.generator.rng.one_in(GENERATING_ODDS)
        {
            self.generate()
        } else if let Some(id) = search.due_for_sweep() {
            search.work_on(&mut corpus, id, Search::sweep).map(drop)
        } else {
            stages::fuzz_one(search, corpus)
        }
    }

    /// Drops the corpus, and keeps the facts. The programs that came closest may lie in a dead end,
    /// and a small function's corpus is soon built again.
    fn start_again(&mut self) -> Result<()> {
        self.longest_stall += self.longest_stall / 2;
        self.untried.extend(self.search.generator.entry);
        let (search, mut corpus) = self.parts();
        search.last_progress = search.executor.executions;
        fuzzer::novelty(corpus.state).times_won.clear();
        let ids = corpus.schedule().ids().to_vec();
        ids.into_iter()
            .try_for_each(|id| search.release(&mut corpus, id))
    }

    /// Gives a program that ran out of time the longer limit. Returns whether it hung all the same.
    fn wait_for(&mut self, program: Program) -> Result<bool> {
        let (search, corpus) = self.parts();
        search.triage.slow.truncate(MOST_WAITING);
        search.slow_hints.truncate(MOST_WAITING);
        if !search.can_be_judged(&program) {
            return Ok(false);
        }
        let has_hung = stages::wait_for(search, corpus, program)?;
        // A real hang takes all of the limit, so waits grow ever rarer.
        self.next_patience += self.next_patience / if has_hung { 1 } else { 8 };
        self.next_patience = self.next_patience.max(self.executions() / 2);
        Ok(has_hung)
    }

    fn generate(&mut self) -> Result<()> {
        let untried = self.untried.pop();
        let (search, mut corpus) = self.parts();
        let generator = &mut search.generator;
        let count = if generator.policy.exhaustive || untried.is_some() {
            GENERATED
        } else {
            8 * GENERATED
        };
        let program = |_| {
            let function =
                (untried.or(generator.entry)).unwrap_or_else(|| generator.any_function());
            generator.program(function)
        };
        let mut programs: Vec<Program> = (0..count).map(program).collect();
        let fullest = (programs.iter().filter(|_| untried.is_some()))
            .max_by_key(|program| buffer::of_bytes(generator.api, program).len());
        let seeded = fullest.map(|program| generator.seeded(program));
        programs.extend(seeded.unwrap_or_default());
        search.try_programs(&mut corpus, programs)
    }

    /// Runs programs from elsewhere, a saved corpus or another job, and keeps those that are new.
    pub fn import(&mut self, programs: Vec<Program>) -> Result<()> {
        let programs = (programs.into_iter())
            .filter_map(|program| self.repaired(program))
            .collect();
        let (search, mut corpus) = self.parts();
        let known = search.new_coverage.len();
        // They may have been found by breaking a tentative rule.
        let tried = search.try_relaxed(&mut corpus, programs);
        search.new_coverage.truncate(known);
        tried
    }

    /// Takes on a rule that was learned elsewhere.
    pub fn adopt(&mut self, learned: Learned) {
        let generator = &mut self.search.generator;
        generator.model.facts.learn(generator.api, learned);
    }

    /// Drops a learned rule that another job has dropped.
    pub fn withdraw(&mut self, clause: &Clause) {
        let generator = &mut self.search.generator;
        generator
            .model
            .facts
            .forget(generator.api, |known| known == clause);
    }

    /// Runs under the sanitizers all that still waits for them. Call it before a verdict of "clean".
    pub fn settle(&mut self) -> Result<()> {
        self.search.experiment(|experiment, triage| {
            for program in learn::null::reopen_destructors(experiment)? {
                if let Some(crash) = experiment.run(&program)?.outcome.crash() {
                    triage.crash(experiment, &program, crash)?;
                }
            }
            Ok::<_, Error>(())
        })?;
        let mut hanging = Vec::new();
        while !self.search.generator.policy.exhaustive
            && hanging.len() < LAST_HANGS
            && let Some(program) = self.search.triage.slow.pop()
        {
            let function = program.calls.last().map(|call| call.function);
            if !hanging.contains(&function) && self.wait_for(program)? {
                hanging.push(function);
            }
        }
        let (search, mut corpus) = self.parts();
        search.check(&mut corpus)
    }

    pub fn news(&mut self) -> News {
        News {
            discoveries: std::mem::take(self.search.triage.discoveries()),
            programs: std::mem::take(&mut self.search.new_coverage),
        }
    }

    /// The rules that hold so far. A later experiment may replace one.
    pub fn learned(&self) -> &[Learned] {
        &self.search.generator.model.facts.learned
    }

    /// Changes whenever [`Campaign::learned`] does.
    pub fn revision(&self) -> u32 {
        self.search.generator.model.facts.revision
    }

    pub fn executions(&self) -> u64 {
        self.search.executor.executions
    }

    /// The edges reached, and all that there are.
    pub fn edges(&mut self) -> Result<(usize, usize)> {
        Ok(fuzzer::novelty(&mut self.state).edges())
    }

    /// For a front end's own runs, between steps.
    pub fn executor(&mut self) -> &mut Executor<'a> {
        &mut self.search.executor
    }

    /// Makes `program` as small as it can be while `keeps` holds, and within the written rules.
    /// Pointers may become NULL and arrays shorter, so `keeps` must refuse a program that faults anew.
    pub fn minimise(
        &mut self,
        program: &mut Program,
        attempts: usize,
        mut keeps: impl FnMut(&mut Executor<'a>, &Program) -> Result<bool>,
    ) -> Result<()> {
        let Search {
            generator,
            executor,
            ..
        } = &mut self.search;
        let keeps = &mut |variant: &Program| keeps(executor, variant);
        Minimiser {
            generator,
            keeps,
            budget: attempts,
            reach: Reach::Bold,
        }
        .all(program)
    }

    /// Programs like those that the search is trying: one in `step` of the latest batch.
    pub fn latest(&self, step: usize) -> impl Iterator<Item = Program> {
        let queue = &self.search.queue;
        (0..queue.len())
            .step_by(step)
            .map(|index| queue.get(index).into_owned())
    }

    pub fn into_executor(self) -> Executor<'a> {
        self.search.executor
    }
}
