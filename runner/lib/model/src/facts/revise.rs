//! Changes the facts as experiments teach more, keeping them from contradicting each other.

use callsmith_api::contract::{Amount, Clause, Constraint, Order, Place};
use callsmith_api::model::{Api, FunctionId, TypeId};

use super::{Facts, Learned, Rule, Source};

/// A rule without its `?`, and the source that it has when it is learned.
fn core_of(clause: &Clause) -> (Clause, Source) {
    match clause.clone() {
        Clause::Tentative(clause) => (*clause, Source::Tentative),
        Clause::Context {
            function,
            argument,
            first,
            order: Order::Preferred,
        } => {
            let required = Clause::Context {
                function,
                argument,
                first,
                order: Order::Required,
            };
            (required, Source::Tentative)
        }
        clause => (clause, Source::Learned),
    }
}

impl Learned {
    /// Whether it ends in `?`.
    pub fn is_tentative(&self) -> bool {
        core_of(&self.clause).1 == Source::Tentative
    }

    /// The form of this rule that only steers the search.
    #[must_use]
    pub fn tentative(mut self) -> Self {
        self.clause = match core_of(&self.clause).0 {
            Clause::Context {
                function,
                argument,
                first,
                order: Order::Required,
            } => Clause::Context {
                function,
                argument,
                first,
                order: Order::Preferred,
            },
            clause => Clause::Tentative(Box::new(clause)),
        };
        self
    }
}

impl Facts {
    /// Takes on a rule that was learned. Returns false if it is known, or something outranks it.
    pub fn learn(&mut self, api: &Api, mut learned: Learned) -> bool {
        let (core, mut source) = core_of(&learned.clause);
        match self.refuted.get(&core) {
            Some(None) => return false,
            Some(Some(_)) => (learned, source) = (learned.tentative(), Source::Tentative),
            None => {}
        }
        let firm = Some(&core).filter(|_| source == Source::Tentative);
        let is_known =
            |known: &Learned| [Some(&learned.clause), firm].contains(&Some(&known.clause));
        if self.learned.iter().any(is_known) || self.is_overridden(&core) {
            return false;
        }
        if let Clause::Function {
            function,
            place,
            constraint,
        } = core.clone()
        {
            let rule = Rule {
                place,
                constraint,
                source,
            };
            if !self.make_room(api, function, &rule) {
                return false;
            }
        }
        if source == Source::Learned {
            let weaker = learned.clone().tentative().clause;
            self.forget(api, |clause| *clause == weaker);
        }
        self.index(api, &learned.clause, Source::Learned);
        self.learned.push(learned);
        true
    }

    /// Drops the rules that `new` supersedes. Returns false if it cannot stand itself.
    fn make_room(&mut self, api: &Api, function: FunctionId, new: &Rule) -> bool {
        // No rule can name an argument after `...`, which the next call may not have.
        let params = api[function].signature.params.len();
        if (new.places()).any(|place| usize::from(place.argument) >= params) {
            return false;
        }
        if let Constraint::Len(array) = &new.constraint
            && self.are_paired_otherwise(function, &new.place, array)
        {
            return false;
        }
        // An array that is measured after all may be of any length, and end anyhow.
        let loosened = new.measured().filter(|_| new.is_length());
        self.retract(api, function, |old| {
            match (&old.constraint, &new.constraint) {
                _ if new.source > old.source => false,
                (Constraint::Terminated | Constraint::ArrayLen(Amount::Constant(2..)), _)
                    if loosened == Some(&old.place) =>
                {
                    true
                }
                // A later experiment has seen more: a larger least length, or that 0 hangs too.
                (
                    Constraint::ArrayLen(Amount::Constant(old_count)),
                    Constraint::ArrayLen(Amount::Constant(count)),
                ) => old.place == new.place && old_count < count,
                (
                    Constraint::Range(_, Amount::Constant(_)),
                    Constraint::Range(_, Amount::Constant(_)),
                ) => old.place == new.place,
                _ => false,
            }
        });
        true
    }

