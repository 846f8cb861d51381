//! What is traded at the token endpoint, and what comes back.

use serde::Deserialize;
use serde_json::Value;

use super::{
    OAuthConfig, Secret,
    error::{OAuthErrorKind, Result, quote},
    form_post::FormPost,
    metadata::Authority,
    registration::Client,
    scopes::Scopes,
};

/// What is traded for a token. Another grant is another variant.
pub(super) enum Offer {
    Code {
        code: Secret,
        verifier: Secret,
    },
    Refresh(Secret),
    Credentials,
    /// RFC 7523, 2.1.
    Assertion(Secret),
}

pub(super) struct Exchange {
    pub(super) offer: Offer,
    pub(super) client: Client,
    pub(super) scopes: Scopes,
    pub(super) post: FormPost,
}

/// RFC 6749, 5.1.
#[derive(Deserialize)]
pub(super) struct Issued {
    pub(super) access_token: Secret,
    pub(super) refresh_token: Option<Secret>,
    pub(super) expires_in: Option<Value>,
    token_type: Option<String>,
}

impl Exchange {
    pub(super) fn new(
        config: &OAuthConfig,
        authority: &Authority,
        offer: Offer,
        client: Client,
        scopes: Scopes,
    ) -> Result<Self> {
        const WHAT: &str = "the token endpoint";
        let endpoint = authority.policy.admit(WHAT, &authority.metadata.token_endpoint)?;
        let mut post = FormPost::new(WHAT, endpoint, client.authentication(config, authority));
        match &offer {
            Offer::Code { code, verifier } => post
                .field("grant_type", "authorization_code")
                .secret("code", code)
                .secret("code_verifier", verifier)
                .field("redirect_uri", config.grant.redirect_uri()),
            Offer::Refresh(token) => {
                post.field("grant_type", "refresh_token").secret("refresh_token", token)
            }
            Offer::Credentials => {
                post.field("grant_type", "client_credentials").field("scope", &scopes.to_string())
            }
            Offer::Assertion(assertion) => post
                .field("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
                .secret("assertion", assertion)
                .field("scope", &scopes.to_string()),
        };
        if !config.opt_ins.omits_resource {
            post.field("resource", &authority.resource);
        }
        for (name, value) in &config.opt_ins.token_parameters {
            post.field(name, value);
        }
        Ok(Self { offer, client, scopes, post })
    }
}

impl Issued {
    /// Whether the access token is bound to the DPoP key (RFC 9449, 5).
    pub(super) fn is_bound(&self, was_proved: bool) -> Result<bool> {
        match self.token_type.as_deref() {
            None => Ok(false),
            Some(kind) if kind.eq_ignore_ascii_case("Bearer") => Ok(false),
            Some(kind) if kind.eq_ignore_ascii_case("DPoP") && was_proved => Ok(true),
            Some(kind) => Err(OAuthErrorKind::Token.because(format!(
                "the token's type is {}, not Bearer; the provider must issue Bearer tokens, or \
                 DPoP tokens with `OAuthConfig::require_dpop`",
                quote(kind),
            ))),
        }
    }
}
