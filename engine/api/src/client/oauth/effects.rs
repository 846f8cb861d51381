//! Carries out the effects of one flow. Whatever may block runs on a thread of its own.

use std::{sync::Arc, time::Duration};

use futures_channel::oneshot;
use http::HeaderValue;

use crate::{
    BoxError,
    client::{AuthContext, CredentialStore},
    oauth::{DpopKey, DpopProof, Effect, Flow, Input, Revocation, SignIn, Token},
    runtime::{BoxFuture, Runtime, within},
};

/// How long a user has to sign in. A store or signer gets as long, since it may prompt the user.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

type Browser = Arc<dyn Fn(&dyn Runtime, SignIn) -> Work<String> + Send + Sync>;
type Work<T> = BoxFuture<'static, Result<T, BoxError>>;

#[derive(Clone)]
pub(super) struct Hooks {
    pub(super) browser: Option<Browser>,
    pub(super) store: Arc<dyn CredentialStore>,
}

/// What a flow that ran to its end leaves.
pub(super) struct Ending {
    pub(super) token: Option<Token>,
    pub(super) revocation: Option<Revocation>,
    /// The first failure to write to the store, which does not stop a flow.
    pub(super) written: Result<(), String>,
}

/// Why a flow has failed.
#[derive(Clone)]
pub(super) struct Failure {
    pub(super) why: String,
    /// A server could not be reached, and no user was asked, so the flow may just be run again.
    pub(super) is_outage: bool,
}

impl<T: Into<String>> From<T> for Failure {
    fn from(why: T) -> Self {
        Self { why: why.into(), is_outage: false }
    }
}

impl Hooks {
    pub(super) async fn run(&self, cx: &AuthContext, mut flow: Flow) -> Result<Ending, Failure> {
        let runtime = &**cx.runtime();
        let mut input = Input::Start;
        let mut written = Ok(());
        let (mut record_lock, mut has_asked_user) = (None, false);
        loop {
            let store = self.store.clone();
            let effect = flow.step(runtime.now(), input).map_err(|error| Failure {
                is_outage: error.kind() == crate::oauth::OAuthErrorKind::Unavailable
                    && !has_asked_user,
                why: match &written {
                    Ok(()) => error.to_string(),
                    Err(unwritten) => format!("{error}; also, {unwritten}"),
                },
            });
            input = match effect? {
                Effect::Fetch(request) => match cx.fetch(request).await {
                    Ok(response) => Input::Fetched(response),
                    Err(error) => Input::Unreachable(error.to_string()),
                },
                Effect::OpenBrowser(sign_in) => {
                    drop(record_lock.take());
                    has_asked_user = true;
                    let lacking = "the user has to sign in, and `OAuth::browser` is not set";
                    let work = self.browser.as_ref().ok_or(lacking)?(runtime, sign_in);
                    Input::Redirected(finish(runtime, "the sign-in", work).await?)
                }
                Effect::Sign(signer, message) => {
                    let work = on_thread(runtime, move || signer.sign(&message));
                    Input::Signed(finish(runtime, "signing", work).await?)
                }
                Effect::GenerateKey => {
                    Input::Key(DpopKey::generate().map_err(|error| error.to_string())?)
                }
                Effect::GetAssertion(request) => {
                    let work = on_thread(runtime, move || request.call());
                    Input::Assertion(finish(runtime, "getting the JWT to trade", work).await?)
                }
                Effect::Lock(key) => {
                    let work = on_thread(runtime, move || store.lock_record(&key));
                    record_lock = Some(finish(runtime, "locking credentials", work).await?);
                    Input::Locked
                }
                Effect::Load(key) => {
                    let work = on_thread(runtime, move || store.load(&key));
                    Input::Loaded(finish(runtime, "loading credentials", work).await?)
                }
                Effect::Save(key, record) => {
                    let work = on_thread(runtime, move || store.save(&key, record));
                    written = written.and(finish(runtime, "saving credentials", work).await);
                    Input::Saved
                }
                Effect::Remove(key) => {
                    let work = on_thread(runtime, move || store.remove_record(&key));
                    written = written.and(finish(runtime, "removing credentials", work).await);
                    Input::Saved
                }
                Effect::Done(token) => {
                    return Ok(Ending { token: Some(token), revocation: None, written });
                }
                Effect::SignedOut(revocation) => {
                    return Ok(Ending { token: None, revocation: Some(revocation), written });
                }
                #[allow(unreachable_patterns, reason = "later effects are opt-in")]
                other => {
                    return Err(format!("the flow asked for {other:?}, which is unknown").into());
                }
            };
        }
    }
}

pub(super) async fn sign_proof(cx: &AuthContext, proof: DpopProof) -> Result<HeaderValue, String> {
    let runtime = &**cx.runtime();
    finish(runtime, "signing a DPoP proof", on_thread(runtime, move || proof.sign())).await
}

pub(super) fn on_thread<T: Send + 'static>(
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
