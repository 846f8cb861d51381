//! The typed client: one API for every revision, from async or plain synchronous code.
//!
//! Whatever takes time returns a [`Call`] or a [`Deferred`]: `.await` it, or `.wait()` for it. An
//! adapter adds only the ways to reach a server.
//!
//! ```
//! use mcp_engine::{Client, Server, Tool};
//!
//! let server = Server::builder("clock", "1.0.0").tool("noon", Tool::new(|| "12:00")).build()?;
//! let client = Client::builder("reader", "1.0.0").connect(server).wait()?;
//! assert_eq!(client.list_tools().wait()?[0].name, "noon");
//! assert_eq!(client.call_tool("noon", ()).wait()?.text(), "12:00");
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```

mod builder;
mod call;
#[cfg(feature = "oauth")]
mod credentials;
mod driver;
#[cfg(feature = "http-client")]
mod http;
mod link;
mod methods;
#[cfg(feature = "oauth")]
mod oauth;
mod responder;
mod rounds;
mod state;
mod subscription;

use std::{
    fmt,
    sync::{Arc, Mutex, OnceLock},
};

use futures_channel::mpsc;

#[cfg(feature = "http-client")]
pub use self::http::{AuthContext, Authorizer, HttpRoute, HttpTarget, Proxy};
pub use self::{
    builder::ClientBuilder,
    call::Call,
    link::ClientTransport,
    methods::Started,
    responder::Responder,
    rounds::{Round, Step},
    state::ConnectionState,
    subscription::{Changes, Subscription},
};
#[cfg(feature = "oauth")]
pub use self::{
    credentials::{CredentialStore, MemoryCredentialStore, RecordLock},
    oauth::OAuth,
};
use self::{driver::Command, state::Status};
#[doc(no_inline)]
pub use crate::machine::{
    Change, ClientError, ClientErrorKind, Diagnostic, List, Reconnect, ServerInfo,
};
use crate::{
    runtime::{Cancellation, Deferred},
    wire::{ClientCapabilities, Implementation, Notification},
};

/// A connection to one server. Clones are cheap, and share it.
///
/// It closes in the background once every clone, call and subscription is dropped.
///
/// The client reads what it can of a malformed response:
///
/// - It takes `[]` for an empty object, and null for an absent field. It leaves `arguments` and
///   `structuredContent` as they are.
/// - It skips log noise before the first `{`, and turns half a surrogate pair into U+FFFD. A
///   response that is still not valid JSON or UTF-8 fails its call.
/// - An error with a null id fails the call if only one request is outstanding. "Method not found"
///   does not, since some servers answer a notification with that.
#[derive(Clone)]
pub struct Client(Arc<Handle>);

/// Ends once a closed client's session is deleted or its child process is gone. `.await` it,
/// [`wait`](Self::wait) for it, or drop it.
#[derive(Debug)]
pub struct Closing(Deferred<()>);

/// Closes the connection when dropped.
struct Handle(Arc<Shared>);

/// What the handles share with the driver.
struct Shared {
    commands: mpsc::UnboundedSender<Command>,
    capabilities: ClientCapabilities,
    #[cfg(feature = "gateway")]
    runtime: Arc<dyn crate::runtime::Runtime>,
    status: Mutex<Status>,
    /// Why the connection has closed.
    failure: OnceLock<ClientError>,
    /// Given once nothing is left of it.
    ended: Cancellation,
}

impl Client {
    /// Starts a client that gives this name and version to its server.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> ClientBuilder {
        ClientBuilder::new(Implementation::new(name, version))
    }

    /// Sends a notification, such as one of an extension. Nothing tells whether it arrived.
    pub fn notify(&self, notification: Notification) {
        self.shared().send(Command::Notify(notification));
    }

    /// Fails every open call at once, and ends the connection in the background.
    pub fn close(&self) -> Closing {
        self.shared().send(Command::Close);
        Closing(self.shared().ended.cancelled())
    }

    /// The runtime that its connection is a task of.
    #[cfg(feature = "gateway")]
    pub(crate) fn runtime(&self) -> &dyn crate::runtime::Runtime {
        &*self.shared().runtime
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn shared_runtime(&self) -> &Arc<dyn crate::runtime::Runtime> {
        &self.shared().runtime
    }

    fn shared(&self) -> &Shared {
        &self.0.0
    }
}

impl Closing {
    /// Blocks this thread until then.
    ///
    /// # Panics
    /// As [`Deferred::wait`].
    pub fn wait(self) {
        self.0.wait();
    }
}

impl IntoFuture for Closing {
    type Output = ();
    type IntoFuture = Deferred<()>;

    fn into_future(self) -> Deferred<()> {
        self.0
    }
}

impl Shared {
    /// A command that comes too late is dropped, which wakes whoever waits for its outcome.
    fn send(&self, command: Command) {
        _ = self.commands.unbounded_send(command);
    }

    /// For a call whose driver is gone.
    fn failure(&self) -> ClientError {
        self.failure
            .get_or_init(|| {
                ClientError::new(ClientErrorKind::Transport, "the client's runtime has stopped")
            })
            .clone()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.send(Command::Close);
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("failure", &self.failure()).finish_non_exhaustive()
    }
}
