//! Waits for one HTTP request among whatever else comes to a port. Browsers open connections that
//! they never use, so none may hold up another.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind, Read, Write},
    net,
    sync::Arc,
    time::{Duration, Instant},
};

use mio::{
    Events, Interest, Poll, Token, Waker,
    net::{TcpListener, TcpStream},
};

/// The client gives up after as long.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// One more displaces the oldest.
const MAX_CONNECTIONS: usize = 32;

/// A browser sends every cookie that any program on this host has set.
const MAX_HEAD_BYTES: usize = 64 * 1024;
const MAX_HEADERS: usize = 128;

const LISTENER: Token = Token(0);
const WAKER: Token = Token(1);

/// Nothing of the request is in it. The program, not the page, tells whether the sign-in worked.
const PAGE: &str = "<!doctype html><html lang=en><title>Sign-in</title>\
                    <p>You can close this tab and return to the application.";

pub(crate) struct Listener {
    poll: Poll,
    waker: Arc<Waker>,
    socket: TcpListener,
    /// Tokens only grow, so the first is the oldest.
    connections: BTreeMap<Token, Connection>,
    last_token: Token,
}

struct Connection {
    stream: TcpStream,
    head: Vec<u8>,
}

impl Listener {
    pub(crate) fn new(socket: net::TcpListener) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let mut socket = TcpListener::from_std(socket);
        let poll = Poll::new()?;
        poll.registry().register(&mut socket, LISTENER, Interest::READABLE)?;
        let waker = Arc::new(Waker::new(poll.registry(), WAKER)?);
        Ok(Self { poll, waker, socket, connections: BTreeMap::new(), last_token: WAKER })
    }

    /// Ends the wait from another thread.
    pub(crate) fn waker(&self) -> Arc<Waker> {
        self.waker.clone()
    }

    /// The target of the first request that `is_wanted`. `None` if it is woken, or time runs out.
    pub(crate) fn wait_for(
        &mut self,
        is_wanted: impl Fn(&str) -> bool,
    ) -> io::Result<Option<String>> {
        let deadline = Instant::now() + PATIENCE;
        let mut events = Events::with_capacity(MAX_CONNECTIONS);
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match self.poll.poll(&mut events, Some(left)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                polled => polled?,
            }
            for event in &events {
                let wanted = match event.token() {
                    WAKER => return Ok(None),
                    LISTENER => self.accept(deadline, &is_wanted)?,
                    token => self.serve(token, &is_wanted),
                };
                if wanted.is_some() {
                    return Ok(wanted);
                }
            }
        }
        Ok(None)
    }

    fn accept(
        &mut self,
        deadline: Instant,
        is_wanted: &impl Fn(&str) -> bool,
    ) -> io::Result<Option<String>> {
        while Instant::now() < deadline {
            let mut stream = match self.socket.accept() {
                Ok((stream, _)) => stream,
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock => break,
                    ErrorKind::ConnectionAborted
                    | ErrorKind::ConnectionReset
                    | ErrorKind::Interrupted => continue,
                    _ => return Err(error),
                },
            };
            if self.connections.len() == MAX_CONNECTIONS {
                self.connections.pop_first();
            }
            self.last_token.0 += 1;
            self.poll.registry().register(&mut stream, self.last_token, Interest::READABLE)?;
            self.connections.insert(self.last_token, Connection { stream, head: Vec::new() });
            // Read at once, before a crowd of later connections can displace it.
            if let Some(target) = self.serve(self.last_token, is_wanted) {
                return Ok(Some(target));
            }
        }
        Ok(None)
    }

    fn serve(&mut self, token: Token, is_wanted: &impl Fn(&str) -> bool) -> Option<String> {
        let target = match self.connections.get_mut(&token)?.read_target() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            read => read.ok().filter(|target| is_wanted(target)),
        };
        let (status, body) =
            if target.is_some() { ("200 OK", PAGE) } else { ("404 Not Found", "") };
        let response = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: {}\r\n\
             Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\n\
             Connection: close\r\n\r\n{body}",
            body.len(),
        );
        // It fits a new socket's buffer, and whether the browser stays for it does not matter.
        _ = self.connections.remove(&token)?.stream.write_all(response.as_bytes());
        target
    }
}

impl Connection {
    /// `WouldBlock` until the head is whole.
    fn read_target(&mut self) -> io::Result<String> {
        let mut buffer = [0; 4096];
        while self.head.len() < MAX_HEAD_BYTES {
            match self.stream.read(&mut buffer) {
                Ok(0) => break,
                Ok(length) => self.head.extend_from_slice(&buffer[..length]),
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            }
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut request = httparse::Request::new(&mut headers);
            if request.parse(&self.head).map_err(io::Error::other)?.is_complete() {
                return Ok(request.path.unwrap_or_default().to_owned());
            }
        }
        Err(ErrorKind::InvalidData.into())
    }
}
