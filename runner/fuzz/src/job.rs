//! One core's share of a campaign: resumes, steps the engine, and passes on what it finds.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use callsmith_core::run::CaseContext;
use callsmith_core::{Result, interrupt, lock};
use callsmith_engine::{Campaign, Lab, Learned, Plan, Target};
use serde::Serialize;

use crate::corpus::{self, Corpus};
use crate::findings::Ledger;
use crate::subject::Subject;
use crate::{counted, learned};

/// How often a job tells of its progress.
const TICK: Duration = Duration::from_millis(200);
/// Each point of the timeline lies this much later than the last, so long runs have few.
const TIMELINE_GROWTH: f64 = 1.02;

#[derive(Clone, Copy)]
pub struct Budget {
    pub time: Duration,
    /// For each job.
    pub executions: u64,
}

/// What the jobs of one run share.
pub struct Team<'a> {
    pub context: &'a CaseContext<'a>,
    pub subject: &'a Subject,
    pub target: &'a Target,
    pub plan: Plan<'a>,
    pub budget: Budget,
    pub started: Instant,
    pub corpus: Corpus,
    pub ledger: Ledger<'a>,
    /// The rules of earlier runs.
    pub inherited: Vec<Learned>,
    pub progress: Mutex<Progress>,
    /// Set when a job fails, which stops the others.
    pub abandoned: AtomicBool,
}

#[derive(Default)]
pub struct Progress {
    /// By job.
    pub executions: Vec<u64>,
    pub edges: Edges,
    pub timeline: Vec<Point>,
    pub learned: Vec<Learned>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Edges {
    pub covered: usize,
    pub total: usize,
}

#[derive(Clone, Copy, Serialize)]
pub struct Point {
    pub seconds: f64,
    pub executions: u64,
    pub edges: usize,
}

struct Job<'t, 'a> {
    team: &'t Team<'a>,
    index: usize,
    campaign: Campaign<'a>,
    saved_revision: Option<u32>,
}

impl Team<'_> {
    /// Job 0 speaks for all: it alone shows progress and saves the rules.
    pub fn work(&self, index: usize) -> Result<()> {
        let plan = Plan {
            seed: self.plan.seed.wrapping_add(index as u64),
            ..self.plan.clone()
        };
        let worked = Lab::new(self.context.run, self.target)
            .and_then(|lab| Campaign::new(lab, &plan))
            .and_then(|campaign| {
                let mut job = Job {
                    team: self,
                    index,
                    campaign,
                    saved_revision: None,
                };
                job.resume()?;
                let searched = job.search();
                job.tell(true).and(searched)
            });
        self.abandoned.fetch_or(worked.is_err(), Relaxed);
        worked
    }
}

impl Job<'_, '_> {
    fn resume(&mut self) -> Result<()> {
        let team = self.team;
        for rule in &team.inherited {
            self.campaign.adopt(rule.clone());
        }
        let misfits = (team.corpus).read(team.subject.api(), |programs| {
            self.campaign.import(programs)
        })?;
        if self.index == 0 {
            corpus::note_misfits(team.context.run, misfits);
        }
        Ok(())
    }

    fn search(&mut self) -> Result<()> {
        let (budget, started) = (self.team.budget, Instant::now());
        let (before, mut next_tick) = (self.campaign.executions(), Duration::ZERO);
        while !self.team.abandoned.load(Relaxed) {
            interrupt::check()?;
            let elapsed = started.elapsed();
            if elapsed >= budget.time || self.campaign.executions() - before >= budget.executions {
                break;
            }
            self.campaign.step()?;
            self.pass_on()?;
            if elapsed >= next_tick {
                next_tick = elapsed + TICK;
                self.tell(false)?;
            }
        }
        self.campaign.settle()?;
        self.pass_on()
    }

    fn pass_on(&mut self) -> Result<()> {
        let (team, news) = (self.team, self.campaign.news());
        for program in &news.programs {
            corpus::save(team.context.run, team.subject.api(), program)?;
        }
        for discovery in &news.discoveries {
            team.ledger.admit(discovery, &self.campaign.lab().asserts)?;
        }
        Ok(())
    }

    fn tell(&mut self, is_last: bool) -> Result<()> {
        let (team, (covered, total)) = (self.team, self.campaign.edges()?);
        let mut progress = lock(&team.progress);
        progress.executions[self.index] = self.campaign.executions();
        // Jobs share their corpus, so the one that is ahead has nearly all of the others' edges.
        let covered = progress.edges.covered.max(covered);
        progress.edges = Edges { covered, total };
        let point = Point {
            seconds: team.started.elapsed().as_secs_f64(),
            executions: progress.executions.iter().sum(),
            edges: covered,
        };
        let is_due = |last: &Point| point.seconds > last.seconds * TIMELINE_GROWTH;
        if is_last || self.index == 0 && progress.timeline.last().is_none_or(is_due) {
            progress.timeline.push(point);
        }
        if self.index != 0 {
            return Ok(());
        }
        let revision = Some(self.campaign.revision());
        if std::mem::replace(&mut self.saved_revision, revision) != revision {
            progress.learned = self.campaign.learned().to_vec();
            learned::save(team.context.run, team.subject.api(), &progress.learned)?;
        }
        let status = format!(
            "in {:.0} s, {covered} of {total} edges, {}",
            point.seconds,
            counted(team.ledger.bugs(), "bug")
        );
        team.context.progress(point.executions, &status);
        Ok(())
    }
}
