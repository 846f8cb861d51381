//! Bearer tokens and challenges (RFC 6750, and basic/authorization).

use http::{HeaderMap, HeaderValue, header};

use super::headers::single;
use crate::machine::check_scopes;

/// The token, or `None` for no credentials or those of another scheme.
pub(crate) fn token(headers: &HeaderMap) -> Result<Option<&str>, String> {
    let Some(credentials) = single(headers, &header::AUTHORIZATION)? else { return Ok(None) };
    let (scheme, token) = credentials.split_once(' ').unwrap_or((credentials, ""));
    Ok(scheme.eq_ignore_ascii_case("bearer").then_some(token.trim_ascii_start()))
}

/// The value of `WWW-Authenticate`. A scope that could not stand in it is left out.
pub(crate) fn challenge(metadata_url: &str, error: Option<&str>, scopes: &[String]) -> HeaderValue {
    let is_sound = |scope: &&String| check_scopes(std::slice::from_ref(scope)).is_ok();
    let scopes = Vec::from_iter(scopes.iter().filter(is_sound).map(String::as_str)).join(" ");
    let parameters = [
        ("error", error.unwrap_or_default()),
        ("scope", &scopes),
        ("resource_metadata", metadata_url),
    ];
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    let given = Vec::from_iter(given.map(|(name, value)| format!(r#"{name}="{value}""#)));
    format!("Bearer {}", given.join(", ")).try_into().unwrap_or(HeaderValue::from_static("Bearer"))
}
