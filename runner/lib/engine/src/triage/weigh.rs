//! Weighs the choices that a minimal faulting program makes. The model lists those on which no
//! strong fact speaks, and an experiment shows whether the fault needs each.

use callsmith_api::contract::{Constraint, Reason};
use callsmith_core::Result;
use callsmith_core::fault::Kind;
use callsmith_model::{Assumption, Choice, Strictness, Trace, analyse};
use callsmith_program::Program;

use super::doubt::{Chosen, Doubt};
use super::explain::{OF_ARGUMENTS, first_explanation, is_allowed, valid_calls, violation};
use super::{buffers, cost, leaks, numbers, state, values};
use crate::discovery::Question;
use crate::experiment::{CrashingProgram, Dependence, Effect, Experiment, Symptom};
use crate::learn::bounds::weigh_overrun;
use crate::learn::unlink::spell_out;
use crate::verdict::Verdict;

/// A new value may itself be refused, so several are tried.
pub const ATTEMPTS: usize = 4;
/// How many times a program may be swapped for a plainer one that has the same fault.
const MOST_SWAPS: usize = 6;

/// A minimal program with a fault.
pub struct Inquiry<'i> {
    pub program: &'i Program,
    pub symptom: Symptom,
    /// Unless the fault lets the program run on.
    pub crashing: Option<&'i CrashingProgram>,
    pub trace: Trace,
    /// Other data on which the same choices pass, if there is any.
    pub data: Option<Dependence>,
}

/// What came of doubting one choice.
pub enum Weight {
    /// The fault does not need it, or any caller may make it.
    None,
    /// This program has the fault without it.
    Plainer(Program),
    Needed(Box<Verdict>),
}

impl From<Verdict> for Weight {
    fn from(verdict: Verdict) -> Self {
        Self::Needed(Box::new(verdict))
    }
}

/// `program` may be swapped for one that makes fewer doubtful choices.
pub fn weigh(
    experiment: &mut Experiment<'_, '_>,
    program: &mut Program,
    symptom: Symptom,
    mut crashing: Option<CrashingProgram>,
) -> Result<Verdict> {
    let mut swaps = 0;
    loop {
        spell_out(experiment.api, program);
        let (_, trace) = experiment.trace(program)?;
        if let Some(verdict) = violation(experiment, program, &trace) {
            return Ok(verdict);
        }
        let assumptions =
            analyse(experiment.model(), program, &trace, Strictness::Firm).assumptions;
        let data = experiment.dependence(program, symptom)?;
        let inquiry = Inquiry {
            program,
            symptom,
            crashing: crashing.as_ref(),
            trace,
            data,
        };
        let mut plainer = None;
        for assumption in &assumptions {
            match inquiry.weigh(experiment, assumption)? {
                Weight::Needed(verdict) if !is_allowed(experiment, &verdict) => {
                    return Ok(*verdict);
                }
                Weight::Plainer(variant) if swaps < MOST_SWAPS => {
                    plainer = Some(variant);
                    break;
                }
                _ => {}
            }
        }
        let Some(plainer) = plainer else {
            let doubt = match symptom.kind {
                Kind::Leak => leaks::weigh(experiment, &inquiry)?,
                _ if let Some(verdict) = cost::bounded_recursion(experiment, &inquiry)? => {
                    Some(verdict)
                }
                _ => state::weigh(experiment, &inquiry)?,
            };
            let doubt = doubt.filter(|verdict| !is_allowed(experiment, verdict));
            return Ok(doubt.unwrap_or_else(|| inquiry.bug(experiment)));
        };
        (*program, swaps) = (plainer, swaps + 1);
        // The learners have not seen the value that took the doubtful one's place.
        if symptom.kind != Kind::Timeout
            && let Some(crashing) = &mut crashing
            && let Some(plainer) = CrashingProgram::new(program, experiment.run(program)?)
        {
            *crashing = plainer;
            let learners = [&OF_ARGUMENTS[..], &[weigh_overrun]].concat();
            if let Some(verdict) = first_explanation(experiment, crashing, &learners)? {
                return Ok(verdict);
            }
        }
    }
}

