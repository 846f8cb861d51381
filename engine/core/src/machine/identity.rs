//! Who is calling, once a token has been verified.

use std::{fmt, time::Duration};

use crate::wire::Object;

/// A verified caller. It never holds the token.
///
/// ```
/// let identity = mcp_engine_core::machine::Identity::new("user-17").with_scopes(["notes:read"]);
/// assert!(identity.has_scope("notes:read"));
/// ```
#[derive(Clone, PartialEq)]
pub struct Identity {
    principal: String,
    scopes: Vec<String>,
    claims: Object,
    expiry: Option<Duration>,
}

impl Identity {
    /// A caller with no scopes. Whatever a caller owns is bound to `principal`, so it must be
    /// stable across tokens and unique across issuers.
    pub fn new(principal: impl Into<String>) -> Self {
        Self {
            principal: principal.into(),
            scopes: Vec::new(),
            claims: Object::new(),
            expiry: None,
        }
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

    /// Sets when the token expires, as the time since the Unix epoch. The caller's open streams end
    /// then. `Duration::MAX` is never.
    #[must_use]
    pub fn with_expiry(mut self, expiry: Duration) -> Self {
        self.expiry = Some(expiry);
        self
    }

    /// When the token expires: the time that was set, or else that of an `exp` claim.
    pub fn expiry(&self) -> Option<Duration> {
        self.expiry.or_else(|| Duration::try_from_secs_f64(self.claims.get("exp")?.as_f64()?).ok())
    }

    /// The [`expiry`](Self::expiry) on the monotonic clock.
    pub(crate) fn deadline(&self, now: crate::Now) -> Option<crate::Tick> {
        Some(now.tick() + self.expiry()?.saturating_sub(now.unix()))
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
