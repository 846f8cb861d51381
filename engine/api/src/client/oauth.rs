//! Runs the OAuth machine for a client: one flow at a time, whose end every waiting request shares.

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_channel::oneshot;
use http::{request, response};

use super::{
    AuthContext, Authorizer, ClientError, ClientErrorKind, CredentialStore, MemoryCredentialStore,
};
use crate::{
    BoxError,
    oauth::{Challenge, Effect, Flow, Input, OAuthConfig, SignIn, Token},
    runtime::{BoxFuture, Runtime, lock, within},
};

/// How long a user has to sign in. A store or signer gets as long, since it may prompt the user.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

type Browser = Arc<dyn Fn(&dyn Runtime, SignIn) -> Work<String> + Send + Sync>;
type Work<T> = BoxFuture<'static, Result<T, BoxError>>;

/// Gets tokens when the MCP server asks for them, and keeps them fresh. One serves one server.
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
#[must_use]
pub struct OAuth {
    config: OAuthConfig,
    hooks: Hooks,
    state: Arc<Mutex<State>>,
}

#[derive(Clone)]
struct Hooks {
    browser: Option<Browser>,
    store: Arc<dyn CredentialStore>,
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    /// Whoever waits for the flow that is running, if one is.
    waiters: Option<Vec<oneshot::Sender<Result<(), String>>>>,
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

    /// Waits for a flow, unless the token is `fine`: the one that is running, or else a new one.
    /// Says whether it is done, or only waited for another request's flow.
    async fn settle(
        &self,
        cx: &AuthContext,
        fine: impl Fn(Option<&Token>) -> bool,
        flow: impl FnOnce(Option<Token>, [u8; 32]) -> Flow,
    ) -> Result<bool, ClientError> {
        let (end, token, is_first) = {
            let mut state = lock(&self.state);
            if fine(state.token.as_ref()) {
                return Ok(true);
            }
            let (sender, end) = oneshot::channel();
            let is_first = state.waiters.is_none();
            state.waiters.get_or_insert_default().push(sender);
            (end, state.token.clone(), is_first)
        };
        if is_first {
            let mut turn = Turn { state: self.state.clone(), end: None };
            let mut seed = [0; 32];
            cx.runtime().fill_random(&mut seed);
            let (flow, hooks, context) = (flow(token, seed), self.hooks.clone(), cx.clone());
            // Spawned, so that dropping this request cannot lose a rotated refresh token.
            cx.runtime().spawn(Box::pin(async move {
                turn.end = Some(hooks.run(&context, flow, &turn.state).await);
                drop(turn);
            }));
        }
        let end = end.await.unwrap_or_else(|_| Err("authorization broke off".into()));
        end.map(|()| is_first).map_err(|why| ClientError::new(ClientErrorKind::Authorization, why))
    }
}

impl Authorizer for OAuth {
    fn authorize<'a>(
        &'a self,
        cx: &'a AuthContext,
        request: &'a mut request::Parts,
    ) -> BoxFuture<'a, Result<(), ClientError>> {
        Box::pin(async move {
            let now = cx.runtime().now();
            let fine = |token: Option<&Token>| !token.is_some_and(|token| token.is_due(now));
            let renew = |token: Option<Token>, seed| {
                Flow::renew(&self.config, token.expect("only a token can be due"), seed)
            };
            let renewal = self.settle(cx, fine, renew).await;

            let now = cx.runtime().now();
            if let Some(token) = &mut lock(&self.state).token {
                // While the old token lasts, a failure to renew it stops nothing. A failure that
                // leaves a new token is the store's, and would otherwise go unseen.
                if token.is_expired(now) || !token.is_due(now) {
                    renewal?;
                }
                token.apply(request);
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
            let fine = |token: Option<&Token>| token.is_some_and(|it| it.answers(&challenge));
            let answer = |token, seed| Flow::answer(&self.config, challenge.clone(), token, seed);
            while !self.settle(cx, fine, answer).await? {}
            Ok(true)
        })
    }
}

impl Hooks {
    /// A failed save is reported last, so that the token is kept all the same.
    async fn run(
        &self,
        cx: &AuthContext,
        mut flow: Flow,
        state: &Mutex<State>,
    ) -> Result<(), String> {
        let runtime = &**cx.runtime();
        let (mut input, mut saved) = (Input::Start, Ok(()));
        loop {
            let store = self.store.clone();
            input = match flow.step(runtime.now(), input).map_err(|error| error.to_string())? {
                Effect::Fetch(request) => match cx.fetch(request).await {
                    Ok(response) => Input::Fetched(response),
                    Err(error) => Input::Unreachable(error.to_string()),
                },
                Effect::OpenBrowser(sign_in) => {
                    let lacking = "the user has to sign in, and `OAuth::browser` is not set";
                    let work = self.browser.as_ref().ok_or(lacking)?(runtime, sign_in);
                    Input::Redirected(finish(runtime, "the sign-in", work).await?)
                }
                Effect::Sign(signer, message) => {
                    let work = on_thread(runtime, move || signer.sign(&message));
                    Input::Signed(finish(runtime, "signing", work).await?)
                }
                Effect::Load(key) => {
                    let work = on_thread(runtime, move || store.load(&key));
                    Input::Loaded(finish(runtime, "loading credentials", work).await?)
                }
                Effect::Save(key, record) => {
                    let work = on_thread(runtime, move || store.save(&key, record));
                    saved = saved.and(finish(runtime, "saving credentials", work).await);
                    Input::Saved
                }
                Effect::Done(new) => {
                    lock(state).token = Some(new);
                    return saved;
                }
                #[allow(unreachable_patterns, reason = "later effects are opt-in")]
                other => return Err(format!("the flow asked for {other:?}, which is unknown")),
            };
        }
    }
}

/// The right to run a flow. It is given back however the flow ends, even by a panic.
struct Turn {
    state: Arc<Mutex<State>>,
    end: Option<Result<(), String>>,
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

fn on_thread<T: Send + 'static>(
    runtime: &dyn Runtime,
    work: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
) -> Work<T> {
    let (sender, output) = oneshot::channel();
    let started = runtime.spawn_blocking(Box::new(move || drop(sender.send(work()))));
    Box::pin(async move {
        started?;
        output.await.map_err(|_| "it panicked")?
    })
}

async fn finish<T>(runtime: &dyn Runtime, what: &str, work: Work<T>) -> Result<T, String> {
    match within(runtime, PATIENCE, work).await {
        Some(output) => output.map_err(|error| format!("{what} failed: {error}")),
        None => Err(format!("{what} took more than {} seconds", PATIENCE.as_secs())),
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").field("config", &self.config).finish_non_exhaustive()
    }
}
