//! The single changes that experiments ask for. None of them repairs the call that it changes.

use std::sync::Arc;

use callsmith_api::model::FunctionId;
use callsmith_program::{Call, Channel, Program, Value};

use super::links::Need;
use super::{Author, Draft};
use crate::spot::Spot;
use crate::world;

impl Author<'_> {
    /// `program` with a new value at `spot`, which for a pointer is not NULL.
    pub fn with_pointer(
        &mut self,
        program: &Program,
        position: usize,
        spot: &Spot,
    ) -> Option<Program> {
        self.replaced(program, position, spot, |author, draft| {
            match author.api.target(spot.ty) {
                Some(_) => Some(author.pointer(draft, spot)).filter(|value| *value != Value::Zero),
                None => Some(author.value(draft, spot)),
            }
        })
    }

    /// `program` with something that the library made at `spot`.
    pub fn with_made(
        &mut self,
        program: &Program,
        position: usize,
        spot: &Spot,
    ) -> Option<Program> {
        self.replaced(program, position, spot, |author, draft| {
            author.link(draft, spot, Need::Made)
        })
    }

    fn replaced(
        &mut self,
        program: &Program,
        position: usize,
        spot: &Spot,
        make: impl FnOnce(&mut Self, &mut Draft<'_>) -> Option<Value>,
    ) -> Option<Program> {
        let mut variant = program.clone();
        let mut draft = Draft {
            function: variant.calls[position].function,
            calls: &mut variant.calls,
            at: position,
            depth: 0,
        };
        let (value, at) = (make(self, &mut draft)?, draft.at);
        spot.set(&mut variant.call_mut(at).args, value);
        Some(variant)
    }

    /// Adds one call, and no other, with `value` as `argument` and zero for the rest.
    pub fn append_with(
        &self,
        program: &mut Program,
        function: FunctionId,
        argument: u8,
        value: Value,
    ) {
        let mut args = vec![Value::Zero; self.api[function].signature.params.len()];
        args[usize::from(argument)] = value;
        let id = super::calls::free_id(&program.calls);
        program.calls.push(Arc::new(Call {
            id,
            function,
            args,
            variadic: Vec::new(),
        }));
    }

    /// `program` with random bytes in `channel`, and with each first guess.
    pub fn with_channel(&mut self, program: &Program, channel: Channel) -> Vec<Program> {
        let random = self.random_bytes(16, channel != Channel::Random);
        let contents = std::iter::once(random).chain(world::guesses(channel).iter().cloned());
        contents
            .map(|bytes| program.with_channel(channel, bytes))
            .collect()
    }
}
