//! Sockets that one thread watches, under the shared HTTP server.

use std::{
    io,
    task::{Context, Poll, ready},
};

use mcp_engine::{
    Server,
    runtime::System,
    server::{HttpOptions, ServeError},
};
use mio::{
    Interest,
    net::{TcpListener, TcpStream},
};

use crate::{
    reactor::Reactor,
    socket::{Socket, Watcher},
};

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
    let reactor = Reactor::new()?;
    let watcher = Watcher::of(&reactor)?;
    let socket = watcher.watch(TcpListener::from_std(listener), Interest::READABLE)?;
    let listener = Listener { socket, watcher };
    reactor.block_on(mcp_engine_hyper::serve(server, System::new(), listener, options))?
}

struct Listener {
    socket: Socket<TcpListener>,
    watcher: Watcher,
}

impl mcp_engine_hyper::Listener for Listener {
    type Stream = Socket<TcpStream>;

    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Self::Stream>> {
        if self.socket.is_waiting(cx) {
            return Poll::Pending;
        }
        let (socket, _) = ready!(self.socket.poll(cx, |it| it.accept()))?;
        _ = socket.set_nodelay(true);
        Poll::Ready(self.watcher.watch(socket, Interest::READABLE | Interest::WRITABLE))
    }

    fn peer(&self, stream: &Self::Stream) -> Option<std::net::SocketAddr> {
        stream.socket.peer_addr().ok()
    }
}
