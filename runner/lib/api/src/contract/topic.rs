//! `allow` and `forbid` rules with `on`: one answer to every question of one kind about the
//! functions on a type.

use callsmith_rules::spelling::did_you_mean;
use callsmith_rules::syntax::Rule;

use super::bind::Binder;
use super::misfit::{Fit, Misfit};
use super::names::type_name;
use super::trail::Shape;
use super::{Clause, Reason};
use crate::model::{Api, FunctionId, TypeId, TypeKind};

/// The wider question that a question about one function belongs to.
pub struct Topic {
    pub text: String,
    pub allow: Rule,
    pub forbid: Rule,
}

/// A type of object that a function takes or returns.
#[derive(Clone, Copy, PartialEq)]
enum ObjectType<'a> {
    Record(TypeId),
    /// A typedef for `void *`.
    Handle(&'a str),
}

/// The struct, union or incomplete type that `ty` is, or points to at any depth.
fn record(api: &Api, ty: TypeId) -> Option<TypeId> {
    match api[ty].kind {
        TypeKind::Pointer { target, .. } => record(api, target),
        TypeKind::Struct(_) | TypeKind::Union(_) | TypeKind::Opaque => Some(ty),
        _ => None,
    }
}

fn object_types(api: &Api, function: FunctionId) -> impl Iterator<Item = ObjectType<'_>> {
    let signature = &api[function].signature;
    (signature.params.iter().chain([&signature.result])).filter_map(|slot| {
        let handle =
            (slot.typedef.as_deref()).filter(|_| api.target(slot.ty) == Some(TypeId::VOID));
        (record(api, slot.ty).map(ObjectType::Record)).or(handle.map(ObjectType::Handle))
    })
}

fn functions_on<'a>(api: &'a Api, ty: ObjectType<'a>) -> impl Iterator<Item = FunctionId> {
    (api.function_ids()).filter(move |&function| object_types(api, function).any(|it| it == ty))
}

/// A typedef for the record, if it has one, or else its tag.
fn public_name(api: &Api, record: TypeId) -> String {
    let tag = type_name(api, Shape::of(api, record)).name;
    let mut names = api.type_names.iter();
    let typedef = names.find(|(name, ty)| **ty == record && **name != tag);
    typedef.map_or(tag, |(name, _)| name.clone())
}

impl Topic {
    /// A function counts among those on the most widely used of its types, or else among all.
    pub fn of(api: &Api, function: FunctionId, reason: Reason) -> Self {
        let named = object_types(api, function).filter_map(|ty| {
            let name = match ty {
                ObjectType::Record(record) => public_name(api, record),
                ObjectType::Handle(name) => name.to_owned(),
            };
            (api.type_names.contains_key(&name)).then(|| (functions_on(api, ty).count(), name))
        });
        let (whose, name) = match named.max() {
            Some((_, name)) => (format!("the functions on `{name}`"), name),
            None => ("any function".to_owned(), "*".to_owned()),
        };
        let answer = |allowed| Rule::Answer {
            allowed,
            reason: reason.name().to_owned(),
            subjects: vec![name.clone()],
        };
        Self {
            text: format!("May {whose} be {}?", reason.liberty()),
            allow: answer(true),
            forbid: answer(false),
        }
    }
}

impl Binder<'_> {
    pub(super) fn answer(
        &self,
        (allowed, word): (bool, &str),
        subjects: &[String],
        warnings: &mut Vec<Misfit>,
    ) -> Fit<Clause> {
        let reason = Reason::named(word).filter(|reason| Reason::OF_CHOICES.contains(reason));
        let reason = reason.ok_or_else(|| {
            let known = Reason::OF_CHOICES.map(Reason::name);
            let all = || format!("the kinds are {}", known.join(", "));
            Misfit::new(word, format!("`{word}` is no kind of question"))
                .with_help(did_you_mean(word, known).unwrap_or_else(all))
        })?;
        let mut functions = Vec::new();
        for name in subjects {
            let ty = self.names.ty(name).map(|ty| {
                record(self.api, ty).map_or(ObjectType::Handle(name), ObjectType::Record)
            });
            let count = functions.len();
            functions.extend(ty.into_iter().flat_map(|ty| functions_on(self.api, ty)));
            functions.extend(self.names.matching(name));
            if functions.len() == count {
                let message =
                    format!("`{name}` matches no function, and none takes such an object");
                warnings.push(Misfit::new(name, message).with_help(self.names.suggest_type(name)));
            }
        }
        functions.sort_unstable();
        functions.dedup();
        Ok(Clause::Answer {
            allowed,
            reason,
            functions,
        })
    }
}
