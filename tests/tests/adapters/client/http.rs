//! HTTP: our own server, and a relay in front of it that counts and cuts connections.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use mcp_engine::client::{ClientErrorKind, HttpTarget};

use super::*;

pub(super) fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub(super) fn serve(server: Server) -> SocketAddr {
    let (listener, address) = listen();
    thread::spawn(move || mcp_engine_blocking::serve_http(&server, listener, Default::default()));
    address
}

/// By name, which may stand for `::1` first, where nothing listens.
fn target(address: SocketAddr) -> HttpTarget {
    HttpTarget::new(format!("http://localhost:{}/mcp", address.port()))
}

struct Relay {
    address: SocketAddr,
    accepted: Arc<Mutex<Vec<TcpStream>>>,
}

impl Relay {
    fn to(server: SocketAddr) -> Self {
        let (listener, address) = listen();
        let accepted = Arc::<Mutex<Vec<_>>>::default();
        let relay = Self { address, accepted: accepted.clone() };
        thread::spawn(move || {
            for near in listener.incoming().map(Result::unwrap) {
                let far = TcpStream::connect(server).unwrap();
                accepted.lock().unwrap().push(near.try_clone().unwrap());
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let [mut from, mut to] = [from, to].map(|it| it.try_clone().unwrap());
                    thread::spawn(move || {
                        _ = io::copy(&mut from, &mut to);
                        to.shutdown(Shutdown::Both)
                    });
                }
            }
        });
        relay
    }

    fn connections(&self) -> usize {
        self.accepted.lock().unwrap().len()
    }

    fn cut(&self) {
        self.accepted.lock().unwrap().iter().for_each(|it| _ = it.shutdown(Shutdown::Both));
    }
}

on_every_adapter! {
    fn calls_and_cancellations_cross_http_in_both_eras(adapter) {
        for revision in [LEGACY, MODERN] {
            let (server, event) = server();
            let builder = builder().revisions([revision]);
            let client = connect_with(adapter, builder, target(serve(server))).unwrap();
            assert_eq!(client.server().revision, revision);
            assert_dropping_a_call_cancels_it(&client, event);
        }
    }

    fn calls_in_turn_share_one_connection(adapter) {
        let relay = Relay::to(serve(server().0));
        let client = connect(adapter, target(relay.address)).unwrap();
        (0..3).for_each(|_| assert_echoes(&client));
        assert_eq!(relay.connections(), 1);
    }

    fn calls_at_once_do_not_wait_for_each_other(adapter) {
        let (server, event) = server();
        let client = connect(adapter, target(serve(server))).unwrap();
        let call = |_| Box::pin(client.call_tool("stuck", json!({})).into_future());
        let mut calls = Vec::from_iter((0..8).map(call));
        for call in &mut calls {
            assert!(smol::block_on(smol::future::poll_once(call)).is_none());
        }
        calls.iter().for_each(|_| assert_eq!(event(), "started"));
        assert_echoes(&client);
    }

    fn a_connection_that_was_closed_while_idle_is_replaced(adapter) {
        let relay = Relay::to(serve(server().0));
        let client = connect(adapter, target(relay.address)).unwrap();
        relay.cut();
        // Nothing tells when the hang-up has reached the client's runtime.
        thread::sleep(std::time::Duration::from_millis(500));
        assert_echoes(&client);
        assert_eq!(relay.connections(), 2);
    }

    fn a_call_that_the_server_received_is_not_sent_again(adapter) {
        let (server, event) = server();
        let relay = Relay::to(serve(server));
        let client = connect(adapter, target(relay.address)).unwrap();
        let call = thread::spawn(move || client.call_tool("stuck", json!({})).wait());
        assert_eq!(event(), "started");
        relay.cut();
        assert_eq!(call.join().unwrap().unwrap_err().kind(), ClientErrorKind::Transport);
        assert_eq!(relay.connections(), 1);
    }

    fn a_refused_connection_names_its_address(adapter) {
        // A connected socket's own port stays taken, and nothing listens on it.
        let (_listener, address) = listen();
        let holder = TcpStream::connect(address).unwrap();
        let address = holder.local_addr().unwrap();
        let error = connect(adapter, HttpTarget::new(format!("http://{address}/"))).unwrap_err();
        assert_eq!(error.kind(), ClientErrorKind::Transport);
        assert!(error.to_string().contains(&format!("cannot connect to {address}")), "{error}");
    }

    fn custom_headers_are_sent_and_a_failure_is_reported_by_its_status(adapter) {
        let (listener, address) = listen();
        let (modern, target) = (builder().revisions([MODERN]), target(address).header("x-key", "k"));
        let client = thread::spawn(move || connect_with(adapter, modern, target));
        let (mut stream, mut request) = (listener.accept().unwrap().0, [0; 4096]);
        let length = stream.read(&mut request).unwrap();
        assert!(String::from_utf8_lossy(&request[..length]).contains("\r\nx-key: k\r\n"));
        stream.write_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 6\r\n\r\n<html>").unwrap();
        let error = client.join().unwrap().unwrap_err();
        assert!(error.to_string().contains("502"), "{error}");
    }
}
