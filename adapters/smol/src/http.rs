//! smol's sockets under the shared HTTP server.

use std::{
    io,
    net::{self, TcpStream},
    sync::Arc,
    task::{Context, Poll, ready},
};

use mcp_engine::{
    Server,
    server::{HttpOptions, ServeError},
};
use smol::{Async, net::TcpListener};

use crate::{Smol, streams::Watched};

/// Serves Streamable HTTP on `listener`, until the options' shutdown signal is given or the server
/// closes. All connections are served by the task that awaits this.
///
/// ```no_run
/// # async fn run(server: mcp_engine::Server) -> Result<(), mcp_engine::BoxError> {
/// let listener = smol::net::TcpListener::bind("127.0.0.1:8000").await?;
/// mcp_engine_smol::serve_http(&server, listener, Default::default()).await?;
/// # Ok(()) }
/// ```
///
/// # Errors
/// If the server is closed, or the options cannot work.
pub async fn serve_http(
    server: &Server,
    listener: TcpListener,
    options: HttpOptions,
) -> Result<(), ServeError> {
    mcp_engine_hyper::serve(server, Smol::new(), Listener(listener.into()), options).await
}

struct Listener(Arc<Async<net::TcpListener>>);

impl mcp_engine_hyper::Listener for Listener {
    type Stream = Watched<TcpStream>;

    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Self::Stream>> {
        let stream = loop {
            match self.0.get_ref().accept() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready!(self.0.poll_readable(cx))?
                }
                accepted => break accepted?.0,
            }
        };
        _ = stream.set_nodelay(true);
        Poll::Ready(Ok(Watched::new(Async::new(stream)?)))
    }

    fn peer(&self, watched: &Self::Stream) -> Option<net::SocketAddr> {
        watched.stream.get_ref().peer_addr().ok()
    }
}
