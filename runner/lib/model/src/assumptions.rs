//! Lists the choices of a call on which no strong fact speaks. Whether a fault needs one of them
//! is for an experiment to show.

use callsmith_api::contract::{self, Constraint};
use callsmith_api::model::{Api, TypeId, TypeKind};
use callsmith_program::{Call, Link, Origin, Program, Value};

use crate::buffer;
use crate::facts::Source;
use crate::links::{self, is_given, is_same_link, is_the_callers};
use crate::model::Model;
use crate::names;
use crate::objects::{ObjectId, Objects};
use crate::path::{self, ArgPath};
use crate::trace::{Block, Trace};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assumption {
    pub position: usize,
    /// The value that was chosen, unless the choice is of the call itself.
    pub path: Option<ArgPath>,
    pub choice: Choice,
}

/// In the order in which a call's choices are worth doubting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice {
    /// To call a function whose comment warns with these words.
    Caveat(&'static str),
    /// To read the first element of a result that has none.
    PastEnd,
    /// To pass the same object as that argument.
    SameObjectAs(u8),
    /// To pass an object of the same type as that argument, with no owner or lender between them.
    UnrelatedTo(u8),
    /// To use an object after the call at that position failed on it, or left by `longjmp`.
    AfterFailure(usize),
    /// To have a call overwrite a struct or pointer that still holds a live block.
    Overwrite,
    /// To make up a struct that the library may expect to set up itself.
    MadeUpStruct,
    /// To overwrite a field of a struct that the library has been given.
    Edit,
    /// To pass a buffer that an earlier call was given.
    SharedBuffer,
    /// To pass memory that the library returned, of unknown size and type or as constant.
    ReturnedBuffer,
    /// To pass one of the library's static objects.
    StaticObject,
    /// To use an object whose end the heap cannot show, after the call at that position was given
    /// it and nothing else.
    PooledAfter(usize),
    /// To use a struct of the caller's after the call at that position was given it beside another
    /// object, which may have taken its blocks over.
    MovedBy(usize),
    /// To use a struct of the caller's that was filled in from one object, after the call at that
    /// position was given the object without it.
    CursorAfter(usize),
    /// To use such a struct with that argument, which is another object of the type.
    CursorBeside(u8),
    /// To pass bytes, with no length, where the header does not say what is expected.
    UnsizedBytes,
    /// To pass bytes for the call to read, with no length.
    UnmeasuredInput,
    Callback,
    Null,
    /// To pass these arguments after `...`.
    Variadic,
    /// To pass on a number that another call gave.
    PassedOn,
    Number,
}

struct Lister<'l> {
    model: &'l Model<'l>,
    program: &'l Program,
    position: usize,
    call: &'l Call,
    objects: &'l Objects,
    trace: &'l Trace,
}

/// `objects` are as the calls before `position` left them.
pub(crate) fn of_call(
    model: &Model<'_>,
    program: &Program,
    position: usize,
    objects: &Objects,
    trace: &Trace,
) -> Vec<Assumption> {
    let (api, call) = (model.api, &*program.calls[position]);
    let lister = Lister {
        model,
        program,
        position,
        call,
        objects,
        trace,
    };
    let mut found: Vec<(Option<ArgPath>, Choice)> = Vec::new();
    if !model.facts.allows(call.function, &contract::Choice::Call) {
        let function = &api[call.function];
        found.extend(names::caveat(function).map(|words| (None, Choice::Caveat(words))));
        found.extend(
            function
                .signature
                .variadic
                .then_some((None, Choice::Variadic)),
        );
    }
    let mut given: Vec<(ArgPath, &Link)> = Vec::new();
    for (path, value) in path::all(api, call) {
        let resource = model.resource_at(call.function, &path);
        let choices = match value {
            Value::Link(link) if lister.is_past_end(link) => vec![Choice::PastEnd],
            Value::Link(link) if resource.pointer && resource.is_object(api) => {
                let choices = lister.of_object(&path, link, &given);
                given.push((path.clone(), link));
                choices
            }
            _ => lister.of_value(&path, value),
        };
        found.extend(
            choices
                .into_iter()
                .map(|choice| (Some(path.clone()), choice)),
        );
    }
    let numbers = path::numbers(api, call)
        .into_iter()
        .filter(|path| lister.is_chosen(path));
    found.extend(numbers.map(|path| (Some(path), Choice::Number)));
    found.retain(|(path, _)| {
        let any = path
            .as_ref()
            .map(|path| contract::Choice::Any(path.place()));
        any.is_none_or(|any| !model.facts.allows(call.function, &any))
    });
    found.sort_by_key(|(_, choice)| *choice);
    let assumption = |(path, choice)| Assumption {
        position,
        path,
        choice,
    };
    found.into_iter().map(assumption).collect()
}

