//! What `allow` rules permit.

use callsmith_api::contract::{Amount, Choice, Clause, Constraint, Reason};
use callsmith_api::model::FunctionId;

use super::Facts;

impl Facts {
    /// Whether the user has said that a caller may make `choice`.
    pub fn allows(&self, function: FunctionId, choice: &Choice) -> bool {
        let mut allowed = self.of(function).allowed.iter();
        allowed.any(|allowed| match (allowed, choice) {
            (Choice::Call, Choice::After { .. }) => true,
            (
                Choice::Any(place),
                Choice::Null(other) | Choice::Number(other, _) | Choice::Flag(other, _),
            ) => place == other,
            (Choice::Range(place, low, high), Choice::Number(other, number)) => {
                place == other && (low..high).contains(&number)
            }
            (Choice::Flag(place, bits), Choice::Flag(other, flag)) => {
                place == other && flag & !bits == 0
            }
            (Choice::After { first, argument }, Choice::After { first: other, .. })
                if argument.is_none() =>
            {
                first == other
            }
            _ => allowed == choice,
        })
    }

    /// What the user has said to all such questions about `function`. Where rules differ, a yes
    /// counts, so that no bug is hidden.
    pub fn answer(&self, function: FunctionId, reason: Reason) -> Option<bool> {
        let answers = self.of(function).answers.iter();
        (answers
            .filter(|answer| answer.0 == reason)
            .map(|answer| answer.1))
        .max()
    }

    /// Whether `clause` would forbid something that the user has allowed.
    pub fn contradicts_allowed(&self, clause: &Clause) -> bool {
        match clause {
            Clause::Tentative(clause) => self.contradicts_allowed(clause),
            Clause::Context {
                function,
                argument,
                first,
                ..
            } => {
                let (argument, first) = (*argument, *first);
                self.allows(*function, &Choice::After { argument, first })
            }
            Clause::Function {
                function,
                place,
                constraint,
            } => (self.of(*function).allowed.iter()).any(|allowed| match allowed {
                Choice::Any(other) => other == place && !is_observed(constraint),
                Choice::Null(other) => {
                    other == place
                        && matches!(constraint, Constraint::NonNull | Constraint::NeedInit)
                }
                Choice::Number(other, number) => {
                    other == place && excludes(constraint, *number, *number)
                }
                Choice::Range(other, low, high) => {
                    other == place && excludes(constraint, *low, high - 1)
                }
                Choice::Flag(other, bits) => other == place && excludes(constraint, *bits, *bits),
                Choice::After { first, .. } => *constraint == Constraint::NotFrom(*first),
                Choice::Call => false,
            }),
            _ => false,
        }
    }
}

/// Whether a constraint tells what the call does with an argument, and forbids no value of it.
fn is_observed(constraint: &Constraint) -> bool {
    use Constraint::*;
    matches!(
        constraint,
        Frees | TakenBy(_) | ReadFile | WriteFile | ReadFd | WriteFd
    )
}

/// Whether `constraint` rules out some number from `least` to `most`.
fn excludes(constraint: &Constraint, least: i64, most: i64) -> bool {
    match *constraint {
        Constraint::NonZero => (least..=most).contains(&0),
        Constraint::Not(number) => (least..=most).contains(&number),
        Constraint::Without(bits) => least & bits != 0 || most & bits != 0,
        Constraint::Range(Amount::Constant(low), Amount::Constant(high)) => {
            least < low || most >= high
        }
        _ => false,
    }
}
