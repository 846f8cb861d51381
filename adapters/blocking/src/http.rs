//! Sockets that one thread watches, under the shared HTTP server.

use std::{
    io::{self, Read, Write},
    task::{Context, Poll, ready},
};

use mcp_engine::{
    Server,
    runtime::System,
    server::{HttpOptions, ServeError},
    transport::{ByteSink, ByteSource},
};
use mio::{
    Interest, Registry, Token,
    net::{TcpListener, TcpStream},
};

use crate::reactor::{Reactor, Wakers, lock, pending_if_blocked};

/// Serves Streamable HTTP on `listener`, until the options' shutdown signal is given or the server
/// closes. This thread serves all connections, so an idle one costs no thread.
///
/// ```no_run
/// # fn run(server: mcp_engine::Server) -> Result<(), mcp_engine::BoxError> {
/// let listener = std::net::TcpListener::bind("127.0.0.1:8000")?;
/// mcp_engine_blocking::serve_http(&server, listener, Default::default())?;
/// # Ok(()) }
/// ```
///
/// # Errors
/// If the server is closed, or the options cannot work.
pub fn serve_http(
    server: &Server,
    listener: std::net::TcpListener,
    options: HttpOptions,
) -> Result<(), ServeError> {
    listener.set_nonblocking(true)?;
    let (reactor, mut socket, token) = (Reactor::new()?, TcpListener::from_std(listener), Token(1));
    reactor.registry().register(&mut socket, token, Interest::READABLE)?;
    let listener = Listener {
        socket: Socket { socket, token, wakers: reactor.wakers.clone() },
        registry: reactor.registry().try_clone()?,
        last_token: token,
    };
    reactor.block_on(mcp_engine_hyper::serve(server, System::new(), listener, options))?
}

struct Listener {
    socket: Socket<TcpListener>,
    registry: Registry,
    last_token: Token,
}

struct Socket<T> {
    socket: T,
    token: Token,
    wakers: Wakers,
}

impl<T> Socket<T> {
    /// The reactor runs on this same thread, so no event can slip in before the waker is stored.
    fn poll<R>(
        &mut self,
        cx: &Context<'_>,
        work: impl FnOnce(&mut T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let outcome = pending_if_blocked(work(&mut self.socket));
        if outcome.is_pending() {
            lock(&self.wakers).insert(self.token, cx.waker().clone());
        }
        outcome
    }
}

impl<T> Drop for Socket<T> {
    fn drop(&mut self) {
        lock(&self.wakers).remove(&self.token);
    }
}

impl mcp_engine_hyper::Listener for Listener {
    type Stream = Socket<TcpStream>;

    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Self::Stream>> {
        let (mut socket, _) = ready!(self.socket.poll(cx, |it| it.accept()))?;
        _ = socket.set_nodelay(true);
        self.last_token.0 += 1;
        self.registry.register(
            &mut socket,
            self.last_token,
            Interest::READABLE | Interest::WRITABLE,
        )?;
        Poll::Ready(Ok(Socket {
            socket,
            token: self.last_token,
            wakers: self.socket.wakers.clone(),
        }))
    }
}

impl ByteSource for Socket<TcpStream> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |it| it.read(buffer))
    }
}

impl ByteSink for Socket<TcpStream> {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |it| it.write(bytes))
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
