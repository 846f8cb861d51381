//! One attempt to get a token.
//!
//! ```text
//! answer -> load the binding -> discovery -> save the binding -> acquisition -> done
//! renew  ------------------------------------------------------> acquisition -> done
//! ```
//!
//! Signing out takes the same two ways, with `sign_out` in the place of the acquisition.

use std::{fmt, mem, sync::Arc};

use http::Uri;

use super::{
    Challenge, Effect, Input, OAuthConfig, OAuthError, StoreKey, Token,
    acquisition::Acquisition,
    discovery::{Discovery, Progress},
    errand::Errand,
    error::{OAuthErrorKind, Result, quote},
    metadata::Authority,
    policy::Policy,
    sign_out::SignOut,
    store::{self, Binding},
};
use crate::Now;

/// One attempt to get a token, as a state machine. To run it yourself:
///
/// 1. When the MCP server answers 401 or 403, read its [`Challenge`] and make a [`Flow`].
/// 2. Call [`Flow::step`], carry out the [`Effect`], and pass what came of it to the next step.
/// 3. The last effect holds a [`Token`]. [Apply](Token::apply) it to every request, and
///    [renew](Flow::renew) it when it is [due](Token::is_due). Run one flow at a time.
///
/// ```
/// use mcp_engine_core::{Now, oauth::{Challenge, Effect, Flow, Input, OAuthConfig}};
///
/// let config = OAuthConfig::authorization_code("My agent", "http://127.0.0.1:8123/callback");
/// let request = http::Request::post("https://mcp.example.com/mcp").body(())?.into_parts().0;
/// let response = http::Response::builder().status(401).body(())?.into_parts().0;
/// # let random_bytes = [0; 32];
///
/// let challenge = Challenge::read(&request, &response).expect("a 401 asks for a token");
/// let mut flow = Flow::answer(&config, challenge, None, random_bytes);
/// let Effect::Fetch(first) = flow.step(Now::default(), Input::Start)? else { panic!() };
/// assert_eq!(first.uri(), "https://mcp.example.com/.well-known/oauth-protected-resource/mcp");
/// # Ok::<(), mcp_engine_core::BoxError>(())
/// ```
pub struct Flow(State);

enum State {
    Start(Errand, Uri),
    LoadingBinding(Errand, Policy, StoreKey),
    Discovering(Errand, Box<Discovery>, Bond),
    SavingBinding(Errand, Arc<Authority>),
    /// A start that needs no discovery.
    Known(Errand, Arc<Authority>),
    Acquiring(Box<Acquisition>),
    SigningOut(Box<SignOut>),
    Over,
}

/// Which authorization server may be shown the client's credentials, or a workload's JWT.
enum Bond {
    /// There are none.
    Free,
    Bound(String),
    /// The first that is found.
    Unbound(StoreKey),
}

type Next = Result<(State, Effect)>;

impl Flow {
    /// Answers a `challenge`, given the `token` in use. It looks for the authorization server
    /// afresh, since that may have changed. `seed` must be new randomness, fit for keys.
    pub fn answer(
        config: &OAuthConfig,
        challenge: Challenge,
        token: Option<Token>,
        seed: [u8; 32],
    ) -> Self {
        let server = challenge.server.clone();
        Self(State::Start(Errand::new(config, Some(challenge), token, seed), server))
    }

    /// Renews a `token` that is [due](Token::is_due). It never needs the user: if the refresh is
    /// refused it ends with the same token, no longer due, and leaves the rest to a challenge.
    pub fn renew(config: &OAuthConfig, token: Token, seed: [u8; 32]) -> Self {
        let authority = token.authority.clone();
        Self(State::Known(Errand::new(config, None, Some(token), seed), authority))
    }

    /// Removes the `token` and what is stored for its server, and has them revoked. It ends with
    /// [`Effect::SignedOut`]. Stop using the token even if it fails.
    pub fn sign_out(config: &OAuthConfig, token: Token, seed: [u8; 32]) -> Self {
        Self::renew(config, token, seed).with(|errand| errand.signs_out = true)
    }

    /// As [`sign_out`](Self::sign_out), with no token in hand: a `challenge` leads to the records.
    pub fn sign_out_after(config: &OAuthConfig, challenge: Challenge, seed: [u8; 32]) -> Self {
        Self::answer(config, challenge, None, seed).with(|errand| errand.signs_out = true)
    }

    /// Asks for [`Effect::Lock`] before it reads or replaces tokens, so that two users of one store
    /// never spend the same refresh token. Call it before the first step.
    #[must_use]
    pub fn enable_locks(self) -> Self {
        self.with(|errand| errand.takes_locks = true)
    }

    /// Gets a token that is bound to a key, where the servers offer that. You must then add its
    /// [`proof`](Token::proof) to each request, and let it [`observe`](Token::observe) each
    /// response. Call it before the first step.
    #[must_use]
    pub fn enable_dpop(self) -> Self {
        self.with(|errand| errand.sends_proofs = true)
    }

