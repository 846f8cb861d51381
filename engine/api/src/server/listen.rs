//! Serves one transport until it ends.

use std::{
    future::poll_fn,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{self, Poll},
};

use super::{
    ServeError, Server,
    driver::{Driver, OwnedDriver},
    inbox::Inbox,
};
use crate::{
    codec::Frame,
    machine::{Caller, Delivery, Diagnostic, Lane, ServerMachine},
    runtime::{BoxFuture, Deferred, take_turns},
    transport::{BytePump, MessagePump, MessageTransport, Port, Pump, Streams},
    wire::Message,
};

/// Numbers the connections, so that each has its own share of the threads.
static CONNECTIONS: AtomicUsize = AtomicUsize::new(0);

/// A transport that brings its own requests, as a queue or an RPC framework does. It calls
/// [`Server::authorize`] and [`Server::handle`] itself.
pub trait RequestTransport: Send + 'static {
    /// Serves until there are no more requests. The future is dropped when the server closes.
    fn serve(self: Box<Self>, server: Server) -> BoxFuture<'static, io::Result<()>>;
}

/// What a server can [`listen`](Server::listen) on: [`Streams`], any [`MessageTransport`] or any
/// [`RequestTransport`]. `Marker` is inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a transport",
    note = "implement `MessageTransport` or `RequestTransport` for it, or wrap byte streams in `Streams`"
)]
pub trait ServerTransport<Marker>: Serve<Marker> {}

#[diagnostic::do_not_recommend]
impl<T: Serve<Marker>, Marker> ServerTransport<Marker> for T {}

/// Public only so that `ServerTransport` can name it.
pub trait Serve<Marker>: Send + 'static {
    fn run(self, server: Server) -> impl Future<Output = Result<(), ServeError>> + Send;
}

impl Serve<Streams> for Streams {
    async fn run(self, server: Server) -> Result<(), ServeError> {
        let pump = BytePump::new(self, &server.shared.limits);
        Connection::serve(server, pump).await
    }
}

impl<T: MessageTransport> Serve<Box<dyn MessageTransport>> for T {
    async fn run(self, server: Server) -> Result<(), ServeError> {
        Connection::serve(server, MessagePump(self)).await
    }
}

impl<T: RequestTransport> Serve<Box<dyn RequestTransport>> for T {
    async fn run(self, server: Server) -> Result<(), ServeError> {
        server.check_open()?;
        let closed = server.shared.closed.clone();
        Ok(closed.guard(Box::new(self).serve(server)).await.unwrap_or(Ok(()))?)
    }
}

impl Server {
    /// Serves one transport until its peer hangs up or the server closes. Dropping the result
    /// cancels that transport's calls.
    ///
    /// It fails at once on a closed server, or if the server has an auth provider and nobody is known to
    /// be the caller. Only a [`RequestTransport`] can check tokens; for any other, name the caller with
    /// [`local_identity`](super::ServerBuilder::local_identity) or [`with_identity`](Self::with_identity).
    pub fn listen<M>(
        &self,
        transport: impl ServerTransport<M>,
    ) -> Deferred<Result<(), ServeError>> {
        let server = self.clone();
        Deferred::new(async move { transport.run(server).await })
    }
}

struct Connection<P> {
    driver: OwnedDriver<ServerMachine>,
    pump: P,
    read_error: Option<io::Error>,
}

impl<P: Pump> Connection<P> {
    async fn serve(server: Server, pump: P) -> Result<(), ServeError> {
        let identity = server.identity.clone().or_else(|| server.shared.local_identity.clone());
        if server.shared.auth.is_some() && identity.is_none() {
            return Err(ServeError::UnauthenticatedTransport);
        }
        server.check_open()?;
        let snapshot = server.snapshot()?;
        let mut machine = ServerMachine::new(snapshot.registry.config.clone());
        let number = CONNECTIONS.fetch_add(1, Ordering::Relaxed);
        let caller = identity.as_ref().map(|it| Caller::principal(it.principal()));
        let caller = caller.unwrap_or_default().channel(number.to_le_bytes());
        let output = machine.output_budget().for_caller(caller);
        let driver = Driver::start(
            Arc::new(Inbox::new(Server { identity, ..server }, output, true)),
            snapshot,
            machine,
            None,
        );
        let mut connection = Self { driver, pump, read_error: None };
        let ended = poll_fn(|cx| take_turns(cx, |cx| connection.turn(cx))).await;
        let Self { mut driver, pump, .. } = connection;
        drop(pump);
        // The process may end next, so the handlers that run on get their grace first.
        if !driver.connection.is_closed() {
            driver.end_of_input();
        }
        driver.run_until(|it| it.connection.is_closed() && !it.server().is_closed()).await;
        driver.server().prepare_to_exit().await;
        match ended {
            Err(error) if !is_hang_up(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Reading, writing, calls and time each get their share, and none waits for another.
    fn turn(&mut self, cx: &mut task::Context<'_>) -> Poll<Option<io::Result<()>>> {
        let Self { driver, pump, read_error } = self;
        let driver = &mut **driver;
        driver.turn();
        let input = if driver.wants_input() { Some(pump.poll_input(cx, driver)) } else { None };
        let input_is_dry = matches!(input, Some(Poll::Pending));
        if let Some(Poll::Ready(Err(error))) = input {
            *read_error = Some(error);
            driver.end_of_input();
        }
        match pump.poll_output(cx, driver) {
            Poll::Ready(Err(error)) => {
                driver.connection.lane_closed(driver.now, Lane::MAIN);
                Poll::Ready(Some(Err(error)))
            }
            output
                if driver.connection.is_closed()
                    && (output.is_ready() || driver.has_given_up()) =>
            {
                Poll::Ready(Some(read_error.take().map_or(Ok(()), Err)))
            }
            _ if driver.wants_input() && !input_is_dry => Poll::Ready(None),
            _ => driver.poll_due(cx).map(|()| None),
        }
    }
}

impl Port for Driver<ServerMachine> {
    fn wants_input(&self) -> bool {
        self.connection.wants_input()
    }

    fn receive(&mut self, frame: Frame<'_>) {
        self.refresh();
        self.connection.receive(self.now, delivery(self.server()), frame);
        self.act();
    }

    fn receive_and_answer(&mut self, frame: Frame<'_>, out: &mut Vec<u8>) {
        self.refresh();
        if let Some((call, open)) = self.connection.admit(self.now, delivery(self.server()), frame)
        {
            self.serve(call, open, out);
        }
        self.act();
    }

    fn end_of_input(&mut self) {
        self.connection.end_of_input(self.now);
        self.act();
    }

    fn diagnose(&mut self, diagnostic: Diagnostic) {
        self.server().diagnose(&diagnostic);
    }

    fn transmit_line(&mut self, out: &mut Vec<u8>) -> bool {
        self.connection.poll_transmit(Lane::MAIN, out).is_some()
    }

    fn transmit_message(&mut self) -> Option<Message> {
        self.connection.poll_message(Lane::MAIN)
    }
}

fn delivery(server: &Server) -> Delivery<'static> {
    server.identity.iter().cloned().fold(Lane::MAIN.into(), Delivery::identity)
}

fn is_hang_up(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset};
    matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset)
}
