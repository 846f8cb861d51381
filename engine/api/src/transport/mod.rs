//! What carries messages to and from a peer: the traits to implement, and how they are pumped.

mod bytes;
#[cfg(feature = "http-client")]
mod fetch;
#[cfg(feature = "client")]
mod launcher;
mod messages;
mod pipe;

use std::{
    io,
    task::{Context, Poll},
};

#[cfg(feature = "http-client")]
pub use self::fetch::Fetch;
#[cfg(feature = "client")]
pub use self::launcher::Launcher;
pub(crate) use self::{bytes::BytePump, messages::MessagePump};
pub use self::{
    bytes::{ByteSink, ByteSource, Streams},
    messages::{MessageTransport, TransportEvent},
};
#[cfg(feature = "http-client")]
pub use crate::machine::PublicOnly;
use crate::{codec::Frame, machine::Diagnostic, wire::Message};

/// The side of a driver that a transport is pumped against.
pub(crate) trait Port {
    fn wants_input(&self) -> bool;
    fn receive(&mut self, frame: Frame<'_>);
    /// The same, where `out` has room for a response that is ready at once.
    fn receive_and_answer(&mut self, frame: Frame<'_>, _out: &mut Vec<u8>) {
        self.receive(frame);
    }
    fn end_of_input(&mut self);
    fn diagnose(&mut self, diagnostic: Diagnostic);
    /// Appends one line, and says whether there was one.
    fn transmit_line(&mut self, out: &mut Vec<u8>) -> bool;
    fn transmit_message(&mut self) -> Option<Message>;
}

/// Moves a transport's input into a port, and the port's output back.
pub(crate) trait Pump {
    /// Ready if anything was delivered. Called only while the port wants input.
    fn poll_input(&mut self, cx: &mut Context<'_>, to: &mut impl Port) -> Poll<io::Result<()>>;

    /// Ready once all that the port has is written and flushed.
    fn poll_output(&mut self, cx: &mut Context<'_>, from: &mut impl Port) -> Poll<io::Result<()>>;
}
