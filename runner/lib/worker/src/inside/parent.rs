//! The clean parent: confines itself, loads the library once, and forks a worker on request.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;

use std::path::Path;

use callsmith_core::build::stretches_of;
use callsmith_core::sandbox::SecondStage;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::files::{descriptors, paths};
use super::{
    compare, coverage, execute, faults, files, heap, keys, library, loader, map_at, probes,
};
use super::{sanitizer, serve, signals, stack, stand_ins, threads, variables, world};
use crate::handle::Options;
use crate::shared::{self, Greeting, Seen, Shared, descriptor};
use crate::{abi, launch, layout};

/// Becomes a worker's parent, and never returns, if this process was started as one.
/// Call it first in `main`.
pub fn serve_if_asked() {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [role, image, options] = &arguments[..] else {
        return;
    };
    if role != launch::ROLE {
        return;
    }
    // As a file, since the sandbox allows no socket calls.
    // SAFETY: the runner placed the socket there, and nothing else owns it.
    let mut socket = unsafe { File::from_raw_fd(descriptor::PARENT) };
    let prepared = prepare(image.as_ref(), options.as_encoded_bytes());
    let greeting: Greeting = match &prepared {
        Ok(_) => Ok((coverage::count() as u32, library::undefined_functions())),
        Err(cause) => Err(cause.to_string()),
    };
    let bytes = postcard::to_stdvec(&greeting).unwrap_or_default();
    if socket
        .write_all(&[&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat())
        .is_ok()
        && let Ok(confinement) = prepared
    {
        // Whatever ends the loop, the runner sees the socket close.
        let _ = fork_on_request(&mut socket, confinement);
    }
    // SAFETY: the library's destructors must not run.
    unsafe { libc::_exit(0) }
}

fn prepare(image: &Path, options: &[u8]) -> Result<SecondStage, Box<dyn std::error::Error>> {
    let options: Options = serde_json::from_slice(options)?;
    shared::map::<Shared>(descriptor::MEMORY, layout::SHARED, true)?;
    shared::map::<Seen>(descriptor::SEEN, layout::SEEN, false)?;
    // SAFETY: nothing else uses them.
    unsafe {
        (
            libc::close(descriptor::MEMORY),
            libc::close(descriptor::SEEN),
        )
    };
    map_at(layout::HOOKS, 2 * layout::PAGE)?;
    map_at(layout::FRAMES, layout::FRAMES_SIZE)?;
    sanitizer::find();
    probes::enable(options.probes);
    heap::prepare(options.memory_bytes)?;
    install_hooks();
    let switch_tables = stretches_of(image, "__sancov_gen_cov_switch_values")?;
    if options.debuggable {
        // SAFETY: no memory is involved. It fails on a kernel that needs no such leave.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::getppid() as libc::c_ulong) };
    }
    let second_stage = options.policy.second_stage()?;
    let for_constructors = options.policy.second_stage()?;
    options.policy.confine_first_stage()?;
    files::prepare(&options)?;
    stack::prepare(options.probes);
    threads::prepare();
    loader::load(image, for_constructors)?;
    coverage::clear();
    variables::save(heap::keep_constructors_blocks(), &switch_tables);
    threads::forget_all();
    files::keep_constructors_files();
    keys::keep_constructors_keys();
    signals::keep_constructors_handlers();
    compare::prepare();
    Ok(second_stage)
}

fn install_hooks() {
    let hooks = abi::callsmith_hooks {
        compare: Some(compare::integers),
        compare_cases: Some(compare::cases),
        compare_bytes: Some(compare::bytes),
        edge: Some(super::course::edge),
        formatted: Some(super::course::formatted),
        allocate: Some(heap::allocate),
        reallocate: Some(heap::reallocate),
        release: Some(heap::release),
        usable_size: Some(heap::usable_size),
        on_disk: Some(paths::on_disk),
        use_descriptor: Some(descriptors::use_descriptor),
        open_socket: Some(descriptors::open_socket),
        socket_type: Some(descriptors::socket_type),
        random: Some(world::random),
        seed_random: Some(world::seed_random),
        environment: Some(world::environment),
        callback: Some(execute::callback),
        jump: Some(execute::jump),
        screen: Some(faults::screen),
        leave: Some(faults::leave),
        probe: Some(probes::probe),
    };
    const ROOM: u64 = layout::HOOKS + layout::PAGE - abi::CALLSMITH_STAND_INS_ADDRESS;
    const { assert!(8 * stand_ins::STAND_INS.len() as u64 <= ROOM) };
    let stand_ins = stand_ins::addresses();
    // SAFETY: the page was just mapped for this, and has room for both.
    unsafe {
        (abi::CALLSMITH_STAND_INS_ADDRESS as *mut u64)
            .copy_from(stand_ins.as_ptr(), stand_ins.len());
        (layout::HOOKS as *mut abi::callsmith_hooks).write(hooks);
        libc::mprotect(
            layout::HOOKS as *mut _,
            layout::PAGE as usize,
            libc::PROT_READ,
        );
    }
}

fn fork_on_request(socket: &mut File, mut confinement: SecondStage) -> std::io::Result<()> {
    loop {
        let mut request = [0];
        socket.read_exact(&mut request)?;
        // A request to kill may have crossed with the news of that worker's death.
        if request[0] != shared::FORK {
            continue;
        }
        // SAFETY: this process has one thread.
        let worker = match unsafe { libc::fork() } {
            0 => serve::serve(&mut confinement),
            id => Pid::from_raw(id.max(0)).ok_or_else(std::io::Error::last_os_error)?,
        };
        callsmith_core::process::wait_for_end_or_input(worker, &*socket)?;
        kill_process(worker, Signal::KILL)?;
        let status =
            waitpid(Some(worker), WaitOptions::empty())?.map_or(0, |(_, status)| status.as_raw());
        socket.write_all(&status.to_le_bytes())?;
    }
}
