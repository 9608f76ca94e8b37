//! The record of the heap's blocks, and the memory for them where ASan does not supply it.

use std::collections::BTreeMap;

use super::super::backtrace::{self, Short};
use super::super::{course, discard, library, sanitizer, serve};
use crate::layout::{HEAP, HEAP_SIZE, PAGE};
use crate::outcome::Block;
use crate::probe::History;

/// Before each block, its position among the blocks; after it, the canary.
const HEADER: u64 = 16;
const CANARY: u64 = 0xa5c3_e1f7_97b5_d389;
/// ASan's filler for new blocks. It makes no valid pointer.
const FRESH: u8 = 0xbe;
/// A larger block gets new pages instead of being filled.
const FILLED_BYTES: u64 = 1 << 20;
/// How much of a block is filled while a course is kept.
const MOST_TRACED_BYTES: u64 = 16 << 20;
/// Memory beyond this is given back after each program.
const KEPT_BYTES: u64 = 8 << 20;
/// Later blocks keep only their innermost frame, so that a loop cannot fill the memory.
const MOST_STACKS: usize = 1 << 19;

pub struct Heap {
    /// Every block since the library was loaded, the constructors' first.
    pub blocks: Vec<Block>,
    /// How many of them the constructors allocated. Those stay.
    pub permanent: usize,
    /// The bytes in the program's live blocks, and the most that there may be.
    pub held: u64,
    pub limit: u64,
    /// At least as much memory as all blocks so far can have taken, with the records of them.
    pub footprint: u64,
    /// Whether the blocks are ASan's.
    pub sanitized: bool,
    /// Whether `stacks` is kept.
    pub traced: bool,
    /// Where each block was allocated and freed, by its position.
    stacks: Vec<[Short; 2]>,
    /// Under ASan, the positions of the blocks by address.
    index: BTreeMap<u64, usize>,
    /// Without ASan, where each program's blocks start, and where the next one goes.
    start: u64,
    next: u64,
}

impl Heap {
    pub const EMPTY: Self = Self {
        blocks: Vec::new(),
        permanent: 0,
        held: 0,
        limit: 0,
        footprint: 0,
        sanitized: false,
        traced: false,
        stacks: Vec::new(),
        index: BTreeMap::new(),
        start: HEAP,
        next: HEAP,
    };

    pub fn keep_all(&mut self) {
        (self.permanent, self.start, self.held) = (self.blocks.len(), self.next, 0);
    }

    #[inline]
    pub fn has_room(&self, size: u64, align: u64) -> bool {
        size <= self.limit.saturating_sub(self.held)
            && size + align + PAGE <= HEAP + HEAP_SIZE - self.next
    }

    /// Makes a block for which there [is room](Self::has_room). `pc` is the hook's return address.
    #[inline]
    pub fn allocate(&mut self, size: u64, align: u64, pc: usize) -> u64 {
        let address = match self.sanitized {
            true => sanitizer::allocate(size, align),
            false => self.carve(size, align.max(HEADER)),
        };
        if self.traced {
            self.trace(address, backtrace::of_caller(pc));
        }
        self.push(address, size, library::offset(pc as u64 - 1).unwrap_or(0));
        address
    }

    /// Notes where the next block comes from.
    #[inline(never)]
    fn trace(&mut self, address: u64, stack: Short) {
        if self.sanitized {
            self.index.insert(address, self.blocks.len());
        }
        if self.blocks.len() < MOST_STACKS {
            self.stacks.push([stack, Short::default()]);
        }
    }

    #[inline]
    fn push(&mut self, address: u64, size: u64, site: u32) {
        self.blocks.push(Block {
            address,
            size,
            born: serve::call(),
            freed: None,
            site,
        });
        self.held += size;
        self.footprint += 2 * size + 512;
    }

