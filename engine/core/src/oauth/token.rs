//! An access token, and all that is needed to renew it.

use std::{fmt, sync::Arc};

use http::{HeaderValue, StatusCode, header::AUTHORIZATION, request, response};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Challenge, DpopKey, DpopProof, OAuthConfig, Secret,
    dpop::{self, Claims, StoredKey},
    error::{OAuthErrorKind, Result},
    metadata::Authority,
    policy::to_url,
    registration::Client,
    scopes::Scopes,
    secret::Entropy,
};
use crate::Now;

/// A token is renewed this long before it expires, or halfway there if that is later.
const MARGIN_SECONDS: u64 = 30;

/// A token that is older than this may have been good, and been revoked since.
const NEW_SECONDS: u64 = 60;

/// A stored form. Times are Unix seconds.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tokens {
    /// One more than that of the tokens that these replaced.
    pub(super) serial: u64,
    /// The client that they were issued to, which a later registration does not change.
    pub(super) client: Client,
    /// Whether the client got them for itself, and so can get more with no user.
    pub(super) unattended: bool,
    pub(super) access_token: Secret,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) refresh_token: Option<Secret>,
    pub(super) issued_at: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) expires_at: Option<u64>,
    /// Those that were asked for, which a step-up adds to.
    pub(super) scopes: Scopes,
    /// The kind of assertion that they were traded for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) assertion: Option<String>,
    /// The key that was proved to get them. A refresh needs it even if `is_bound` is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) dpop_key: Option<StoredKey>,
    /// Whether the access token is bound to that key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_bound: bool,
}

impl Tokens {
    pub(super) fn belong_to(&self, config: &OAuthConfig) -> bool {
        self.client.belongs_to(config)
            && self.unattended != config.grant.needs_user()
            && self.assertion.as_deref() == config.grant.assertion_kind()
    }

    /// The count starts again after a sign-out, so a later time counts as well.
    pub(super) fn is_later_than(&self, other: &Self) -> bool {
        self.serial > other.serial
            || (self.access_token != other.access_token
                && (self.serial == other.serial || self.issued_at > other.issued_at))
    }
}

/// The latest DPoP nonce of each server (RFC 9449, 8 and 9).
#[derive(Clone, Default)]
pub(super) struct Nonces {
    pub(super) issuer: Option<String>,
    pub(super) server: Option<String>,
}

/// How this process came by a token.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Provenance {
    Stored,
    Granted,
    Renewed,
    /// By a refresh, after the server refused the token before it.
    Replaced,
}

/// An access token for one MCP server. The last effect of a [`Flow`](super::Flow) holds one.
#[derive(Clone)]
pub struct Token {
    pub(super) authority: Arc<Authority>,
    pub(super) tokens: Tokens,
    pub(super) provenance: Provenance,
    /// Whether this process has itself asked for these scopes, so that asking again is useless.
    pub(super) has_asked: bool,
    pub(super) key: Option<DpopKey>,
    pub(super) nonces: Nonces,
    /// How many requests have carried it.
    uses: u32,
    header: HeaderValue,
}

impl Token {
    pub(super) fn new(
        authority: Arc<Authority>,
        tokens: Tokens,
        key: Option<DpopKey>,
    ) -> Result<Self> {
        let token = tokens.access_token.reveal();
        let scheme = if tokens.is_bound { "DPoP" } else { "Bearer" };
        let header = HeaderValue::try_from(format!("{scheme} {token}")).ok();
        let Some(mut header) = header.filter(|_| !token.is_empty()) else {
            return Err(OAuthErrorKind::Token.because("the access token does not fit a header"));
        };
        header.set_sensitive(true);
        let provenance = Provenance::Stored;
        Ok(Self {
            authority,
            tokens,
            provenance,
            has_asked: false,
            key,
            nonces: Nonces::default(),
            uses: 0,
            header,
        })
    }

    pub(super) fn is_refused_by(&self, challenge: &Challenge) -> bool {
        challenge.refused.as_ref() == Some(&self.header)
    }

