//! Finds, reads and writes the parts of a call's arguments.

mod shape;
mod walk;

pub use shape::{
    any_inside, bytes, bytes_mut, is_all_zero, is_terminated, is_text, items, items_mut, parts,
    spelled_out, terminate, zero_items,
};
pub use walk::{all, end_of, integers, matching, numbers, of_program, type_at};

use callsmith_api::contract::{Place, Step};
use callsmith_api::model::{Api, TypeId, TypeKind};
use callsmith_program::{Call, Callback, Value, typing};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PathStep {
    Field(u16),
    /// An element. Item 0 of a link is its edit, and of a callback its result.
    Item(u32),
}

/// One part of one of a list of values, which are mostly a call's arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArgPath {
    pub argument: u8,
    pub steps: SmallVec<[PathStep; 4]>,
    pub ty: TypeId,
    /// The width of a bit-field.
    pub bits: Option<u8>,
    /// It lies in a link's edit, where [`Value::Zero`] leaves a field as it is.
    pub edited: bool,
    /// It is, or lies in, a callback's result, which no rule can name.
    pub in_callback: bool,
}

impl ArgPath {
    #[inline]
    pub fn argument(argument: usize, ty: TypeId) -> Self {
        Self {
            argument: argument as u8,
            steps: SmallVec::new(),
            ty,
            bits: None,
            edited: false,
            in_callback: false,
        }
    }

    /// A whole argument of `call`.
    #[inline]
    pub fn of(api: &Api, call: &Call, argument: impl Into<usize>) -> Self {
        let argument = argument.into();
        Self::argument(argument, call.argument_type(api, argument))
    }

    /// The root of the edit that a link to a `record` carries.
    pub fn edit_of(record: TypeId) -> Self {
        Self {
            edited: true,
            ..Self::argument(0, record)
        }
    }

    pub fn place(&self) -> Place {
        let general = |step: &PathStep| {
            if let PathStep::Field(index) = step {
                Step::Field(*index)
            } else {
                Step::Each
            }
        };
        Place {
            argument: self.argument,
            steps: self.steps.iter().map(general).collect(),
        }
    }

    pub fn is_at(&self, place: &Place) -> bool {
        let alike = |pair: (&PathStep, &Step)| match pair {
            (PathStep::Field(one), Step::Field(other)) => one == other,
            _ => matches!(pair, (PathStep::Item(_), Step::Each)),
        };
        self.argument == place.argument
            && self.steps.len() == place.steps.len()
            && self.steps.iter().zip(&place.steps).all(alike)
    }

    pub fn is_within(&self, outer: &Self) -> bool {
        self.argument == outer.argument && self.steps.starts_with(&outer.steps)
    }

    /// The index of each element on the way here.
    pub fn items(&self) -> SmallVec<[u32; 4]> {
        self.steps
            .iter()
            .filter_map(|step| {
                if let PathStep::Item(index) = step {
                    Some(*index)
                } else {
                    None
                }
            })
            .collect()
    }

    /// The part `index` of `value`, which stands here. See [`parts`].
    pub fn part(&self, api: &Api, value: &Value, index: usize) -> Self {
        let mut part = Self {
            bits: None,
            ..self.clone()
        };
        let mut record = self.ty;
        match value {
            Value::Callback(_) => {
                part.in_callback = true;
                return part.item(
                    0,
                    typing::callback_signature(api, self.ty)
                        .map_or(TypeId::VOID, |signature| signature.result.ty),
                );
            }
            Value::Link(_) => {
                part.edited = true;
                if let Some(target) = api.target(self.ty) {
                    (part, record) = (part.item(0, target), target);
                }
            }
            _ if let Some(element) = self.element(api, value) => {
                part.edited &= !matches!(value, Value::Object(_));
                return part.item(index, element);
            }
            _ => {}
        }
        let index = if let Value::Member(member, _) = value {
            usize::from(*member)
        } else {
            index
        };
        let field = &api.fields(record)[index];
        part.steps.push(PathStep::Field(index as u16));
        Self {
            ty: field.slot.ty,
            bits: field.bits,
            ..part
        }
    }

    fn item(mut self, index: usize, ty: TypeId) -> Self {
        self.steps.push(PathStep::Item(index as u32));
        Self { ty, ..self }
    }

    /// The element type of `value`, which stands here, if it is an array or points to a new one.
    #[inline]
    pub fn element(&self, api: &Api, value: &Value) -> Option<TypeId> {
        match (value, &api[self.ty].kind) {
            (Value::Object(object), _) => Some(object.element),
            (Value::File(_), _) => Some(TypeId::U8),
            (_, TypeKind::Array { element, .. }) => Some(*element),
            _ => None,
        }
    }

    /// The number of elements of `value`, which stands here.
    pub fn count(&self, api: &Api, value: &Value) -> Option<usize> {
        let element = self.element(api, value)?;
        match (items(value), &api[self.ty].kind) {
            (Value::List(items), _) => Some(items.len()),
            (Value::Zero, TypeKind::Array { len, .. }) => Some(len.unwrap_or(0)),
            _ => Some(bytes(value)?.len() / api[element].size.max(1)),
        }
    }

    /// Whether the number of elements here is the program's to choose.
    pub fn is_resizable(&self, api: &Api, value: &Value) -> bool {
        let in_lone_struct =
            matches!(self.steps[..], [.., PathStep::Item(0), PathStep::Field(_)]) && !self.edited;
        matches!(value, Value::Object(_) | Value::File(_))
            || in_lone_struct
                && matches!(
                    api[self.ty].kind,
                    TypeKind::Array {
                        len: None | Some(0),
                        ..
                    }
                )
    }

