//! `$frees`, `$taken_by` and `$borrowed`: who owns what, read from the tracked heap.

use std::sync::Arc;

use callsmith_api::contract::{Clause, Constraint};
use callsmith_api::model::{Api, TypeKind};
use callsmith_core::Result;
use callsmith_program::{Call, Hop, Link, Origin, Program, Value, typing};
use callsmith_worker::{Batch, Block, Event, Mode, Op, Outcome};

use super::Bench;
use crate::lower::Notes;
use crate::spot::Spot;

const RESULT: u32 = 0xff;
const STATUS: u32 = 0xfe;
/// Marks a note of what an argument points to, as against the pointer itself.
const BEHIND: u32 = 0x100;
const LARGEST_STRUCT: usize = 1024;

/// The pointers that went in and out of each call of one run, and the blocks that they point to.
pub struct Census {
    pub outcome: Outcome,
}

struct Pointers<'a>(&'a Api);

impl Notes for Pointers<'_> {
    fn after_call(
        &mut self,
        batch: &mut Batch,
        position: usize,
        call: &Call,
        frame: u64,
        params: &[usize],
    ) {
        let (api, signature) = (self.0, &self.0[call.function].signature);
        if api.is_integer(signature.result.ty) {
            batch.push(Op::Seek {
                at: frame,
                after: position as u8,
                result: true,
            });
            batch.push(Op::Note {
                tag: (position as u32) << 16 | STATUS,
                size: api[signature.result.ty].size.min(8) as u32,
                string: false,
            });
        }
        let arguments = signature
            .params
            .iter()
            .zip(params)
            .zip(0..)
            .map(|((param, &offset), port)| (port, param.ty, offset));
        for (port, ty, offset) in arguments.chain([(RESULT, signature.result.ty, 0)]) {
            let (Some(target), tag) = (api.target(ty), (position as u32) << 16 | port) else {
                continue;
            };
            batch.push(Op::Seek {
                at: frame + offset as u64,
                after: position as u8,
                result: port == RESULT,
            });
            batch.push(Op::Note {
                tag,
                size: 8,
                string: false,
            });
            if (port == RESULT || is_the_callers(call.args.get(port as usize)))
                && matches!(
                    api[target].kind,
                    TypeKind::Struct(_) | TypeKind::Pointer { .. }
                )
            {
                batch.push(Op::Follow { offset: 0 });
                batch.push(Op::Note {
                    tag: tag | BEHIND,
                    size: api[target].size.min(LARGEST_STRUCT) as u32,
                    string: false,
                });
            }
        }
    }
}

/// Whether a pointer is to the program's own memory, which is safe to read.
fn is_the_callers(value: Option<&Value>) -> bool {
    match value {
        Some(Value::Link(link)) => link.origin != Origin::Result && link.hops.is_empty(),
        value => matches!(value, Some(Value::Object(_))),
    }
}

impl Census {
    pub fn take(bench: &mut Bench<'_, '_>, program: &Program) -> Result<Self> {
        let mode = Mode {
            watch: true,
            ..bench.mode()
        };
        Ok(Self {
            outcome: bench
                .lab
                .run_noting(bench.build, program, mode, Some(&mut Pointers(bench.api)))?
                .outcome,
        })
    }

    fn words(&self, position: usize, port: u32) -> impl Iterator<Item = u64> {
        let wanted = (position as u32) << 16 | port;
        let note = self.outcome.events.iter().find_map(|event| match event {
            Event::Note { tag, bytes } if *tag == wanted => Some(&bytes[..]),
            _ => None,
        });
        typing::plain_elements(note.unwrap_or_default(), 8)
    }

    /// The pointer that a call, which returned, was given or gave.
    pub fn pointer(&self, position: usize, origin: Origin) -> Option<u64> {
        self.words(
            position,
            if let Origin::Argument(index) = origin {
                index.into()
            } else {
                RESULT
            },
        )
        .next()
        .filter(|&pointer| pointer != 0)
    }

    /// The bits of a call's result, if that is an integer.
    pub fn status(&self, position: usize) -> Option<u64> {
        self.words(position, STATUS).next()
    }

    /// The words of the new struct or pointer that an argument pointed to, after the call.
    pub fn behind(&self, position: usize, argument: u8) -> impl Iterator<Item = u64> {
        self.words(position, u32::from(argument) | BEHIND)
    }

