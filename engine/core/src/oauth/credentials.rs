//! A registration that was made beforehand, and how a client proves that it is its own.

use std::{fmt, sync::Arc};

use super::{Secret, Signer, document::List, form_post::Authentication};

pub(super) const NONE: &str = "none";
pub(super) const BASIC: &str = "client_secret_basic";
pub(super) const POST: &str = "client_secret_post";

/// Where a client's secret goes in a request (RFC 6749, 2.3.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecretMethod {
    /// In the `Authorization` header: `client_secret_basic`.
    Basic,
    /// In the form: `client_secret_post`.
    Post,
}

/// A client id that an authorization server gave out beforehand, and the proof of it.
#[derive(Clone)]
#[must_use]
pub struct Credentials {
    pub(super) id: String,
    pub(super) proof: Proof,
    pub(super) issuer: Option<String>,
    secret_method: Option<SecretMethod>,
}

#[derive(Clone)]
pub(super) enum Proof {
    None,
    Secret(Secret),
    Signature(Arc<dyn Signer>),
}

impl Credentials {
    /// A public client, which has no secret.
    pub fn public(client_id: impl Into<String>) -> Self {
        Self { id: client_id.into(), proof: Proof::None, issuer: None, secret_method: None }
    }

    /// A client with a secret. It is sent as `client_secret_basic`, unless the server offers only
    /// `client_secret_post` or [another method is set](Self::secret_method).
    pub fn secret(client_id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self { proof: Proof::Secret(Secret::new(secret)), ..Self::public(client_id) }
    }

    /// A client that signs a JWT: `private_key_jwt`. See [`PrivateKey`](super::PrivateKey).
    pub fn signed(client_id: impl Into<String>, signer: impl Signer) -> Self {
        Self { proof: Proof::Signature(Arc::new(signer)), ..Self::public(client_id) }
    }

    /// The authorization server that gave them out; no other is shown them.
    ///
    /// Set this if you know it. Otherwise they are bound, in the store, to the first that the MCP
    /// server names.
    pub fn issuer(mut self, issuer: impl Into<String>) -> Self {
        self.issuer = Some(issuer.into());
        self
    }

    /// Sends the secret this way, whatever the server's metadata offers.
    pub fn secret_method(mut self, method: SecretMethod) -> Self {
        self.secret_method = Some(method);
        self
    }

    /// The audience of a signed JWT is the `issuer`, not the token endpoint: metadata can claim
    /// another server's endpoint, and so get an assertion that is good there.
    pub(super) fn authentication(
        &self,
        issuer: &str,
        offered: &List,
        needs_proof: bool,
    ) -> Authentication {
        let id = self.id.clone();
        match self.proof.clone() {
            Proof::None => Authentication::Public { id },
            Proof::Secret(secret) => {
                let method = self.secret_method.map(|method| match method {
                    SecretMethod::Basic => BASIC,
                    SecretMethod::Post => POST,
                });
                present_secret(id, secret, method, offered, needs_proof)
            }
            Proof::Signature(signer) => {
                Authentication::Signed { id, signer, audience: issuer.to_owned() }
            }
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("client_id", &self.id)
            .field("issuer", &self.issuer)
            .finish_non_exhaustive()
    }
}

/// By the `method` that is set, or else the best that is `offered`. The default is RFC 8414's.
pub(super) fn present_secret(
    id: String,
    secret: Secret,
    method: Option<&str>,
    offered: &List,
    needs_proof: bool,
) -> Authentication {
    let best = [BASIC, POST, NONE].into_iter().find(|method| offered.has(method));
    match method.or(best) {
        Some(POST) => Authentication::Post { id, secret },
        Some(NONE) if !needs_proof => Authentication::Public { id },
        _ => Authentication::Basic { id, secret },
    }
}
