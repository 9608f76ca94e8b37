//! All that is known of how a library may be called: the written rules, and those learned.

use std::rc::Rc;

use callsmith_api::contract::{Amount, Clause, Constraint, Order, Place, Port};
use callsmith_api::model::{Api, FunctionId, TypeId};
use callsmith_program::c_form::Assertion;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::spot::Spot;

/// A rule that an experiment taught, and what the experiment showed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Learned {
    pub clause: Clause,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authority {
    Written,
    Learned,
    /// It keeps programs clear of a crash whose true rule the language cannot state.
    Habit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Demand {
    Stated(Constraint),
    /// This array ends with a zero element.
    Terminated,
    /// The call's result points to this object, and is dead once this is.
    KeptByResult,
    /// This object is not yet connected with that argument.
    ApartFrom(u8),
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub place: Place,
    pub demand: Demand,
    pub authority: Authority,
}

#[derive(Clone, Copy, Debug)]
pub struct Precedence {
    pub argument: Option<u8>,
    pub first: FunctionId,
    pub order: Order,
}

/// Shared, so that they can be read while the author that holds them is at work.
pub type Rules = Rc<Vec<Rule>>;

/// The rules on one function.
#[derive(Clone)]
pub struct Terms {
    /// In the order in which they are enforced.
    pub rules: Rules,
    pub precedences: Vec<Precedence>,
    /// Its handles, each with a position in [`Contract::aliases`].
    pub ports: Vec<(Port, usize)>,
    pub borrowed: bool,
    params: usize,
}

#[derive(Clone, Default)]
pub struct Contract {
    functions: Vec<Terms>,
    /// The rules on values of a type, and on pointers to it.
    pub types: FxHashMap<(TypeId, bool), Rules>,
    /// The types that only the library makes.
    pub opaque: FxHashSet<TypeId>,
    /// The arguments through which each type is made.
    pub makers: FxHashMap<TypeId, Vec<(FunctionId, u8)>>,
    pub aliases: Vec<Vec<(FunctionId, Port)>>,
    pub asserts: Vec<Assertion>,
    /// The fields that programs do not overwrite in a struct that the library has set up.
    pub private_fields: FxHashSet<(TypeId, u16)>,
    /// Each function with one whose `void *` handles or buffers are not what it takes.
    pub mismatches: FxHashSet<(FunctionId, FunctionId)>,
    /// Whether any rule is about more than one call.
    pub spans_calls: bool,
    pub learned: Vec<Learned>,
    /// Counts changes.
    pub revision: u32,
}

impl Rule {
    pub fn constraint(&self) -> Option<&Constraint> {
        if let Demand::Stated(constraint) = &self.demand {
            Some(constraint)
        } else {
            None
        }
    }

    /// The array whose size this rule ties to a number among the arguments.
    pub fn measured(&self) -> Option<&Place> {
        match self.constraint()? {
            Constraint::Len(array) | Constraint::Range(_, Amount::Len(array)) => Some(array),
            Constraint::Factors(_) | Constraint::ArrayLen(Amount::Len(_) | Amount::Value(_)) => {
                Some(&self.place)
            }
            _ => None,
        }
    }

    /// The places that this rule speaks of.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let amounts = match self.constraint() {
            Some(Constraint::Factors(amounts)) => &amounts[..],
            Some(Constraint::ArrayLen(amount)) => std::slice::from_ref(amount),
            _ => &[],
        };
        let others = amounts.iter().filter_map(|amount| match amount {
            Amount::Len(place) | Amount::Value(place) | Amount::Index(place) => Some(place),
            Amount::Constant(_) => None,
        });
        others.chain(self.measured()).chain([&self.place])
    }

    /// Shapes come before the numbers that bound sizes, sizes before the numbers that tell them,
    /// and the outside of a value before its inside.
    fn rank(&self) -> (usize, u8) {
        let rank = match self.constraint() {
            Some(Constraint::Range(_, Amount::Len(_))) => 7,
            Some(Constraint::ArrayLen(Amount::Len(_))) => 6,
            Some(Constraint::Len(_)) => 5,
            Some(Constraint::Factors(_)) => 4,
            Some(Constraint::ArrayLen(_)) => 3,
            Some(Constraint::NonZero | Constraint::Range(..)) => 2,
            Some(Constraint::NonNull) => 1,
            Some(_) => 0,
            None => 8,
        };
        let depth = self
            .place
            .steps
            .len()
            .max(self.measured().map_or(0, |array| array.steps.len()));
        (depth, rank)
    }
}

impl Contract {
    pub fn new(api: &Api, written: &[Clause]) -> Self {
        // A suite has a contract for each case, and most of its functions have no rules.
        let no_rules = Rules::default();
        let mut contract = Self {
            functions: api
                .functions
                .iter()
                .map(|function| Terms {
                    rules: Rc::clone(&no_rules),
                    precedences: Vec::new(),
                    ports: Vec::new(),
                    borrowed: false,
                    params: function.signature.params.len(),
                })
                .collect(),
            ..Self::default()
        };
        written
            .iter()
            .for_each(|clause| contract.add(api, clause, Authority::Written));
        contract
    }