    /// The words of the struct that a call's result points to.
    pub fn inside_result(&self, position: usize) -> impl Iterator<Item = u64> {
        self.words(position, RESULT | BEHIND)
    }

    /// The pointer that `link` stood for, just after the call that it comes from.
    pub fn linked(&self, program: &Program, link: &Link) -> Option<u64> {
        let position = program.position(link.call)?;
        match (link.origin, &link.hops[..]) {
            (origin, []) => self.pointer(position, origin),
            (Origin::Argument(argument), [Hop::Deref]) => self
                .behind(position, argument)
                .next()
                .filter(|&pointer| pointer != 0),
            _ => None,
        }
    }

    /// Whether the call at `by` freed an argument of the call at `position`: its block or, for a
    /// caller's struct, a block that it held from before.
    fn loses(&self, position: usize, argument: u8, by: usize) -> bool {
        let is_lost = |word: &u64| {
            self.block(*word)
                .is_some_and(|block| block.site != 0 && usize::from(block.born) < position)
                && self.is_freed_by(Some(*word), by)
        };
        self.is_freed_by(self.pointer(position, Origin::Argument(argument)), by)
            || self.behind(position, argument).any(|word| is_lost(&word))
    }

    pub fn stores_new_block(&self, position: usize, argument: u8) -> bool {
        let is_new = |block: Block| {
            block.site != 0
                && usize::from(block.born) == position
                && block.freed != Some(block.born)
        };
        self.behind(position, argument)
            .any(|word| self.block(word).is_some_and(is_new))
    }

    /// Whether the call freed every block that a caller's struct pointed to, and there was one.
    fn empties(&self, program: &Program, position: usize, argument: u8) -> bool {
        let pointer = self.pointer(position, Origin::Argument(argument));
        let uses = (0..position).rev().flat_map(|earlier| {
            (0..program.calls[earlier].args.len() as u8).map(move |index| (earlier, index))
        });
        let Some((earlier, index)) = uses.into_iter().find(|&(earlier, index)| {
            pointer.is_some() && self.pointer(earlier, Origin::Argument(index)) == pointer
        }) else {
            return false;
        };
        let held = self
            .behind(earlier, index)
            .filter_map(|word| self.block(word))
            .filter(|block| block.site != 0);
        let fates: Vec<_> = held
            .map(|block| block.freed.map(usize::from))
            .filter(|freed| freed.is_none_or(|freed| freed >= position))
            .collect();
        !fates.is_empty()
            && fates.iter().all(|&freed| freed == Some(position))
            && !self.stores_new_block(position, argument)
    }

    pub fn block(&self, pointer: u64) -> Option<Block> {
        self.outcome
            .events
            .iter()
            .rev()
            .find_map(|event| match event {
                Event::Block(block) if block.contains(pointer) => Some(*block),
                _ => None,
            })
    }

    pub fn is_freed_by(&self, pointer: Option<u64>, position: usize) -> bool {
        pointer
            .and_then(|pointer| self.block(pointer))
            .is_some_and(|block| block.freed == Some(position as u8))
    }
}

/// Learns what each call of `program` frees, sets up, takes over and lends.
pub fn watch(bench: &mut Bench<'_, '_>, program: &Program) -> Result<()> {
    let api = bench.api;
    let census = Census::take(bench, program)?;
    for (position, call) in program
        .calls
        .iter()
        .enumerate()
        .filter(|(position, _)| census.outcome.ran(*position))
    {
        let objects: Vec<_> = bench.author.objects(call).collect();
        for (index, param) in api[call.function].signature.params.iter().enumerate() {
            let (spot, pointer) = (
                Spot::argument(index, param.ty),
                census.pointer(position, Origin::Argument(index as u8)),
            );
            // A call that takes other objects too may be removing this one from them.
            if objects.len() == 1
                && objects[0].0 == index as u8
                && census.is_freed_by(pointer, position)
            {
                let evidence = format!("{} was freed during the call.", bench.name(call, &spot));
                bench.teach(call.function, &spot, Constraint::Frees, evidence);
            } else if let Some(ty) = api.target(param.ty).filter(|&ty| {
                super::set_up::holds_data(api, ty) && census.empties(program, position, index as u8)
            }) {
                let evidence = format!("The call freed all that {} held.", bench.name(call, &spot));
                bench
                    .author
                    .contract
                    .retract_makers(ty, |maker| maker == call.function);
                bench.teach(call.function, &spot, Constraint::Frees, evidence);
            }
        }
        super::set_up::watch(bench, program, &census, position)?;
        let fills_in = |index| fills_in(bench, &census, position, call, index);
        if census.pointer(position, Origin::Result).is_some() || (0..call.args.len()).any(fills_in)
        {
            bench
                .author
                .remember(program, position, census.status(position));
        }
        if !objects.is_empty() {
            destroy_holders(bench, program, position)?;
        }
    }
    Ok(())
}

