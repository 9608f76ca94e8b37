//! Where things lie in the worker. Addresses are fixed, so that the runner can write them into
//! programs and read a fault's address, and so that they never steer the search.

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

pub const PAGE: u64 = 4 * KIB;
pub const USER_SPACE_END: u64 = 1 << 47;

/// Clear of the program, of the system's mappings and of every ASan release's regions.
pub(crate) const HOOKS: u64 = crate::abi::CALLSMITH_HOOKS_ADDRESS;

// The regions are further apart than a 32-bit index into 16-byte elements reaches.
pub(crate) const SHARED: u64 = HOOKS + 128 * GIB;
/// What has been seen, which the worker can only read.
pub const SEEN: u64 = SHARED + 32 * GIB;
/// Where the worker writes its replies, which a library's stray write can reach.
pub const REPLIES: u64 = SHARED + std::mem::offset_of!(crate::shared::Shared, replies) as u64;
pub(crate) const HEAP: u64 = HOOKS + 256 * GIB;
pub(crate) const HEAP_SIZE: u64 = 4 * GIB;

/// The arguments and results of a program's calls.
pub const FRAMES: u64 = HOOKS + 384 * GIB;
pub const FRAMES_SIZE: u64 = 4 * MIB;

/// Never mapped: a fault here shows which pointer was followed.
pub const POISON: u64 = HOOKS + 640 * GIB;
pub const POISON_SIZE: u64 = 16 * MIB;

const OBJECTS: u64 = HOOKS + 512 * GIB;
const SLOT_STRIDE: u64 = 8 * MIB;
pub(crate) const SMALL_SLOTS: u16 = 1024;
pub(crate) const SLOTS: u16 = SMALL_SLOTS + 64;
pub const LARGEST_OBJECT: usize = MIB as usize;

/// The most calls in a program: one bit each in [`Outcome::skipped`](crate::Outcome::skipped).
pub const MOST_CALLS: usize = 64;
/// The most files that a program passes.
pub const MOST_FILES: u8 = 16;

/// The home of one argument object, which ends where the unmapped memory after it begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub(crate) u16);

impl Slot {
    pub fn end(self) -> u64 {
        OBJECTS + u64::from(self.0) * SLOT_STRIDE + SLOT_STRIDE / 2
    }

    pub(crate) fn capacity(self) -> u64 {
        if self.0 < SMALL_SLOTS {
            PAGE
        } else {
            LARGEST_OBJECT as u64
        }
    }

    /// The slot whose memory, or the gap around it, holds `address`.
    pub fn around(address: u64) -> Option<Self> {
        let index = address.wrapping_sub(OBJECTS) / SLOT_STRIDE;
        (index < u64::from(SLOTS)).then_some(Self(index as u16))
    }
}

/// The path under which a program's `index`th file is passed.
pub fn file_name(index: u8) -> [u8; 8] {
    let mut name = *b"input_a\0";
    name[6] += index;
    name
}
