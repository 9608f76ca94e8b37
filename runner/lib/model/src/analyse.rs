//! Reads a whole program against the facts.

use callsmith_api::contract::{Clause, Constraint, Place, Reason};
use callsmith_api::model::TypeId;
use callsmith_program::{Call, Program, Value};

use crate::assumptions::{self, Assumption};
use crate::check::{Checker, Roots, Scope, pointer_ranges, rules_by_type};
use crate::facts::{Source, Strictness};
use crate::model::Model;
use crate::objects::{Breach, Objects};
use crate::order;
use crate::path::{self, ArgPath};

use crate::trace::Trace;

pub struct Analysis {
    /// As they are when the program ends.
    pub objects: Objects,
    /// The choices that break a fact, at most one of each kind for a call.
    pub violations: Vec<Violation>,
    /// The choices on which no strong fact speaks, the last call's first.
    pub assumptions: Vec<Assumption>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub position: usize,
    pub fact: Clause,
    pub source: Source,
}

impl Violation {
    pub fn reason(&self) -> Reason {
        match &self.fact {
            Clause::Function { constraint, .. } | Clause::Type { constraint, .. } => {
                Reason::breaking(constraint)
            }
            Clause::Borrowed(_) => Reason::Lifetime,
            Clause::Success { .. } => Reason::AfterFailure,
            Clause::Alias { .. } => Reason::Variant,
            _ => Reason::Order,
        }
    }
}

/// Gives a program's objects, its violations and its assumptions. `trace` tells how its calls
/// ended in one run, and may be empty.
pub fn analyse(
    model: &Model<'_>,
    program: &Program,
    trace: &Trace,
    strictness: Strictness,
) -> Analysis {
    let (mut objects, mut violations, mut assumptions) =
        (Objects::default(), Vec::new(), Vec::new());
    for (position, call) in program.calls.iter().enumerate() {
        let breaches = breaches(model, program, position, &objects, strictness);
        violations.extend(breaches.map(|(fact, source)| Violation {
            position,
            fact,
            source,
        }));
        assumptions.splice(
            ..0,
            assumptions::of_call(model, program, position, &objects, trace),
        );
        objects.apply(model, call, strictness);
        if let Some(ending) = trace.calls.get(position) {
            objects.observe(model, call, ending);
        }
    }
    Analysis {
        objects,
        violations,
        assumptions,
    }
}

/// Whether [`analyse`] would find no violation. It is quicker to ask this.
pub fn is_valid(model: &Model<'_>, program: &Program, strictness: Strictness) -> bool {
    let mut objects = Objects::default();
    program.calls.iter().enumerate().all(|(position, call)| {
        let is_valid = breaches(model, program, position, &objects, strictness)
            .next()
            .is_none();
        objects.apply(model, call, strictness);
        is_valid
    })
}

fn breaches(
    model: &Model<'_>,
    program: &Program,
    position: usize,
    objects: &Objects,
    strictness: Strictness,
) -> impl Iterator<Item = Breach> {
    let call = &program.calls[position];
    let checker = Checker {
        model,
        earlier: &program.calls[..position],
        function: call.function,
        strictness,
    };
    let out_of_order = order::broken(model, &program.calls, position, strictness);
    let mut ranges = pointer_ranges(model, call).into_iter();
    [
        objects.breach(model, call, strictness),
        out_of_order.map(|rule| (rule.clause(call.function), rule.source)),
        of_types(&checker, call),
        of_arguments(&checker, call),
        (ranges.find(|range| !range.holds(model, call))).map(|range| range.fact),
    ]
    .into_iter()
    .flatten()
}

fn of_arguments(checker: &Checker<'_>, call: &Call) -> Option<Breach> {
    let (model, function) = (checker.model, call.function);
    let facts = model.facts.of(function);
    if let Some(&(_, alias)) =
        (facts.ports.iter()).find(|(port, alias)| !checker.port_holds(call, *port, *alias))
    {
        let (name, ports) = model.facts.aliases[alias].clone();
        let is_it = |clause: &&Clause| match clause {
            Clause::Function {
                function: own,
                constraint: Constraint::Variant(variant),
                ..
            } => *own == function && *variant == name,
            _ => false,
        };
        let as_written = model
            .facts
            .stated
            .iter()
            .map(|(clause, _)| clause)
            .find(is_it)
            .cloned();
        return Some((
            as_written.unwrap_or(Clause::Alias { name, ports }),
            Source::Written,
        ));
    }
    for (index, value) in call
        .args
        .iter()
        .enumerate()
        .take(model.api[function].signature.params.len())
    {
        let path = ArgPath::of(model.api, call, index);
        if checker.unterminated(&path, value).is_some() {
            let (place, constraint) = (path.place(), Constraint::Terminated);
            return Some((
                Clause::Function {
                    function,
                    place,
                    constraint,
                },
                Source::Header,
            ));
        }
    }
    if facts.rules.is_empty() {
        return None;
    }
    // Looking inside a struct that is all zero spells it out, so the rules get a copy.
    let mut scope = Scope {
        values: &mut call.args.clone(),
        roots: Roots::Arguments(function),
    };
    let rule = checker.broken(&mut scope, &facts.rules)?;
    Some((rule.clause(function), rule.source))
}

fn of_types(checker: &Checker<'_>, call: &Call) -> Option<Breach> {
    let (model, facts) = (checker.model, &checker.model.facts);
    if !facts.speaks_of_types() {
        return None;
    }
    let broken = |key: (TypeId, bool), root: &ArgPath, value: &Value| {
        let rules = facts.types.get(&key)?;
        let mut scope = Scope {
            values: &mut [value.clone()],
            roots: Roots::Value(root),
        };
        let rule = checker.broken(&mut scope, rules)?;
        Some((rule.type_clause(key), rule.source))
    };
    path::all(model.api, call)
        .into_iter()
        .find_map(|(path, value)| {
            let ty = model.api.target(path.ty).unwrap_or(path.ty);
            if checker.type_breach(&path, value).is_some() {
                let opaque = Clause::Type {
                    ty,
                    pointer: false,
                    place: Place {
                        argument: 0,
                        steps: Default::default(),
                    },
                    constraint: Constraint::Opaque,
                };
                return Some((
                    opaque,
                    facts.opaque.get(&ty).copied().unwrap_or(Source::Learned),
                ));
            }
            let mut keys = rules_by_type(model, &path).into_iter().map(|(key, _)| key);
            keys.find_map(|key| broken(key, &path, value))
                .or_else(|| match value {
                    // The struct behind a link is edited under the rules of its type too.
                    Value::Link(link) if ty != path.ty => {
                        broken((ty, false), &ArgPath::edit_of(ty), &link.edit)
                    }
                    _ => None,
                })
        })
}
