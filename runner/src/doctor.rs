//! `callsmith doctor`: says what is installed and what is missing. It installs nothing.

use std::io::Write;

use callsmith_core::{Exit, IoContext, Result, doctor};
use console::style;

pub const EXAMPLES: &str = "Examples:
  callsmith doctor
  CALLSMITH_CLANG=clang-19 callsmith doctor";

pub fn run() -> Result<Exit> {
    let mut exit = Exit::Success;
    for check in doctor::checks() {
        let (mark, said) = match check.outcome {
            Ok(found) => (style("ok").green(), found),
            Err(error) if check.required => {
                exit = Exit::ToolFailure;
                (style("missing").red(), error.to_string())
            }
            Err(error) => (style("optional").yellow(), error.to_string()),
        };
        let said = said.replace('\n', "; ");
        writeln!(std::io::stdout(), "{mark:8} {:17} {said}", check.name)
            .or_tool("write", "stdout")?;
    }
    Ok(exit)
}
