//! The few functions of ASan's interface that the worker calls, when its runtime is loaded.

use std::ffi::{CStr, c_int, c_void};
use std::hint::black_box;
use std::ops::Range;
use std::sync::OnceLock;

use callsmith_core::fault::Kind;

use super::heap::foreign;
use super::{faults, serve, stack};
use crate::layout::{PAGE, USER_SPACE_END};
use crate::shared::descriptor;

pub struct Sanitizer {
    pub poison: extern "C" fn(address: u64, size: u64),
    pub unpoison: extern "C" fn(address: u64, size: u64),
    pub report_present: extern "C" fn() -> c_int,
    pub report_address: extern "C" fn() -> u64,
    first_poisoned: extern "C" fn(address: u64, size: u64) -> u64,
    fake_stack: extern "C" fn() -> usize,
    frame_in_fake_stack: extern "C" fn(usize, u64, &mut u64, &mut u64) -> usize,
    shadow_mapping: extern "C" fn(scale: &mut u64, offset: &mut u64),
    watch_allocations: extern "C" fn(extern "C" fn(u64, u64), extern "C" fn(u64)) -> c_int,
    set_report_descriptor: extern "C" fn(usize),
    set_death_callback: extern "C" fn(extern "C" fn()),
}

static SANITIZER: OnceLock<Sanitizer> = OnceLock::new();

#[inline(always)]
pub fn get() -> Option<&'static Sanitizer> {
    SANITIZER.get()
}

pub fn find() {
    real_getattr();
    fn all() -> Option<Sanitizer> {
        Some(Sanitizer {
            poison: function(c"__asan_poison_memory_region")?,
            unpoison: function(c"__asan_unpoison_memory_region")?,
            report_present: function(c"__asan_report_present")?,
            report_address: function(c"__asan_get_report_address")?,
            first_poisoned: function(c"__asan_region_is_poisoned")?,
            fake_stack: function(c"__asan_get_current_fake_stack")?,
            frame_in_fake_stack: function(c"__asan_addr_is_in_fake_stack")?,
            shadow_mapping: function(c"__asan_get_shadow_mapping")?,
            watch_allocations: function(c"__sanitizer_install_malloc_and_free_hooks")?,
            set_report_descriptor: function(c"__sanitizer_set_report_fd")?,
            set_death_callback: function(c"__sanitizer_set_death_callback")?,
        })
    }
    if let Some(found) = all() {
        let sanitizer = SANITIZER.get_or_init(|| {
            (found.watch_allocations)(foreign::allocated, foreign::released);
            found
        });
        (sanitizer.set_report_descriptor)(descriptor::LOG as usize);
    }
}

/// The runtime forgets its descriptor at a fork, so each worker tells it again.
pub fn attach() {
    if let Some(sanitizer) = get() {
        (sanitizer.set_report_descriptor)(descriptor::LOG as usize);
        (sanitizer.set_death_callback)(faults::on_sanitizer_death);
    }
}

/// A block for the tracked heap.
pub fn allocate(size: u64, align: u64) -> u64 {
    foreign::IS_OWN.set(1);
    // SAFETY: these are ASan's own functions. The compiler must not assume that they read nothing.
    let block = unsafe {
        match align {
            ..=16 => black_box(libc::malloc as unsafe extern "C" fn(_) -> _)(size as usize),
            _ => black_box(libc::memalign as unsafe extern "C" fn(_, _) -> _)(
                align as usize,
                size as usize,
            ),
        }
    };
    foreign::IS_OWN.set(0);
    block as u64
}

impl Sanitizer {
    /// The addresses above the shadow, where the heap, the stack and the library lie.
    fn high_memory(&self) -> Range<u64> {
        let (mut scale, mut offset) = (0, 0);
        (self.shadow_mapping)(&mut scale, &mut offset);
        (USER_SPACE_END >> scale) + offset..USER_SPACE_END - PAGE
    }

    /// The byte by which ASan marks each 8 bytes of `memory`: 0 if all may be used, 1 to 7 if so
    /// many may, and otherwise what lies there. Reading it faults where no memory can be.
    fn shadow(&self, memory: Range<u64>) -> impl Iterator<Item = u8> {
        let (mut scale, mut offset) = (0, 0);
        (self.shadow_mapping)(&mut scale, &mut offset);
        // SAFETY: the callers' memory has a shadow.
        let read = move |at: u64| unsafe { ((at + offset) as *const u8).read_volatile() };
        (memory.start >> scale..memory.end >> scale).map(read)
    }
}

