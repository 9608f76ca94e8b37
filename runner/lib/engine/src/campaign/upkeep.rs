//! Keeps the corpus and the facts in step: a program that breaks a new rule is repaired, and a rule
//! that a passing program breaks is withdrawn.

use std::ops::ControlFlow;

use callsmith_api::contract::Clause;
use callsmith_core::Result;
use callsmith_model::{Source, Strictness, Trace, Violation, analyse};
use callsmith_program::Program;
use callsmith_worker::Mode;
use libafl::corpus::CorpusId;

use super::fuzzer::{Corpus, novelty};
use super::novelty::Feature;
use super::search::Search;
use crate::executor::Build;
use crate::repair;

impl Search<'_> {
    /// The stage that holds a program to the rules that were learned after it. One that breaks any
    /// makes way for its repaired form, which may no longer reach what it did.
    pub fn revalidate(&mut self, corpus: &mut Corpus<'_>, id: CorpusId) -> Result<ControlFlow<()>> {
        let revision = self.generator.model.facts.revision;
        let is_relaxed = {
            let Some(mut entry) = corpus.entry(id) else {
                return Ok(ControlFlow::Break(()));
            };
            if std::mem::replace(&mut entry.revision, revision) == revision {
                return Ok(ControlFlow::Continue(()));
            }
            entry.is_relaxed
        };
        let strictness = if is_relaxed {
            Strictness::Relaxed
        } else {
            Strictness::All
        };
        let repaired = self.generator.with_strictness(strictness, |generator| {
            let broken = corpus
                .program(id)
                .filter(|program| !generator.is_valid(program))?;
            // Rules that contradict each other would have it replaced for ever.
            Some(repair::keeping_path(generator, &broken))
                .filter(|repaired| generator.is_valid(repaired))
        });
        let Some(repaired) = repaired else {
            return Ok(ControlFlow::Continue(()));
        };
        self.pending.push(repaired);
        if self.only_lacks_preferred_call(corpus, id)
            && let Some(mut entry) = corpus.entry(id)
        {
            (entry.is_relaxed, entry.is_traced) = (true, false);
            return Ok(ControlFlow::Continue(()));
        }
        self.release(corpus, id).map(ControlFlow::Break)
    }

    /// Such a program is kept: it has passed, and may be the only way to the code for that state.
    fn only_lacks_preferred_call(&self, corpus: &mut Corpus<'_>, id: CorpusId) -> bool {
        let is_preference = |violation: &Violation| {
            matches!(violation.fact, Clause::Context { .. })
                && violation.source == Source::Tentative
        };
        self.generator.policy.weighs_choices
            && corpus.program(id).is_some_and(|program| {
                let analysis = analyse(
                    &self.generator.model,
                    &program,
                    &Trace::default(),
                    Strictness::All,
                );
                !analysis.violations.is_empty() && analysis.violations.iter().all(is_preference)
            })
    }

    /// Withdraws the learned rule that a program of the corpus breaks, if the rule shuts its edges
    /// out. It has passed under the sanitizers.
    pub fn refute(
        &mut self,
        corpus: &mut Corpus<'_>,
        id: CorpusId,
        program: &Program,
    ) -> Result<()> {
        let entry = corpus
            .entry(id)
            .filter(|entry| entry.is_relaxed && entry.has_new_edge);
        let Some(won) = entry.map(|entry| entry.won.clone()) else {
            return Ok(());
        };
        let violations = analyse(
            &self.generator.model,
            program,
            &Trace::default(),
            Strictness::Firm,
        )
        .violations;
        let [violation] = &violations[..] else {
            return Ok(());
        };
        if violation.source != Source::Learned {
            return Ok(());
        }
        let repaired = (self.generator).with_strictness(Strictness::Firm, |generator| {
            repair::keeping_path(generator, program)
        });
        let mode = Mode {
            edges: true,
            ..Mode::plain(self.generator.policy.time_limit)
        };
        let [broken, kept] =
            [program, &repaired].map(|program| self.executor.run(Build::Fast, program, mode));
        let (has_run, reached) = (broken?.outcome.ran(violation.position), kept?.outcome.edges);
        let is_shut_out = |feature: &Feature| matches!(feature, Feature::Edge(edge) if reached.iter().all(|(other, _)| other != edge));
        if has_run && won.iter().any(is_shut_out) {
            self.generator
                .model
                .facts
                .refute(self.generator.api, &violation.fact);
        }
        Ok(())
    }

    /// Drops a program, and leaves what it held for others to find.
    pub fn release(&mut self, corpus: &mut Corpus<'_>, id: CorpusId) -> Result<()> {
        let worker = self.executor.worker(Build::Fast)?;
        for feature in corpus.remove(id).map(|entry| entry.won).unwrap_or_default() {
            let (edge, classes) = match feature {
                Feature::Edge(edge) => (edge, u8::MAX),
                Feature::Count(edge, class) => (edge, class),
                Feature::Distance(gain) => {
                    worker.undo_gain(gain);
                    continue;
                }
            };
            novelty(corpus.state).unsee(edge, classes);
            worker.unsee(edge, classes);
        }
        Ok(())
    }
}
