//! The one record of what the corpus has reached, and the feedback that asks it. The worker holds
//! a copy of the edges, only so that it need not report the programs that are sure to be refused.

use std::borrow::Cow;

use callsmith_worker::Outcome;
use libafl::HasMetadata;
use libafl::corpus::{CorpusId, Testcase};
use libafl::events::NopEventManager;
use libafl::executors::ExitKind;
use libafl::feedbacks::{Feedback, StateInitializer};
use libafl_bolts::{Named, impl_serdeany};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::fuzzer::{Input, Observers, State, novelty};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Feature {
    Edge(u32),
    /// An edge, with one bit for the class of its count.
    Count(u32, u8),
    /// How close one comparison has come.
    Distance(u32),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Novelty {
    /// For each edge, the classes of count that have been seen.
    seen: Vec<u8>,
    /// The entry that is the best for each feature.
    pub holders: FxHashMap<Feature, CorpusId>,
    /// How often each edge has been won when no entry held it.
    pub times_won: FxHashMap<u32, u8>,
}

impl_serdeany!(Novelty);

impl Novelty {
    /// The edges of `outcome`, with their classes of count, that are new.
    pub fn unseen<'n>(&'n self, outcome: &'n Outcome) -> impl Iterator<Item = (u32, u8)> + 'n {
        (outcome.edges.iter().copied())
            .filter(|&(edge, class)| self.seen[edge as usize] & class == 0)
    }

    pub fn has_reached(&self, edge: u32) -> bool {
        self.seen[edge as usize] != 0
    }

    pub fn see(&mut self, outcome: &Outcome) {
        for &(edge, class) in &outcome.edges {
            self.seen[edge as usize] |= class;
        }
    }

    /// Makes these classes of count of an edge new again.
    pub fn unsee(&mut self, edge: u32, classes: u8) {
        self.seen[edge as usize] &= !classes;
    }

    /// The edges reached, and all that there are.
    pub fn edges(&self) -> (usize, usize) {
        (
            self.seen.iter().filter(|&&classes| classes != 0).count(),
            self.seen.len(),
        )
    }
}

/// Wants a program that runs an edge a new number of times, or brings a comparison closer.
pub struct NoveltyFeedback {
    pub edges: usize,
}

impl Named for NoveltyFeedback {
    fn name(&self) -> &Cow<'static, str> {
        &Cow::Borrowed("novelty")
    }
}

impl StateInitializer<State> for NoveltyFeedback {
    fn init_state(&mut self, state: &mut State) -> Result<(), libafl::Error> {
        novelty(state).seen = vec![0; self.edges];
        Ok(())
    }
}

impl Feedback<NopEventManager, Input, Observers, State> for NoveltyFeedback {
    fn is_interesting(
        &mut self,
        state: &mut State,
        _: &mut NopEventManager,
        _: &Input,
        (run, ()): &Observers,
        _: &ExitKind,
    ) -> Result<bool, libafl::Error> {
        let novelty = &*novelty(state);
        let mut unseen = novelty.unseen(&run.outcome);
        Ok(match &run.entry {
            None => false,
            // Large programs are slow, and would fill the memory with one for each count of each edge.
            Some(entry) if entry.is_bulky => {
                unseen.any(|(edge, _)| !novelty.holders.contains_key(&Feature::Edge(edge)))
            }
            Some(_) => {
                unseen.next().is_some() || !run.outcome.gains.is_empty() || run.opens_channel
            }
        })
    }

    /// The entry lists every feature that it has. The scheduler keeps those for which it is the best.
    fn append_metadata(
        &mut self,
        _: &mut State,
        _: &mut NopEventManager,
        (run, ()): &Observers,
        testcase: &mut Testcase<Input>,
    ) -> Result<(), libafl::Error> {
        let mut entry = run.entry.clone().unwrap_or_default();
        let edges = run.outcome.edges.iter();
        let edges =
            edges.flat_map(|&(edge, class)| [Feature::Edge(edge), Feature::Count(edge, class)]);
        entry.won = edges
            .chain(run.outcome.gains.iter().copied().map(Feature::Distance))
            .collect();
        testcase.add_metadata(entry);
        Ok(())
    }
}