    fn with(mut self, change: impl FnOnce(&mut Errand)) -> Self {
        if let State::Start(errand, _) | State::Known(errand, _) = &mut self.0 {
            change(errand);
        }
        self
    }

    /// Takes what came of the last effect, at first [`Input::Start`], and gives the next.
    ///
    /// # Errors
    /// If no token can be had, or `input` does not answer the last effect. That ends the flow.
    pub fn step(&mut self, now: Now, input: Input) -> std::result::Result<Effect, OAuthError> {
        let effect;
        (self.0, effect) = match (mem::replace(&mut self.0, State::Over), input) {
            (State::Start(errand, server), Input::Start) => start(errand, server),
            (State::LoadingBinding(errand, policy, key), Input::Loaded(record)) => {
                let bond = match store::decode(&key, record)? {
                    Some(Binding { issuer }) => Bond::Bound(issuer),
                    None => Bond::Unbound(key),
                };
                discover(errand, policy, bond)
            }
            (State::Discovering(errand, mut discovery, bond), input) => {
                let progress = discovery.receive(input)?;
                discovered(errand, discovery, bond, progress)
            }
            (State::SavingBinding(errand, authority), Input::Saved)
            | (State::Known(errand, authority), Input::Start) => Ok(acquire(errand, authority)),
            (State::Acquiring(mut acquisition), input) => {
                acquisition.step(now, input).map(|effect| (State::Acquiring(acquisition), effect))
            }
            (State::SigningOut(mut sign_out), input) => {
                sign_out.step(now, input).map(|effect| (State::SigningOut(sign_out), effect))
            }
            (_, input) => Err(input.unexpected()),
        }?;
        Ok(effect)
    }
}

fn start(errand: Errand, server: Uri) -> Next {
    errand.config.check()?;
    errand.check_proof()?;
    let config = &errand.config;
    let policy = Policy::new(config.rule.clone(), server)?;
    let credentials = config.credentials.as_ref();
    if let Some(issuer) = credentials.and_then(|it| it.issuer.clone()).or(config.issuer.clone()) {
        return discover(errand, policy, Bond::Bound(issuer));
    }
    if config.may_register() {
        return discover(errand, policy, Bond::Free);
    }
    let client_id = credentials.map_or("", |credentials| &credentials.id);
    let key = StoreKey::binding(policy.server.as_str(), client_id);
    Ok((State::LoadingBinding(errand, policy, key.clone()), Effect::Load(key)))
}

fn discover(errand: Errand, policy: Policy, bond: Bond) -> Next {
    let last = errand.held.as_ref().map(|held| held.authority.metadata.issuer.clone());
    let (bond, preferred) = match (bond, last) {
        // The token in hand shows the binding even if the store has lost it.
        (Bond::Bound(issuer), _) | (Bond::Unbound(_), Some(issuer)) => {
            (Bond::Bound(issuer.clone()), Some(issuer))
        }
        other => other,
    };
    let named = errand.challenge.as_ref().map_or(&[][..], |it| &it.resource_metadata);
    let mut discovery = Box::new(Discovery::new(&errand.config, policy, named, preferred)?);
    let progress = discovery.advance()?;
    discovered(errand, discovery, bond, progress)
}

/// "Authorization Server Binding".
fn discovered(errand: Errand, discovery: Box<Discovery>, bond: Bond, progress: Progress) -> Next {
    let authority = match progress {
        Progress::Fetch(request) => {
            return Ok((State::Discovering(errand, discovery, bond), Effect::Fetch(request)));
        }
        Progress::Found(authority) => authority,
    };
    let issuer = authority.metadata.issuer.clone();
    match bond {
        Bond::Bound(bound) if !errand.config.opt_ins.may_be_named(&bound, &issuer) => {
            Err(OAuthErrorKind::Config.because(format!(
                "the client's credentials belong to {}, but the server uses {}; if they are good \
             there, say so with `Credentials::issuer` or `OAuthConfig::issuer`",
                quote(&bound),
                quote(&issuer),
            )))
        }
        Bond::Unbound(key) => {
            let save = Effect::Save(key, store::encode(&Binding { issuer }));
            Ok((State::SavingBinding(errand, authority), save))
        }
        Bond::Free | Bond::Bound(_) => Ok(acquire(errand, authority)),
    }
}

fn acquire(errand: Errand, authority: Arc<Authority>) -> (State, Effect) {
    if errand.signs_out {
        let (sign_out, effect) = SignOut::begin(errand, authority);
        return (State::SigningOut(Box::new(sign_out)), effect);
    }
    let (acquisition, effect) = Acquisition::begin(errand, authority);
    (State::Acquiring(Box::new(acquisition)), effect)
}

impl fmt::Debug for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Flow").finish_non_exhaustive()
    }
}
