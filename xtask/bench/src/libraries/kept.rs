//! Campaigns whose output folders are kept, so that they can be scored later and more than once.

use std::fs;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::library::Library;
use super::{Site, fetch, named_among, time_flag};
use crate::callsmith::{Case, OUT, Question, read_json};
use crate::{Bench, Options, measure, remove, work_folder};

const SEED: u32 = 1;
const TIME_FILE: &str = "time.json";

/// One benchmark's campaigns. Each library has a folder of its own name.
pub struct Campaigns {
    pub folder: PathBuf,
    pub libraries: Vec<Library>,
}

/// What one campaign left.
pub struct Kept {
    pub library: Library,
    /// callsmith's output folder.
    pub out: PathBuf,
    pub case: Case,
    pub questions: Vec<Question>,
    pub edges: f64,
    /// Unknown for a campaign that was run by hand.
    pub cpu_seconds: Option<f64>,
}

#[derive(Deserialize, Serialize)]
struct Time {
    seconds: f64,
    cpu_seconds: f64,
}

#[derive(Deserialize)]
struct Report {
    cases: [Case; 1],
    edges: Edges,
    #[serde(default)]
    questions: Vec<Question>,
}

#[derive(Deserialize)]
struct Edges {
    covered: f64,
}

impl Campaigns {
    pub fn of(benchmark: &str, set: &[Library], options: &Options) -> Result<Self> {
        for name in &options.libraries {
            let is_known = set.iter().any(|library| library.name == name);
            ensure!(
                is_known,
                "{name} is not among the libraries of `{benchmark}`"
            );
        }
        let default = work_folder().join(benchmark);
        Ok(Self {
            folder: path::absolute(options.out.as_ref().unwrap_or(&default))?,
            libraries: named_among(set, options),
        })
    }

    /// Fuzzes as many libraries at once as there are cores. Of earlier campaigns, only the builds stay.
    pub fn fuzz(&self, bench: &Bench, seconds: u32) -> Result<()> {
        let libraries = fetch(self.libraries.clone())?;
        let results = measure::on_each_core(&libraries, |library, core| {
            eprintln!("Fuzzing {} for {seconds} s", library.title());
            let site = Site {
                bench,
                library,
                folder: self.folder.join(library.name),
            };
            fuzz_one(&site, core, seconds).context(library.name)
        });
        let errors = results.into_iter().filter_map(Result::err);
        let errors: Vec<_> = errors.map(|error| format!("{error:#}")).collect();
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        Ok(())
    }

    /// The campaigns that have ended. The other libraries are named, since no total includes them.
    pub fn read(&self) -> Result<Vec<Kept>> {
        let (mut all, mut missing) = (Vec::new(), Vec::new());
        for &library in &self.libraries {
            let folder = self.folder.join(library.name);
            let (out, time) = (folder.join(OUT), folder.join(TIME_FILE));
            let report = out.join("report.json");
            if !report.exists() {
                missing.push(library.name);
                continue;
            }
            let Report {
                cases: [case],
                edges,
                questions,
            } = read_json(&report)?;
            let time: Option<Time> = time.exists().then(|| read_json(&time)).transpose()?;
            all.push(Kept {
                library,
                out,
                case,
                questions,
                edges: edges.covered,
                cpu_seconds: time.map(|time| time.cpu_seconds),
            });
        }
        let folder = self.folder.display();
        ensure!(
            !all.is_empty(),
            "{folder} holds no LIBRARY/{OUT}/report.json"
        );
        println!("The campaigns are in {folder}.\n");
        if !missing.is_empty() {
            println!("There is none of {}.\n", missing.join(", "));
        }
        Ok(all)
    }
}

fn fuzz_one(site: &Site, core: usize, seconds: u32) -> Result<()> {
    let time_file = site.folder.join(TIME_FILE);
    fs::create_dir_all(&site.folder)?;
    remove(&time_file)?;
    // This fills the cache, so that compiling the library is no part of the CPU time.
    site.fuzz_on(&[core], SEED, &["--executions=1".into()])?;
    let measured = site
        .fuzz_on(&[core], SEED, &[time_flag(seconds)])?
        .measurement;
    let time = Time {
        seconds: measured.seconds,
        cpu_seconds: measured.cpu_seconds,
    };
    Ok(fs::write(time_file, serde_json::to_string(&time)?)?)
}
