//! Parses one rule, with its keyword or, in an `infer:` list, without.

use winnow::Parser;
use winnow::combinator::alt;
use winnow::token::take_while;

use super::token::{
    Failure, Parsed, at_end, attempt, dollar, eat, expect, is_name_character, keyword, name,
    pattern, require, sees,
};
use super::value::{bracketed_place, number, position, rest_of_path, root, type_name, value};
use crate::syntax::{Choice, Number, Order, Place, Port, Rule};

/// Parses what follows a keyword. The second argument is the function that `@` stands for.
pub type Body = fn(&mut &str, Option<&str>) -> Parsed<Rule>;

pub const KEYWORDS: [(&str, Body); 11] = [
    ("func_target", |input, entry| {
        function_name(input, entry).map(Rule::Target)
    }),
    ("func_include", |input, _| {
        patterns(input).map(Rule::Include)
    }),
    ("func_exclude", |input, _| {
        patterns(input).map(Rule::Exclude)
    }),
    ("func_key", |input, _| patterns(input).map(Rule::Key)),
    ("func", function_rule),
    ("type", type_rule),
    ("ctx", context_rule),
    ("alias", alias_rule),
    ("assert", assert_rule),
    ("allow", allow_rule),
    ("forbid", |input, _| answer_rule(input, false)),
];

/// Consumes a keyword, if one comes next.
pub fn known_keyword(input: &mut &str) -> Option<Body> {
    KEYWORDS
        .iter()
        .find_map(|(word, body)| attempt(input, keyword(word).value(*body)))
}

/// Takes the `?` that may follow `rule`.
pub fn maybe_tentative(input: &mut &str, rule: Rule) -> Parsed<Rule> {
    let mark = *input;
    match rule {
        _ if !eat(input, "?") => Ok(rule),
        Rule::Function { .. }
        | Rule::Type { .. }
        | Rule::Context {
            order: Order::Forbidden,
            ..
        } => Ok(Rule::Tentative(Box::new(rule))),
        _ => Err(Failure::expected(mark, "the end of the rule")
            .with_help("one `?` may end a `func`, `type` or `ctx` rule".to_owned())),
    }
}

/// A rule of an `infer:` list, whose shape tells its kind.
pub fn bare_rule(input: &mut &str, entry: &str) -> Parsed<Rule> {
    let mut rest = *input;
    // A type may be called `type` or `ctx`: a keyword is one only when a name follows it.
    if let Some(body) = known_keyword(&mut rest)
        && function_name(&mut { rest }, Some(entry)).is_ok()
    {
        *input = rest;
        return body(input, Some(entry));
    }
    let mut rest = *input;
    function_name(&mut rest, Some(entry))
        .map_err(|_| Failure::expected(input, "a rule, such as `@[$0] = $non_null`"))?;
    let operator = rest.find(['=', '<', ';']).map_or("", |at| &rest[at..]);
    let body = if operator.starts_with('<') {
        context_rule
    } else if sees(input, "@") || eat(&mut rest, "[") && attempt(&mut rest, root).is_some() {
        function_rule
    } else {
        type_rule
    };
    body(input, Some(entry))
}

fn function_name(input: &mut &str, entry: Option<&str>) -> Parsed<String> {
    match entry {
        Some(entry) if eat(input, "@") => Ok(entry.into()),
        _ => require(input, "a function's name", name).map(String::from),
    }
}

fn patterns(input: &mut &str) -> Parsed<Vec<String>> {
    let mut patterns = Vec::new();
    loop {
        patterns.push(require(input, "a function's name or a `*` pattern", pattern)?.into());
        while eat(input, ",") {}
        if at_end(input) || sees(input, ";") {
            return Ok(patterns);
        }
    }
}

fn function_rule(input: &mut &str, entry: Option<&str>) -> Parsed<Rule> {
    let function = function_name(input, entry)?;
    let place = bracketed_place(input)?;
    expect(input, "=")?;
    Ok(Rule::Function {
        function,
        place,
        value: value(input)?,
    })
}

fn type_rule(input: &mut &str, _: Option<&str>) -> Parsed<Rule> {
    let ty = type_name(input)?;
    let mut path = Vec::new();
    rest_of_path(input, &mut path)?;
    expect(input, "=")?;
    Ok(Rule::Type {
        ty,
        path,
        value: value(input)?,
    })
}

