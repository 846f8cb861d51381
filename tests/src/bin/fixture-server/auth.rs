//! Authorization by the tokens on the command line.

use std::collections::HashMap;

use mcp_engine::{
    runtime::BoxFuture,
    server::{AuthError, AuthMetadata, AuthProvider, BearerToken, Identity},
};

/// The principal of each token. They are given for this server, so there is no audience to check.
pub(crate) struct Tokens(pub(crate) HashMap<String, String>);

/// Splits at the last `=`, since a token may end in Base64 padding.
pub(crate) fn parse_grant(grant: &str) -> Result<(String, String), &'static str> {
    match grant.rsplit_once('=') {
        None | Some(("", _) | (_, "")) => Err("write TOKEN=PRINCIPAL"),
        Some((token, principal)) => Ok((token.into(), principal.into())),
    }
}

impl AuthProvider for Tokens {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.invalid"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        let identity = self.0.get(token.reveal()).map(Identity::new);
        Box::pin(async { identity.ok_or(AuthError::InvalidToken) })
    }
}
