//! What a modern call remembers between its rounds of questions, and how that is sealed for the
//! client to carry (basic/patterns/mrtr). Pure: time and entropy are arguments.

mod digest;
mod journal;
mod seal;

pub(crate) use self::{
    journal::{Consulted, Journal},
    seal::{Binding, KeyRing, NONCE_BYTES},
};
