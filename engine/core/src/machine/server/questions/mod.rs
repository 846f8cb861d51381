//! Questions to the client, written once for both eras (basic/patterns/mrtr).
//!
//! A question is looked up in the call's journal. If it has no answer there, the handler's run ends,
//! and another begins once it has: at a modern client's retry, which brings the journal back sealed,
//! or at a legacy client's response.

mod conversation;
mod digest;
mod journal;
mod question;
mod seal;
mod waiting;

pub use self::{
    conversation::Conversation,
    question::{Answer, AskError, Draft, Question},
};
pub(super) use self::{journal::Journal, seal::Secrets, waiting::Waiting};
