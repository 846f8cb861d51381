//! Getting a token from a known authorization server, by the cheapest way that is left.
//!
//! ```text
//! lock -> load tokens -> good enough -------------------------------------------------> done
//!                     -> refresh ---------------------------------------------> save -> done
//!                     -> client credentials ----------------------------------> save -> done
//!                     -> get an assertion -> trade it ------------------------> save -> done
//!                     -> load client -> register -> browser -> lock -> redeem -> save -> done
//! ```

use std::{mem, sync::Arc};

use super::{
    DpopKey, Effect, Input, Secret, SignIn, Token,
    assertion::Assertion,
    config::Grant,
    document::seconds,
    dpop,
    errand::Errand,
    error::{OAuthErrorKind, Result, quote},
    exchange::{Exchange, Issued, Offer},
    form_post::Step,
    metadata::Authority,
    refusal::Refusal,
    registration::{Client, Registration, Source},
    scopes::Scopes,
    sign_in, store,
    token::{Nonces, Provenance, Tokens},
};
use crate::Now;

pub(super) struct Acquisition {
    errand: Errand,
    authority: Arc<Authority>,
    /// The key that new tokens are bound to.
    key: Option<DpopKey>,
    /// A client that the authorization server has forgotten.
    forgotten: Option<String>,
    has_registered: bool,
    stage: Stage,
}

enum Stage {
    Locking,
    LoadingTokens,
    GeneratingKey,
    LoadingClient,
    Registering(Registration),
    SavingClient(Client),
    Browsing(Client, SignIn, Secret),
    /// The lock was given up while the user took their time.
    Relocking(Offer, Client),
    Asserting(Client, Box<Assertion>),
    Exchanging(Box<Exchange>),
    SavingTokens(Box<Token>),
    Over,
}

type Next = Result<(Stage, Effect)>;

impl Acquisition {
    /// Begins at the store even with a token in hand: another process may have rotated it.
    pub(super) fn begin(mut errand: Errand, authority: Arc<Authority>) -> (Self, Effect) {
        let key = authority.tokens_key();
        errand.held.take_if(|held| held.authority.tokens_key() != key);
        let (stage, effect) = if errand.takes_locks {
            (Stage::Locking, Effect::Lock(key))
        } else {
            (Stage::LoadingTokens, Effect::Load(key))
        };
        let new =
            Self { errand, authority, key: None, forgotten: None, has_registered: false, stage };
        (new, effect)
    }

    pub(super) fn step(&mut self, now: Now, input: Input) -> Result<Effect> {
        let effect;
        (self.stage, effect) = match (mem::replace(&mut self.stage, Stage::Over), input) {
            (Stage::Locking, Input::Locked) => {
                Ok((Stage::LoadingTokens, Effect::Load(self.authority.tokens_key())))
            }
            (Stage::LoadingTokens, Input::Loaded(record)) => {
                if let Some(stored) = store::decode(&self.authority.tokens_key(), record)? {
                    self.errand.adopt(&self.authority, stored)?;
                }
                self.choose(now)
            }
            (Stage::GeneratingKey, Input::Key(key)) => {
                self.key = Some(key);
                self.refresh_or_ask(now)
            }
            (Stage::LoadingClient, Input::Loaded(record)) => {
                match store::decode::<Client>(&self.authority.client_key(), record)? {
                    Some(client) if self.can_reuse(now, &client) => self.browse(client),
                    _ => self.register(),
                }
            }
            (Stage::Registering(mut registration), input) => {
                match registration.receive(&self.errand.config, &self.authority, input)? {
                    Step::Pending(effect) => Ok((Stage::Registering(registration), effect)),
                    Step::Ready(client) => {
                        let save =
                            Effect::Save(self.authority.client_key(), store::encode(&client));
                        Ok((Stage::SavingClient(client), save))
                    }
                }
            }
            (Stage::SavingClient(client), Input::Saved) => self.browse(client),
            (Stage::Browsing(client, sign_in, verifier), Input::Redirected(url)) => {
                match sign_in.code(&self.authority.metadata, &url)? {
                    Ok(code) => self.redeem(now, Offer::Code { code, verifier }, client),
                    Err(refusal) => self.sign_in_refused(&client, refusal),
                }
            }
            (Stage::Relocking(offer, client), Input::Locked) => {
                self.exchange(now, offer, client, self.scopes())
            }
            (Stage::Asserting(client, mut assertion), input) => {
                match assertion.receive(now, &mut self.errand, input)? {
                    Step::Pending(effect) => Ok((Stage::Asserting(client, assertion), effect)),
                    Step::Ready(jwt) => {
                        self.exchange(now, Offer::Assertion(jwt), client, self.scopes())
                    }
                }
            }
            (Stage::Exchanging(mut exchange), input) => {
                match exchange.post.receive(now, &mut self.errand.entropy, input)? {
                    Step::Pending(effect) => Ok((Stage::Exchanging(exchange), effect)),
                    Step::Ready(response) => match exchange.post.read(&response) {
                        Ok(issued) => self.issued(now, *exchange, issued),
                        Err(refusal) => self.refused(now, *exchange, refusal),
                    },
                }
            }
            (Stage::SavingTokens(held), Input::Saved) => self.done(*held),
            (_, input) => Err(input.unexpected()),
        }?;
        Ok(effect)
    }

