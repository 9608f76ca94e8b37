//! What a fault is judged to be, and why.

use callsmith_api::contract::{Choice, Clause, Constraint, Order, Place, Reason};
use callsmith_api::model::FunctionId;
use callsmith_core::report::Class;

use crate::discovery::Question;

#[derive(Clone, Debug)]
pub struct Verdict {
    pub class: Class,
    pub reason: Reason,
    /// What the experiments showed, in a sentence.
    pub evidence: String,
    pub question: Option<Question>,
    /// The rule that the program breaks, if misuse comes down to one.
    pub broken: Option<Clause>,
}

impl Verdict {
    pub fn bug(reason: Reason, evidence: impl Into<String>) -> Self {
        Self {
            class: Class::Bug,
            reason,
            evidence: evidence.into(),
            question: None,
            broken: None,
        }
    }

    pub fn suspect(reason: Reason, evidence: impl Into<String>, question: Question) -> Self {
        Self {
            class: Class::Suspect,
            question: Some(question),
            ..Self::bug(reason, evidence)
        }
    }

    pub fn misuse(reason: Reason, evidence: impl Into<String>) -> Self {
        Self {
            class: Class::Misuse,
            ..Self::bug(reason, evidence)
        }
    }
}

impl Question {
    /// Whether `function` may be given `choice`, or `place` must keep to `constraint`.
    pub(crate) fn of_value(
        text: String,
        function: FunctionId,
        choice: Choice,
        (place, constraint): (Place, Constraint),
    ) -> Self {
        Self {
            function,
            text,
            allow: Clause::Allow { function, choice },
            forbid: Clause::Function {
                function,
                place,
                constraint,
            },
        }
    }

    /// Whether `function` may be called so, or is to be left out.
    pub(crate) fn of_call(text: String, function: FunctionId) -> Self {
        Self {
            function,
            text,
            allow: Clause::Allow {
                function,
                choice: Choice::Call,
            },
            forbid: Clause::Exclude(vec![function]),
        }
    }

    /// Whether `function` may come after `first` or, where `order` requires that, without it.
    pub(crate) fn of_order(
        text: String,
        function: FunctionId,
        argument: Option<u8>,
        first: FunctionId,
        order: Order,
    ) -> Self {
        let choice = match order {
            Order::Forbidden => Choice::After { argument, first },
            _ => Choice::Call,
        };
        Self {
            function,
            text,
            allow: Clause::Allow { function, choice },
            forbid: Clause::Context {
                function,
                argument,
                first,
                order,
            },
        }
    }
}
