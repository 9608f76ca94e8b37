//! Runs programs on either build of a target, one at a time or in batches.

use std::time::{Duration, Instant};

use callsmith_core::fault::{Fault, Kind};
use callsmith_core::run::Run;
use callsmith_core::sandbox::Policy;
use callsmith_core::{Error, IoContext, Result, interrupt};
use callsmith_model::Trace;
use callsmith_program::Program;
use callsmith_program::c_form::Assertion;
use callsmith_worker::{Batch, End, Event, Mode, Options, Outcome, Worker};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::experiment::Execute;
use crate::lower::{Extras, Layout, Notes, lower};
use crate::target::Target;
use crate::tracing::Tracer;

/// The [`Executor::effort`] of a round trip to the worker on each build, of a new process or
/// a sanitizer's report, and of each millisecond of a hang.
const SINGLE_RUN: u64 = 4;
const SANITIZED_RUN: u64 = 16;
const DEAR_RUN: u64 = 400;
const MILLISECOND: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Build {
    Fast,
    Sanitized,
}

/// One run of one program.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub outcome: Outcome,
    pub layout: Layout,
}

impl Trial {
    /// The program's objects that the library freed, by ordinal, if the run was watched.
    pub fn freed(&self) -> Vec<usize> {
        let is_freed = |address| {
            let mut events = self.outcome.events.iter();
            events.any(|event| matches!(event, Event::Block(block) if block.address == address))
        };
        let objects = self.layout.objects.iter().enumerate();
        objects
            .filter_map(|(ordinal, (address, _))| is_freed(*address).then_some(ordinal))
            .collect()
    }

    /// `program` without the calls that did not run, if there are any. The worker skips a call
    /// whose link leads to NULL or to something freed, where the same program in C would not.
    pub fn as_run(&self, program: &Program) -> Option<Program> {
        let ran = (program.calls.iter().enumerate())
            .filter(|(position, _)| self.outcome.ran(*position))
            .map(|(_, call)| call.clone());
        let calls: Vec<_> = ran.collect();
        (calls.len() < program.calls.len()).then(|| Program {
            calls,
            world: program.world.clone(),
        })
    }
}

/// A target's workers, which start on first use and die with the thread that used them.
pub struct Executor<'t> {
    pub target: &'t Target,
    /// What each worker starts with, but for its scratch folder.
    pub options: Options,
    /// The results that are checked after each call.
    pub asserts: Vec<Assertion>,
    /// How many programs have run.
    pub executions: u64,
    /// The work of the programs that ran alone, in that of programs that run in a batch.
    pub(crate) effort: u64,
    /// After this moment, as after Ctrl-C, every run fails with [`Error::Interrupted`].
    pub deadline: Option<Instant>,
    /// The time spent waiting for the sanitized build, by which the deadline was put off.
    pub waited: Duration,
    workers: [Option<Worker>; 2],
    scratch: TempDir,
    batch: Batch,
}

impl<'t> Executor<'t> {
    pub fn new(run: &Run, target: &'t Target) -> Result<Self> {
        let scratch = run.out().scratch()?;
        let options = Options::new(run.policy(scratch.path()));
        Ok(Self {
            target,
            options,
            asserts: Vec::new(),
            executions: 0,
            effort: 0,
            deadline: None,
            waited: Duration::ZERO,
            workers: [None, None],
            scratch,
            batch: Batch::default(),
        })
    }

    /// Makes the workers as good as new, which costs far less than starting others.
    pub fn forget(&mut self) -> Result<()> {
        self.executions = 0;
        self.workers
            .iter_mut()
            .flatten()
            .try_for_each(Worker::forget)
    }

    pub fn worker(&mut self, build: Build) -> Result<&mut Worker> {
        let build = if self.target.fast().sanitizer.is_some() {
            Build::Fast
        } else {
            build
        };
        let slot = &mut self.workers[build as usize];
        match slot {
            Some(worker) => Ok(worker),
            None => {
                let image = if build == Build::Fast {
                    self.target.fast()
                } else {
                    let asked = Instant::now();
                    let image = self.target.sanitized()?;
                    self.waited = asked.elapsed();
                    self.deadline = self.deadline.and_then(|end| end.checked_add(self.waited));
                    image
                };
                let scratch = self.scratch.path().join((build as usize).to_string());
                std::fs::create_dir_all(&scratch).or_tool("create", &scratch)?;
                let options = Options {
                    policy: Policy {
                        scratch,
                        ..self.options.policy.clone()
                    },
                    ..self.options.clone()
                };
                Ok(slot.insert(Worker::start(image, options)?))
            }
        }
    }

    /// Runs one program. One that is too large to run is [`End::Invalid`].
    pub fn run(&mut self, build: Build, program: &Program, mode: Mode) -> Result<Trial> {
        self.run_noting(build, program, mode, None)
    }