    fn choose(&mut self, now: Now) -> Next {
        let challenge = self.errand.challenge.as_ref();
        let is_good = |held: &mut Token| {
            !held.is_due(now)
                && challenge
                    .is_none_or(|challenge| held.answers(challenge) && !held.is_expired(now))
        };
        if let Some(held) = self.errand.held.take_if(is_good) {
            return self.done(held);
        }
        self.key = self.errand.held.as_ref().and_then(|held| held.key.clone());
        if self.key.is_none() && dpop::is_wanted(&self.errand, &self.authority)? {
            self.key = self.errand.config.dpop_key.clone();
            if self.key.is_none() {
                return Ok((Stage::GeneratingKey, Effect::GenerateKey));
            }
        }
        self.refresh_or_ask(now)
    }

    fn refresh_or_ask(&mut self, now: Now) -> Next {
        let Some(held) = &self.errand.held else { return self.ask(now) };
        // A refresh cannot add scopes, and is no cure if its last token never worked.
        let is_futile = self.errand.challenge.as_ref().is_some_and(|challenge| {
            (challenge.is_step_up && !held.answers(challenge))
                || (held.provenance == Provenance::Replaced && held.never_worked(now, challenge))
        });
        let Tokens { refresh_token, client, scopes, .. } = held.tokens.clone();
        match refresh_token.filter(|_| !is_futile) {
            Some(token) => self.exchange(now, Offer::Refresh(token), client, scopes),
            None => self.ask(now),
        }
    }

    /// Asks for a new grant.
    fn ask(&mut self, now: Now) -> Next {
        self.errand.check_progress(now, &self.authority)?;
        let client = Client::configured(&self.errand.config, &self.authority);
        let (source, client) = match (&self.errand.config.grant, client) {
            (Grant::ClientCredentials, Some(client)) => {
                return self.exchange(now, Offer::Credentials, client, self.scopes());
            }
            (Grant::Enterprise(provider), Some(client)) => (provider.source.clone(), client),
            (Grant::Workload(source), Some(client)) => (source.clone(), client),
            (_, client) => return self.ask_user(client),
        };
        let (assertion, effect) = Assertion::begin(source, &self.authority, self.scopes());
        Ok((Stage::Asserting(client, Box::new(assertion)), effect))
    }

    fn ask_user(&mut self, client: Option<Client>) -> Next {
        let is_renewal = self.errand.challenge.is_none();
        if let Some(held) = self.errand.held.take_if(|_| is_renewal) {
            return self.done(held);
        }
        // Before a registration is left behind for nothing.
        sign_in::endpoint(&self.errand.config, &self.authority)?;
        match client {
            Some(client) => self.browse(client),
            None => Ok((Stage::LoadingClient, Effect::Load(self.authority.client_key()))),
        }
    }

    fn scopes(&self) -> Scopes {
        self.errand.scopes(&self.authority)
    }

    fn sign_in_scopes(&self) -> Scopes {
        sign_in::with_offline_access(self.scopes(), &self.authority.metadata)
    }

    fn can_reuse(&self, now: Now, client: &Client) -> bool {
        client.can_sign_in(now, self.errand.config.grant.redirect_uri(), &self.sign_in_scopes())
            && self.forgotten.as_ref() != Some(&client.id)
    }

    fn register(&mut self) -> Next {
        self.has_registered = true;
        let registration = Registration::new(self.sign_in_scopes());
        let effect = registration.request(&self.errand.config, &self.authority)?;
        Ok((Stage::Registering(registration), effect))
    }

