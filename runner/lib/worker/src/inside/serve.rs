//! The worker's loop: waits for a batch, runs each program from the same state, and reports.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use callsmith_core::fault::Kind;
use callsmith_core::sandbox::SecondStage;

use super::{Global, SHARED, Touched, Word, compare, control, coverage, dangling, execute, faults};
use super::{SEEN, clock, course, memory_limit};
use super::{files, heap, leaks, objects, probes, sanitizer, spoiled, timer, variables, world};
use crate::abi;
use crate::outcome::{Crash, End, Event, Mode, Outcome};
use crate::shared::{REPLY_BYTES, descriptor};

const MOST_BLOCK_EVENTS: usize = 4096;
/// What a new process adds to [`Outcome::work`].
const RESTART_WORK: u64 = 200_000;
/// The exit status of a worker that cannot go on.
const BROKEN: i32 = 125;

/// The running program's [`Outcome::work`] and [`Outcome::consulted`], so far.
pub static WORK: Word = Word::new(0);
pub static CONSULTED: Word = Word::new(0);

static MODE: Global<Mode> = Global::new(Mode::plain(Duration::ZERO));
static PERTURBS: AtomicBool = AtomicBool::new(false);
static OUTCOME: Global<Outcome> = Global::new(Outcome::EMPTY);
static STACK_TOP: Word = Word::new(0);
/// How much the batch has written of the replies, and the process of the sanitizers' log.
static REPLIED: Word = Word::new(0);
static LOGGED: Word = Word::new(0);

pub fn mode() -> Mode {
    MODE.with(|mode| *mode)
}

/// [`Mode::perturb`], for the paths that cannot afford [`mode`].
#[inline(always)]
pub fn perturbs() -> bool {
    PERTURBS.load(Relaxed)
}

/// Lends the outcome of the running program, so far.
#[inline(always)]
pub fn with_outcome<R>(work: impl FnOnce(&mut Outcome) -> R) -> R {
    OUTCOME.with(work)
}

pub fn tell(event: Event) {
    with_outcome(|outcome| outcome.events.push(event));
}

pub fn end(end: End) {
    execute::note_early_end();
    with_outcome(|outcome| outcome.end = end);
}

/// The position of the running call.
#[inline(always)]
pub fn call() -> u8 {
    control().call.load(Relaxed) % 64
}

pub fn stack_top() -> u64 {
    STACK_TOP.get()
}

pub fn serve(confinement: &mut SecondStage) -> ! {
    let marker = 0;
    STACK_TOP.set(&raw const marker as u64);
    sanitizer::attach();
    for flag in [
        abi::CALLSMITH_SPOILED_ADDRESS,
        abi::CALLSMITH_TIMERS_ADDRESS,
    ] {
        // SAFETY: the parent maps these bytes, which the constructors may have set.
        unsafe { (flag as *mut u8).write(0) };
    }
    if !(files::attach() && faults::install() && timer::create() && confinement.apply().is_ok()) {
        give_up();
    }
    loop {
        while control().pending.load(Acquire) == 0 {
            let mut bell = [0u8; 64];
            // SAFETY: the buffer has that size.
            if unsafe { libc::read(descriptor::GO, bell.as_mut_ptr().cast(), bell.len()) } <= 0 {
                give_up();
            }
        }
        run_batch();
        control().pending.store(0, Release);
        // SAFETY: the buffer has that size.
        if unsafe { libc::write(descriptor::DONE, c"".as_ptr().cast(), 1) } != 1 {
            give_up();
        }
    }
}

fn run_batch() {
    let control = control();
    // SAFETY: the runner wrote it before the request.
    let mode = unsafe { (*SHARED).mode.assume_init() };
    MODE.with(|own| *own = mode);
    PERTURBS.store(mode.perturb, Relaxed);
    let screens = mode.recover && sanitizer::get().is_some();
    // SAFETY: the parent maps this byte.
    unsafe { (abi::CALLSMITH_RECOVERS_ADDRESS as *mut bool).write(screens) };
    REPLIED.set(0);
    compare::set(mode.listen);
    course::set(mode.listen);
    timer::begin_batch(mode.time_limit);
    for index in control.program.load(Relaxed)..control.count.load(Relaxed) {
        with_outcome(|outcome| outcome.reset(index));
        WORK.set(0);
        CONSULTED.set(0);
        compare::begin_program();
        timer::begin_program();
        clock::begin_program();
        memory_limit::begin_program();
        if probes::enabled() {
            probes::begin_program();
        }
        // SAFETY: the runner wrote it before the request, and the index is checked.
        execute::run(unsafe { (*SHARED).starts[index as usize] });
        if probes::enabled() {
            probes::lift();
        }
        inspect(&mode);
        let timed_out = report(&mode) == Some(Kind::Timeout);
        if spoiled() {
            leave();
        }
        coverage::clear();
        Touched::reset_all();
        variables::reset();
        heap::reset();
        objects::reset();
        if spoiled() {
            leave();
        }
        if timed_out && mode.search || REPLIED.get() > REPLY_BYTES as u64 / 2 {
            break;
        }
    }
    timer::end_batch();
}

