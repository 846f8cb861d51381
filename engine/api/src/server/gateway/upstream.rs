//! The settings of one forwarded server.

use std::{fmt, sync::Arc, time::Duration};

use crate::{
    Client,
    client::ClientError,
    machine::{Entry, Identity},
    runtime::BoxFuture,
    server::error::guarded,
};

type NameFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;
type CallerFilter = Arc<dyn Fn(&Identity, &str) -> bool + Send + Sync>;
pub(super) type Connect =
    Arc<dyn Fn() -> BoxFuture<'static, Result<Client, ClientError>> + Send + Sync>;

/// A server to [`forward`](crate::server::ServerBuilder::forward), with the rules for it. A plain [`Client`]
/// converts into one. Build that with [`for_gateway`](crate::client::ClientBuilder::for_gateway).
///
/// A filter is given an entry's name as the upstream server has it: that of a tool or a prompt, a URI, or
/// a URI template.
///
/// ```
/// use mcp_engine::{Client, Server, Tool, server::Upstream};
///
/// let notes = Server::builder("notes", "1.0.0")
///     .tool("read", Tool::new(|| "Buy milk"))
///     .tool("erase", Tool::new(|| "Erased"))
///     .build()?;
/// let notes = Client::builder("gateway", "1.0.0").for_gateway().connect(notes).wait()?;
/// let harmless = Upstream::new(notes).only(|name| name != "erase");
/// let gateway = Server::builder("gateway", "1.0.0").forward("notes", harmless).build()?;
///
/// let host = Client::builder("host", "1.0.0").connect(gateway).wait()?;
/// assert_eq!(host.list_tools().wait()?.len(), 1);
/// assert_eq!(host.call_tool("notes_read", ()).wait()?.text(), "Buy milk");
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Upstream {
    pub(super) client: Client,
    scopes: Vec<String>,
    only: Option<NameFilter>,
    visible_to: Option<CallerFilter>,
    pub(super) connect_for_caller: Option<Connect>,
    pub(super) patience: Duration,
    pub(super) held_calls: usize,
    pub(super) hold_time: Duration,
    pub(super) connections: usize,
    /// It also takes the methods that the specification does not have.
    pub(super) is_whole: bool,
}

impl Upstream {
    #[cfg(feature = "arbitrary")]
    pub(in crate::server) fn is_connected(&self) -> bool {
        matches!(self.client.state(), crate::client::ConnectionState::Connected)
    }

    /// All that the client's server offers, for every caller.
    pub fn new(client: Client) -> Self {
        Self {
            client,
            scopes: Vec::new(),
            only: None,
            visible_to: None,
            connect_for_caller: None,
            patience: Duration::from_secs(15),
            held_calls: 256,
            hold_time: Duration::from_secs(600),
            connections: 64,
            is_whole: false,
        }
    }

    /// Lets only callers with all these scopes use it. Others still see its entries, and are told which
    /// scopes to ask for. The server needs an auth provider.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Forwards only the entries whose names `filter` accepts. Its panic counts as a no.
    pub fn only(mut self, filter: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.only = Some(Arc::new(move |name| guarded(|| filter(name)).unwrap_or(false)));
        self
    }

    /// Makes each entry exist only for the callers that `filter` accepts with its name. Its panic counts as
    /// a no. The server needs an auth provider.
    pub fn visible_to(
        mut self,
        filter: impl Fn(&Identity, &str) -> bool + Send + Sync + 'static,
    ) -> Self {
        let filter = move |caller: &_, name: &_| guarded(|| filter(caller, name)).unwrap_or(false);
        self.visible_to = Some(Arc::new(filter));
        self
    }

    /// Has `connect` make a connection of its own for each principal, or else each session, whose calls go to
    /// a legacy server. Such a server then keeps their state apart, and can ask several at once.
    ///
    /// A connection ends with its session, or after 30 minutes with no call. Lists, subscriptions and the
    /// calls of anyone else use the first client.
    ///
    /// On a shared connection to a legacy server on stdio, a question or log message reaches a call
    /// only if no other call can have caused it:
    ///
    /// | Another call that | Prevents delivery |
    /// |---|---|
    /// | is at work | unless both calls come from one legacy host on stdio, which is not told the call either |
    /// | waits for an answer, or was cancelled in the last minute | unless both calls come from one principal or one host on stdio |
    /// | has ended in the last minute | if it came from another principal or another stdio connection, since its work may go on |
    pub fn separate_callers<F>(mut self, connect: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Client, ClientError>> + Send + 'static,
    {
        self.connect_for_caller = Some(Arc::new(move || Box::pin(connect())));
        self
    }

    /// How many connections [`separate_callers`](Self::separate_callers) keeps. A call that needs one more is
    /// refused. Default: 64.
    pub fn connections(self, limit: usize) -> Self {
        Self { connections: limit, ..self }
    }

    /// How long a first listing or a call waits while the server is still being reached. Default: 15 s.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// How many calls of a legacy server wait for a modern caller's answers. Each 256 KiB of arguments
    /// counts as another, and each caller gets a fair share. Past it, questions are refused. Default: 256.
    pub fn held_calls(self, limit: usize) -> Self {
        Self { held_calls: limit, ..self }
    }

    /// How long such a call waits for one round of answers, before it is cancelled. Default: 10 minutes.
    pub fn hold_time(self, limit: Duration) -> Self {
        Self { hold_time: limit, ..self }
    }

    pub(super) fn needs_identity(&self) -> bool {
        !self.scopes.is_empty() || self.visible_to.is_some()
    }

    pub(super) fn has_rules(&self) -> bool {
        self.needs_identity() || self.only.is_some()
    }

    pub(super) fn includes(&self, name: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only(name))
    }

    /// Its rules for what it does not list, and so has no entry to hold them.
    pub(super) fn admits(&self, caller: Option<&Identity>, name: &str) -> bool {
        let passes = |caller: &Identity| {
            self.scopes.iter().all(|scope| caller.has_scope(scope))
                && self.visible_to.as_ref().is_none_or(|filter| filter(caller, name))
        };
        self.includes(name) && (!self.needs_identity() || caller.is_some_and(passes))
    }

    /// `entry` under its rules.
    pub(super) fn restrict<T>(&self, entry: Entry<T>, name: String) -> Entry<T> {
        let entry = entry.scopes(&self.scopes);
        match self.visible_to.clone() {
            _ if !self.includes(&name) => entry.visible_to(|_| false),
            Some(filter) => entry.visible_to(move |caller| filter(caller, &name)),
            None => entry,
        }
    }
}

impl From<Client> for Upstream {
    fn from(client: Client) -> Self {
        Self::new(client)
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").field("client", &self.client).finish_non_exhaustive()
    }
}
