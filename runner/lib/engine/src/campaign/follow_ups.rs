//! Makes the variants of a new program that would reach no new edge, mostly for the sanitizers.

use callsmith_api::contract::Order;
use callsmith_api::model::TypeId;
use callsmith_model::buffer::{self, Buffer};
use callsmith_model::{Precedence, path};
use callsmith_program::Program;
use libafl::corpus::CorpusId;

use super::search::Search;
use crate::edit::{Fill, remove_call, resize};
use crate::generate::MOST_CALLS;
use crate::{mutate, repair};

/// Just past what 16 bits count. Mutation lets a buffer grow too slowly to get there.
const STRETCHED: usize = (1 << 16) + 400;
/// A stretched program costs as much as hundreds of others, so one is made for this many executions.
const EXECUTIONS_FOR_A_STRETCH: u64 = 4000;
const FIRST_STRETCHES: u64 = 64;
/// How many calls are tried after each of the first programs that reach new code.
const FOLLOWERS: usize = 192;
const MOST_FOLLOWED_CLOSELY: u64 = 32;
const DANGLING_FOLLOWERS: usize = 24;

/// How many have been made so far, and those that are not for the sanitizers.
#[derive(Default)]
pub struct FollowUps {
    stretches: u64,
    followed: u64,
    /// Programs that leave out a preferred call, and wait for the search to try them.
    pub bare: Vec<Program>,
    /// Entries with no comparison left to solve, whose bytes wait to be swept.
    pub unswept: Vec<CorpusId>,
}

impl Search<'_> {
    /// Has the sanitizers run `program` with a call that uses what the new code has left behind.
    /// Damage to an object often shows only there, and on no new edge.
    pub fn follow(&mut self, program: &Program) {
        let generator = &mut self.generator;
        let buffers = buffer::of_bytes(generator.api, program);
        // The first finds are few and cheap, and a large library's later ones are many.
        let count = if self.follow_ups.followed < MOST_FOLLOWED_CLOSELY {
            FOLLOWERS
        } else {
            1
        };
        self.follow_ups.followed += 1;
        for turn in (0..count).filter(|_| program.calls.len() < MOST_CALLS) {
            let mut variant = program.clone();
            if let Some(buffer) = generator.rng.pick(&buffers).filter(|_| turn % 4 != 0) {
                mutate::change_buffer(generator, &mut variant, buffer, None);
                variant = repair::refilled(generator, &variant, buffer);
            }
            self.unchecked
                .extend(mutate::followed(generator, &variant).map(|longer| (None, longer)));
        }
    }

    /// Has the search try `program` without the calls that its last one is only guessed to need. On
    /// the path that has just been found, it may need none.
    pub fn strip(&mut self, program: &Program) {
        let Some((last, earlier)) = program.calls.split_last() else {
            return;
        };
        let (mut bare, facts) = (
            program.clone(),
            self.generator.model.facts.of(last.function),
        );
        for (position, call) in earlier.iter().enumerate().rev() {
            let is_guess =
                |rule: &Precedence| rule.order == Order::Preferred && rule.first == call.function;
            if facts.precedences.iter().any(is_guess) {
                remove_call(self.generator.api, &mut bare, position);
            }
        }
        if bare != *program && self.generator.is_whole(&bare) {
            self.follow_ups.bare.push(bare);
        }
    }

    /// Like [`follow`](Self::follow), for a program that leaves a new kind of pointer to a freed block.
    pub fn follow_dangling(&mut self, program: &Program) {
        for _ in (0..DANGLING_FOLLOWERS).filter(|_| program.calls.len() < MOST_CALLS) {
            let longer = mutate::followed(&mut self.generator, program);
            self.unchecked.extend(longer.map(|longer| (None, longer)));
        }
    }

    /// Has the sanitizers run `program` with its last call's samples at their extremes, which
    /// mostly reach no new edge.
    pub fn saturate(&mut self, program: &Program) {
        let (api, position) = (self.generator.api, program.calls.len().saturating_sub(1));
        for (path, value) in program
            .calls
            .last()
            .map(|call| path::all(api, call))
            .unwrap_or_default()
        {
            if path.is_read_only(api)
                && let Some(size @ 2..=8) = api.target(path.ty).map(|element| api[element].size)
                && let Some(bytes) = path::bytes(value)
            {
                let buffer = Buffer::Argument { position, path };
                // The least and the greatest integer, and a huge float of either sign.
                for (low, high) in [(0, 0x80), (0xff, 0x7f), (0x7e, 0x7e), (0xfe, 0xfe)] {
                    let extreme =
                        (0..bytes.len()).map(|at| if at % size == size - 1 { high } else { low });
                    let mut saturated = program.clone();
                    buffer.set_bytes(&mut saturated, &extreme.collect::<Vec<u8>>());
                    self.unchecked.push((
                        None,
                        repair::refilled(&mut self.generator, &saturated, &buffer),
                    ));
                }
            }
        }
    }

    /// Has the sanitizers run `program` with each input of its last call repeated to over 64 KiB.
    pub fn stretch(&mut self, program: &Program) {
        let api = self.generator.api;
        for buffer in buffer::data(&self.generator.model, program) {
            if let Buffer::Argument { position, path } = &buffer
                && position + 1 == program.calls.len()
                && self.follow_ups.stretches
                    < FIRST_STRETCHES + self.executor.executions / EXECUTIONS_FOR_A_STRETCH
                && path.is_read_only(api)
            {
                let mut longer = program.clone();
                repair::edit(&mut self.generator, &mut longer, *position, |_, _, call| {
                    if let Some(value) = path.get_mut(&mut call.args) {
                        resize(api, path, value, STRETCHED, Fill::Repeat);
                        // An empty string would stay empty.
                        if let Some([first @ .., _]) = path::bytes_mut(value).map(Vec::as_mut_slice)
                            && first.first() == Some(&0)
                            && api.target(path.ty) == Some(TypeId::CHAR)
                        {
                            first.fill(b'a');
                        }
                    }
                });
                self.follow_ups.stretches += 1;
                self.unchecked.push((None, longer));
            }
        }
    }
}
