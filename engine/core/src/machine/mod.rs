//! The protocol as state machines: frames and time go in, messages and effects come out.
//!
//! Nothing here does I/O, reads a clock, draws randomness or spawns. Start at [`ServerMachine`]
//! or [`ClientMachine`].

mod change;
mod client;
mod convert;
mod diagnostic;
mod identity;
mod lane;
mod mirror;
mod question;
pub(crate) mod rules;
pub(crate) mod server;

pub(crate) use self::mirror::{Mirror, mirrors};
pub use self::{
    change::{CacheHint, Change, List},
    client::*,
    diagnostic::Diagnostic,
    identity::Identity,
    lane::{Delivery, Lane, ServerTransmit, TransmitKind},
    server::*,
};
