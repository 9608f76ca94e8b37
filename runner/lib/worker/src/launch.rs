//! Starts the clean parent from which workers are forked: this program again, in its other role.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use callsmith_core::fault::{ASAN_OPTIONS, UBSAN_OPTIONS};
use callsmith_core::process::Watch;
use callsmith_core::{Error, Result, sandbox};
use rustix::fs::{MemfdFlags, OFlags, SealFlags, fcntl_add_seals, fcntl_setfl, memfd_create};
use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};

use crate::handle::{Options, read_range};
use crate::image::Image;
use crate::shared::{Greeting, MOST_EDGES, Seen, Shared, descriptor};

/// The first argument that makes this program a worker's parent.
pub const ROLE: &str = "--as-worker";

/// The worker handles signals itself, and bounds memory in its tracked heap. Filling new blocks
/// makes reads of uninitialised memory alike in both builds.
const WORKER_ASAN_OPTIONS: &str = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:\
    quarantine_size_mb=8:max_malloc_fill_size=1048576:allocator_may_return_null=1:\
    detect_odr_violation=0:alloc_dealloc_mismatch=0:detect_stack_use_after_return=0:malloc_context_size=12";

/// Too slow for a campaign, but beginners do return pointers to their local variables. Once the
/// room for such frames is full, each call searches all of it, so it is kept small.
const PROBED_ASAN_OPTIONS: &str = ":detect_stack_use_after_return=1:max_uar_stack_size_log=16";

/// The time that a library's constructors may take.
const LOAD_TIME: Duration = Duration::from_secs(20);
/// Where a container keeps addresses random and `vm.mmap_rnd_bits` is 32, about one start in four
/// of an ASan older than 17 finds the program where it wants its heap, and crashes.
const ATTEMPTS: u32 = 12;
const MOST_SHOWN_BYTES: u64 = 4 << 10;
/// The usual limit on a program's stack, and the most that an instrumented one may grow to.
pub const PLAIN_STACK: u64 = 8 << 20;
pub const LARGEST_STACK: u64 = 512 << 20;

pub struct Parent {
    pub process: Child,
    /// Ends the whole process group if the runner is killed.
    watch: Option<Watch>,
    pub socket: UnixStream,
    pub go: PipeWriter,
    pub done: PipeReader,
    pub memory: File,
    pub seen: File,
    pub log: File,
    /// What is printed on stdout, and on stderr.
    pub output: [Option<File>; 2],
    pub edges: usize,
    pub undefined: Vec<u32>,
}

