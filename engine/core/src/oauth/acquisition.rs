//! Getting a token from a known authorization server, by the cheapest way that is left.
//!
//! ```text
//! load tokens -> good enough ------------------------------------------------> done
//!             -> refresh ------------------------------------------> save ---> done
//!             -> client credentials -------------------------------> save ---> done
//!             -> load client -> register -> browser -> redeem code -> save --> done
//! ```

use std::{mem, sync::Arc};

use super::{
    Challenge, Effect, Input, OAuthConfig, Secret, SignIn, StoreKey, Token,
    config::Grant,
    discovery::Authority,
    error::{OAuthErrorKind, Result, quote},
    exchange::{Exchange, Issued, Offer, Outcome, Refusal, seconds},
    registration::{self, Client, Source},
    scopes::Scopes,
    secret::Entropy,
    sign_in, store,
    token::{Provenance, Tokens},
};
use crate::Now;

/// What a flow sets out with.
pub(super) struct Errand {
    pub(super) config: OAuthConfig,
    /// `None` when renewing.
    pub(super) challenge: Option<Challenge>,
    pub(super) held: Option<Token>,
    entropy: Entropy,
}

impl Errand {
    pub(super) fn new(
        config: &OAuthConfig,
        challenge: Option<Challenge>,
        held: Option<Token>,
        seed: [u8; 32],
    ) -> Self {
        Self { config: config.clone(), challenge, held, entropy: Entropy::new(seed) }
    }
}

pub(super) struct Acquisition {
    errand: Errand,
    authority: Arc<Authority>,
    /// A client that the authorization server has forgotten.
    forgotten: Option<String>,
    has_registered: bool,
    stage: Stage,
}

enum Stage {
    LoadingTokens,
    LoadingClient,
    Registering,
    SavingClient(Client),
    Browsing(Client, SignIn, Secret),
    Exchanging(Exchange),
    SavingTokens(Token),
    Over,
}

type Next = Result<(Stage, Effect)>;

impl Acquisition {
    /// Begins at the store even with a token in hand: another process may have rotated it.
    pub(super) fn begin(mut errand: Errand, authority: Arc<Authority>) -> (Self, Effect) {
        let key = tokens_key(&authority);
        errand.held.take_if(|held| tokens_key(&held.authority) != key);
        let stage = Stage::LoadingTokens;
        let new = Self { errand, authority, forgotten: None, has_registered: false, stage };
        (new, Effect::Load(key))
    }

    pub(super) fn step(&mut self, now: Now, input: Input) -> Result<Effect> {
        let effect;
        (self.stage, effect) = match (mem::replace(&mut self.stage, Stage::Over), input) {
            (Stage::LoadingTokens, Input::Loaded(record)) => {
                self.adopt(store::decode(&tokens_key(&self.authority), record)?)?;
                self.choose(now)
            }
            (Stage::LoadingClient, Input::Loaded(record)) => {
                match store::decode::<Client>(&self.client_key(), record)? {
                    Some(client) if self.can_reuse(now, &client) => self.browse(client),
                    _ => self.register(),
                }
            }
            (Stage::Registering, input) => {
                let client = Client::registered(input, self.redirect_uri())?;
                let save = Effect::Save(self.client_key(), store::encode(&client));
                Ok((Stage::SavingClient(client), save))
            }
            (Stage::SavingClient(client), Input::Saved) => self.browse(client),
            (Stage::Browsing(client, sign_in, verifier), Input::Redirected(url)) => {
                let code = sign_in.code(&self.authority.metadata, &url)?;
                let offer =
                    Offer::Code { code, verifier, redirect_uri: self.redirect_uri().into() };
                self.exchange(now, Exchange::new(offer, client, self.scopes()))
            }
            (Stage::Exchanging(mut exchange), input) => {
                match exchange.receive(&self.authority, input)? {
                    Outcome::Pending(effect) => Ok((Stage::Exchanging(exchange), effect)),
                    Outcome::Issued(issued) => self.issued(now, exchange, issued),
                    Outcome::Refused(refusal) => self.refused(now, exchange, refusal),
                }
            }
            (Stage::SavingTokens(held), Input::Saved) => done(held),
            (_, input) => Err(input.unexpected()),
        }?;
        Ok(effect)
    }

