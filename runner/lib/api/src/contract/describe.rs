//! Turns clauses back into rules, in one canonical spelling.

use callsmith_rules::syntax::{self, Number, Root, Rule, Segment, Value};

use super::names::type_name;
use super::path::field_names;
use super::trail::{Casts, Owner, Shape, Trail};
use super::{Amount, Choice, Clause, Constraint, Order, Place, Port, Step};
use crate::constants::{self, Family};
use crate::model::{Api, FunctionId};

/// The rule that states `clause`. Use [`describe_all`] when its place may lie behind a cast.
pub fn describe(api: &Api, clause: &Clause) -> Rule {
    describe_with(api, &Casts::default(), clause)
}

/// The rules that state `clauses`, whose places may pass through a `void *` that one of them casts.
pub fn describe_all(api: &Api, clauses: &[Clause]) -> Vec<Rule> {
    describe_among(api, clauses, &[])
}

/// Like [`describe_all`], where the casts may also be among `others`.
pub fn describe_among(api: &Api, clauses: &[Clause], others: &[Clause]) -> Vec<Rule> {
    let casts = Casts::of(api, others.iter().chain(clauses));
    clauses
        .iter()
        .map(|clause| describe_with(api, &casts, clause))
        .collect()
}

/// The text of a rule file, with each rule's evidence in a comment above it.
pub fn rule_file(api: &Api, learned: &[(Clause, impl AsRef<str>)]) -> String {
    let casts = Casts::of(api, learned.iter().map(|(clause, _)| clause));
    let mut text = String::from(
        "// Learned rules. Edit them freely: a written rule overrides a learned one.\n",
    );
    for (clause, evidence) in learned {
        text.push('\n');
        for line in evidence
            .as_ref()
            .split(['\n', '\r'])
            .filter(|line| !line.is_empty())
        {
            text.push_str(&format!("// {line}\n"));
        }
        text.push_str(&format!("{}\n", describe_with(api, &casts, clause)));
    }
    text
}

pub(super) fn describe_with(api: &Api, casts: &Casts, clause: &Clause) -> Rule {
    let name = |function: &FunctionId| api[*function].name.clone();
    let names = |functions: &[FunctionId]| functions.iter().map(name).collect();
    let of_result = |function, value| Rule::Function {
        function: name(function),
        place: syntax::Place {
            root: Root::Result,
            path: Vec::new(),
        },
        value,
    };
    match clause {
        Clause::Target(function) => Rule::Target(name(function)),
        Clause::Include(functions) => Rule::Include(names(functions)),
        Clause::Exclude(functions) => Rule::Exclude(names(functions)),
        Clause::Key(functions) => Rule::Key(names(functions)),
        Clause::Function {
            function,
            place,
            constraint,
        } => {
            let owner = Owner::Function(*function);
            Describer { api, casts, owner }.rule(place, constraint)
        }
        Clause::Type {
            ty,
            pointer,
            place,
            constraint,
        } => {
            let owner = Owner::Type(Shape::new(api, *ty, *pointer));
            Describer { api, casts, owner }.rule(place, constraint)
        }
        Clause::Borrowed(function) => of_result(function, Value::Borrowed),
        Clause::Variant { function, name } => of_result(function, Value::Variant(name.clone())),
        Clause::Success { function, value } => {
            let name = constants::name_of(api, *function, &api[*function].signature.result, *value);
            of_result(function, Value::Success(spelled(name, *value)))
        }
        Clause::Allow { function, choice } => {
            let owner = Owner::Function(*function);
            Rule::Allow {
                function: name(function),
                choice: Describer { api, casts, owner }.choice(choice),
            }
        }
        Clause::Answer {
            allowed,
            reason,
            functions,
        } => Rule::Answer {
            allowed: *allowed,
            reason: reason.name().to_owned(),
            subjects: names(functions),
        },
        Clause::Tentative(clause) => match describe_with(api, casts, clause.firm()) {
            Rule::Context {
                function,
                argument,
                first,
                order: syntax::Order::Required | syntax::Order::Preferred,
            } => Rule::Context {
                function,
                argument,
                first,
                order: syntax::Order::Preferred,
            },
            rule => Rule::Tentative(Box::new(rule)),
        },
        Clause::InitWith {
            ty,
            pointer,
            function,
            argument,
        } => Rule::Type {
            ty: type_name(api, Shape::new(api, *ty, *pointer)),
            path: Vec::new(),
            value: Value::InitWith(name(function), *argument),
        },
        Clause::Context {
            function,
            argument,
            first,
            order,
        } => Rule::Context {
            function: name(function),
            argument: *argument,
            first: name(first),
            order: match order {
                Order::Required => syntax::Order::Required,
                Order::Preferred => syntax::Order::Preferred,
                Order::Forbidden => syntax::Order::Forbidden,
            },
        },
        Clause::Alias { name: alias, ports } => {
            let ports = ports.iter().map(|(function, port)| {
                let port = match *port {
                    Port::Result => syntax::Port::Result,
                    Port::Argument(argument) => syntax::Port::Argument(argument),
                    Port::Behind(argument) => syntax::Port::Behind(argument),
                };
                (name(function), port)
            });
            Rule::Alias {
                name: alias.clone(),
                ports: ports.collect(),
            }
        }
        Clause::Assert {
            function,
            equal,
            value,
        } => Rule::Assert {
            function: name(function),
            equal: *equal,
            value: Number::Literal(*value),
        },
    }
}

