//! Measures how many elements a call needs in one of the program's arrays.

use callsmith_core::Result;
use callsmith_model::links;
use callsmith_model::path::{self, ArgPath, PathStep};
use callsmith_program::{Origin, Program, Value, typing};

use crate::edit::{Fill, resize};
use crate::executor::Trial;
use crate::experiment::{CrashingProgram, Experiment};

/// An array that overflows at this many bytes has no length that would do.
const MOST_BYTES: usize = 1 << 19;
const MOST_ROUNDS: usize = 48;

/// One of a program's arrays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub position: usize,
    pub path: ArgPath,
}

impl Array {
    /// The array beside which `trial` faulted, and whether the fault lies past its end.
    pub fn at_fault(
        experiment: &Experiment<'_, '_>,
        program: &Program,
        trial: &Trial,
    ) -> Option<(Self, bool)> {
        let crash = trial
            .outcome
            .crash()
            .filter(|crash| crash.kind.is_buffer_overflow())?;
        let block = crash.block?;
        let ordinal =
            trial.layout.objects.iter().position(|&(address, size)| {
                (address, size as u64) == (block.address, block.size)
            })?;
        let parts = program
            .calls
            .iter()
            .enumerate()
            .flat_map(|(position, call)| {
                path::all(experiment.api, call)
                    .into_iter()
                    .map(move |part| (position, part))
            });
        let (position, (mut path, value)) = parts
            .filter(|(_, (_, value))| matches!(value, Value::Object(_)))
            .nth(ordinal)?;
        if let (Value::Object(object), [lone @ Value::List(fields)]) = (value, path::parts(value))
            && typing::flexible_element(experiment.api, object.element).is_some()
        {
            path = path
                .part(experiment.api, value, 0)
                .part(experiment.api, lone, fields.len() - 1);
        }
        Some((Self { position, path }, crash.address >= block.address))
    }

    pub fn value<'p>(&self, program: &'p Program) -> &'p Value {
        self.path
            .get(&program.calls[self.position].args)
            .unwrap_or(&Value::Zero)
    }

    pub fn count(&self, experiment: &Experiment<'_, '_>, program: &Program) -> usize {
        self.path
            .count(experiment.api, self.value(program))
            .unwrap_or(0)
    }

    pub fn resized(
        &self,
        experiment: &Experiment<'_, '_>,
        program: &Program,
        count: usize,
    ) -> Program {
        let mut variant = program.clone();
        if let Some(value) = self.path.get_mut(&mut variant.call_mut(self.position).args) {
            resize(experiment.api, &self.path, value, count, Fill::Repeat);
        }
        variant
    }

    /// `program` with this array much longer, unless it can grow no further.
    fn grown(&self, experiment: &Experiment<'_, '_>, program: &Program) -> Option<Program> {
        let element = self.path.element(experiment.api, self.value(program))?;
        let count = self.count(experiment, program);
        let variant = self.resized(
            experiment,
            program,
            (count * 6 + 16).min(MOST_BYTES / experiment.api[element].size.max(1)),
        );
        (self.count(experiment, &variant) > count).then_some(variant)
    }

    /// Whether the call runs past this array. Any other that it runs past first is made longer.
    pub fn overflows(
        &self,
        experiment: &mut Experiment<'_, '_>,
        program: &mut Program,
    ) -> Result<bool> {
        for _ in 0..MOST_ROUNDS {
            let trial = experiment.run(program)?;
            match Self::at_fault(experiment, program, &trial) {
                Some((array, true)) if array == *self => return Ok(true),
                Some((other, true)) if let Some(variant) = other.grown(experiment, program) => {
                    *program = variant
                }
                _ => break,
            }
        }
        Ok(false)
    }

    /// The least count, above `short`, at which the call stays within this array. The other
    /// arrays of `program` are left long enough.
    pub fn need(
        &self,
        experiment: &mut Experiment<'_, '_>,
        program: &mut Program,
        mut short: usize,
    ) -> Result<Option<usize>> {
        let mut long = program.clone();
        while self.overflows(experiment, &mut long)? {
            short = self.count(experiment, &long);
            let Some(longer) = self.grown(experiment, &long) else {
                return Ok(None);
            };
            long = longer;
        }
        let mut enough = self.count(experiment, &long);
        while short + 1 < enough {
            let middle = short.midpoint(enough);
            if self.overflows(experiment, &mut self.resized(experiment, &long, middle))? {
                short = middle;
            } else {
                enough = middle;
            }
        }
        *program = self.resized(experiment, &long, enough);
        Ok(Some(enough))
    }

    /// Whether the call that faults was handed this array, which an earlier call had first, or a
    /// result that may point into it. What it needs then says nothing of that call.
    pub fn is_passed_on(
        &self,
        experiment: &Experiment<'_, '_>,
        crashing: &CrashingProgram,
    ) -> bool {
        let (calls, own) = (&crashing.program.calls, self.value(&crashing.program));
        let (api, call) = (experiment.api, crashing.call());
        let is_it = |(index, value): (usize, &Value)| match value {
            Value::Link(link) if link.origin == Origin::Result => {
                let target = api.target(call.argument_type(api, index));
                self.position < crashing.position() && target.is_some_and(|it| api.is_plain(it))
            }
            Value::Link(_) => links::shared(calls, value).is_some_and(|it| std::ptr::eq(it, own)),
            _ => false,
        };
        experiment.weighs_choices()
            && self.path.steps.is_empty()
            && experiment
                .api
                .target(self.path.ty)
                .is_some_and(|element| experiment.api.fields(element).is_empty())
            && call.args.iter().enumerate().any(is_it)
    }

    /// Whether `other` lies in this array's own elements, which makes it data.
    pub fn holds(&self, other: &ArgPath) -> bool {
        other.is_within(&self.path)
            && matches!(other.steps[self.path.steps.len()..], [PathStep::Item(_)])
    }
}
