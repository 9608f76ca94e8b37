//! What the runner asks about a batch, and what the worker tells it of each program.

use std::ops::Range;
use std::time::Duration;

use callsmith_core::fault::{Fault, Kind};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::probe::{History, Probe};

/// The measure of a comparison that counts how often it is equal. A gain is 4 × site + measure.
pub(crate) const EQUAL_TURNS: u32 = 2;
/// The measure of a gain that is no comparison, but a new kind of pointer to a freed block.
pub(crate) const DANGLING: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listen {
    /// The calls that report integer comparisons are overwritten, and cost nothing.
    No,
    /// Report the comparisons that came closer than ever before, as [`Outcome::gains`].
    Distance,
    /// Report the operands, as [`Outcome::comparisons`].
    Operands,
    /// Fill new blocks and frames with this byte, report [`Outcome::course`], and end each program
    /// after this many steps.
    Course { fill: u8, steps: u32 },
}

/// Sums up the steps of a program: its edges, comparisons and checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Course {
    pub steps: u32,
    pub digest: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// Report only the programs that reach something new, consult something new, or fault; and
    /// stop the batch at a timeout.
    pub search: bool,
    pub listen: Listen,
    /// Report [`Outcome::edges`] for every program, not only for new ones.
    pub edges: bool,
    /// Report the events that the library causes. Notes are always reported.
    pub watch: bool,
    pub leaks: bool,
    /// Fill new blocks and the stack with other bytes than usual, so that a value which comes from
    /// uninitialised memory changes. It has no effect on ASan's blocks.
    pub perturb: bool,
    /// Survive what ASan would report, where that is safe. The crash then has its kind, place and
    /// block but no report, and costs no new process.
    pub recover: bool,
    /// For each program. Time spent waiting for a core does not count.
    pub time_limit: Duration,
}