struct Describer<'a> {
    api: &'a Api,
    casts: &'a Casts<'a>,
    owner: Owner,
}

impl Describer<'_> {
    fn rule(&self, place: &Place, constraint: &Constraint) -> Rule {
        let value = self.value(place, constraint);
        match self.owner {
            Owner::Function(function) => Rule::Function {
                function: self.api[function].name.clone(),
                place: self.place(place),
                value,
            },
            Owner::Type(shape) => Rule::Type {
                ty: type_name(self.api, shape),
                path: self.place(place).path,
                value,
            },
        }
    }

    fn value(&self, place: &Place, constraint: &Constraint) -> Value {
        match constraint {
            Constraint::Int(value) => Value::Number(Number::Literal(*value)),
            Constraint::Text(text) => Value::Text(text.clone()),
            Constraint::Null => Value::Null,
            Constraint::NonNull => Value::NonNull,
            Constraint::NonZero => Value::NonZero,
            Constraint::NeedInit => Value::NeedInit,
            Constraint::Len(array) => Value::Len(self.place(array)),
            Constraint::Range(low, high) => Value::Range(self.amount(low), self.amount(high)),
            Constraint::ArrayLen(amount) => Value::ArrayLen(self.amount(amount)),
            Constraint::Factors(factors) => Value::Factors(self.amounts(factors)),
            Constraint::ReadFile => Value::ReadFile,
            Constraint::WriteFile => Value::WriteFile,
            Constraint::ReadFd => Value::ReadFd,
            Constraint::WriteFd => Value::WriteFd,
            Constraint::ResultOf(function) => Value::ResultOf(self.api[*function].name.clone()),
            Constraint::CastFrom(ty) => {
                Value::CastFrom(type_name(self.api, Shape::pointer_to(*ty)))
            }
            Constraint::Member(index) => Value::Use(self.member(place, *index)),
            Constraint::Opaque => Value::Opaque,
            Constraint::Frees => Value::Frees,
            Constraint::TakenBy(argument) => Value::TakenBy(*argument),
            Constraint::Terminated => Value::Terminated,
            Constraint::EndOf(array) => Value::EndOf(self.place(array)),
            Constraint::Invalidates => Value::Invalidates,
            Constraint::KeptByResult => Value::KeptByResult,
            Constraint::ApartFrom(argument) => Value::ApartFrom(*argument),
            Constraint::PartOf(argument) => Value::PartOf(*argument),
            Constraint::Fresh => Value::Fresh,
            Constraint::Private => Value::Private,
            Constraint::NotFrom(function) => Value::NotFrom(self.api[*function].name.clone()),
            Constraint::Variant(name) => Value::Variant(name.clone()),
            Constraint::Without(bits) => Value::Without(self.number(place, *bits)),
            Constraint::Not(value) => Value::Not(self.number(place, *value)),
            Constraint::Declared => Value::Declared,
            Constraint::Escapes => Value::Escapes,
        }
    }

    fn choice(&self, choice: &Choice) -> syntax::Choice {
        match choice {
            Choice::Call => syntax::Choice::Call,
            Choice::Any(place) => syntax::Choice::Any(self.place(place)),
            Choice::Null(place) => syntax::Choice::Null(self.place(place)),
            Choice::Number(place, value) => {
                syntax::Choice::Number(self.place(place), self.number(place, *value))
            }
            Choice::Range(place, low, high) => syntax::Choice::Range(
                self.place(place),
                Number::Literal(*low),
                Number::Literal(*high),
            ),
            Choice::Flag(place, bits) => {
                syntax::Choice::Flag(self.place(place), self.number(place, *bits))
            }
            Choice::After { argument, first } => syntax::Choice::After {
                argument: *argument,
                first: self.api[*first].name.clone(),
            },
        }
    }

    /// A number at `place`, by the header's name for it where there is one.
    fn number(&self, place: &Place, value: i64) -> Number {
        let function = match self.owner {
            Owner::Function(function) => Some(function),
            Owner::Type(_) => None,
        };
        let trail = Trail::to(self.api, self.casts, self.owner, place);
        let slot = trail.and_then(|trail| trail.slot());
        let name = slot.and_then(|slot| Family::of(self.api, function, slot).name(value));
        spelled(name, value)
    }

    fn amounts(&self, amounts: &[Amount]) -> Vec<syntax::Amount> {
        amounts.iter().map(|amount| self.amount(amount)).collect()
    }

    fn amount(&self, amount: &Amount) -> syntax::Amount {
        match amount {
            Amount::Constant(value) => syntax::Amount::Constant(*value),
            Amount::Len(place) => syntax::Amount::Len(self.place(place)),
            Amount::Value(place) => syntax::Amount::At(self.place(place)),
            Amount::Index(place) => syntax::Amount::Index(self.place(place)),
            Amount::Sum(terms) => syntax::Amount::Sum(self.amounts(terms)),
            Amount::Product(factors) => syntax::Amount::Product(self.amounts(factors)),
            Amount::Call(function, arguments) => {
                syntax::Amount::Call(self.api[*function].name.clone(), self.amounts(arguments))
            }
        }
    }

    /// An anonymous member goes by the name of its first field.
    fn member(&self, union: &Place, index: u16) -> String {
        let trail = Trail::to(self.api, self.casts, self.owner, union);
        let name = trail.and_then(|trail| {
            let slot = &self
                .api
                .fields(trail.shape().ty)
                .get(usize::from(index))?
                .slot;
            match slot.name.as_str() {
                "" => field_names(self.api, slot.ty).first().copied(),
                name => Some(name),
            }
        });
        name.map_or_else(|| unknown_field(index), String::from)
    }

    fn place(&self, place: &Place) -> syntax::Place {
        let mut trail = Trail::start(self.api, self.casts, self.owner, place.argument);
        let mut path = Vec::new();
        for &step in &place.steps {
            let shape = trail.as_ref().map(Trail::shape);
            trail = trail.and_then(|mut trail| trail.step(step).map(|()| trail));
            match (step, shape) {
                (Step::Each, Some(Shape { pointer: false, .. })) => path.push(Segment::Each),
                (Step::Each, _) => path.extend([Segment::Target, Segment::Each]),
                (Step::Field(index), Some(record)) if trail.is_some() => {
                    let name = &self.api.fields(record.ty)[usize::from(index)].slot.name;
                    path.extend((!name.is_empty()).then(|| Segment::Field(name.clone())));
                }
                (Step::Field(index), _) => path.push(Segment::Field(unknown_field(index))),
            }
        }
        let root = match (self.owner, path.first()) {
            (Owner::Type(_), Some(Segment::Field(_))) => Root::Implied,
            _ => Root::Argument(place.argument),
        };
        syntax::Place { root, path }
    }
}

/// `value`, written as `name` if it has one. That may be several flags with `|` between them.
fn spelled(name: Option<String>, value: i64) -> Number {
    let named = |name: &str| Number::Named(name.trim().to_owned());
    match name {
        Some(flags) if flags.contains('|') => Number::Flags(flags.split('|').map(named).collect()),
        Some(name) => named(&name),
        None => Number::Literal(value),
    }
}

/// Stands for a field behind a `void *` whose cast the caller did not pass on.
fn unknown_field(index: u16) -> String {
    format!("field_{index}")
}
