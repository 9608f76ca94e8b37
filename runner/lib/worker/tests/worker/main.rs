//! Runs C code in real workers, with no campaign around them.

mod file_sequences;
mod files;
mod leaks;
mod limits;
mod recovery;
mod resets;
mod time;

use std::time::Duration;

use callsmith_core::build::{Builder, Unit};
use callsmith_core::fault::Kind;
use callsmith_core::sandbox::Policy;
use callsmith_core::toolchain::Toolchain;
use callsmith_worker::{Batch, End, Flavor, Image, Mode, Op, Options, Outcome, Worker};
use tempfile::TempDir;

/// As in the program: the worker's own memory must not come from the library's `malloc`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A worker is this program, started again. So this runs before the test harness's `main`.
#[used]
#[unsafe(link_section = ".init_array")]
static SERVE: extern "C" fn() = {
    extern "C" fn serve() {
        callsmith_worker::serve_if_asked();
    }
    serve
};

const FLAVORS: [Flavor; 2] = [Flavor::Fast, Flavor::Sanitized];
const HEADERS: &str = "assert dirent errno fcntl glob locale poll regex search pthread semaphore signal stdio stdlib wchar string \
    sys/epoll sys/mman sys/random sys/select sys/stat sys/time threads time unistd";

fn includes() -> String {
    let lines = (HEADERS.split_whitespace()).map(|name| format!("#include <{name}.h>\n"));
    format!("#define _GNU_SOURCE\n{}", lines.collect::<String>())
}

/// The objects are kept between runs, like cargo's own.
fn builder() -> Builder {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/worker");
    Builder::new(std::path::PathBuf::from(cache), Toolchain::find().unwrap())
}

/// A worker for a library that has a function for each of some bodies.
struct Library {
    worker: Worker,
    bodies: Vec<String>,
    mode: Mode,
    _scratch: TempDir,
}

impl Library {
    fn new(flavor: Flavor, shared: &str, bodies: &[&str]) -> Self {
        Self::with_options(flavor, shared, bodies, |_| ())
    }

    /// As `grade` runs test code.
    fn graded(shared: &str, bodies: &[&str]) -> Self {
        Self::with_options(Flavor::Sanitized, shared, bodies, |options| {
            options.probes = true
        })
    }

    fn with_options(
        flavor: Flavor,
        shared: &str,
        bodies: &[&str],
        adjust: impl FnOnce(&mut Options),
    ) -> Self {
        let (mut source, mut table) = (format!("{}{shared}\n", includes()), String::new());
        for (index, body) in bodies.iter().enumerate() {
            source += &format!("void body_{index}(void) {{ {body} }}\n");
            table += &format!("body_{index}, ");
        }
        source += &format!("void *const callsmith_calls[] = {{{table}}};\n");
        source += &format!("void *const callsmith_functions[] = {{{table}}};\n");
        let builder = builder();
        let flags = flavor.compile_flags().into_iter().chain(["-w"]);
        let unit = Unit::new(builder.generated("library.c", source).unwrap(), flags);
        let image = Image::link(&builder, flavor, &[&builder.compile(&unit).unwrap()], &[]);
        let scratch = TempDir::new().unwrap();
        let mut options = Options {
            capture_output: true,
            ..Options::new(Policy::new(scratch.path()))
        };
        adjust(&mut options);
        Self {
            worker: Worker::start(&image.unwrap(), options).unwrap(),
            bodies: bodies.iter().map(|&body| body.to_owned()).collect(),
            mode: Mode {
                leaks: true,
                ..Mode::plain(Duration::from_secs(10))
            },
            _scratch: scratch,
        }
    }

    /// Runs a program of `steps` and then one call.
    fn run_after(&mut self, steps: impl FnOnce(&mut Batch), function: usize) -> Outcome {
        let (mut batch, mut outcomes) = (Batch::default(), Vec::new());
        steps(&mut batch);
        batch.push(Op::Call {
            function: function as u32,
            frame: 0,
            position: 0,
        });
        assert!(batch.finish());
        self.worker.run(&batch, self.mode, &mut outcomes).unwrap();
        outcomes.pop().unwrap()
    }

    fn run(&mut self, function: usize) -> Outcome {
        self.run_after(|_| (), function)
    }

    fn output(&mut self) -> String {
        String::from_utf8_lossy(&self.worker.take_output(1 << 20).concat()).into_owned()
    }

    /// Asserts that a function returns without any fault, and gives what it printed.
    #[track_caller]
    fn passes(&mut self, function: usize) -> String {
        let outcome = self.run(function);
        let (faults, output) = (self.worker.faults(&outcome), self.output());
        assert!(
            matches!(outcome.end, End::Returned) && faults.is_empty(),
            "{}\n{:?}\n{faults:?}\n{output}",
            self.bodies[function],
            outcome.end,
        );
        output
    }
}

/// Asserts that each function ends in a crash of this kind.
#[track_caller]
fn all_crash(library: &mut Library, kind: Kind) {
    for function in 0..library.bodies.len() {
        let end = library.run(function).end;
        let is_it = matches!(&end, End::Crashed(crash) if crash.kind == kind);
        assert!(is_it, "{}\n{end:?}", library.bodies[function]);
    }
}

/// Asserts that each body passes, and again after all the others have run, in either build.
#[track_caller]
fn all_pass(shared: &str, bodies: &[&str]) {
    for flavor in FLAVORS {
        let mut library = Library::new(flavor, shared, bodies);
        for function in (0..bodies.len()).chain(0..bodies.len()) {
            library.passes(function);
        }
    }
}
