//! The experiment that changes only a program's data, with its lengths kept true. If a fault then
//! goes, the same choices pass on other data.

use callsmith_core::Result;
use callsmith_model::buffer::{self, Buffer};
use callsmith_model::path;
use callsmith_program::{Program, Value};

use super::{Effect, Experiment, Symptom};

use crate::repair;

/// How many programs are tried, and how many of those may turn out dear.
const ATTEMPTS: usize = 128;
const DEAR_ATTEMPTS: usize = 32;
/// Cutting a shorter buffer would leave a call with nothing to do, which proves nothing.
const SHORTEST_HALVED: usize = 16;
const PADDING: usize = 64;

/// Other data on which a program passes.
pub struct Dependence {
    pub buffer: Buffer,
    pub passing: Program,
    /// The length was changed, and not only the contents.
    pub by_length: bool,
}

impl Dependence {
    /// Whether the data is given to the call at `position` itself.
    pub fn is_in(&self, position: usize) -> bool {
        !matches!(self.buffer, Buffer::Argument { position: own, .. } if own != position)
    }
}

impl Experiment<'_, '_> {
    pub fn dependence(
        &mut self,
        program: &Program,
        symptom: Symptom,
    ) -> Result<Option<Dependence>> {
        let mut buffers = buffer::data(self.model(), program);
        buffers.reverse();
        self.dependence_on(program, symptom, &buffers)
    }

    /// Each buffer gets its first variant, then each its second, and so on.
    pub fn dependence_on(
        &mut self,
        program: &Program,
        symptom: Symptom,
        buffers: &[Buffer],
    ) -> Result<Option<Dependence>> {
        let (mut variants, mut dear) = (Vec::new(), 0);
        for buffer in buffers {
            let others = self.other_contents(program, buffer).into_iter();
            variants.extend(
                others
                    .enumerate()
                    .map(|(rank, contents)| (rank, buffer, contents)),
            );
        }
        variants.sort_by_key(|(rank, ..)| *rank);
        for (_, buffer, contents) in variants.into_iter().take(ATTEMPTS) {
            let mut variant = program.clone();
            buffer.set_bytes(&mut variant, &contents);
            let passing = repair::refilled(self.generator, &variant, buffer);
            let (effect, trial) = self.effect(&passing, symptom)?;
            if effect == Effect::Passes {
                return Ok(Some(Dependence {
                    buffer: buffer.clone(),
                    passing,
                    by_length: buffer.bytes(program).map(<[u8]>::len) != Some(contents.len()),
                }));
            }
            dear += usize::from(trial.outcome.is_dear());
            if dear == DEAR_ATTEMPTS {
                break;
            }
        }
        Ok(None)
    }

    /// Plain fillings, other lengths, and then changes of one byte, which may leave a format intact.
    fn other_contents(&self, program: &Program, buffer: &Buffer) -> Vec<Vec<u8>> {
        let (api, model, bytes) = (
            self.api,
            self.model(),
            buffer.bytes(program).unwrap_or_default(),
        );
        let (mut size, mut ending, mut has_any_length) = (1, 0, true);
        if let Buffer::Argument { position, path } = buffer
            && let call = &program.calls[*position]
            && let Some(value) = path
                .get(&call.args)
                .filter(|value| !matches!(value, Value::File(_)))
            && let Some(element) = path.element(api, value)
        {
            let is_measured = model
                .facts
                .measure(call.function, path)
                .is_some_and(|rule| rule.is_length());
            let is_string = !is_measured && path::is_terminated(api, element, value);
            size = api[element].size;
            ending = if is_string { size } else { 0 };
            has_any_length = path.is_resizable(api, value)
                && (is_measured
                    || is_string && path::is_text(api, element) && path.is_read_only(api));
        }
        let body = &bytes[..bytes.len() - ending];
        let mut bodies = vec![vec![b'a'; body.len()]];
        // A string of zeros is empty, which proves as little as a call that is left out.
        bodies.extend((ending == 0).then(|| vec![0; body.len()]));
        if has_any_length {
            let filler = if ending > 0 { b'a' } else { 0 };
            bodies.push([body, &vec![filler; PADDING * size]].concat());
            bodies.extend(
                (body.len() > SHORTEST_HALVED)
                    .then(|| body[..body.len() / size / 2 * size].to_vec()),
            );
        }
        // The minimiser has cleared the bytes that do not matter, so the others come first.
        let mut places: Vec<usize> = (0..body.len()).rev().collect();
        places.sort_by_key(|&at| body[at] == 0);
        let has_contents = body.iter().any(|&byte| byte != 0);
        for at in places.into_iter().take(ATTEMPTS).filter(|_| has_contents) {
            // A size in the data may have to be larger, where it has to agree with an argument.
            let others = match ending {
                0 => [
                    Some(u8::from(body[at] != 1)),
                    (1..0x7f).contains(&body[at]).then_some(0x7f),
                ],
                _ => [Some((body[at] ^ 1).max(2)), None],
            };
            let changed = |byte| [&body[..at], &[byte], &body[at + 1..]].concat();
            bodies.extend(others.into_iter().flatten().map(changed));
        }
        bodies.retain(|other| other != body);
        bodies
            .iter_mut()
            .for_each(|other| other.resize(other.len() + ending, 0));
        bodies
    }
}
