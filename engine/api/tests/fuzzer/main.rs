//! The fuzzer for users: what it finds, what it reaches, and what it shows.

#![expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "users' handlers may do anything"
)]

mod findings;
mod planted;
mod reach;