impl Inquiry<'_> {
    pub fn kind(&self) -> Kind {
        self.symptom.kind
    }

    pub fn is_last(&self, position: usize) -> bool {
        position + 1 == self.program.calls.len()
    }

    pub fn is_at_argument(&self) -> bool {
        self.crashing.is_some_and(CrashingProgram::is_at_argument)
    }

    pub fn is_about_lifetime(&self) -> bool {
        matches!(
            self.kind(),
            Kind::UseAfterFree | Kind::DoubleFree | Kind::InvalidFree
        )
    }

    /// Whether a pointer goes wrong, whatever the data.
    fn is_astray(&self) -> bool {
        self.kind().is_memory_fault() && self.data.is_none()
    }

    fn bug(&self, experiment: &Experiment<'_, '_>) -> Verdict {
        let place = match self.data.as_ref().map(|data| &data.buffer) {
            None => return valid_calls(),
            Some(callsmith_model::buffer::Buffer::World(_)) => "the input".to_owned(),
            Some(callsmith_model::buffer::Buffer::Argument { position, path }) => {
                experiment.name(&self.program.calls[*position], path)
            }
        };
        Verdict::bug(
            Reason::Data,
            format!("The same calls pass with other data in {place}."),
        )
    }

    fn weigh(
        &self,
        experiment: &mut Experiment<'_, '_>,
        assumption: &Assumption,
    ) -> Result<Weight> {
        let (position, call) = (
            assumption.position,
            &*self.program.calls[assumption.position],
        );
        let function = &experiment.api[call.function].name;
        let Some(path) = &assumption.path else {
            return match assumption.choice {
                Choice::Caveat(words) => {
                    let question = Question::of_call(
                        format!("May `{function}` be called at all?"),
                        call.function,
                    );
                    let evidence =
                        format!("The header's comment on `{function}` says \"{words}\".");
                    Ok(Verdict::suspect(Reason::Caveat, evidence, question).into())
                }
                _ => values::variadic(experiment, self, position),
            };
        };
        let chosen = Chosen {
            position,
            call,
            path,
        };
        match assumption.choice {
            Choice::SameObjectAs(other) => self.sharing(experiment, chosen, other, true),
            Choice::UnrelatedTo(other) => self.sharing(experiment, chosen, other, false),
            Choice::AfterFailure(earlier) => {
                Ok(self.after_failure(experiment, chosen, earlier).into())
            }
            Choice::PooledAfter(earlier) if self.data.is_none() && self.kind() != Kind::Leak => {
                let evidence = "is no heap block of its own, so the heap cannot show whether its life has ended";
                Ok(self
                    .after(experiment, chosen, earlier, Reason::Lifetime, evidence)
                    .into())
            }
            Choice::MovedBy(earlier) if self.is_about_lifetime() && self.data.is_none() => {
                let evidence = "may no longer own the blocks that it points to";
                Ok(self
                    .after(experiment, chosen, earlier, Reason::Lifetime, evidence)
                    .into())
            }
            Choice::CursorAfter(earlier) if self.is_astray() => {
                let evidence = "may point to a part of that call's object which is gone";
                Ok(self
                    .after(experiment, chosen, earlier, Reason::Lifetime, evidence)
                    .into())
            }
            Choice::CursorBeside(other) if self.is_astray() => {
                let doubt = Doubt(
                    Reason::Sharing,
                    "was filled in from another object than the call's",
                    "be any object of its type, and not one that belongs to the other",
                );
                Ok(doubt
                    .verdict(experiment, chosen, Constraint::PartOf(other))
                    .into())
            }
            Choice::Overwrite if self.kind() == Kind::Leak => {
                buffers::overwritten(experiment, self, chosen)
            }
            Choice::MadeUpStruct => self.made_up(experiment, chosen),
            Choice::Edit => self.edit(experiment, chosen),
            Choice::StaticObject => self.static_object(experiment, chosen),
            Choice::PastEnd => {
                let evidence = format!(
                    "The program itself reads {} from an array that is empty.",
                    experiment.name(call, path)
                );
                Ok(Verdict::misuse(Reason::Extent, evidence).into())
            }
            Choice::SharedBuffer => buffers::shared_buffer(experiment, self, chosen),
            Choice::ReturnedBuffer => buffers::returned_buffer(experiment, self, chosen),
            Choice::UnsizedBytes => buffers::unsized_bytes(experiment, self, chosen),
            Choice::UnmeasuredInput => buffers::unmeasured_input(experiment, self, chosen),
            Choice::Callback => values::callback(experiment, self, chosen),
            Choice::Null => values::null(experiment, self, chosen),
            Choice::Number => numbers::weigh(experiment, self, chosen),
            Choice::PassedOn => numbers::passed_on(experiment, self, chosen),
            Choice::PooledAfter(_)
            | Choice::MovedBy(_)
            | Choice::CursorAfter(_)
            | Choice::CursorBeside(_)
            | Choice::Overwrite
            | Choice::Caveat(_)
            | Choice::Variadic => Ok(Weight::None),
        }
    }

    /// The first of a few variants that has the fault too, and whether any passes.
    pub fn try_variants(
        &self,
        experiment: &mut Experiment<'_, '_>,
        mut make: impl FnMut(&mut Experiment<'_, '_>) -> Option<Program>,
    ) -> Result<(Option<Program>, bool)> {
        let mut passes = false;
        for _ in 0..ATTEMPTS {
            let Some(variant) = make(experiment) else {
                break;
            };
            match experiment.effect(&variant, self.symptom)?.0 {
                Effect::Recurs => return Ok((Some(variant), passes)),
                effect => passes |= effect == Effect::Passes,
            }
        }
        Ok((None, passes))
    }
}
