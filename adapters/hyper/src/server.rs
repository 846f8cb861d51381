//! Accepts connections, serves each with hyper, and lets them finish at shutdown.

use std::{
    convert::Infallible,
    future::poll_fn,
    io,
    net::SocketAddr,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, future::select, stream::FuturesUnordered};
use hyper::{
    Request,
    body::{Body, Bytes, Frame, Incoming, SizeHint},
    header::{CONNECTION, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use mcp_engine::{
    Server,
    machine::{Budget, Caller},
    runtime::{BoxFuture, Runtime},
    server::{Diagnostic, HttpOptions, HttpService, ServeError},
    transport::{ByteSink, ByteSource},
};

use crate::{alarm::Alarm, socket::Socket};

/// The most that a request's headers may take. Longer ones get 431.
const HEADER_BYTES: usize = 64 * 1024;
/// How long to wait after a failed accept, as when the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long the last responses get to be written, after the grace for their calls.
const LAST_WRITES: Duration = Duration::from_secs(1);
/// How long the rest of a refused request is read. To close a socket with input unread resets the
/// connection, and a client that is still writing would never see the status.
const LINGER: Duration = Duration::from_secs(5);
/// hyper adds timeouts to an `Instant`, which must not overflow.
const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A source of connections.
pub trait Listener {
    /// One connection. It is closed by being dropped.
    type Stream: ByteSource + ByteSink + Unpin;

    /// The next connection.
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Self::Stream>>;

    /// Where a connection comes from, if that is known.
    fn peer(&self, _stream: &Self::Stream) -> Option<SocketAddr> {
        None
    }

    /// May move the serving of a connection to another task. The result must end when that does,
    /// and stop it when dropped. The default serves every connection on the listener's own task.
    fn place(&self, connection: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
        connection
    }
}

/// Serves `listener`'s connections until the shutdown signal is given or the server closes.
///
/// # Errors
/// As [`HttpService::new`], or if the listener is not listening.
pub async fn serve(
    server: &Server,
    runtime: impl Runtime + Clone,
    mut listener: impl Listener,
    options: HttpOptions,
) -> Result<(), ServeError> {
    let service = HttpService::new(&server.with_runtime(runtime.clone()), options)?;
    let (runtime, limits): (Arc<dyn Runtime>, _) = (Arc::new(runtime), service.connection_limits());
    let (mut open, mut stopping) = (FuturesUnordered::new(), service.stopping());
    let mut pause: Option<BoxFuture<'static, ()>> = None;
    let places = Budget::new(limits.connections);
    poll_fn(|cx| {
        while Pin::new(&mut stopping).poll(cx).is_pending() {
            while let Poll::Ready(Some(())) = open.poll_next_unpin(cx) {}
            pause.take_if(|pause| pause.as_mut().poll(cx).is_ready());
            if pause.is_some() || open.len() >= limits.connections {
                return Poll::Pending;
            }
            match ready!(listener.poll_accept(cx)) {
                Ok(stream) => {
    let peer = listener.peer(&stream);
    let mut place = places.share(peer.map(|it| Caller::address(it.ip())).unwrap_or_default());
    // Left waiting, it would stand before everyone else's in the system's queue.
    if !place.resize(1) {
        let fault = "a connection was closed: its address has its share of the limit `connections`";
        server.diagnose(&Diagnostic::Transport(fault.into()));
        cx.waker().wake_by_ref();
        return Poll::Pending;
    }
    let service = peer.map_or_else(|| service.clone(), |peer| service.for_peer(peer));
    let served = connection(service, runtime.clone(), stream).map(move |()| drop(place));
    open.push(listener.place(Box::pin(served)));
}
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                    return Poll::Ready(Err(error));
                }
                Err(error) => {
                    server.diagnose(&Diagnostic::Transport(format!("accept failed: {error}")));
                    pause = Some(runtime.sleep(ACCEPT_PAUSE));
                }
            }
        }
        Poll::Ready(Ok(()))
    })
    .await?;
    drop(listener);
    let finished = pin!(async {
        open.count().await;
        service.drained().await;
    });
    select(finished, runtime.sleep(limits.shutdown_grace.min(YEAR) + LAST_WRITES)).await;
    Ok(())
}

/// A connection's failure concerns only its own client.
async fn connection(
    service: HttpService,
    runtime: Arc<dyn Runtime>,
    stream: impl ByteSource + ByteSink + Unpin,
) {
    let (timeout, mut stopping) =
        (service.connection_limits().io_timeout.min(YEAR), Some(service.stopping()));
    let mut socket = Socket::new(stream, Alarm::new(runtime.clone()), timeout);
    let is_unread = Arc::new(AtomicBool::new(false));
    let respond = service_fn(|request: Request<Incoming>| {
        is_unread.store(!request.body().is_end_stream(), Ordering::Relaxed);
        let request = request.map(|body| Watched { body, is_unread: is_unread.clone() });
        let is_unread = is_unread.clone();
        service.respond(request).map(move |mut response| {
            if is_unread.load(Ordering::Relaxed) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        })
    });
    let outcome = {
        let mut served = pin!(
            http1::Builder::new()
                .timer(Alarm::new(runtime.clone()))
                .header_read_timeout(timeout)
                .max_buf_size(HEADER_BYTES)
                .serve_connection(&mut socket, respond)
        );
        poll_fn(|cx| {
            if stopping.take_if(|signal| Pin::new(signal).poll(cx).is_ready()).is_some() {
                served.as_mut().graceful_shutdown();
            }
            served.as_mut().poll(cx)
        })
        .await
    };
    if outcome.map_or_else(|error| error.is_parse(), |()| is_unread.load(Ordering::Relaxed)) {
        select(poll_fn(|cx| socket.poll_discard(cx)), runtime.sleep(LINGER.min(timeout))).await;
    }
}

/// A request's body, which tells when it has been read to its end.
struct Watched {
    body: Incoming,
    is_unread: Arc<AtomicBool>,
}

impl Body for Watched {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        self.is_unread.store(frame.is_some(), Ordering::Relaxed);
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
