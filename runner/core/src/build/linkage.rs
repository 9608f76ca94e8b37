//! Tells from their symbols which sources make up a library, as a linker does with an archive.

use std::collections::{BTreeSet, HashMap};

use callsmith_api::model::Api;
use callsmith_core::Result;
use callsmith_core::build::{Object, defined_symbols, undefined_symbols};

pub struct Symbols {
    pub defined: BTreeSet<String>,
    undefined: BTreeSet<String>,
}

impl Symbols {
    pub fn of(object: &Object) -> Result<Self> {
        Ok(Self {
            defined: defined_symbols(&object.path)?,
            undefined: undefined_symbols(&object.path)?,
        })
    }

    pub fn is_program(&self) -> bool {
        self.defined.contains("main")
    }
}

/// For each unit, whether it is `certain`, or defines a function of `api`, or is needed by such a
/// unit. Of several that define a symbol the first counts, and a program only as a last resort.
pub fn needed(units: &[Symbols], api: &Api, certain: impl Fn(&Symbols) -> bool) -> Vec<bool> {
    let mut order: Vec<usize> = (0..units.len()).collect();
    order.sort_by_key(|&unit| units[unit].is_program());
    let mut providers = HashMap::new();
    for unit in order {
        for symbol in &units[unit].defined {
            providers.entry(symbol).or_insert(unit);
        }
    }
    let mut waiting: Vec<usize> = (api.functions.iter())
        .filter_map(|function| providers.get(&function.name).copied())
        .chain((0..units.len()).filter(|&unit| certain(&units[unit])))
        .collect();
    let mut needed = vec![false; units.len()];
    while let Some(unit) = waiting.pop() {
        if !std::mem::replace(&mut needed[unit], true) {
            let wanted = units[unit].undefined.iter();
            waiting.extend(wanted.filter_map(|symbol| providers.get(symbol)));
        }
    }
    needed
}

/// Keeps the items whose mark is set.
pub fn keep<T>(items: &mut Vec<T>, marks: &[bool]) {
    let mut marks = marks.iter();
    items.retain(|_| marks.next() == Some(&true));
}
