//! Whose issues a call is about.

use mcp_engine::Context;

use crate::error::TrackerError;

/// How a server tells its tenants apart.
pub enum Tenancy {
    /// It has one user, who has started it.
    Single,
    ByHeader,
}

/// A tenant that the caller belongs to.
pub struct Tenant(String);

impl Tenant {
    /// Anyone can send a header, so it only chooses among the token's claim `tenants`.
    pub fn of(cx: &Context) -> Result<Self, TrackerError> {
        if matches!(*cx.state()?, Tenancy::Single) {
            // No header can choose that name.
            return Ok(Self(String::new()));
        }
        let chosen = cx.http().and_then(|request| request.header("x-tenant"));
        let chosen = chosen.filter(|name| !name.is_empty()).ok_or(TrackerError::NoTenant)?;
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
