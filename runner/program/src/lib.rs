//! Programs of C calls, and their text and C forms. Nothing here knows how a program is run.

mod model;

pub use model::{
    Call, CallId, Callback, Channel, File, FileForm, Hop, Link, Object, Origin, Program, Value,
};
