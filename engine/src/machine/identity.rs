//! Who is calling, once a token has been verified.

use std::fmt;

use crate::wire::Object;

/// A verified caller. It never holds the token.
///
/// ```
/// let identity = mcp_engine::machine::Identity::new("user-17").with_scopes(["notes:read"]);
/// assert!(identity.has_scope("notes:read"));
/// ```
#[derive(Clone, PartialEq)]
pub struct Identity {
    principal: String,
    scopes: Vec<String>,
    claims: Object,
}

impl Identity {
    /// A caller with no scopes. Whatever a caller owns is bound to `principal`, so it must be
    /// stable across tokens and unique across issuers.
    pub fn new(principal: impl Into<String>) -> Self {
        Self { principal: principal.into(), scopes: Vec::new(), claims: Object::new() }
    }

    /// Sets the scopes that the token grants.
    #[must_use]
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Sets whatever else handlers should know of the caller.
    #[must_use]
    pub fn with_claims(mut self, claims: Object) -> Self {
        self.claims = claims;
        self
    }

    /// Who the caller is.
    pub fn principal(&self) -> &str {
        &self.principal
    }

    /// The scopes that the token grants.
    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// Whether the token grants `scope`.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes.iter().any(|granted| granted == scope)
    }

    /// Whatever else the auth provider said of the caller.
    pub fn claims(&self) -> &Object {
        &self.claims
    }
}

/// Leaves out the claims, which may be private.
impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity")
            .field("principal", &self.principal)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}
