//! Joins what the worker saw of a crash with what the sanitizers said of it.

use std::path::Path;

use callsmith_core::fault::{Access, Fault, Kind, Position, RawFrame};

use crate::layout::Slot;
use crate::outcome::{Block, Crash, End, Outcome};

/// Gives a crash that ASan caught the kind and stack of ASan's report.
pub fn adopt_report(outcome: &mut Outcome, image: &Path) {
    let End::Crashed(crash) = &mut outcome.end else {
        return;
    };
    let Some(report) = outcome.reports.last_mut().filter(|_| crash.reported) else {
        return;
    };
    // To ASan, an argument object is only poisoned memory.
    if let Some(block) = crash
        .block
        .filter(|block| Slot::around(block.address).is_some())
    {
        report.position = Some(position(block, crash.address));
        if block.is_freed_at(crash.address) {
            report.kind = Kind::UseAfterFree;
        }
    }
    crash.kind = report.kind;
    crash.write = report.access.is_some_and(|access| access.write);
    crash.outside = report
        .stack
        .first()
        .is_some_and(|frame| frame.module != image);
    let own = report.stack.iter().filter(|frame| frame.module == image);
    crash.stack = own.map(|frame| frame.offset as u32).collect();
}

pub fn faults(outcome: &Outcome, frame: impl Fn(u32) -> RawFrame) -> Vec<Fault> {
    let mut faults = outcome.reports.clone();
    if let Some(crash) = outcome
        .crash()
        .filter(|crash| !crash.reported || faults.is_empty())
    {
        // UBSan announces a division by zero just before it happens.
        faults.retain(|fault| fault.kind != crash.kind);
        faults.push(Fault {
            stack: crash.stack.iter().copied().map(&frame).collect(),
            ..fault(crash)
        });
    }
    let frames = |offsets: &[u32]| offsets.iter().copied().map(&frame).collect();
    // ASan cannot follow a stack through the tracked heap, which therefore keeps its own.
    if let (Some(_), Some(fault), [history]) =
        (outcome.crash(), faults.last_mut(), &outcome.histories[..])
    {
        fault.allocated_at = frames(&history.allocated_at);
        fault.freed_at = frames(&history.freed_at);
    }
    for (index, block) in outcome.leaks.iter().enumerate() {
        let history = outcome.histories.get(index);
        faults.push(Fault {
            allocated_at: history
                .map_or_else(|| vec![frame(block.site)], |it| frames(&it.allocated_at)),
            position: Some(position(*block, block.address)),
            ..Fault::new(Kind::Leak, "nothing points to this block any more")
        });
    }
    faults
}

fn fault(crash: &Crash) -> Fault {
    let detail = match crash.kind {
        Kind::ForbiddenSyscall => return Fault::forbidden_syscall(crash.address as i64),
        Kind::Abort if crash.asserted => "an assertion failed".to_owned(),
        Kind::Abort => "the code called abort".to_owned(),
        Kind::Assertion => "the result breaks an `assert` rule".to_owned(),
        Kind::OutOfMemory if crash.address == 0 => "the memory in use passes the limit".to_owned(),
        Kind::OutOfMemory => format!(
            "a request for {} bytes passes the memory limit",
            crash.address
        ),
        Kind::Timeout => "the call did not return within the time limit".to_owned(),
        Kind::NullDereference => "access through a NULL pointer".to_owned(),
        Kind::Segv => "access to an invalid address".to_owned(),
        Kind::DivisionByZero => {
            "integer division by zero, or of the most negative value by -1".to_owned()
        }
        Kind::StackOverflow => "the stack is exhausted".to_owned(),
        Kind::StackBufferOverflow => "a function's return address was overwritten".to_owned(),
        Kind::DoubleFree => "a block was freed twice".to_owned(),
        Kind::InvalidFree => "the freed address is not the start of a heap block".to_owned(),
        _ => String::new(),
    };
    let accessed = matches!(crash.kind, Kind::NullDereference | Kind::HeapBufferOverflow);
    Fault {
        address: (crash.kind.is_memory_fault() && crash.address != 0).then_some(crash.address),
        access: accessed.then_some(Access {
            write: crash.write,
            size: None,
        }),
        position: crash.block.map(|block| position(block, crash.address)),
        ..Fault::new(crash.kind, detail)
    }
}

fn position(block: Block, address: u64) -> Position {
    Position {
        offset: address.wrapping_sub(block.address) as i64,
        block_size: block.size,
        variable: None,
    }
}
