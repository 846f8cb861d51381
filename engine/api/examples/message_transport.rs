//! A transport that carries whole messages, here over a pair of channels. One over a WebSocket has
//! the same shape. The same type serves for the server and for the client.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_channel::mpsc::{Receiver, Sender, channel};
use futures_core::Stream;
use mcp_engine::{
    BoxError, Client, Server, Tool,
    runtime::{Runtime, System},
    transport::{MessageTransport, TransportEvent},
    wire::Message,
};

/// A parsed message can take many times the room of its text.
const MAX_BYTES: usize = 1 << 20;

/// Each text is one message.
struct Channel {
    incoming: Receiver<String>,
    outgoing: Sender<String>,
}

impl Channel {
    fn pair() -> (Self, Self) {
        let ((to_left, left), (to_right, right)) = (channel(16), channel(16));
        (Self { incoming: left, outgoing: to_right }, Self { incoming: right, outgoing: to_left })
    }
}

impl MessageTransport for Channel {
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<TransportEvent> {
        Poll::Ready(match ready!(Pin::new(&mut self.incoming).poll_next(cx)) {
            Some(text) if text.len() > MAX_BYTES => {
                TransportEvent::ParseError(format!("a message may have {MAX_BYTES} bytes"))
            }
            Some(text) => match serde_json::from_str(&text) {
                Ok(message) => TransportEvent::Message(message),
                Err(fault) => TransportEvent::ParseError(fault.to_string()),
            },
            None => TransportEvent::Closed,
        })
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outgoing.poll_ready(cx).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn send(&mut self, message: Message) -> io::Result<()> {
        let text = serde_json::to_string(&message)?;
        self.outgoing.start_send(text).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// Starts a server, and gives the other end of its channel.
fn serve() -> Result<Channel, BoxError> {
    let server = Server::builder("clock", "1.0.0").tool("noon", Tool::new(|| "12:00")).build()?;
    let (ours, theirs) = Channel::pair();
    let serving = server.listen(ours);
    System::new().spawn(Box::pin(async {
        if let Err(error) = serving.await {
            eprintln!("{error}");
        }
    }));
    Ok(theirs)
}

fn ask_the_time() -> Result<String, BoxError> {
    let client = Client::builder("reader", "1.0.0").connect(serve()?).wait()?;
    Ok(client.call_tool("noon", ()).wait()?.text())
}

fn main() -> Result<(), BoxError> {
    println!("{}", ask_the_time()?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use mcp_engine::{runtime::Deferred, wire::RpcError};

    use super::*;

    #[test]
    fn a_client_calls_a_server_over_the_channels() {
        assert_eq!(ask_the_time().unwrap(), "12:00");
    }

    #[test]
    fn a_text_that_is_no_message_gets_a_parse_error() {
        let mut channel = serve().unwrap();
        channel.outgoing.try_send("hello?".into()).unwrap();
        let event = Deferred::new(std::future::poll_fn(move |cx| channel.poll_event(cx))).wait();
        let TransportEvent::Message(Message::Response(response)) = event else {
            panic!("{event:?}")
        };
        assert_eq!(response.outcome.unwrap_err().code, RpcError::PARSE_ERROR);
    }
}
