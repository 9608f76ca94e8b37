//! Finds, reads and writes the parts of a call's arguments.

use callsmith_api::contract::{Place, Step};
use callsmith_api::model::{Api, TypeId, TypeKind};
use callsmith_program::{Call, Callback, Value, typing};
use smallvec::SmallVec;

/// How many elements of an array of numbers are leaves of their own.
const LISTED_NUMBERS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Turn {
    Field(u16),
    /// An element. Item 0 of a link is its edit, and of a callback its result.
    Item(u32),
}

/// One part of one of a list of values, which are mostly a call's arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    pub argument: u8,
    pub path: SmallVec<[Turn; 4]>,
    pub ty: TypeId,
    /// The width of a bit-field.
    pub bits: Option<u8>,
    /// It lies in a link's edit, where [`Value::Zero`] leaves a field as it is.
    pub edited: bool,
    /// It is, or lies in, a callback's result, which no rule can name.
    pub in_callback: bool,
}

impl Spot {
    #[inline]
    pub fn argument(argument: usize, ty: TypeId) -> Self {
        Self {
            argument: argument as u8,
            path: SmallVec::new(),
            ty,
            bits: None,
            edited: false,
            in_callback: false,
        }
    }

    pub fn place(&self) -> Place {
        let step = |turn: &Turn| {
            if let Turn::Field(index) = turn {
                Step::Field(*index)
            } else {
                Step::Each
            }
        };
        Place {
            argument: self.argument,
            steps: self.path.iter().map(step).collect(),
        }
    }

    pub fn is_at(&self, place: &Place) -> bool {
        let alike = |(turn, step): (&Turn, &Step)| match (turn, step) {
            (Turn::Field(one), Step::Field(other)) => one == other,
            (turn, step) => matches!((turn, step), (Turn::Item(_), Step::Each)),
        };
        self.argument == place.argument
            && self.path.len() == place.steps.len()
            && self.path.iter().zip(&place.steps).all(alike)
    }

    pub fn is_within(&self, outer: &Self) -> bool {
        self.argument == outer.argument && self.path.starts_with(&outer.path)
    }