/// `[$0] <-`, `[*] <-` or just `<-`.
fn shared_argument(input: &mut &str) -> Parsed<Option<u8>> {
    let mut argument = None;
    if eat(input, "[") {
        if !eat(input, "*") && !eat(input, "-") {
            argument = Some(position(input)?);
        }
        expect(input, "]")?;
    }
    expect(input, "<-").map(|()| argument)
}

fn context_rule(input: &mut &str, entry: Option<&str>) -> Parsed<Rule> {
    let function = function_name(input, entry)?;
    let argument = shared_argument(input)?;
    let forbidden = eat(input, "!");
    let first = function_name(input, entry)?;
    let order = match forbidden {
        true => Order::Forbidden,
        false if eat(input, "?") => Order::Preferred,
        false => Order::Required,
    };
    Ok(Rule::Context {
        function,
        argument,
        first,
        order,
    })
}

fn alias_rule(input: &mut &str, entry: Option<&str>) -> Parsed<Rule> {
    let name = require(input, "a name for the handle", name)?.into();
    expect(input, "<-")?;
    let mut ports = Vec::new();
    loop {
        let function = function_name(input, entry)?;
        let close = require(input, "`[`", alt(('['.value("]"), '('.value(")"))))?;
        ports.push((function, port(input)?));
        expect(input, close)?;
        if !eat(input, ",") || at_end(input) || sees(input, ";") {
            return Ok(Rule::Alias { name, ports });
        }
    }
}

fn port(input: &mut &str) -> Parsed<Port> {
    if attempt(input, alt((dollar(keyword("ret")), keyword("ret")))).is_some() {
        return Ok(Port::Result);
    }
    let argument = position(input)?;
    Ok(match eat(input, "*") {
        true => Port::Behind(argument),
        false => Port::Argument(argument),
    })
}

fn assert_rule(input: &mut &str, entry: Option<&str>) -> Parsed<Rule> {
    let function = function_name(input, entry)?;
    let equal = require(
        input,
        "`==` or `!=`",
        alt(("==".value(true), "!=".value(false))),
    )?;
    let value = match attempt(input, dollar(keyword("null"))) {
        Some(_) => Number::Literal(0),
        None => number(input)?,
    };
    Ok(Rule::Assert {
        function,
        equal,
        value,
    })
}

/// A word such as `domain` or `after-failure`.
fn reason<'a>(input: &mut &'a str) -> Parsed<&'a str> {
    take_while(1.., (is_name_character, '-')).parse_next(input)
}

fn answer_rule(input: &mut &str, allowed: bool) -> Parsed<Rule> {
    let reason = require(input, "a kind of question, such as `domain`", reason)?.into();
    require(input, "`on`", keyword("on"))?;
    Ok(Rule::Answer {
        allowed,
        reason,
        subjects: patterns(input)?,
    })
}

fn allow_rule(input: &mut &str, entry: Option<&str>) -> Parsed<Rule> {
    let mut rest = *input;
    if attempt(&mut rest, reason).is_some() && attempt(&mut rest, keyword("on")).is_some() {
        return answer_rule(input, true);
    }
    let function = function_name(input, entry)?;
    let is_order =
        shared_argument(&mut { *input }).is_ok() || sees(input, "[*") || sees(input, "[-");
    let choice = if is_order {
        Choice::After {
            argument: shared_argument(input)?,
            first: function_name(input, entry)?,
        }
    } else if sees(input, "[") {
        let place = bracketed_place(input)?;
        match eat(input, "=") {
            true => allowed_value(input, place)?,
            false => Choice::Any(place),
        }
    } else {
        Choice::Call
    };
    Ok(Rule::Allow { function, choice })
}

fn allowed_value(input: &mut &str, place: Place) -> Parsed<Choice> {
    let wrong = Failure::expected(input, "a number, `$null`, `$range(A, B)` or `$flag(NAME)`");
    let word = attempt(input, dollar(name)).map(str::to_ascii_lowercase);
    let choice = match word.as_deref() {
        None => return Ok(Choice::Number(place, number(input).map_err(|_| wrong)?)),
        Some("null") => return Ok(Choice::Null(place)),
        Some("flag") => {
            expect(input, "(")?;
            Choice::Flag(place, number(input)?)
        }
        Some("range") => {
            expect(input, "(")?;
            let low = number(input)?;
            expect(input, ",")?;
            Choice::Range(place, low, number(input)?)
        }
        Some(_) => return Err(wrong),
    };
    expect(input, ")").map(|()| choice)
}
