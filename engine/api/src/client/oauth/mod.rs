//! Runs the OAuth machine for a client: one flow at a time, whose end every waiting request shares.

mod effects;

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use futures_channel::oneshot;
use http::{request, response};

use self::effects::{Ending, Hooks, on_thread, sign_proof};
use super::{
    AuthContext, Authorizer, ClientError, ClientErrorKind, CredentialStore, MemoryCredentialStore,
};
use crate::{
    BoxError,
    oauth::{Challenge, DpopProof, Flow, OAuthConfig, Revocation, SignIn, Token},
    runtime::{BoxFuture, Deferred, lock},
};

/// Gets tokens when the MCP server asks for them, and keeps them fresh. One serves one server.
/// Its clones share the token, so keep one to [sign out](Self::sign_out) with.
///
/// Where `offline_access` is offered, the client asks for it, with the `prompt=consent` that OpenID
/// Connect requires. It does not ask twice in one run for scopes that did not help. A dynamic
/// registration names the scopes that the client will ask for, and a step-up that needs more
/// registers again. If the server refuses a registration that names scopes, the client tries once
/// without them.
///
/// These departures from the specification need no setting:
///
/// | If a server | The client |
/// |---|---|
/// | lists an issuer that has no path with a trailing slash that its metadata lacks, [as Google does](https://github.com/github/copilot-cli/issues/4606), or the reverse | accepts it, which departs from RFC 8414 on purpose. It records the metadata's spelling, and a redirect's `iss` must match that byte for byte |
/// | has one well-known document that is wrong or incomplete | reads the others before it refuses |
/// | writes `null`, `""`, `[]` or `{}` for a field | reads the field as absent |
/// | writes a list of one for a value, a value for a list, or a lifetime as text | reads it as it was meant |
/// | leaves a challenge's URL unquoted or relative, leaves a comma out, or names several URLs | tries each URL, and then the well-known ones |
/// | answers a refresh with a firewall's page or an outage | keeps the grant, since only an OAuth error ends one. Requests fail once the old token has expired |
/// | has no resource metadata | takes the server's origin as the authorization server, as 2025-03-26 says |
///
/// ```
/// use mcp_engine::{
///     client::{HttpTarget, OAuth},
///     oauth::{Credentials, OAuthConfig},
/// };
///
/// let credentials = Credentials::secret("reports", "s3cret").issuer("https://login.example.com");
/// let oauth = OAuth::new(OAuthConfig::client_credentials(credentials));
/// let target = HttpTarget::new("https://mcp.example.com/mcp").authorizer(oauth);
/// ```
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    config: OAuthConfig,
    hooks: Hooks,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    /// Whoever waits for the flow that is running, if one is.
    waiters: Option<Vec<oneshot::Sender<Outcome>>>,
    /// The server that its token is for.
    server: Option<http::Uri>,
    /// The latest challenge and its connection, by which signing out finds its way.
    challenged: Option<(AuthContext, Challenge)>,
}

/// How a flow ended. One that signs out says what became of the tokens.
type Outcome = Result<Option<Revocation>, effects::Failure>;

/// How a wait for a flow ended.
enum Settled {
    Unneeded,
    Ran(Outcome),
    /// Another request's flow was running.
    Joined(Outcome),
}

impl Settled {
    /// Whether there is no more to do, as there may be after another request's flow.
    fn is_final(&self) -> Result<bool, ClientError> {
        match self {
            Self::Ran(Err(it)) | Self::Joined(Err(it)) if it.is_outage => {
                Err(failure(&it.why).as_outage())
            }
            Self::Ran(Err(it)) | Self::Joined(Err(it)) => Err(failure(&it.why)),
            Self::Joined(Ok(_)) => Ok(false),
            Self::Unneeded | Self::Ran(Ok(_)) => Ok(true),
        }
    }
}

