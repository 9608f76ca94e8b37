//! Which published bugs `fuzz` finds again in old releases of real libraries.

mod bug;
mod releases;

use anyhow::Result;
use serde::Deserialize;

use self::bug::Finding;
use self::releases::{RELEASES, Release};
use super::libraries::fetch::Fetcher;
use super::table::{self, count, median};
use super::{Bench, c_files, callsmith, fresh_folder};
use crate::shell;

#[derive(Deserialize)]
struct Report {
    cases: [Case; 1],
}

#[derive(Deserialize)]
struct Case {
    findings: Vec<Finding>,
}

pub fn run(bench: &Bench) -> Result<()> {
    let (seeds, seconds) = (Vec::from_iter(bench.seeds(1)), bench.seconds(60));
    for release in &RELEASES {
        fetch(release)?;
    }
    let (mut bug_rows, mut release_rows) = (Vec::new(), Vec::new());
    let mut found_by_seed = vec![0; seeds.len()];
    for release in &RELEASES {
        eprintln!("Fuzzing {}", release.title);
        let runs = (seeds.iter())
            .map(|&seed| findings_classed_as_bugs(bench, release, seed, seconds))
            .collect::<Result<Vec<_>>>()?;
        for bug in release.bugs {
            let finding_seeds = runs.iter().filter(|run| bug.is_among(run)).count();
            bug_rows.push(vec![
                release.title.into(),
                bug.description.into(),
                bug.reference(),
                verdict(finding_seeds, seeds.len()),
            ]);
        }
        for (total, run) in found_by_seed.iter_mut().zip(&runs) {
            *total += release.bugs_found(run);
        }
        let typical = |of: fn(&Release, &[Finding]) -> usize| {
            count(median(runs.iter().map(|run| of(release, run) as f64)))
        };
        release_rows.push(vec![
            release.title.into(),
            release.bugs.len().to_string(),
            typical(Release::bugs_found),
            typical(Release::other_findings),
        ]);
    }
    println!("## Published bugs\n");
    println!(
        "The whole API for {seconds} s, with no rules, seeds or dictionary. \
         Only a finding that is classed as a bug counts. Counts are the median of {} seeds.\n",
        seeds.len()
    );
    let headings = ["Release", "Published bug", "Upstream's fix", "Found"];
    table::print(&headings, &bug_rows);
    let headings = [
        "Release",
        "Listed",
        "Found",
        "Other findings classed as bugs",
    ];
    table::print(&headings, &release_rows);
    let found = count(median(found_by_seed.into_iter().map(|found| found as f64)));
    println!("{found} of {} published bugs were found.\n", bug_rows.len());
    Ok(())
}

fn fetch(release: &Release) -> Result<()> {
    Fetcher::default().fetch(&release.library)?;
    // The crate keeps this library's one source among its own.
    if let Some(only_source) = release.only_source {
        let mut others = c_files(&release.library.folder());
        others.retain(|source| shell::file_name(source) != only_source);
        others.into_iter().try_for_each(std::fs::remove_file)?;
    }
    Ok(())
}

fn findings_classed_as_bugs(
    bench: &Bench,
    release: &Release,
    seed: u32,
    seconds: u32,
) -> Result<Vec<Finding>> {
    let folder = fresh_folder(&format!("published/{}/{seed}", release.library.name))?;
    let mut command = callsmith::command(bench, "fuzz")?;
    command.args(release.library.fuzz_arguments());
    command.arg(format!("--time={seconds}s"));
    command.args(["--jobs=1", &format!("--seed={seed}")]);
    let (Report { cases: [mut case] }, _) =
        callsmith::run_for_json(&mut command, &folder, &[0, 1])?;
    case.findings.retain(Finding::is_classed_as_bug);
    Ok(case.findings)
}

fn verdict(finding_seeds: usize, seeds: usize) -> String {
    match finding_seeds {
        0 => "missed".into(),
        _ if finding_seeds == seeds => "yes".into(),
        _ => format!("on {finding_seeds} of {seeds} seeds"),
    }
}
