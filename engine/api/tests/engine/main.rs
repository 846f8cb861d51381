//! The engine's behaviour, through its public API alone. No test sleeps or depends on real time.
//!
//! `machine` holds transcripts on the bare state machine, and builds with no features.
//! `authoring` holds whatever involves a handler.

#[cfg(feature = "system")]
mod authoring;
mod machine;
mod support;
mod version;
mod wire;
