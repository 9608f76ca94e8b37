//! Says whether the arguments of one call keep to the rules on them.

mod ranges;
mod sizes;
mod types;

use std::sync::Arc;

use callsmith_api::contract::{Constraint, Place};
use callsmith_api::model::{Api, FunctionId, TypeId, TypeKind};
use callsmith_program::{Call, Callback, FileForm, Value, typing};
use smallvec::SmallVec;

pub use ranges::{PointerRange, pointer_ranges};
pub use sizes::ComputedSizes;
pub use types::{TypeBreach, rules_by_type};

use crate::facts::{Rule, Source, Strictness};
use crate::links::{self, is_the_callers};
use crate::model::{Model, Need};
use crate::path::{self, ArgPath};

/// The values that a rule's places start from: a call's arguments, or one value of a type.
pub struct Scope<'v> {
    pub values: &'v mut [Value],
    pub roots: Roots<'v>,
}

pub enum Roots<'v> {
    Arguments(FunctionId),
    Value(&'v ArgPath),
}

/// The surroundings of the call that is checked.
#[derive(Clone, Copy)]
pub struct Checker<'c> {
    pub model: &'c Model<'c>,
    pub earlier: &'c [Arc<Call>],
    pub function: FunctionId,
    pub strictness: Strictness,
}

impl Scope<'_> {
    /// The parts at `place`, whose first steps to an element take `items` in order.
    #[inline]
    pub fn matching(&mut self, api: &Api, place: &Place, items: &[u32]) -> SmallVec<[ArgPath; 1]> {
        let root = match self.roots {
            Roots::Arguments(function) => {
                let index = usize::from(place.argument);
                ArgPath::argument(index, api[function].signature.params[index].ty)
            }
            Roots::Value(path) => ArgPath {
                argument: 0,
                steps: SmallVec::new(),
                ..path.clone()
            },
        };
        if place.steps.is_empty() {
            return SmallVec::from_buf([root]);
        }
        path::matching(api, self.values, root, place, items)
    }
}

/// How a file is handed over under `constraint`, if it asks for one.
pub fn file_form(constraint: &Constraint) -> Option<FileForm> {
    match constraint {
        Constraint::ReadFile | Constraint::WriteFile => Some(FileForm::Path),
        Constraint::ReadFd | Constraint::WriteFd => Some(FileForm::Descriptor),
        _ => None,
    }
}

/// The bytes that `text` has at `path`: with a terminator, or filling an array.
pub fn text_bytes(api: &Api, path: &ArgPath, text: &[u8]) -> Vec<u8> {
    let mut bytes = [text, &[0]].concat();
    if api.target(path.ty).is_none() {
        bytes.resize(api[path.ty].size, 0);
    }
    bytes
}

/// Whether `number` is one of an enum's values, or an OR of them where they are flags.
pub fn is_declared(api: &Api, ty: TypeId, number: i128) -> bool {
    let values = api
        .enumerators(ty)
        .iter()
        .map(|(_, value)| i128::from(*value));
    let flags =
        (values.clone().filter(|value| value.count_ones() == 1)).fold(0, |all, flag| all | flag);
    let are_flags = flags.count_ones() as usize * 4 >= values.len() * 3 && values.len() > 2;
    values.len() == 0
        || values.clone().any(|value| value == number)
        || are_flags && number & !flags == 0
}

