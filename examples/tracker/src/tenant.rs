//! Whose issues a call is about.

use mcp_engine::Context;

use crate::error::TrackerError;

/// A tenant that the caller belongs to.
pub struct Tenant(String);

impl Tenant {
    /// Anyone can send a header, so it only chooses among the token's claim `tenants`.
    pub fn of(cx: &Context) -> Result<Self, TrackerError> {
        let Some(request) = cx.http() else { return Ok(Self("local".into())) };
        let chosen = request.header("x-tenant").ok_or(TrackerError::NoTenant)?;
        let allowed = cx.identity().and_then(|caller| caller.claims().get("tenants")?.as_array());
        if allowed.is_some_and(|tenants| tenants.iter().any(|tenant| tenant == chosen)) {
            Ok(Self(chosen.into()))
        } else {
            Err(TrackerError::NoMember)
        }
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}
