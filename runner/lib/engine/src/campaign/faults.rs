//! Takes faults to triage: the crashes of the search, and what the sanitizers see in its programs.

use std::time::Duration;

use callsmith_core::Result;
use callsmith_core::fault::{Fault, Kind};
use callsmith_model::Strictness;
use callsmith_program::Program;
use callsmith_worker::{Mode, Outcome};
use libafl::corpus::CorpusId;

use super::fuzzer::{Corpus, Input, Observation, sightings};
use super::objective::{Ration, Site, Solution};
use super::search::Search;
use crate::executor::Build;
use crate::experiment::{Experiment, SANITIZED_SLOWDOWN, Symptom};
use crate::repair;
use crate::triage::{Ruling, Triage, non_fatal_symptoms};

/// A fault that has been judged waits for another look until the search has had this many times
/// the work of triage.
const SEARCH_FOR_EACH_EXPERIMENT: u64 = 3;
/// About a second of triage, in which every new site is judged however little the search has done.
const FIRST_EFFORT: u64 = 100_000;

impl Search<'_> {
    /// Whether a fault of `program` could be a bug or a suspect: it breaks no firm fact.
    pub fn can_be_judged(&self, program: &Program) -> bool {
        callsmith_model::is_valid(&self.generator.model, program, Strictness::Firm)
    }

    fn is_always_a_bug(&self, kind: Kind) -> bool {
        self.generator.policy.is_always_a_bug(kind)
    }

    fn solution(&self, sites: Vec<Site>, time_limit: Duration) -> Solution {
        let (search, triage) = (self.executor.executions, self.triage_effort);
        let ration = match self.generator.policy.exhaustive {
            false if triage > search.max(FIRST_EFFORT) => Ration::NewPlaces,
            false if triage > search / SEARCH_FOR_EACH_EXPERIMENT => Ration::NewSites,
            _ => Ration::Any,
        };
        Solution {
            sites,
            crash: None,
            time_limit,
            ration,
        }
    }

    /// The crash of `outcome`, as the objective is to see it.
    pub fn crash_of(
        &self,
        program: &Program,
        outcome: &Outcome,
        build: Build,
        time_limit: Duration,
    ) -> Solution {
        let is_relaxed = self.generator.strictness == Strictness::Relaxed;
        let crash = (outcome.crash()).filter(|crash| {
            !is_relaxed || self.is_always_a_bug(crash.kind) || self.can_be_judged(program)
        });
        let site = crash.and_then(|crash| {
            let (symptom, is_at_one_place) = (
                Symptom::of_crash(program, crash)?,
                !matches!(crash.kind, Kind::Timeout | Kind::StackOverflow),
            );
            let caller = crash
                .stack
                .get(1)
                .copied()
                .filter(|_| is_at_one_place)
                .unwrap_or(0);
            Some(Site {
                build,
                symptom,
                caller,
            })
        });
        Solution {
            crash: crash.cloned(),
            ..self.solution(Vec::from_iter(site), time_limit)
        }
    }

    /// Runs the waiting programs under the sanitizers. One that faults there leaves the corpus.
    pub fn check(&mut self, corpus: &mut Corpus<'_>) -> Result<()> {
        let (ids, programs): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.unchecked).into_iter().unzip();
        let (build, time_limit) = (
            Build::Sanitized,
            self.generator.policy.time_limit * SANITIZED_SLOWDOWN,
        );
        let mode = Mode {
            leaks: true,
            recover: true,
            ..Mode::plain(time_limit)
        };
        let outcomes = self.executor.run_all(build, &programs, mode)?;
        for ((id, program), outcome) in ids.into_iter().zip(programs).zip(outcomes) {
            let (faults, culprit) = match outcome.crash() {
                Some(crash) if crash.kind == Kind::Timeout => continue,
                Some(crash) => (
                    self.crash_of(&program, &outcome, build, time_limit),
                    program.calls.get(usize::from(crash.call)),
                ),
                None if outcome.reports.is_empty() && outcome.leaks.is_empty() => {
                    id.map_or(Ok(()), |id| self.refute(corpus, id, &program))?;
                    continue;
                }
                None => {
                    let symptoms =
                        non_fatal_symptoms(&self.executor.worker(build)?.faults(&outcome));
                    let sites = symptoms.into_iter().map(|symptom| Site {
                        build,
                        symptom,
                        caller: 0,
                    });
                    // A stray index may have reached the edge counters themselves.
                    let is_stray = outcome.reports.iter().any(Fault::is_out_of_bounds);
                    (
                        self.solution(sites.collect(), time_limit),
                        program.calls.last().filter(|_| is_stray),
                    )
                }
            };
            if let Some((id, call)) = id.zip(culprit) {
                self.throttle.note_expelled(call.function);
                self.expel(corpus, id)?;
            }
            self.observers.0 = Observation {
                faults,
                ..Observation::default()
            };
            let input = Input(program);
            let wanted = corpus.evaluate(&input, &self.observers)?;
            corpus.add(&input, &self.observers, &wanted)?;
            self.triage_solutions(corpus)?;
        }
        self.experiment(|experiment, triage| triage.flush(experiment))
    }

    fn expel(&mut self, corpus: &mut Corpus<'_>, id: CorpusId) -> Result<()> {
        // Where every program of a test faults, giving the edges up each time would never end.
        if self.generator.policy.exhaustive && self.generator.rng.one_in(3) {
            corpus.remove(id);
            return Ok(());
        }
        self.release(corpus, id)
    }

    /// Judges the faults that the objective has picked.
    pub fn triage_solutions(&mut self, corpus: &mut Corpus<'_>) -> Result<()> {
        while let Some((program, solution)) = corpus.next_solution() {
            for &site in &solution.sites {
                let sightings = sightings(corpus.state);
                let tally = sightings.of(site);
                if !self.is_always_a_bug(site.symptom.kind) && !self.can_be_judged(&program) {
                    tally.excuse();
                    continue;
                }
                let (effort, revision) =
                    (self.executor.effort, self.generator.model.facts.revision);
                let ruling = self.judge(&program, &solution, site, tally.is_bug)?;
                match ruling {
                    Ruling::Bug => sightings.of(site).is_bug = true,
                    Ruling::Caller(function) => sightings.blame(site, function),
                    Ruling::Open => {}
                }
                self.triage_effort += self.executor.effort - effort;
                if self.generator.model.facts.revision != revision {
                    sightings.of(site).start_again();
                    let repaired = (self.generator).with_strictness(Strictness::All, |generator| {
                        repair::keeping_path(generator, &program)
                    });
                    self.pending.push(repaired);
                }
            }
        }
        Ok(())
    }

    fn judge(
        &mut self,
        program: &Program,
        solution: &Solution,
        site: Site,
        is_known_bug: bool,
    ) -> Result<Ruling> {
        self.experiment(|fast, triage| {
            let experiment = &mut Experiment::new(
                fast.generator,
                fast.executor,
                site.build,
                solution.time_limit,
            );
            let ruling = match &solution.crash {
                Some(crash) if is_known_bug => {
                    Triage::learn_from(experiment, program, crash).map(|()| Ruling::Open)?
                }
                Some(crash) => triage.crash(experiment, program, crash)?,
                None if is_known_bug => Ruling::Open,
                None => triage.non_fatal(experiment, program, site.symptom)?,
            };
            // A test may end at any step, and its sanitized build is soon ready.
            if fast.generator.policy.exhaustive {
                triage.flush(fast)?;
            }
            Ok(ruling)
        })
    }
}
