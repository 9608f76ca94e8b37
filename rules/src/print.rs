//! Prints rules in the one spelling that reads back as the same tree.

use std::fmt::{Display, Formatter, Result};

use crate::parse::is_name;
use crate::syntax::{
    Amount, Choice, Number, Order, PLAIN_VALUES, Place, Port, Root, Rule, Segment, TypeName, Value,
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
                write!(f, "ctx {function}{} <- ", Subject(*argument))?;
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
            Rule::Allow { function, choice } => write!(f, "allow {function}{choice}"),
            Rule::Answer {
                allowed,
                reason,
                subjects,
            } => {
                let keyword = if *allowed { "allow" } else { "forbid" };
                write!(f, "{keyword} {reason} on {}", subjects.join(","))
            }
            Rule::Tentative(rule) => write!(f, "{rule} ?"),
        }
    }
}

/// A choice as it follows its function's name.
impl Display for Choice {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Choice::Call => Ok(()),
            Choice::Any(place) => Bracketed(place).fmt(f),
            Choice::Null(place) => write!(f, "{} = $null", Bracketed(place)),
            Choice::Number(place, number) => write!(f, "{} = {number}", Bracketed(place)),
            Choice::Range(place, low, high) => {
                write!(f, "{} = $range({low}, {high})", Bracketed(place))
            }
            Choice::Flag(place, flag) => write!(f, "{} = $flag({flag})", Bracketed(place)),
            Choice::After { argument, first } => write!(f, "{} <- {first}", Subject(*argument)),
        }
    }
}

/// The argument that two calls share, if they share one.
struct Subject(Option<u8>);

impl Display for Subject {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self.0 {
            Some(argument) => write!(f, "[${argument}]"),
            None => f.write_str("[*]"),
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
            Value::EndOf(place) => write!(f, "$end_of({place})"),
            Value::ApartFrom(argument) => write!(f, "$apart_from(${argument})"),
            Value::PartOf(argument) => write!(f, "$part_of(${argument})"),
            Value::NotFrom(function) => write!(f, "$not_from({function})"),
            Value::Variant(name) if is_name(name) => write!(f, "$variant({name})"),
            Value::Variant(text) => write!(f, "$variant(\"{}\")", text.as_bytes().escape_ascii()),
            Value::Without(flags) => write!(f, "$without({flags})"),
            Value::Not(number) => write!(f, "$not({number})"),
            Value::Success(number) => write!(f, "$success({number})"),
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
            Amount::Sum(terms) => sum(f, terms),
            Amount::Product(factors) if factors.is_empty() => f.write_str("1"),
            Amount::Product(factors) => {
                let factors = factors.iter().map(|factor| match factor {
                    Amount::Sum(_) | Amount::Product(_) => format!("({factor})"),
                    _ => factor.to_string(),
                });
                join(f, factors, " * ")
            }
            Amount::Call(function, arguments) => {
                write!(f, "{function}(")?;
                join(f, arguments, ", ")?;
                f.write_str(")")
            }
        }
    }
}

fn sum(f: &mut Formatter, terms: &[Amount]) -> Result {
    let bracketed = |term: &Amount| match term {
        Amount::Sum(_) => format!("({term})"),
        _ => term.to_string(),
    };
    let Some((first, rest)) = terms.split_first() else {
        return f.write_str("0");
    };
    f.write_str(&bracketed(first))?;
    rest.iter().try_for_each(|term| match term {
        Amount::Constant(constant @ ..0) => write!(f, " - {}", constant.unsigned_abs()),
        Amount::Product(factors)
            if let [Amount::Constant(-1), negated] = &factors[..]
                && !matches!(negated, Amount::Constant(_)) =>
        {
            write!(f, " - {}", bracketed(negated))
        }
        _ => write!(f, " + {}", bracketed(term)),
    })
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
            Number::Flags(flags) => join(f, flags, " | "),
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
