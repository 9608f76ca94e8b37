//! All that is known of how a library may be called, indexed for the questions that are asked of it.

mod allow;
mod revise;
mod rule;

use std::rc::Rc;

use callsmith_api::contract::{Choice, Clause, Constraint, Order, Place, Port, Reason, Step};
use callsmith_api::model::{Api, FunctionId, TypeId};
use callsmith_program::c_form::Assertion;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub use rule::{Rule, Source, Strictness};

use crate::path::ArgPath;

/// A rule that an experiment taught, and what the experiment showed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Learned {
    pub clause: Clause,
    pub evidence: String,
}

/// A `ctx` rule: a call that must, should or must not come first.
#[derive(Clone, Copy, Debug)]
pub struct Precedence {
    pub argument: Option<u8>,
    pub first: FunctionId,
    pub order: Order,
    pub source: Source,
}

/// Shared, so that they can be read while the generator that holds them is at work.
pub type Rules = Rc<Vec<Rule>>;

/// The facts on one function.
#[derive(Clone, Default)]
pub struct FunctionFacts {
    /// In the order in which they are enforced.
    pub rules: Rules,
    pub precedences: Vec<Precedence>,
    /// Its handles, each with a position in [`Facts::aliases`].
    pub ports: Vec<(Port, usize)>,
    /// Whether its result is not the caller's to free or give away.
    pub borrowed: bool,
    /// The result with which it says that it succeeded.
    pub success: Option<(i64, Source)>,
    allowed: Vec<Choice>,
    /// For kinds of question, whether a caller may make the choice.
    answers: Vec<(Reason, bool)>,
}

#[derive(Clone, Default)]
pub struct Facts {
    functions: Vec<FunctionFacts>,
    /// The rules on values of a type, and on pointers to it.
    pub types: FxHashMap<(TypeId, bool), Rules>,
    /// The types that only the library makes.
    pub opaque: FxHashMap<TypeId, Source>,
    /// The arguments through which each type is made.
    pub makers: FxHashMap<TypeId, Vec<(FunctionId, u8)>>,
    /// Each kind of handle, or variant of a type, with the places that hold it.
    pub aliases: Vec<(String, Vec<(FunctionId, Port)>)>,
    pub asserts: Vec<Assertion>,
    /// The fields that programs do not overwrite in a struct that the library has set up.
    pub private_fields: FxHashSet<(TypeId, u16)>,
    /// Whether any rule is about more than one call.
    pub spans_calls: bool,
    /// Whether any rule is an `$end_of`.
    pub has_ranges: bool,
    pub learned: Vec<Learned>,
    /// Counts changes.
    pub revision: u32,
    /// The rules that did not come from experiments.
    pub(crate) stated: Vec<(Clause, Source)>,
    /// What passing runs have broken, with the strongest source that may still teach it.
    refuted: FxHashMap<Clause, Option<Source>>,
}

impl Facts {
    pub fn new(api: &Api, written: &[Clause]) -> Self {
        let mut facts = Self {
            functions: vec![FunctionFacts::default(); api.functions.len()],
            ..Self::default()
        };
        for clause in written {
            facts.state(api, clause.clone(), Source::Written);
        }
        facts
    }

    /// Takes on a rule that the user or the header states. The user's outranks the header's.
    pub fn state(&mut self, api: &Api, clause: Clause, source: Source) {
        if source == Source::Written || !self.is_overridden(&clause) {
            self.index(api, &clause, source);
            self.stated.push((clause, source));
        }
    }

    #[inline]
    pub fn of(&self, function: FunctionId) -> &FunctionFacts {
        &self.functions[function.0 as usize]
    }

