//! The authorization request, and the checks on its response.

use std::fmt;

use url::Url;

use super::{
    DpopKey, OAuthConfig, Secret,
    error::{OAuthErrorKind, Result, quote},
    jwt::hash,
    metadata::{Authority, Metadata},
    policy::{Endpoint, bare},
    refusal::Refusal,
    scopes::Scopes,
    secret::Entropy,
};

const OFFLINE_ACCESS: &str = "offline_access";

/// A page where the user signs in, after which the browser goes to the redirect URI.
#[derive(Clone)]
pub struct SignIn {
    url: Url,
    redirect_uri: String,
    state: Secret,
}

impl SignIn {
    /// The page to open. It is HTTP or HTTPS, and has passed the policy.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Whether a request for `url`, whole or from its path on, ends this sign-in. A listener
    /// should wait on after any other: browsers ask for icons, and old tabs come back.
    pub fn is_answered_by(&self, url: &str) -> bool {
        self.response(url).is_some()
    }

    fn response(&self, url: &str) -> Option<Url> {
        let url = Url::parse(&self.redirect_uri).ok()?.join(url).ok()?;
        // Digests are compared, so that the time taken tells nothing of the state.
        let is_ours = hash(&parameter(&url, "state")?) == hash(self.state.reveal());
        is_ours.then_some(url)
    }

    /// Returns the PKCE verifier too.
    pub(super) fn begin(
        config: &OAuthConfig,
        authority: &Authority,
        client_id: &str,
        scopes: &Scopes,
        key: Option<&DpopKey>,
        entropy: &mut Entropy,
    ) -> Result<(Self, Secret)> {
        let state = entropy.draw();
        let verifier = entropy.draw();
        let redirect_uri = config.grant.redirect_uri();
        let extra = &config.opt_ins.authorization_parameters;
        let mut url = endpoint(config, authority)?.url;
        let mut query = url.query_pairs_mut();
        query.extend_pairs([
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", redirect_uri),
            ("state", state.reveal()),
            ("code_challenge", &hash(verifier.reveal())),
            ("code_challenge_method", "S256"),
        ]);
        if !config.opt_ins.omits_resource {
            query.append_pair("resource", &authority.resource);
        }
        if !scopes.is_empty() {
            query.append_pair("scope", &scopes.to_string());
        }
        // OpenID Connect Core, 11: without this prompt, `offline_access` is ignored.
        if scopes.contains(OFFLINE_ACCESS) && extra.iter().all(|(name, _)| name != "prompt") {
            query.append_pair("prompt", "consent");
        }
        // RFC 9449, 10.
        if let Some(key) = key {
            query.append_pair("dpop_jkt", &key.thumbprint());
        }
        query.extend_pairs(extra.iter().filter(|(_, value)| !value.is_empty()));
        drop(query);
        Ok((Self { url, redirect_uri: redirect_uri.to_owned(), state }, verifier))
    }

    /// "Authorization Response Validation": nothing is believed, not even an error, until `state`
    /// and `iss` are right.
    pub(super) fn code(
        &self,
        metadata: &Metadata,
        url: &str,
    ) -> Result<std::result::Result<Secret, Refusal>> {
        let fail = |message: &str| Err(OAuthErrorKind::SignIn.because(message));
        let Some(url) = self.response(url) else {
            return fail("the redirect does not carry the `state` of this sign-in");
        };
        let issuer = quote(&metadata.issuer);
        let named = Vec::from_iter(url.query_pairs().filter(|(name, _)| name == "iss"));
        if let Some((_, other)) = named.iter().find(|(_, named)| *named != metadata.issuer) {
            return fail(&format!("the redirect's `iss` is {}, not {issuer}", quote(other)));
        }
        if named.is_empty() && metadata.authorization_response_iss_parameter_supported.0 {
            return fail(&format!("the redirect has no `iss`, though {issuer} promises one"));
        }
        if let Some(error) = parameter(&url, "error") {
            let description = parameter(&url, "error_description");
            return Ok(Err(Refusal::new(error, description.as_deref(), &[])));
        }
        match parameter(&url, "code") {
            Some(code) => Ok(Ok(Secret::new(code))),
            None => fail("the redirect does not carry one `code`"),
        }
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignIn").field("at", &bare(&self.url)).finish_non_exhaustive()
    }
}

/// `scopes` as a sign-in asks for them. Alone, `offline_access` would displace the default scopes.
pub(super) fn with_offline_access(scopes: Scopes, metadata: &Metadata) -> Scopes {
    let is_added = !scopes.is_empty() && metadata.scopes_supported.has(OFFLINE_ACCESS);
    scopes.with(is_added.then_some(OFFLINE_ACCESS))
}

/// Where users sign in, if that can be done with PKCE ("Authorization Code Protection").
pub(super) fn endpoint(config: &OAuthConfig, authority: &Authority) -> Result<Endpoint> {
    let metadata = &authority.metadata;
    let lacks = |what: &str| {
        let message = format!("the metadata of {} has no {what}", quote(&metadata.issuer));
        Err(OAuthErrorKind::Discovery.because(message))
    };
    let Some(url) = &metadata.authorization_endpoint else {
        return lacks("`authorization_endpoint`, so only a grant with no user can work there");
    };
    if !metadata.has_pkce(config) {
        let mend = if metadata.code_challenge_methods_supported.is_empty() {
            "if the provider checks it all the same, say so with `OAuthConfig::assume_pkce`"
        } else {
            "the provider must turn it on"
        };
        return lacks(&format!(
            "S256 in `code_challenge_methods_supported`, and PKCE is required; {mend}"
        ));
    }
    authority.policy.admit("the authorization endpoint", url)
}

/// A parameter that is given twice is not given (RFC 6749, 3.1).
fn parameter(url: &Url, wanted: &str) -> Option<String> {
    let mut values = url.query_pairs().filter(|(name, _)| name == wanted);
    values.next().filter(|_| values.next().is_none()).map(|(_, value)| value.into_owned())
}
