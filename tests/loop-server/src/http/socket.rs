//! One TCP connection, which carries one request at a time. It holds at most a head and one read of
//! input, and one part of a response.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, IoSlice, Read, Write},
    net::Shutdown,
    time::Duration,
};

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderValue, Method, StatusCode, header};
use mcp_engine_core::{
    Now, Tick,
    machine::{Accepted, Arrival, HttpRequest, HttpResponse, HttpTransmit},
};
use mio::{Token, net::TcpStream};

use super::{
    endpoint::{Endpoint, Source},
    framing::{self, Body, HEAD_BYTES},
};
use crate::system::{READ_BYTES, unless_blocked};

pub struct Socket {
    stream: TcpStream,
    peer: Option<std::net::SocketAddr>,
    token: Token,
    state: State,
    input: BytesMut,
    /// The core's own bytes, which count against its budgets until they are dropped.
    output: VecDeque<Bytes>,
    can_read: bool,
    can_write: bool,
    /// There may be a request in `input` that has not been looked at.
    has_input: bool,
    /// The endpoint may have more of the response.
    has_output: bool,
    /// The request asks for no body in its response.
    is_head: bool,
    /// No request follows this one.
    is_last: bool,
    io_timeout: Duration,
    /// When the client must have sent what is awaited, or read more of the output.
    deadline: Tick,
}

enum State {
    Head,
    Body(Box<HttpRequest>, Body),
    Responding(Source),
    /// All of the response is in the output.
    Flushing,
    /// Input is dropped until the client hangs up, since a reset could cost it the response.
    Closing,
}

impl Socket {
    pub fn new(now: Now, stream: TcpStream, token: Token, io_timeout: Duration) -> Self {
        drop(stream.set_nodelay(true));
        Self {
            peer: stream.peer_addr().ok(),
            stream,
            token,
            state: State::Head,
            input: BytesMut::new(),
            output: VecDeque::new(),
            can_read: true,
            can_write: true,
            has_input: false,
            has_output: false,
            is_head: false,
            is_last: false,
            io_timeout,
            deadline: now.tick() + io_timeout,
        }
    }

    /// The poll has an event for it.
    pub fn wake(&mut self) {
        self.can_read = true;
        self.can_write = true;
    }

    /// The endpoint has named its lane.
    pub fn note_output(&mut self) {
        self.has_output = true;
    }

    /// When it next needs a turn, if no event comes first.
    pub fn poll_timeout(&self) -> Option<Tick> {
        if self.has_input || self.wants_read() {
            return Some(Tick::default());
        }
        self.awaits_client().then_some(self.deadline)
    }

    /// Reads once, and hands over a request that is whole. False once the socket has ended.
    pub fn receive(&mut self, now: Now, endpoint: &mut Endpoint) -> bool {
        let outcome = self.read(now, endpoint);
        self.survives(now, endpoint, outcome)
    }

    /// Writes as much as the client has room for. False once the socket has ended.
    pub fn send(&mut self, now: Now, endpoint: &mut Endpoint) -> bool {
        let outcome = self.write(now, endpoint);
        self.survives(now, endpoint, outcome)
    }

    fn survives(&self, now: Now, endpoint: &mut Endpoint, outcome: io::Result<()>) -> bool {
        if let (Err(_), State::Responding(source)) = (&outcome, &self.state) {
            endpoint.disconnected(now, *source);
        }
        outcome.is_ok()
    }

    fn wants_read(&self) -> bool {
        let is_flushing = matches!(self.state, State::Flushing);
        self.can_read && self.input.len() < HEAD_BYTES && !is_flushing
    }

    fn awaits_client(&self) -> bool {
        !matches!(self.state, State::Responding(_)) || !self.output.is_empty()
    }

