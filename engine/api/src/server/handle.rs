//! Serves one message, with no transport.

use std::future::poll_fn;

use super::{
    AuthScope, ServeError, Server,
    alone::{Alone, Served},
    driver::Driver,
};
use crate::{
    Now,
    codec::Frame,
    machine::{Caller, Delivery, Lane, ServerMachine, read_back},
    runtime::{Cancellation, Deferred},
    version::DEFAULT_NEGOTIATED_VERSION,
    wire::{Message, Response},
};

/// What a transport would know about the message given to [`Server::handle`].
#[derive(Debug, Default)]
#[must_use]
pub struct HandleOptions {
    cancellation: Cancellation,
    protocol_version: Option<String>,
    auth: Option<AuthScope>,
}

impl HandleOptions {
    /// No cancellation, no version and no auth scope.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets the caller cancel the request, which then has no response.
    pub fn cancellation(mut self, cancellation: Cancellation) -> Self {
        self.cancellation = cancellation;
        self
    }

    /// Sets the revision of a legacy request; the default is [`DEFAULT_NEGOTIATED_VERSION`]. A
    /// modern request names its own.
    pub fn protocol_version(mut self, version: impl Into<String>) -> Self {
        self.protocol_version = Some(version.into());
        self
    }

    /// Spends a scope from [`Server::authorize`]. A server with an auth provider needs one.
    pub fn auth(mut self, scope: AuthScope) -> Self {
        self.auth = Some(scope);
        self
    }
}

impl Server {
    /// Serves one message, and gives its response. A notification, a response or a cancelled
    /// request has none. `.await` the result, or `.wait()` for it in synchronous code.
    ///
    /// Each message stands alone: no session is kept, notifications have nowhere to go, a listen
    /// stream ends at once, and no HTTP header is checked. Dropping the result cancels the request.
    pub fn handle(
        &self,
        message: impl Into<Message>,
        options: HandleOptions,
    ) -> Deferred<Result<Option<Response>, ServeError>> {
        let (server, frame) = (self.clone(), Frame::from(&message.into()));
        Deferred::new(async move {
            let version = options.protocol_version.as_deref().unwrap_or(DEFAULT_NEGOTIATED_VERSION);
            let mut from = Delivery::from(Lane::MAIN).protocol_version(version);
            let identity = match options.auth {
                Some(scope) => Some(scope.redeem(&server).ok_or(ServeError::Unauthorized)?.into()),
                None => server.identity.clone(),
            };
            let mut caller = Caller::default();
            if let Some(identity) = identity {
                caller = Caller::principal(identity.principal());
                from = from.identity(identity);
            } else if server.shared.auth.is_some() {
                return Err(ServeError::Unauthorized);
            }
            server.check_open()?;
            let snapshot = server.snapshot()?;
            if options.cancellation.is_cancelled() {
                return Ok(None);
            }
            let start = snapshot.runtime.now();
            let mut connection = ServerMachine::new(snapshot.registry.config.clone());
            connection.set_output_budget(server.shared.output.for_caller(caller));
            let admitted = connection.admit(start, from, frame);
            connection.end_streams();
            let alone = Box::new(Alone {
                server,
                snapshot,
                connection,
                start,
                shutdown: None,
                is_shared: false,
            });
            let response = async {
                let served = alone.serve(admitted).await;
                if options.cancellation.is_cancelled() {
                    return None;
                }
                response_of(served, start).await
            };
            Ok(options.cancellation.guard(response).await.ok().flatten())
        })
    }
}

async fn response_of(served: Served<ServerMachine>, start: Now) -> Option<Response> {
    match served {
        Served::Done(mut alone) => take_response(&mut alone.connection),
        Served::Replied(mut alone, open, reply, report) => {
            let mut line = Vec::new();
            alone.connection.answer(start, open, reply, &mut line);
            report.send();
            as_response(read_back(&line))
        }
        Served::Driven(mut driver) => {
            let look = |driver: &mut Driver<ServerMachine>| {
                let response = take_response(driver.machine());
                (response.is_some() || driver.machine().is_lane_idle(Lane::MAIN))
                    .then_some(response)
            };
            poll_fn(|cx| driver.poll_until(cx, look)).await
        }
    }
}

fn take_response(machine: &mut ServerMachine) -> Option<Response> {
    std::iter::from_fn(|| machine.poll_message(Lane::MAIN)).find_map(as_response)
}

fn as_response(message: Message) -> Option<Response> {
    match message {
        Message::Response(response) => Some(response),
        _ => None,
    }
}
