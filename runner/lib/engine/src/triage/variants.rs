//! Weighs the variant of each object: one C type may have several, which its constructors make.

use callsmith_api::contract::{Constraint, Reason};
use callsmith_api::model::{Api, FunctionId};
use callsmith_model::buffer::Buffer;
use callsmith_model::path::ArgPath;
use callsmith_model::{Need, Strictness, links};
use callsmith_program::{Call, Value};

use super::doubt::{Chosen, Doubt};
use super::state::ATTEMPTS;
use super::weigh::Inquiry;
use crate::edit::with_new_object;
use crate::experiment::{Dependence, Effect, Experiment};
use crate::learn::Explanation;

/// A constructor that is given data may make any variant.
fn makes_one_variant(api: &Api, constructor: FunctionId) -> bool {
    let mut params = api[constructor].signature.params.iter();
    params.all(|param| api.target(param.ty).is_none())
}

/// Data may decide which variant a call makes, and the caller is then to look before using it. The
/// sign of that is that the later calls fault on many of the variants that other constructors make.
pub fn variant_from_data(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    data: &Dependence,
) -> Explanation {
    let (api, program) = (experiment.api, inquiry.program);
    let &Buffer::Argument { position, .. } = &data.buffer else {
        return Ok(None);
    };
    let maker = &program.calls[position];
    let first_use = program
        .calls
        .iter()
        .enumerate()
        .find_map(|(position, call)| {
            let (argument, _) =
                (experiment.model().objects(call)).find(|(_, link)| link.call == maker.id)?;
            Some((position, &**call, ArgPath::of(api, call, argument)))
        });
    let Some((position, call, path)) = first_use else {
        return Ok(None);
    };
    let model = experiment.model();
    let producers = model
        .producers
        .suiting(model.resource_at(call.function, &path));
    let constructors =
        (producers.iter().filter(|it| it.made && it.hops.is_empty())).map(|it| it.function);
    let constructors: Vec<_> = constructors
        .filter(|&it| makes_one_variant(api, it))
        .collect();
    let (mut faulted, mut passed) = (0, 0);
    for &constructor in constructors
        .iter()
        .step_by(constructors.len() / ATTEMPTS + 1)
    {
        let new = experiment
            .generator
            .with_strictness(Strictness::Relaxed, |generator| {
                with_new_object(
                    generator,
                    program,
                    (position, &path),
                    Need::ResultOf(constructor),
                )
            });
        if let Some((variant, _)) = new {
            let (effect, trial) = experiment.effect(&variant, inquiry.symptom)?;
            let crashed = trial.outcome.crash().map(|crash| usize::from(crash.call));
            faulted +=
                usize::from(effect == Effect::Recurs || crashed >= variant.position(call.id));
            passed += usize::from(effect == Effect::Passes);
        }
    }
    let from = &api[maker.function].name;
    let finding = format!(
        "comes from `{from}`, and the calls fault on many objects that other functions make too"
    );
    let doubt = Doubt(
        Reason::Variant,
        &finding,
        &format!("be whichever variant of its type `{from}` gives"),
    );
    let chosen = Chosen {
        position,
        call,
        path: &path,
    };
    Ok((2 * faulted > passed)
        .then(|| doubt.verdict(experiment, chosen, Constraint::NotFrom(maker.function))))
}

/// The call faults on what one constructor makes, whatever that is given, and passes on what
/// another makes.
pub fn wrong_variant(
    experiment: &mut Experiment<'_, '_>,
    inquiry: &Inquiry<'_>,
    call: &Call,
) -> Explanation {
    let (api, program, position) = (
        experiment.api,
        inquiry.program,
        inquiry.program.calls.len() - 1,
    );
    for (argument, link) in experiment.model().objects(call).collect::<Vec<_>>() {
        let path = ArgPath::of(api, call, argument);
        let Some(wrong) = links::supplier(&program.calls, link).map(|supplier| supplier.function)
        else {
            continue;
        };
        let mut passing: Vec<FunctionId> = Vec::new();
        for _ in 0..ATTEMPTS {
            if let Some((variant, other)) =
                with_new_object(experiment.generator, program, (position, &path), Need::Made)
                && experiment.effect(&variant, inquiry.symptom)?.0 == Effect::Passes
            {
                passing.extend(
                    links::supplier(&variant.calls, &other).map(|supplier| supplier.function),
                );
            }
        }
        let Some(&right) = passing.iter().find(|&&right| right != wrong) else {
            continue;
        };
        let (from, other) = (&api[wrong].name, &api[right].name);
        let (chosen, constraint) = (
            Chosen {
                position,
                call,
                path: &path,
            },
            Constraint::NotFrom(wrong),
        );
        let finding =
            format!("comes from `{from}`, and the fault goes with an object from `{other}`");
        let doubt = Doubt(
            Reason::Variant,
            &finding,
            &format!("be any variant of its type, such as one from `{from}`"),
        );
        let makes_any = passing.contains(&wrong) || !makes_one_variant(api, wrong);
        let refuses_it = |function: FunctionId| {
            function != call.function
                && experiment
                    .facts()
                    .of(function)
                    .rules
                    .iter()
                    .any(|rule| rule.constraint == constraint)
        };
        let is_asserted = inquiry
            .crashing
            .is_some_and(|crashing| crashing.crash.asserted);
        let is_known = matches!(path.get(&call.args), Some(Value::Link(_)))
            && (is_asserted || api.function_ids().any(refuses_it));
        return Ok(Some(match (makes_any, is_known) {
            (true, _) => doubt.verdict(experiment, chosen, constraint),
            (false, false) => doubt.steering(experiment, chosen, constraint),
            // The library's own `assert`, or another function that refuses the same, bears it out.
            (false, true) => {
                let evidence = format!("{} {finding}.", experiment.name(call, &path));
                experiment.teach(call, &path, constraint, evidence)
            }
        }));
    }
    Ok(None)
}
