//! Seeded random rules: printing round-trips, and damaged text never panics the parser.

use callsmith_rules::syntax::{
    Amount, Choice, Number, Order, Place, Port, Root, Segment, TypeName, Value,
};
use callsmith_rules::{Position, Rule, meets, parse_file, parse_list};
use fastrand::Rng;

fn pick<T, const N: usize>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> [T; N]) -> T {
    let choices = make(rng);
    rng.choice(choices).unwrap()
}

fn several<T>(rng: &mut Rng, least: usize, make: fn(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(least..4)).map(|_| make(rng)).collect()
}

fn name(rng: &mut Rng) -> String {
    pick(rng, |_| ["a", "len", "_x9", "func", "ret", "Größe"]).into()
}

fn integer(rng: &mut Rng) -> i64 {
    pick(rng, |rng| [0, i64::MIN, rng.i64(..), rng.i64(-9..9)])
}

fn number(rng: &mut Rng) -> Number {
    pick(rng, |rng| {
        [
            single_number(rng),
            Number::Flags(several(rng, 2, single_number)),
        ]
    })
}

fn single_number(rng: &mut Rng) -> Number {
    pick(rng, |rng| {
        [Number::Literal(integer(rng)), Number::Named(name(rng))]
    })
}

fn segment(rng: &mut Rng) -> Segment {
    pick(rng, |rng| {
        [Segment::Target, Segment::Each, Segment::Field(name(rng))]
    })
}

fn place(rng: &mut Rng) -> Place {
    let root = pick(rng, |rng| {
        [Root::Argument(rng.u8(..)), Root::Result, Root::Implied]
    });
    let mut path = several(rng, 0, segment);
    if root == Root::Implied {
        path.insert(0, Segment::Field(name(rng)));
    }
    Place { root, path }
}

fn amount(rng: &mut Rng) -> Amount {
    nested_amount(rng, 3)
}

fn nested_amount(rng: &mut Rng, depth: usize) -> Amount {
    let parts = |rng: &mut Rng, least| {
        (0..rng.usize(least..4))
            .map(|_| nested_amount(rng, depth - 1))
            .collect()
    };
    match rng.usize(..if depth == 0 { 4 } else { 8 }) {
        0 => Amount::Constant(integer(rng)),
        1 => Amount::Len(place(rng)),
        2 => Amount::At(place(rng)),
        3 => Amount::Index(place(rng)),
        4 => Amount::Sum(parts(rng, 2)),
        5 => Amount::Product(parts(rng, 2)),
        6 => Amount::Product(vec![Amount::Constant(-1), nested_amount(rng, depth - 1)]),
        _ => Amount::Call(name(rng), parts(rng, 0)),
    }
}

fn type_name(rng: &mut Rng) -> TypeName {
    TypeName {
        name: pick(rng, |rng| [name(rng), "unsigned long".into()]),
        pointers: rng.u8(..3),
    }
}

fn value(rng: &mut Rng) -> Value {
    pick(rng, |rng| {
        [
            Value::Number(number(rng)),
            Value::Text(several(rng, 0, |rng| rng.u8(..))),
            Value::Null,
            Value::NonNull,
            Value::NonZero,
            Value::NeedInit,
            Value::Len(place(rng)),
            Value::Range(amount(rng), amount(rng)),
            Value::ArrayLen(amount(rng)),
            Value::Factors(several(rng, 1, amount)),
            Value::ReadFile,
            Value::WriteFile,
            Value::ReadFd,
            Value::WriteFd,
            Value::ResultOf(name(rng)),
            Value::CastFrom(type_name(rng)),
            Value::Use(name(rng)),
            Value::Opaque,
            Value::InitWith(name(rng), rng.u8(..)),
            Value::Frees,
            Value::TakenBy(rng.u8(..)),
            Value::Borrowed,
            Value::Terminated,
            Value::EndOf(place(rng)),
            Value::Invalidates,
            Value::KeptByResult,
            Value::ApartFrom(rng.u8(..)),
            Value::PartOf(rng.u8(..)),
            Value::Fresh,
            Value::Private,
            Value::NotFrom(name(rng)),
            Value::Variant(name(rng)),
            Value::Variant(format!("1 \"{}", name(rng))),
            Value::Without(number(rng)),
            Value::Not(number(rng)),
            Value::Declared,
            Value::Escapes,
            Value::Success(number(rng)),
        ]
    })
}

