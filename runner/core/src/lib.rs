//! What every command shares.

pub mod error;
pub mod text;

pub use error::{Error, Exit, IoContext, Result};
