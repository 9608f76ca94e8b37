//! Checks written rules against a header and turns them into clauses.

use std::fmt::Display;
use std::path::Path;

use callsmith_core::{Error, Result};
use callsmith_rules::syntax::{self, Number, Root, Rule, Segment, TypeName, Value};
use callsmith_rules::{Statement, parse_file};

use super::misfit::{Fit, Misfit, located};
use super::names::Names;
use super::resolve::Resolver;
use super::trail::{Casts, Owner, Shape};
use super::{Clause, Order, Port};
use crate::model::{Api, FunctionId, Literal, TypeId};

/// Reads, parses and binds a rule file. The second list holds the warnings.
pub fn read_rules(api: &Api, path: &Path) -> Result<(Vec<Clause>, Vec<Error>)> {
    let text = callsmith_core::text::read(path)?;
    let file = parse_file(&text).map_err(|problem| located(path, problem))?;
    let (clauses, from_binding) = bind(api, &file.statements, path)?;
    let from_parsing = file
        .warnings
        .into_iter()
        .map(|warning| located(path, warning));
    Ok((clauses, from_parsing.chain(from_binding).collect()))
}

/// Binds the rules of the file `source`. The second list holds the warnings.
pub fn bind(api: &Api, rules: &[Statement], source: &Path) -> Result<(Vec<Clause>, Vec<Error>)> {
    Binder::new(api, &[]).bind(rules, source)
}

/// Binds many lists of rules to one API, whose names it indexes once.
pub struct Binder<'a> {
    pub(super) api: &'a Api,
    pub names: Names<'a>,
    casts: Casts<'a>,
}

impl<'a> Binder<'a> {
    /// Paths may pass through the `void *` places that `known` casts.
    pub fn new(api: &'a Api, known: &[Clause]) -> Self {
        Self {
            api,
            names: Names::new(api),
            casts: Casts::of(api, known),
        }
    }

    /// Gives the clauses in the order of their rules, and the warnings.
    pub fn bind(&self, rules: &[Statement], source: &Path) -> Result<(Vec<Clause>, Vec<Error>)> {
        let casts = self.casts_of(rules);
        let (mut clauses, mut warnings) = (Vec::new(), Vec::new());
        for statement in rules {
            let mut misfits = Vec::new();
            match self.clause(&statement.rule, &casts, &mut misfits) {
                Ok(clause) => clauses.push(clause),
                Err(misfit) if misfit.harmless => misfits.push(misfit),
                Err(misfit) => return Err(misfit.in_statement(statement, source)),
            }
            warnings.extend(
                misfits
                    .into_iter()
                    .map(|misfit| misfit.in_statement(statement, source)),
            );
        }
        Ok((clauses, warnings))
    }

