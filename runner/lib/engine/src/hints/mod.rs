//! Turns the operands of a program's comparisons into programs that may take the other branch.

mod solve;
mod substitute;

use callsmith_api::model::TypeKind;
use callsmith_model::buffer::Buffer;
use callsmith_model::path::{self, ArgPath};
use callsmith_program::{Program, typing};
use callsmith_worker::{Comparison, Operands};
use rustc_hash::{FxHashMap, FxHashSet};

pub use solve::Probes;

use crate::edit::{self, Fill};
use crate::generate::Generator;
use crate::repair;

/// The most programs made from one trace.
const MOST_CANDIDATES: usize = 1024;
/// What is remembered of comparisons is forgotten at this size.
const MOST_REMEMBERED: usize = 1 << 18;
const SHORT_ARRAY: u64 = 300;
const MOST_TOKENS: usize = 2048;
const SWEPT_BYTES: usize = 4;

/// A number or a run of bytes in a program, seen as bytes.
#[derive(Clone, Debug)]
pub struct Cell {
    pub at: Buffer,
    bytes: Vec<u8>,
    shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Number,
    /// An array whose elements have this size.
    Array {
        element: usize,
        resizable: bool,
    },
}

/// New bytes for one cell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    pub cell: usize,
    range: std::ops::Range<usize>,
    bytes: Vec<u8>,
    /// A constant of the source asks for it, which makes it worth a long array.
    firm: bool,
}

impl Change {
    /// All of the cell's bytes, once it is changed.
    pub fn contents(&self, cells: &[Cell]) -> Vec<u8> {
        let old = &cells[self.cell].bytes;
        [
            &old[..self.range.start],
            &self.bytes,
            &old[self.range.end..],
        ]
        .concat()
    }
}

/// Remembers which comparisons have been worked on, so that effort goes to the others.
#[derive(Default)]
pub struct Hints {
    attempts: FxHashMap<u64, u32>,
    known_tokens: FxHashSet<Vec<u8>>,
}

impl Hints {
    /// The comparisons of a trace that are worth an attempt, the least tried first.
    pub fn choose(
        &mut self,
        generator: &mut Generator<'_>,
        trace: &[Comparison],
    ) -> Vec<Comparison> {
        if self.attempts.len() > MOST_REMEMBERED {
            self.attempts.clear();
        }
        let mut distinct = FxHashSet::default();
        let mut chosen = Vec::new();
        for comparison in trace
            .iter()
            .filter(|comparison| distinct.insert((comparison.site, &comparison.operands)))
        {
            let wanted = match &comparison.operands {
                Operands::Integers {
                    a,
                    b,
                    constant: true,
                    ..
                } => libafl_bolts::generic_hash_std(&(a, a == b)),
                Operands::Integers { a, b, .. } => u64::from(a == b),
                Operands::Bytes { a, b, .. } => {
                    a.iter().zip(b).take_while(|(a, b)| a == b).count() as u64
                        + 256 * b.len() as u64
                }
                Operands::Needle(needle) => libafl_bolts::generic_hash_std(needle),
            };
            let turn = comparison.turn.min(generator.policy.traced_turns);
            let attempts = self
                .attempts
                .entry(libafl_bolts::generic_hash_std(&(
                    comparison.site,
                    turn,
                    wanted,
                )))
                .or_default();
            // Ever more seldom, but never not at all: the same comparison may be reached anew.
            if *attempts < 6 || generator.rng.one_in(*attempts as usize / 3) {
                *attempts += 1;
                chosen.push((*attempts, comparison.clone()));
            }
        }
        // Among equals the last come first, since they are where the program stopped.
        chosen.reverse();
        chosen.sort_by_key(|(attempts, _)| *attempts);
        chosen
            .into_iter()
            .map(|(_, comparison)| comparison)
            .collect()
    }

    /// The changes that write each comparison's other operand where this one came from.
    pub fn substitutions(
        &mut self,
        generator: &mut Generator<'_>,
        cells: &[Cell],
        comparisons: &[Comparison],
        most: usize,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        for comparison in comparisons {
            if changes.len() < most.min(MOST_CANDIDATES) {
                substitute::substitute(&mut generator.rng, cells, comparison, &mut changes);
            }
            let operands = match &comparison.operands {
                Operands::Bytes { a, b, .. } => [Some(a), Some(b)],
                Operands::Needle(needle) => [Some(needle), None],
                Operands::Integers { .. } => continue,
            };
            for operand in operands
                .into_iter()
                .flatten()
                .map(|operand| operand.strip_suffix(&[0]).unwrap_or(operand))
            {
                let is_own = cells.iter().any(|cell| {
                    memchr::memmem::find(&cell.bytes, &operand[..operand.len().min(4)]).is_some()
                });
                if !is_own
                    && (2..=32).contains(&operand.len())
                    && generator.sampler.tokens.len() < MOST_TOKENS
                    && self.known_tokens.insert(operand.to_vec())
                {
                    generator.sampler.tokens.push(operand.to_vec());
                }
            }
        }
        distinct(changes)
    }
}

