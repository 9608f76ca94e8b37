//! The stage that logs a program's comparisons, and tries the other side of each.

use std::ops::ControlFlow;
use std::time::Duration;

use callsmith_core::Result;
use callsmith_core::report::Class;
use callsmith_model::{Strictness, buffer};
use callsmith_program::Program;
use callsmith_worker::{Listen, Mode, Operands};
use libafl::corpus::CorpusId;

use super::effort::Way;
use super::fuzzer::Corpus;
use super::mutation::PHASE;
use super::queue::Refill;
use super::schedule::Entry;
use super::search::{Search, Yield};
use crate::edit::strained;
use crate::executor::Build;
use crate::generate::Generator;
use crate::hints::{self, Cell, Change, Probes};

/// The most work that the candidates from one trace may take.
const TRACE_COST: u64 = 2_000_000;
/// Up to this many comparisons, any program is cheap enough to listen to its variants.
const LIGHT_TRACE: u64 = 400;
/// A program that has been traced is traced again in one turn of this many.
const RETRACING_ODDS: usize = 64;
/// A [sweep](hints::sweep) takes a thousand programs, which only the first finds are worth, and
/// only once the cheaper ways have found nothing for a while.
const EXECUTIONS_WITH_SWEEPS: u64 = 50_000;
const STALL_BEFORE_SWEEPS: u64 = 20_000;

/// A program whose comparisons are being worked on.
struct Traced<'t> {
    program: &'t Program,
    cells: Vec<Cell>,
    listen: Listen,
    time_limit: Duration,
}