impl OAuth {
    /// With no browser, and a store in memory.
    pub fn new(config: OAuthConfig) -> Self {
        let hooks = Hooks { browser: None, store: Arc::new(MemoryCredentialStore::default()) };
        Self { config, hooks, state: Arc::default() }
    }

    /// How a user signs in. `browser` sends the user to the page, and returns the URL that was
    /// redirected to. It runs on a thread of its own, and is abandoned after five minutes.
    pub fn browser(
        mut self,
        browser: impl Fn(SignIn) -> Result<String, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let browser = Arc::new(browser);
        self.hooks.browser = Some(Arc::new(move |runtime, sign_in| {
            let browser = browser.clone();
            on_thread(runtime, move || browser(sign_in))
        }));
        self
    }

    /// As [`browser`](Self::browser), but a future, which is dropped after five minutes.
    pub fn async_browser<F>(mut self, browser: impl Fn(SignIn) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        self.hooks.browser = Some(Arc::new(move |_, sign_in| Box::pin(browser(sign_in))));
        self
    }

    /// Where registrations and tokens are kept. It is called on a thread of its own.
    pub fn store(mut self, store: impl CredentialStore) -> Self {
        self.hooks.store = Arc::new(store);
        self
    }

    /// Forgets the server's tokens, here and in the store, and has them revoked. Close the client
    /// first, or its next request signs in again.
    ///
    /// It learns the server from a connection. To sign out of what an earlier run stored, connect
    /// with no browser set, whether or not that succeeds.
    ///
    /// # Errors
    /// If the server has not asked this `OAuth` for a token, the store fails, or the revocation
    /// does. After the last of these the tokens are forgotten all the same.
    pub fn sign_out(&self) -> Deferred<Result<Revocation, ClientError>> {
        let oauth = self.clone();
        Deferred::new(async move {
            let challenged = lock(&oauth.state).challenged.clone();
            let (cx, challenge) = challenged.ok_or_else(|| {
                failure("no server has asked for a token yet; connect before signing out")
            })?;
            let sign_out = |token, seed| {
                lock(&oauth.state).token = None;
                match token {
                    Some(token) => Flow::sign_out(&oauth.config, token, seed),
                    None => Flow::sign_out_after(&oauth.config, challenge.clone(), seed),
                }
            };
            loop {
                match oauth.settle(&cx, |_| false, sign_out).await {
                    Settled::Ran(Ok(Some(revocation))) => return Ok(revocation),
                    Settled::Ran(Err(it)) => return Err(failure(&it.why)),
                    _ => {}
                }
            }
        })
    }

    /// Waits for a flow, unless the token is `fine`: the one that is running, or else a new one.
    async fn settle(
        &self,
        cx: &AuthContext,
        fine: impl Fn(Option<&Token>) -> bool,
        flow: impl FnOnce(Option<Token>, [u8; 32]) -> Flow,
    ) -> Settled {
        let (end, token, is_first) = {
            let mut state = lock(&self.state);
            if fine(state.token.as_ref()) {
                return Settled::Unneeded;
            }
            let (sender, end) = oneshot::channel();
            let is_first = state.waiters.is_none();
            state.waiters.get_or_insert_default().push(sender);
            (end, state.token.clone(), is_first)
        };
        if is_first {
            let mut turn = Turn { state: self.state.clone(), end: None };
            let flow = flow(token, seed(cx)).enable_locks().enable_dpop();
            let hooks = self.hooks.clone();
            let context = cx.clone();
            // Spawned, so that dropping this request cannot lose a rotated refresh token.
            cx.runtime().spawn(Box::pin(async move {
                let ending = hooks.run(&context, flow).await;
                turn.finish(ending);
                drop(turn);
            }));
        }
        let outcome = end.await.unwrap_or_else(|_| Err("authorization broke off".into()));
        if is_first { Settled::Ran(outcome) } else { Settled::Joined(outcome) }
    }

