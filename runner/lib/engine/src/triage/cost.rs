//! Tells an endless loop or recursion from one that ends, and only costs more than was allowed.

use callsmith_api::contract::Reason;
use callsmith_core::fault::Kind;
use callsmith_model::buffer;
use callsmith_program::Program;

use super::explain::is_allowed;
use super::weigh::Inquiry;
use crate::discovery::Question;
use crate::executor::Build;
use crate::experiment::Experiment;
use crate::learn::Explanation;
use crate::repair;
use crate::verdict::Verdict;

/// A shorter input that takes too long is a bug, even if the call would end.
const LONG_INPUT: usize = 4096;
/// Each byte of this many would have to take only 8 of the stack.
const LONGEST_INPUT: usize = 1 << 20;

fn costly(
    experiment: &Experiment<'_, '_>,
    program: &Program,
    demand: &str,
    finding: &str,
) -> Option<Verdict> {
    let function = program.calls.last()?.function;
    let name = &experiment.api[function].name;
    let question = Question::of_call(format!("Must `{name}` {demand}?"), function);
    let verdict = Verdict::suspect(Reason::Cost, format!("`{name}` {finding}."), question);
    (!is_allowed(experiment, &verdict)).then_some(verdict)
}

/// `program` hangs, and a smaller form of it is slow but ends.
pub fn slow(experiment: &Experiment<'_, '_>, program: &Program) -> Option<Verdict> {
    let inputs = buffer::data(experiment.model(), program);
    let length: usize = inputs
        .iter()
        .filter_map(|it| it.bytes(program))
        .map(<[u8]>::len)
        .sum();
    let finding = format!("runs out of time on {length} bytes, and is slow but ends on fewer");
    costly(
        experiment,
        program,
        "be quick on any input, however long",
        &finding,
    )
    .filter(|_| experiment.weighs_choices() && length > LONG_INPUT)
}

/// The sanitized build's frames are many times as large, so a recursion with a bound may overflow
/// there alone. One without a bound overflows the fast build's stack too, given more of its input.
pub fn bounded_recursion(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
) -> Explanation {
    let is_in_doubt = inquiry.kind() == Kind::StackOverflow && experiment.build == Build::Sanitized;
    let Some(data) = inquiry.data.as_ref().filter(|_| is_in_doubt) else {
        return Ok(None);
    };
    let (mut longer, patience) = (
        inquiry.program.clone(),
        experiment.generator.policy.patience,
    );
    let fast = &mut experiment.on(Build::Fast);
    fast.time_limit = patience;
    let bytes = data.buffer.bytes(inquiry.program).unwrap_or_default();
    // Nesting opens in the first half of an input.
    let (start, end) = (bytes.len() / 8, bytes.len() / 2);
    let most = LONGEST_INPUT.saturating_sub(bytes.len()) / (end - start).max(1);
    for repeats in [1, most.max(1)] {
        let contents = [
            &bytes[..start],
            &bytes[start..end].repeat(repeats),
            &bytes[end..],
        ];
        data.buffer.set_bytes(&mut longer, &contents.concat());
        longer = repair::refilled(fast.generator, &longer, &data.buffer);
        if fast.recurs(&longer, inquiry.symptom)? {
            return Ok(None);
        }
    }
    let finding = "exhausts the stack only under the sanitizers, even with more of its input";
    Ok(costly(
        experiment,
        inquiry.program,
        "fit the stack in a build with large frames",
        finding,
    ))
}
