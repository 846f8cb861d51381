//! The engine's behaviour, through its public API alone. No test sleeps or reads a real clock.
//!
//! `machine` holds transcripts on the bare state machine, and builds with no features.
//! `authoring` holds whatever involves a handler.

#[cfg(feature = "system")]
mod authoring;
mod machine;
mod support;
mod version;
mod wire;