    /// Gives a parameter that is declared as an array, `char out[32]`, at least its elements.
    pub fn honour_declared_lengths(&mut self, api: &Api) {
        for function in api.function_ids() {
            for (index, param) in api[function].signature.params.iter().enumerate() {
                if let Some(count @ 1..=4096) = param.declared_len {
                    let least = Constraint::ArrayLen(Amount::Constant(count as i64));
                    self.acquire(
                        function,
                        Spot::argument(index, param.ty).place(),
                        Demand::Stated(least),
                    );
                }
            }
        }
    }

    #[inline]
    pub fn of(&self, function: FunctionId) -> &Terms {
        &self.functions[function.0 as usize]
    }

    pub fn rules_at<'c>(
        &'c self,
        function: FunctionId,
        spot: &'c Spot,
    ) -> impl Iterator<Item = &'c Rule> {
        self.of(function)
            .rules
            .iter()
            .filter(|rule| !spot.in_callback && spot.is_at(&rule.place))
    }

    pub fn has(
        &self,
        function: FunctionId,
        spot: &Spot,
        test: impl Fn(&Constraint) -> bool,
    ) -> bool {
        self.rules_at(function, spot)
            .filter_map(Rule::constraint)
            .any(test)
    }

    /// Whether `function` is known to destroy one of its arguments.
    pub fn frees(&self, function: FunctionId) -> bool {
        let mut rules = self.of(function).rules.iter();
        rules.any(|rule| rule.constraint() == Some(&Constraint::Frees))
    }

    /// The rule that ties the size of the array at `spot` to a number.
    #[inline]
    pub fn measure(&self, function: FunctionId, spot: &Spot) -> Option<&Rule> {
        self.of(function)
            .rules
            .iter()
            .find(|rule| rule.measured().is_some_and(|array| spot.is_at(array)))
    }

    /// Takes on a rule that was learned. Returns false if it is known, or a written one overrides it.
    pub fn learn(&mut self, api: &Api, learned: Learned) -> bool {
        if self
            .learned
            .iter()
            .any(|known| known.clause == learned.clause)
            || self.is_overridden(&learned.clause)
        {
            return false;
        }
        if let Clause::Function {
            function,
            place,
            constraint,
        } = &learned.clause
        {
            let demand = Demand::Stated(constraint.clone());
            if !self.can_hold(
                *function,
                &Rule {
                    place: place.clone(),
                    demand,
                    authority: Authority::Learned,
                },
            ) {
                return false;
            }
            if let Constraint::Len(array) = constraint {
                if self.are_paired_otherwise(*function, place, array) {
                    return false;
                }
                self.loosen(*function, array);
            }
            // A later experiment has seen more: a larger least length, or that 0 hangs too.
            self.retract(*function, |rule| {
                rule.place == *place
                    && matches!(
                        (rule.constraint(), constraint),
                        (
                            Some(Constraint::ArrayLen(Amount::Constant(_))),
                            Constraint::ArrayLen(Amount::Constant(_))
                        ) | (
                            Some(Constraint::Range(_, Amount::Constant(_))),
                            Constraint::Range(_, Amount::Constant(_))
                        )
                    )
            });
        }
        self.add(api, &learned.clause, Authority::Learned);
        self.learned.push(learned);
        true
    }

    /// An array that is measured after all may be of any length, and end anyhow.
    fn loosen(&mut self, function: FunctionId, array: &Place) {
        self.retract(function, |rule| {
            rule.place == *array
                && matches!(
                    rule.demand,
                    Demand::Terminated
                        | Demand::Stated(Constraint::ArrayLen(Amount::Constant(2..)))
                )
        });
    }

    /// Whether a number is already one array's length, and `array` already has another number for
    /// its own. Then the two only seemed to belong together, as a copy's source and target do.
    fn are_paired_otherwise(&self, function: FunctionId, number: &Place, array: &Place) -> bool {
        let rules = self.of(function).rules.iter();
        let mut pairs = rules.filter_map(|rule| match rule.constraint()? {
            Constraint::Len(array) => Some((&rule.place, array)),
            _ => None,
        });
        pairs.clone().any(|pair| pair.0 == number) && pairs.any(|pair| pair.1 == array)
    }

    /// Takes on a rule that is not reported. Returns false if it is known.
    pub fn acquire(&mut self, function: FunctionId, place: Place, demand: Demand) -> bool {
        let known = self.of(function).rules.iter().any(|rule| {
            rule.place == place && (rule.demand == demand || rule.authority == Authority::Written)
        });
        let rule = Rule {
            place,
            demand,
            authority: Authority::Habit,
        };
        let is_new = !known && self.can_hold(function, &rule);
        if is_new {
            self.add_rule(function, rule);
        }
        is_new
    }

    /// No rule can name an argument after `...`, which the next call may not have.
    fn can_hold(&self, function: FunctionId, rule: &Rule) -> bool {
        rule.places()
            .all(|place| usize::from(place.argument) < self.of(function).params)
    }

    /// Takes on a rule that follows from a learned one, and so is not reported again.
    pub fn infer(&mut self, function: FunctionId, place: Place, constraint: Constraint) {
        if self
            .of(function)
            .rules
            .iter()
            .all(|rule| rule.place != place)
        {
            if let Constraint::Len(array) = &constraint {
                self.loosen(function, array);
            }
            self.add_rule(
                function,
                Rule {
                    place,
                    demand: Demand::Stated(constraint),
                    authority: Authority::Learned,
                },
            );
        }
    }

    /// Drops the rules on `function` that `test` picks, unless they are written.
    pub fn retract(&mut self, function: FunctionId, test: impl Fn(&Rule) -> bool) {
        let rules = Rc::make_mut(&mut self.functions[function.0 as usize].rules);
        for rule in rules.extract_if(.., |rule| {
            rule.authority != Authority::Written && test(rule)
        }) {
            if let Demand::Stated(constraint) = rule.demand {
                let clause = Clause::Function {
                    function,
                    place: rule.place,
                    constraint,
                };
                self.learned.retain(|learned| learned.clause != clause);
            }
            self.revision += 1;
        }
    }

    /// Drops the learned ways to make `ty` whose function `test` picks.
    pub fn retract_makers(&mut self, ty: TypeId, test: impl Fn(FunctionId) -> bool) {
        let is_dropped = |learned: &mut Learned| match learned.clause {
            Clause::InitWith {
                ty: made, function, ..
            } => made == ty && test(function),
            _ => false,
        };
        for learned in self.learned.extract_if(.., is_dropped) {
            if let (
                Clause::InitWith {
                    function, argument, ..
                },
                Some(makers),
            ) = (learned.clause, self.makers.get_mut(&ty))
            {
                makers.retain(|&maker| maker != (function, argument));
            }
            self.revision += 1;
        }
    }

    fn is_overridden(&self, clause: &Clause) -> bool {
        match clause {
            Clause::Function {
                function,
                place,
                constraint,
            } => self.of(*function).rules.iter().any(|rule| {
                // A pointer's length or cast says nothing of whether it may be NULL.
                let unrelated = *constraint == Constraint::NonNull
                    && matches!(
                        rule.constraint(),
                        Some(
                            Constraint::ArrayLen(_)
                                | Constraint::Factors(_)
                                | Constraint::CastFrom(_)
                        )
                    );
                rule.authority == Authority::Written && rule.place == *place && !unrelated
            }),
            Clause::Context {
                function, first, ..
            } => self
                .of(*function)
                .precedences
                .iter()
                .any(|known| known.first == *first),
            _ => false,
        }
    }

    fn add(&mut self, api: &Api, clause: &Clause, authority: Authority) {
        self.revision += 1;
        match clause.clone() {
            Clause::Function {
                function,
                place,
                constraint,
            } => {
                self.add_rule(
                    function,
                    Rule {
                        place,
                        demand: Demand::Stated(constraint),
                        authority,
                    },
                );
            }
            Clause::Type {
                ty,
                place,
                constraint: Constraint::Opaque,
                ..
            } if place.steps.is_empty() => drop(self.opaque.insert(ty)),
            Clause::Type {
                ty,
                pointer,
                place,
                constraint,
            } => {
                let rules = Rc::make_mut(self.types.entry((ty, pointer)).or_default());
                rules.push(Rule {
                    place,
                    demand: Demand::Stated(constraint),
                    authority,
                });
                rules.sort_by_key(Rule::rank);
            }
            Clause::InitWith {
                ty,
                pointer,
                function,
                argument,
            } => {
                let ty = api.target(ty).filter(|_| !pointer).unwrap_or(ty);
                self.makers
                    .entry(ty)
                    .or_default()
                    .push((function, argument));
                self.opaque
                    .extend((authority == Authority::Written).then_some(ty));
            }
            Clause::Context {
                function,
                argument,
                first,
                order,
            } => {
                self.functions[function.0 as usize]
                    .precedences
                    .push(Precedence {
                        argument,
                        first,
                        order,
                    });
                self.spans_calls = true;
            }
            Clause::Borrowed(function) => {
                self.functions[function.0 as usize].borrowed = true;
                self.spans_calls = true;
            }
            Clause::Alias { ports, .. } => {
                for &(function, port) in &ports {
                    self.functions[function.0 as usize]
                        .ports
                        .push((port, self.aliases.len()));
                }
                self.aliases.push(ports);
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

    fn add_rule(&mut self, function: FunctionId, rule: Rule) {
        self.spans_calls |= matches!(
            rule.demand,
            Demand::KeptByResult
                | Demand::ApartFrom(_)
                | Demand::Stated(Constraint::Frees | Constraint::TakenBy(_))
        );
        self.revision += 1;
        let rules = Rc::make_mut(&mut self.functions[function.0 as usize].rules);
        rules.push(rule);
        rules.sort_by_key(Rule::rank);
    }
}