fn distinct(mut changes: Vec<Change>) -> Vec<Change> {
    let mut seen = FxHashSet::default();
    changes.retain(|change| seen.insert(change.clone()));
    changes.truncate(MOST_CANDIDATES);
    changes
}

/// Every integer and buffer of `program`, the last call's first.
pub fn cells(generator: &Generator<'_>, program: &Program) -> Vec<Cell> {
    let api = generator.api;
    let mut cells = Vec::new();
    for (position, call) in program.calls.iter().enumerate().rev() {
        for (path, value) in path::all(api, call) {
            let (bytes, shape) = match (path.element(api, value), path::bytes(value)) {
                (Some(element), Some(bytes)) => (
                    bytes.clone(),
                    Shape::Array {
                        element: api[element].size,
                        resizable: path.is_resizable(api, value),
                    },
                ),
                (Some(element), None) if api.is_plain(element) && path::parts(value).is_empty() => {
                    continue;
                }
                // Of any other array, only the length can be seen as bytes.
                (Some(_), None) if path.is_resizable(api, value) => (
                    vec![0; path::parts(value).len()],
                    Shape::Array {
                        element: 0,
                        resizable: true,
                    },
                ),
                _ if api.is_plain(path.ty)
                    && api[path.ty].kind != TypeKind::Bool
                    && let Some(bits) = path.read_bits(api, &call.args) =>
                {
                    (
                        bits.to_le_bytes()[..path.width(api).div_ceil(8) as usize].to_vec(),
                        Shape::Number,
                    )
                }
                _ => continue,
            };
            cells.push(Cell {
                at: Buffer::Argument { position, path },
                bytes,
                shape,
            });
        }
    }
    let channel = |(channel, bytes): &(_, Vec<u8>)| Cell {
        at: Buffer::World(*channel),
        bytes: bytes.clone(),
        shape: Shape::Array {
            element: 1,
            resizable: true,
        },
    };
    cells.extend(program.world.iter().map(channel));
    cells
}

/// Every value for each of the first bytes of the latest buffer. No comparison is logged where a
/// byte indexes a table, or is a divisor that the optimiser has narrowed to under 32 bits.
pub fn sweep(cells: &[Cell]) -> Vec<Change> {
    let Some(cell) = cells.iter().position(Cell::is_text) else {
        return Vec::new();
    };
    let change = |(at, byte)| Change {
        cell,
        range: at..at + 1,
        bytes: vec![byte],
        firm: false,
    };
    (0..cells[cell].bytes.len().min(SWEPT_BYTES))
        .flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte)))
        .map(change)
        .collect()
}

/// `program` with one change, repaired.
pub fn apply(
    generator: &mut Generator<'_>,
    program: &Program,
    cells: &[Cell],
    change: &Change,
) -> Program {
    let (mut changed, cell) = (program.clone(), &cells[change.cell]);
    let bytes = change.contents(cells);
    match &cell.at {
        Buffer::World(channel) => *changed.channel_mut(*channel) = bytes,
        Buffer::Argument { position, path } => {
            repair::edit(generator, &mut changed, *position, |generator, _, call| {
                match cell.shape {
                    Shape::Number => {
                        path.write(generator.api, &mut call.args, number(&bytes).into());
                        if change.firm || number(&bytes) <= SHORT_ARRAY {
                            edit::follow_number(generator, call, path);
                        }
                    }
                    Shape::Array { element: 0, .. } => {
                        if let Some(value) = path.get_mut(&mut call.args) {
                            edit::resize(
                                generator.api,
                                path,
                                value,
                                bytes.len().max(1),
                                Fill::Repeat,
                            );
                        }
                    }
                    Shape::Array { element, .. } => {
                        edit::set_contents(&generator.model, call, path, bytes);
                        // A length may lie behind a pointer, as an array of one.
                        if let Some(value) = path
                            .get(&call.args)
                            .filter(|_| element > 1 && change.range.len() == change.bytes.len())
                        {
                            let item: ArgPath =
                                path.part(generator.api, value, change.range.start / element);
                            if change.firm || number(&change.bytes) <= SHORT_ARRAY {
                                edit::follow_number(generator, call, &item);
                            }
                        }
                    }
                }
            });
        }
    }
    changed
}

/// Up to eight bytes, least significant first.
fn number(bytes: &[u8]) -> u64 {
    typing::plain_elements(bytes, 8).next().unwrap_or(0)
}

/// The value of the low `width` bytes, taken as signed.
fn signed(bits: u64, width: usize) -> i64 {
    let unused = 64 - 8 * width as u32;
    (bits << unused) as i64 >> unused
}

impl Cell {
    /// Whether the call at `position` can have seen this cell.
    fn precedes(&self, position: u8) -> bool {
        !matches!(self.at, Buffer::Argument { position: own, .. } if own > position.into())
    }

    fn is_resizable(&self) -> bool {
        matches!(
            self.shape,
            Shape::Array {
                resizable: true,
                ..
            }
        )
    }

    fn is_text(&self) -> bool {
        matches!(self.shape, Shape::Array { element: 1, .. })
    }
}
