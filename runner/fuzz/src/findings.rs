//! A run's findings: one for each id, shown and saved as they arrive.

use std::sync::Mutex;

use callsmith_core::report::{Class, Finding};
use callsmith_core::run::Run;
use callsmith_core::{Result, lock};
use callsmith_engine::Discovery;
use callsmith_program::c_form::{self, Assertion};

use crate::subject::Subject;

/// Safe to use from every job.
pub struct Ledger<'a> {
    run: &'a Run,
    subject: &'a Subject,
    findings: Mutex<Vec<Finding>>,
}

impl<'a> Ledger<'a> {
    pub fn new(run: &'a Run, subject: &'a Subject) -> Self {
        Self {
            run,
            subject,
            findings: Mutex::default(),
        }
    }

    pub fn admit(&self, discovery: &Discovery, asserts: &[Assertion]) -> Result<()> {
        let api = self.subject.api();
        let mut finding = discovery.finding(self.run, &self.subject.library.name, api);
        let mut findings = lock(&self.findings);
        let outranks = |known: &Finding| known.class == Class::Bug || finding.class != Class::Bug;
        if (findings.iter()).any(|known| known.id == finding.id && outranks(known)) {
            return Ok(());
        }
        let options = c_form::Options {
            asserts: asserts.to_vec(),
            ..c_form::Options::for_interface(&self.subject.interface)
        };
        discovery.save(self.run, api, &mut finding, &options)?;
        if finding.class == Class::Bug {
            self.run.note(format!("{finding}\n"));
        }
        findings.retain(|known| known.id != finding.id);
        findings.push(finding);
        Ok(())
    }

    pub fn bugs(&self) -> usize {
        let findings = lock(&self.findings);
        let bugs = findings.iter().filter(|found| found.class == Class::Bug);
        bugs.count()
    }

    /// Lists the misuse, and returns every finding, bugs first.
    pub fn close(&self) -> Vec<Finding> {
        let mut findings = lock(&self.findings).clone();
        findings.sort_by_key(|finding| finding.class != Class::Bug);
        for misuse in &findings[self.bugs()..] {
            self.run
                .note(format!("{}\n  {}", misuse.headline(), misuse.evidence));
        }
        findings
    }
}
