//! The `callsmith` program: reads the command line and hands over to a front end.

mod cli;
mod completions;
mod doctor;

use std::io::Write;
use std::process::ExitCode;

use callsmith_core::{Exit, files, text};
use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    callsmith_worker::serve_if_asked();
    callsmith_fuzz::compile_if_asked();
    files::survive_the_size_limit();
    let command = cli::Cli::parse().command;
    let exit = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| command.run())) {
        Ok(Ok(exit)) => exit,
        Ok(Err(error)) => {
            let label = console::style("error").for_stderr().red().bold();
            let _ = writeln!(
                std::io::stderr(),
                "{label}: {}",
                text::printable(&error.to_string())
            );
            error.exit()
        }
        Err(_already_printed) => Exit::ToolFailure,
    };
    exit.into()
}
