//! Rules whose names have been resolved against an [`Api`](crate::model::Api).

mod allow;
mod amount;
mod bind;
mod compare;
mod declared;
mod describe;
mod misfit;
mod names;
mod path;
mod reason;
mod resolve;
mod topic;
mod trail;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use self::bind::{Binder, bind, read_rules};
pub use self::compare::unmet;
pub use self::declared::header_rules;
pub use self::describe::{describe, describe_all, describe_among, rule_file};
pub use self::misfit::located;
pub use self::names::Names;
pub use self::reason::Reason;
pub use self::topic::Topic;
use crate::model::{FunctionId, TypeId};

/// One move into a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    /// A member of a struct or union, by its position in [`Api::fields`](crate::model::Api::fields).
    Field(u16),
    /// Each element of an array, or of what a pointer points to.
    Each,
}

/// A part of a function's argument. In a type's rule, argument 0 is the value of that type.
///
/// A pointer stands for the array behind it too: `[$0]` and `[$0][&]` are one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub argument: u8,
    pub steps: SmallVec<[Step; 4]>,
}

/// A number that a constraint refers to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Amount {
    Constant(i64),
    /// The number of elements at a place.
    Len(Place),
    /// The integer at a place or, as an argument of [`Amount::Call`], whatever is there.
    Value(Place),
    /// One more than the integer at a place, which is an index: the factor `0..$len($1)`.
    Index(Place),
    /// Two or more terms. To subtract is to add a negative constant, or a product with -1.
    Sum(Vec<Amount>),
    /// Two or more factors.
    Product(Vec<Amount>),
    /// What a function of the library returns for these arguments.
    Call(FunctionId, Vec<Amount>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Constraint {
    Int(i64),
    Text(Vec<u8>),
    Null,
    NonNull,
    NonZero,
    NeedInit,
    /// This integer is the number of elements at a place.
    Len(Place),
    /// From the first amount up to, not including, the second.
    Range(Amount, Amount),
    /// This array has at least that many elements.
    ArrayLen(Amount),
    /// This array's length is the product of these.
    Factors(Vec<Amount>),
    ReadFile,
    WriteFile,
    ReadFd,
    WriteFd,
    ResultOf(FunctionId),
    /// This `void *` points to elements of that type.
    CastFrom(TypeId),
    /// This union holds that member.
    Member(u16),
    /// Only the library makes what this points to.
    Opaque,
    /// `$frees`: the call ends this object's life.
    Frees,
    /// `$taken_by($N)`: that argument owns this object afterwards, or keeps a pointer to it.
    TakenBy(u8),
    /// This array ends with a zero element.
    Terminated,
    /// This points just past the last element of the array at a place.
    EndOf(Place),
    /// The call ends the life of whatever was borrowed from this object or points into it.
    Invalidates,
    /// The result points to this object, and is dead once this is.
    KeptByResult,
    /// This is not the same object as that argument, nor connected with it.
    ApartFrom(u8),
    /// This object came from that argument, or was given to it.
    PartOf(u8),
    /// Memory that no earlier call was given.
    Fresh,
    /// The caller does not change this field once the library has set its struct up.
    Private,
    /// Not something that this function made.
    NotFrom(FunctionId),
    /// This must be that variant of its type. At an output argument, the call makes that variant.
    Variant(String),
    /// These bits are clear.
    Without(i64),
    /// Any number but this.
    Not(i64),
    /// An enumerator of its type, or an OR of them where they are flags.
    Declared,
    /// A callback that does not return.
    Escapes,
}

/// What an `allow` rule says that a caller may do.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Choice {
    /// Call the function in any state and with any variadic arguments, even if it is deprecated.
    Call,
    /// Pass any value or object there.
    Any(Place),
    Null(Place),
    Number(Place, i64),
    /// From the first number up to, not including, the second.
    Range(Place, i64, i64),
    /// Set these bits.
    Flag(Place, i64),
    /// Call the function after `first`, or give it what `first` made.
    After {
        argument: Option<u8>,
        first: FunctionId,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Order {
    Required,
    Preferred,
    Forbidden,
}

/// Where a handle named by an `alias` rule appears.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Port {
    Result,
    Argument(u8),
    /// What that argument points to: `[$1*]`.
    Behind(u8),
}

/// One rule, bound to an API.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Clause {
    Target(FunctionId),
    /// The functions that the patterns matched.
    Include(Vec<FunctionId>),
    Exclude(Vec<FunctionId>),
    Key(Vec<FunctionId>),
    Function {
        function: FunctionId,
        place: Place,
        constraint: Constraint,
    },
    /// `func f[$ret] = $borrowed`: the caller must not free or give away the result.
    Borrowed(FunctionId),
    /// A rule on values of `ty` or, with `pointer`, on pointers to it.
    Type {
        ty: TypeId,
        pointer: bool,
        place: Place,
        constraint: Constraint,
    },
    /// Values of `ty`, or pointers to it, are made through that argument of that function.
    InitWith {
        ty: TypeId,
        pointer: bool,
        function: FunctionId,
        argument: u8,
    },
    Context {
        function: FunctionId,
        argument: Option<u8>,
        first: FunctionId,
        order: Order,
    },
    Alias {
        name: String,
        ports: Vec<(FunctionId, Port)>,
    },
    /// The result must be (or, without `equal`, must not be) `value`.
    Assert {
        function: FunctionId,
        equal: bool,
        value: i64,
    },
    /// `func f[$ret] = $variant(name)`: the result is that variant of its type.
    Variant {
        function: FunctionId,
        name: String,
    },
    /// `func f[$ret] = $success(N)`: after any other result, what the call made or changed may
    /// only be freed.
    Success {
        function: FunctionId,
        value: i64,
    },
    /// A `func`, `type` or forbidding `ctx` rule that programs mostly keep to. To break it is no
    /// misuse.
    Tentative(Box<Clause>),
    Allow {
        function: FunctionId,
        choice: Choice,
    },
    /// Answers each question about these functions that has this reason.
    Answer {
        allowed: bool,
        reason: Reason,
        functions: Vec<FunctionId>,
    },
}