impl Mode {
    /// Runs every program and reports how it ended.
    pub const fn plain(time_limit: Duration) -> Self {
        Self {
            search: false,
            listen: Listen::No,
            edges: false,
            watch: false,
            leaks: false,
            perturb: false,
            recover: false,
            time_limit,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// The program's position in its batch.
    pub index: u32,
    pub end: End,
    /// One bit for each call that did not run, by position.
    pub skipped: u64,
    /// One bit for each call that was left by `longjmp`.
    pub escaped: u64,
    /// One bit for each [`Source`](crate::Source) that the library read.
    pub consulted: u8,
    /// Each edge that ran, with one bit for the class of its count.
    pub edges: Vec<(u32, u8)>,
    /// A key for each measure of each comparison that came closer.
    pub gains: Vec<u32>,
    pub comparisons: Vec<Comparison>,
    pub events: Vec<Event>,
    pub probes: Vec<Probe>,
    pub course: Option<Course>,
    /// Comparisons heard, bytes allocated, system calls and time slept, as a repeatable stand-in for time.
    pub work: u64,
    /// The blocks that nothing points to any more.
    pub leaks: Vec<Block>,
    /// The stacks of each of those blocks, or of the crash's. The fast build keeps none.
    pub(crate) histories: Vec<History>,
    /// For each file that test code or the library opened and lost, the stack that opened it.
    pub unclosed: Vec<Vec<u32>>,
    /// How much of the sanitizers' log had been written when the program ended.
    pub(crate) log_end: u64,
    /// What the sanitizers reported, in order. The last is the crash, if they caught one.
    #[serde(skip)]
    pub reports: Vec<Fault>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum End {
    #[default]
    Returned,
    /// The library called `exit` during the call at this position.
    Exited {
        call: u8,
        status: i32,
    },
    /// A link led through a bad pointer, so the program says nothing about the library.
    Invalid,
    Crashed(Crash),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crash {
    pub kind: Kind,
    /// The position of the call.
    pub call: u8,
    /// The address accessed or freed, the bytes asked for, or a forbidden system call's number.
    pub address: u64,
    pub write: bool,
    /// The faulting instruction is not the library's own: it is in `strlen`, say.
    pub outside: bool,
    /// A sanitizer caught it.
    pub reported: bool,
    /// For an abort: a failed C `assert`.
    pub asserted: bool,
    /// It was `SIGKILL`, which the kernel sends when the machine is out of memory.
    pub killed: bool,
    /// Offsets in the image, innermost first, each within its instruction.
    pub stack: SmallVec<[u32; 8]>,
    /// The heap block or argument object at, or just beside, the address.
    pub block: Option<Block>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub address: u64,
    pub size: u64,
    /// The position of the call that allocated it, or was given it.
    pub born: u8,
    /// The position of the call that freed it.
    pub freed: Option<u8>,
    /// The offset in the image of the code that allocated it; 0 for an argument object.
    pub site: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    pub site: u32,
    /// How many times the site had run before, in this call.
    pub turn: u32,
    pub call: u8,
    pub operands: Operands,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operands {
    /// `width` is in bytes. With `constant`, `a` is a constant of the source.
    Integers {
        a: u64,
        b: u64,
        width: u8,
        constant: bool,
    },
    /// With `string`, each ends with its terminator if the comparison includes it.
    Bytes {
        a: Vec<u8>,
        b: Vec<u8>,
        string: bool,
    },
    /// A search for these bytes.
    Needle(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// From [`Op::Note`](crate::Op::Note).
    Note { tag: u32, bytes: Vec<u8> },
    /// A path was opened. `file` is its index if the program passed it.
    Opened {
        call: u8,
        file: Option<u8>,
        read: bool,
        write: bool,
    },
    /// A descriptor that the library did not open was read, written or (neither) inspected.
    Used {
        call: u8,
        file: Option<u8>,
        read: bool,
        write: bool,
    },
    /// What a file that the library could write held when the program ended.
    Written(Vec<u8>),
    /// A block was allocated, or an argument object freed. Reported when the program ends.
    Block(Block),
}

impl Outcome {
    /// Whether its crash [is dear](Crash::is_dear), or UBSan has written a report.
    pub fn is_dear(&self) -> bool {
        self.crash().is_some_and(Crash::is_dear) || !self.reports.is_empty()
    }

    pub(crate) const EMPTY: Self = Self {
        index: 0,
        end: End::Returned,
        skipped: 0,
        escaped: 0,
        consulted: 0,
        edges: Vec::new(),
        gains: Vec::new(),
        comparisons: Vec::new(),
        events: Vec::new(),
        probes: Vec::new(),
        course: None,
        work: 0,
        leaks: Vec::new(),
        histories: Vec::new(),
        unclosed: Vec::new(),
        log_end: 0,
        reports: Vec::new(),
    };

    /// Empties this for another program, keeping its memory.
    #[inline]
    pub(crate) fn reset(&mut self, index: u32) {
        (self.index, self.end) = (index, End::Returned);
        self.edges.clear();
        self.gains.clear();
        self.comparisons.clear();
        self.events.clear();
        self.probes.clear();
        self.leaks.clear();
        self.histories.clear();
        self.unclosed.clear();
    }

    /// An outcome of which only the end is known.
    pub fn ending(end: End) -> Self {
        Self { end, ..Self::EMPTY }
    }

    pub fn has_leaked(&self) -> bool {
        !self.leaks.is_empty() || !self.unclosed.is_empty()
    }

    pub fn crash(&self) -> Option<&Crash> {
        match &self.end {
            End::Crashed(crash) => Some(crash),
            _ => None,
        }
    }

    /// Whether a comparison was equal more often than ever before, as against only closer.
    pub fn is_more_often_equal(&self) -> bool {
        self.gains.iter().any(|gain| gain % 4 == EQUAL_TURNS)
    }

    /// Whether the program left a new kind of pointer to a freed block.
    pub fn dangles(&self) -> bool {
        self.gains.iter().any(|gain| gain % 4 == DANGLING)
    }

    pub fn ran(&self, call: usize) -> bool {
        let last = match &self.end {
            End::Returned => usize::MAX,
            End::Exited { call, .. } | End::Crashed(Crash { call, .. }) => (*call).into(),
            End::Invalid => return false,
        };
        call <= last && self.skipped >> (call % 64) & 1 == 0
    }
}

impl Crash {
    pub(crate) fn new(kind: Kind, call: u8) -> Self {
        Self {
            kind,
            call,
            address: 0,
            write: false,
            outside: false,
            reported: false,
            asserted: false,
            killed: false,
            stack: SmallVec::new(),
            block: None,
        }
    }

    /// The innermost place in the library.
    pub fn site(&self) -> u32 {
        self.stack.first().copied().unwrap_or(0)
    }

    /// Whether it cost a time limit, a whole stack, or a report from ASan and a new process.
    pub fn is_dear(&self) -> bool {
        self.reported || matches!(self.kind, Kind::Timeout | Kind::StackOverflow)
    }
}

impl Block {
    pub fn span(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    pub fn is_freed_at(&self, address: u64) -> bool {
        self.freed.is_some() && self.contains(address)
    }

    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size.max(1)
    }
}
