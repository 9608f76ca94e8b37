//! Prints rules in the one spelling that reads back as the same tree.

use std::fmt::{Display, Formatter, Result};

use crate::syntax::{
    Amount, Number, Order, PLAIN_VALUES, Place, Port, Root, Rule, Segment, TypeName, Value,
};

impl Display for Rule {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Rule::Target(function) => write!(f, "func_target {function}"),
            Rule::Include(patterns) => write!(f, "func_include {}", patterns.join(",")),
            Rule::Exclude(patterns) => write!(f, "func_exclude {}", patterns.join(",")),
            Rule::Key(patterns) => write!(f, "func_key {}", patterns.join(",")),
            Rule::Function {
                function,
                place,
                value,
            } => write!(f, "func {function}{} = {value}", Bracketed(place)),
            Rule::Type { ty, path, value } => write!(f, "type {ty}{} = {value}", Path(path)),
            Rule::Context {
                function,
                argument,
                first,
                order,
            } => {
                match argument {
                    Some(argument) => write!(f, "ctx {function}[${argument}] <- ")?,
                    None => write!(f, "ctx {function}[*] <- ")?,
                }
                match order {
                    Order::Required => write!(f, "{first}"),
                    Order::Preferred => write!(f, "{first} ?"),
                    Order::Forbidden => write!(f, "! {first}"),
                }
            }
            Rule::Alias { name, ports } => {
                write!(f, "alias {name} <- ")?;
                let ports = ports.iter().map(|(name, port)| format!("{name}[{port}]"));
                join(f, ports, ",")
            }
            Rule::Assert {
                function,
                equal,
                value,
            } => {
                let operator = if *equal { "==" } else { "!=" };
                write!(f, "assert {function} {operator} {value}")
            }
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Value::Number(number) => number.fmt(f),
            Value::Text(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Value::Len(place) => write!(f, "$len({place})"),
            Value::Range(low, high) => write!(f, "$range({low}, {high})"),
            Value::ArrayLen(amount) => write!(f, "$arr_len({amount})"),
            Value::Factors(factors) => {
                f.write_str("$len_factors(")?;
                join(f, factors, ", ")?;
                f.write_str(")")
            }
            Value::ResultOf(function) => write!(f, "$ret_from({function})"),
            Value::CastFrom(TypeName { name, pointers }) => {
                let stars = "*mut ".repeat(usize::from(*pointers));
                write!(f, "$cast_from({stars}{name})")
            }
            Value::Use(member) => write!(f, "$use({member})"),
            Value::InitWith(function, argument) => write!(f, "$init_with({function}, {argument})"),
            Value::TakenBy(argument) => write!(f, "$taken_by(${argument})"),
            plain => PLAIN_VALUES
                .iter()
                .filter(|(_, value)| value == plain)
                .try_for_each(|(word, _)| write!(f, "${word}")),
        }
    }
}

impl Display for Amount {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Amount::Constant(constant) => constant.fmt(f),
            Amount::Len(place) => write!(f, "$len({place})"),
            Amount::At(place) => place.fmt(f),
            Amount::Index(place) => write!(f, "0..$len({place})"),
        }
    }
}

/// A place as it stands inside a value.
impl Display for Place {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match (self.root, self.path.as_slice()) {
            (Root::Argument(argument), []) => write!(f, "${argument}"),
            (Root::Implied, [Segment::Field(name)]) => f.write_str(name),
            _ => Bracketed(self).fmt(f),
        }
    }
}

/// A place as it follows a function's name.
struct Bracketed<'a>(&'a Place);

impl Display for Bracketed<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self.0.root {
            Root::Argument(argument) => write!(f, "[${argument}]")?,
            Root::Result => f.write_str("[$ret]")?,
            Root::Implied => {}
        }
        Path(&self.0.path).fmt(f)
    }
}

struct Path<'a>(&'a [Segment]);

impl Display for Path<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if self.0.is_empty() {
            return Ok(());
        }
        f.write_str("[")?;
        join(f, self.0, ".")?;
        f.write_str("]")
    }
}

impl Display for Segment {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Segment::Field(name) => name,
            Segment::Target => "&",
            Segment::Each => "$0",
        })
    }
}

impl Display for TypeName {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}{}", self.name, "*".repeat(usize::from(self.pointers)))
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Number::Literal(literal) => literal.fmt(f),
            Number::Named(name) => f.write_str(name),
        }
    }
}

impl Display for Port {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Port::Result => f.write_str("$ret"),
            Port::Argument(argument) => write!(f, "${argument}"),
            Port::Behind(argument) => write!(f, "${argument}*"),
        }
    }
}

fn join(f: &mut Formatter, items: impl IntoIterator<Item: Display>, separator: &str) -> Result {
    for (index, item) in items.into_iter().enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { separator })?;
    }
    Ok(())
}
