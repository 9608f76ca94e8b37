//! The objective: chooses which faults go to triage. Experiments are dear, and most faults are
//! ones that have been judged before.

use std::borrow::Cow;
use std::time::Duration;

use callsmith_api::model::FunctionId;
use callsmith_core::fault::Kind;
use callsmith_worker::Crash;
use libafl::HasMetadata;
use libafl::corpus::Testcase;
use libafl::events::NopEventManager;
use libafl::executors::ExitKind;
use libafl::feedbacks::{Feedback, StateInitializer};
use libafl_bolts::{Named, impl_serdeany};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::fuzzer::{Input, Observers, State, sightings};
use crate::executor::Build;
use crate::experiment::Symptom;

/// How many sightings of a fault may come from invalid programs before they count all the same.
const MOST_EXCUSES: u32 = 64;
const OFTEN_BLAMED: u32 = 2;

/// A fault on one build, reached from one caller: many callers may share the helper that faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub build: Build,
    pub symptom: Symptom,
    pub caller: u32,
}

impl Site {
    /// The same code, from whichever function of the API it is reached.
    fn place(self) -> Self {
        Self {
            symptom: self.symptom.anywhere(),
            ..self
        }
    }
}

/// The faults of one run that triage is to judge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Solution {
    /// That of the crash, or else one for each leak and each report of UBSan.
    pub sites: Vec<Site>,
    pub crash: Option<Crash>,
    pub time_limit: Duration,
    pub ration: Ration,
}

/// Which faults can be afforded, by the share of the work that triage has had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ration {
    #[default]
    Any,
    NewSites,
    /// Not even a new site, at a place where several other functions were found to be misused.
    NewPlaces,
}

impl_serdeany!(Solution);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sightings {
    tallies: FxHashMap<Site, Tally>,
    /// How many times the caller was blamed at each [place](Site::place).
    blames: FxHashMap<Site, u32>,
}

impl_serdeany!(Sightings);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// The sightings since the fault last taught something, and those of them whose program does
    /// not call the function in `blamed`.
    counts: [u32; 2],
    /// The sightings whose program broke a rule.
    excuses: u32,
    /// The function whose call was found to be misuse, or in doubt.
    pub blamed: Option<FunctionId>,
    pub is_bug: bool,
}

impl Sightings {
    pub fn of(&mut self, site: Site) -> &mut Tally {
        self.tallies.entry(site).or_default()
    }

    /// Notes that a fault was misuse or a suspect, by a call to `function`.
    pub fn blame(&mut self, site: Site, function: FunctionId) {
        if self.of(site).blamed.replace(function).is_none() {
            *self.blames.entry(site.place()).or_default() += 1;
        }
    }

    fn is_often_blamed(&self, site: Site) -> bool {
        (self.blames.get(&site.place())).is_some_and(|&blames| blames >= OFTEN_BLAMED)
    }

    /// Has the next hang judged, however many there have been.
    pub fn forget_hangs(&mut self) {
        self.tallies
            .retain(|site, tally| site.symptom.kind != Kind::Timeout || tally.is_bug);
    }
}

impl Tally {
    /// Triage gets the first three sightings, and then each power of two: a real bug may share a
    /// site with misuse. So a program that lacks the misuse is counted apart.
    fn is_due(&mut self, lacks_blamed: bool) -> bool {
        let count = &mut self.counts[usize::from(lacks_blamed)];
        *count = count.saturating_add(1);
        *count <= 3 || count.is_power_of_two()
    }

    /// This program breaks a rule that was learned after its parent was saved, so it does not count
    /// against the site.
    pub fn excuse(&mut self) {
        self.excuses += 1;
        if self.excuses <= MOST_EXCUSES {
            self.counts[0] = self.counts[0].saturating_sub(1);
        }
    }

    /// The facts have changed, so the next fault here has another cause.
    pub fn start_again(&mut self) {
        self.counts = [0; 2];
    }
}

#[derive(Default)]
pub struct FaultObjective {
    due: Vec<Site>,
}

impl Named for FaultObjective {
    fn name(&self) -> &Cow<'static, str> {
        &Cow::Borrowed("faults")
    }
}

impl StateInitializer<State> for FaultObjective {}

impl Feedback<NopEventManager, Input, Observers, State> for FaultObjective {
    fn is_interesting(
        &mut self,
        state: &mut State,
        _: &mut NopEventManager,
        Input(program): &Input,
        (run, ()): &Observers,
        _: &ExitKind,
    ) -> Result<bool, libafl::Error> {
        self.due.clear();
        for &site in &run.faults.sites {
            let (ration, sightings) = (run.faults.ration, sightings(state));
            if ration == Ration::NewPlaces && sightings.is_often_blamed(site) {
                continue;
            }
            let tally = sightings.of(site);
            // An experiment that failed on one program may still teach a rule on another.
            let may_teach = run.faults.crash.as_ref().is_some_and(|crash| {
                site.build == Build::Fast
                    && (crash.kind == Kind::NullDereference
                        || crash.block.is_some_and(|block| block.site == 0))
            });
            let lacks_blamed = (tally.blamed)
                .is_some_and(|blamed| program.calls.iter().all(|call| call.function != blamed));
            let is_known = match lacks_blamed {
                true => tally.counts[1] > 0,
                false => tally.counts[0] > 0 || tally.blamed.is_some(),
            };
            if (!tally.is_bug || may_teach)
                && (ration == Ration::Any || !is_known)
                && tally.is_due(lacks_blamed)
            {
                self.due.push(site);
            }
        }
        Ok(!self.due.is_empty())
    }

    fn append_metadata(
        &mut self,
        _: &mut State,
        _: &mut NopEventManager,
        (run, ()): &Observers,
        testcase: &mut Testcase<Input>,
    ) -> Result<(), libafl::Error> {
        testcase.add_metadata(Solution {
            sites: std::mem::take(&mut self.due),
            ..run.faults.clone()
        });
        Ok(())
    }
}
