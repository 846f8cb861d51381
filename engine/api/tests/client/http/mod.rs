//! The client over HTTP, with a `Fetch` that is a script or our own service.

mod download;
mod failures;
mod gaps;
mod loose;
mod older;
mod service;
mod streams;

use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use ::http::{Request, Response};
use bytes::Bytes;
use mcp_engine::{
    client::HttpTarget,
    runtime::BoxFuture,
    transport::{ByteSource, Fetch},
};

use crate::{clock::Clock, *};

const URL: &str = "http://localhost/mcp";

type Reply = Response<Box<dyn ByteSource>>;

/// A request that the client has made.
#[derive(Clone, Debug)]
struct Seen {
    request: Request<Bytes>,
    message: Value,
}

impl Seen {
    fn new(request: Request<Bytes>) -> Self {
        Self { message: serde_json::from_slice(request.body()).unwrap_or_default(), request }
    }

    /// Its message's method, or else its own.
    fn name(&self) -> &str {
        self.message["method"].as_str().unwrap_or(self.request.method().as_str())
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.request.headers().get(name).map(|it| it.to_str().unwrap())
    }
}

fn names(seen: &[Seen]) -> Vec<&str> {
    seen.iter().map(Seen::name).collect()
}

/// A body that stays open, for the test to write to.
#[derive(Clone, Debug, Default)]
struct Open(Arc<Mutex<Unread>>);

/// The bytes, whether they are the last, and who waits for more.
type Unread = (VecDeque<u8>, bool, Option<Waker>);

impl Open {
    fn write(&self, text: &str, is_last: bool) -> Self {
        let (bytes, has_ended, reader) = &mut *self.0.lock().unwrap();
        bytes.extend(text.bytes());
        *has_ended = is_last;
        reader.take().into_iter().for_each(Waker::wake);
        self.clone()
    }

    fn reply(&self, status: u16, kind: &str) -> Reply {
        Response::builder()
            .status(status)
            .header("content-type", kind)
            .body(Box::new(self.clone()) as _)
            .unwrap()
    }
}

impl ByteSource for Open {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let (bytes, has_ended, reader) = &mut *self.0.lock().unwrap();
        if bytes.is_empty() && !*has_ended {
            *reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(bytes.read(buffer))
    }
}

fn reply(status: u16, kind: &str, body: impl ToString) -> Reply {
    Open::default().write(&body.to_string(), true).reply(status, kind)
}

fn answer(to: &Seen, with: Value) -> Reply {
    reply(200, "application/json", result(&to.message, with))
}

fn stream(events: impl ToString) -> Reply {
    reply(200, "text/event-stream", events)
}

fn with(mut reply: Reply, name: &'static str, value: &str) -> Reply {
    reply.headers_mut().insert(name, value.parse().unwrap());
    reply
}

/// What a plain server of either era says.
fn usual(seen: &Seen) -> Reply {
    match seen.name() {
        "server/discover" => answer(seen, discovery(everything())),
        "initialize" => with(
            answer(seen, greeting(LEGACY, everything())),
            "mcp-session-id",
            &format!("s{}", seen.message["id"]),
        ),
        "tools/call" => answer(seen, said("ok")),
        "GET" => reply(405, "text/plain", ""),
        _ => reply(202, "text/plain", ""),
    }
}

struct Fetcher<F>(Log<Seen>, Mutex<F>);

impl<F: FnMut(Seen) -> BoxFuture<'static, io::Result<Reply>> + Send + 'static> Fetch
    for Fetcher<F>
{
    fn fetch(&self, request: Request<Bytes>) -> BoxFuture<'static, io::Result<Reply>> {
        let seen = Seen::new(request);
        self.0.push(seen.clone());
        self.1.lock().unwrap()(seen)
    }
}

struct Web {
    clock: Clock,
    seen: Log<Seen>,
}

impl Web {
    fn new() -> Self {
        Self { clock: Clock::default(), seen: Log::new() }
    }

    fn via(
        &self,
        client: ClientBuilder,
        fetch: impl FnMut(Seen) -> BoxFuture<'static, io::Result<Reply>> + Send + 'static,
    ) -> Result<Client, ClientError> {
        let route = HttpTarget::new(URL)
            .header("x-key", "hunter2")
            .via(Fetcher(self.seen.clone(), Mutex::new(fetch)));
        self.clock.run(client.runtime(self.clock.clone()).connect(route))
    }

    /// Where `script` has no reply, the [`usual`] one is given.
    fn connect(
        &self,
        client: ClientBuilder,
        mut script: impl FnMut(&Seen) -> Option<Reply> + Send + 'static,
    ) -> Result<Client, ClientError> {
        self.via(client, move |seen| {
            Box::pin(std::future::ready(Ok(script(&seen).unwrap_or_else(|| usual(&seen)))))
        })
    }

    /// A client whose opening has left the log.
    fn ready(
        &self,
        revision: Revision,
        script: impl FnMut(&Seen) -> Option<Reply> + Send + 'static,
    ) -> Client {
        let client = self
            .connect(
                host().revisions([revision]).limits(Limits::default().message_bytes(5000)),
                script,
            )
            .unwrap();
        self.seen.take();
        client
    }

    fn call(&self, client: &Client) -> Result<String, ClientError> {
        self.clock.run(client.call_tool("echo", ())).map(|it| it.text())
    }
}
