//! The server as an OAuth resource server: who is calling, and where others get a token.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use serde_json::{Value, json};

use super::{Endpoint, HttpBody, body};
use crate::{
    http::{Rejection, bearer, status_of},
    machine::{Diagnostic, Identity, TransmitKind},
    runtime::within,
    server::{AuthError, BearerToken},
    version::Era,
};

const INSUFFICIENT_SCOPE: Option<&str> = Some("insufficient_scope");

/// How long a token is trusted for if its provider does not say when it expires.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(3600);

impl Endpoint {
    /// A provider may accept a token a little past its expiry, but a stream would end at once.
    pub(super) fn check_can_stream(&self, caller: Option<&Identity>) -> Result<(), Rejection> {
        let expiry = caller.and_then(Identity::expiry);
        if expiry.is_none_or(|expiry| expiry > self.runtime.now().unix()) {
            return Ok(());
        }
        let rejection = Rejection::new(StatusCode::UNAUTHORIZED, "The token has expired");
        Err(rejection.header(header::WWW_AUTHENTICATE, self.challenge(Some("invalid_token"), &[])))
    }
    /// RFC 9728, section 2.
    pub(super) fn metadata(&self) -> Option<Response<HttpBody>> {
        let metadata = self.server.auth_metadata()?;
        let mut document = json!({
            "resource": self.options.url,
            "authorization_servers": metadata.authorization_servers,
            "bearer_methods_supported": ["header"],
        });
        if !metadata.scopes.is_empty() {
            document["scopes_supported"] = json!(metadata.scopes);
        }
        Some(body::json(Response::new(document.to_string().into_bytes())))
    }

    pub(super) async fn caller(
        &self,
        headers: &HeaderMap,
    ) -> Result<Option<Arc<Identity>>, Rejection> {
        let (Some(metadata), Some(resource)) = (self.server.auth_metadata(), &self.options.url)
        else {
            return Ok(None);
        };
        let error = match bearer::token(headers) {
            Ok(Some(token)) => match self.verify(token, resource).await {
                Ok(identity) if identity.expiry().is_some() => return Ok(Some(identity.into())),
                Ok(identity) => {
                    let expiry = self.runtime.now().unix() + ASSUMED_LIFETIME;
                    return Ok(Some(identity.with_expiry(expiry).into()));
                }
                Err(error) => error,
            },
            Ok(None) => {
                let rejection = Rejection::new(StatusCode::UNAUTHORIZED, "Send a bearer token");
                return Err(rejection
                    .header(header::WWW_AUTHENTICATE, self.challenge(None, &metadata.scopes)));
            }
            Err(_) => AuthError::Malformed,
        };
        let status = StatusCode::from_u16(error.status()).unwrap_or(StatusCode::FORBIDDEN);
        let rejection = Rejection::new(status, format!("Not authorized: {error}"));
        let challenge = match &error {
            AuthError::Malformed => self.challenge(Some("invalid_request"), &[]),
            AuthError::InvalidToken => self.challenge(Some("invalid_token"), &metadata.scopes),
            AuthError::InsufficientScope(scopes) => self.challenge(INSUFFICIENT_SCOPE, scopes),
            _ => return Err(rejection),
        };
        Err(rejection.header(header::WWW_AUTHENTICATE, challenge))
    }

    async fn verify(&self, token: &str, resource: &str) -> Result<Identity, AuthError> {
        let verified = Box::pin(self.server.verify(BearerToken::new(token), resource));
        let verified = within(&*self.runtime, self.options.io_timeout, verified).await;
        verified.unwrap_or_else(|| {
            let fault =
                "the token could not be checked: it took too long for the limit `io_timeout`";
            self.server.diagnose(&Diagnostic::Transport(fault.into()));
            Err(AuthError::Unavailable("it took too long".into()))
        })
    }

    /// The response that is this one message, with a challenge if it asks for more scopes.
    pub(super) fn lone(&self, kind: TransmitKind, era: Era, line: Vec<u8>) -> Response<HttpBody> {
        let challenge = (kind == TransmitKind::Forbidden).then(|| {
            let mut message: Value = serde_json::from_slice(&line).unwrap_or_default();
            let scopes = serde_json::from_value(message["error"]["data"]["requiredScopes"].take());
            let scopes: Vec<String> = scopes.unwrap_or_default();
            (header::WWW_AUTHENTICATE, self.challenge(INSUFFICIENT_SCOPE, &scopes))
        });
        let mut response = body::json(Response::new(line));
        *response.status_mut() = status_of(kind, era);
        response.headers_mut().extend(challenge);
        response
    }

    fn challenge(&self, error: Option<&str>, scopes: &[String]) -> HeaderValue {
        bearer::challenge(&self.site.metadata_url().unwrap_or_default(), error, scopes)
    }
}