/// Whether the call made an object through that argument: it stored a handle, or set up a struct.
fn fills_in(
    bench: &Bench<'_, '_>,
    census: &Census,
    position: usize,
    call: &Call,
    index: usize,
) -> bool {
    let ty = call.argument_type(bench.api, index);
    let Some(target) = bench.api.target(ty) else {
        return false;
    };
    let is_set_up = bench
        .author
        .is_maker(call.function, &Spot::argument(index, ty), target);
    let is_stored = is_set_up || bench.api.target(target).is_some();
    is_stored && census.stores_new_block(position, index as u8)
        || is_set_up && bench.author.contract.opaque.contains(&target)
}

/// Destroys each object that the call at `position` was given, to see what else goes with it.
fn destroy_holders(bench: &mut Bench<'_, '_>, program: &Program, position: usize) -> Result<()> {
    let call = Arc::clone(&program.calls[position]);
    let objects: Vec<_> = bench.author.objects(&call).collect();
    for &(holder, link) in &objects {
        let Some(with) = destroying(bench, program, position + 1, &call, holder, link) else {
            continue;
        };
        let after = Census::take(bench, &with)?;
        let (last, name) = (
            with.calls.len() - 1,
            &bench.api[with.calls[with.calls.len() - 1].function].name,
        );
        let (held, result) = (
            after.pointer(position, Origin::Argument(holder)),
            after.pointer(position, Origin::Result),
        );
        if result != held && after.is_freed_by(result, last) {
            bench.teach_clause(
                Clause::Borrowed(call.function),
                &format!("`{name}` freed the result along with the call's argument."),
            );
        }
        for &(taken, _) in objects
            .iter()
            .filter(|(taken, _)| after.pointer(position, Origin::Argument(*taken)) != held)
        {
            if !after.loses(position, taken, last) {
                continue;
            }
            // It may have been the holder's already, which leaving the call out shows.
            let Some(without) = destroying(bench, program, position, &call, holder, link) else {
                continue;
            };
            let mut pointers = after
                .behind(position, taken)
                .chain(after.pointer(position, Origin::Argument(taken)));
            let before = Census::take(bench, &without)?;
            if !pointers.any(|pointer| before.is_freed_by(Some(pointer), position)) {
                let spot =
                    Spot::argument(taken.into(), call.argument_type(bench.api, taken.into()));
                let taken = bench.name(&call, &spot);
                let evidence =
                    format!("After the call, `{name}` freed {taken} along with argument {holder}.");
                bench.teach(call.function, &spot, Constraint::TakenBy(holder), evidence);
            }
        }
    }
    Ok(())
}

/// The first `count` calls of `program`, then one that frees what `call` has as `argument`.
pub fn destroying(
    bench: &mut Bench<'_, '_>,
    program: &Program,
    count: usize,
    call: &Call,
    argument: u8,
    link: &Link,
) -> Option<Program> {
    let sort = *bench
        .author
        .offers
        .wants(call.function)
        .get(usize::from(argument))?;
    let destructors = bench
        .author
        .offers
        .takers(sort)
        .iter()
        .filter_map(|&function| {
            let rule = bench
                .author
                .contract
                .of(function)
                .rules
                .iter()
                .find(|rule| rule.constraint() == Some(&Constraint::Frees))?;
            (bench.author.offers.wants(function)[usize::from(rule.place.argument)] == sort)
                .then_some((function, rule.place.argument))
        });
    let (function, freed) =
        destructors.min_by_key(|(function, _)| bench.api[*function].signature.params.len())?;
    let mut variant = Program {
        calls: program.calls[..count].to_vec(),
        world: program.world.clone(),
    };
    let object = Value::Link(Box::new(Link {
        edit: Value::Zero,
        ..link.clone()
    }));
    bench
        .author
        .append_with(&mut variant, function, freed, object);
    Some(variant)
}
