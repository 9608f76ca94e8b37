//! Builds hand-written drivers, and runs libFuzzer and AFL++ on them, confined.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::measure::{self, Measurement};
use super::{fixture, fresh_folder};
use crate::setup::Clang;
use crate::shell;

/// The folder, inside the scratch folder, that holds the starting corpus.
const START: &str = "corpus";

#[derive(Clone, Copy)]
pub enum Peer {
    /// With AddressSanitizer.
    LibFuzzer,
    /// In persistent mode, with CmpLog.
    Afl,
}

/// A peer that is ready to fuzz one driver.
pub struct Fuzzer {
    peer: Peer,
    program: PathBuf,
}

pub struct Run {
    pub rate: f64,
    pub corpus: PathBuf,
    pub measurement: Measurement,
}

/// The compiler arguments that add a driver to a library's own.
pub fn with_driver(name: &str, library: impl IntoIterator<Item: Into<OsString>>) -> Vec<OsString> {
    let driver = fixture("drivers").join(format!("{name}.c"));
    let library = library.into_iter().map(Into::into);
    library.chain([driver.into()]).collect()
}

/// Links a driver to the compiler's own fuzzing loop.
pub fn compile(compiler: &mut Command, arguments: &[OsString], program: &Path) -> Result<()> {
    compiler.args(["-O2", "-g", "-w", "-fsanitize=fuzzer"]);
    shell::capture(compiler.args(arguments).arg("-o").arg(program)).map(drop)
}

/// A pinned command with no network, no sight of other processes, and only `scratch` to write in.
pub fn confined(program: &Path, scratch: &Path) -> Result<Command> {
    let mut command = measure::pinned("bwrap")?;
    command.args(["--unshare-all", "--die-with-parent", "--new-session"]);
    command.args(["--cap-drop", "ALL", "--ro-bind", "/", "/"]);
    command.args(["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"]);
    command.arg("--bind").arg(scratch).arg(scratch);
    command.env("TMPDIR", scratch).arg(program);
    Ok(command)
}

impl Fuzzer {
    pub fn build(peer: Peer, clang: &Clang, arguments: &[OsString], folder: &Path) -> Result<Self> {
        let program = folder.join(match peer {
            Peer::LibFuzzer => "libfuzzer",
            Peer::Afl => "afl",
        });
        match peer {
            Peer::LibFuzzer => {
                let mut compiler = Command::new(&clang.program);
                compile(compiler.arg("-fsanitize=address"), arguments, &program)?;
            }
            Peer::Afl => {
                let mut compiler = Command::new("afl-clang-fast");
                compile(&mut compiler, arguments, &program)?;
                let mut compiler = Command::new("afl-clang-fast");
                compiler.env("AFL_LLVM_CMPLOG", "1");
                compile(&mut compiler, arguments, &program.with_extension("cmplog"))?;
            }
        }
        Ok(Self { peer, program })
    }

    /// Fuzzes from an empty corpus. The next run replaces this one's files.
    pub fn run(&self, seed: u32, seconds: u32) -> Result<Run> {
        let scratch = fresh_folder("peer")?;
        let start = scratch.join(START);
        fs::create_dir(&start)?;
        let (measurement, corpus, statistics, key) = match self.peer {
            Peer::LibFuzzer => {
                let measurement = self.run_libfuzzer(&scratch, seed, seconds)?;
                let log = measurement.log.clone();
                (measurement, start, log, "stat::number_of_executed_units")
            }
            Peer::Afl => {
                let measurement = self.run_afl(&scratch, seed, seconds)?;
                let out = scratch.join("out/default");
                let statistics = out.join("fuzzer_stats");
                (measurement, out.join("queue"), statistics, "execs_done")
            }
        };
        let executions: f64 = measure::field(&shell::read(&statistics)?, key)
            .with_context(|| format!("{} does not give {key}", statistics.display()))?
            .parse()?;
        Ok(Run {
            rate: executions / measurement.seconds,
            corpus,
            measurement,
        })
    }

    fn run_libfuzzer(&self, scratch: &Path, seed: u32, seconds: u32) -> Result<Measurement> {
        let mut command = confined(&self.program, scratch)?;
        command.args([
            format!("-seed={seed}"),
            format!("-max_total_time={seconds}"),
        ]);
        command
            .args(["-print_final_stats=1", "-timeout=10"])
            .arg(START);
        let measurement = measure::run(&mut command, scratch)?;
        if !measurement.status.success() {
            let program = self.program.display();
            let seconds = measurement.seconds;
            println!("Note: {program} stopped at a finding after {seconds:.1} s on seed {seed}.\n");
        }
        Ok(measurement)
    }

    fn run_afl(&self, scratch: &Path, seed: u32, seconds: u32) -> Result<Measurement> {
        // AFL++ refuses to start from nothing.
        fs::write(scratch.join(START).join("newline"), "\n")?;
        let mut command = confined(Path::new("afl-fuzz"), scratch)?;
        let switches = [
            "AFL_NO_UI",
            "AFL_NO_AFFINITY",
            "AFL_SKIP_CPUFREQ",
            "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
        ];
        command.envs(switches.map(|switch| (switch, "1")));
        command.args(["-s", &seed.to_string(), "-V", &seconds.to_string()]);
        command.arg("-i").arg(START).args(["-o", "out"]);
        command.arg("-c").arg(self.program.with_extension("cmplog"));
        command.arg("--").arg(&self.program);
        measure::run(&mut command, scratch)?.expect_exit(&[0])
    }
}
