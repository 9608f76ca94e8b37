//! One model of a library's legal use: its objects, who owns them, and the facts that are known.
//!
//! A program is **data**, which a real caller takes from outside, and **choices**, which a
//! programmer makes. [`analyse`] tells which choices break a fact, and on which no fact speaks.
//! Generation asks the model what is available, repair mends what it finds, and triage reports it.
//! Nothing here runs a program or draws a random number.

mod analyse;
mod assumptions;
pub mod buffer;
pub mod check;
mod facts;
pub mod links;
mod model;
pub mod names;
mod objects;
pub mod order;
pub mod path;
mod producers;

mod trace;

pub use analyse::{Analysis, Violation, analyse, is_valid};
pub use assumptions::{Assumption, Choice};
pub use facts::{Facts, Learned, Precedence, Rule, Source, Strictness};
pub use model::{Conventions, Model, Need};
pub use objects::{ObjectId, Objects, State};
pub use producers::{Producer, Producers, Resource};

pub use trace::{Block, CallTrace, Trace};
