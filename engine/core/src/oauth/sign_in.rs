//! The authorization request, and the checks on its response.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use url::Url;

use super::{
    Secret,
    discovery::{Authority, Metadata, lists},
    error::{OAuthErrorKind, Result, describe, quote},
    policy::{Endpoint, bare},
    scopes::Scopes,
    secret::Entropy,
};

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
        authority: &Authority,
        client_id: &str,
        redirect_uri: &str,
        scopes: &Scopes,
        entropy: &mut Entropy,
    ) -> Result<(Self, Secret)> {
        let (state, verifier) = (entropy.draw(), entropy.draw());
        let mut url = endpoint(authority)?.url;
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", redirect_uri),
            ("state", state.reveal()),
            ("code_challenge", &hash(verifier.reveal())),
            ("code_challenge_method", "S256"),
            ("resource", &authority.resource),
        ]);
        // Alone, `offline_access` would displace the server's default scopes.
        if !scopes.is_empty() {
            let offered = |scope: &&str| lists(&authority.metadata.scopes_supported, scope);
            let scopes = scopes.clone().with(Some("offline_access").filter(offered));
            url.query_pairs_mut().append_pair("scope", &scopes.to_string());
        }
        Ok((Self { url, redirect_uri: redirect_uri.to_owned(), state }, verifier))
    }

    /// "Authorization Response Validation": nothing is believed, not even an error, until `state`
    /// and `iss` are right.
    pub(super) fn code(&self, metadata: &Metadata, url: &str) -> Result<Secret> {
        let fail = |message: &str| Err(OAuthErrorKind::SignIn.because(message));
        let Some(url) = self.response(url) else {
            return fail("the redirect does not carry the `state` of this sign-in");
        };
        let issuer = quote(&metadata.issuer);
        let named = Vec::from_iter(url.query_pairs().filter(|(name, _)| name == "iss"));
        if let Some((_, other)) = named.iter().find(|(_, named)| *named != metadata.issuer) {
            return fail(&format!("the redirect's `iss` is {}, not {issuer}", quote(other)));
        }
        if named.is_empty() && metadata.authorization_response_iss_parameter_supported == Some(true)
        {
            return fail(&format!("the redirect has no `iss`, though {issuer} promises one"));
        }
        if let Some(error) = parameter(&url, "error") {
            let why = describe(&error, parameter(&url, "error_description").as_deref(), &[]);
            return fail(&format!("the sign-in was refused: {why}"));
        }
        match parameter(&url, "code") {
            Some(code) => Ok(Secret::new(code)),
            None => fail("the redirect does not carry one `code`"),
        }
    }
}

impl fmt::Debug for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignIn").field("at", &bare(&self.url)).finish_non_exhaustive()
    }
}

/// Where users sign in, if that can be done with PKCE ("Authorization Code Protection").
pub(super) fn endpoint(authority: &Authority) -> Result<Endpoint> {
    let metadata = &authority.metadata;
    let lacks = |what: &str| {
        let message = format!("the metadata of {} has no {what}", quote(&metadata.issuer));
        Err(OAuthErrorKind::Discovery.because(message))
    };
    let Some(url) = &metadata.authorization_endpoint else {
        return lacks("`authorization_endpoint`");
    };
    if !lists(&metadata.code_challenge_methods_supported, "S256") {
        return lacks("S256 in `code_challenge_methods_supported`, and PKCE is required");
    }
    authority.policy.admit("the authorization endpoint", url)
}

/// A parameter that is given twice is not given (RFC 6749, 3.1).
fn parameter(url: &Url, wanted: &str) -> Option<String> {
    let mut values = url.query_pairs().filter(|(name, _)| name == wanted);
    values.next().filter(|_| values.next().is_none()).map(|(_, value)| value.into_owned())
}

/// RFC 7636, 4.2.
fn hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}
