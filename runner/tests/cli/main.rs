//! Runs the real program as a user would, with a module for each command.

mod diff;
mod doctor;
mod reports;
mod support;
