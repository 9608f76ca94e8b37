//! What a program's links lead to.

use std::sync::Arc;

use callsmith_api::model::{Api, TypeId, TypeKind};
use callsmith_program::{Call, CallId, Link, Origin, Value, typing};

use crate::path::{self, ArgPath};

/// Whether any of a call's arguments come from the call `id`.
pub fn links_to(call: &Call, id: CallId) -> bool {
    let mut is_link = |value: &Value| matches!(value, Value::Link(link) if link.call == id);
    (call.args.iter()).any(|value| path::any_inside(value, &mut is_link))
}

#[inline]
pub fn is_same_link(one: &Link, other: &Link) -> bool {
    (one.call, one.origin, &one.hops) == (other.call, other.origin, &other.hops)
}

/// Whether `call` is given the object behind `object` as an argument.
pub fn is_given(call: &Call, object: &Link) -> bool {
    (call.args.iter()).any(|value| matches!(value, Value::Link(link) if is_same_link(link, object)))
}

/// Whether a link is to memory that the program itself passed to an earlier call.
#[inline]
pub fn is_the_callers(link: &Link) -> bool {
    link.origin != Origin::Result && link.hops.is_empty()
}

/// The call that `link` comes from.
#[inline]
pub fn supplier<'c>(earlier: &'c [Arc<Call>], link: &Link) -> Option<&'c Call> {
    let call = earlier.iter().find(|call| call.id == link.call)?;
    Some(call)
}

/// `value` itself or, if it links to an earlier call's argument, what that call was given.
#[inline]
pub fn shared<'v>(earlier: &'v [Arc<Call>], value: &'v Value) -> Option<&'v Value> {
    let Value::Link(link) = value else {
        return Some(value);
    };
    let Origin::Argument(index) = link.origin else {
        return None;
    };
    let position = earlier.iter().position(|call| call.id == link.call)?;
    let given = earlier[position]
        .args
        .get(usize::from(index))
        .filter(|_| link.hops.is_empty())?;
    shared(&earlier[..position], given).or(Some(given))
}

/// Whether the library gave what `link` leads to as `const`, and it may be written at `path`.
pub fn drops_const(api: &Api, earlier: &[Arc<Call>], link: &Link, path: &ArgPath) -> bool {
    let is_constant = |ty: TypeId| {
        matches!(
            api[ty].kind,
            TypeKind::Pointer {
                read_only: true,
                ..
            }
        )
    };
    !is_the_callers(link)
        && !path.is_read_only(api)
        && typing::link_type(api, earlier, link).is_ok_and(is_constant)
}
