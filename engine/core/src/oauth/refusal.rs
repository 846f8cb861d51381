//! An authorization server's no: what it means for the grant, and what would mend it.

use http::{Response, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};

use super::{document, error::describe};

/// The codes that end a grant whatever the status: RFC 6749, 5.2 and 4.1.2.1; RFC 8707, 2.
const FINAL: [&str; 8] = [
    "access_denied",
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "unsupported_grant_type",
];

/// The codes that say nothing against the grant.
const PASSING: [&str; 5] = [
    "invalid_dpop_proof",
    "server_error",
    "slow_down",
    "temporarily_unavailable",
    "use_dpop_nonce",
];

/// RFC 6749, 5.2.
#[derive(Deserialize)]
struct ErrorResponse {
    error: String,
    error_description: Option<serde_json::Value>,
}

pub(super) struct Refusal {
    code: Option<String>,
    /// Whether it is an OAuth error, as opposed to an outage or a firewall's page.
    pub(super) ends_grant: bool,
    pub(super) text: String,
}

impl Refusal {
    pub(super) fn new(code: String, description: Option<&str>, secrets: &[&str]) -> Self {
        let mut text = describe(&code, description, secrets);
        if let Some(mend) = mend(&code, description.unwrap_or_default()) {
            text = format!("{text}; {mend}");
        }
        Self { ends_grant: FINAL.contains(&code.as_str()), code: Some(code), text }
    }

    /// The rest of the body is never shown: it might be a token in an odd form.
    pub(super) fn read(response: &Response<Vec<u8>>, secrets: &[&str]) -> Self {
        let status = response.status();
        let Ok(ErrorResponse { error, error_description }) = document::read(response.body()) else {
            let text = format!("the answer was {status} with no usable JSON");
            return Self { code: None, ends_grant: false, text };
        };
        // Providers have codes of their own. Gateways do too, but they send other statuses.
        let is_providers_own = matches!(status, StatusCode::OK | StatusCode::BAD_REQUEST)
            && !PASSING.contains(&error.as_str());
        let description = error_description.as_ref().and_then(|text| text.as_str());
        let mut refusal = Self::new(error, description, secrets);
        refusal.ends_grant |= is_providers_own;
        refusal
    }

    pub(super) fn is(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }
}

/// The document that a successful response holds.
pub(super) fn document_or_refusal<T: DeserializeOwned>(
    response: &Response<Vec<u8>>,
    secrets: &[&str],
) -> Result<T, Refusal> {
    if !response.status().is_success() {
        return Err(Refusal::read(response, secrets));
    }
    document::read(response.body()).map_err(|fault| {
        let mut refusal = Refusal::read(response, secrets);
        if refusal.code.is_none() {
            refusal.text = format!("{}: {fault}", refusal.text);
        }
        refusal
    })
}

fn mend(code: &str, description: &str) -> Option<&'static str> {
    const OMIT_RESOURCE: &str =
        "if the provider takes no `resource`, `OAuthConfig::omit_resource` leaves it out";
    Some(match code {
        "invalid_target" => OMIT_RESOURCE,
        "invalid_request" if description.contains("resource") => OMIT_RESOURCE,
        "invalid_scope" => "`OAuthConfig::scopes` chooses what is asked for",
        "invalid_client" => {
            "check the client's id and secret; `Credentials::secret_method` sets how it is sent"
        }
        "unauthorized_client" | "unsupported_grant_type" => {
            "the provider must allow this grant for this client"
        }
        "invalid_dpop_proof" => "check this machine's clock",
        "invalid_redirect_uri" => "the provider must allow this redirect URI",
        _ => return None,
    })
}