    /// The index of each element on the way here.
    pub fn items(&self) -> SmallVec<[u32; 4]> {
        self.path
            .iter()
            .filter_map(|turn| {
                if let Turn::Item(index) = turn {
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
        part.path.push(Turn::Field(index as u16));
        Self {
            ty: field.slot.ty,
            bits: field.bits,
            ..part
        }
    }

    fn item(mut self, index: usize, ty: TypeId) -> Self {
        self.path.push(Turn::Item(index as u32));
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
            matches!(self.path[..], [.., Turn::Item(0), Turn::Field(_)]) && !self.edited;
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
        self.path
            .iter()
            .try_fold(values.get(usize::from(self.argument))?, |value, &turn| {
                step(value, turn)
            })
    }

    #[inline]
    pub fn get_mut<'v>(&self, values: &'v mut [Value]) -> Option<&'v mut Value> {
        self.path.iter().try_fold(
            values.get_mut(usize::from(self.argument))?,
            |value, &turn| step_mut(value, turn),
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

    /// The largest integer that fits here.
    pub fn largest(&self, api: &Api) -> i128 {
        (1 << (self.width(api).max(1) - u32::from(api.is_signed(self.ty)))) - 1
    }

    fn in_array(&self, api: &Api) -> Option<(Self, std::ops::Range<usize>)> {
        let (mut array, size) = (self.clone(), api[self.ty].size);
        let Turn::Item(index) = array.path.pop()? else {
            return None;
        };
        (size <= 8).then(|| (array, index as usize * size..(index as usize + 1) * size))
    }
}

#[inline]
fn step(value: &Value, turn: Turn) -> Option<&Value> {
    match (value, turn) {
        (Value::Object(object), Turn::Item(_)) => step(&object.items, turn),
        (Value::List(items), Turn::Item(index)) => items.get(index as usize),
        (Value::List(fields), Turn::Field(index)) => fields.get(usize::from(index)),
        (Value::Member(member, value), Turn::Field(index)) if *member == index => Some(value),
        (Value::Link(link), Turn::Item(0)) => Some(&link.edit),
        (Value::Link(link), Turn::Field(_)) => step(&link.edit, turn),
        (Value::Callback(callback), Turn::Item(0))
            if let Callback::Returns(result) = &**callback =>
        {
            Some(result)
        }
        _ => None,
    }
}

#[inline]
fn step_mut(value: &mut Value, turn: Turn) -> Option<&mut Value> {
    match (value, turn) {
        (Value::Object(object), Turn::Item(_)) => step_mut(&mut object.items, turn),
        (Value::List(items), Turn::Item(index)) => items.get_mut(index as usize),
        (Value::List(fields), Turn::Field(index)) => fields.get_mut(usize::from(index)),
        (Value::Member(member, value), Turn::Field(index)) if *member == index => Some(value),
        (Value::Link(link), Turn::Item(0)) => Some(&mut link.edit),
        (Value::Link(link), Turn::Field(_)) => step_mut(&mut link.edit, turn),
        (Value::Callback(callback), Turn::Item(0)) => match &mut **callback {
            Callback::Returns(result) => Some(result),
            Callback::Escapes => None,
        },
        _ => None,
    }
}

/// The elements of an object, or else the value itself.
#[inline]
pub fn items(value: &Value) -> &Value {
    if let Value::Object(object) = value {
        &object.items
    } else {
        value
    }
}

#[inline]
pub fn items_mut(value: &mut Value) -> &mut Value {
    if let Value::Object(object) = value {
        &mut object.items
    } else {
        value
    }
}

/// The contents of a file or of an array of numbers.
#[inline]
pub fn bytes(value: &Value) -> Option<&Vec<u8>> {
    match items(value) {
        Value::Bytes(bytes) => Some(bytes),
        Value::File(file) => Some(&file.contents),
        _ => None,
    }
}

#[inline]
pub fn bytes_mut(value: &mut Value) -> Option<&mut Vec<u8>> {
    match items_mut(value) {
        Value::Bytes(bytes) => Some(bytes),
        Value::File(file) => Some(&mut file.contents),
        _ => None,
    }
}

/// The values directly inside `value`: fields, elements, edits or a callback's result.
#[inline]
pub fn parts(value: &Value) -> &[Value] {
    match items(value) {
        Value::List(parts) => parts,
        Value::Member(_, member) => std::slice::from_ref(member),
        Value::Link(link) => parts(&link.edit),
        Value::Callback(callback) if let Callback::Returns(result) = &**callback => {
            std::slice::from_ref(result)
        }
        _ => &[],
    }
}

/// Whether `test` holds for `value` or anything inside it.
pub fn any_inside(value: &Value, test: &mut impl FnMut(&Value) -> bool) -> bool {
    test(value) || parts(value).iter().any(|part| any_inside(part, test))
}

/// Every part of a call's arguments with its value, each before those inside it.
pub fn all<'c>(api: &Api, call: &'c Call) -> Vec<(Spot, &'c Value)> {
    fn visit<'c>(api: &Api, spot: Spot, value: &'c Value, found: &mut Vec<(Spot, &'c Value)>) {
        if !(spot.edited && *value == Value::Zero) {
            found.push((spot.clone(), value));
        }
        for (index, part) in parts(value).iter().enumerate() {
            visit(api, spot.part(api, value, index), part, found);
        }
    }
    let mut found = Vec::new();
    for (index, value) in call.args.iter().enumerate() {
        visit(
            api,
            Spot::argument(index, call.argument_type(api, index)),
            value,
            &mut found,
        );
    }
    found
}

/// The integers and floats among a call's arguments. Bytes are data, and are left out; the first
/// elements of wider arrays come last.
pub fn numbers(api: &Api, call: &Call) -> Vec<Spot> {
    let (mut lone, mut elements) = (Vec::new(), Vec::new());
    for (spot, value) in all(api, call) {
        match spot.element(api, value) {
            Some(element) if api[element].size > 1 && bytes(value).is_some() => {
                let count = spot.count(api, value).unwrap_or(0).min(LISTED_NUMBERS);
                elements.extend((0..count).map(|index| spot.part(api, value, index)));
            }
            _ if api.is_integer(spot.ty) || api.is_plain(spot.ty) => lone.push(spot),
            _ => {}
        }
    }
    [lone, elements].concat()
}

/// The integers among [`numbers`], with their values.
pub fn integers(api: &Api, call: &Call) -> Vec<(Spot, i128)> {
    let integers = numbers(api, call)
        .into_iter()
        .filter(|spot| api.is_integer(spot.ty));
    integers
        .filter_map(|spot| spot.read(api, &call.args).map(|number| (spot, number)))
        .collect()
}

/// The parts of `values` at `place`, whose first steps to an element take `items` in order.
/// Structs and arrays that are all zero are spelled out on the way.
pub fn matching(
    api: &Api,
    values: &mut [Value],
    root: Spot,
    place: &Place,
    items: &[u32],
) -> SmallVec<[Spot; 1]> {
    let mut found = SmallVec::new();
    if let Some(value) = values.get_mut(usize::from(root.argument)) {
        descend(api, value, root, &place.steps, items, &mut found);
    }
    found
}

fn descend(
    api: &Api,
    value: &mut Value,
    spot: Spot,
    steps: &[Step],
    items: &[u32],
    found: &mut SmallVec<[Spot; 1]>,
) {
    let Some((&step, rest)) = steps.split_first() else {
        return found.push(spot);
    };
    if *value == Value::Zero && !spot.edited {
        *value = spelled_out(api, spot.ty);
    }
    let (indexes, rest, items) = match (step, rest, &*value) {
        (Step::Each, [Step::Field(index), rest @ ..], Value::Link(_)) => (
            usize::from(*index)..usize::from(*index) + 1,
            rest,
            items.get(1..).unwrap_or(&[]),
        ),
        (Step::Each, _, Value::Link(_) | Value::File(_)) => return,
        (Step::Each, ..) => {
            let count = spot.count(api, value).unwrap_or(0);
            match items.split_first() {
                Some((&index, items)) => {
                    (index as usize..count.min(index as usize + 1), rest, items)
                }
                None => (0..count, rest, items),
            }
        }
        (Step::Field(index), _, Value::Member(member, _)) if index == *member => {
            (0..1, rest, items)
        }
        (Step::Field(index), _, Value::List(_) | Value::Link(_)) => {
            (usize::from(index)..usize::from(index) + 1, rest, items)
        }
        (Step::Field(_), ..) => return,
    };
    let in_bytes = bytes(value).is_some();
    for index in indexes {
        if !in_bytes && index >= parts(value).len() {
            return;
        }
        let part = spot.part(api, value, index);
        match part.path[spot.path.len()..]
            .iter()
            .try_fold(&mut *value, |value, &turn| step_mut(value, turn))
        {
            Some(inner) => descend(api, inner, part, rest, items, found),
            None if rest.is_empty() => found.push(part),
            None => {}
        }
    }
}

/// The value of `ty` whose bytes are all zero, with its parts in view.
pub fn spelled_out(api: &Api, ty: TypeId) -> Value {
    match &api[ty].kind {
        TypeKind::Struct(fields) => Value::List(vec![Value::Zero; fields.len()]),
        TypeKind::Union(members) if !members.is_empty() => Value::Member(0, Box::new(Value::Zero)),
        TypeKind::Array { element, len } => zero_items(api, *element, len.unwrap_or(0)),
        _ => Value::Zero,
    }
}

pub fn zero_items(api: &Api, element: TypeId, count: usize) -> Value {
    if api.is_plain(element) {
        Value::Bytes(vec![0; count * api[element].size])
    } else {
        Value::List(vec![Value::Zero; count])
    }
}

pub fn is_text(api: &Api, element: TypeId) -> bool {
    matches!(api[element].kind, TypeKind::Int { text: true, .. })
}

/// Whether the last element of an array is zero.
pub fn is_terminated(api: &Api, element: TypeId, value: &Value) -> bool {
    match bytes(value) {
        Some(bytes) => bytes
            .rchunks(api[element].size.max(1))
            .next()
            .is_some_and(|last| last.iter().all(|&byte| byte == 0)),
        None => parts(value).last() == Some(&Value::Zero),
    }
}

/// Makes the last element of an array zero, if it has one.
pub fn terminate(api: &Api, element: TypeId, value: &mut Value) {
    match items_mut(value) {
        Value::Bytes(bytes) => bytes
            .rchunks_mut(api[element].size.max(1))
            .take(1)
            .for_each(|last| last.fill(0)),
        Value::List(items) => items
            .iter_mut()
            .rev()
            .take(1)
            .for_each(|last| *last = Value::Zero),
        _ => {}
    }
}
