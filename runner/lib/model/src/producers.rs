//! What each call leaves behind that a later one can take, and who can supply each type.

use callsmith_api::model::{Api, FunctionId, Slot, TypeId, TypeKind};
use callsmith_program::{Call, CallId, Hop, Link, Origin, Value, typing};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::path::ArgPath;

/// The fields of a larger struct are mostly the library's own business.
const MOST_PRODUCED_FIELDS: usize = 16;

/// A group of types that can stand in for one another without a cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    /// The type or, for pointers, their target.
    pub ty: TypeId,
    pub pointer: bool,
    /// Tells apart the library's names for `void *`.
    pub name: Option<u32>,
}

impl Resource {
    pub const INTEGER: Self = Self {
        ty: TypeId::I64,
        pointer: false,
        name: None,
    };

    pub fn of(api: &Api, ty: TypeId) -> Self {
        match api[ty].kind {
            TypeKind::Int { .. } | TypeKind::Enum { .. } => Self::INTEGER,
            TypeKind::Pointer { target, .. } => Self::pointer_to(if typing::is_byte(target) {
                TypeId::CHAR
            } else {
                target
            }),
            _ => Self {
                ty,
                ..Self::INTEGER
            },
        }
    }

    pub fn pointer_to(ty: TypeId) -> Self {
        Self {
            ty,
            pointer: true,
            name: None,
        }
    }

    /// Whether this is an object of the library's, as against a number or a buffer.
    pub fn is_object(self, api: &Api) -> bool {
        self.name.is_some()
            || matches!(
                api[self.ty].kind,
                TypeKind::Struct(_) | TypeKind::Union(_) | TypeKind::Opaque
            )
    }
}

/// Something that a function leaves behind, and that a later call can take.
#[derive(Clone, Debug)]
pub struct Producer {
    pub function: FunctionId,
    pub origin: Origin,
    pub hops: SmallVec<[Hop; 3]>,
    pub resource: Resource,
    /// It is what the call is there to give: a result, or a pointer stored through an argument.
    pub made: bool,
    /// It is a field of something else.
    pub inner: bool,
}

impl Producer {
    /// Whether this is the call's own, as against something that it was given from elsewhere.
    pub fn is_own(&self, call: &Call) -> bool {
        match self.origin {
            Origin::Result => true,
            Origin::Argument(index) => match &call.args[usize::from(index)] {
                Value::Object(_) | Value::File(_) => true,
                Value::Link(_) => !self.hops.is_empty(),
                _ => false,
            },
        }
    }

    pub fn link(&self, call: CallId) -> Value {
        Value::Link(Box::new(Link {
            call,
            origin: self.origin,
            hops: self.hops.clone(),
            edit: Value::Zero,
        }))
    }
}

#[derive(Default)]
pub struct Producers {
    by_function: Vec<Vec<Producer>>,
    by_resource: FxHashMap<Resource, Vec<Producer>>,
    /// The resource of each callable function's parameters.
    consumed: Vec<Option<Vec<Resource>>>,
    /// The resource of what each parameter that points to named handles points to.
    elements: FxHashMap<(FunctionId, u8), Resource>,
    /// The functions that take each resource of pointer or struct.
    consumers: FxHashMap<Resource, Vec<FunctionId>>,
    /// The functions that a pointer to each function type may point to.
    pub functions: FxHashMap<TypeId, Vec<FunctionId>>,
}

