//! Mends the values that break a rule which follows a type or a handle wherever it is used.

use callsmith_api::contract::Port;
use callsmith_model::Need;
use callsmith_model::check::{Roots, Scope, TypeBreach, rules_by_type};
use callsmith_model::path::{self, ArgPath};
use callsmith_program::{Call, Value};

use super::arguments::enforce;
use crate::edit::put_element;
use crate::generate::{DEEPEST, Draft, Generator, object};

pub fn arguments(generator: &mut Generator<'_>, draft: &mut Draft<'_>, call: &mut Call) {
    for index in 0..call.args.len() {
        let path = ArgPath::of(generator.api, call, index);
        mend(generator, draft, &mut call.args[index], &path);
    }
}

fn mend(generator: &mut Generator<'_>, draft: &mut Draft<'_>, value: &mut Value, path: &ArgPath) {
    let api = generator.api;
    if path.edited && *value == Value::Zero || path.steps.len() > DEEPEST {
        return;
    }
    match (
        generator.checker(draft).type_breach(path, value),
        &mut *value,
    ) {
        (None, _) => {}
        (Some(TypeBreach::Edited), Value::Link(link)) => link.edit = Value::Zero,
        (Some(TypeBreach::MadeUp), _) => {
            *value = generator
                .link(draft, path, Need::Made)
                .unwrap_or(Value::Zero)
        }
        (Some(_), _) => *value = Value::Zero,
    }
    if !generator.model.facts.types.is_empty() {
        for (_, rules) in rules_by_type(&generator.model, path) {
            let mut scope = Scope {
                values: std::slice::from_mut(value),
                roots: Roots::Value(path),
            };
            enforce(generator, draft, &mut scope, &rules);
        }
        // The struct behind a link is edited under the rules of its type too.
        if let (Value::Link(link), Some(record)) = (&mut *value, api.target(path.ty))
            && let Some(rules) = generator.model.facts.types.get(&(record, false)).cloned()
        {
            let mut scope = Scope {
                values: std::slice::from_mut(&mut link.edit),
                roots: Roots::Value(&ArgPath::edit_of(record)),
            };
            enforce(generator, draft, &mut scope, &rules);
        }
    }
    for index in 0..path::parts(value).len() {
        let part = path.part(api, value, index);
        let inside = ArgPath {
            argument: 0,
            steps: part.steps[path.steps.len()..].into(),
            ..part.clone()
        };
        if let Some(inner) = inside.get_mut(std::slice::from_mut(value)) {
            mend(generator, draft, inner, &part);
        }
    }
}

pub fn port(
    generator: &mut Generator<'_>,
    draft: &mut Draft<'_>,
    call: &mut Call,
    port: Port,
    alias: usize,
) {
    let (api, need) = (generator.api, Need::Alias(alias));
    let (Port::Argument(index) | Port::Behind(index)) = port else {
        return;
    };
    if generator.checker(draft).port_holds(call, port, alias) {
        return;
    }
    let path = ArgPath::of(api, call, index);
    let value = &mut call.args[usize::from(index)];
    match api.target(path.ty).filter(|_| port == Port::Behind(index)) {
        None => *value = generator.link(draft, &path, need).unwrap_or(Value::Zero),
        Some(target) => {
            *value = object(target, path::zero_items(api, target, 1));
            let element = path.part(api, value, 0);
            if draft.depth < 2
                && let Some(handle) = generator.link(draft, &element, need)
            {
                put_element(api, &element, value, handle);
            }
        }
    }
}
