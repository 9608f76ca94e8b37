//! Search, learning and triage.