    fn read(&mut self, now: Now, endpoint: &mut Endpoint) -> io::Result<()> {
        if self.awaits_client() && self.deadline <= now.tick() {
            let State::Body(request, _) = &self.state else {
                return Err(ErrorKind::TimedOut.into());
            };
            self.is_last = true;
            self.queue_whole(now, *request.timed_out());
        }
        if !self.has_input && self.wants_read() {
            let mut chunk = [0; READ_BYTES];
            match unless_blocked(self.stream.read(&mut chunk))? {
                None => self.can_read = false,
                Some(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Some(_) if matches!(self.state, State::Closing) => {}
                Some(length) => {
                    self.input.extend_from_slice(&chunk[..length]);
                    self.has_input = true;
                }
            }
        }
        if std::mem::take(&mut self.has_input)
            && let Err(refusal) = self.parse(now, endpoint)
        {
            self.queue_whole(now, *refusal);
        }
        Ok(())
    }

    fn parse(&mut self, now: Now, endpoint: &mut Endpoint) -> Result<(), Box<HttpResponse>> {
        if let State::Head = self.state {
            self.parse_head(now, endpoint)?;
        }
        let State::Body(request, body) = &mut self.state else { return Ok(()) };
        // What is left of a refused body must not pass for the next request.
        let was_last = std::mem::replace(&mut self.is_last, true);
        while let Some(bytes) = body.take(&mut self.input).map_err(|_| request.unreadable())? {
            request.push(&bytes)?;
        }
        self.is_last = was_last;
        if *body == Body::ENDED
            && let State::Body(request, _) = std::mem::replace(&mut self.state, State::Flushing)
        {
            self.state = State::Responding(endpoint.receive(now, *request, self.token)?);
        }
        Ok(())
    }

    fn parse_head(&mut self, now: Now, endpoint: &Endpoint) -> Result<(), Box<HttpResponse>> {
        self.is_head = false;
        self.is_last = true;
        let Some((head, body)) = framing::take_head(&mut self.input).map_err(empty)? else {
            return Ok(());
        };
        let wants_close = framing::has_token(&head.headers, header::CONNECTION, "close");
        let wants_continue = framing::has_token(&head.headers, header::EXPECT, "100-continue");
        self.is_head = head.method == Method::HEAD;
        self.is_last = wants_close || body != Body::ENDED;
        let request = match endpoint.http.accept_from(Arrival::new().peer(self.peer), head) {
            Accepted::Request(request) => request,
            Accepted::Verify(_) => unreachable!("the endpoint asks for no token"),
            Accepted::Response(response, diagnostic) => {
                if let Some(diagnostic) = diagnostic {
                    eprintln!("{diagnostic}");
                }
                return Err(response.into());
            }
        };
        if let Body::Sized(length) = body {
            request.expect(length)?;
        }
        if wants_continue {
            self.output.push_back(framing::CONTINUE);
        }
        self.is_last = wants_close;
        self.state = State::Body(request.into(), body);
        self.deadline = now.tick() + self.io_timeout;
        Ok(())
    }

    fn write(&mut self, now: Now, endpoint: &mut Endpoint) -> io::Result<()> {
        while self.flush(now)? {
            match self.state {
                State::Responding(source) if self.has_output => {
                    match endpoint.poll_transmit(now, source) {
                        Some(transmit) => self.queue(now, transmit),
                        None => self.has_output = false,
                    }
                }
                State::Flushing if self.is_last => {
                    self.stream.shutdown(Shutdown::Write)?;
                    self.input = BytesMut::new();
                    self.state = State::Closing;
                }
                State::Flushing => {
                    self.has_input = !self.input.is_empty();
                    self.has_output = false;
                    self.state = State::Head;
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// Says whether all of the output has gone.
    fn flush(&mut self, now: Now) -> io::Result<bool> {
        while self.can_write && !self.output.is_empty() {
            let slices = Vec::from_iter(self.output.iter().map(|bytes| IoSlice::new(bytes)));
            let Some(mut length) = unless_blocked(self.stream.write_vectored(&slices))? else {
                self.can_write = false;
                break;
            };
            self.deadline = now.tick() + self.io_timeout;
            while let Some(bytes) = self.output.front_mut() {
                if length < bytes.len() {
                    bytes.advance(length);
                    break;
                }
                length -= bytes.len();
                self.output.pop_front();
            }
        }
        Ok(self.output.is_empty())
    }

    fn queue(&mut self, now: Now, transmit: HttpTransmit) {
        self.deadline = now.tick() + self.io_timeout;
        match transmit {
            HttpTransmit::Response(response) => self.queue_whole(now, response),
            HttpTransmit::Stream(mut response) => {
                let chunked = HeaderValue::from_static("chunked");
                response.headers_mut().insert(header::TRANSFER_ENCODING, chunked);
                self.queue_head(&mut response);
                self.queue(now, HttpTransmit::Chunk(response.into_body()));
            }
            HttpTransmit::Chunk(bytes) if bytes.is_empty() => {}
            HttpTransmit::Chunk(bytes) => self.output.extend(framing::chunk(bytes)),
            HttpTransmit::End => {
                self.output.push_back(framing::LAST_CHUNK);
                self.state = State::Flushing;
            }
        }
    }

    fn queue_whole(&mut self, now: Now, mut response: HttpResponse) {
        if response.status() != StatusCode::NO_CONTENT {
            let length = response.body().len();
            response.headers_mut().entry(header::CONTENT_LENGTH).or_insert(length.into());
        }
        self.queue_head(&mut response);
        if !self.is_head {
            self.output.push_back(response.into_body());
        }
        self.state = State::Flushing;
        self.deadline = now.tick() + self.io_timeout;
    }

    fn queue_head(&mut self, response: &mut HttpResponse) {
        if self.is_last {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        self.output.push_back(framing::head(response));
    }
}

fn empty(status: StatusCode) -> Box<HttpResponse> {
    let mut response = HttpResponse::default();
    *response.status_mut() = status;
    response.into()
}
