//! Requests as a client writes them, and responses as it reads them.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Wake},
};

use bytes::Bytes;
use http::{HeaderValue, Response, response::Parts};
use http_body::{Body, Frame};
use mcp_engine::runtime::Deferred;

use crate::{
    clock::{Clock, Flag},
    *,
};

pub struct Request(pub http::Request<Upload>);

/// A body of unknown length that comes in small pieces.
#[derive(Default)]
pub struct Upload {
    bytes: Bytes,
    never_ends: bool,
}

impl Body for Upload {
    type Data = Bytes;
    type Error = ();

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, ()>>> {
        match self.bytes.len().min(100) {
            0 if self.never_ends => Poll::Pending,
            0 => Poll::Ready(None),
            length => Poll::Ready(Some(Ok(Frame::data(self.bytes.split_to(length))))),
        }
    }
}

pub fn bare(method: &str) -> Request {
    let request = http::Request::builder().method(method).uri("/mcp");
    Request(request.body(Upload::default()).unwrap())
        .set("host", "localhost:8000")
        .set("accept", "application/json, text/event-stream")
}

pub fn post(body: impl ToString) -> Request {
    let mut request = bare("POST").set("content-type", "application/json");
    request.0.body_mut().bytes = body.to_string().into();
    request
}

/// `message` as a modern request, with its routing headers.
pub fn post_modern(message: Value) -> Request {
    let request = post(modern(message.clone()))
        .set("mcp-protocol-version", MODERN.as_str())
        .set("mcp-method", message["method"].as_str().unwrap());
    message["params"]["name"]
        .as_str()
        .into_iter()
        .fold(request, |it, name| it.set("mcp-name", name))
}

impl Request {
    pub fn set(self, name: &'static str, value: &str) -> Self {
        self.without(name).also(name, value)
    }

    pub fn also(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().append(name, HeaderValue::from_bytes(value.as_bytes()).unwrap());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.headers_mut().remove(name);
        self
    }

    pub fn at(mut self, uri: &str) -> Self {
        *self.0.uri_mut() = uri.parse().unwrap();
        self
    }

    pub fn unfinished(mut self) -> Self {
        self.0.body_mut().never_ends = true;
        self
    }
}

/// The id of a legacy session.
pub struct Session(pub String);

impl Session {
    pub fn post(&self, message: Value) -> Request {
        post(message).set("mcp-session-id", &self.0)
    }

    pub fn get(&self) -> Request {
        bare("GET").set("mcp-session-id", &self.0)
    }

    pub fn resume(&self, last_event: &str) -> Request {
        self.get().set("last-event-id", last_event)
    }

    pub fn delete(&self) -> Request {
        bare("DELETE").set("mcp-session-id", &self.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub id: Option<String>,
    /// Null in a priming event.
    pub data: Value,
}

/// One request and its response. Dropping it is a disconnect.
pub struct Exchange {
    clock: Clock,
    flag: Arc<Flag>,
    waiting: Option<Deferred<Response<HttpBody>>>,
    head: Option<Parts>,
    body: Option<HttpBody>,
    received: Vec<u8>,
}

impl Exchange {
    pub fn new(clock: &Clock, response: Deferred<Response<HttpBody>>) -> Self {
        let (clock, flag, waiting) = (clock.clone(), Arc::default(), Some(response));
        let mut it = Self { clock, flag, waiting, head: None, body: None, received: Vec::new() };
        it.has_head();
        it
    }

    fn step(&mut self) -> bool {
        self.clock.settle();
        let Some(waker) = self.flag.take() else { return false };
        let cx = &mut Context::from_waker(&waker);
        if let Some(response) = &mut self.waiting {
            let Poll::Ready(response) = Pin::new(response).poll(cx) else { return true };
            let (head, body) = response.into_parts();
            (self.waiting, self.head, self.body) = (None, Some(head), Some(body));
        } else if let Some(body) = &mut self.body {
            match Pin::new(body).poll_frame(cx) {
                Poll::Ready(Some(Ok(frame))) => self.received.extend(frame.into_data().unwrap()),
                Poll::Ready(None) => self.body = None,
                Poll::Pending => return true,
            }
        } else {
            return false;
        }
        self.flag.wake_by_ref();
        true
    }

    pub fn has_head(&mut self) -> bool {
        while self.head.is_none() && self.step() {}
        self.head.is_some()
    }

    #[track_caller]
    pub fn status(&mut self) -> u16 {
        assert!(self.has_head(), "there is no response yet");
        self.head.as_ref().unwrap().status.as_u16()
    }

    #[track_caller]
    pub fn header(&mut self, name: &str) -> Option<&str> {
        self.status();
        Some(self.head.as_ref()?.headers.get(name)?.to_str().unwrap())
    }

    /// All of the body that has come so far.
    pub fn text(&mut self) -> &str {
        while self.step() {}
        str::from_utf8(&self.received).unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.text();
        self.head.is_some() && self.body.is_none()
    }

    #[track_caller]
    pub fn json(&mut self, status: u16) -> Value {
        assert_eq!(self.status(), status, "{}", self.text());
        assert_eq!(self.header("content-type"), Some("application/json"));
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    pub fn events(&mut self) -> Vec<Event> {
        assert_eq!(self.status(), 200, "{}", self.text());
        assert_eq!(self.header("content-type"), Some("text/event-stream"));
        let event = |block: &str| {
            let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
            let data = match field("data: ")? {
                "" => Value::Null,
                data => serde_json::from_str(data).unwrap(),
            };
            Some(Event { id: field("id: ").map(Into::into), data })
        };
        self.text().split("\n\n").filter_map(event).collect()
    }

    #[track_caller]
    pub fn messages(&mut self) -> Vec<Value> {
        self.events().into_iter().map(|event| event.data).filter(|it| !it.is_null()).collect()
    }

    /// The last message, whether it came alone or on a stream.
    #[track_caller]
    pub fn response(&mut self) -> Value {
        match self.header("content-type") {
            Some("text/event-stream") => self.messages().pop().unwrap(),
            _ => serde_json::from_str(self.text()).unwrap(),
        }
    }

    #[track_caller]
    pub fn last_id(&mut self) -> String {
        self.events().pop().unwrap().id.unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&mut self, status: u16, parts: &[&str]) {
        assert_mentions(&self.json(status)["error"]["message"], parts);
    }

    #[track_caller]
    pub fn assert_accepted(&mut self) {
        assert_eq!((self.status(), self.text()), (202, ""));
        assert!(self.has_ended());
    }
}
