//! HTTP with no sockets. An exchange may be late, and may break before, during or after its work.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body::Body;
use mcp_engine::{
    Limits,
    codec::{EventDecoder, Frame},
    runtime::BoxFuture,
    server::{HttpBody, HttpService},
    testing::Invariants,
    transport::{ByteSource, Fetch},
    version::{Era, Revision},
};
use serde_json::json;

use crate::luck::{Luck, Pace};

pub struct Web {
    pub service: HttpService,
    pub luck: Luck,
}

fn connection(luck: &Luck) -> io::Result<()> {
    if luck.faults.disconnects && luck.one_in(25) {
        luck.note("a connection breaks");
        return Err(io::ErrorKind::ConnectionReset.into());
    }
    Ok(())
}

impl Fetch for Web {
    fn fetch(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, io::Result<Response<Box<dyn ByteSource>>>> {
        let (service, luck) = (self.service.clone(), self.luck.clone());
        Box::pin(async move {
            luck.pause().await;
            connection(&luck)?;
            let request = request.map(|body| String::from_utf8(body.into()).unwrap());
            luck.note(format_args!("{} {}", request.method(), request.body()));
            let revision = request.headers().get("mcp-protocol-version");
            let revision = revision.and_then(|it| Revision::parse(it.to_str().unwrap()));
            let invariants =
                (request.method() == Method::POST).then(|| lane(request.body(), revision));

            let response = service.respond(request).await;
            luck.note(response.status());
            connection(&luck)?;
            let kind = response.headers().get(header::CONTENT_TYPE);
            let is_stream = kind.is_some_and(|it| it == "text/event-stream");
            let invariants = invariants.filter(|_| response.status() == 200);
            Ok(response.map(|body| -> Box<dyn ByteSource> {
                Box::new(Download {
                    body,
                    held: Bytes::new(),
                    events: is_stream.then(|| EventDecoder::new(&Limits::default())),
                    invariants,
                    is_modern: revision.is_some_and(|it| it.era() == Era::Modern),
                    pace: Pace::new(&luck),
                    luck,
                })
            }))
        })
    }
}

/// Checks one POST as a connection of its own, which begins where its session stands.
fn lane(body: &str, revision: Option<Revision>) -> Invariants {
    let invariants = Invariants::of_server();
    if let Some(revision) = revision.filter(|it| it.era() == Era::Legacy) {
        let info = json!({"name": "shop", "version": "1"});
        let result =
            json!({"protocolVersion": revision.as_str(), "capabilities": {}, "serverInfo": info});
        invariants
            .received(Frame::from_bytes(br#"{"jsonrpc":"2.0","id":0,"method":"initialize"}"#));
        invariants
            .sent(json!({"jsonrpc": "2.0", "id": 0, "result": result}).to_string().as_bytes());
    }
    invariants.received(Frame::from_bytes(body.as_bytes()));
    invariants
}

struct Download {
    body: HttpBody,
    held: Bytes,
    events: Option<EventDecoder>,
    invariants: Option<Invariants>,
    is_modern: bool,
    pace: Pace,
    luck: Luck,
}

impl Download {
    fn check(&mut self, mut chunk: &[u8]) {
        self.luck.note(String::from_utf8_lossy(chunk));
        let Some(invariants) = &self.invariants else { return };
        match &mut self.events {
            Some(events) => {
                while let Some(event) = events.next_event(&mut chunk).unwrap() {
                    invariants.sent(&event.data);
                }
            }
            None => invariants.sent(chunk),
        }
        invariants.check().unwrap();
    }
}

impl ByteSource for Download {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        while self.held.is_empty() {
            let Some(Ok(frame)) = ready!(Pin::new(&mut self.body).poll_frame(cx)) else {
                // A legacy stream may end early, since it can be resumed or cancelled from another.
                self.invariants
                    .iter()
                    .filter(|_| self.is_modern)
                    .for_each(|it| it.finish().unwrap());
                return Poll::Ready(Ok(0));
            };
            self.held = frame.into_data().unwrap();
            self.check(&self.held.clone());
        }
        let length = ready!(self.pace.poll(cx)).min(buffer.len()).min(self.held.len());
        connection(&self.luck)?;
        buffer[..length].copy_from_slice(&self.held.split_to(length));
        Poll::Ready(Ok(length))
    }
}
