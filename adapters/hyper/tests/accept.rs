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

/// Fails with each of its errors in turn.
struct Failing(Vec<io::Error>);

impl mcp_engine_hyper::Listener for Failing {
    type Stream = Silent;

    fn poll_accept(&mut self, _: &mut Context<'_>) -> Poll<io::Result<Silent>> {
        Poll::Ready(Err(self.0.remove(0)))
    }
}

impl ByteSource for Silent {
    fn poll_read(&mut self, _: &mut Context<'_>, _: &mut [u8]) -> Poll<io::Result<usize>> {
        Poll::Pending
    }
}

impl ByteSink for Silent {
    fn poll_write(&mut self, _: &mut Context<'_>, _: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Pending
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Pending
    }
}

/// Gives a silent connection from each address in turn, and then stops listening.
struct Crowd(Vec<u8>);

struct Silent(u8);

impl mcp_engine_hyper::Listener for Crowd {
    type Stream = Silent;

    fn poll_accept(&mut self, _: &mut Context<'_>) -> Poll<io::Result<Silent>> {
        Poll::Ready(self.0.pop().map(Silent).ok_or(io::ErrorKind::InvalidInput.into()))
    }

    fn peer(&self, stream: &Silent) -> Option<std::net::SocketAddr> {
        Some(([192, 0, 2, stream.0], 80).into())
    }
}

#[test]
fn one_address_does_not_get_the_last_connections() {
    let (sender, reports) = mpsc::channel();
    let server = Server::builder("empty", "1.0.0")
        .on_diagnostic(move |it| sender.send(it.to_string()).unwrap());
    let server = server.build().unwrap();
    let listener = Crowd([2].into_iter().chain([1; 40]).collect());
    let options = HttpOptions::new().connections(32);
    let serve =
        async move { mcp_engine_hyper::serve(&server, System::new(), listener, options).await };
    assert!(Deferred::new(serve).wait().is_err());
    assert_eq!(reports.try_iter().filter(|it| it.contains("`connections`")).count(), 10);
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
