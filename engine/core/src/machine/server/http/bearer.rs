//! The server as an OAuth resource server: who is calling, and where others get a token (RFC 6750,
//! and basic/authorization).

use std::{fmt, sync::Arc, time::Duration};

use http::{HeaderValue, StatusCode, header};
use serde_json::json;

use super::{
    Accepted, HttpRequest, HttpResponse, RequestHead,
    endpoint::Shared,
    permit::Permit,
    response::{self, Rejection},
};
use crate::{
    Now,
    http::headers::single,
    machine::{AuthError, AuthMetadata, Caller, Identity, server::checks},
};

/// How long a token is trusted for if its verifier does not say when it expires.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(3600);

/// A request whose caller is yet to be verified.
pub struct TokenCheck {
    request: HttpRequest,
}

impl TokenCheck {
    pub(super) fn start(request: HttpRequest) -> Accepted {
        match request.endpoint.0.auth {
            Some(_) => Accepted::Verify(Self { request }),
            None => Accepted::Request(request),
        }
    }

    /// The request's head, with its credentials. Keep those out of logs and errors.
    pub fn head(&self) -> &RequestHead {
        &self.request.head
    }

    /// The URL that the token must have been issued for.
    pub fn resource(&self) -> &str {
        self.request.endpoint.0.options.url.as_deref().unwrap_or_default()
    }

    /// Takes the verdict. The streams of an identity with no expiry end after an hour.
    ///
    /// # Errors
    /// The response for a caller who is not let in.
    pub fn finish(
        self,
        now: Now,
        verdict: Result<Identity, AuthError>,
    ) -> Result<HttpRequest, Box<HttpResponse>> {
        let mut request = self.request;
        let identity = verdict
            .map_err(|error| request.permit.refuse(request.endpoint.0.refuse_token(&error)))?;
        let expiry = identity.expiry().unwrap_or((now + ASSUMED_LIFETIME).unix());
        let caller = Caller::principal(identity.principal());
        request.permit =
            Permit::new(&request.endpoint.0, caller, request.permit.takes, request.permit.cors);
        request.caller = Some(Arc::new(identity.with_expiry(expiry)));
        Ok(request)
    }
}

impl RequestHead {
    /// The bearer token in its `Authorization` header.
    ///
    /// # Errors
    /// If it has none, or that is malformed: the verdict for the request.
    pub fn bearer_token(&self) -> Result<&str, AuthError> {
        let credentials = single(self.headers(), &header::AUTHORIZATION);
        let credentials = credentials.map_err(|_| AuthError::Malformed)?.unwrap_or_default();
        let (scheme, token) = credentials.split_once(' ').unwrap_or((credentials, ""));
        if !scheme.eq_ignore_ascii_case("bearer") {
            return Err(AuthError::Missing);
        }
        Ok(token.trim_ascii_start())
    }
}

impl Shared {
    /// RFC 9728, section 2.
    pub(super) fn metadata(&self) -> Option<HttpResponse> {
        let metadata = self.auth.as_ref().filter(|it| it.has_issuer())?;
        let mut document = json!({
            "resource": self.options.url,
            "authorization_servers": metadata.authorization_servers,
            "bearer_methods_supported": ["header"],
        });
        if !metadata.scopes.is_empty() {
            document["scopes_supported"] = json!(metadata.scopes);
        }
        Some(response::json(StatusCode::OK, document.to_string().into()))
    }

    fn refuse_token(&self, error: &AuthError) -> Rejection {
        let status = StatusCode::from_u16(error.status()).unwrap_or(StatusCode::FORBIDDEN);
        let own_header = self.auth.as_ref().and_then(|it| it.credential_headers.first());
        let message = match (error, own_header) {
            (AuthError::Missing, None) => "Send a bearer token".into(),
            (AuthError::Missing, Some(name)) => format!("Send credentials in `{name}`"),
            _ => format!("Not authorized: {error}"),
        };
        let rejection = Rejection::new(status, message);
        let challenge = match error {
            AuthError::Missing => {
                self.challenge("", self.auth.as_ref().map_or(&[], |it| &it.scopes))
            }
            AuthError::Malformed => self.challenge("invalid_request", &[]),
            AuthError::InvalidToken => {
                self.challenge("invalid_token", self.auth.as_ref().map_or(&[], |it| &it.scopes))
            }
            AuthError::InsufficientScope(scopes) => self.challenge("insufficient_scope", scopes),
            _ => return rejection,
        };
        rejection.header(header::WWW_AUTHENTICATE, challenge)
    }

    /// A verifier may accept a token a little past its expiry, but a stream would end at once.
    pub(super) fn check_can_stream(
        &self,
        now: Now,
        caller: Option<&Identity>,
    ) -> Result<(), Rejection> {
        if caller.and_then(Identity::expiry).is_none_or(|expiry| expiry > now.unix()) {
            return Ok(());
        }
        let rejection = Rejection::new(StatusCode::UNAUTHORIZED, "The token has expired");
        Err(rejection.header(header::WWW_AUTHENTICATE, self.challenge("invalid_token", &[])))
    }

    /// The value of `WWW-Authenticate`. A scope that could not stand in it is left out.
    pub(super) fn challenge(&self, error: &str, scopes: &[String]) -> HeaderValue {
        let is_sound = |scope: &&String| checks::scopes(std::slice::from_ref(scope)).is_ok();
        let scopes = Vec::from_iter(scopes.iter().filter(is_sound).map(String::as_str)).join(" ");
        let has_issuer = self.auth.as_ref().is_some_and(AuthMetadata::has_issuer);
        let metadata_url = self.site.metadata_url().filter(|_| has_issuer).unwrap_or_default();
        let parameters =
            [("error", error), ("scope", &scopes), ("resource_metadata", &metadata_url)];
        let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
        let given = Vec::from_iter(given.map(|(name, value)| format!(r#"{name}="{value}""#)));
        format!("Bearer {}", given.join(", "))
            .trim_end()
            .try_into()
            .unwrap_or(HeaderValue::from_static("Bearer"))
    }
}

impl fmt::Debug for TokenCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenCheck").finish_non_exhaustive()
    }
}
