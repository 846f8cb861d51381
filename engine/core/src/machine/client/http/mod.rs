//! A client's side of Streamable HTTP in both eras, and of the older HTTP+SSE transport
//! (basic/transports). It makes no request itself.

mod coding;
mod cookies;
mod exchange;
mod farewell;
mod location;
mod outcome;
mod response;
mod resumption;
mod session;

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, Request, Uri, request, response::Parts as ResponseHead};

pub use self::{coding::BodyDecoder, exchange::ExchangeId, location::PublicOnly};
use self::{
    cookies::Jar,
    exchange::{Exchanges, Next, Stage},
    farewell::Farewell,
    session::{Session, SessionState},
};
use super::{Channel, ClientConfig, ClientError, ClientMachine};
use crate::Tick;

/// A [`ClientMachine`] that reaches its server over HTTP, with no I/O of its own. Sessions,
/// resumption, redirects, cookies, compressed bodies and the fall-back to HTTP+SSE are its business.
///
/// Whoever owns it repeats these steps, until it [`is_finished`](Self::is_finished):
///
/// 1. Start operations and act on effects, through [`client`](Self::client). Close it there too.
/// 2. Carry out each [`HttpAction`] from [`poll_action`](Self::poll_action).
/// 3. Sleep until the network has news or [`poll_timeout`](Self::poll_timeout) is due.
/// 4. Report the news. An exchange has [a response](Self::handle_response), any number of
///    [chunks](Self::handle_chunk) and [an end](Self::handle_end), unless it
///    [fails](Self::handle_failure) on the way. Or call [`handle_timeout`](Self::handle_timeout).
///
/// No order panics, and news of a closed exchange is ignored. Memory is bounded if the effects of
/// one chunk are taken before the next is given.
///
/// ```
/// use mcp_engine_core::{Tick, machine::*, wire::Implementation};
///
/// let now = Tick::default();
/// let config = ClientConfig::new(Implementation::new("player", "1.0.0"));
/// let mut machine = HttpClientMachine::new(config, "https://dice.example/mcp", now)?;
///
/// let Some(HttpAction::Send { exchange, request, .. }) = machine.poll_action(now) else { panic!() };
/// assert_eq!(request.headers()["mcp-method"], "server/discover");
/// let (response, ()) = http::Response::new(()).into_parts();
/// let body = br#"{"jsonrpc": "2.0", "id": 1,
///     "result": {"supportedVersions": ["2026-07-28"], "capabilities": {}}}"#;
/// machine.handle_response(now, exchange, request.into_parts().0, response);
/// machine.handle_chunk(now, exchange, body);
/// machine.handle_end(now, exchange);
/// assert!(matches!(machine.client().poll_effect(), Some(ClientEffect::Connected(_))));
/// # Ok::<(), ClientError>(())
/// ```
pub struct HttpClientMachine {
    client: ClientMachine,
    /// The MCP endpoint, after any permanent redirect of a POST.
    url: Uri,
    /// Where an HTTP+SSE server takes its messages. Their responses come on its one stream.
    sse_endpoint: Option<Uri>,
    headers: HeaderMap,
    cookies: Jar,
    answers_challenges: bool,
    session: Session,
    session_state: SessionState,
    farewell: Farewell,
    exchanges: Exchanges,
    actions: VecDeque<HttpAction>,
}

/// What an [`HttpClientMachine`] needs done. A variant that is added later will be opt-in.
#[derive(Debug)]
#[non_exhaustive]
pub enum HttpAction {
    /// Add your credentials to this request, and send it once. Follow no redirect.
    #[non_exhaustive]
    Send {
        /// The name under which to report what comes of it.
        exchange: ExchangeId,
        /// The request.
        request: Request<Bytes>,
    },
    /// The server answered 401 or 403. Get new credentials, perhaps with an `oauth::Flow`, and call
    /// [`answer_challenge`](HttpClientMachine::answer_challenge). Meanwhile the wait for a
    /// connection or a stream does not time out. One request is challenged at most three times.
    #[non_exhaustive]
    Challenge {
        /// The name under which to answer.
        exchange: ExchangeId,
        /// The head of the request, as it was sent.
        request: request::Parts,
        /// The head of the refusal.
        response: ResponseHead,
    },
    /// Abort this exchange if it is still open, and forget it. Each of the others leads to one.
    Close(ExchangeId),
}

impl HttpClientMachine {
    /// A machine for the server at `url`, with its first request ready.
    ///
    /// # Errors
    /// If that is no HTTP or HTTPS URL, or holds a user name. The error does not show it.
    pub fn new(config: ClientConfig, url: &str, now: impl Into<Tick>) -> Result<Self, ClientError> {
        let mut client = ClientMachine::new(Arc::new(config.channel(Channel::Exchanges)), now);
        client.abandoned = Some(Vec::new());
        Ok(Self {
            client,
            url: location::parse(url)?,
            sse_endpoint: None,
            headers: HeaderMap::new(),
            cookies: Jar::default(),
            answers_challenges: false,
            session: Session::default(),
            session_state: SessionState::None,
            farewell: Farewell::NotBegun,
            exchanges: Exchanges::default(),
            actions: VecDeque::new(),
        })
    }