    /// A cast may stand below a rule that needs it, and may itself need another.
    fn casts_of(&self, rules: &[Statement]) -> Casts<'_> {
        /// Each pass settles at least one more level of casts within casts.
        const PASSES: usize = 8;
        let mut casts = Casts::within(&self.casts);
        let firm = rules.iter().map(|statement| match &statement.rule {
            Rule::Tentative(rule) => rule,
            rule => rule,
        });
        let mut waiting: Vec<&Rule> = firm.collect();
        for _ in 0..PASSES {
            waiting.retain(|rule| match rule {
                Rule::Function {
                    value: Value::CastFrom(_),
                    ..
                }
                | Rule::Type {
                    value: Value::CastFrom(_),
                    ..
                } => {
                    let bound = self.clause(rule, &casts, &mut Vec::new());
                    bound.map(|clause| casts.note(self.api, &clause)).is_err()
                }
                _ => false,
            });
        }
        casts
    }

    fn clause(&self, rule: &Rule, casts: &Casts, warnings: &mut Vec<Misfit>) -> Fit<Clause> {
        Ok(match rule {
            Rule::Target(name) => Clause::Target(
                self.function(name)
                    .map_err(|misfit| misfit.harmless(false))?,
            ),
            Rule::Include(patterns) => Clause::Include(self.functions(patterns, warnings)),
            Rule::Exclude(patterns) => Clause::Exclude(self.functions(patterns, warnings)),
            Rule::Key(patterns) => Clause::Key(self.functions(patterns, warnings)),
            Rule::Function {
                function,
                place,
                value,
            } => {
                let function = self.function(function)?;
                let is_result = place.root == Root::Result && place.path.is_empty();
                match value {
                    Value::Borrowed if is_result => self.borrowed(function)?,
                    Value::Success(number) if is_result => self.success(function, number)?,
                    Value::Variant(name) if is_result => Clause::Variant {
                        function: self.function_with_result(&self.api[function].name)?,
                        name: name.clone(),
                    },
                    _ => Resolver::new(self, casts, Owner::Function(function))
                        .clause(place, value)?,
                }
            }
            Rule::Type { ty, path, value } => self.type_rule(ty, path, value, casts)?,
            Rule::Context {
                function,
                argument,
                first,
                order,
            } => {
                let function = self.function(function)?;
                argument
                    .map(|argument| self.parameter(function, argument))
                    .transpose()?;
                Clause::Context {
                    function,
                    argument: *argument,
                    first: self.function(first)?,
                    order: match order {
                        syntax::Order::Required => Order::Required,
                        syntax::Order::Preferred => Order::Preferred,
                        syntax::Order::Forbidden => Order::Forbidden,
                    },
                }
            }
            Rule::Alias { name, ports } => {
                let mut bound = Vec::new();
                for (function, port) in ports {
                    match self.port(function, *port) {
                        Ok(port) => bound.push(port),
                        Err(misfit) if misfit.harmless => warnings.push(misfit),
                        Err(misfit) => return Err(misfit),
                    }
                }
                Clause::Alias {
                    name: name.clone(),
                    ports: bound,
                }
            }
            Rule::Assert {
                function,
                equal,
                value,
            } => Clause::Assert {
                function: self.function_with_result(function)?,
                equal: *equal,
                value: self.number(value)?,
            },
            Rule::Allow { function, choice } => self.allow(function, choice, casts)?,
            Rule::Answer {
                allowed,
                reason,
                subjects,
            } => self.answer((*allowed, reason), subjects, warnings)?,
            Rule::Tentative(rule) => {
                Clause::Tentative(Box::new(self.clause(rule, casts, warnings)?))
            }
        })
    }

    fn type_rule(
        &self,
        name: &TypeName,
        path: &[Segment],
        value: &Value,
        casts: &Casts,
    ) -> Fit<Clause> {
        let mut shape = self.shape(name)?;
        if let (Value::InitWith(function, argument), []) = (value, path) {
            return self.init_with(name, shape, function, *argument);
        }
        let about_pointers = matches!(value, Value::Null | Value::NonNull | Value::NeedInit);
        if about_pointers && path.is_empty() && !shape.is_integer(self.api) {
            shape.pointer = true;
        }
        let place = syntax::Place {
            root: Root::Argument(0),
            path: path.to_vec(),
        };
        Resolver::new(self, casts, Owner::Type(shape)).clause(&place, value)
    }

    fn init_with(
        &self,
        name: &TypeName,
        shape: Shape,
        function: &str,
        argument: u8,
    ) -> Fit<Clause> {
        let id = self.function(function)?;
        let target = self.api.target(self.parameter(id, argument)?);
        let makes_it = |target| {
            let innermost = Shape::of(self.api, target).ty;
            target == shape.ty || innermost == shape.ty || innermost == TypeId::VOID
        };
        if !target.is_some_and(makes_it) {
            let message =
                format!("argument {argument} of `{function}` does not point to a `{name}`");
            return Err(Misfit::new(function, message).with_help(self.parameters_help(id)));
        }
        Ok(Clause::InitWith {
            ty: shape.ty,
            pointer: shape.pointer,
            function: id,
            argument,
        })
    }

    fn borrowed(&self, function: FunctionId) -> Fit<Clause> {
        let name = &self.api[function].name;
        match self.api.target(self.api[function].signature.result.ty) {
            Some(_) => Ok(Clause::Borrowed(function)),
            None => Err(Misfit::new(
                "$borrowed",
                format!("`{name}` does not return a pointer"),
            )),
        }
    }

    fn success(&self, function: FunctionId, number: &Number) -> Fit<Clause> {
        let (declared, value) = (&self.api[function], self.number(number)?);
        let result = declared.signature.result.ty;
        if self.api.is_integer(result) || value == 0 && self.api.target(result).is_some() {
            return Ok(Clause::Success { function, value });
        }
        let message = format!("`{}` does not return an integer", declared.name);
        Err(Misfit::new("$success", message))
    }

    fn port(&self, name: &str, port: syntax::Port) -> Fit<(FunctionId, Port)> {
        let (syntax::Port::Argument(argument) | syntax::Port::Behind(argument)) = port else {
            return Ok((self.function_with_result(name)?, Port::Result));
        };
        let function = self.function(name)?;
        let ty = self.parameter(function, argument)?;
        match port {
            syntax::Port::Argument(_) => Ok((function, Port::Argument(argument))),
            _ if self.api.target(ty).is_some() => Ok((function, Port::Behind(argument))),
            _ => Err(Misfit::new(
                name,
                format!("argument {argument} of `{name}` is not a pointer"),
            )),
        }
    }

    fn functions(&self, patterns: &[String], warnings: &mut Vec<Misfit>) -> Vec<FunctionId> {
        let mut functions = Vec::new();
        for pattern in patterns {
            let matched = self.names.matching(pattern);
            if matched.is_empty() && self.names.reason_skipped(pattern).is_none() {
                warnings.push(Misfit::new(
                    pattern,
                    format!("`{pattern}` matches no function"),
                ));
            }
            functions.extend(matched);
        }
        functions.sort_unstable();
        functions.dedup();
        functions
    }

    pub(super) fn function(&self, name: &str) -> Fit<FunctionId> {
        self.names
            .function(name)
            .ok_or_else(|| match self.names.reason_skipped(name) {
                Some(reason) => {
                    Misfit::new(name, format!("`{name}` cannot be called: {reason}")).harmless(true)
                }
                None => Misfit::new(name, format!("the header declares no function `{name}`"))
                    .with_help(self.names.suggest_function(name)),
            })
    }

    pub(super) fn function_with_result(&self, name: &str) -> Fit<FunctionId> {
        let function = self.function(name)?;
        if self.api[function].signature.result.ty == TypeId::VOID {
            return Err(Misfit::new(name, format!("`{name}` returns nothing")));
        }
        Ok(function)
    }

    pub(super) fn parameter(&self, function: FunctionId, argument: u8) -> Fit<TypeId> {
        let declared = &self.api[function];
        let slot = declared.signature.params.get(usize::from(argument));
        slot.map(|slot| slot.ty).ok_or_else(|| {
            let message = format!("`{}` has no argument ${argument}", declared.name);
            Misfit::new(format!("${argument}"), message).with_help(self.parameters_help(function))
        })
    }

    pub(super) fn parameters_help(&self, function: FunctionId) -> String {
        let params = self.api[function].signature.params.iter().enumerate();
        let listed: Vec<_> = params
            .map(|(index, slot)| format!("${index} (`{}`)", slot.spelling))
            .collect();
        match listed.is_empty() {
            true => "it takes no arguments".into(),
            false => format!("its arguments are {}", listed.join(", ")),
        }
    }

    pub(super) fn shape(&self, name: &TypeName) -> Fit<Shape> {
        let word = &name.name;
        let missing =
            |what: &dyn Display| Misfit::new(word, format!("the header has no type `{what}`"));
        let ty = self.names.ty(word);
        let ty = ty.ok_or_else(|| missing(word).with_help(self.names.suggest_type(word)))?;
        self.names
            .shape(ty, name.pointers)
            .ok_or_else(|| missing(name))
    }

    pub(super) fn number(&self, number: &Number) -> Fit<i64> {
        match number {
            Number::Literal(value) => Ok(*value),
            Number::Flags(flags) => {
                (flags.iter()).try_fold(0, |all, flag| Ok(all | self.number(flag)?))
            }
            Number::Named(name) => match self.names.constant(name) {
                Some(Literal::Int(value)) => Ok(*value),
                _ => Err(
                    Misfit::new(name, format!("the header has no integer constant `{name}`"))
                        .with_help(self.names.suggest_constant(name).unwrap_or_else(|| {
                            "a value such as `$null` starts with `$`, and text stands in quotes"
                                .into()
                        })),
                ),
            },
        }
    }
}