    pub fn rules_at<'f>(
        &'f self,
        function: FunctionId,
        path: &'f ArgPath,
    ) -> impl Iterator<Item = &'f Rule> {
        let rules = self.of(function).rules.iter();
        rules.filter(|rule| !path.in_callback && path.is_at(&rule.place))
    }

    pub fn has(
        &self,
        function: FunctionId,
        path: &ArgPath,
        test: impl Fn(&Constraint) -> bool,
    ) -> bool {
        (self.rules_at(function, path)).any(|rule| test(&rule.constraint))
    }

    /// The argument that `function` is known to destroy.
    pub fn freed_by(&self, function: FunctionId) -> Option<u8> {
        let mut rules = self.of(function).rules.iter();
        let rule = rules.find(|rule| rule.constraint == Constraint::Frees)?;
        Some(rule.place.argument)
    }

    /// The argument that takes this one over.
    pub fn holder(&self, function: FunctionId, argument: u8) -> Option<u8> {
        (self.of(function).rules.iter()).find_map(|rule| match rule.constraint {
            Constraint::TakenBy(holder) if rule.place.argument == argument => Some(holder),
            _ => None,
        })
    }

    /// The rule that ties the size of the array at `path` to the other arguments: its length, if it
    /// has one.
    #[inline]
    pub fn measure(&self, function: FunctionId, path: &ArgPath) -> Option<&Rule> {
        let rules = self.of(function).rules.iter();
        let measures = rules.filter(|rule| rule.measured().is_some_and(|array| path.is_at(array)));
        measures.min_by_key(|rule| (!rule.source.is_stated(), !rule.is_length()))
    }

    #[inline]
    pub fn speaks_of_types(&self) -> bool {
        !(self.types.is_empty() && self.opaque.is_empty() && self.private_fields.is_empty())
    }

    /// Whether several functions are known to succeed with 1, and none with anything else.
    pub fn fails_with_zero(&self) -> bool {
        let mut known = self.functions.iter().filter_map(|facts| facts.success);
        known.clone().count() > 1 && known.all(|(success, _)| success == 1)
    }

    /// Every rule on a function or a type.
    pub fn all_rules(&self) -> impl Iterator<Item = &Rule> {
        let of_functions = self.functions.iter().map(|facts| &facts.rules);
        (of_functions.chain(self.types.values())).flat_map(|rules| rules.iter())
    }

    fn of_mut(&mut self, function: FunctionId) -> &mut FunctionFacts {
        &mut self.functions[function.0 as usize]
    }

    /// Builds the tables again, now that a learned rule has gone.
    fn reindex(&mut self, api: &Api) {
        let old = std::mem::replace(self, Self::new(api, &[]));
        for (clause, source) in &old.stated {
            self.index(api, clause, *source);
        }
        for learned in &old.learned {
            self.index(api, &learned.clause, Source::Learned);
        }
        (self.stated, self.learned, self.refuted) = (old.stated, old.learned, old.refuted);
        self.revision = old.revision + 1;
    }

    fn index(&mut self, api: &Api, clause: &Clause, source: Source) {
        self.revision += 1;
        let rule = |place, constraint| Rule {
            place,
            constraint,
            source,
        };
        match clause.clone() {
            Clause::Tentative(clause) => self.index(api, &clause, Source::Tentative),
            Clause::Function {
                function,
                place,
                constraint,
            } => self.index_on_function(function, rule(place, constraint)),
            Clause::Type {
                ty,
                pointer,
                place,
                constraint,
            } => self.index_on_type((ty, pointer), rule(place, constraint)),
            Clause::InitWith {
                ty,
                pointer,
                function,
                argument,
            } => {
                let ty = api.target(ty).filter(|_| !pointer).unwrap_or(ty);
                (self.makers.entry(ty).or_default()).push((function, argument));
                if source.is_stated() {
                    self.opaque.insert(ty, source);
                }
            }
            Clause::Context {
                function,
                argument,
                first,
                order,
            } => {
                self.spans_calls = true;
                self.of_mut(function).precedences.push(Precedence {
                    argument,
                    first,
                    order,
                    source: match order {
                        Order::Preferred => Source::Tentative,
                        _ => source,
                    },
                });
            }
            Clause::Borrowed(function) => {
                self.spans_calls = true;
                self.of_mut(function).borrowed = true;
            }
            Clause::Success { function, value } => {
                self.of_mut(function).success = Some((value, source))
            }
            Clause::Allow { function, choice } => self.of_mut(function).allowed.push(choice),
            Clause::Answer {
                allowed,
                reason,
                functions,
            } => {
                for function in functions {
                    self.of_mut(function).answers.push((reason, allowed));
                }
            }
            Clause::Variant { function, name } => self.index_port(name, function, Port::Result),
            Clause::Alias { name, ports } => {
                for (function, port) in ports {
                    self.index_port(name.clone(), function, port);
                }
            }
            Clause::Assert {
                function,
                equal,
                value,
            } => self.asserts.push(Assertion {
                function,
                equal,
                value,
            }),
            // The front end turns these into the plan.
            Clause::Target(_) | Clause::Include(_) | Clause::Exclude(_) | Clause::Key(_) => {}
        }
    }

    fn index_on_function(&mut self, function: FunctionId, rule: Rule) {
        let Place { argument, steps } = &rule.place;
        match (&rule.constraint, &steps[..]) {
            (Constraint::Variant(name), []) => {
                self.index_port(name.clone(), function, Port::Argument(*argument));
            }
            (Constraint::Variant(name), [Step::Each]) => {
                self.index_port(name.clone(), function, Port::Behind(*argument));
            }
            _ => {
                self.spans_calls |= rule.spans_calls();
                self.has_ranges |= matches!(rule.constraint, Constraint::EndOf(_));
                insert(&mut self.of_mut(function).rules, rule);
            }
        }
    }

    fn index_on_type(&mut self, key: (TypeId, bool), rule: Rule) {
        match (&rule.constraint, &rule.place.steps[..]) {
            (Constraint::Opaque, []) => drop(self.opaque.entry(key.0).or_insert(rule.source)),
            (Constraint::Private, [Step::Field(field)] | [Step::Each, Step::Field(field)]) => {
                self.private_fields.insert((key.0, *field));
            }
            _ => {
                self.has_ranges |= matches!(rule.constraint, Constraint::EndOf(_));
                insert(self.types.entry(key).or_default(), rule);
            }
        }
    }

    fn index_port(&mut self, name: String, function: FunctionId, port: Port) {
        let known = self.aliases.iter().position(|(other, _)| *other == name);
        let alias = known.unwrap_or_else(|| {
            self.aliases.push((name, Vec::new()));
            self.aliases.len() - 1
        });
        self.aliases[alias].1.push((function, port));
        self.of_mut(function).ports.push((port, alias));
    }
}

fn insert(rules: &mut Rules, rule: Rule) {
    let rules = Rc::make_mut(rules);
    rules.push(rule);
    rules.sort_by_key(Rule::rank);
}