    /// Puts the token on `request`, and gives the proof that must go with it.
    fn apply(
        &self,
        cx: &AuthContext,
        request: &mut request::Parts,
        renewal: &Settled,
    ) -> Result<Option<DpopProof>, ClientError> {
        let now = cx.runtime().now();
        let mut state = lock(&self.state);
        let Some(token) = &mut state.token else { return Ok(None) };
        // While the old token lasts, a failure to renew it stops nothing. A failure that leaves a
        // new token is the store's, and would otherwise go unseen.
        if token.is_expired(now) || !token.is_due(now) {
            renewal.is_final()?;
        }
        token.apply(request);
        // The runtime and the signer are the user's code, which runs under no lock.
        let bound = token.is_bound().then(|| token.clone());
        drop(state);
        Ok(bound.and_then(|token| token.proof(now, request, seed(cx))))
    }
}

impl Authorizer for OAuth {
    fn authorize<'a>(
        &'a self,
        cx: &'a AuthContext,
        request: &'a mut request::Parts,
    ) -> BoxFuture<'a, Result<(), ClientError>> {
        Box::pin(async move {
            if lock(&self.state).server.get_or_insert_with(|| cx.url().clone()) != cx.url() {
                return Err(failure(
                    "this `OAuth` holds another server's token; make one for each server",
                ));
            }
            let now = cx.runtime().now();
            let fine = |token: Option<&Token>| !token.is_some_and(|token| token.is_due(now));
            let renew = |token: Option<Token>, seed| {
                Flow::renew(&self.config, token.expect("only a token can be due"), seed)
            };
            let renewal = self.settle(cx, fine, renew).await;
            if let Some(proof) = self.apply(cx, request, &renewal)? {
                let proof = sign_proof(cx, proof).await.map_err(|why| failure(&why))?;
                request.headers.insert(DpopProof::HEADER, proof);
            }
            Ok(())
        })
    }

    fn challenged<'a>(
        &'a self,
        cx: &'a AuthContext,
        request: &'a request::Parts,
        response: &'a response::Parts,
    ) -> BoxFuture<'a, Result<bool, ClientError>> {
        Box::pin(async move {
            let Some(challenge) = Challenge::read(request, response) else { return Ok(false) };
            let challenge = challenge.server(cx.url().clone());
            lock(&self.state).challenged = Some((cx.clone(), challenge.clone()));
            // An authorizer that wraps this one may not pass responses on.
            self.observe_response(request, response);
            let fine = |token: Option<&Token>| token.is_some_and(|it| it.answers(&challenge));
            let answer = |token, seed| Flow::answer(&self.config, challenge.clone(), token, seed);
            while !self.settle(cx, fine, answer).await.is_final()? {}
            Ok(true)
        })
    }

    fn observe_response(&self, request: &request::Parts, response: &response::Parts) {
        if let Some(token) = &mut lock(&self.state).token {
            token.observe(request, response);
        }
    }
}

/// The right to run a flow. It is given back however the flow ends, even by a panic.
struct Turn {
    state: Arc<Mutex<State>>,
    end: Option<Outcome>,
}

impl Turn {
    /// A failure of the store is reported, and the token is kept all the same.
    fn finish(&mut self, ending: Result<Ending, effects::Failure>) {
        self.end = Some(ending.and_then(|Ending { token, revocation, written }| {
            lock(&self.state).token = token;
            Ok(written.map(|()| revocation)?)
        }));
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let waiters = lock(&self.state).waiters.take();
        if let Some(end) = &self.end {
            for waiter in waiters.unwrap_or_default() {
                _ = waiter.send(end.clone());
            }
        }
    }
}

fn seed(cx: &AuthContext) -> [u8; 32] {
    let mut seed = [0; 32];
    cx.runtime().fill_random(&mut seed);
    seed
}

fn failure(why: &str) -> ClientError {
    ClientError::new(ClientErrorKind::Authorization, why.to_owned())
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").field("config", &self.config).finish_non_exhaustive()
    }
}
