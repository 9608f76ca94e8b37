//! What is done with a program of the corpus: it is studied once, and then mutated.

use callsmith_core::Result;
use callsmith_core::report::Class;
use callsmith_program::Program;
use callsmith_worker::{Listen, Mode, Operands};
use libafl::corpus::CorpusId;

use super::effort::Way;
use super::glue::Corpus;
use super::queue::Refill;
use super::search::{Search, Yield};
use crate::author::{Author, Focus};
use crate::hints::{self, Cell, Change, Probes};
use crate::lab::Build;
use crate::learn;
use crate::plan::Style;
use crate::spot;

/// The work of one batch of mutants: enough to make the round trip to the worker negligible.
const BATCH_COST: u64 = 1_000_000;
/// Listening for distance slows every comparison, and switching it on or off rewrites the
/// library's code, so it is done in phases of this many executions: mostly the first few.
const PHASE: u64 = 1 << 12;
/// The most work that the candidates from one trace may take.
const STUDY_COST: u64 = 2_000_000;
/// Up to this many comparisons, a library's program is cheap enough to listen to its variants.
const LIGHT_TRACE: u64 = 400;
const DONORS: usize = 4;

#[derive(Clone, Copy)]
struct Costs {
    /// Of a mutant that only refills a buffer, and of any other.
    run: u64,
    whole: u64,
    is_slow: bool,
}