impl Search<'_> {
    pub fn cmplog(&mut self, corpus: &mut Corpus<'_>, id: CorpusId) -> Result<ControlFlow<()>> {
        let is_due = corpus.entry(id).is_some_and(|mut entry| {
            let is_due = (!entry.is_traced || self.generator.rng.one_in(RETRACING_ODDS))
                && (self.generator.policy.exhaustive
                    || self.effort.allows_cmplog(entry.has_new_edge));
            entry.is_traced |= is_due;
            is_due
        });
        match is_due {
            true => self.work_on(corpus, id, |search, corpus, program, entry| {
                search.trace(corpus, id, program, entry)
            }),
            false => Ok(ControlFlow::Continue(())),
        }
    }

    fn trace(
        &mut self,
        corpus: &mut Corpus<'_>,
        id: CorpusId,
        program: &Program,
        entry: &Entry,
    ) -> Result<(Way, u64, Yield)> {
        let policy = self.generator.policy;
        let time_limit = if entry.is_slow {
            policy.patience
        } else {
            policy.time_limit
        };
        let mode = Mode {
            listen: Listen::Operands,
            ..Mode::plain(time_limit * 2)
        };
        let trace = self.executor.run(Build::Fast, program, mode)?.outcome;
        let each = corpus.entry(id).map_or(1, |mut entry| {
            entry.cost = entry.cost.max(4 * trace.work.min(1 << 24));
            entry.whole_cost()
        });
        let most = (TRACE_COST / each).max(48) as usize;
        let traced = Traced {
            program,
            cells: hints::cells(&self.generator, program),
            listen: if policy.exhaustive || trace.work < LIGHT_TRACE {
                Listen::Distance
            } else {
                Listen::No
            },
            time_limit,
        };
        let open = self.hints.choose(&mut self.generator, &trace.comparisons);
        let changes = (self.hints).substitutions(&mut self.generator, &traced.cells, &open, most);
        let mut found = self.try_changes(corpus, &traced, &changes)?;
        if policy.exhaustive
            && entry.has_new_edge
            && self.generator.strictness == Strictness::All
            && !entry.is_slow
            && !self.has_new_bug()
        {
            let strained = strained(&mut self.generator, program);
            self.try_programs(corpus, strained)?;
        }
        let is_open = (open.iter()).any(
            |comparison| !matches!(comparison.operands, Operands::Integers { a, b, .. } if a == b),
        );
        if is_open
            && !found.progress
            && !entry.is_slow
            && trace.comparisons.len() < policy.longest_probed_trace
        {
            let probes = Probes::of(&traced.cells);
            let apply = |change| hints::apply(&mut self.generator, program, &traced.cells, change);
            let probed: Vec<Program> = probes.changes.iter().map(apply).collect();
            let traces =
                (self.executor).run_all(Build::Fast, &probed, Mode { time_limit, ..mode })?;
            let solutions = probes.solutions(
                &traced.cells,
                &open,
                traces.iter().map(|trace| &trace.comparisons[..]),
            );
            found += self.try_changes(corpus, &traced, &solutions[..solutions.len().min(most)])?;
            // A traced run costs about as much as four others.
            found.ran += 4 * probed.len();
        }
        if !is_open
            && !policy.exhaustive
            && entry.has_new_edge
            && self.executor.executions < EXECUTIONS_WITH_SWEEPS
            && !self.follow_ups.unswept.contains(&id)
        {
            self.follow_ups.unswept.push(id);
        }
        Ok((Way::Cmplog, each, found))
    }

    /// The entry that is next to be swept, if the search has stalled.
    pub fn due_for_sweep(&mut self) -> Option<CorpusId> {
        let has_stalled = self.executor.executions > self.last_progress + STALL_BEFORE_SWEEPS;
        self.follow_ups.unswept.pop_if(|_| has_stalled)
    }

    pub fn sweep(
        &mut self,
        corpus: &mut Corpus<'_>,
        program: &Program,
        entry: &Entry,
    ) -> Result<(Way, u64, Yield)> {
        let traced = Traced {
            program,
            cells: hints::cells(&self.generator, program),
            listen: Listen::No,
            time_limit: self.generator.policy.time_limit,
        };
        let (mut changes, each) = (hints::sweep(&traced.cells), entry.whole_cost());
        changes.truncate((TRACE_COST / each.max(1)) as usize);
        let found = self.try_changes(corpus, &traced, &changes)?;
        Ok((Way::Cmplog, each, found))
    }

    /// Whether a test has found a bug that its front end has not seen, and may be done.
    fn has_new_bug(&mut self) -> bool {
        self.generator.policy.exhaustive
            && (self.triage.discoveries().iter()).any(|found| found.class == Class::Bug)
    }

    fn try_changes(
        &mut self,
        corpus: &mut Corpus<'_>,
        traced: &Traced<'_>,
        changes: &[Change],
    ) -> Result<Yield> {
        let Traced {
            program,
            cells,
            listen,
            time_limit,
        } = traced;
        let (mut found, mut next, mut timeouts) = (Yield::default(), 0, 0);
        let is_free = |cell: &Cell| buffer::is_free(&self.generator.model, program, &cell.at);
        let is_free: Vec<bool> = cells.iter().map(is_free).collect();
        while next < changes.len() && timeouts < 3 && !self.has_new_bug() {
            self.begin_batch();
            for change in &changes[next..] {
                next += 1;
                let apply =
                    |generator: &mut Generator<'_>| hints::apply(generator, program, cells, change);
                let has_room = if is_free[change.cell] {
                    let refill = Refill {
                        number: change.cell,
                        buffer: &cells[change.cell].at,
                        contents: &change.contents(cells),
                    };
                    self.enqueue_refilled(&refill, apply)
                } else {
                    let changed = apply(&mut self.generator);
                    self.enqueue(changed)
                };
                if !has_room || self.queue.len() >= 64 && self.executor.executions < 8 * PHASE {
                    break;
                }
            }
            self.tries_hints = true;
            let batch = self.run_batch(corpus, *listen, *time_limit);
            self.tries_hints = false;
            let batch = batch?;
            next -= self.queue.len() - batch.ran;
            if let Some(aimed) = &mut self.aimed {
                aimed.extend(self.queue.programs(0..batch.ran));
            }
            // It was asked for by a comparison, so it is the likeliest to be worth the wait.
            if batch.penalty > 0 && *time_limit < self.generator.policy.patience {
                (self.slow_hints).extend(self.queue.programs(0..batch.ran).next_back());
            }
            timeouts += usize::from(batch.penalty > 0);
            found += batch;
        }
        Ok(found)
    }
}
