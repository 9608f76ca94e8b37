//! Gets an assignment ready, with its reference passing, and then grades one submission at a time.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use callsmith_core::build::{Builder, Object};
use callsmith_core::report::{CaseResult, Verdict};
use callsmith_core::run::Run;
use callsmith_core::symbols::Symbolizer;
use callsmith_core::{Error, Result, interrupt};
use callsmith_engine::Target;
use callsmith_worker::Outcome;

use crate::assignment::Assignment;
use crate::build::{self, Linked, Purpose, Workshop};
use crate::explain::{Explainer, Explanation};
use crate::fuzz::{self, Search};
use crate::harness::Harness;
use crate::input::Input;
use crate::judge::{self, Judge};
use crate::reach::Reach;
use crate::roster::Submission;
use crate::session::{Entry, Session};
use crate::sites::Sites;
use crate::test::Test;

const DESCRIBING_LIMIT: Duration = Duration::from_secs(10);

/// An input, and what the reference did with it.
#[derive(Clone, Default)]
pub struct Example {
    pub input: Input,
    pub expected: Option<Outcome>,
}

pub struct Grader<'a> {
    pub run: &'a Run,
    pub assignment: &'a Assignment,
    /// What each submission's own builder is made from.
    pub builder: Builder,
    pub tests: Vec<Test>,
    pub harness: Harness<'a>,
    pub sites: Sites,
    pub graded_reference: Option<Graded>,
    /// The tests' objects for verdicts, and for the search if any test is fuzzed.
    objects: [Vec<Object>; 2],
    /// For each test: the required symbols that it uses, and the inputs that every submission gets.
    needs: Vec<BTreeSet<String>>,
    examples: Vec<Vec<Example>>,
}

pub struct Graded {
    pub name: String,
    /// Why no test could run.
    pub obstacle: Option<String>,
    pub remarks: Vec<String>,
    /// One for each test, like the inputs on which they failed.
    pub results: Vec<CaseResult>,
    pub failing_inputs: Vec<Option<Input>>,
    examples: Vec<Vec<Example>>,
}

impl Graded {
    pub fn score(&self) -> f64 {
        self.results.iter().filter_map(|result| result.score).sum()
    }

    pub fn max_score(&self) -> f64 {
        self.results
            .iter()
            .filter_map(|result| result.max_score)
            .sum()
    }
}

/// A submission that is built and running.
struct Candidate<'a> {
    submission: &'a Submission,
    workshop: &'a Workshop<'a>,
    linked: Linked,
    session: Session,
    symbolizer: Symbolizer,
    /// For the fuzzed tests.
    search: Option<(Target, Session)>,
    is_reference: bool,
}

impl<'a> Grader<'a> {
    pub fn prepare(run: &'a Run, assignment: &'a Assignment) -> Result<Self> {
        let (harness, tests) = Harness::build(run.builder()?, assignment)?;
        let mut oracle = Session::start(run, assignment, &harness.oracle, false)?;
        let describe = Entry {
            api: &harness.api,
            function: tests.len(),
            parameters: &[],
        };
        let table = oracle.run(describe, &Input::default(), DESCRIBING_LIMIT)?;
        if !judge::completed(&table) {
            return Err(
                Error::input("the constants in the tests' expectations cannot be read")
                    .with_hint("check that no EXPECT_MEM_EQ has a size beyond its expected string"),
            );
        }
        let fields: Vec<_> = judge::values(&table).map(|(_, value)| value).collect();
        let sites = Sites::read(&fields, assignment, &harness.required);
        let fuzzed = tests.iter().find(|test| test.is_fuzzed());
        if assignment.reference.is_empty() {
            if let Some(test) = fuzzed {
                let message = "has parameters, so it needs a solution in reference/";
                return Err(test.error(format!("`{}` {message}", test.name)));
            }
            sites.check_constant(assignment)?;
        }
        let compile = |purpose| harness.tests_for_submissions(&sites, purpose);
        let (checked, guided) = rayon::join(
            || compile(Purpose::Verdicts),
            || fuzzed.map_or(Ok(Vec::new()), |_| compile(Purpose::Search)),
        );
        let objects = [checked?, guided?];
        let reach = Reach::of(&objects[0])?;
        let needs = |test: &Test| reach.used_by(&test.name, &harness.required);
        let mut grader = Self {
            needs: tests.iter().map(needs).collect(),
            examples: Vec::new(),
            graded_reference: None,
            builder: run.builder()?.linking_directly(),
            run,
            assignment,
            tests,
            harness,
            sites,
            objects,
        };
        for (index, test) in grader.tests.iter().enumerate() {
            let mut example = (!test.is_fuzzed()).then(Example::default);
            if let Some(example) = example
                .as_mut()
                .filter(|_| !assignment.reference.is_empty())
            {
                example.expected =
                    Some(oracle.run(grader.entry(index), &example.input, test.time_limit)?);
            }
            grader.examples.push(example.into_iter().collect());
        }
        if !assignment.reference.is_empty() {
            grader.check_reference()?;
        }
        Ok(grader)
    }

