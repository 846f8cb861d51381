//! What the HTTP client reads. Each part is the response to its next request; later ones fail.

use std::{
    collections::VecDeque,
    io::{self, Cursor, Read},
    sync::Mutex,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response};
use mcp_engine::{
    Client,
    client::HttpTarget,
    runtime::BoxFuture,
    testing::Clock,
    transport::{ByteSource, Fetch},
};
use serde_json::json;

use crate::{PATIENCE, split_message};

struct Recording(Mutex<VecDeque<Vec<u8>>>);

struct Body(Cursor<Vec<u8>>);

impl ByteSource for Body {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.0.read(buffer))
    }
}

impl Fetch for Recording {
    fn fetch(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, io::Result<Response<Box<dyn ByteSource>>>> {
        assert_eq!(request.uri().host(), Some("mcp.example"), "the client left its origin");
        let next = self.0.lock().unwrap().pop_front();
        Box::pin(async move {
            let next = next.ok_or(io::ErrorKind::ConnectionRefused)?;
            let (status, headers, body) = split_message(&next);
            let body: Box<dyn ByteSource> = Box::new(Body(Cursor::new(body.to_vec())));
            let response = Response::builder().status(&*status).body(body);
            let mut response = response.map_err(io::Error::other)?;
            *response.headers_mut() = headers;
            Ok(response)
        })
    }
}

pub fn run(responses: &[&[u8]]) {
    let recording = Recording(Mutex::new(responses.iter().map(|it| it.to_vec()).collect()));
    let (clock, route) = (Clock::new(), HttpTarget::new("https://mcp.example/mcp").via(recording));
    let talk = async {
        let client =
            Client::builder("client", "1").runtime(clock.clone()).connect(route).await.ok()?;
        for tool in client.list_tools().await.unwrap_or_default().iter().take(2) {
            let call = client.call_tool_as::<serde_json::Value>(tool, json!({"a": "é", "b": 1}));
            drop(call.timeout(Duration::from_secs(60)).await);
        }
        client.close().await;
        Some(())
    };
    clock.run(PATIENCE, talk).expect("the client hangs");
    clock.advance(PATIENCE);
    assert_eq!(clock.tasks(), 0, "a task outlives its client");
}
