//! What `serve` does when it cannot accept a connection.
#![cfg(feature = "server")]

use std::{
    io,
    sync::mpsc,
    task::{Context, Poll},
};

use mcp_engine::{
    Server,
    runtime::{Deferred, System},
    server::HttpOptions,
    transport::{ByteSink, ByteSource},
};

/// Fails with each of its errors in turn. It stands for its own connections too.
struct Failing(Vec<io::Error>);

impl mcp_engine_hyper::Listener for Failing {
    type Stream = Self;

    fn poll_accept(&mut self, _: &mut Context<'_>) -> Poll<io::Result<Self>> {
        Poll::Ready(Err(self.0.remove(0)))
    }
}

impl ByteSource for Failing {
    fn poll_read(&mut self, _: &mut Context<'_>, _: &mut [u8]) -> Poll<io::Result<usize>> {
        Poll::Pending
    }
}

impl ByteSink for Failing {
    fn poll_write(&mut self, _: &mut Context<'_>, _: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Pending
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Pending
    }
}

#[test]
fn a_failed_accept_is_reported_and_tried_again() {
    let (sender, reports) = mpsc::channel();
    let server = Server::builder("empty", "1.0.0")
        .on_diagnostic(move |it| sender.send(it.to_string()).unwrap());
    let server = server.build().unwrap();
    let listener =
        Failing(vec![io::Error::other("no descriptors"), io::ErrorKind::InvalidInput.into()]);
    let serve = async move {
        mcp_engine_hyper::serve(&server, System::new(), listener, HttpOptions::new()).await
    };
    assert!(Deferred::new(serve).wait().is_err());
    assert_eq!(Vec::from_iter(reports.try_iter()), ["transport: accept failed: no descriptors"]);
}