    /// Takes the stored tokens if they are this client's, and later than those in hand.
    fn adopt(&mut self, stored: Option<Tokens>) -> Result<()> {
        let Errand { config, held, .. } = &mut self.errand;
        let unattended = matches!(config.grant, Grant::ClientCredentials);
        let is_ours =
            |stored: &Tokens| stored.client.belongs_to(config) && stored.unattended == unattended;
        let is_later = |stored: &Tokens| {
            held.as_ref().is_none_or(|held| {
                stored.serial >= held.tokens.serial
                    && stored.access_token != held.tokens.access_token
            })
        };
        if let Some(stored) = stored.filter(is_ours).filter(is_later) {
            *held = Some(Token::new(self.authority.clone(), stored)?);
        }
        Ok(())
    }

    fn choose(&mut self, now: Now) -> Next {
        let Some(held) = self.errand.held.clone() else { return self.ask(now) };
        let challenge = self.errand.challenge.as_ref();
        let is_good = match challenge {
            Some(challenge) => held.answers(challenge) && !held.is_expired(now),
            None => true,
        };
        if is_good && !held.is_due(now) {
            return done(held);
        }
        // A refresh cannot add scopes, and is no cure if its last token never worked.
        let is_futile = challenge.is_some_and(|challenge| {
            (challenge.is_step_up && !held.answers(challenge))
                || (held.provenance == Provenance::Replaced && held.never_worked(now, challenge))
        });
        match held.tokens.refresh_token.clone().filter(|_| !is_futile) {
            Some(token) => {
                let Tokens { client, scopes, .. } = held.tokens;
                self.exchange(now, Exchange::new(Offer::Refresh(token), client, scopes))
            }
            None => self.ask(now),
        }
    }

    /// Asks for a new grant.
    fn ask(&mut self, now: Now) -> Next {
        self.check_progress(now)?;
        let client = Client::configured(&self.errand.config, &self.authority);
        if let (Grant::ClientCredentials, Some(client)) = (&self.errand.config.grant, &client) {
            let exchange = Exchange::new(Offer::Credentials, client.clone(), self.scopes());
            return self.exchange(now, exchange);
        }
        if let Some(held) = self.errand.held.take_if(|_| self.errand.challenge.is_none()) {
            return done(held);
        }
        // Before a registration is left behind for nothing.
        sign_in::endpoint(&self.authority)?;
        match client {
            Some(client) => self.browse(client),
            None => Ok((Stage::LoadingClient, Effect::Load(self.client_key()))),
        }
    }

    /// "Step-Up Authorization Flow": what has just been asked for in vain is not asked for again.
    fn check_progress(&self, now: Now) -> Result<()> {
        let (Some(challenge), Some(held)) = (&self.errand.challenge, &self.errand.held) else {
            return Ok(());
        };
        if !held.is_refused_by(challenge) || !held.tokens.scopes.covers(&self.scopes()) {
            return Ok(());
        }
        let message = if challenge.is_step_up && held.has_asked {
            let scopes = quote(&held.tokens.scopes.to_string());
            format!("the server finds the scope insufficient, though {scopes} was asked for")
        } else if held.provenance == Provenance::Granted && held.never_worked(now, challenge) {
            let issuer = quote(&self.authority.metadata.issuer);
            format!("the server refuses the token that {issuer} has just issued for it")
        } else {
            return Ok(());
        };
        Err(OAuthErrorKind::Token.because(message))
    }

    /// "Scope Selection Strategy", joined with what was asked for before.
    fn scopes(&self) -> Scopes {
        let Errand { config, challenge, held, .. } = &self.errand;
        let before = held.as_ref().map(|held| held.tokens.scopes.clone()).unwrap_or_default();
        let Some(challenge) = challenge else { return before };
        let wanted = config.scopes.clone().union(&challenge.scopes);
        before.union(if wanted.is_empty() { &self.authority.resource_scopes } else { &wanted })
    }

    fn can_reuse(&self, now: Now, client: &Client) -> bool {
        client.can_sign_in(now, self.redirect_uri()) && self.forgotten.as_ref() != Some(&client.id)
    }

