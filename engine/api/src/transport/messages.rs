//! Transports that do their own framing, such as a WebSocket or a channel.

use std::{
    io,
    task::{Context, Poll, ready},
};

use super::{Port, Pump};
use crate::{BoxError, codec::Frame, machine::Diagnostic, wire::Message};

/// Carries whole messages to and from one peer. It is closed by being dropped.
pub trait MessageTransport: Send + 'static {
    /// The next thing that has happened. It is not polled again after [`TransportEvent::Closed`].
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<TransportEvent>;

    /// Ready when there is room to [`send`](Self::send). While there is none, messages wait under
    /// the limit on unsent output. The default always has room.
    fn poll_ready(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Takes one message, without blocking.
    ///
    /// # Errors
    /// If the peer cannot be reached any more. That ends the connection.
    fn send(&mut self, message: Message) -> io::Result<()>;

    /// Ready once all that was sent is on its way. The default holds nothing back.
    fn poll_flush(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// What a [`MessageTransport`] reports.
#[derive(Debug)]
#[non_exhaustive]
pub enum TransportEvent {
    /// A message arrived.
    Message(Message),
    /// Something arrived that is no message, for this reason. The peer is told.
    ParseError(String),
    /// Something went wrong, and the transport goes on. It becomes a diagnostic.
    Error(BoxError),
    /// Nothing more will arrive.
    Closed,
}

pub(crate) struct MessagePump<T>(pub(crate) T);

impl<T: MessageTransport> Pump for MessagePump<T> {
    fn poll_input(&mut self, cx: &mut Context<'_>, to: &mut impl Port) -> Poll<io::Result<()>> {
        match ready!(self.0.poll_event(cx)) {
            TransportEvent::Message(message) => to.receive(Frame::from(&message)),
            TransportEvent::ParseError(cause) => to.receive(Frame::unparsed(&cause)),
            TransportEvent::Error(error) => to.diagnose(Diagnostic::Transport(error.to_string())),
            TransportEvent::Closed => to.end_of_input(),
        }
        Poll::Ready(Ok(()))
    }

    fn poll_output(&mut self, cx: &mut Context<'_>, from: &mut impl Port) -> Poll<io::Result<()>> {
        loop {
            ready!(self.0.poll_ready(cx))?;
            match from.transmit_message() {
                Some(message) => self.0.send(message)?,
                None => return self.0.poll_flush(cx),
            }
        }
    }
}