/// Looks for what a program that ran to its end did without faulting.
#[inline]
fn inspect(mode: &Mode) {
    if !execute::returned() || !(heap::is_used() || mode.leaks) {
        return;
    }
    heap::with(|heap| {
        if let Some(block) = heap.overrun() {
            let mut crash = Crash::new(Kind::HeapBufferOverflow, call());
            (crash.address, crash.write, crash.block) = (block.span().end, true, Some(block));
            crash.stack.push(block.site);
            end(End::Crashed(crash));
        } else if mode.leaks && execute::ESCAPED.get() == 0 {
            heap::foreign::with(|foreign| {
                with_outcome(|outcome| leaks::find(heap, foreign, outcome))
            });
        } else if mode.search && !heap.sanitized {
            dangling::look(heap);
        }
    });
}

/// Sends the outcome if the runner wants it. Returns the kind of its crash.
#[inline]
fn report(mode: &Mode) -> Option<Kind> {
    if probes::enabled() {
        probes::end_program();
    }
    world::end_program();
    let log_end = sanitizer::log_size();
    let logged = LOGGED.get() != log_end;
    LOGGED.set(log_end);
    with_outcome(|outcome| {
        let (control, crash) = (control(), outcome.crash().map(|crash| crash.kind));
        // An abort is how many libraries reject input, so what led up to it is worth keeping.
        let orderly = !matches!(outcome.end, End::Invalid)
            && crash.is_none_or(|kind| matches!(kind, Kind::Abort | Kind::Timeout));
        if !orderly {
            compare::undo_gains();
            outcome.gains.clear();
        }
        // SAFETY: it is mapped, and the runner is waiting.
        let known_sources = unsafe { (*SEEN).consulted };
        let new = mode.search
            && orderly
            && (!outcome.gains.is_empty()
                || CONSULTED.get() as u8 & !known_sources != 0
                || coverage::is_new());
        if new || !mode.search || logged || crash.is_some() || !outcome.leaks.is_empty() {
            send(outcome, mode, new || mode.edges);
        }
        control.program.store(outcome.index + 1, Relaxed);
        crash
    })
}

#[inline(never)]
fn send(outcome: &mut Outcome, mode: &Mode, with_edges: bool) {
    (outcome.skipped, outcome.escaped) = (execute::SKIPPED.get(), execute::ESCAPED.get());
    outcome.work = WORK.get() + u64::from(spoiled()) * RESTART_WORK;
    (outcome.consulted, outcome.log_end) = (CONSULTED.get() as u8, LOGGED.get());
    outcome.course = course::is_kept().then(course::take);
    if with_edges {
        coverage::list(&mut outcome.edges);
    }
    if let Some(block) = outcome.crash().and_then(|crash| crash.block) {
        outcome.histories.extend(heap::history(block.address));
    }
    if mode.watch {
        let freed_objects = (objects::all().into_iter()).filter(|object| object.freed.is_some());
        heap::with(|heap| {
            let blocks = freed_objects.chain(heap.blocks[heap.permanent..].iter().copied());
            (outcome.events).extend(blocks.take(MOST_BLOCK_EVENTS).map(Event::Block));
        });
        if matches!(outcome.end, End::Returned) {
            outcome
                .events
                .extend(files::written().into_iter().map(Event::Written));
        }
    }
    // SAFETY: only this function refers to the replies, and only while it holds the outcome.
    let room = unsafe { &mut (&mut (*SHARED).replies)[REPLIED.get() as usize..] };
    REPLIED.add(postcard::to_slice(&*outcome, room).map_or(0, |written| written.len() as u64));
    control().reply_bytes.store(REPLIED.get() as u32, Release);
}

/// Reports the running program, whose end is on record, and ends this process.
pub fn report_and_leave() -> ! {
    static REPORTING: AtomicBool = AtomicBool::new(false);
    timer::end_batch();
    let index = with_outcome(|outcome| outcome.index);
    if REPORTING.swap(true, Relaxed) || control().program.load(Relaxed) != index {
        give_up();
    }
    report(&mode());
    leave()
}

fn leave() -> ! {
    control().leaving.store(1, Release);
    exit(0)
}

#[cold]
pub fn give_up() -> ! {
    exit(BROKEN)
}

pub fn exit(status: i32) -> ! {
    loop {
        // SAFETY: ending the process is always sound. ASan's `_exit` would run its own checks.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}