/// What ASan would report of an access, and at which address. A `size` of 0 stands for a single
/// load or store that is known to be bad. Rarer kinds are left to ASan.
pub fn bad_access(address: u64, size: u64) -> Option<(Kind, u64)> {
    /// The shadow of more would take longer to read than a new process to start.
    const MOST_BYTES: u64 = 1 << 30;
    let sanitizer = get()?;
    let bad = match (size, address.checked_add(size)) {
        (0, _) => address,
        // ASan names no address for a negative size.
        (_, None) => return Some((Kind::HeapBufferOverflow, 0)),
        // It also names addresses that have no shadow.
        (..MOST_BYTES, _) => Some((sanitizer.first_poisoned)(address, size))
            .filter(|at| sanitizer.high_memory().contains(at))?,
        _ => return None,
    };
    let mut marks = sanitizer.shadow(bad..bad + 16);
    let kind = match marks.find(|&mark| mark >= 0x80)? {
        0xfa | 0xf7 => Kind::HeapBufferOverflow,
        0xfd => Kind::UseAfterFree,
        0xf1..=0xf3 => Kind::StackBufferOverflow,
        0xf9 => Kind::GlobalBufferOverflow,
        _ => return None,
    };
    Some((kind, bad))
}

/// The size of the arrays and other addressed variables in a part of the stack, without the red
/// zones between them.
pub fn variable_bytes(stack: Range<u64>) -> u64 {
    /// The marks in the shadow before and after a frame's variables, and around an `alloca`.
    const BEFORE: [u8; 2] = [0xf1, 0xca];
    const AFTER: [u8; 2] = [0xf3, 0xcb];
    let Some(sanitizer) = get() else {
        return 0;
    };
    let (mut is_within, mut bytes) = (false, 0);
    for mark in sanitizer.shadow(stack) {
        match mark {
            0 if is_within => bytes += 8,
            usable @ 1..8 if is_within => bytes += u64::from(usable),
            mark if BEFORE.contains(&mark) => is_within = true,
            mark if AFTER.contains(&mark) => is_within = false,
            _ => {}
        }
    }
    bytes
}

/// The live frame around `address`, of those that ASan keeps off the stack to see a use after return.
pub fn moved_frame(address: u64) -> Option<Range<u64>> {
    let (sanitizer, mut start, mut end) = (get()?, 0, 0);
    let stack = (sanitizer.fake_stack)();
    ((sanitizer.frame_in_fake_stack)(stack, address, &mut start, &mut end) != 0)
        .then_some(start..end)
}

/// How much has been written to the log.
pub fn log_size() -> u64 {
    get().map_or(0, |_| {
        // SAFETY: no memory is involved.
        unsafe { libc::lseek(descriptor::LOG, 0, libc::SEEK_END) }.max(0) as u64
    })
}

/// Takes the C library's place in this program. A newer UBSan asks where the stack is before each
/// backtrace, and dies without an answer. The C library looks in `/proc`, where a worker may not.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_getattr_np(
    thread: libc::pthread_t,
    attributes: *mut libc::pthread_attr_t,
) -> c_int {
    // SAFETY: the caller's arguments go to the function that they were meant for.
    unsafe {
        let status = real_getattr().map_or(libc::ENOSYS, |real| real(thread, attributes));
        if status != libc::EACCES || serve::stack_top() == 0 {
            return status;
        }
        let bottom = serve::stack_top().next_multiple_of(PAGE) - stack::largest();
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setstack(attributes, bottom as *mut c_void, stack::largest() as usize)
    }
}

type Getattr = unsafe extern "C" fn(libc::pthread_t, *mut libc::pthread_attr_t) -> c_int;

/// Looked up once, before the library loads: a constructor's thread could not take the loader's lock.
fn real_getattr() -> Option<Getattr> {
    static REAL: OnceLock<Option<Getattr>> = OnceLock::new();
    // SAFETY: that is the type of the C library's function.
    *REAL.get_or_init(|| unsafe {
        std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"pthread_getattr_np".as_ptr()))
    })
}

fn function<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: `F` is the function pointer type that the sanitizers' headers declare for `name`.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy::<*mut c_void, F>(&address))
    }
}