    fn browse(&mut self, client: Client) -> Next {
        let scopes = self.sign_in_scopes();
        let Errand { config, entropy, .. } = &mut self.errand;
        let (sign_in, verifier) = SignIn::begin(
            config,
            &self.authority,
            &client.id,
            &scopes,
            self.key.as_ref(),
            entropy,
        )?;
        Ok((Stage::Browsing(client, sign_in.clone(), verifier), Effect::OpenBrowser(sign_in)))
    }

    fn sign_in_refused(&mut self, client: &Client, refusal: Refusal) -> Next {
        // A stored registration may be for fewer scopes than its record can tell.
        if refusal.is("invalid_scope") && client.source == Source::Dynamic && !self.has_registered {
            return self.register();
        }
        Err(OAuthErrorKind::SignIn.because(format!("the sign-in was refused: {}", refusal.text)))
    }

    fn redeem(&mut self, now: Now, offer: Offer, client: Client) -> Next {
        if self.errand.takes_locks {
            return Ok((
                Stage::Relocking(offer, client),
                Effect::Lock(self.authority.tokens_key()),
            ));
        }
        self.exchange(now, offer, client, self.scopes())
    }

    fn exchange(&mut self, now: Now, offer: Offer, client: Client, scopes: Scopes) -> Next {
        let Errand { config, held, entropy, .. } = &mut self.errand;
        let mut exchange = Exchange::new(config, &self.authority, offer, client, scopes)?;
        let nonce = held.as_ref().and_then(|held| held.nonces.issuer.clone());
        exchange.post.prove(self.key.clone(), nonce);
        let effect = exchange.post.begin(now, entropy);
        Ok((Stage::Exchanging(Box::new(exchange)), effect))
    }

    fn issued(&mut self, now: Now, exchange: Exchange, issued: Issued) -> Next {
        let Exchange { offer, client, scopes, post } = exchange;
        let Errand { config, challenge, held, .. } = &mut self.errand;
        let is_bound = issued.is_bound(self.key.is_some())?;
        if !is_bound && self.key.is_some() && (config.requires_dpop || self.authority.requires_dpop)
        {
            return Err(OAuthErrorKind::Token.because(format!(
                "DPoP is required, but {} issued a Bearer token; turn DPoP on there",
                quote(&self.authority.metadata.issuer),
            )));
        }
        let last = held.take();
        let was_refused = (last.as_ref().zip(challenge.as_ref()))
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
            unattended: !config.grant.needs_user(),
            access_token: issued.access_token,
            refresh_token: issued.refresh_token.or(kept),
            issued_at,
            expires_at: lifetime.map(|lifetime| issued_at.saturating_add(lifetime)),
            scopes,
            assertion: config.grant.assertion_kind().map(str::to_owned),
            dpop_key: self.key.as_ref().map(|key| key.stored.clone()),
            is_bound,
        };
        let save = Effect::Save(self.authority.tokens_key(), store::encode(&tokens));
        let mut new = Token::new(self.authority.clone(), tokens, self.key.take())?;
        new.has_asked =
            provenance == Provenance::Granted || last.as_ref().is_some_and(|it| it.has_asked);
        new.provenance = provenance;
        new.nonces =
            Nonces { issuer: post.nonce, server: last.and_then(|last| last.nonces.server) };
        Ok((Stage::SavingTokens(Box::new(new)), save))
    }

    /// The store is left alone: what it holds by now may be another process's good token.
    fn refused(&mut self, now: Now, exchange: Exchange, refusal: Refusal) -> Next {
        let issuer = quote(&self.authority.metadata.issuer);
        let is_forgotten =
            refusal.is("invalid_client") && exchange.client.source == Source::Dynamic;
        if is_forgotten {
            self.forgotten = Some(exchange.client.id);
        }
        match (exchange.offer, &mut self.errand.held) {
            (Offer::Refresh(_), _) if !refusal.ends_grant => Err(OAuthErrorKind::Unavailable
                .because(format!(
                    "{issuer} did not refresh the token: {}; the grant is kept, so try again, or \
                     sign out to start anew",
                    refusal.text,
                ))),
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
            _ => Err(OAuthErrorKind::Token
                .because(format!("{issuer} issued no token: {}", refusal.text))),
        }
    }

    fn done(&self, mut held: Token) -> Next {
        if let Some(nonce) = self.errand.challenge.as_ref().and_then(|it| it.nonce.clone()) {
            held.nonces.server = Some(nonce);
        }
        Ok((Stage::Over, Effect::Done(held)))
    }
}