impl Clause {
    /// The rule itself, whether or not it is tentative.
    pub fn firm(&self) -> &Clause {
        match self {
            Clause::Tentative(clause) => clause.firm(),
            clause => clause,
        }
    }

    /// Whether this gives a `void *` a type, so that the paths of other rules may go through it.
    pub fn is_cast(&self) -> bool {
        matches!(
            self.firm(),
            Clause::Function {
                constraint: Constraint::CastFrom(_),
                ..
            } | Clause::Type {
                constraint: Constraint::CastFrom(_),
                ..
            }
        )
    }
}

/// The functions that `func_key` rules favour.
pub fn key_functions(rules: &[Clause]) -> impl Iterator<Item = FunctionId> {
    let lists = rules.iter().flat_map(|rule| match rule {
        Clause::Key(functions) => &functions[..],
        _ => &[],
    });
    lists.copied()
}

impl Constraint {
    /// The other places that this constraint refers to.
    pub fn places_mut(&mut self) -> Vec<&mut Place> {
        let amounts = match self {
            Constraint::Len(place) | Constraint::EndOf(place) => return vec![place],
            Constraint::Range(low, high) => vec![low, high],
            Constraint::ArrayLen(amount) => vec![amount],
            Constraint::Factors(factors) => factors.iter_mut().collect(),
            _ => Vec::new(),
        };
        amounts.into_iter().flat_map(Amount::places_mut).collect()
    }
}

impl Amount {
    /// The places that this amount is worked out from.
    pub fn places(&self) -> Vec<&Place> {
        match self {
            Amount::Constant(_) => Vec::new(),
            Amount::Len(place) | Amount::Value(place) | Amount::Index(place) => vec![place],
            Amount::Sum(parts) | Amount::Product(parts) | Amount::Call(_, parts) => {
                parts.iter().flat_map(Amount::places).collect()
            }
        }
    }

    fn places_mut(&mut self) -> Vec<&mut Place> {
        match self {
            Amount::Constant(_) => Vec::new(),
            Amount::Len(place) | Amount::Value(place) | Amount::Index(place) => vec![place],
            Amount::Sum(parts) | Amount::Product(parts) | Amount::Call(_, parts) => {
                parts.iter_mut().flat_map(Amount::places_mut).collect()
            }
        }
    }
}
