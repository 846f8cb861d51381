//! What the targets `http`, `forwarding` and `parsers` share: our client and our server on a fake clock, with a
//! script for what the client asks and for what goes wrong between them.

mod calls;
mod faults;
mod message;
mod shop;
mod stage;
mod web;

pub use self::{
    message::{split_message, text},
    stage::{Layout, play},
};