    pub fn run_noting(
        &mut self,
        build: Build,
        program: &Program,
        mode: Mode,
        notes: Option<&mut dyn Notes>,
    ) -> Result<Trial> {
        let (mut layout, mut outcomes) = (Layout::default(), Vec::new());
        self.batch.clear();
        let notes = notes.map(|notes| notes as &mut dyn Notes);
        lower(
            self.target,
            program,
            &mut self.batch,
            &mut Extras {
                asserts: &self.asserts,
                layout: Some(&mut layout),
                notes,
            },
        );
        self.run_queued(build, mode, &mut outcomes)?;
        let outcome = outcomes.pop().unwrap_or_else(invalid);
        self.effort += match build {
            _ if outcome
                .crash()
                .is_some_and(|crash| crash.kind == Kind::Timeout) =>
            {
                DEAR_RUN.max(MILLISECOND * mode.time_limit.as_millis() as u64)
            }
            _ if outcome.is_dear() => DEAR_RUN,
            Build::Sanitized => SANITIZED_RUN,
            Build::Fast => SINGLE_RUN,
        };
        Ok(Trial { outcome, layout })
    }

    /// Runs a program where a crash counts: in a new process, with the sanitizers on.
    pub fn confirm(
        &mut self,
        program: &Program,
        time_limit: Duration,
    ) -> Result<(Trial, Vec<Fault>)> {
        self.worker(Build::Sanitized)?.restart()?;
        let trial = self.run(
            Build::Sanitized,
            program,
            Mode {
                leaks: true,
                watch: true,
                edges: true,
                ..Mode::plain(time_limit)
            },
        )?;
        let faults = self.worker(Build::Sanitized)?.faults(&trial.outcome);
        Ok((trial, faults))
    }

    /// Runs each program, and returns its outcome.
    pub fn run_all(
        &mut self,
        build: Build,
        programs: &[Program],
        mode: Mode,
    ) -> Result<Vec<Outcome>> {
        let mut all: Vec<Outcome> = programs.iter().map(|_| invalid()).collect();
        let mut waiting = programs.iter().enumerate().peekable();
        while waiting.peek().is_some() {
            self.batch.clear();
            let mut queued = Vec::new();
            while let Some((index, program)) = waiting.next_if(|_| !self.batch.is_full()) {
                queued.extend(self.queue(program).then_some(index));
            }
            let mut outcomes = Vec::new();
            self.run_queued(build, mode, &mut outcomes)?;
            for outcome in outcomes {
                let index = queued[outcome.index as usize];
                all[index] = outcome;
            }
        }
        Ok(all)
    }

    /// Adds a program to a batch of the caller's, which suits any target with this API, unless
    /// it is too large to run.
    pub fn lower_into(&self, batch: &mut Batch, program: &Program, notes: &mut dyn Notes) -> bool {
        let mut extras = Extras {
            asserts: &self.asserts,
            layout: None,
            notes: Some(notes),
        };
        lower(self.target, program, batch, &mut extras)
    }

    #[inline]
    pub(crate) fn batch_mut(&mut self) -> &mut Batch {
        &mut self.batch
    }

    /// Adds a program to the next batch, unless it is too large to run.
    #[inline]
    pub(crate) fn queue(&mut self, program: &Program) -> bool {
        lower(
            self.target,
            program,
            &mut self.batch,
            &mut Extras {
                asserts: &self.asserts,
                ..Extras::default()
            },
        )
    }

    /// Returns how many of the queued programs ran.
    pub(crate) fn run_queued(
        &mut self,
        build: Build,
        mode: Mode,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<usize> {
        if interrupt::requested() || self.deadline.is_some_and(|end| Instant::now() > end) {
            return Err(Error::Interrupted);
        }
        let batch = std::mem::take(&mut self.batch);
        let ran = self
            .worker(build)
            .and_then(|worker| worker.run(&batch, mode, outcomes));
        self.batch = batch;
        self.executions += ran.as_ref().map_or(0, |&ran| ran as u64);
        ran
    }
}

impl Execute for Executor<'_> {
    fn run(&mut self, build: Build, program: &Program, mode: Mode) -> Result<Trial> {
        self.run_noting(build, program, mode, None)
    }

    fn trace(&mut self, build: Build, program: &Program, mode: Mode) -> Result<(Outcome, Trace)> {
        let mut tracer = Tracer(&self.target.api);
        let outcome = self
            .run_noting(build, program, mode, Some(&mut tracer))?
            .outcome;
        let trace = tracer.read(program, &outcome);
        Ok((outcome, trace))
    }

    fn faults(&mut self, outcome: &Outcome) -> Result<Vec<Fault>> {
        Ok(self.worker(Build::Sanitized)?.faults(outcome))
    }

    fn confirm(&mut self, program: &Program, time_limit: Duration) -> Result<(Trial, Vec<Fault>)> {
        Executor::confirm(self, program, time_limit)
    }

    fn restart(&mut self, build: Build) -> Result<()> {
        self.worker(build)?.restart()
    }
}

fn invalid() -> Outcome {
    Outcome::ending(End::Invalid)
}