/// A destructor takes its object and nothing else, and not as a constant.
fn may_end_life(api: &Api, call: &Call) -> bool {
    call.args.len() == 1 && !ArgPath::of(api, call, 0u8).is_read_only(api)
}

impl Lister<'_> {
    /// Whether the number at `path` is neither data, nor a length, nor settled by a stated rule.
    fn is_chosen(&self, path: &ArgPath) -> bool {
        let function = self.call.function;
        let mut rules = self.model.facts.rules_at(function, path);
        !path.in_callback
            && !buffer::is_sample(self.model, function, path)
            && !rules.any(|rule| {
                rule.measured().is_some()
                    || rule.source.is_stated()
                        && matches!(rule.constraint, Constraint::Int(_) | Constraint::Range(..))
            })
    }

    fn of_value(&self, path: &ArgPath, value: &Value) -> Vec<Choice> {
        let (model, api, function) = (self.model, self.model.api, self.call.function);
        let is_stated = (model.facts.rules_at(function, path)).any(|rule| {
            rule.source == Source::Written
                || rule.source == Source::Header && rule.constraint != Constraint::NonNull
        });
        let is_measured = model.facts.measure(function, path).is_some();
        let is_data_pointer =
            (api.target(path.ty)).is_some_and(|target| api.signature(target).is_none());
        let choice = match value {
            _ if is_stated => None,
            Value::Zero if api.target(path.ty).is_some() && !path.in_callback => Some(Choice::Null),
            Value::Callback(_) | Value::Function(_) => Some(Choice::Callback),
            Value::Link(link) if is_data_pointer && is_the_callers(link) => {
                let is_file = matches!(
                    links::shared(&self.program.calls, value),
                    Some(Value::File(_))
                );
                let is_path = is_file && api.target(path.ty) == Some(TypeId::CHAR);
                (!is_path).then_some(Choice::SharedBuffer)
            }
            Value::Link(_) if is_data_pointer => Some(Choice::ReturnedBuffer),
            Value::Link(_) if api.is_plain(path.ty) && !self.is_length(path) => {
                Some(Choice::PassedOn)
            }
            Value::Object(object)
                if model.data_pointers(object.element) > 0
                    || model.is_state(object.element) && !path.is_read_only(api) =>
            {
                let is_managed = model.facts.makers.contains_key(&object.element)
                    || model.producers.is_made(model.resource_at(function, path))
                    || model.is_state(object.element);
                (is_managed && !model.is_maker(function, path, object.element))
                    .then_some(Choice::MadeUpStruct)
            }
            Value::Object(object) if !is_measured => match api[path.ty].kind {
                TypeKind::Pointer {
                    target: TypeId::VOID,
                    ..
                } => Some(Choice::UnsizedBytes),
                TypeKind::Pointer {
                    read_only: false, ..
                } => (api[object.element].size == 1 && !path::is_text(api, object.element))
                    .then_some(Choice::UnsizedBytes),
                TypeKind::Pointer { .. } => {
                    (api[object.element].size == 1).then_some(Choice::UnmeasuredInput)
                }
                _ => None,
            },
            _ => None,
        };
        let is_edit = path.edited && !is_measured && !self.is_length(path);
        let is_overwritten =
            path.steps.is_empty() && self.trace.overwrites_live(self.position, path.argument);
        let others = [
            is_edit.then_some(Choice::Edit),
            is_overwritten.then_some(Choice::Overwrite),
        ];
        choice
            .into_iter()
            .chain(others.into_iter().flatten())
            .collect()
    }

    fn is_past_end(&self, link: &Link) -> bool {
        let pointer = (self.program.position(link.call))
            .and_then(|source| self.trace.pointer(source, link.origin));
        link.origin == Origin::Result
            && !link.hops.is_empty()
            && pointer.is_some_and(|pointer| {
                self.trace
                    .blocks
                    .iter()
                    .any(|block| block.address + block.size == pointer)
            })
    }

    fn is_length(&self, path: &ArgPath) -> bool {
        (self.model.facts.rules_at(self.call.function, path)).any(|rule| rule.measured().is_some())
    }

    /// `given` are the objects that come before this one in the call.
    fn of_object(&self, path: &ArgPath, link: &Link, given: &[(ArgPath, &Link)]) -> Vec<Choice> {
        let (model, trace, function) = (self.model, self.trace, self.call.function);
        let address = trace.linked(self.program, link);
        let mut choices = Vec::new();
        for (other_path, other) in given {
            if is_same_link(link, other)
                || address.is_some() && address == trace.linked(self.program, other)
            {
                choices.push(Choice::SameObjectAs(other_path.argument));
            } else if match model.resource_at(function, path)
                == model.resource_at(function, other_path)
            {
                true => !self.belong_together((path.argument, link), (other_path.argument, other)),
                false => self.has_another_owner((path, link), (other_path, other)),
            } {
                choices.push(Choice::UnrelatedTo(other_path.argument));
            }
        }
        if path.steps.is_empty() && trace.overwrites_live(self.position, path.argument) {
            choices.push(Choice::Overwrite);
        }
        if links::drops_const(model.api, &self.program.calls, link, path) {
            choices.push(Choice::ReturnedBuffer);
        }
        let is_destructor = model.facts.freed_by(function).is_some();
        let is_own_block = |block: Block| {
            Some(block.address) == address || Some(block.born) == self.program.position(link.call)
        };
        let is_pooled = address
            .is_some_and(|address| !trace.block(address).is_some_and(is_own_block))
            && !is_the_callers(link);
        for (earlier, call) in self.program.calls[..self.position].iter().enumerate() {
            let after = contract::Choice::After {
                argument: Some(path.argument),
                first: call.function,
            };
            let is_alias = |(argument, _): (u8, &Link)| {
                address.is_some() && address == trace.pointer(earlier, Origin::Argument(argument))
            };
            let is_used = is_given(call, link) || is_pooled && model.objects(call).any(is_alias);
            if call.id != link.call && !is_used || model.facts.allows(function, &after) {
                continue;
            }
            // A failure leaves a constant as it was.
            let is_constant = |(argument, other): (u8, &Link)| {
                is_same_link(link, other)
                    && ArgPath::of(model.api, call, argument).is_read_only(model.api)
            };
            let is_untouched = match link.origin {
                Origin::Argument(argument) if call.id == link.call => {
                    link.hops.is_empty() && is_constant((argument, link))
                }
                _ => model.objects(call).any(is_constant),
            };
            if !is_destructor && !is_untouched && self.has_failed(earlier) {
                choices.push(Choice::AfterFailure(earlier));
            } else if is_pooled && call.id != link.call && may_end_life(model.api, call) {
                choices.push(Choice::PooledAfter(earlier));
            } else if self.may_have_moved(earlier, link) {
                choices.push(Choice::MovedBy(earlier));
            }
        }
        if link.origin == Origin::Result
            && address.is_some_and(|address| trace.block(address).is_none())
        {
            choices.push(Choice::StaticObject);
        }
        choices.extend(self.of_cursor(path, link, given));
        choices
    }

    /// A struct that a call fills in from an object may be a position in it, as an iterator is.
    fn of_cursor(&self, path: &ArgPath, link: &Link, given: &[(ArgPath, &Link)]) -> Option<Choice> {
        let (model, calls, function) = (self.model, &self.program.calls, self.call.function);
        let source = (self.program.position(link.call)).filter(|_| is_the_callers(link))?;
        let (argument, whole) = model.objects(&calls[source]).next()?;
        let resource = model.producers.consumed(calls[source].function)[usize::from(argument)];
        let is_another = |(path, other): &&(ArgPath, &Link)| {
            model.resource_at(function, path) == resource && !is_same_link(other, whole)
        };
        if let Some((other, _)) = given.iter().find(is_another) {
            return Some(Choice::CursorBeside(other.argument));
        }
        let changes = |&position: &usize| {
            let (call, argument) = (&calls[position], Some(path.argument));
            let after = contract::Choice::After {
                argument,
                first: call.function,
            };
            is_given(call, whole) && !is_given(call, link) && !model.facts.allows(function, &after)
        };
        (source + 1..self.position)
            .rfind(changes)
            .map(Choice::CursorAfter)
    }

    /// Whether a call takes one of two objects over, or the second was lent by the first, with
    /// which nothing has been done since.
    fn belong_together(&self, (argument, part): (u8, &Link), (first, whole): (u8, &Link)) -> bool {
        let (model, function) = (self.model, self.call.function);
        let is_taken = [argument, first]
            .iter()
            .any(|&taken| model.facts.holder(function, taken).is_some());
        let is_borrowed = self.objects.is_borrowed(ObjectId::of(part));
        let mut uses = self.program.calls[..self.position].iter();
        let last_use = uses.rfind(|call| is_given(call, whole) || is_given(call, part));
        let is_stated = (model.facts.of(function).rules.iter()).any(|rule| {
            rule.source.is_stated()
                && matches!(
                    rule.constraint,
                    Constraint::PartOf(_) | Constraint::ApartFrom(_)
                )
        });
        is_stated
            || if is_borrowed {
                last_use.is_some_and(|lender| lender.id == part.call)
            } else {
                is_taken
            }
    }

    /// Whether `part` was made from another object of the type of `whole`, or was only lent.
    fn has_another_owner(
        &self,
        (path, part): (&ArgPath, &Link),
        (whole_path, whole): (&ArgPath, &Link),
    ) -> bool {
        let (model, function) = (self.model, self.call.function);
        let Some(source) = self
            .program
            .position(part.call)
            .filter(|_| !path.is_read_only(model.api))
        else {
            return false;
        };
        let inputs = model
            .producers
            .consumed(self.program.calls[source].function);
        let is_anothers = inputs.contains(&model.resource_at(function, whole_path))
            && !self
                .objects
                .are_connected(ObjectId::of(part), ObjectId::of(whole));
        let block = self
            .trace
            .linked(self.program, part)
            .and_then(|address| self.trace.block(address));
        let is_lent =
            part.origin == Origin::Result && block.is_some_and(|block| block.born < source);
        is_anothers || is_lent
    }

    fn may_have_moved(&self, position: usize, link: &Link) -> bool {
        let (api, call) = (self.model.api, &self.program.calls[position]);
        let is_writable = |argument: u8| !ArgPath::of(api, call, argument).is_read_only(api);
        let mut others = self.model.objects(call).skip(1);
        is_the_callers(link)
            && others.any(|(argument, other)| {
                is_same_link(link, other)
                    && is_writable(argument)
                    && self.trace.held_before(position, argument).next().is_some()
            })
    }

    /// Where no fact says what success is, a negative result or a `longjmp` is a failure, and so is
    /// 0 in a library whose functions succeed with 1.
    fn has_failed(&self, position: usize) -> bool {
        let success = self
            .model
            .facts
            .of(self.program.calls[position].function)
            .success;
        let is_failure = |status| match success {
            Some((success, _)) => status != success,
            None => status < 0 || status == 0 && self.model.facts.fails_with_zero(),
        };
        (self.trace.calls.get(position))
            .is_some_and(|call| call.escaped || call.status.is_some_and(is_failure))
    }
}
