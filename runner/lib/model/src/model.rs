//! A library's API with the facts about it, and what they say of single values.

use std::sync::Arc;

use callsmith_api::contract::Port;
use callsmith_api::model::{Api, FunctionId, TypeId, TypeKind};
use callsmith_program::{Call, Hop, Link, Origin, Value};

use crate::check::ComputedSizes;
use crate::facts::Facts;
use crate::links::supplier;
use crate::path::{self, ArgPath};
use crate::producers::{Producer, Producers, Resource};

const MOST_PLAIN_POINTERS: usize = 3;
const LARGEST_PLAIN_STRUCT: usize = 1024;

/// What callers take for granted where no fact speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conventions {
    /// Objects come from the library wherever it can make them, and are not taken apart.
    pub encapsulated: bool,
    /// A NULL array may come with a small length, until NULL is known to be forbidden there.
    pub null_has_length: bool,
}

pub struct Model<'a> {
    pub api: &'a Api,
    pub conventions: Conventions,
    pub producers: Producers,
    pub facts: Facts,
    pub sizes: ComputedSizes,
}

/// Where a value must come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Anything of the right resource, if there is one at hand.
    Optional,
    /// Something that the library made or set up.
    Made,
    ResultOf(FunctionId),
    /// A handle of this alias.
    Alias(usize),
}

impl Model<'_> {
    /// The arguments of `call` that are objects from earlier calls.
    #[inline]
    pub fn objects<'c>(&self, call: &'c Call) -> impl Iterator<Item = (u8, &'c Link)> + Clone {
        let consumed = self.producers.consumed(call.function).iter();
        (consumed.zip(&call.args).zip(0..)).filter_map(|((resource, value), index)| match value {
            Value::Link(link) if resource.pointer && resource.is_object(self.api) => {
                Some((index, &**link))
            }
            _ => None,
        })
    }

    pub fn resource_at(&self, function: FunctionId, path: &ArgPath) -> Resource {
        self.producers.resource_at(self.api, function, path)
    }

    /// Whether programs take this resource from the library alone.
    pub fn is_only_made(&self, resource: Resource) -> bool {
        let api = self.api;
        let mut fields = api.fields(resource.ty).iter();
        api[resource.ty].kind == TypeKind::Opaque
            || self.facts.opaque.contains_key(&resource.ty)
            || self.conventions.encapsulated
                && (resource.name.is_some()
                    || self.producers.is_made(resource)
                        && (fields.any(|field| api.target(field.slot.ty).is_some())
                            || self.data_pointers(resource.ty) > 0
                            || self.is_state(resource.ty)))
    }

    /// Whether `path` is where a call sets up a `target`, which must therefore be new.
    pub fn is_maker(&self, function: FunctionId, path: &ArgPath, target: TypeId) -> bool {
        path.steps.is_empty() && self.makes_through(function, path.argument, target)
    }

    pub fn makes_through(&self, function: FunctionId, argument: u8, target: TypeId) -> bool {
        let makers = self.facts.makers.get(&target);
        makers.is_some_and(|makers| makers.contains(&(function, argument)))
    }

    /// Whether the array at `path` is a string, which nothing but its terminator ends.
    #[inline]
    pub fn needs_terminator(&self, function: FunctionId, path: &ArgPath, element: TypeId) -> bool {
        path::is_text(self.api, element)
            && self.api.target(path.ty).is_some()
            && self.facts.measure(function, path).is_none()
    }

    pub fn meets(&self, producer: &Producer, need: Need) -> bool {
        let Resource { ty, pointer, .. } = producer.resource;
        // A copy of a struct would share the blocks that it points to.
        let is_copy = || !pointer && !producer.hops.is_empty() && self.data_pointers(ty) > 0;
        let is_private = self.conventions.encapsulated && (producer.inner || is_copy());
        let is_result = producer.origin == Origin::Result && producer.hops.is_empty();
        match need {
            Need::Optional => !is_private,
            Need::ResultOf(function) => producer.function == function && is_result,
            Need::Alias(alias) => {
                let port = match (producer.origin, &producer.hops[..]) {
                    (Origin::Result, []) => Port::Result,
                    (Origin::Argument(index), [Hop::Deref]) => Port::Behind(index),
                    _ => return false,
                };
                (self.facts.aliases[alias].1).contains(&(producer.function, port))
            }
            Need::Made => match (self.facts.makers.get(&ty), producer.origin) {
                (Some(makers), Origin::Argument(index))
                    if makers.contains(&(producer.function, index)) =>
                {
                    !producer.inner
                }
                (Some(_), _) if self.facts.opaque.contains_key(&ty) => false,
                (_, origin) => !is_private && (producer.made || origin == Origin::Result),
            },
        }
    }

    /// Whether `value` is a link that meets `need`.
    pub fn is_link_for(&self, earlier: &[Arc<Call>], value: &Value, need: Need) -> bool {
        let Value::Link(link) = value else {
            return false;
        };
        let producers = supplier(earlier, link).map(|call| self.producers.of(call.function));
        (producers.into_iter().flatten())
            .filter(|producer| producer.origin == link.origin && producer.hops == link.hops)
            .any(|producer| self.meets(producer, need))
    }

    /// Whether any function can give a `resource` that meets `need`.
    pub fn can_supply(&self, resource: Resource, need: Need) -> bool {
        let producers = match need {
            Need::ResultOf(function) => self.producers.of(function),
            _ => self.producers.suiting(resource),
        };
        producers.iter().any(|producer| self.meets(producer, need))
    }

    /// How many pointers to data a struct holds, at any depth. One that holds any may be the
    /// library's own state.
    pub fn data_pointers(&self, ty: TypeId) -> usize {
        let api = self.api;
        let is_data = |ty| (api.target(ty)).is_some_and(|target| api.signature(target).is_none());
        let fields = api.fields(ty).iter().map(|field| field.slot.ty);
        fields
            .map(|ty| usize::from(is_data(ty)) + self.data_pointers(ty))
            .sum()
    }

    /// Whether a struct holds too many pointers, or too large tables, to be options or a view.
    pub fn is_state(&self, ty: TypeId) -> bool {
        self.data_pointers(ty) > MOST_PLAIN_POINTERS
            || !self.api.fields(ty).is_empty() && self.api[ty].size > LARGEST_PLAIN_STRUCT
    }

    /// The function that destroys `resource` and takes the least else, with its argument.
    pub fn destructor(&self, resource: Resource) -> Option<(FunctionId, u8)> {
        let consumers = self.producers.consumers(resource).iter();
        let destructors = consumers.filter_map(|&function| {
            let freed = self.facts.freed_by(function)?;
            (self.producers.consumed(function)[usize::from(freed)] == resource)
                .then_some((function, freed))
        });
        destructors.min_by_key(|(function, _)| self.api[*function].signature.params.len())
    }

    /// Whether `function` is known to fault on some objects of the right type: in the wrong state,
    /// or of the wrong variant.
    pub fn has_precondition(&self, function: FunctionId) -> bool {
        let facts = self.facts.of(function);
        let is_variant = |rule: &crate::Rule| {
            matches!(
                rule.constraint,
                callsmith_api::contract::Constraint::NotFrom(_)
            )
        };
        let is_on_object = |rule: &crate::Precedence| rule.argument.is_some();
        facts.precedences.iter().any(is_on_object) || facts.rules.iter().any(is_variant)
    }
}