    /// Adds a header to every later request. All of them go to the origin of the URL.
    ///
    /// # Errors
    /// If HTTP cannot carry it. The error does not show the value, which may be a secret.
    pub fn add_header(&mut self, name: &str, value: &str) -> Result<(), ClientError> {
        let unfit = || {
            ClientError::transport(format!(
                "the header {name:?} has a name or value that HTTP cannot carry"
            ))
        };
        let name = http::HeaderName::try_from(name).map_err(|_| unfit())?;
        let mut value = http::HeaderValue::try_from(value.trim_ascii()).map_err(|_| unfit())?;
        value.set_sensitive(true);
        self.headers.append(name, value);
        Ok(())
    }

    /// Opts in to [`HttpAction::Challenge`]. Without that, a 401 or 403 fails its request.
    pub fn enable_challenges(&mut self) {
        self.answers_challenges = true;
    }

    /// The server's URL. A permanent redirect moves it.
    pub fn url(&self) -> &Uri {
        &self.url
    }

    /// The client, for its operations, questions and effects. Leave its input, its output and its
    /// timeout to this machine.
    pub fn client(&mut self) -> &mut ClientMachine {
        &mut self.client
    }

    /// The next thing to do on the network.
    pub fn poll_action(&mut self, now: impl Into<Tick>) -> Option<HttpAction> {
        self.client.now = now.into();
        if self.actions.is_empty() {
            self.follow_client();
        }
        self.actions.pop_front()
    }

    /// Takes the head of a response, with that of its `request` as it was sent.
    pub fn handle_response(
        &mut self,
        now: impl Into<Tick>,
        exchange: ExchangeId,
        request: request::Parts,
        response: ResponseHead,
    ) {
        self.step(now.into(), exchange, |machine, it| machine.read_head(it, request, response));
    }

    /// Takes the next bytes of a response's body.
    pub fn handle_chunk(&mut self, now: impl Into<Tick>, exchange: ExchangeId, chunk: &[u8]) {
        self.step(now.into(), exchange, |machine, it| match &mut it.decoder {
            Some(decoder) => {
                let chunk = decoder.decode(chunk, machine.client.config.limits.message_bytes)?;
                machine.read_chunk(it, &chunk)
            }
            None => machine.read_chunk(it, chunk),
        });
    }

    /// Reports that a response's body is complete.
    pub fn handle_end(&mut self, now: impl Into<Tick>, exchange: ExchangeId) {
        self.step(now.into(), exchange, Self::read_end);
    }

    /// Reports that an exchange broke, or that no credentials could be had for it.
    pub fn handle_failure(
        &mut self,
        now: impl Into<Tick>,
        exchange: ExchangeId,
        error: ClientError,
    ) {
        self.step(now.into(), exchange, |machine, it| match it.stage {
            // The status has already said how it went.
            Stage::Refused { .. } | Stage::Draining { .. } => machine.read_end(it),
            _ => Err(error),
        });
    }

    /// Ends a [challenge](HttpAction::Challenge). With new credentials the request is sent again,
    /// and without them it fails with the server's refusal. Cached results are forgotten.
    pub fn answer_challenge(
        &mut self,
        now: impl Into<Tick>,
        exchange: ExchangeId,
        has_new_credentials: bool,
    ) {
        self.step(now.into(), exchange, |_, it| match &it.stage {
            Stage::Challenged(_) if has_new_credentials => Ok(Next::Send),
            Stage::Challenged(refusal) => Err(refusal.clone()),
            _ => Ok(Next::Wait),
        });
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Tick> {
        let exchange = self.exchanges.next_deadline();
        [self.client.poll_timeout(), exchange, self.farewell.deadline()].into_iter().flatten().min()
    }

    /// Acts on whatever is due. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: impl Into<Tick>) {
        let now = now.into();
        self.client.now = now;
        self.follow_client();
        if self.exchanges.challenged > 0 {
            self.client.postpone_openings();
        }
        for exchange in self.exchanges.due_by(now) {
            self.step(now, exchange, Self::time_out);
        }
        self.client.handle_timeout(now);
        self.follow_client();
    }

    /// Whether the client is closed and has taken leave of its server, which takes 4 s at most.
    pub fn is_finished(&self) -> bool {
        self.farewell == Farewell::Done && self.actions.is_empty()
    }

    /// Catches up with what has been done to the client.
    fn follow_client(&mut self) {
        for request in self.client.abandoned.replace(Vec::new()).unwrap_or_default() {
            if let Some(exchange) = self.exchanges.of_request(&request) {
                self.abort(exchange);
            }
        }
        if self.client.outage().is_some() {
            self.abort_all(|_| true);
            self.leave_session();
            (self.sse_endpoint, self.client.liveness.is_always_watched) = (None, false);
        }
        self.begin_farewell();
        self.post_messages();
        self.continue_farewell();
    }
}

/// The URL is left out, since it may hold a secret.
impl std::fmt::Debug for HttpClientMachine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpClientMachine").field("client", &self.client).finish_non_exhaustive()
    }
}