    /// Whether a number is already one array's length, and `array` already has another number for
    /// its own. Then the two only seemed to belong together, as a copy's source and target do.
    fn are_paired_otherwise(&self, function: FunctionId, number: &Place, array: &Place) -> bool {
        let rules = self.of(function).rules.iter();
        let mut pairs = rules.filter_map(|rule| match &rule.constraint {
            Constraint::Len(array) if rule.source != Source::Tentative => {
                Some((&rule.place, array))
            }
            _ => None,
        });
        pairs.clone().any(|pair| pair.0 == number) && pairs.any(|pair| pair.1 == array)
    }

    /// Withdraws a learned rule that a passing run has broken. Crashes may still teach a firm one
    /// again as tentative, since it may hold on other paths. Returns whether it was a learned one.
    pub fn refute(&mut self, api: &Api, clause: &Clause) -> bool {
        let core = core_of(clause).0;
        let known = (self.learned.iter()).find(|known| core_of(&known.clause).0 == core);
        let Some(known) = known.map(|known| known.clause.clone()) else {
            return false;
        };
        let was_firm = known == core;
        self.refuted
            .insert(core, was_firm.then_some(Source::Tentative));
        self.forget(api, |clause| *clause == known);
        true
    }

    pub fn is_refuted(&self, clause: &Clause) -> bool {
        self.refuted.get(clause).is_some_and(Option::is_some)
    }

    /// Drops the learned rules on `function` that `test` picks.
    pub fn retract(&mut self, api: &Api, function: FunctionId, test: impl Fn(&Rule) -> bool) {
        let rules = self.of(function).rules.iter();
        let picked = rules.filter(|rule| !rule.source.is_stated() && test(rule));
        let clauses: Vec<Clause> = picked.map(|rule| rule.clause(function)).collect();
        if !clauses.is_empty() {
            self.forget(api, |clause| clauses.contains(&core_of(clause).0));
        }
    }

    /// Drops the learned ways to make `ty` whose function `test` picks.
    pub fn retract_makers(&mut self, api: &Api, ty: TypeId, test: impl Fn(FunctionId) -> bool) {
        self.forget(api, |clause| {
            matches!(*clause, Clause::InitWith { ty: made, function, .. } if made == ty && test(function))
        });
    }

    /// Drops the learned rules that `test` picks. They may be learned again.
    pub fn forget(&mut self, api: &Api, test: impl Fn(&Clause) -> bool) {
        let count = self.learned.len();
        self.learned.retain(|learned| !test(&learned.clause));
        if self.learned.len() < count {
            self.reindex(api);
        }
    }

    /// Whether a stated rule speaks of the same thing as `clause`.
    pub(super) fn is_overridden(&self, clause: &Clause) -> bool {
        match clause {
            _ if self.contradicts_allowed(clause) => true,
            Clause::Function {
                function,
                place,
                constraint,
            } => self.of(*function).rules.iter().any(|rule| {
                // A pointer's length or cast says nothing of whether it may be NULL.
                let is_unrelated = *constraint == Constraint::NonNull
                    && matches!(
                        rule.constraint,
                        Constraint::ArrayLen(_) | Constraint::Factors(_) | Constraint::CastFrom(_)
                    );
                rule.place == *place
                    && match rule.source {
                        Source::Written => !is_unrelated,
                        // A header states one thing about an argument, and leaves the rest open.
                        Source::Header => {
                            std::mem::discriminant(&rule.constraint)
                                == std::mem::discriminant(constraint)
                        }
                        Source::Learned | Source::Tentative => false,
                    }
            }),
            Clause::Success { function, .. } => {
                (self.of(*function).success).is_some_and(|(_, source)| source.is_stated())
            }
            Clause::Context {
                function, first, ..
            } => self.stated.iter().any(|(stated, _)| {
                matches!(core_of(stated).0, Clause::Context { function: other, first: earlier, .. }
                    if (other, earlier) == (*function, *first))
            }),
            _ => false,
        }
    }
}
