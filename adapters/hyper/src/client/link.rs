//! One HTTP/1.1 connection, which moves only while its owner polls it.

use std::{
    error::Error,
    future::poll_fn,
    io, iter,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    Request, Response,
    body::Incoming,
    client::conn::{TrySendError, http1},
};
use mcp_engine::{
    runtime::Runtime,
    transport::{ByteSink, ByteSource},
};

use super::{Duplex, origin::Origin};
use crate::{alarm::Alarm, socket::Socket};

/// How long a server may leave a request unread.
const WRITE_PATIENCE: Duration = Duration::from_secs(60);

type Outgoing = Request<Full<Bytes>>;

pub(super) struct Link {
    sender: http1::SendRequest<Full<Bytes>>,
    connection: Option<Box<http1::Connection<Socket<Stream>, Full<Bytes>>>>,
}

pub(super) struct Stream(pub(super) Box<dyn Duplex>);

pub(super) fn socket(stream: Box<dyn Duplex>, runtime: Arc<dyn Runtime>) -> Socket<Stream> {
    Socket::new(Stream(stream), Alarm::new(runtime), WRITE_PATIENCE)
}

impl Link {
    pub(super) async fn new(
        stream: Box<dyn Duplex>,
        runtime: Arc<dyn Runtime>,
    ) -> io::Result<Self> {
        let socket = socket(stream, runtime);
        let (sender, connection) = http1::handshake(socket).await.map_err(io::Error::other)?;
        Ok(Self { sender, connection: Some(Box::new(connection)) })
    }

    pub(super) async fn send(
        &mut self,
        request: Outgoing,
    ) -> Result<Response<Incoming>, TrySendError<Outgoing>> {
        let mut response = pin!(self.sender.try_send_request(request));
        poll_fn(|cx| {
            self.drive(cx);
            response.as_mut().poll(cx)
        })
        .await
    }

    /// Reads and writes what it can. hyper reports a failure through the response or its body.
    pub(super) fn drive(&mut self, cx: &mut Context<'_>) {
        self.connection.take_if(|connection| Pin::new(connection).poll(cx).is_ready());
    }

    /// Whether the last exchange is over, and the server has not hung up since.
    pub(super) fn is_idle(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        self.connection.is_some() && self.sender.is_ready()
    }
}

/// hyper keeps the useful part of an error in its sources.
pub(super) fn explain(origin: &Origin, error: &(dyn Error + 'static)) -> io::Error {
    let causes = iter::successors(Some(error), |&error| error.source());
    let kind = causes.clone().find_map(|it| it.downcast_ref().map(io::Error::kind));
    let causes = Vec::from_iter(causes.map(ToString::to_string)).join(": ");
    let message = format!("the exchange with {origin} failed: {causes}");
    io::Error::new(kind.unwrap_or(io::ErrorKind::Other), message)
}

impl ByteSource for Stream {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.poll_read(cx, buffer)
    }
}

impl ByteSink for Stream {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.poll_write(cx, bytes)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_flush(cx)
    }
}
