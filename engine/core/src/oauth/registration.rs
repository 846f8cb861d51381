//! The client as one authorization server knows it ("Client Registration").

use bytes::Bytes;
use http::Request;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{
    Input, OAuthConfig, Secret,
    discovery::{Authority, lists},
    error::{OAuthErrorKind, Result, quote},
    exchange::{BASIC, NONE, POST, Refusal, seconds},
    policy::Place,
};
use crate::Now;

/// A stored form.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) id: String,
    pub(super) source: Source,
    /// Only from dynamic registration. A secret in the configuration is never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) secret: Option<Secret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_expires_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) auth_method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    redirect_uri: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    Prior,
    Document,
    Dynamic,
}

impl Client {
    /// The client, if it needs no registering.
    pub(super) fn configured(config: &OAuthConfig, authority: &Authority) -> Option<Self> {
        let takes_documents =
            authority.metadata.client_id_metadata_document_supported == Some(true);
        let (id, source) = match (&config.credentials, &config.metadata_document) {
            (Some(credentials), _) => (credentials.id.clone(), Source::Prior),
            (None, Some(url)) if takes_documents => (url.clone(), Source::Document),
            (None, _) => return None,
        };
        let (secret, secret_expires_at, auth_method, redirect_uri) = (None, None, None, None);
        Some(Self { id, source, secret, secret_expires_at, auth_method, redirect_uri })
    }

    /// Whether a program with this configuration may use what was issued to this client.
    pub(super) fn belongs_to(&self, config: &OAuthConfig) -> bool {
        match (self.source, &config.credentials) {
            (Source::Prior, Some(credentials)) => credentials.id == self.id,
            (Source::Document, None) => config.metadata_document.as_ref() == Some(&self.id),
            (Source::Dynamic, None) => true,
            _ => false,
        }
    }

    pub(super) fn can_sign_in(&self, now: Now, redirect_uri: &str) -> bool {
        self.redirect_uri.as_deref() == Some(redirect_uri)
            && self.secret_expires_at.is_none_or(|expiry| now.unix().as_secs() < expiry)
    }

    /// RFC 7591, 3.2.
    pub(super) fn registered(input: Input, redirect_uri: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Registered {
            client_id: String,
            client_secret: Option<Secret>,
            client_secret_expires_at: Option<Value>,
            token_endpoint_auth_method: Option<String>,
        }

        let response = input.response("the registration endpoint")?;
        match serde_json::from_slice::<Registered>(response.body()) {
            Ok(registered) if response.status().is_success() => Ok(Self {
                id: registered.client_id,
                source: Source::Dynamic,
                secret: registered.client_secret.filter(|secret| !secret.reveal().is_empty()),
                secret_expires_at: registered.client_secret_expires_at.and_then(seconds),
                auth_method: registered.token_endpoint_auth_method,
                redirect_uri: Some(redirect_uri.to_owned()),
            }),
            _ => Err(OAuthErrorKind::Registration.because(format!(
                "the client was not registered with the redirect URI {redirect_uri}: {}",
                Refusal::read(&response, &[]).text,
            ))),
        }
    }
}

/// RFC 7591, 3.1. It names no scope, which would be a ceiling for every later step-up.
pub(super) fn request(
    config: &OAuthConfig,
    authority: &Authority,
    redirect_uri: &str,
) -> Result<Request<Bytes>> {
    let metadata = &authority.metadata;
    let Some(endpoint) = &metadata.registration_endpoint else {
        return Err(OAuthErrorKind::Registration.because(format!(
            "{} has no dynamic registration; register the client there, and pass its id to \
             `OAuthConfig::credentials`",
            quote(&metadata.issuer),
        )));
    };
    let methods = &metadata.token_endpoint_auth_methods_supported;
    let method = [NONE, BASIC, POST].into_iter().find(|method| lists(methods, method));
    let grants = &metadata.grant_types_supported;
    let refresh = (grants.is_none() || lists(grants, "refresh_token")).then_some("refresh_token");
    let is_web = Url::parse(redirect_uri)
        .is_ok_and(|url| url.scheme() == "https" && Place::of(&url) != Place::Loopback);
    let mut body = json!({
        "application_type": if is_web { "web" } else { "native" },
        "grant_types": Vec::from_iter(["authorization_code"].into_iter().chain(refresh)),
        "redirect_uris": [redirect_uri],
        "response_types": ["code"],
        "token_endpoint_auth_method": method.unwrap_or(NONE),
    });
    for (name, value) in &config.metadata {
        body[name] = value.clone();
    }
    let endpoint = authority.policy.admit("the registration endpoint", endpoint)?;
    Ok(endpoint.post("application/json", body.to_string()))
}