    /// Whether it was refused when new, on the only request that has carried it.
    pub(super) fn never_worked(&self, now: Now, challenge: &Challenge) -> bool {
        let is_new = now.unix().as_secs().saturating_sub(self.tokens.issued_at) < NEW_SECONDS;
        self.is_refused_by(challenge) && self.uses == 1 && is_new && !self.is_expired(now)
    }

    /// Sets the `Authorization` header of `request`, unless it goes to another origin than the MCP
    /// server's. Says whether it did.
    pub fn apply(&mut self, request: &mut request::Parts) -> bool {
        let is_ours = self.own_url(request).is_some();
        if is_ours {
            self.uses = self.uses.saturating_add(1);
            request.headers.insert(AUTHORIZATION, self.header.clone());
        }
        is_ours
    }

    /// The DPoP proof that `request` needs beside the token, if that is bound to a key. Each
    /// sending needs its own, with new randomness as its `seed`.
    pub fn proof(&self, now: Now, request: &request::Parts, seed: [u8; 32]) -> Option<DpopProof> {
        let key = self.key.as_ref().filter(|_| self.tokens.is_bound)?;
        let url = self.own_url(request)?;
        let claims = Claims {
            id: Entropy::new(seed).draw(),
            method: &request.method,
            url: &url,
            access_token: Some(&self.tokens.access_token),
            nonce: self.nonces.server.as_deref(),
        };
        Some(DpopProof { signer: key.signer.clone(), unsigned: key.proof(now, claims) })
    }

    /// Whether it is bound to a key, so that each request needs a [`proof`](Self::proof).
    pub fn is_bound(&self) -> bool {
        self.tokens.is_bound
    }

    /// Notes the DPoP nonce of a response from the MCP server, for the proofs that follow.
    pub fn observe(&mut self, request: &request::Parts, response: &response::Parts) {
        let Some(nonce) = dpop::nonce(&response.headers) else { return };
        if self.own_url(request).is_none() || self.nonces.server.as_ref() == Some(&nonce) {
            return;
        }
        self.nonces.server = Some(nonce);
        // A request that lacked the nonce has shown nothing about the token.
        if response.status == StatusCode::UNAUTHORIZED
            && Challenge::read(request, response).is_some_and(|challenge| challenge.wants_nonce)
        {
            self.uses = self.uses.saturating_sub(1);
        }
    }

    fn own_url(&self, request: &request::Parts) -> Option<Url> {
        to_url(&request.uri).filter(|url| url.origin() == self.authority.policy.server.origin())
    }

    /// Whether it is worth sending the challenged request again with this token, with no new flow.
    pub fn answers(&self, challenge: &Challenge) -> bool {
        let lacked_nonce = challenge.wants_nonce && self.tokens.is_bound;
        (lacked_nonce || !self.is_refused_by(challenge))
            && (!challenge.is_step_up || self.tokens.scopes.covers(&challenge.scopes))
    }

    /// Whether it is time for [`Flow::renew`](super::Flow::renew): the token is near its end or
    /// past it, and can be replaced with no user.
    pub fn is_due(&self, now: Now) -> bool {
        let Tokens { issued_at, expires_at, refresh_token, unattended, .. } = &self.tokens;
        let is_near = |expiry: u64| {
            let margin = MARGIN_SECONDS.min(expiry.saturating_sub(*issued_at) / 2);
            now.unix().as_secs() >= expiry - margin
        };
        (refresh_token.is_some() || *unattended) && expires_at.is_some_and(is_near)
    }

    /// Whether its stated lifetime is over.
    pub fn is_expired(&self, now: Now) -> bool {
        self.tokens.expires_at.is_some_and(|expiry| now.unix().as_secs() >= expiry)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token")
            .field("issuer", &self.authority.metadata.issuer)
            .field("resource", &self.authority.resource)
            .field("scopes", &self.tokens.scopes)
            .field("expires_at", &self.tokens.expires_at)
            .finish_non_exhaustive()
    }
}
