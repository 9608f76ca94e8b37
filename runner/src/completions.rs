//! `callsmith completions`: prints a shell's completion script.

use std::io::Write;

use callsmith_core::{Exit, IoContext, Result};

const EXAMPLES: &str = "Examples:
  callsmith completions bash > ~/.local/share/bash-completion/completions/callsmith
  callsmith completions fish > ~/.config/fish/completions/callsmith.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args, mut program: clap::Command) -> Result<Exit> {
    // The generator panics on a failed write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "callsmith", &mut script);
    (std::io::stdout().write_all(&script)).or_tool("write", "stdout")?;
    Ok(Exit::Success)
}
