//! Runs the real program as a user would, with a module for each command.

mod diff;
mod doctor;
mod fuzz;
mod fuzz_folder;
mod fuzz_inputs;
mod fuzz_known_traps;
mod fuzz_lifetimes;
mod grade;
mod grade_batches;
mod grade_integrity;
mod hardening;
mod juliet;
mod manual;
mod merge;
mod native;
mod page;
mod reference;
mod repeat;
mod reports;
mod stored;
mod suite;
mod suite_confinement;
mod suite_errors;
mod suite_results;
mod support;
mod world;