impl Checker<'_> {
    /// Of the `rules` that the values in `scope` break, the first with the strongest source.
    pub fn broken<'r>(&self, scope: &mut Scope<'_>, rules: &'r [Rule]) -> Option<&'r Rule> {
        let broken = (0..rules.len()).filter(|&index| {
            let paths = scope.matching(self.model.api, &rules[index].place, &[]);
            paths
                .iter()
                .any(|path| !self.holds(scope, path, rules, index))
        });
        broken
            .map(|index| &rules[index])
            .min_by_key(|rule| rule.source)
    }

    /// Whether the value at `path` keeps to the rule at `index`. Rules that span calls, and
    /// [pointer ranges](pointer_ranges), are checked elsewhere.
    #[inline]
    pub fn holds(
        &self,
        scope: &mut Scope<'_>,
        path: &ArgPath,
        rules: &[Rule],
        index: usize,
    ) -> bool {
        let (api, rule) = (self.model.api, &rules[index]);
        let value = path.get(scope.values);
        let number = || path.read(api, scope.values);
        if !self.strictness.enforces(rule)
            && (value == Some(&Value::Zero)
                || !matches!(
                    rule.constraint,
                    Constraint::NeedInit | Constraint::Member(_)
                ))
        {
            return true;
        }
        match rule.constraint {
            Constraint::Len(_)
            | Constraint::Range(..)
            | Constraint::ArrayLen(_)
            | Constraint::Factors(_) => self.size_holds(scope, path, rules, index),
            Constraint::Int(wanted) => {
                path.read_bits(api, scope.values) == Some(path.bits_of(api, wanted))
            }
            Constraint::NonZero if api.target(path.ty).is_none() => match value {
                Some(Value::Link(_)) => !rule.source.is_stated(),
                _ => number() != Some(0),
            },
            Constraint::Not(unwanted) => {
                path.read_bits(api, scope.values) != Some(path.bits_of(api, unwanted))
            }
            Constraint::Without(bits) => match number() {
                Some(number) => number & i128::from(bits) == 0,
                None => !matches!(value, Some(Value::Link(_))),
            },
            Constraint::Declared => number().is_none_or(|number| is_declared(api, path.ty, number)),
            _ => value.is_none_or(|value| {
                path.edited && *value == Value::Zero || self.value_holds(path, value, rule)
            }),
        }
    }

    fn value_holds(&self, path: &ArgPath, value: &Value, rule: &Rule) -> bool {
        let (model, api) = (self.model, self.model.api);
        let target = api.target(path.ty);
        match (&rule.constraint, value) {
            (Constraint::Null, _) => *value == Value::Zero,
            (Constraint::NonNull | Constraint::NonZero, Value::Zero) => {
                let resource = model.resource_at(self.function, path);
                model.is_only_made(resource) && !model.can_supply(resource, Need::Made)
            }
            (Constraint::Text(text), _) => path::bytes(value) == Some(&text_bytes(api, path, text)),
            (Constraint::Opaque, Value::Zero) if target.is_some() => true,
            (Constraint::NeedInit | Constraint::Opaque | Constraint::Variant(_), _) => {
                self.is_supplied(path, value, Need::Made)
            }
            (Constraint::ResultOf(function), _) => {
                self.is_supplied(path, value, Need::ResultOf(*function))
            }
            (Constraint::NotFrom(refused), Value::Link(link)) => {
                links::supplier(self.earlier, link).is_none_or(|call| call.function != *refused)
            }
            (Constraint::Fresh, Value::Link(link)) => !is_the_callers(link),
            (Constraint::Escapes, Value::Callback(callback)) => **callback == Callback::Escapes,
            (Constraint::Escapes, _) => *value == Value::Zero,
            (Constraint::Terminated, _) => (path.element(api, value))
                .is_none_or(|element| path::is_terminated(api, element, value)),
            (constraint, _) if let Some(form) = file_form(constraint) => {
                let shared = links::shared(self.earlier, value);
                matches!(shared, Some(Value::File(file)) if file.form == form)
                    // What was learned by watching says nothing of NULL.
                    || !rule.source.is_stated() && target.is_some() && *value == Value::Zero
                    || form == FileForm::Path && target.is_none()
            }
            (Constraint::CastFrom(element), Value::Object(object)) => {
                object.element == *element
                    || typing::is_byte(object.element) && typing::is_byte(*element)
            }
            (Constraint::CastFrom(_), Value::Zero | Value::End(_)) => true,
            // What was learned on one path says nothing against the library's own objects.
            (Constraint::CastFrom(_), _) if rule.source != Source::Written => true,
            (Constraint::CastFrom(element), Value::Link(link)) => {
                typing::link_type(api, self.earlier, link)
                    .is_ok_and(|ty| api.target(ty) == Some(*element))
            }
            (Constraint::CastFrom(_), _) => false,
            (Constraint::Member(member), Value::Member(held, _)) => held == member,
            (Constraint::Member(_), _) => target.is_some(),
            _ => true,
        }
    }

    /// Whether `value` comes from where it must. NULL will do if nothing could give another.
    pub fn is_supplied(&self, path: &ArgPath, value: &Value, need: Need) -> bool {
        let model = self.model;
        model.is_link_for(self.earlier, value, need)
            || *value == Value::Zero
                && !model.can_supply(model.resource_at(self.function, path), need)
    }

    /// The bytes of the string at `path`, if they are without the terminator that it needs. That
    /// happens to another call's buffer.
    #[inline]
    pub fn unterminated<'v>(&'v self, path: &ArgPath, value: &'v Value) -> Option<&'v [u8]> {
        let (model, api) = (self.model, self.model.api);
        let TypeKind::Pointer { target, .. } = api[path.ty].kind else {
            return None;
        };
        let shared = links::shared(self.earlier, value).filter(|_| path::is_text(api, target))?;
        let is_sized = |constraint: &Constraint| matches!(constraint, Constraint::ArrayLen(_));
        let is_open = matches!(shared, Value::Object(_))
            && !path::is_terminated(api, target, shared)
            && model.needs_terminator(self.function, path, target)
            && !model.facts.has(self.function, path, is_sized);
        path::bytes(shared).filter(|_| is_open).map(Vec::as_slice)
    }
}
