//! What is done with a program of the corpus: it is studied once, and then mutated.

use callsmith_core::Result;
use callsmith_core::report::Class;
use callsmith_program::Program;
use callsmith_worker::{Listen, Mode, Operands};
use libafl::corpus::CorpusId;

use super::glue::Corpus;
use super::search::{Search, Yield};
use crate::author::Focus;
use crate::hints::{self, Cell, Change, Probes};
use crate::lab::Build;
use crate::learn;
use crate::plan::Style;
use crate::spot;

/// The work of one batch of mutants: enough to make the round trip to the worker negligible.
const BATCH_COST: u64 = 600_000;
/// Listening for distance slows every comparison, and switching it on or off rewrites the
/// library's code, so it is done in phases of this many executions: mostly the first few.
const PHASE: u64 = 1 << 12;
/// The most work that the candidates from one trace may take.
const STUDY_COST: u64 = 2_000_000;
const DONORS: usize = 4;

impl Search<'_> {
    pub fn work_on(&mut self, corpus: &mut Corpus<'_>, id: CorpusId) -> Result<()> {
        let (Some(program), Some(entry)) = (
            self.lawful_program(corpus, id)?,
            corpus.schedule().entry(id),
        ) else {
            return Ok(());
        };
        let (cost, is_slow, is_studied) = (
            entry.cost,
            entry.slow,
            std::mem::replace(&mut entry.studied, true),
        );
        (self.author.lenient, self.suspects_dangling) = (entry.lenient, entry.dangles);
        let found = if is_studied && !self.author.dice.one_in(64) {
            self.mutate(corpus, &program, cost, is_slow)
        } else {
            self.study(corpus, id, &program, is_slow)
        };
        (self.author.lenient, self.suspects_dangling) = (false, false);
        let found = found?;
        if let Some(entry) = corpus.schedule().entry(id) {
            entry.spent += found.ran as u64 * entry.cost + found.penalty;
            entry.spent >>= u32::from(found.progress);
        }
        Ok(())
    }

    fn mutate(
        &mut self,
        corpus: &mut Corpus<'_>,
        program: &Program,
        cost: u64,
        is_slow: bool,
    ) -> Result<Yield> {
        // Early batches are small, so that a find is built on at once.
        let most = if is_slow {
            4
        } else {
            (self.lab.executions / 8).max(32)
        };
        let count = (BATCH_COST / cost).clamp(8, 2048).min(most) as usize;
        let draws = [(); DONORS].map(|()| corpus.schedule().any(self.author.dice.bits()));
        let donors = draws.map(|id| {
            id.and_then(|id| corpus.program(id))
                .unwrap_or_else(|| program.clone())
        });
        self.author.lenient |=
            !self.author.contract.learned.is_empty() && self.author.dice.one_in(16);
        let focus = self.focus(program);
        let pieces: Vec<&[u8]> = focus
            .iter()
            .flat_map(|focus| {
                donors
                    .iter()
                    .filter_map(|donor| like_buffer(program, focus, donor))
            })
            .collect();
        self.begin_batch();
        for index in 0..count {
            let mut mutant = program.clone();
            match &focus {
                Some(focus) => self.author.mutate_focus(
                    &mut mutant,
                    focus,
                    pieces.get(index % pieces.len().max(1)).copied(),
                ),
                None => self.author.mutate(&mut mutant, &donors[index % DONORS]),
            }
            if !self.queue(mutant) {
                break;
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
        self.run_batch(
            corpus,
            listen,
            if is_slow {
                self.patience
            } else {
                self.time_limit
            },
        )
    }

    /// For about half of the batches, one buffer to dwell on; mostly one that the library only reads.
    fn focus(&mut self, program: &Program) -> Option<Focus> {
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
        let chosen = [dice.pick(&foci), dice.pick(&foci)]
            .into_iter()
            .flatten()
            .find(is_input)
            .or(dice.pick(&foci).filter(|_| dice.one_in(2)));
        chosen.filter(|_| dice.one_in(2)).cloned()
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
            (STUDY_COST / entry.cost).max(48) as usize
        });
        let (cells, open) = (
            hints::cells(&self.author, program),
            self.hints.choose(&mut self.author, &trace.comparisons),
        );
        let changes = self
            .hints
            .substitutions(&mut self.author, &cells, &open, most);
        let mut found = self.try_changes(corpus, program, &cells, &changes, time_limit)?;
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
    ) -> Result<Yield> {
        let (mut found, mut next, mut timeouts) = (Yield::default(), 0, 0);

        let time_limit = if time_limit >= self.patience {
            time_limit
        } else {
            self.time_limit
        };
        while next < changes.len() && timeouts < 3 && !self.has_new_bug() {
            self.begin_batch();
            for change in &changes[next..] {
                next += 1;
                let changed = hints::apply(&mut self.author, program, cells, change);
                if !self.queue(changed)
                    || self.programs.len() >= 64 && self.lab.executions < 8 * PHASE
                {
                    break;
                }
            }
            self.tries_hints = true;
            let batch = self.run_batch(corpus, Listen::Distance, time_limit);
            self.tries_hints = false;
            let batch = batch?;
            next -= self.programs.len() - batch.ran;
            if let Some(aimed) = &mut self.aimed {
                aimed.extend_from_slice(&self.programs[..batch.ran]);
            }
            // It was asked for by a comparison, so it is the likeliest to be worth the wait.
            self.slow_hints.extend(
                self.programs[..batch.ran]
                    .last()
                    .filter(|_| batch.penalty > 0 && time_limit < self.patience)
                    .cloned(),
            );
            timeouts += usize::from(batch.penalty > 0);
            found = Yield {
                ran: found.ran + batch.ran,
                progress: found.progress || batch.progress,
                penalty: found.penalty + batch.penalty,
            };
        }
        Ok(found)
    }
}

/// The buffer of `donor` that is most like the one in focus: the same function's, if there is one.
fn like_buffer<'d>(program: &Program, focus: &Focus, donor: &'d Program) -> Option<&'d [u8]> {
    let bytes = match focus {
        Focus::World(channel) => donor
            .world
            .iter()
            .find(|(other, _)| other == channel)
            .map(|(_, bytes)| bytes),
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
