//! What the MCP server and its authorization server publish about themselves.

use serde::Deserialize;

use super::{
    OAuthConfig, StoreKey,
    document::{Flag, List},
    policy::Policy,
    scopes::Scopes,
};

/// RFC 9728, 2.
#[derive(Deserialize)]
pub(super) struct ResourceMetadata {
    pub(super) resource: String,
    #[serde(default)]
    pub(super) authorization_servers: List,
    #[serde(default)]
    pub(super) scopes_supported: List,
    #[serde(default)]
    pub(super) dpop_signing_alg_values_supported: List,
    #[serde(default)]
    pub(super) dpop_bound_access_tokens_required: Flag,
}

/// RFC 8414, 2.
#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    /// As the metadata spells it, which is how a redirect's `iss` must.
    pub(super) issuer: String,
    pub(super) authorization_endpoint: Option<String>,
    pub(super) token_endpoint: String,
    pub(super) registration_endpoint: Option<String>,
    pub(super) revocation_endpoint: Option<String>,
    #[serde(default)]
    pub(super) scopes_supported: List,
    #[serde(default)]
    pub(super) grant_types_supported: List,
    #[serde(default)]
    pub(super) code_challenge_methods_supported: List,
    #[serde(default)]
    pub(super) token_endpoint_auth_methods_supported: List,
    #[serde(default)]
    pub(super) dpop_signing_alg_values_supported: List,
    #[serde(default)]
    pub(super) client_id_metadata_document_supported: Flag,
    #[serde(default)]
    pub(super) authorization_response_iss_parameter_supported: Flag,
}

impl Metadata {
    /// "Authorization Code Protection".
    pub(super) fn has_pkce(&self, config: &OAuthConfig) -> bool {
        let methods = &self.code_challenge_methods_supported;
        methods.has("S256") || (methods.is_empty() && config.opt_ins.assumes_pkce)
    }

    /// How many of the things that this client needs for a sign-in are missing.
    pub(super) fn gaps(&self, config: &OAuthConfig) -> usize {
        if !config.grant.needs_user() {
            return 0;
        }
        let has_client = config.credentials.is_some()
            || self.registration_endpoint.is_some()
            || (config.metadata_document.is_some() && self.client_id_metadata_document_supported.0);
        let needs = [self.authorization_endpoint.is_some(), self.has_pkce(config), has_client];
        needs.into_iter().filter(|is_met| !is_met).count()
    }

    /// Takes what it lacks from another document of its issuer, if they share their endpoints.
    pub(super) fn fill_from(&mut self, other: &Self) {
        if (&self.authorization_endpoint, &self.token_endpoint)
            != (&other.authorization_endpoint, &other.token_endpoint)
        {
            return;
        }
        self.registration_endpoint =
            self.registration_endpoint.take().or(other.registration_endpoint.clone());
        if self.code_challenge_methods_supported.0.is_empty() {
            self.code_challenge_methods_supported = other.code_challenge_methods_supported.clone();
        }
    }
}

/// All that discovery finds.
pub(super) struct Authority {
    pub(super) policy: Policy,
    /// As the server spells it.
    pub(super) resource: String,
    pub(super) resource_scopes: Scopes,
    /// Those that the MCP server takes.
    pub(super) dpop_algorithms: List,
    pub(super) requires_dpop: bool,
    pub(super) metadata: Metadata,
}

impl Authority {
    pub(super) fn tokens_key(&self) -> StoreKey {
        StoreKey::tokens(&self.metadata.issuer, &self.resource)
    }

    pub(super) fn client_key(&self) -> StoreKey {
        StoreKey::client(&self.metadata.issuer)
    }
}