    /// Grades the reference as a submission, which also finds the inputs that all others start with.
    fn check_reference(&mut self) -> Result<()> {
        let mut graded = self.try_grading(&Submission::reference(self.assignment)?, true)?;
        if let Some(obstacle) = &graded.obstacle {
            return Err(Error::input(format!(
                "the reference cannot be graded: {obstacle}"
            )));
        }
        let mut failures = String::new();
        for result in graded
            .results
            .iter()
            .filter(|it| it.verdict != Verdict::Pass)
        {
            result.error.clone().map_or(Ok(()), Err)?;
            let message = result.message.as_deref().unwrap_or_default();
            failures += &format!(
                "\n  {}\n    {}",
                result.name,
                message.replace('\n', "\n    ")
            );
        }
        if !failures.is_empty() {
            let error = Error::input(format!(
                "the reference must pass first, but it fails:{failures}"
            ));
            return Err(
                match graded
                    .failing_inputs
                    .iter()
                    .flatten()
                    .any(|input| !input.0.is_empty())
                {
                    true => error.with_hint("ASSUME(condition) leaves unfair inputs out of a test"),
                    false => error,
                },
            );
        }
        for (index, found) in std::mem::take(&mut graded.examples).into_iter().enumerate() {
            self.examples[index].extend(found);
            if self.examples[index].is_empty() {
                return Err(self.tests[index]
                    .error("no input was found that this test's ASSUME lets through"));
            }
        }
        self.graded_reference = Some(graded);
        Ok(())
    }

