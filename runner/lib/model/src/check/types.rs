//! Checks the rules that follow a type or a handle wherever it is used.

use callsmith_api::contract::Port;
use callsmith_api::model::TypeId;
use callsmith_program::{Call, Value};
use smallvec::SmallVec;

use super::Checker;
use crate::facts::Rules;
use crate::links::is_the_callers;
use crate::model::{Model, Need};
use crate::path::{self, ArgPath};

/// How a value breaks what is known of its type as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeBreach {
    /// What a call is to set up is not cleared.
    Uncleared,
    /// It does not come from the library.
    MadeUp,
    /// It is the library's, and the program overwrites a part of it.
    Edited,
}

/// The `type` rules on the value at `path`, each list with its type and whether it is on pointers.
pub fn rules_by_type(model: &Model<'_>, path: &ArgPath) -> SmallVec<[((TypeId, bool), Rules); 2]> {
    let as_pointer = model.api.target(path.ty).map(|target| (target, true));
    let keys = [Some((path.ty, false)), as_pointer].into_iter().flatten();
    keys.filter_map(|key| Some((key, model.facts.types.get(&key)?.clone())))
        .collect()
}

impl Checker<'_> {
    /// How the value at `path` breaks an `$opaque` or `$private` rule on its type.
    #[inline]
    pub fn type_breach(&self, path: &ArgPath, value: &Value) -> Option<TypeBreach> {
        let (model, target) = (self.model, self.model.api.target(path.ty));
        let ty = target.unwrap_or(path.ty);
        let edit = match value {
            Value::Link(link) => Some(link).filter(|link| link.edit != Value::Zero),
            _ => None,
        };
        let is_absent = target.is_some() && *value == Value::Zero;
        if !model.facts.opaque.contains_key(&ty) || is_absent || path.bits.is_some() {
            let mut fields = edit
                .into_iter()
                .flat_map(|link| path::parts(&link.edit))
                .zip(0..);
            let is_private = |index| model.facts.private_fields.contains(&(ty, index));
            return (fields.any(|(field, index)| *field != Value::Zero && is_private(index)))
                .then_some(TypeBreach::Edited);
        }
        if path.steps.len() <= 1 && model.makes_through(self.function, path.argument, ty) {
            let is_cleared = path.steps.is_empty() || path::is_all_zero(value);
            return (!is_cleared).then_some(TypeBreach::Uncleared);
        }
        if !self.is_supplied(path, value, Need::Made) {
            return Some(TypeBreach::MadeUp);
        }
        let is_closed = |link| !is_the_callers(link) || model.conventions.encapsulated;
        edit.filter(|link| is_closed(link))
            .map(|_| TypeBreach::Edited)
    }

    /// Whether `port` of `call` holds a handle of `alias`, or room for one.
    pub fn port_holds(&self, call: &Call, port: Port, alias: usize) -> bool {
        let (api, need) = (self.model.api, Need::Alias(alias));
        let (Port::Argument(index) | Port::Behind(index)) = port else {
            return true;
        };
        let path = ArgPath::of(api, call, index);
        let value = &call.args[usize::from(index)];
        if port == Port::Argument(index) {
            return self.is_supplied(&path, value, need);
        }
        let is_handle = |held| self.model.is_link_for(self.earlier, held, need);
        api.target(path.ty).is_none()
            || matches!(value, Value::Object(_))
                && path.count(api, value) == Some(1)
                && (path::is_all_zero(path::items(value))
                    || path::parts(value).iter().any(is_handle))
    }
}
