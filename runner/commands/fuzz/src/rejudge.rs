//! Judges stored findings again when the facts may have changed: those of an earlier run, and at
//! the end of a run those that were found before its last rules.

use std::cmp::Reverse;
use std::time::Duration;

use callsmith_core::fault::{Fault, Kind};
use callsmith_core::report::{Class, Finding};
use callsmith_core::{Result, lock};
use callsmith_driver::store::saved::Saved;
use callsmith_engine::{Campaign, Discovery};
use callsmith_program::Program;

use crate::findings::{Findings, narrow_hang};
use crate::reference::mismatch;
use crate::reproducer::are_alike;

/// The time that a saved program gets.
const PATIENCE: Duration = Duration::from_secs(2);

/// What has become of a finding that an earlier run saved.
pub enum Fate {
    /// Its fault is still there, and may have another class.
    Shows(Box<Finding>),
    /// Its program no longer has that fault, but may have another.
    Gone(Program),
    /// It cannot be run, for this reason.
    Skipped(String),
}

/// Such as `bug 3f9a61c2 is misuse now: …`, if the class has changed.
pub fn change_of_class(was: &Finding, now: &Finding) -> Option<String> {
    let article = if now.class == Class::Misuse { "" } else { "a " };
    let Finding { id, class, .. } = was;
    (now.class != *class).then(|| {
        format!(
            "{class} {id} is {article}{} now: {}",
            now.class, now.evidence
        )
    })
}

impl Findings<'_> {
    /// Runs and judges a finding of an earlier run. `campaign` must have its saved rules.
    pub fn recheck(&self, saved: &Saved, campaign: &mut Campaign<'_>, job: usize) -> Result<Fate> {
        let out = self.run.out().path();
        let program = match saved.program(out, self.subject.api()) {
            Ok(program) => program,
            Err(error) => return Ok(Fate::Skipped(format!("it no longer fits: {error}"))),
        };
        if saved.finding.kind == Kind::Mismatch {
            let finding = &saved.finding;
            let source = saved.reproducer(out, &self.subject.interface)?;
            let fate = mismatch::recheck(self.run, self.subject, finding, &source, program)?;
            if matches!(fate, Fate::Shows(_)) {
                self.store.restore(finding.id.clone(), finding.clone());
            }
            return Ok(fate);
        }
        if campaign.repaired(program.clone()).is_none() {
            let reason = "it calls a function that is not among those to call";
            return Ok(Fate::Skipped(reason.to_owned()));
        }
        let Some(as_saved) = self.run_again(saved, &program, campaign)? else {
            return Ok(Fate::Gone(program));
        };
        let verdict = self.verdict(saved, &program, campaign)?;
        Ok(match self.replace(saved, as_saved, verdict, campaign)? {
            Some(now) => {
                lock(&self.judged_under).insert(now.id.clone(), (job, campaign.revision()));
                Fate::Shows(Box::new(now))
            }
            None => Fate::Gone(program),
        })
    }

    /// Judges each bug again, and each suspect that now breaks a firm rule, unless that was last done
    /// under the facts that `campaign` has now. One whose fault does not repeat keeps its class: it has been seen in a new process.
    pub fn judge_under_final_facts(&self, campaign: &mut Campaign<'_>, job: usize) -> Result<()> {
        let (out, facts) = (self.run.out().path(), (job, campaign.revision()));
        for was in self.store.findings() {
            let is_stale = (lock(&self.judged_under).get(&was.id)).is_some_and(|it| *it != facts);
            if !is_stale || was.class == Class::Misuse {
                continue;
            }
            let Some(saved) = Saved::find(out, &was.id)? else {
                continue;
            };
            let program = saved.program(out, self.subject.api())?;
            // A learned rule may forbid a suspect's choice, but never allows it.
            if was.class == Class::Suspect && campaign.permits(&program) {
                continue;
            }
            let Some(verdict) = self.verdict(&saved, &program, campaign)? else {
                continue;
            };
            let now = self.store.finding(&verdict);
            if (now.class, &now.reason, &now.question) == (was.class, &was.reason, &was.question) {
                continue;
            }
            if let Some(as_saved) = self.run_again(&saved, &program, campaign)?
                && let Some(now) = self.replace(&saved, as_saved, Some(verdict), campaign)?
                && (was.class == Class::Bug || now.class == Class::Bug)
                && let Some(change) = change_of_class(&was, &now)
            {
                self.run.note(change);
                if now.class == Class::Bug {
                    self.announce(&now);
                }
            }
        }
        Ok(())
    }

    /// How like the saved one a fault is, if it can be the same at all.
    fn likeness(&self, saved: &Saved, fault: &Fault) -> Option<(bool, bool, bool)> {
        let was = &saved.finding;
        let now = (self.run).finding(&self.subject.library.name, was.class, fault);
        let likeness = (
            now.id == was.id,
            now.function == was.function,
            now.kind == was.kind,
        );
        are_alike(fault.kind, was.kind).then_some(likeness)
    }

    /// The saved fault as its own program shows it now, if it does.
    fn run_again(
        &self,
        saved: &Saved,
        program: &Program,
        campaign: &mut Campaign<'_>,
    ) -> Result<Option<Discovery>> {
        let (trial, faults) = campaign.executor().confirm(program, PATIENCE)?;
        let crashed = (trial.outcome.crash()).and_then(|it| program.calls.get(it.call as usize));
        let alike = faults
            .into_iter()
            .filter_map(|it| Some((self.likeness(saved, &it)?, it)));
        let closest = alike.max_by_key(|(likeness, _)| *likeness);
        Ok(
            (closest.zip(crashed.or(program.calls.last()))).map(|((_, fault), call)| Discovery {
                class: saved.finding.class,
                reason: "",
                question: None,
                fault,
                function: call.function,
                program: program.clone(),
                evidence: String::new(),
                freed: saved.freed.clone(),
            }),
        )
    }

    /// What the engine makes of the saved fault today.
    fn verdict(
        &self,
        saved: &Saved,
        program: &Program,
        campaign: &mut Campaign<'_>,
    ) -> Result<Option<Discovery>> {
        let judged = campaign.judge(program)?.into_iter();
        let alike = judged.filter_map(|it| Some((self.likeness(saved, &it.fault)?, it)));
        let closest = alike.max_by_key(|(likeness, found)| (*likeness, Reverse(found.class)));
        Ok(closest.map(|(_, found)| found))
    }

    /// Stores the finding with its new verdict, or with its old one if the engine gave none.
    /// Returns nothing if it is a bug that its reproducer does not show.
    fn replace(
        &self,
        saved: &Saved,
        as_saved: Discovery,
        verdict: Option<Discovery>,
        campaign: &mut Campaign<'_>,
    ) -> Result<Option<Finding>> {
        let judged = verdict.as_ref().map(|verdict| self.store.finding(verdict));
        let judged = judged.unwrap_or_else(|| saved.finding.clone());
        // A bug's own program stays as a regression test, whatever becomes of its class.
        let mut discovery = verdict
            .filter(|_| !saved.is_regression_test())
            .unwrap_or(as_saved);
        narrow_hang(&mut discovery, campaign.executor());
        let finding = Finding {
            class: judged.class,
            reason: judged.reason,
            question: judged.question,
            evidence: judged.evidence,
            ..self.store.finding(&discovery)
        };
        let options = self.reproducer_options(&campaign.executor().asserts);
        if !self.confirm(&discovery, &finding, &options)? {
            return Ok(None);
        }
        self.store
            .update(saved, &discovery, finding, &options)
            .map(Some)
    }
}
