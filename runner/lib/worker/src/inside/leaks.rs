//! Finds the blocks and open files that nothing leads to: neither the library's variables, nor a
//! thread, nor anything that the program was given, so that no caller could free them.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use super::files::{self, Unclosed};
use super::heap::{Heap, foreign};
use super::{backtrace, execute, keys, library, objects, probes, threads, variables};
use crate::outcome::{Block, Outcome};

/// A larger block is read last, which mostly means never.
const LARGE_BYTES: u64 = 16 << 10;
const MOST_LEAKS: usize = 1024;
/// Test code is told of them all, as far as a reply has room.
const MOST_PROBED_LEAKS: usize = 1 << 16;

/// Marks what pointers lead to.
struct Marker<'h> {
    heap: &'h Heap,
    foreign: &'h foreign::Blocks,
    /// All blocks lie within this.
    bounds: Range<u64>,
    reached: Vec<bool>,
    foreign_reached: BTreeSet<u64>,
    /// The open files to whose stream no pointer has been seen.
    unclosed: Vec<Unclosed>,
    /// The memory that is known to be reachable, but has not been read yet.
    pending: VecDeque<Range<u64>>,
    /// How many of the blocks that could be leaks have not been reached.
    unreached: usize,
}

impl Marker<'_> {
    /// With `to_start`, a pointer into the middle of one of the library's blocks does not count.
    fn follow(&mut self, pointer: u64, to_start: bool) {
        if !self.bounds.contains(&pointer) {
            return;
        }
        if let Some(position) = self.heap.holder(pointer) {
            let block = self.heap.blocks[position];
            if (!to_start || block.address == pointer)
                && !std::mem::replace(&mut self.reached[position], true)
            {
                self.unreached -= usize::from(position >= self.heap.permanent);
                self.read_later(block.span());
            }
        } else if let Some(block) = foreign::holder(self.foreign, pointer)
            && self.foreign_reached.insert(block.start)
        {
            self.unreached -= usize::from(self.foreign[&block.start].origin.is_some());
            self.read_later(block);
        }
    }

    fn read_later(&mut self, block: Range<u64>) {
        match block.end - block.start {
            ..LARGE_BYTES => self.pending.push_back(block),
            _ => self.pending.push_front(block),
        }
    }

    fn finish(&mut self) {
        while (self.unreached > 0 || !self.unclosed.is_empty())
            && let Some(range) = self.pending.pop_back()
        {
            for word in words(range) {
                self.follow(word, false);
                self.unclosed.retain(|file| file.stream != Some(word));
            }
        }
    }

    /// A descriptor is only a small number, so any `int` of that value is taken to hold it.
    fn holds_descriptor(&self, descriptor: i32) -> bool {
        let reached = (self.heap.live()).filter(|&position| self.reached[position]);
        let words = reached.flat_map(|position| words(self.heap.blocks[position].span()));
        (words.flat_map(|word| [word as i32, (word >> 32) as i32])).any(|held| held == descriptor)
            || variables::have_come_to_hold(descriptor)
    }

    fn mark_what_the_program_holds(&mut self) {
        let objects = objects::all();
        let roots = objects
            .iter()
            .chain(&self.heap.blocks[..self.heap.permanent]);
        let live_roots = roots.filter(|block| block.freed.is_none());
        self.pending.extend(live_roots.map(Block::span));
        self.pending
            .extend(library::get().variables.iter().cloned());
        self.pending.push_back(execute::frames());
        let (arguments, stacks): (Vec<_>, Vec<_>) = threads::roots().into_iter().unzip();
        self.pending.extend(stacks);
        for pointer in keys::values().chain(probes::staying()).chain(arguments) {
            self.follow(pointer, false);
            self.unclosed.retain(|file| file.stream != Some(pointer));
        }
        self.finish();
    }

    /// The C library keeps what `putenv` or `setvbuf` was given, and much of its own. What `strtok`
    /// remembers is no reason to think that anyone could free a block.
    fn mark_what_other_libraries_hold(&mut self) {
        let mut roots = library::variables_of_others();
        roots.push(threads::own_record());
        let kept = self
            .foreign
            .iter()
            .filter(|(_, block)| block.origin.is_none());
        roots.extend(kept.map(|(&address, block)| address..address + block.size));
        for word in roots.into_iter().flat_map(words) {
            self.follow(word, true);
        }
        self.finish();
    }
}

/// Adds the program's leaks to its outcome and, for test code, the files that it left open.
pub fn find(heap: &Heap, foreign: &foreign::Blocks, outcome: &mut Outcome) {
    let unclosed = probes::enabled().then(files::unclosed).unwrap_or_default();
    let new_foreign = foreign.iter().filter_map(|(&address, block)| {
        let (stack, born) = block.origin?;
        let block = Block {
            address,
            size: block.size,
            born,
            freed: None,
            site: stack[0],
        };
        Some((block, stack))
    });
    let unreached = heap.live().count() + new_foreign.clone().count();
    if unreached == 0 && unclosed.is_empty() {
        return;
    }
    let spans = (heap.blocks.iter().map(Block::span))
        .chain(foreign.iter().map(|(&at, block)| at..at + block.size));
    let (starts, ends) = (spans.clone().map(|it| it.start), spans.map(|it| it.end + 1));
    let mut marker = Marker {
        heap,
        foreign,
        bounds: starts.min().unwrap_or(0)..ends.max().unwrap_or(0),
        reached: vec![false; heap.blocks.len()],
        foreign_reached: BTreeSet::new(),
        unclosed,
        pending: VecDeque::new(),
        unreached,
    };
    marker.mark_what_the_program_holds();
    for file in std::mem::take(&mut marker.unclosed) {
        if file.stream.is_some() || !marker.holds_descriptor(file.descriptor) {
            outcome.unclosed.push(backtrace::frames(file.opened_at));
        }
    }
    let lost_foreign = |marker: &Marker<'_>| {
        let is_lost = |(block, _): &(Block, _)| !marker.foreign_reached.contains(&block.address);
        new_foreign.clone().filter(is_lost).collect::<Vec<_>>()
    };
    if marker.unreached > 0 {
        marker.mark_what_other_libraries_hold();
    }

    let most = match probes::enabled() {
        true => MOST_PROBED_LEAKS,
        false => MOST_LEAKS,
    };
    for position in heap.live().filter(|&at| !marker.reached[at]).take(most) {
        outcome.leaks.push(heap.blocks[position]);
        (outcome.histories).extend(heap.traced.then(|| heap.history(position)));
    }
    for (block, stack) in lost_foreign(&marker)
        .into_iter()
        .take(most - outcome.leaks.len())
    {
        outcome.leaks.push(block);
        (outcome.histories).push(backtrace::history(block, [stack, Default::default()]));
    }
}

fn words(range: Range<u64>) -> impl Iterator<Item = u64> {
    let aligned = (range.start.next_multiple_of(8)..range.end.saturating_sub(7)).step_by(8);
    // SAFETY: the range is a live block, an argument object, the frames, a stack or variables.
    aligned.map(|address| unsafe { (address as *const u64).read_volatile() })
}
