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
mod page;
mod repeat;
mod reports;
mod support;
mod world;
