//! The labels that say whether a reported fault is real and whether a learned rule is true.

use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xtask::shell;

use crate::callsmith::Finding;
use crate::fixture;

/// A row of `data/faults.csv`. Its first five fields say which fault it is about, in any campaign.
#[derive(Deserialize, Serialize)]
pub struct Fault {
    pub library: String,
    pub kind: String,
    pub function: Option<String>,
    /// Without its folders.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The function of the API that leads there. If it is empty, the label holds for any other.
    pub call: Option<String>,
    /// Whether the calls are legal and the library is at fault. Empty until it is labelled.
    pub real: Option<bool>,
    /// Shared by the real faults that one change to the library would mend.
    pub root_cause: String,
    pub reason: String,
}

/// A row of `data/rules.csv`.
#[derive(Deserialize, Serialize)]
pub struct Rule {
    pub library: String,
    pub rule: String,
    /// Empty until it is labelled.
    #[serde(rename = "true")]
    pub is_true: Option<bool>,
    pub reason: String,
}

pub struct Labels {
    pub faults: Vec<Fault>,
    pub rules: Vec<Rule>,
}

impl Fault {
    pub fn unlabelled(library: &str, finding: &Finding) -> Self {
        Self {
            library: library.to_owned(),
            kind: finding.kind.clone(),
            function: finding.function.clone(),
            file: (finding.file.as_deref()).map(|file| shell::file_name(file).to_owned()),
            line: finding.line,
            call: finding.call().map(str::to_owned),
            real: None,
            root_cause: String::new(),
            reason: String::new(),
        }
    }

    fn key(&self) -> impl Ord {
        let place = (&self.function, &self.file, self.line);
        (&self.library, &self.kind, place)
    }
}

impl Labels {
    pub fn checked_in() -> Result<Self> {
        Ok(Self {
            faults: read(&fixture("data/faults.csv"))?,
            rules: read(&fixture("data/rules.csv"))?,
        })
    }

    pub fn of_fault(&self, library: &str, finding: &Finding) -> Option<&Fault> {
        let wanted = Fault::unlabelled(library, finding);
        let at_place = (self.faults.iter())
            .filter(|fault| fault.real.is_some() && fault.key() == wanted.key());
        at_place
            .filter(|fault| fault.call.is_none() || fault.call == wanted.call)
            .max_by_key(|fault| &fault.call)
    }

    pub fn of_rule(&self, library: &str, rule: &str) -> Rule {
        let known = (self.rules.iter()).find(|it| it.library == library && it.rule == rule);
        Rule {
            library: library.to_owned(),
            rule: rule.to_owned(),
            is_true: known.and_then(|known| known.is_true),
            reason: known.map(|known| known.reason.clone()).unwrap_or_default(),
        }
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let rows = csv::Reader::from_path(path).and_then(|file| file.into_deserialize().collect());
    rows.with_context(|| format!("cannot read {}", path.display()))
}

pub fn write(path: &Path, rows: &[impl Serialize]) -> Result<()> {
    let write = || -> csv::Result<()> {
        let mut file = csv::Writer::from_path(path)?;
        rows.iter().try_for_each(|row| file.serialize(row))?;
        Ok(file.flush()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::libraries::catalogue::VERDICTS;

    #[test]
    fn each_fault_has_one_whole_label() {
        let labels = Labels::checked_in().unwrap();
        let mut keys = BTreeSet::new();
        for fault in &labels.faults {
            let name = format!("{} at {:?}:{:?}", fault.kind, fault.file, fault.line);
            assert!(
                keys.insert((fault.key(), &fault.call)),
                "{name} is labelled twice"
            );
            assert!(VERDICTS.iter().any(|it| it.name == fault.library), "{name}");
            assert_eq!(fault.real, Some(!fault.root_cause.is_empty()), "{name}");
            assert!(!fault.reason.is_empty(), "{name}");
        }
    }
}
