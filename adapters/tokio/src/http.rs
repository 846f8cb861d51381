//! tokio's sockets under the shared HTTP server.

use std::{
    io,
    net::SocketAddr,
    task::{Context, Poll, ready},
};

use mcp_engine::{
    Server,
    runtime::BoxFuture,
    server::{HttpOptions, HttpService, ServeError},
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::{Tokio, streams::Stream};

/// Serves Streamable HTTP on `listener`, until the options' shutdown signal is given or the server
/// closes. Each connection is a task, and dropping the result ends them all.
///
/// ```no_run
/// # async fn run(server: mcp_engine::Server) -> Result<(), mcp_engine::BoxError> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
/// mcp_engine_tokio::serve_http(&server, listener, Default::default()).await?;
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
    mcp_engine_hyper::serve(server, Tokio::current(), Listener(listener), options).await
}

/// The endpoint of `server` on this tokio runtime, to mount in axum or any other framework on tower.
///
/// It shuts down when `signal` ends. A framework waits for every response, and only that ends the streams.
///
/// ```no_run
/// # async fn run(server: mcp_engine::Server, signal: std::future::Ready<()>) -> Result<(), mcp_engine::BoxError> {
/// let mcp = mcp_engine_tokio::http_service(&server, Default::default(), signal)?;
/// let app = axum::Router::new().nest_service("/mcp", mcp.clone());
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
/// axum::serve(listener, app).with_graceful_shutdown(mcp.stopping()).await?;
/// mcp.drained().await;
/// # Ok(()) }
/// ```
///
/// # Errors
/// As [`serve_http`].
///
/// # Panics
/// Outside a tokio runtime.
pub fn http_service(
    server: &Server,
    options: HttpOptions,
    signal: impl Future + Send + 'static,
) -> Result<HttpService, ServeError> {
    let service = HttpService::new(&server.with_runtime(Tokio::current()), options)?;
    tokio::spawn(service.shutdown_on(signal));
    Ok(service)
}

struct Listener(TcpListener);

impl mcp_engine_hyper::Listener for Listener {
    type Stream = Stream<TcpStream>;

    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Self::Stream>> {
        let (stream, _) = ready!(self.0.poll_accept(cx))?;
        _ = stream.set_nodelay(true);
        Poll::Ready(Ok(Stream(Box::pin(stream))))
    }

    fn peer(&self, stream: &Self::Stream) -> Option<SocketAddr> {
        stream.0.peer_addr().ok()
    }

    fn place(&self, connection: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
        let mut aborted_on_drop = JoinSet::new();
        aborted_on_drop.spawn(connection);
        Box::pin(async move { drop(aborted_on_drop.join_next().await) })
    }
}