    #[inline]
    pub fn get<'v>(&self, values: &'v [Value]) -> Option<&'v Value> {
        self.steps
            .iter()
            .try_fold(values.get(usize::from(self.argument))?, |value, &step| {
                enter(value, step)
            })
    }

    #[inline]
    pub fn get_mut<'v>(&self, values: &'v mut [Value]) -> Option<&'v mut Value> {
        self.steps.iter().try_fold(
            values.get_mut(usize::from(self.argument))?,
            |value, &step| enter_mut(value, step),
        )
    }

    pub fn set(&self, values: &mut [Value], value: Value) {
        if let Some(slot) = self.get_mut(values) {
            *slot = value;
        }
    }

    /// The number here, as its bits.
    #[inline]
    pub fn read_bits(&self, api: &Api, values: &[Value]) -> Option<u64> {
        match self.get(values) {
            Some(Value::Scalar(bits)) => Some(*bits),
            Some(Value::Zero) => (!self.edited).then_some(0),
            Some(_) => None,
            None => {
                let (array, range) = self.in_array(api)?;
                typing::plain_elements(bytes(array.get(values)?)?.get(range.clone())?, range.len())
                    .next()
            }
        }
    }

    #[inline]
    pub fn read(&self, api: &Api, values: &[Value]) -> Option<i128> {
        Some(typing::integer(
            api,
            self.ty,
            self.bits,
            self.read_bits(api, values)?,
        ))
    }

    /// Stores the low bits of `number`.
    #[inline]
    pub fn write(&self, api: &Api, values: &mut [Value], number: i128) {
        let bits = typing::truncate(number as u64, self.width(api));
        if let Some(value) = self.get_mut(values) {
            *value = Value::Scalar(bits);
        } else if let Some((array, range)) = self.in_array(api)
            && let Some(element) = array
                .get_mut(values)
                .and_then(bytes_mut)
                .and_then(|bytes| bytes.get_mut(range))
        {
            element.copy_from_slice(&bits.to_le_bytes()[..element.len()]);
        }
    }

    #[inline]
    pub fn width(&self, api: &Api) -> u32 {
        typing::width(api, self.ty, self.bits)
    }

    /// The bits that `number` has here, in an integer or a float.
    pub fn bits_of(&self, api: &Api, number: i64) -> u64 {
        match api[self.ty].kind {
            TypeKind::Float => float_bits(number as f64, self.width(api)),
            _ => typing::truncate(number as u64, self.width(api)),
        }
    }

    /// The value of a float here that has these bits.
    pub fn float(&self, api: &Api, bits: u64) -> f64 {
        float_value(bits, self.width(api))
    }

    /// Whether this is a pointer to `const`.
    pub fn is_read_only(&self, api: &Api) -> bool {
        matches!(
            api[self.ty].kind,
            TypeKind::Pointer {
                read_only: true,
                ..
            }
        )
    }

    /// The largest integer that fits here.
    pub fn largest(&self, api: &Api) -> i128 {
        (1 << (self.width(api).max(1) - u32::from(api.is_signed(self.ty)))) - 1
    }

    fn in_array(&self, api: &Api) -> Option<(Self, std::ops::Range<usize>)> {
        let (mut array, size) = (self.clone(), api[self.ty].size);
        let PathStep::Item(index) = array.steps.pop()? else {
            return None;
        };
        (size <= 8).then(|| (array, index as usize * size..(index as usize + 1) * size))
    }
}

pub fn float_bits(value: f64, width: u32) -> u64 {
    if width == 32 {
        (value as f32).to_bits().into()
    } else {
        typing::truncate(value.to_bits(), width)
    }
}

pub fn float_value(bits: u64, width: u32) -> f64 {
    if width == 32 {
        f32::from_bits(bits as u32).into()
    } else {
        f64::from_bits(bits)
    }
}

#[inline]
fn enter(value: &Value, step: PathStep) -> Option<&Value> {
    match (value, step) {
        (Value::Object(object), PathStep::Item(_)) => enter(&object.items, step),
        (Value::List(items), PathStep::Item(index)) => items.get(index as usize),
        (Value::List(fields), PathStep::Field(index)) => fields.get(usize::from(index)),
        (Value::Member(member, value), PathStep::Field(index)) if *member == index => Some(value),
        (Value::Link(link), PathStep::Item(0)) => Some(&link.edit),
        (Value::Link(link), PathStep::Field(_)) => enter(&link.edit, step),
        (Value::Callback(callback), PathStep::Item(0))
            if let Callback::Returns(result) = &**callback =>
        {
            Some(result)
        }
        _ => None,
    }
}

#[inline]
fn enter_mut(value: &mut Value, step: PathStep) -> Option<&mut Value> {
    match (value, step) {
        (Value::Object(object), PathStep::Item(_)) => enter_mut(&mut object.items, step),
        (Value::List(items), PathStep::Item(index)) => items.get_mut(index as usize),
        (Value::List(fields), PathStep::Field(index)) => fields.get_mut(usize::from(index)),
        (Value::Member(member, value), PathStep::Field(index)) if *member == index => Some(value),
        (Value::Link(link), PathStep::Item(0)) => Some(&mut link.edit),
        (Value::Link(link), PathStep::Field(_)) => enter_mut(&mut link.edit, step),
        (Value::Callback(callback), PathStep::Item(0)) => match &mut **callback {
            Callback::Returns(result) => Some(result),
            Callback::Escapes => None,
        },
        _ => None,
    }
}
