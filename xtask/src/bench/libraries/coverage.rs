//! Measures what a corpus covers, by replaying it under llvm-cov.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::bench::{Bench, callsmith, fresh_folder, measure, peers};
use crate::setup::Clang;
use crate::shell;

#[derive(Clone, Copy, Deserialize)]
pub struct Count {
    pub covered: f64,
    #[serde(alias = "count")]
    pub total: f64,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Coverage {
    pub lines: Count,
    pub branches: Count,
}

/// Of the `callsmith fuzz` campaign that ran in `folder`.
pub fn of_campaign(bench: &Bench, folder: &Path) -> Result<Coverage> {
    let mut command = callsmith::command(bench, "cov")?;
    command.args(["--out", "callsmith-out"]);
    Ok(callsmith::run_for_json(&mut command, folder, &[0])?.0)
}

/// A driver that is built to count what it runs.
pub struct Replayer<'a> {
    clang: &'a Clang,
    program: PathBuf,
}

impl<'a> Replayer<'a> {
    pub fn build(clang: &'a Clang, arguments: &[OsString], folder: &Path) -> Result<Self> {
        let program = folder.join("replayer");
        let mut compiler = Command::new(&clang.program);
        compiler.args(["-fprofile-instr-generate", "-fcoverage-mapping"]);
        peers::compile(&mut compiler, arguments, &program)?;
        Ok(Self { clang, program })
    }

    pub fn measure(&self, corpus: &Path) -> Result<Coverage> {
        let scratch = fresh_folder("replay")?;
        let (raw, merged) = (scratch.join("raw.profraw"), scratch.join("merged.profdata"));
        let mut replay = peers::confined(&self.program, &scratch)?;
        replay
            .env("LLVM_PROFILE_FILE", &raw)
            .arg("-runs=0")
            .arg(corpus);
        measure::run(&mut replay, &scratch)?.expect_exit(&[0])?;

        let mut merge = Command::new(self.clang.tool("llvm-profdata"));
        shell::capture(merge.arg("merge").arg(raw).arg("-o").arg(&merged))?;
        let mut export = Command::new(self.clang.tool("llvm-cov"));
        export.args(["export", "-summary-only"]);
        export.arg("-ignore-filename-regex=xtask/bench/drivers/");
        export.arg("-instr-profile").arg(merged).arg(&self.program);
        let summary: Value = serde_json::from_str(&shell::capture(&mut export)?)?;
        Coverage::deserialize(&summary["data"][0]["totals"]).context("llvm-cov gave no totals")
    }
}
