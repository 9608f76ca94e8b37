//! The confined process that runs C code.
