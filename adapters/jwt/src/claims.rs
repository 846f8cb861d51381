//! The rules for a token's claims (RFC 9068, section 4), and the identity that they describe.
//! `jsonwebtoken`'s own rules read the system's clock, so they are not used.

use std::time::Duration;

use mcp_engine::{server::Identity, wire::Object};
use serde_json::Value;

use crate::{TokenError, issuer::is_same_identifier};

/// How far the issuer's clock may be ahead. `exp` gets no such leeway, or a client would be let in
/// only to have its streams ended at once.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

pub(crate) struct Expected<'a> {
    pub(crate) issuer: &'a str,
    pub(crate) audience: &'a str,
    /// The time since the Unix epoch.
    pub(crate) now: Duration,
}

impl Expected<'_> {
    /// Whom the claims describe, if they hold here and now.
    pub(crate) fn check(&self, claims: &Object) -> Result<Identity, TokenError> {
        if !is_same_identifier(self.issuer, text(claims, "iss")?) {
            return Err(TokenError::Issuer);
        }
        let is_ours = |audience: &str| {
            !self.audience.is_empty() && is_same_identifier(self.audience, audience)
        };
        if !texts(claims, "aud")?.ok_or(TokenError::Claim("aud"))?.into_iter().any(is_ours) {
            return Err(TokenError::Audience);
        }
        let expiry = time(claims, "exp")?.ok_or(TokenError::Claim("exp"))?;
        if expiry <= self.now {
            return Err(TokenError::Expired);
        }
        if time(claims, "nbf")?.is_some_and(|start| start.saturating_sub(self.now) > CLOCK_SKEW) {
            return Err(TokenError::NotYetValid);
        }
        // A token that is bound to a key is no good without proof of it (RFC 9449, section 7.2).
        if present(claims, "cnf").is_some() {
            return Err(TokenError::Kind);
        }
        let identity = Identity::new(text(claims, "sub")?).with_scopes(scopes(claims)?);
        Ok(identity.with_expiry(expiry))
    }
}

fn scopes(claims: &Object) -> Result<impl Iterator<Item = &str>, TokenError> {
    let name = if present(claims, "scope").is_some() { "scope" } else { "scp" };
    Ok(texts(claims, name)?.into_iter().flatten().flat_map(str::split_ascii_whitespace))
}

fn present<'a>(claims: &'a Object, name: &str) -> Option<&'a Value> {
    claims.get(name).filter(|value| !value.is_null())
}

fn text<'a>(claims: &'a Object, name: &'static str) -> Result<&'a str, TokenError> {
    let text = present(claims, name).and_then(Value::as_str);
    text.filter(|text| !text.is_empty()).ok_or(TokenError::Claim(name))
}

/// A claim that is one string or a list of them.
fn texts<'a>(claims: &'a Object, name: &'static str) -> Result<Option<Vec<&'a str>>, TokenError> {
    let texts = match present(claims, name) {
        None => return Ok(None),
        Some(Value::Array(list)) => list.iter().map(Value::as_str).collect(),
        Some(one) => one.as_str().map(|text| vec![text]),
    };
    texts.map(Some).ok_or(TokenError::Claim(name))
}

fn time(claims: &Object, name: &'static str) -> Result<Option<Duration>, TokenError> {
    let Some(value) = present(claims, name) else { return Ok(None) };
    let time = value.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.map(Some).ok_or(TokenError::Claim(name))
}
