//! The body of a response: one JSON text, or a stream of events.

use std::{
    convert::Infallible,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use http_body::{Frame, SizeHint};

use super::{Endpoint, post::Admission};
use crate::{
    codec::sse,
    http::headers::{EVENT_STREAM, JSON},
    runtime::BoxFuture,
};

/// An HTTP server may copy each piece into a buffer that it keeps.
const PIECE: usize = 64 * 1024;

pub(super) trait Events: Send + 'static {
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>>;
}

/// The body of an [`HttpService`](super::HttpService)'s response. Dropping it is a disconnect.
#[derive(Default)]
pub struct HttpBody {
    ready: Bytes,
    stream: Option<Stream>,
    admission: Option<Arc<Admission>>,
}

impl HttpBody {
    /// A request stays open until its response has been taken, or results that nobody reads would
    /// pile up outside every budget.
    pub(super) fn holding(self, admission: Arc<Admission>) -> Self {
        Self { admission: (!http_body::Body::is_end_stream(&self)).then_some(admission), ..self }
    }
}

struct Stream {
    events: Box<dyn Events>,
    pause: Box<dyn Fn() -> BoxFuture<'static, ()> + Send>,
    quiet: Option<BoxFuture<'static, ()>>,
}

pub(super) fn empty(status: StatusCode) -> Response<HttpBody> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub(super) fn json(mut response: Response<Vec<u8>>) -> Response<HttpBody> {
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    response.map(|json| HttpBody { ready: json.into(), ..HttpBody::default() })
}

/// The answer to a HEAD, given that to a GET.
pub(super) fn head(mut response: Response<HttpBody>) -> Response<HttpBody> {
    let length = std::mem::take(response.body_mut()).ready.len();
    response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    response
}

pub(super) fn stream(endpoint: &Endpoint, first: Bytes, events: impl Events) -> Response<HttpBody> {
    let (runtime, interval) = (endpoint.runtime.clone(), endpoint.options.keep_alive);
    let pause = Box::new(move || crate::runtime::sleep(&*runtime, interval));
    let stream = Stream { events: Box::new(events), pause, quiet: None };
    let mut response =
        Response::new(HttpBody { ready: first, stream: Some(stream), admission: None });
    response.headers_mut().extend([
        (header::CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM)),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store, no-transform")),
        (HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
    ]);
    response
}

impl Stream {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        if let Poll::Ready(event) = self.events.poll_event(cx) {
            return Poll::Ready(event);
        }
        ready!(self.quiet.get_or_insert_with(&self.pause).as_mut().poll(cx));
        self.quiet = None;
        Poll::Ready(Some(Bytes::from_static(sse::KEEP_ALIVE)))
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
            let Some(stream) = &mut self.stream else {
                self.admission = None;
                return Poll::Ready(None);
            };
            match ready!(stream.poll(cx)) {
                Some(event) => self.ready = event,
                None => self.stream = None,
            }
        }
        let length = self.ready.len().min(PIECE);
        Poll::Ready(Some(Ok(Frame::data(self.ready.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_empty() && self.stream.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.stream {
            Some(_) => SizeHint::new(),
            None => SizeHint::with_exact(self.ready.len() as u64),
        }
    }
}

impl fmt::Debug for HttpBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpBody")
            .field("streaming", &self.stream.is_some())
            .finish_non_exhaustive()
    }
}