impl Producers {
    /// Programs may point to the `pointable` functions; only the `callable` ones are producers.
    pub fn new(api: &Api, callable: &[FunctionId], pointable: &[FunctionId]) -> Self {
        let (mut producers, mut names) = (Self::default(), FxHashMap::<&str, u32>::default());
        producers
            .by_function
            .resize(api.functions.len(), Vec::new());
        producers.consumed.resize(api.functions.len(), None);
        pointable.iter().for_each(|&function| {
            producers
                .functions
                .entry(api[function].ty)
                .or_default()
                .push(function)
        });
        // A name for `void *` marks a handle only if something returns it.
        for &function in callable {
            let signature = &api[function].signature;
            let handles = signature
                .params
                .iter()
                .filter(|param| api.target(param.ty) == Some(TypeId::VOID_POINTER));
            for slot in handles.chain(
                [&signature.result]
                    .into_iter()
                    .filter(|result| result.ty == TypeId::VOID_POINTER),
            ) {
                let next = names.len() as u32;
                if let Some(name) = &slot.typedef {
                    names.entry(name).or_insert(next);
                }
            }
        }
        let resource = |slot: &Slot, ty| Resource {
            name: slot
                .typedef
                .as_deref()
                .and_then(|name| names.get(name).copied())
                .filter(|_| api.target(ty) == Some(TypeId::VOID)),
            ..Resource::of(api, ty)
        };
        for &function in callable {
            let signature = &api[function].signature;
            let mut own = Vec::new();
            let params = signature
                .params
                .iter()
                .enumerate()
                .map(|(index, param)| (Origin::Argument(index as u8), param));
            for (origin, slot) in [(Origin::Result, &signature.result)]
                .into_iter()
                .chain(params)
            {
                let mut producer = |hops: &[Hop], resource, made| {
                    let inner = hops.iter().any(|hop| matches!(hop, Hop::Field(_)));
                    own.push(Producer {
                        function,
                        origin,
                        hops: hops.into(),
                        resource,
                        made,
                        inner,
                    });
                };
                let is_result = origin == Origin::Result;
                let (mut hops, mut record) = (SmallVec::<[Hop; 3]>::new(), slot.ty);
                match api[slot.ty].kind {
                    TypeKind::Void => continue,
                    TypeKind::Pointer { target, read_only } => {
                        if is_result
                            || api.signature(target).is_none()
                                && api[target].kind != TypeKind::Opaque
                        {
                            producer(&[], resource(slot, slot.ty), is_result);
                        }
                        let is_array = matches!(api[target].kind, TypeKind::Array { .. });
                        if !typing::has_values(api, target)
                            || typing::is_byte(target)
                            || is_array
                            || read_only && !is_result
                        {
                            continue;
                        }
                        producer(
                            &[Hop::Deref],
                            resource(slot, target),
                            !is_result && api.target(target).is_some(),
                        );
                        (hops, record) = (smallvec::smallvec![Hop::Deref], target);
                    }
                    _ if is_result => producer(&[], resource(slot, slot.ty), true),
                    _ => continue,
                }
                let fields = if matches!(api[record].kind, TypeKind::Struct(_)) {
                    api.fields(record)
                } else {
                    &[]
                };
                for (index, field) in fields
                    .iter()
                    .enumerate()
                    .filter(|_| fields.len() <= MOST_PRODUCED_FIELDS)
                {
                    if field.bits.is_none()
                        && !field.slot.name.is_empty()
                        && !matches!(api[field.slot.ty].kind, TypeKind::Array { .. })
                    {
                        producer(
                            &[&hops[..], &[Hop::Field(index as u16)]].concat(),
                            resource(&field.slot, field.slot.ty),
                            false,
                        );
                    }
                }
            }
            own.iter().for_each(|producer| {
                producers
                    .by_resource
                    .entry(producer.resource)
                    .or_default()
                    .push(producer.clone())
            });
            producers.by_function[function.0 as usize] = own;
            let consumed: Vec<Resource> = signature
                .params
                .iter()
                .map(|param| resource(param, param.ty))
                .collect();
            consumed.iter().for_each(|&needed| {
                producers
                    .consumers
                    .entry(needed)
                    .or_default()
                    .push(function)
            });
            producers.consumed[function.0 as usize] = Some(consumed);
            for (param, index) in signature.params.iter().zip(0..) {
                let element = api.target(param.ty).map(|target| resource(param, target));
                producers.elements.extend(
                    element
                        .filter(|element| element.name.is_some())
                        .map(|element| ((function, index), element)),
                );
            }
        }
        producers
            .by_resource
            .values_mut()
            .for_each(|producers| producers.sort_by_key(|producer| !producer.made));
        producers
    }

    pub fn of(&self, function: FunctionId) -> &[Producer] {
        &self.by_function[function.0 as usize]
    }

    /// The producers of this resource; those that are made come first.
    pub fn suiting(&self, resource: Resource) -> &[Producer] {
        self.by_resource.get(&resource).map_or(&[], Vec::as_slice)
    }

    /// Whether the library hands out values of this resource.
    pub fn is_made(&self, resource: Resource) -> bool {
        self.suiting(resource)
            .first()
            .is_some_and(|producer| producer.made)
    }

    /// The resources of a function's parameters.
    pub fn consumed(&self, function: FunctionId) -> &[Resource] {
        self.consumed[function.0 as usize]
            .as_deref()
            .unwrap_or_default()
    }

    pub fn resource_at(&self, api: &Api, function: FunctionId, path: &ArgPath) -> Resource {
        let param = self
            .consumed(function)
            .get(usize::from(path.argument))
            .filter(|_| path.steps.is_empty());
        let element = || {
            self.elements
                .get(&(function, path.argument))
                .filter(|_| path.steps.len() == 1)
        };
        param
            .or_else(element)
            .copied()
            .unwrap_or_else(|| Resource::of(api, path.ty))
    }

    pub fn is_callable(&self, function: FunctionId) -> bool {
        self.consumed[function.0 as usize].is_some()
    }

    /// The first argument of `function` that takes `resource`.
    pub fn argument_for(&self, function: FunctionId, resource: Resource) -> Option<u8> {
        let mut arguments = (0..).zip(self.consumed(function));
        arguments.find_map(|(argument, taken)| (*taken == resource).then_some(argument))
    }

    pub fn consumers(&self, resource: Resource) -> &[FunctionId] {
        self.consumers.get(&resource).map_or(&[], Vec::as_slice)
    }
}
