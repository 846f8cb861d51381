//! Signing out: the records go first, so that no failure of the network leaves them behind.
//!
//! ```text
//! lock -> load tokens -> remove them and the registration -> revoke each (RFC 7009) -> signed out
//! ```

use std::{mem, sync::Arc};

use super::{
    Effect, Input, OAuthError, Secret, StoreKey,
    errand::Errand,
    error::{OAuthErrorKind, Result},
    form_post::{FormPost, Step},
    metadata::Authority,
    registration::Client,
    store,
    token::Tokens,
};
use crate::Now;

const ENDPOINT: &str = "the revocation endpoint";

/// What became of the tokens at the authorization server. The client has forgotten them either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Revocation {
    /// It has revoked the grant.
    Revoked,
    /// It cannot revoke such tokens, so they last until they expire.
    Unsupported,
    /// There were none.
    NoTokens,
}

pub(super) struct SignOut {
    errand: Errand,
    authority: Arc<Authority>,
    to_remove: Vec<StoreKey>,
    /// The last is revoked first.
    to_revoke: Vec<Revocable>,
    outcome: Revocation,
    /// The first failure. The other tokens are still tried.
    fault: Option<OAuthError>,
    stage: Stage,
}

struct Revocable {
    client: Client,
    token: Secret,
    hint: &'static str,
    /// Not so for an access token that has a refresh token: many providers revoke only the latter.
    ends_grant: bool,
}

enum Stage {
    Locking,
    Loading,
    Removing,
    Revoking { post: Box<FormPost>, ends_grant: bool },
    Over,
}

impl SignOut {
    pub(super) fn begin(errand: Errand, authority: Arc<Authority>) -> (Self, Effect) {
        let key = authority.tokens_key();
        let (stage, effect) = if errand.takes_locks {
            (Stage::Locking, Effect::Lock(key))
        } else {
            (Stage::Loading, Effect::Load(key))
        };
        let new = Self {
            errand,
            authority,
            to_remove: Vec::new(),
            to_revoke: Vec::new(),
            outcome: Revocation::NoTokens,
            fault: None,
            stage,
        };
        (new, effect)
    }

    pub(super) fn step(&mut self, now: Now, input: Input) -> Result<Effect> {
        match (mem::replace(&mut self.stage, Stage::Over), input) {
            (Stage::Locking, Input::Locked) => {
                self.stage = Stage::Loading;
                return Ok(Effect::Load(self.authority.tokens_key()));
            }
            (Stage::Loading, Input::Loaded(record)) => {
                self.plan(store::decode(&self.authority.tokens_key(), record)?);
            }
            (Stage::Removing, Input::Saved) => {}
            (Stage::Revoking { mut post, ends_grant }, input) => {
                match post.receive(now, &mut self.errand.entropy, input) {
                    Ok(Step::Pending(effect)) => {
                        self.stage = Stage::Revoking { post, ends_grant };
                        return Ok(effect);
                    }
                    Ok(Step::Ready(response)) if ends_grant && !response.status().is_success() => {
                        let refusal = post.refusal(&response);
                        if refusal.is("unsupported_token_type") {
                            self.outcome = Revocation::Unsupported;
                        } else {
                            self.fault.get_or_insert(OAuthErrorKind::Token.because(refusal.text));
                        }
                    }
                    Err(fault) if ends_grant => {
                        self.fault.get_or_insert(fault);
                    }
                    Ok(Step::Ready(_)) | Err(_) => {}
                }
            }
            (_, input) => return Err(input.unexpected()),
        }
        self.advance(now)
    }

    fn plan(&mut self, stored: Option<Tokens>) {
        let stored = stored.filter(|stored| stored.belong_to(&self.errand.config));
        // Tokens keep a copy of their client, so other servers of this issuer lose nothing by it.
        if self.errand.config.may_register() {
            self.to_remove.push(self.authority.client_key());
        }
        if stored.is_some() {
            self.to_remove.push(self.authority.tokens_key());
        }
        let held = self.errand.held.take().map(|held| held.tokens);
        // Tokens that a later refresh has replaced may be dead, and their refusal is no failure.
        let mut is_latest = true;
        let mut both = Vec::from_iter(stored.into_iter().chain(held));
        if let [stored, held] = &both[..]
            && held.is_later_than(stored)
        {
            both.reverse();
        }
        for Tokens { client, access_token, refresh_token, .. } in both {
            let mut ends_grant = mem::take(&mut is_latest);
            let tokens = [(refresh_token, "refresh_token"), (Some(access_token), "access_token")];
            for (token, hint) in tokens {
                let Some(token) = token else { continue };
                let ends_grant = mem::take(&mut ends_grant);
                if self.to_revoke.iter().all(|planned| planned.token != token) {
                    self.to_revoke.push(Revocable {
                        client: client.clone(),
                        token,
                        hint,
                        ends_grant,
                    });
                }
            }
            self.outcome = Revocation::Revoked;
        }
        self.to_revoke.reverse();
    }

    fn advance(&mut self, now: Now) -> Result<Effect> {
        if let Some(key) = self.to_remove.pop() {
            self.stage = Stage::Removing;
            return Ok(Effect::Remove(key));
        }
        let Some(Revocable { client, token, hint, ends_grant }) = self.to_revoke.pop() else {
            return match self.fault.take() {
                Some(fault) => Err(unrevoked(fault)),
                None => Ok(Effect::SignedOut(self.outcome)),
            };
        };
        let Some(url) = &self.authority.metadata.revocation_endpoint else {
            return Ok(Effect::SignedOut(Revocation::Unsupported));
        };
        let endpoint = self.authority.policy.admit(ENDPOINT, url).map_err(unrevoked)?;
        let authentication = client.authentication(&self.errand.config, &self.authority);
        let mut post = Box::new(FormPost::new(ENDPOINT, endpoint, authentication));
        post.secret("token", &token).field("token_type_hint", hint);
        let effect = post.begin(now, &mut self.errand.entropy);
        self.stage = Stage::Revoking { post, ends_grant };
        Ok(effect)
    }
}

fn unrevoked(fault: OAuthError) -> OAuthError {
    fault.kind().because(format!(
        "the tokens are forgotten but not revoked, so end the session at the provider: {fault}"
    ))
}
