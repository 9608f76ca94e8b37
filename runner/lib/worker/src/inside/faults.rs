//! Catches a program's end by signal, `abort`, `exit` or sanitizer, and gets back out of it.

use std::ffi::{c_int, c_void};

use callsmith_core::fault::{self, Kind};

use super::execute::{self, Escape};
use super::{
    backtrace, global, heap, library, map_at, memory_limit, probes, sanitizer, serve, spoil, stack,
    timer,
};
use crate::abi;
use crate::launch::PLAIN_STACK;
use crate::layout::{self, Slot};
use crate::outcome::{Crash, End};

/// The signals that the worker keeps for itself.
pub const SIGNALS: [c_int; 9] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGABRT,
    libc::SIGSYS,
    libc::SIGXFSZ,
    timer::SIGNAL,
];
const SIGNAL_STACK: u64 = layout::FRAMES - (64 << 20);
const SIGNAL_STACK_SIZE: u64 = 256 << 10;

pub fn install() -> bool {
    // SAFETY: the stack is mapped here, and the handler has the signature that the flags ask for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        // The handler leaves by `longjmp`, so no signal may be blocked while it runs.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_RESTART;
        map_at(SIGNAL_STACK, SIGNAL_STACK_SIZE).is_ok()
            && use_signal_stack(SIGNAL_STACK, 0)
            && SIGNALS
                .iter()
                .all(|&signal| libc::sigaction(signal, &action, std::ptr::null_mut()) == 0)
    }
}

fn use_signal_stack(address: u64, flags: c_int) -> bool {
    let stack = libc::stack_t {
        ss_sp: address as *mut _,
        ss_flags: flags,
        ss_size: SIGNAL_STACK_SIZE as usize,
    };
    // SAFETY: the callers map the memory, and keep it while it is in use.
    unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) == 0 }
}

