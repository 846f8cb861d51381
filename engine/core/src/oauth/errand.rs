//! What a flow sets out with, and what follows from that alone.

use std::sync::Arc;

use super::{
    Challenge, DpopKey, OAuthConfig, Token,
    error::{OAuthErrorKind, Result, quote},
    metadata::Authority,
    scopes::Scopes,
    secret::Entropy,
    token::{Provenance, Tokens},
};
use crate::Now;

pub(super) struct Errand {
    pub(super) config: OAuthConfig,
    /// `None` when renewing.
    pub(super) challenge: Option<Challenge>,
    pub(super) held: Option<Token>,
    pub(super) entropy: Entropy,
    pub(super) takes_locks: bool,
    /// Whether the caller adds a DPoP proof to each request, and so can use a bound token.
    pub(super) sends_proofs: bool,
    pub(super) signs_out: bool,
}

impl Errand {
    pub(super) fn new(
        config: &OAuthConfig,
        challenge: Option<Challenge>,
        held: Option<Token>,
        seed: [u8; 32],
    ) -> Self {
        Self {
            config: config.clone(),
            challenge,
            held,
            entropy: Entropy::new(seed),
            takes_locks: false,
            sends_proofs: config.requires_dpop || config.dpop_key.is_some(),
            signs_out: false,
        }
    }

    /// Takes the stored tokens if this program can use them, and they are later than those in hand.
    pub(super) fn adopt(&mut self, authority: &Arc<Authority>, stored: Tokens) -> Result<()> {
        let is_later = self.held.as_ref().is_none_or(|held| stored.is_later_than(&held.tokens));
        let is_too_weak = self.config.requires_dpop && !stored.is_bound;
        if !stored.belong_to(&self.config) || !is_later || is_too_weak {
            return Ok(());
        }
        let key = match &stored.dpop_key {
            None => None,
            Some(key) => match DpopKey::restore(key, self.config.dpop_key.as_ref()) {
                Some(key) if self.sends_proofs => Some(key),
                _ => return Ok(()),
            },
        };
        let mut token = Token::new(authority.clone(), stored, key)?;
        token.nonces = self.held.take().map(|held| held.nonces).unwrap_or_default();
        self.held = Some(token);
        Ok(())
    }

    /// "Scope Selection Strategy", joined with what was asked for before.
    pub(super) fn scopes(&self, authority: &Authority) -> Scopes {
        let before = self.held.as_ref().map(|held| held.tokens.scopes.clone()).unwrap_or_default();
        let Some(challenge) = &self.challenge else { return before };
        let wanted = self.config.scopes.clone().union(&challenge.scopes);
        before.union(if wanted.is_empty() { &authority.resource_scopes } else { &wanted })
    }

    /// "Step-Up Authorization Flow": what has just been asked for in vain is not asked for again.
    pub(super) fn check_progress(&self, now: Now, authority: &Authority) -> Result<()> {
        let (Some(challenge), Some(held)) = (&self.challenge, &self.held) else { return Ok(()) };
        if !held.is_refused_by(challenge) || !held.tokens.scopes.covers(&self.scopes(authority)) {
            return Ok(());
        }
        let message = if challenge.is_step_up && held.has_asked {
            let scopes = quote(&held.tokens.scopes.to_string());
            format!(
                "the server finds the scope insufficient, though {scopes} was asked for; the \
                 provider must grant it to this account"
            )
        } else if held.provenance == Provenance::Granted && held.never_worked(now, challenge) {
            let issuer = quote(&authority.metadata.issuer);
            format!(
                "the server refuses the token that {issuer} has just issued for it; if the \
                 provider wants an `audience`, `OAuthConfig::authorization_parameter` adds one"
            )
        } else {
            return Ok(());
        };
        Err(OAuthErrorKind::Token.because(message))
    }

    /// A new token would not mend a fault in the proof, so none is asked for (RFC 9449, 7.1).
    pub(super) fn check_proof(&self) -> Result<()> {
        match (&self.challenge, &self.held) {
            (Some(challenge), Some(held))
                if challenge.blames_proof
                    && held.tokens.is_bound
                    && held.is_refused_by(challenge) =>
            {
                Err(OAuthErrorKind::Token.because(
                    "the server refuses the DPoP proof; check this machine's clock, and that the \
                     server knows the URL at which it is reached",
                ))
            }
            _ => Ok(()),
        }
    }
}
