//! Getting the JWT that is traded for a token: a workload's own, or the one that an enterprise's
//! identity provider grants.
//!
//! ```text
//! workload:   ask the program -------------------------------> the assertion
//! enterprise: ask the program -> token exchange (RFC 8693) --> the assertion
//! ```

use std::{fmt, sync::Arc};

use serde::Deserialize;

use super::{
    Credentials, Effect, Input, Secret,
    document::List,
    errand::Errand,
    error::{OAuthErrorKind, Result, quote},
    form_post::{FormPost, Step},
    metadata::Authority,
    policy::Endpoint,
    scopes::Scopes,
};
use crate::{BoxError, Now};

const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";
const ENDPOINT: &str = "the identity provider's token endpoint";

pub(super) type Source =
    Arc<dyn Fn(&Audience) -> std::result::Result<String, BoxError> + Send + Sync>;

/// Whom a workload's JWT will be shown to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Audience {
    /// The authorization server's issuer.
    pub issuer: String,
    /// Its token endpoint.
    pub token_endpoint: String,
    /// The MCP server that the token is for.
    pub resource: String,
}

/// A call to the function that gives a workload's JWT or a user's ID token.
pub struct AssertionRequest {
    source: Source,
    audience: Audience,
}

impl AssertionRequest {
    /// Makes the call, which may block.
    ///
    /// # Errors
    /// If the function fails.
    pub fn call(&self) -> std::result::Result<Secret, BoxError> {
        // A token that is read from a file often ends in a newline.
        Ok(Secret::new((self.source)(&self.audience)?.trim()))
    }
}

impl fmt::Debug for AssertionRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AssertionRequest").field("audience", &self.audience).finish_non_exhaustive()
    }
}

/// The enterprise's identity provider, at which the user has already signed in to this program.
#[derive(Clone)]
#[must_use]
pub struct IdentityProvider {
    token_endpoint: String,
    credentials: Credentials,
    pub(super) source: Source,
    subject_type: &'static str,
}

impl IdentityProvider {
    /// `credentials` are the client's at the identity provider. `id_token` gives the user's current
    /// ID token; it is called for each new access token, and may block.
    pub fn new(
        token_endpoint: impl Into<String>,
        credentials: Credentials,
        id_token: impl Fn() -> std::result::Result<String, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            token_endpoint: token_endpoint.into(),
            credentials,
            source: Arc::new(move |_| id_token()),
            subject_type: "urn:ietf:params:oauth:token-type:id_token",
        }
    }

    /// The function gives a refresh token of the identity provider in place of an ID token, as it
    /// must after a SAML sign-on.
    pub fn with_refresh_token(mut self) -> Self {
        self.subject_type = "urn:ietf:params:oauth:token-type:refresh_token";
        self
    }

    pub(super) fn endpoint(&self) -> Result<Endpoint> {
        Endpoint::configured(ENDPOINT, &self.token_endpoint)
    }

    /// Enterprise-managed authorization, 4.
    fn exchange(&self, subject: &Secret, audience: &Audience, scopes: &Scopes) -> Result<FormPost> {
        let issuer = self.credentials.issuer.as_ref().unwrap_or(&self.token_endpoint);
        let authentication = self.credentials.authentication(issuer, &List::default(), true);
        let mut post = FormPost::new(ENDPOINT, self.endpoint()?, authentication);
        post.field("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
            .field("requested_token_type", ID_JAG)
            .field("audience", &audience.issuer)
            .field("resource", &audience.resource)
            .field("scope", &scopes.to_string())
            .secret("subject_token", subject)
            .field("subject_token_type", self.subject_type);
        Ok(post)
    }
}

impl fmt::Debug for IdentityProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdentityProvider")
            .field("token_endpoint", &self.token_endpoint)
            .field("credentials", &self.credentials)
            .finish_non_exhaustive()
    }
}

/// RFC 8693, 2.2.1.
#[derive(Deserialize)]
struct Exchanged {
    access_token: Secret,
    issued_token_type: Option<String>,
}

/// An assertion on its way.
pub(super) struct Assertion {
    audience: Audience,
    scopes: Scopes,
    exchange: Option<FormPost>,
}

impl Assertion {
    pub(super) fn begin(source: Source, authority: &Authority, scopes: Scopes) -> (Self, Effect) {
        let audience = Audience {
            issuer: authority.metadata.issuer.clone(),
            token_endpoint: authority.metadata.token_endpoint.clone(),
            resource: authority.resource.clone(),
        };
        let request = AssertionRequest { source, audience: audience.clone() };
        (Self { audience, scopes, exchange: None }, Effect::GetAssertion(request))
    }

    pub(super) fn receive(
        &mut self,
        now: Now,
        errand: &mut Errand,
        input: Input,
    ) -> Result<Step<Secret>> {
        let Some(exchange) = &mut self.exchange else { return self.given(now, errand, input) };
        let response = match exchange.receive(now, &mut errand.entropy, input)? {
            Step::Pending(effect) => return Ok(Step::Pending(effect)),
            Step::Ready(response) => response,
        };
        // Any other kind of token is good at the identity provider, and must not leave it.
        let why = match exchange.read::<Exchanged>(&response) {
            Ok(exchanged) if exchanged.issued_token_type.as_deref() == Some(ID_JAG) => {
                return Ok(Step::Ready(exchanged.access_token));
            }
            Ok(_) => format!("its `issued_token_type` is not {ID_JAG}"),
            Err(refusal) => refusal.text,
        };
        Err(OAuthErrorKind::Token.because(format!(
            "the identity provider granted no access to {}, which its administrator must allow: \
             {why}",
            quote(&self.audience.resource),
        )))
    }

    fn given(&mut self, now: Now, errand: &mut Errand, input: Input) -> Result<Step<Secret>> {
        let Input::Assertion(given) = input else { return Err(input.unexpected()) };
        if given.reveal().is_empty() {
            let message = "the function that gives the workload's JWT or the ID token gave no text";
            return Err(OAuthErrorKind::Config.because(message));
        }
        let Some(provider) = errand.config.grant.identity_provider() else {
            return Ok(Step::Ready(given));
        };
        let exchange = provider.exchange(&given, &self.audience, &self.scopes)?;
        Ok(Step::Pending(self.exchange.insert(exchange).begin(now, &mut errand.entropy)))
    }
}