    #[inline]
    fn carve(&mut self, size: u64, align: u64) -> u64 {
        let align = if size > FILLED_BYTES {
            align.max(PAGE)
        } else {
            align
        };
        let address = (self.next + HEADER + align - 1) & !(align - 1);
        self.next = address + size + 8;
        // SAFETY: `has_room` checked that all of this lies in the unused part of the heap.
        unsafe {
            if let Some(fill) = course::fill() {
                (address as *mut u8).write_bytes(fill, size.min(MOST_TRACED_BYTES) as usize);
            } else if size > FILLED_BYTES {
                discard(address, size);
            } else {
                let filler = if serve::perturbs() { !FRESH } else { FRESH };
                (address as *mut u8).write_bytes(filler, size as usize);
            }
            ((address - HEADER) as *mut [u64; 2]).write([self.blocks.len() as u64, CANARY]);
            ((address + size) as *mut u64).write_unaligned(CANARY);
        }
        address
    }

    #[inline]
    pub fn mark_freed(&mut self, position: usize, stack: impl FnOnce() -> Short) {
        let block = &mut self.blocks[position];
        block.freed = Some(serve::call());
        self.held = self.held.saturating_sub(block.size);
        if let Some([_, freed]) = self.stacks.get_mut(position) {
            *freed = stack();
        }
    }

    pub fn history(&self, position: usize) -> History {
        let block = self.blocks[position];
        let mut innermost = [Short::default(); 2];
        innermost[0][0] = block.site;
        backtrace::history(block, *self.stacks.get(position).unwrap_or(&innermost))
    }

    /// The position of the block that holds `address` or, failing that, ends just before it.
    #[inline]
    pub fn position(&self, address: u64) -> Option<usize> {
        let position = if self.sanitized {
            *self.index.range(..=address).next_back()?.1
        } else {
            if !(HEAP + HEADER..self.next).contains(&address) {
                return None;
            }
            // SAFETY: the address is within the heap. What is read is only a guess.
            let guess = unsafe { ((address - HEADER) as *const usize).read_unaligned() };
            if (self.blocks.get(guess)).is_some_and(|block| block.address == address) {
                return Some(guess);
            }
            self.blocks
                .partition_point(|block| block.address <= address)
                .checked_sub(1)?
        };
        let block = &self.blocks[position];
        (address - block.address < block.size + HEADER).then_some(position)
    }

    /// The position of the live block that `address` points into, or just past.
    pub fn holder(&self, address: u64) -> Option<usize> {
        let position = self.position(address)?;
        let block = &self.blocks[position];
        (block.freed.is_none() && address - block.address <= block.size).then_some(position)
    }

    /// The positions of the program's blocks that have not been freed.
    pub fn live(&self) -> impl Iterator<Item = usize> + Clone {
        (self.permanent..self.blocks.len()).filter(|&at| self.blocks[at].freed.is_none())
    }

    /// Whether a block has been written beyond, which is known only without ASan.
    #[inline]
    pub fn is_overrun(&self, block: &Block) -> bool {
        // SAFETY: `carve` wrote both canaries.
        let is_dead = |at: u64| unsafe { (at as *const u64).read_unaligned() } != CANARY;
        !self.sanitized && (is_dead(block.address - 8) || is_dead(block.address + block.size))
    }

    #[inline]
    pub fn overrun(&self) -> Option<Block> {
        let mut live = self.blocks.iter().filter(|block| block.freed.is_none());
        live.find(|block| self.is_overrun(block)).copied()
    }

    /// Drops the program's blocks.
    ///
    /// # Safety
    /// Nothing may use them any more.
    #[inline]
    pub unsafe fn reset(&mut self) {
        let (kept, start) = (self.permanent, self.start);
        // SAFETY: the caller's promise.
        unsafe {
            if self.sanitized {
                self.index.retain(|_, position| *position < kept);
                for position in self.live() {
                    libc::free(self.blocks[position].address as *mut _);
                }
            } else if self.next > start + KEPT_BYTES {
                let from = (start + KEPT_BYTES) / PAGE * PAGE;
                discard(from, self.next - from);
            }
        }
        self.blocks.truncate(kept);
        self.stacks.truncate(kept);
        (self.next, self.held) = (start, 0);
    }
}