    pub fn entry(&self, index: usize) -> Entry<'_> {
        Entry {
            api: &self.harness.api,
            function: index,
            parameters: &self.tests[index].parameters,
        }
    }

    /// Gives nothing after Ctrl-C.
    pub fn grade(&self, submission: &Submission) -> Option<Graded> {
        let graded = self.try_grading(submission, false);
        graded.ok().filter(|_| !interrupt::requested())
    }

    /// Fails only when it is interrupted.
    fn try_grading(&self, submission: &Submission, is_reference: bool) -> Result<Graded> {
        let mut graded = Graded {
            name: submission.name.clone(),
            obstacle: None,
            remarks: Vec::new(),
            results: Vec::new(),
            failing_inputs: Vec::new(),
            examples: Vec::new(),
        };
        let ran = Workshop::open(self.run, &self.builder, self.assignment, submission).and_then(
            |mut workshop| {
                let ran = self.run_tests(submission, &mut workshop, is_reference, &mut graded);
                graded.remarks = std::mem::take(&mut workshop.remarks);
                ran.map_err(|error| match build::is_students_fault(&error) {
                    true => Error::input(workshop.tidy(&error.to_string())),
                    false => error,
                })
            },
        );
        interrupt::check()?;
        if let Err(error) = ran {
            graded.obstacle = Some(error.to_string());
            graded.failing_inputs = vec![None; self.tests.len()];
            let result = |test: &Test| match build::is_students_fault(&error) {
                true => {
                    CaseResult::new(&graded.name, &test.name, Verdict::Fail).with_message(&error)
                }
                false => CaseResult::from_error(&graded.name, &test.name, error.clone()),
            };
            graded.results = self.tests.iter().map(result).collect();
        }
        for (result, test) in graded.results.iter_mut().zip(&self.tests) {
            result.max_score = Some(test.points);
            result.score = Some(if result.verdict == Verdict::Pass {
                test.points
            } else {
                0.0
            });
            result
                .extra
                .insert("description".into(), test.description.clone().into());
            result
                .extra
                .insert("visibility".into(), test.visibility.into());
        }
        Ok(graded)
    }

    fn run_tests(
        &self,
        submission: &Submission,
        workshop: &mut Workshop<'_>,
        is_reference: bool,
        graded: &mut Graded,
    ) -> Result<()> {
        let start = |image| Session::start(self.run, self.assignment, image, false);
        let linked = workshop.link(&self.harness, &self.objects[0], Purpose::Verdicts)?;
        let mut search = None;
        if self.tests.iter().any(Test::is_fuzzed) {
            let fast = workshop
                .link(&self.harness, &self.objects[1], Purpose::Search)?
                .image;
            let sources = workshop.source_paths().chain(self.assignment.tests.clone());
            let target = Target::from_images(
                self.harness.api.clone(),
                fast,
                linked.image.clone(),
                sources,
            );
            search = Some((target, start(&self.harness.oracle)?));
        }
        let mut candidate = Candidate {
            session: start(&linked.image)?,
            symbolizer: Symbolizer::new(&self.run.out().cache_dir()),
            submission,
            workshop,
            linked,
            search,
            is_reference,
        };
        for (index, test) in self.tests.iter().enumerate() {
            let (started, before) = (Instant::now(), candidate.session.executions);
            let mut examples = Vec::new();
            let failure = self.run_test(&mut candidate, index, &mut examples)?;
            let mut result = CaseResult::new(&graded.name, &test.name, Verdict::Pass);
            graded
                .failing_inputs
                .push(failure.as_ref().map(|(input, _)| input.clone()));
            if let Some((input, told)) = failure {
                if test.is_fuzzed() && !input.0.is_empty() {
                    result
                        .extra
                        .insert("input".into(), input.show(&test.parameters).into());
                }
                result.verdict = Verdict::Fail;
                result.message = Some(told.lines.join("\n"));
                result.findings = told.findings;
                candidate.session.restart()?;
            }
            result.executions = candidate.session.executions - before;
            result.seconds = started.elapsed().as_secs_f64();
            graded.results.push(result);
            graded.examples.push(examples);
        }
        Ok(())
    }

    /// Gives the input on which the test fails, if it does, and why.
    fn run_test(
        &self,
        candidate: &mut Candidate<'_>,
        index: usize,
        examples: &mut Vec<Example>,
    ) -> Result<Option<(Input, Explanation)>> {
        let (test, entry, known) = (&self.tests[index], self.entry(index), &self.examples[index]);
        let missing = self.needs[index].intersection(&candidate.linked.missing);
        let lines: Vec<_> = missing
            .map(|name| format!("this test needs `{name}`, which the submission does not define"))
            .collect();
        if !lines.is_empty() {
            let findings = Vec::new();
            return Ok(Some((Input::default(), Explanation { lines, findings })));
        }
        let judge = Judge {
            sites: &self.sites,
            test: &test.name,
        };
        let (session, mut found) = (&mut candidate.session, known.first().cloned());
        if let Some((target, oracle)) = candidate.search.as_mut().filter(|_| test.is_fuzzed()) {
            let mut search = Search {
                grader: self,
                test,
                entry,
                judge,
                submission: session,
                oracle,
                is_reference: candidate.is_reference,
                examples: Vec::new(),
            };
            found = search.run(target, known)?;
            *examples = search.examples;
        }
        let Some(Example { input, expected }) = found else {
            return Ok(None);
        };
        if test.is_fuzzed() {
            session.restart()?;
        }
        let was_fresh = session.is_fresh;
        let mut outcome = session.run(entry, &input, test.time_limit)?;
        // A failure counts only in a new process, where no earlier test can have caused it.
        if !judge.passes(&outcome, expected.as_ref()) && !was_fresh && !fuzz::is_timeout(&outcome) {
            session.restart()?;
            outcome = session.run(entry, &input, test.time_limit)?;
        }
        if judge.passes(&outcome, expected.as_ref()) {
            return Ok(None);
        }
        let explainer = Explainer {
            assignment: self.assignment,
            symbolizer: &candidate.symbolizer,
            module: &candidate.linked.image.path,
            root: &candidate.workshop.root,
            home: &candidate.submission.home,
            scope: test.name.clone(),
        };
        let mismatch = judge.mismatch(&outcome, expected.as_ref());
        let mut told = explainer.failure(&session.worker, &outcome, mismatch);
        if test.is_fuzzed() {
            told.lines
                .insert(0, format!("with {}:", input.show(&test.parameters)));
        }
        if !session.output.is_empty() {
            told.lines.push("the code printed:".to_owned());
            let output = String::from_utf8_lossy(&session.output);
            told.lines
                .extend(output.lines().take(20).map(|line| format!("  > {line}")));
        }
        Ok(Some((input, told)))
    }
}
