//! What names and comments suggest. They order experiments and raise questions, and never acquit
//! the library.

use callsmith_api::constants::name_of;
use callsmith_api::model::{Api, Function, FunctionId, Slot, TypeId, TypeKind};
use callsmith_program::Call;

use crate::path::{self, ArgPath, PathStep};

/// Words that make a number the size of something.
const SIZE_WORDS: [&str; 20] = [
    "n", "nb", "num", "len", "length", "size", "sz", "siz", "count", "cnt", "bytes", "nbytes",
    "cap", "capacity", "avail", "max", "items", "nitems", "nmemb", "cb",
];

/// The words of a name in snake or camel case, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut words, mut last) = (Vec::<String>::new(), '_');
    for letter in name.chars() {
        if letter.is_ascii_alphanumeric() {
            if !last.is_ascii_alphanumeric() || last.is_lowercase() && letter.is_uppercase() {
                words.push(String::new());
            }
            (words.last_mut().into_iter()).for_each(|word| word.push(letter.to_ascii_lowercase()));
        }
        last = letter;
    }
    words
}

/// What a number is named as the size of, such as `src` for `srcSize`. Empty for a bare `size`.
fn sized_by(name: &str) -> Option<String> {
    let (sizes, rest): (Vec<_>, Vec<_>) =
        (words(name).into_iter()).partition(|word| SIZE_WORDS.contains(&word.as_str()));
    let rest = rest.concat();
    let suffixes = ["length", "size", "len", "count"];
    let stem = suffixes.iter().find_map(|suffix| rest.strip_suffix(suffix));
    (stem.map(str::to_owned)).or((!sizes.is_empty()).then_some(rest))
}

/// Among a function's parameters or a struct's fields, the one that is named as the length of the
/// array at `array`.
fn length_among(api: &Api, slots: &[&Slot], array: usize) -> Option<usize> {
    let is_array = |slot: &Slot| {
        (api.target(slot.ty))
            .is_some_and(|element| element == TypeId::VOID || api[element].size > 0)
    };
    let stem = |number: usize| {
        let is_count = matches!(api[slots[number].ty].kind, TypeKind::Int { .. });
        sized_by(&slots[number].name).filter(|_| is_count)
    };
    let named = |number: usize| {
        let stem = stem(number).filter(|stem| !stem.is_empty())?;
        let is_named = |index: &usize| {
            let name = words(&slots[*index].name).concat();
            is_array(slots[*index])
                && !name.is_empty()
                && (name.contains(&stem) || stem.contains(&name))
        };
        (0..slots.len())
            .filter(is_named)
            .min_by_key(|index| index.abs_diff(number))
    };
    // Failing a shared word, a length mostly follows its array, or others that have their own.
    let nearest = |number: usize| {
        let mut before = (0..number)
            .rev()
            .take_while(|&index| is_array(slots[index]));
        before.find(|&index| (0..slots.len()).all(|other| named(other) != Some(index)))
    };
    let owner =
        |number: usize| named(number).or_else(|| stem(number).and_then(|_| nearest(number)));
    let owned = (0..slots.len()).filter(|&number| owner(number) == Some(array));
    owned.min_by_key(|number| number.abs_diff(array))
}

/// The parameter that is named as the length of the parameter `array`.
pub fn length_parameter(api: &Api, function: FunctionId, array: usize) -> Option<usize> {
    let params: Vec<&Slot> = api[function].signature.params.iter().collect();
    length_among(api, &params, array)
}

/// The parameter or field that is named as the length of the array at `array`.
pub fn length_of(api: &Api, call: &Call, array: &ArgPath) -> Option<ArgPath> {
    let mut number = array.clone();
    match number.steps.pop() {
        None => {
            let index = length_parameter(api, call.function, array.argument.into())?;
            Some(ArgPath::of(api, call, index))
        }
        Some(PathStep::Field(field)) => {
            let fields = api.fields(path::type_at(api, call, &number)?);
            let slots: Vec<&Slot> = fields.iter().map(|field| &field.slot).collect();
            let index = length_among(api, &slots, field.into())?;
            number.steps.push(PathStep::Field(index as u16));
            (number.ty, number.bits) = (slots[index].ty, fields[index].bits);
            Some(number)
        }
        Some(PathStep::Item(_)) => None,
    }
}

/// The macro, enumerator or flags that the header gives for `value` at `path`.
pub fn constant(api: &Api, call: &Call, path: &ArgPath, value: i64) -> Option<String> {
    let mut outer = path.clone();
    let slot = match outer.steps.pop() {
        None => api[call.function]
            .signature
            .params
            .get(usize::from(path.argument))?,
        Some(PathStep::Field(field)) => {
            &api.fields(path::type_at(api, call, &outer)?)
                .get(usize::from(field))?
                .slot
        }
        Some(PathStep::Item(_)) => return None,
    };
    name_of(api, call.function, slot, value)
}

/// The words with which a function's comment warns callers off, if it does.
pub fn caveat(function: &Function) -> Option<&'static str> {
    const CAVEATS: [&str; 10] = [
        "deprecated",
        "obsolete",
        "unsafe",
        "not safe against",
        "internal use",
        "internal api",
        "do not use",
        "do not call",
        "only trusted",
        "private function",
    ];
    let lines = function.comment.iter().flat_map(|line| words(&line.text));
    let comment = lines
        .collect::<Vec<_>>()
        .join(" ")
        .replace("thread unsafe", "");
    CAVEATS.into_iter().find(|caveat| comment.contains(caveat))
}

/// How C spells `path`: `s[0].len`.
pub fn spelled(api: &Api, call: &Call, path: &ArgPath) -> String {
    let params = &api[call.function].signature.params;
    let param = params
        .get(usize::from(path.argument))
        .filter(|param| !param.name.is_empty());
    let mut name = param.map_or_else(|| format!("${}", path.argument), |param| param.name.clone());
    let mut outer = ArgPath::argument(path.argument.into(), path.ty);
    for &step in &path.steps {
        match step {
            PathStep::Item(index) => name += &format!("[{index}]"),
            PathStep::Field(index) => {
                let fields = path::type_at(api, call, &outer).map_or(&[][..], |ty| api.fields(ty));
                let field = fields.get(usize::from(index)).map(|field| &field.slot.name);
                if let Some(field) = field.filter(|field| !field.is_empty()) {
                    name += &format!(".{field}");
                }
            }
        }
        outer.steps.push(step);
    }
    name
}

#[cfg(test)]
mod tests {
    use super::sized_by;

    #[test]
    fn a_size_names_what_it_measures() {
        let sized = ["srcSize", "dst_capacity", "buflen", "n", "nColors", "index"].map(sized_by);
        let stems = sized.each_ref().map(Option::as_deref);
        let expected = [
            Some("src"),
            Some("dst"),
            Some("buf"),
            Some(""),
            Some("colors"),
            None,
        ];
        assert_eq!(stems, expected);
    }
}