/// Gives a new thread a stack on which its own overflow can be handled, and returns where that is.
pub fn new_signal_stack() -> Option<u64> {
    let (access, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: a new mapping, which replaces none.
    let memory = unsafe {
        libc::mmap(
            std::ptr::null_mut(),
            SIGNAL_STACK_SIZE as usize,
            access,
            flags,
            -1,
            0,
        )
    };
    (memory != libc::MAP_FAILED && use_signal_stack(memory as u64, 0)).then_some(memory as u64)
}

pub fn drop_signal_stack(address: u64) {
    if use_signal_stack(address, libc::SS_DISABLE) {
        // SAFETY: it is this thread's, and no longer in use.
        unsafe { libc::munmap(address as *mut _, SIGNAL_STACK_SIZE as usize) };
    }
}

/// The limit that the program has passed at this tick, if it can be stopped here.
fn limit_passed() -> Option<Kind> {
    let is_late = timer::tick();
    if !execute::in_library() || is_late && global::defer(timer::SIGNAL) || global::is_busy() {
        None
    } else if is_late {
        Some(Kind::Timeout)
    } else {
        memory_limit::is_passed().then_some(Kind::OutOfMemory)
    }
}

extern "C" fn on_signal(signal: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    // SAFETY: every `siginfo_t` has room for an address.
    let address = unsafe { info.si_addr() } as u64;
    let [pc, stack_pointer] =
        [libc::REG_RIP, libc::REG_RSP].map(|name| context.uc_mcontext.gregs[name as usize] as u64);
    let is_exhausted = signal == libc::SIGSEGV && stack::is_exhausted(address, stack_pointer);
    if is_exhausted && stack::grow(stack_pointer)
        || probes::enabled() && probes::on_signal(signal, address, context)
    {
        return;
    }
    let kind = match signal {
        timer::SIGNAL => match limit_passed() {
            Some(kind) => kind,
            None => return,
        },
        _ if is_exhausted => Kind::StackOverflow,
        libc::SIGSEGV if Slot::around(address).is_some() => Kind::HeapBufferOverflow,
        _ => fault::from_signal(signal, info.si_code, address, stack_pointer).kind,
    };
    // SAFETY: from here on, the handler does not return.
    unsafe { global::take_over() };
    if !execute::returned() {
        // Walking a damaged stack has faulted in its turn.
        serve::report_and_leave();
    }
    if !execute::in_library() {
        finish(End::Invalid, sanitizer::get().is_none());
    }
    let register = |name: c_int| context.uc_mcontext.gregs[name as usize] as u64;
    let mut crash = Crash::new(kind, serve::call());
    // Where the glue follows a pointer, it stands in for the C library.
    let is_access = kind.is_memory_fault() && kind != Kind::StackOverflow;
    let own = library::offset(pc).filter(|&at| !(is_access && library::is_glue(at)));
    crash.outside = own.is_none();
    if signal == libc::SIGSYS {
        crash.address = register(libc::REG_RAX);
    } else if kind.is_memory_fault() {
        const WRITE_ACCESS: u64 = 2;
        crash.address = address;
        crash.write =
            register(libc::REG_ERR) & WRITE_ACCESS != 0 && info.si_code != libc::SI_KERNEL;
        crash.block = heap::around(address);
    }
    // Nothing was changed by an access that failed, but a wild write seldom comes alone.
    let harmless = match kind {
        Kind::NullDereference | Kind::HeapBufferOverflow | Kind::DivisionByZero => true,
        Kind::StackOverflow | Kind::IllegalInstruction | Kind::Timeout => !crash.outside,
        Kind::Segv => !crash.write || is_far_from_the_worker(address),
        _ => false,
    };
    crash.stack.extend(own);
    // An exhausted stack's pointer may lie in the page that could not be had.
    let stack_pointer = match kind {
        Kind::StackOverflow if crash.outside => (address + 1).next_multiple_of(layout::PAGE),
        _ => stack_pointer,
    };
    let frame = if crash.outside {
        0
    } else {
        register(libc::REG_RBP)
    };
    record(crash, frame, stack_pointer);
    let is_sanitized = sanitizer::get().is_some();
    if is_sanitized && harmless && serve::mode().recover && kind != Kind::StackOverflow {
        // To follow a jump off the signal stack, ASan reads its memory map, which a worker may not.
        // SAFETY: the library's stack has room below the red zone of the frame that faulted.
        unsafe {
            std::arch::asm!(
                "mov rsp, {}",
                "call {}",
                in(reg) (stack_pointer - 256) & !15,
                sym go_on,
                in("edi") u32::from(harmless),
                options(noreturn),
            )
        }
    }
    go_on(harmless && !is_sanitized)
}

/// Whether the writes that went before one to `address` can have hit nothing but what a reset
/// puts back. The worker's own memory lies at the top of the address space, and just above its
/// shared memory's start.
fn is_far_from_the_worker(address: u64) -> bool {
    !(layout::HOOKS - (64 << 30)..layout::HEAP - (64 << 30)).contains(&address)
        && !(layout::POISON + (64 << 30)..layout::USER_SPACE_END).contains(&address)
}

/// Ends the program with a fault that a hook has found. `pc` is the hook's return address.
pub fn raise(kind: Kind, address: u64, pc: usize) -> ! {
    // SAFETY: this function does not return.
    unsafe { global::take_over() };
    let mut crash = Crash {
        address,
        ..Crash::new(kind, serve::call())
    };
    crash.block = kind
        .is_memory_fault()
        .then(|| heap::around(address))
        .flatten();
    crash
        .stack
        .extend(library::offset((pc as u64).wrapping_sub(1)));
    crashed(crash, 0, &raw const pc as u64, true)
}

/// Ends the program if an access is one that ASan is about to report.
pub extern "C" fn screen(address: usize, size: usize, write: c_int, pc: usize) {
    let bad = sanitizer::bad_access(address as u64, size as u64);
    let Some((kind, address)) = bad.filter(|_| execute::in_library() && !global::is_threaded())
    else {
        return;
    };
    // SAFETY: this function does not return.
    unsafe { global::take_over() };
    let block = heap::around(address);
    let is_freed = block.is_some_and(|block| block.is_freed_at(address));
    let mut crash = Crash {
        address,
        block,
        write: write != 0,
        outside: size > 0,
        ..Crash::new(
            if is_freed { Kind::UseAfterFree } else { kind },
            serve::call(),
        )
    };
    crash.stack.extend(library::offset(pc as u64 - 1));
    crashed(crash, 0, &raw const pc as u64, true)
}

pub extern "C" fn leave(how: abi::callsmith_exit, status: c_int, pc: usize, frame: *const c_void) {
    // SAFETY: this function does not return.
    unsafe { global::take_over() };
    let kind = match how {
        abi::CALLSMITH_EXIT => finish(
            End::Exited {
                call: serve::call(),
                status,
            },
            true,
        ),
        abi::CALLSMITH_ABORT => Kind::Abort,
        _ => Kind::StackBufferOverflow,
    };
    let mut crash = Crash {
        asserted: status != 0,
        ..Crash::new(kind, serve::call())
    };
    crash.stack.extend(library::offset(pc as u64 - 1));
    let intact = how != abi::CALLSMITH_SMASHED;
    crashed(
        crash,
        if intact { frame as u64 } else { 0 },
        &raw const how as u64,
        intact,
    );
}

pub extern "C" fn on_sanitizer_death() {
    // SAFETY: this function does not return.
    unsafe { global::take_over() };
    let reported = sanitizer::get().filter(|sanitizer| (sanitizer.report_present)() != 0);
    let address = reported.map_or(0, |sanitizer| (sanitizer.report_address)());
    // The runner takes the kind and the stack from the report.
    let crash = Crash {
        address,
        reported: true,
        block: heap::around(address),
        ..Crash::new(Kind::Segv, serve::call())
    };
    finish(
        if execute::in_library() {
            End::Crashed(crash)
        } else {
            End::Invalid
        },
        false,
    );
}

fn crashed(crash: Crash, frame: u64, stack_pointer: u64, harmless: bool) -> ! {
    record(crash, frame, stack_pointer);
    go_on(harmless)
}

/// Makes `crash`, with its stack, the end of the program.
fn record(mut crash: Crash, frame: u64, stack_pointer: u64) {
    // A stack that may grow lets a recursion meet some other limit, long after a plain one's end.
    let is_limit = matches!(
        crash.kind,
        Kind::Timeout | Kind::OutOfMemory | Kind::OutputLimit
    );
    if is_limit && stack::depth(stack_pointer) > PLAIN_STACK && stack::limit() > PLAIN_STACK {
        (crash.kind, crash.address) = (Kind::StackOverflow, 0);
    }
    // On record first, in case the walk faults.
    serve::end(End::Crashed(crash.clone()));
    let thorough = sanitizer::get().is_some() && !serve::mode().search;
    backtrace::complete(&mut crash.stack, frame, stack_pointer, thorough);
    serve::end(End::Crashed(crash));
}

fn finish(end: End, harmless: bool) -> ! {
    serve::end(end);
    go_on(harmless)
}

/// Goes on to the next program: in this process if the last one ended harmlessly, or else in another.
extern "C" fn go_on(harmless: bool) -> ! {
    if harmless && execute::is_running() && !global::is_threaded() {
        execute::escape(Escape::Program);
    }
    spoil();
    serve::report_and_leave()
}
