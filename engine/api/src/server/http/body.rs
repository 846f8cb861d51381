//! The body of a response: bytes that are ready, and where more come from.

use std::{
    convert::Infallible,
    fmt,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::Response;
use http_body::{Frame, SizeHint};

use super::session::PipeReader;
use crate::{
    machine::{HttpConnection, HttpTransmit},
    server::driver::{Driver, OwnedDriver},
};

/// An HTTP server may copy each piece into a buffer that it keeps.
const PIECE: usize = 64 * 1024;

/// The body of an [`HttpService`](super::HttpService)'s response. Dropping it is a disconnect.
#[derive(Default)]
pub struct HttpBody {
    ready: Bytes,
    source: Option<Source>,
}

pub(super) enum Source {
    /// That of a request which stands alone. The body polls it.
    Driver(OwnedDriver<HttpConnection>),
    Session(PipeReader),
}

/// The response whose first part is `head`. A stream goes on with `source`.
pub(super) fn response(head: Option<HttpTransmit>, source: Option<Source>) -> Response<HttpBody> {
    match head {
        Some(HttpTransmit::Response(response)) => response.map(HttpBody::from),
        Some(HttpTransmit::Stream(head)) => head.map(|ready| HttpBody { ready, source }),
        _ => unreachable!("a response begins with its head"),
    }
}

/// Drives a request that stands alone until it has something to transmit.
pub(super) fn poll_transmit(
    driver: &mut Driver<HttpConnection>,
    cx: &mut Context<'_>,
) -> Poll<HttpTransmit> {
    driver
        .poll_until(cx, |driver| driver.connection.poll_transmit(driver.now, HttpConnection::FIRST))
}

impl From<Bytes> for HttpBody {
    fn from(ready: Bytes) -> Self {
        Self { ready, source: None }
    }
}

impl http_body::Body for HttpBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        while self.ready.is_empty() {
            let next = match &mut self.source {
                Some(Source::Driver(driver)) => ready!(poll_transmit(driver, cx)),
                Some(Source::Session(pipe)) => ready!(pipe.poll(cx)),
                None => return Poll::Ready(None),
            };
            match next {
                HttpTransmit::Chunk(chunk) => self.ready = chunk,
                _ => self.source = None,
            }
        }
        let piece = match self.ready.len() {
            ..=PIECE => std::mem::take(&mut self.ready),
            _ => self.ready.split_to(PIECE),
        };
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_empty() && self.source.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.source {
            Some(_) => SizeHint::new(),
            None => SizeHint::with_exact(self.ready.len() as u64),
        }
    }
}

impl fmt::Debug for HttpBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpBody")
            .field("streaming", &self.source.is_some())
            .finish_non_exhaustive()
    }
}
