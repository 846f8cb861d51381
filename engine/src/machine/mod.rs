//! The protocol as state machines: frames and time go in, messages and effects come out.
//!
//! Nothing here does I/O, reads a clock, draws randomness or spawns. Start at [`ServerMachine`].

mod convert;
mod diagnostic;
mod identity;
mod lane;
mod rules;
mod server;

pub use self::{
    diagnostic::Diagnostic,
    identity::Identity,
    lane::{Delivery, Lane, Transmit, TransmitKind},
    server::*,
};