fn port(rng: &mut Rng) -> (String, Port) {
    let port = pick(rng, |rng| {
        [
            Port::Result,
            Port::Argument(rng.u8(..)),
            Port::Behind(rng.u8(..)),
        ]
    });
    (name(rng), port)
}

fn choice(rng: &mut Rng) -> Choice {
    pick(rng, |rng| {
        [
            Choice::Call,
            Choice::Any(place(rng)),
            Choice::Null(place(rng)),
            Choice::Number(place(rng), number(rng)),
            Choice::Range(place(rng), number(rng), number(rng)),
            Choice::Flag(place(rng), number(rng)),
            Choice::After {
                argument: rng.bool().then(|| rng.u8(..)),
                first: name(rng),
            },
        ]
    })
}

fn rule(rng: &mut Rng) -> Rule {
    match firm_rule(rng) {
        rule @ (Rule::Function { .. }
        | Rule::Type { .. }
        | Rule::Context {
            order: Order::Forbidden,
            ..
        }) if rng.u8(..4) == 0 => Rule::Tentative(Box::new(rule)),
        rule => rule,
    }
}

fn firm_rule(rng: &mut Rng) -> Rule {
    pick(rng, |rng| {
        [
            Rule::Target(name(rng)),
            Rule::Include(several(rng, 1, |rng| name(rng) + "*")),
            Rule::Exclude(several(rng, 1, name)),
            Rule::Key(several(rng, 1, name)),
            Rule::Function {
                function: name(rng),
                place: place(rng),
                value: value(rng),
            },
            Rule::Type {
                ty: type_name(rng),
                path: several(rng, 0, segment),
                value: value(rng),
            },
            Rule::Context {
                function: name(rng),
                argument: rng.bool().then(|| rng.u8(..)),
                first: name(rng),
                order: pick(rng, |_| {
                    [Order::Required, Order::Preferred, Order::Forbidden]
                }),
            },
            Rule::Alias {
                name: name(rng),
                ports: several(rng, 1, port),
            },
            Rule::Allow {
                function: name(rng),
                choice: choice(rng),
            },
            Rule::Answer {
                allowed: rng.bool(),
                reason: pick(rng, |_| ["domain", "after-failure"]).into(),
                subjects: several(rng, 1, name),
            },
            Rule::Assert {
                function: name(rng),
                equal: rng.bool(),
                value: number(rng),
            },
        ]
    })
}

#[test]
fn a_printed_rule_reads_back_as_itself_and_meets_itself_unless_tentative() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5000 {
        let rule = rule(&mut rng);
        let text = rule.to_string();
        let file = parse_file(&text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(file.statements[0].rule, rule, "{text}");
        let is_firm = !matches!(rule, Rule::Tentative(_));
        assert_eq!(
            meets(&[file.statements[0].rule.clone()], &rule),
            is_firm,
            "{text}"
        );
    }
}

#[test]
fn damaged_text_gives_rules_or_an_error_within_the_line() {
    let mut rng = Rng::with_seed(2);
    let symbols: Vec<char> = "$[]().,;&*@\"'\\#/<-+|=!? 09xé\u{a0}\0".chars().collect();
    for _ in 0..10_000 {
        let mut characters: Vec<char> = rule(&mut rng).to_string().chars().collect();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..characters.len());
            let end = at + rng.usize(..2);
            let count = rng.usize(..3);
            characters.splice(at..end, (0..count).map(|_| *rng.choice(&symbols).unwrap()));
        }
        let text: String = characters.iter().collect();
        let start = Position { line: 1, column: 1 };
        let from_file = parse_file(&text).map(|file| file.statements);
        for outcome in [from_file, parse_list(&text, "f", start)] {
            match outcome {
                Err(error) => {
                    assert!(!error.message.is_empty(), "{text}");
                    assert!(
                        error.position.column as usize <= characters.len() + 1,
                        "{text}"
                    );
                }
                Ok(statements) => assert!(statements.iter().all(|s| text.contains(&s.text))),
            }
        }
    }
}
