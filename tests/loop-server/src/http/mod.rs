//! Serves Streamable HTTP. Each turn reads from the sockets, runs the calls, and then writes.

mod endpoint;
mod framing;
mod socket;

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use mcp_engine_core::BoxError;
use mio::{Events, Interest, Poll, Token, net::TcpListener};

use self::{endpoint::Endpoint, socket::Socket};
use crate::{
    offers::Offers,
    system::{Clock, unless_blocked},
};

const LISTENER: Token = Token(0);
/// How soon to accept again after a failure, such as a lack of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub fn serve(address: SocketAddr, offers: Offers) -> Result<(), BoxError> {
    let mut endpoint = Endpoint::new(offers)?;
    let (max_sockets, io_timeout) = endpoint.http.options().socket_limits();
    let mut poll = Poll::new()?;
    let mut events = Events::with_capacity(1024);
    let mut listener = TcpListener::bind(address)?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);

    let mut sockets = BTreeMap::<Token, Socket>::new();
    let mut last_token = LISTENER;
    let mut accept_at = None;
    let clock = Clock::start();
    loop {
        let deadlines = sockets.values().filter_map(Socket::poll_timeout);
        let accept_due = accept_at.filter(|_| sockets.len() < max_sockets);
        let due = deadlines.chain(endpoint.poll_timeout()).chain(accept_due).min();
        clock.wait(&mut poll, &mut events, due)?;
        let now = clock.now();
        for event in &events {
            match sockets.get_mut(&event.token()) {
                Some(socket) => socket.wake(),
                None => accept_at = Some(now.tick()),
            }
        }

        while sockets.len() < max_sockets && accept_at.is_some_and(|due| due <= now.tick()) {
            match unless_blocked(listener.accept()) {
                Ok(Some((mut stream, _))) => {
                    last_token.0 += 1;
                    let interest = Interest::READABLE | Interest::WRITABLE;
                    if poll.registry().register(&mut stream, last_token, interest).is_ok() {
                        sockets
                            .insert(last_token, Socket::new(now, stream, last_token, io_timeout));
                    }
                }
                Ok(None) => accept_at = None,
                Err(_) => accept_at = Some(now.tick() + ACCEPT_RETRY),
            }
        }

        sockets.retain(|_, socket| socket.receive(now, &mut endpoint));
        for token in endpoint.turn(now) {
            if let Some(socket) = sockets.get_mut(&token) {
                socket.note_output();
            }
        }
        sockets.retain(|_, socket| socket.send(now, &mut endpoint));
    }
}