impl Parent {
    pub fn launch(image: &Image, options: &Options) -> Result<Self> {
        let failed = |cause: io::Error| Error::tool(format!("cannot start a worker: {cause}"));
        let mut attempts = 1..;
        let (mut parent, greeting) = loop {
            let mut parent = Self::spawn(image, options).map_err(failed)?;
            match parent.greeting() {
                Ok(greeting) => break (parent, greeting),
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    break (parent, Err("a constructor did not return".to_owned()));
                }
                Err(_) if attempts.next() < Some(ATTEMPTS) => {}
                Err(_) => {
                    let message = format!("a worker ended as it started{}", parent.logged());
                    return Err(Error::tool(message).with_hint(
                        "the sanitizers need `ulimit -v unlimited`, and vm.overcommit_memory other than 2",
                    ));
                }
            }
        };
        let (edges, undefined) = greeting.map_err(|cause| {
            Error::input(format!(
                "the library does not load: {cause}{}",
                parent.logged()
            ))
        })?;
        parent.edges = (edges as usize).min(MOST_EDGES);
        parent.undefined = undefined;
        Ok(parent)
    }

    fn spawn(image: &Image, options: &Options) -> io::Result<Self> {
        let watch = Watch::reserve();
        let mut options = options.clone();
        options.policy.scratch = std::path::absolute(&options.policy.scratch)?;
        options.policy.readable.push(image.path.clone());
        let stack_bytes = if options.probes {
            LARGEST_STACK
        } else {
            PLAIN_STACK
        };
        options.policy.limits.stack_bytes = Some(stack_bytes);
        let ceiling = getrlimit(Resource::Stack).maximum;
        let stack_limit = Rlimit {
            current: Some(stack_bytes.min(ceiling.unwrap_or(u64::MAX))),
            maximum: ceiling,
        };

        let (memory, seen) = (of_fixed_size::<Shared>()?, of_fixed_size::<Seen>()?);
        // A mapping of a file that was opened for reading can never be made writable.
        let seen_read_only = File::open(format!("/proc/self/fd/{}", seen.as_raw_fd()))?;
        let log = appended_to()?;
        let captured = || options.capture_output.then(appended_to).transpose();
        let output = [captured()?, captured()?];
        let (socket, their_socket) = UnixStream::pair()?;
        let (their_go, go) = io::pipe()?;
        let (done, their_done) = io::pipe()?;
        // Copies above the targets, so that placing one cannot close another.
        let above =
            |source: &dyn std::os::fd::AsFd| fcntl_dupfd_cloexec(source, descriptor::FIRST_FREE);
        let inherited: [(OwnedFd, i32); 6] = [
            (above(&memory)?, descriptor::MEMORY),
            (above(&seen_read_only)?, descriptor::SEEN),
            (above(&their_socket)?, descriptor::PARENT),
            (above(&their_go)?, descriptor::GO),
            (above(&their_done)?, descriptor::DONE),
            (above(&log)?, descriptor::LOG),
        ];

        let mut command = Command::new("/proc/self/exe");
        command
            .arg(ROLE)
            .arg(&image.path)
            .arg(serde_json::to_string(&options)?);
        command
            .env_clear()
            .current_dir(&options.policy.scratch)
            .process_group(0);
        if let Some(runtime) = &image.sanitizer {
            let for_tests = if options.probes {
                PROBED_ASAN_OPTIONS
            } else {
                ""
            };
            command
                .env("LD_PRELOAD", runtime)
                .env("UBSAN_OPTIONS", UBSAN_OPTIONS);
            command.env(
                "ASAN_OPTIONS",
                format!("{ASAN_OPTIONS}:{WORKER_ASAN_OPTIONS}{for_tests}"),
            );
        }
        let printed = |stream: usize| {
            output[stream]
                .as_ref()
                .map_or(Ok(Stdio::null()), |file| file.try_clone().map(Stdio::from))
        };
        command
            .stdin(Stdio::null())
            .stdout(printed(0)?)
            .stderr(printed(1)?);
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(move || {
                callsmith_core::process::close_the_rest_on_exec()?;
                for (source, target) in &inherited {
                    libc::dup2(source.as_raw_fd(), *target);
                }
                // The room below the stack is set aside when the program starts.
                setrlimit(Resource::Stack, stack_limit)?;
                // Each forked worker would copy, or split, every huge page that it writes to.
                libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0);
                Ok(())
            });
        }
        sandbox::fix_addresses(&mut command);
        let process = command.spawn()?;
        watch.set(Pid::from_child(&process));
        Ok(Self {
            process,
            watch: Some(watch),
            socket,
            go,
            done,
            memory,
            seen,
            log,
            output,
            edges: 0,
            undefined: Vec::new(),
        })
    }

    /// What the sanitizers have written, as further lines of a message.
    fn logged(&self) -> String {
        let log = read_range(&self.log, 0, MOST_SHOWN_BYTES);
        format!("\n{}", String::from_utf8_lossy(&log))
            .trim_end()
            .to_owned()
    }

    fn greeting(&mut self) -> io::Result<Greeting> {
        self.socket.set_read_timeout(Some(LOAD_TIME))?;
        let mut size = [0; 4];
        self.socket.read_exact(&mut size)?;
        let mut bytes = Vec::new();
        (&self.socket)
            .take(u32::from_le_bytes(size).into())
            .read_to_end(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}

impl Drop for Parent {
    fn drop(&mut self) {
        // Killing and waiting fail only if it is gone already.
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        // Once the leader is reaped, its number may go to another group.
        self.watch = None;
        let _ = self.process.wait();
    }
}

/// A file in memory to hold a `T`. If it could be cut short, the runner's next look would be fatal.
fn of_fixed_size<T>() -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let file = File::from(memfd_create("callsmith", flags)?);
    file.set_len(size_of::<T>() as u64)?;
    fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(file)
}

/// A file in memory that the runner can empty while the worker has it open.
fn appended_to() -> io::Result<File> {
    let file = memfd_create("callsmith", MemfdFlags::CLOEXEC)?;
    fcntl_setfl(&file, OFlags::APPEND)?;
    Ok(file.into())
}