    fn register(&mut self) -> Next {
        self.has_registered = true;
        let config = &self.errand.config;
        let request = registration::request(config, &self.authority, self.redirect_uri())?;
        Ok((Stage::Registering, Effect::Fetch(request)))
    }

    fn browse(&mut self, client: Client) -> Next {
        let (redirect_uri, scopes) = (self.redirect_uri().to_owned(), self.scopes());
        let entropy = &mut self.errand.entropy;
        let (sign_in, verifier) =
            SignIn::begin(&self.authority, &client.id, &redirect_uri, &scopes, entropy)?;
        Ok((Stage::Browsing(client, sign_in.clone(), verifier), Effect::OpenBrowser(sign_in)))
    }

    fn exchange(&mut self, now: Now, mut exchange: Exchange) -> Next {
        let Errand { config, entropy, .. } = &mut self.errand;
        let effect = exchange.begin(now, config, &self.authority, entropy)?;
        Ok((Stage::Exchanging(exchange), effect))
    }

    fn issued(&mut self, now: Now, exchange: Exchange, issued: Issued) -> Next {
        let Exchange { offer, client, scopes, .. } = exchange;
        let last = self.errand.held.take();
        let was_refused = (last.as_ref().zip(self.errand.challenge.as_ref()))
            .is_some_and(|(last, challenge)| last.is_refused_by(challenge));
        let (provenance, kept) = match offer {
            Offer::Refresh(token) if was_refused => (Provenance::Replaced, Some(token)),
            Offer::Refresh(token) => (Provenance::Renewed, Some(token)),
            _ => (Provenance::Granted, None),
        };
        let issued_at = now.unix().as_secs();
        let lifetime = issued.expires_in.and_then(seconds);
        let tokens = Tokens {
            serial: last.as_ref().map_or(1, |last| last.tokens.serial.saturating_add(1)),
            client,
            unattended: matches!(self.errand.config.grant, Grant::ClientCredentials),
            access_token: issued.access_token,
            refresh_token: issued.refresh_token.filter(|new| !new.reveal().is_empty()).or(kept),
            issued_at,
            expires_at: lifetime.map(|lifetime| issued_at.saturating_add(lifetime)),
            scopes,
        };
        let save = Effect::Save(tokens_key(&self.authority), store::encode(&tokens));
        let mut held = Token::new(self.authority.clone(), tokens)?;
        held.has_asked = provenance == Provenance::Granted || last.is_some_and(|it| it.has_asked);
        held.provenance = provenance;
        Ok((Stage::SavingTokens(held), save))
    }

    /// The store is left alone: what it holds by now may be another process's good token.
    fn refused(&mut self, now: Now, exchange: Exchange, refusal: Refusal) -> Next {
        let is_forgotten = refusal.is_unknown_client && exchange.client.source == Source::Dynamic;
        if is_forgotten {
            self.forgotten = Some(exchange.client.id);
        }
        match (exchange.offer, &mut self.errand.held) {
            (Offer::Refresh(_), Some(held)) => {
                // A renewal cannot register, so it leaves the next challenge to find that out.
                if is_forgotten && self.errand.challenge.is_none() {
                    held.tokens.expires_at = None;
                } else {
                    held.tokens.refresh_token = None;
                }
                self.ask(now)
            }
            (Offer::Code { .. }, _) if is_forgotten && !self.has_registered => self.register(),
            _ => Err(OAuthErrorKind::Token.because(format!(
                "{} issued no token: {}",
                quote(&self.authority.metadata.issuer),
                refusal.text,
            ))),
        }
    }

    fn redirect_uri(&self) -> &str {
        match &self.errand.config.grant {
            Grant::AuthorizationCode { redirect_uri } => redirect_uri,
            Grant::ClientCredentials => "",
        }
    }

    fn client_key(&self) -> StoreKey {
        StoreKey::client(&self.authority.metadata.issuer)
    }
}

fn tokens_key(authority: &Authority) -> StoreKey {
    StoreKey::tokens(&authority.metadata.issuer, &authority.resource)
}

fn done(held: Token) -> Next {
    Ok((Stage::Over, Effect::Done(held)))
}
