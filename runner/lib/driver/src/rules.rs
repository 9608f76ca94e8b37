//! Learned rules, as files and reports give them.

use callsmith_api::contract::{Clause, describe_among, rule_file};
use callsmith_api::model::Api;
use callsmith_engine::Learned;

/// The text of a rule file that holds them all, each below its evidence.
pub fn file(api: &Api, learned: &[Learned]) -> String {
    let rules: Vec<_> = (learned.iter())
        .map(|learned| (learned.clause.clone(), &learned.evidence))
        .collect();
    rule_file(api, &rules)
}

/// Those that are not tentative: the only ones that callsmith claims to be true.
pub fn firm(learned: &[Learned]) -> Vec<Clause> {
    let firm = learned.iter().filter(|rule| !rule.is_tentative());
    firm.map(|rule| rule.clause.clone()).collect()
}

/// A report's `constraints`. Their paths may pass through a cast that is `written`, or tentative.
pub fn constraints(api: &Api, learned: &[Learned], written: &[Clause]) -> Vec<String> {
    let all = learned.iter().map(|rule| &rule.clause).chain(written);
    let casts: Vec<_> = all.filter(|clause| clause.is_cast()).cloned().collect();
    let rules = describe_among(api, &firm(learned), &casts);
    rules.iter().map(ToString::to_string).collect()
}
