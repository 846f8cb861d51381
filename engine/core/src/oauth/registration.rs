//! The client as one authorization server knows it ("Client Registration").

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{
    Effect, Input, OAuthConfig, Secret,
    config::Grant,
    credentials::{BASIC, NONE, POST, present_secret},
    document::seconds,
    error::{OAuthErrorKind, Result, quote},
    form_post::{Authentication, Step},
    metadata::Authority,
    policy::Place,
    refusal::document_or_refusal,
    scopes::Scopes,
};
use crate::Now;

/// A stored form.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) id: String,
    pub(super) source: Source,
    /// Only from dynamic registration. A secret in the configuration is never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Secret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret_expires_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    redirect_uri: Option<String>,
    /// Those that it was registered for. A record of release 0.1.0 does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    scopes: Option<Scopes>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    Prior,
    Document,
    Dynamic,
    /// A workload, which has no client id.
    Anonymous,
}

impl Client {
    /// The client, if it needs no registering.
    pub(super) fn configured(config: &OAuthConfig, authority: &Authority) -> Option<Self> {
        let takes_documents = authority.metadata.client_id_metadata_document_supported.0;
        let (id, source) = match (&config.credentials, &config.metadata_document) {
            (Some(credentials), _) => (credentials.id.clone(), Source::Prior),
            (None, Some(url)) if takes_documents => (url.clone(), Source::Document),
            (None, _) if config.grant.needs_user() => return None,
            (None, _) => (String::new(), Source::Anonymous),
        };
        Some(Self {
            id,
            source,
            secret: None,
            secret_expires_at: None,
            auth_method: None,
            redirect_uri: None,
            scopes: None,
        })
    }

    /// Whether a program with this configuration may use what was issued to this client.
    pub(super) fn belongs_to(&self, config: &OAuthConfig) -> bool {
        match (self.source, &config.credentials) {
            (Source::Prior, Some(credentials)) => credentials.id == self.id,
            (Source::Document, None) => config.metadata_document.as_ref() == Some(&self.id),
            (Source::Dynamic | Source::Anonymous, None) => true,
            _ => false,
        }
    }

    pub(super) fn can_sign_in(&self, now: Now, redirect_uri: &str, scopes: &Scopes) -> bool {
        self.redirect_uri.as_deref() == Some(redirect_uri)
            && self.secret_expires_at.is_none_or(|expiry| now.unix().as_secs() < expiry)
            && self.scopes.as_ref().is_none_or(|registered| registered.covers(scopes))
    }

    pub(super) fn authentication(
        &self,
        config: &OAuthConfig,
        authority: &Authority,
    ) -> Authentication {
        let offered = &authority.metadata.token_endpoint_auth_methods_supported;
        if let Some(credentials) = &config.credentials {
            let needs_proof = matches!(config.grant, Grant::ClientCredentials);
            return credentials.authentication(&authority.metadata.issuer, offered, needs_proof);
        }
        let id = self.id.clone();
        match self.secret.clone() {
            Some(secret) => present_secret(id, secret, self.auth_method.as_deref(), offered, false),
            None if self.source == Source::Anonymous => Authentication::Anonymous,
            None => Authentication::Public { id },
        }
    }
}

/// RFC 7591, 3.2.1.
#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<Secret>,
    client_secret_expires_at: Option<Value>,
    token_endpoint_auth_method: Option<String>,
}

/// A dynamic registration on its way.
pub(super) struct Registration {
    scopes: Scopes,
    /// Many providers allow a client only the scopes that it names. Some refuse to be told any.
    names_scopes: bool,
}

impl Registration {
    pub(super) fn new(scopes: Scopes) -> Self {
        Self { names_scopes: !scopes.is_empty(), scopes }
    }

    /// RFC 7591, 3.1.
    pub(super) fn request(&self, config: &OAuthConfig, authority: &Authority) -> Result<Effect> {
        let metadata = &authority.metadata;
        let Some(endpoint) = &metadata.registration_endpoint else {
            return Err(OAuthErrorKind::Registration.because(format!(
                "{} has no dynamic registration; register the client there, and pass its id to \
                 `OAuthConfig::credentials`",
                quote(&metadata.issuer),
            )));
        };
        let redirect_uri = config.grant.redirect_uri();
        let refresh = Some("refresh_token").filter(|it| metadata.grant_types_supported.allows(it));
        let is_web = Url::parse(redirect_uri)
            .is_ok_and(|url| url.scheme() == "https" && Place::of(&url) != Place::Loopback);
        let method = first_offered(authority, &[NONE, POST, BASIC]).unwrap_or(NONE);
        let mut body = json!({
            "application_type": if is_web { "web" } else { "native" },
            "grant_types": Vec::from_iter(["authorization_code"].into_iter().chain(refresh)),
            "redirect_uris": [redirect_uri],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        if self.names_scopes {
            body["scope"] = self.scopes.to_string().into();
        }
        for (name, value) in &config.metadata {
            body[name] = value.clone();
        }
        let endpoint = authority.policy.admit("the registration endpoint", endpoint)?;
        Ok(Effect::Fetch(endpoint.post("application/json", body.to_string())))
    }

    pub(super) fn receive(
        &mut self,
        config: &OAuthConfig,
        authority: &Authority,
        input: Input,
    ) -> Result<Step<Client>> {
        let response = input.response("the registration endpoint")?;
        let redirect_uri = config.grant.redirect_uri();
        let registered: Registered = match document_or_refusal(&response, &[]) {
            Ok(registered) => registered,
            Err(refusal) => {
                // Servers word that in many ways.
                let may_blame_scopes =
                    response.status().is_client_error() && response.status() != 429;
                if self.names_scopes && may_blame_scopes {
                    self.names_scopes = false;
                    return self.request(config, authority).map(Step::Pending);
                }
                return Err(OAuthErrorKind::Registration.because(format!(
                    "the client was not registered with the redirect URI {redirect_uri}: {}; a \
                     client that is registered by hand goes in `OAuthConfig::credentials`",
                    refusal.text,
                )));
            }
        };
        // A server that names no method has taken the one that was asked for.
        let asked = config.metadata.get("token_endpoint_auth_method").and_then(Value::as_str);
        let asked = asked.or_else(|| first_offered(authority, &[POST, BASIC]));
        Ok(Step::Ready(Client {
            id: registered.client_id,
            source: Source::Dynamic,
            secret: registered.client_secret,
            secret_expires_at: registered.client_secret_expires_at.and_then(seconds),
            auth_method: registered.token_endpoint_auth_method.or(asked.map(str::to_owned)),
            redirect_uri: Some(redirect_uri.to_owned()),
            scopes: Some(self.scopes.clone()),
        }))
    }
}

/// Callers put the form before Basic, since servers disagree on whether `client_id` goes beside it.
fn first_offered(authority: &Authority, methods: &[&'static str]) -> Option<&'static str> {
    let offered = &authority.metadata.token_endpoint_auth_methods_supported;
    methods.iter().copied().find(|method| offered.has(method))
}