impl Search<'_> {
    pub fn work_on(&mut self, corpus: &mut Corpus<'_>, id: CorpusId) -> Result<()> {
        let (Some(program), Some(entry)) = (
            self.lawful_program(corpus, id)?,
            corpus.schedule().entry(id),
        ) else {
            return Ok(());
        };
        let costs = Costs {
            run: entry.cost,
            whole: entry.whole_cost(),
            is_slow: entry.slow,
        };
        (self.author.lenient, self.suspects_dangling) = (entry.lenient, entry.dangles);
        let studies = (!entry.studied || self.author.dice.one_in(64))
            && (self.author.style == Style::Case || self.effort.allows_study(entry.pioneer));
        entry.studied |= studies;
        let found = if studies {
            self.study(corpus, id, &program, costs.is_slow)
        } else {
            self.mutate(corpus, &program, costs)
        };
        (self.author.lenient, self.suspects_dangling) = (false, false);
        let found = found?;
        if let Some(entry) = corpus.schedule().entry(id) {
            let work = found.penalty
                + if studies {
                    found.ran as u64 * entry.whole_cost()
                } else {
                    found.work
                };
            self.effort.note(found.way, found.ran, work, found.progress);
            entry.spent += work;
            entry.spent >>= u32::from(found.progress);
        }
        Ok(())
    }

    fn mutate(
        &mut self,
        corpus: &mut Corpus<'_>,
        program: &Program,
        costs: Costs,
    ) -> Result<Yield> {
        let draws = [(); DONORS].map(|()| corpus.schedule().any(self.author.dice.bits()));
        let donors = draws.map(|id| {
            id.and_then(|id| corpus.program(id))
                .unwrap_or_else(|| program.clone())
        });
        self.author.lenient |=
            !self.author.contract.learned.is_empty() && self.author.dice.one_in(16);
        let focus = self.focus(program);
        let is_free = (focus.as_ref()).is_some_and(|focus| self.author.is_free(program, focus));
        let each = if is_free { costs.run } else { costs.whole };
        // Early batches are small, so that a find is built on at once.
        let most = if costs.is_slow {
            4
        } else {
            (self.lab.executions / 8).max(32)
        };
        // The more mutants of one buffer, the more of them share a mould.
        let count = ((BATCH_COST << u32::from(is_free)) / each)
            .clamp(8, 4096)
            .min(most) as usize;
        self.begin_batch();
        match &focus {
            Some(focus) => self.enqueue_focused(program, focus, is_free, &donors, count),
            None => {
                for donor in donors.iter().cycle().take(count) {
                    let mut mutant = program.clone();
                    self.author.mutate(&mut mutant, donor);
                    if !self.enqueue(mutant) {
                        break;
                    }
                }
            }
        }
        let phase = self.lab.executions / PHASE;
        let listens = match self.author.style {
            Style::Case => phase < 8 || phase.is_multiple_of(if phase < 64 { 4 } else { 32 }),
            Style::Library => phase % 64 == 15,
        };
        let listen = if listens {
            Listen::Distance
        } else {
            Listen::No
        };
        let time_limit = if costs.is_slow {
            self.patience
        } else {
            self.time_limit
        };
        let found = self.run_batch(corpus, listen, time_limit)?;
        let way = if focus.is_some() {
            Way::Focus
        } else {
            Way::Whole
        };
        Ok(Yield {
            way,
            work: found.ran as u64 * each,
            ..found
        })
    }

    fn enqueue_focused(
        &mut self,
        program: &Program,
        focus: &Focus,
        is_free: bool,
        donors: &[Program],
        count: usize,
    ) {
        let like = |donor| like_buffer(program, focus, donor);
        let pieces: Vec<&[u8]> = donors.iter().filter_map(like).collect();
        let (original, mut mutant) = (focus.bytes(program).unwrap_or_default(), program.clone());
        for index in 0..count {
            focus.set_bytes(&mut mutant, original);
            let piece = pieces.get(index % pieces.len().max(1)).copied();
            self.author.change_focus(&mut mutant, focus, piece);
            let has_room = match focus.bytes(&mutant).filter(|_| is_free) {
                Some(contents) => {
                    let refill = Refill {
                        buffer: 0,
                        focus,
                        contents,
                    };
                    self.enqueue_refilled(&refill, |author| author.refocused(&mutant, focus))
                }
                None => {
                    let repaired = self.author.refocused(&mutant, focus);
                    self.enqueue(repaired)
                }
            };
            if !has_room {
                break;
            }
        }
    }

    /// For some batches, one buffer to dwell on; mostly one that the library only reads.
    fn focus(&mut self, program: &Program) -> Option<Focus> {
        let is_due = match self.author.style {
            Style::Case => self.author.dice.one_in(2),
            Style::Library => self
                .effort
                .favours_focus(&mut self.author.dice, self.author.callable.len()),
        };
        if !is_due {
            return None;
        }
        let (api, foci) = (self.author.api, self.author.foci(program));
        let is_input = |focus: &&Focus| match focus {
            Focus::Argument { spot, .. } => {
                spot.edited
                    || !matches!(
                        api[spot.ty].kind,
                        callsmith_api::model::TypeKind::Pointer {
                            read_only: false,
                            ..
                        }
                    )
            }
            Focus::World(_) => true,
        };
        let dice = &mut self.author.dice;
        let chosen = [(); 3]
            .map(|()| dice.pick(&foci))
            .into_iter()
            .flatten()
            .find(is_input)
            .or(dice.pick(&foci).filter(|_| dice.one_in(2)));
        chosen.cloned()
    }

    /// Tries the other side of each of the program's comparisons.
    fn study(
        &mut self,
        corpus: &mut Corpus<'_>,
        id: CorpusId,
        program: &Program,
        is_slow: bool,
    ) -> Result<Yield> {
        let time_limit = if is_slow {
            self.patience
        } else {
            self.time_limit * 2
        };
        let mode = Mode {
            listen: Listen::Operands,
            ..Mode::plain(time_limit)
        };
        let trace = self.lab.run(Build::Fast, program, mode)?.outcome;
        let most = corpus.schedule().entry(id).map_or(0, |entry| {
            entry.cost = entry.cost.max(4 * trace.work.min(1 << 24));
            (STUDY_COST / entry.whole_cost()).max(48) as usize
        });
        let listen = if self.author.style == Style::Case || trace.work < LIGHT_TRACE {
            Listen::Distance
        } else {
            Listen::No
        };
        let (cells, open) = (
            hints::cells(&self.author, program),
            self.hints.choose(&mut self.author, &trace.comparisons),
        );
        let changes = self
            .hints
            .substitutions(&mut self.author, &cells, &open, most);
        let mut found = self.try_changes(corpus, program, &cells, &changes, time_limit, listen)?;
        if self.author.style == Style::Case
            && !self.author.lenient
            && !is_slow
            && corpus
                .schedule()
                .entry(id)
                .is_some_and(|entry| entry.pioneer)
            && !self.has_new_bug()
        {
            let strained = self.author.strained(program);
            self.try_programs(corpus, strained)?;
        }
        let is_open = open.iter().any(
            |comparison| !matches!(comparison.operands, Operands::Integers { a, b, .. } if a == b),
        );
        // Probing a long trace costs more than it gains.
        if is_open
            && !found.progress
            && !is_slow
            && trace.comparisons.len()
                < if self.author.style == Style::Case {
                    1024
                } else {
                    256
                }
        {
            let probes = Probes::of(&cells);
            let probed: Vec<Program> = probes
                .changes
                .iter()
                .map(|change| hints::apply(&mut self.author, program, &cells, change))
                .collect();
            let traces = self.lab.run_all(
                Build::Fast,
                &probed,
                Mode {
                    time_limit: self.time_limit,
                    ..mode
                },
            )?;
            let solutions = probes.solutions(
                &cells,
                &open,
                traces.iter().map(|trace| &trace.comparisons[..]),
            );
            let solved = self.try_changes(
                corpus,
                program,
                &cells,
                &solutions[..solutions.len().min(most)],
                time_limit,
                listen,
            )?;
            found = Yield {
                ran: found.ran + solved.ran + 4 * probed.len(),
                penalty: found.penalty + solved.penalty,
                ..solved
            };
        }
        Ok(found)
    }

    /// Learns what can be learned without a crash, unless each call has been watched enough.
    pub fn watch(&mut self, program: &Program) -> Result<()> {
        let is_library = self.author.style == Style::Library;
        if is_library {
            learn::products::watch(&mut self.bench(Build::Fast, self.time_limit), program)?;
        }
        let mut is_due = |function| {
            let looks = self.looks.entry(function).or_default();
            *looks += 1;
            *looks < 8 || looks.is_power_of_two()
        };
        if is_library
            && program
                .calls
                .iter()
                .filter(|call| is_due(call.function))
                .count()
                == 0
        {
            return Ok(());
        }
        let lenient = std::mem::take(&mut self.author.lenient);
        let mut bench = self.bench(Build::Fast, self.time_limit);
        let outcome = bench.watch(program)?;
        learn::files::watch(&mut bench, program, &outcome)?;
        learn::cast::watch(&mut bench, program, &outcome)?;
        if is_library {
            learn::ownership::watch(&mut bench, program)?;
        }
        self.author.lenient = lenient;
        Ok(())
    }

    /// Whether a test has found a bug that its front end has not seen, and may be done.
    fn has_new_bug(&self) -> bool {
        self.author.style == Style::Case
            && self
                .triage
                .discoveries
                .iter()
                .any(|found| found.class == Class::Bug)
    }

    fn try_changes(
        &mut self,
        corpus: &mut Corpus<'_>,
        program: &Program,
        cells: &[Cell],
        changes: &[Change],
        time_limit: std::time::Duration,
        listen: Listen,
    ) -> Result<Yield> {
        let (mut found, mut next, mut timeouts) = (Yield::default(), 0, 0);

        let is_free: Vec<bool> = cells
            .iter()
            .map(|cell| self.author.is_free(program, &cell.at))
            .collect();
        let time_limit = if time_limit >= self.patience {
            time_limit
        } else {
            self.time_limit
        };
        while next < changes.len() && timeouts < 3 && !self.has_new_bug() {
            self.begin_batch();
            for change in &changes[next..] {
                next += 1;
                let apply = |author: &mut Author<'_>| hints::apply(author, program, cells, change);
                let has_room = if is_free[change.cell] {
                    let refill = Refill {
                        buffer: change.cell,
                        focus: &cells[change.cell].at,
                        contents: &change.contents(cells),
                    };
                    self.enqueue_refilled(&refill, apply)
                } else {
                    let changed = apply(&mut self.author);
                    self.enqueue(changed)
                };
                if !has_room || self.queue.len() >= 64 && self.lab.executions < 8 * PHASE {
                    break;
                }
            }
            self.tries_hints = true;
            let batch = self.run_batch(corpus, listen, time_limit);
            self.tries_hints = false;
            let batch = batch?;
            next -= self.queue.len() - batch.ran;
            if let Some(aimed) = &mut self.aimed {
                aimed.extend(self.queue.programs(0..batch.ran));
            }
            // It was asked for by a comparison, so it is the likeliest to be worth the wait.
            if batch.penalty > 0 && time_limit < self.patience {
                self.slow_hints
                    .extend(self.queue.programs(0..batch.ran).next_back());
            }
            timeouts += usize::from(batch.penalty > 0);
            found = Yield {
                ran: found.ran + batch.ran,
                progress: found.progress || batch.progress,
                penalty: found.penalty + batch.penalty,
                ..found
            };
        }
        Ok(found)
    }
}

/// The buffer of `donor` that is most like the one in focus: the same function's, if there is one.
fn like_buffer<'d>(program: &Program, focus: &Focus, donor: &'d Program) -> Option<&'d [u8]> {
    let bytes = match focus {
        Focus::World(_) => return focus.bytes(donor),
        Focus::Argument { position, spot } => {
            let same = donor
                .calls
                .iter()
                .find(|call| call.function == program.calls[*position].function);
            let any = || {
                donor
                    .calls
                    .iter()
                    .flat_map(|call| &call.args)
                    .filter_map(spot::bytes)
                    .max_by_key(|bytes| bytes.len())
            };
            same.and_then(|call| spot::bytes(spot.get(&call.args)?))
                .or_else(any)
        }
    };
    bytes.map(Vec::as_slice).filter(|bytes| !bytes.is_empty())
}
