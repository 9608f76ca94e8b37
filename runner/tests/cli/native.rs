//! Builds reproducers as a user would, with nothing of callsmith's, and runs them confined.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use callsmith_core::process::{self, Limits, Outcome};
use callsmith_core::sandbox::{Policy, Processes};
use callsmith_core::toolchain::Toolchain;

use crate::support::Answer;

static TOOLCHAIN: LazyLock<Toolchain> = LazyLock::new(|| Toolchain::find().unwrap());
static RUNTIME: LazyLock<PathBuf> = LazyLock::new(|| TOOLCHAIN.asan_runtime().unwrap());

/// LeakSanitizer and the symboliser need other processes, which the sandbox refuses.
const ASAN_OPTIONS: &str = "detect_leaks=0:symbolize=0";

/// Runs clang in `folder`, with ASan.
#[track_caller]
pub fn clang(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) {
    let mut command = Command::new(&TOOLCHAIN.clang);
    command.current_dir(folder).arg("-fsanitize=address");
    Answer::of(command.args(arguments)).exits(0);
}

/// Builds `a.out`. The sanitizers' shared runtime links many times faster than the static one.
#[track_caller]
pub fn link(folder: &Path, mut arguments: Vec<PathBuf>) {
    let search = format!("-Wl,-rpath,{}", RUNTIME.parent().unwrap().display());
    arguments.extend(["-shared-libasan", &search].map(PathBuf::from));
    clang(folder, arguments);
}

/// Runs a program in an empty folder, for at most `time`.
pub fn run_confined(program: PathBuf, time: Duration) -> Outcome {
    let scratch = tempfile::tempdir().unwrap();
    let mut command = Command::new(&program);
    command.current_dir(&scratch).env_clear();
    command.env("ASAN_OPTIONS", ASAN_OPTIONS);
    let mut policy = Policy::new(scratch.path());
    policy.processes = Processes::Exec;
    policy.readable.push(RUNTIME.clone());
    policy.executable.push(program);
    policy.confine_command(&mut command).unwrap();
    let limits = Limits {
        time,
        output_bytes: 64 << 20,
    };
    process::run(&mut command, Stdio::null(), limits).unwrap()
}
