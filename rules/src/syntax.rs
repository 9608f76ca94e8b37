//! The syntax tree. Names are plain text here: nothing says yet that they exist.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// `func_target f`
    Target(String),
    /// `func_include f_*,g`
    Include(Vec<String>),
    /// `func_exclude f_*,g`
    Exclude(Vec<String>),
    /// `func_key f_*,g`
    Key(Vec<String>),
    /// `func f[$0][path] = value`
    Function {
        function: String,
        place: Place,
        value: Value,
    },
    /// `type T[path] = value`
    Type {
        ty: TypeName,
        path: Vec<Segment>,
        value: Value,
    },
    /// `ctx f[$0] <- first`
    Context {
        function: String,
        argument: Option<u8>,
        first: String,
        order: Order,
    },
    /// `alias name <- f[$ret],g[$0]`
    Alias {
        name: String,
        ports: Vec<(String, Port)>,
    },
    /// `assert f == 0`
    Assert {
        function: String,
        equal: bool,
        value: Number,
    },
    /// `allow f[$1] = 7`
    Allow { function: String, choice: Choice },
    /// `allow domain on Stack,f_*`, or the same with `forbid`
    Answer {
        allowed: bool,
        reason: String,
        subjects: Vec<String>,
    },
    /// A `func`, `type` or `ctx f <- ! g` rule with a final `?`.
    Tentative(Box<Rule>),
}

/// What an `allow` rule permits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Choice {
    /// `allow f`
    Call,
    /// `allow f[$1]`
    Any(Place),
    Null(Place),
    Number(Place, Number),
    Range(Place, Number, Number),
    /// `allow f[$1] = $flag(NO_CHECK)`
    Flag(Place, Number),
    /// `allow f[$0] <- first`
    After {
        argument: Option<u8>,
        first: String,
    },
}

/// A type's name and the number of `*` after it. Qualifiers and `struct` are dropped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeName {
    pub name: String,
    pub pointers: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub root: Root,
    pub path: Vec<Segment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Argument(u8),
    /// `$ret`
    Result,
    /// None is written: the path starts with the name of a field, a parameter or a constant.
    Implied,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    Field(String),
    /// `&`: what a pointer points to.
    Target,
    /// `$0`: each element.
    Each,
}

/// An integer, or the name of a macro or enumerator.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Literal(i64),
    Named(String),
    /// `A | B`: two or more, each a literal or a name.
    Flags(Vec<Number>),
}

/// A bound, a length or a factor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Amount {
    Constant(i64),
    /// `$len(P)`
    Len(Place),
    /// A bare place.
    At(Place),
    /// `0..$len(P)`: the integer at P is an index.
    Index(Place),
    /// `A + B`. `A - 1` adds the constant -1, and `A - B` adds the product of -1 and B.
    Sum(Vec<Amount>),
    /// `A * B`
    Product(Vec<Amount>),
    /// `f(A, B)`
    Call(String, Vec<Amount>),
}

/// The right-hand side of a `func` or `type` rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Number(Number),
    Text(Vec<u8>),
    Null,
    NonNull,
    NonZero,
    NeedInit,
    Len(Place),
    /// `$range(A, B)`, and `$lt(B)` with A as 0.
    Range(Amount, Amount),
    ArrayLen(Amount),
    Factors(Vec<Amount>),
    ReadFile,
    WriteFile,
    ReadFd,
    WriteFd,
    ResultOf(String),
    /// The pointer type that a `void *` really has.
    CastFrom(TypeName),
    Use(String),
    Opaque,
    InitWith(String, u8),
    Frees,
    TakenBy(u8),
    Borrowed,
    Terminated,
    EndOf(Place),
    Invalidates,
    KeptByResult,
    ApartFrom(u8),
    PartOf(u8),
    Fresh,
    Private,
    NotFrom(String),
    Variant(String),
    Without(Number),
    Not(Number),
    Declared,
    Escapes,
    Success(Number),
}

/// The values that take no operand, by the word after their `$`.
pub(crate) const PLAIN_VALUES: [(&str, Value); 18] = [
    ("null", Value::Null),
    ("non_null", Value::NonNull),
    ("non_zero", Value::NonZero),
    ("need_init", Value::NeedInit),
    ("read_file", Value::ReadFile),
    ("write_file", Value::WriteFile),
    ("read_fd", Value::ReadFd),
    ("write_fd", Value::WriteFd),
    ("opaque", Value::Opaque),
    ("frees", Value::Frees),
    ("borrowed", Value::Borrowed),
    ("terminated", Value::Terminated),
    ("invalidates", Value::Invalidates),
    ("kept_by_result", Value::KeptByResult),
    ("fresh", Value::Fresh),
    ("private", Value::Private),
    ("declared", Value::Declared),
    ("escapes", Value::Escapes),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Required,
    /// `<- f ?`
    Preferred,
    /// `<- ! f`
    Forbidden,
}

/// Where an `alias` rule's handle appears in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Port {
    Result,
    Argument(u8),
    /// `[$1*]`
    Behind(u8),
}
