//! What a 401 or 403 asks for (RFC 6750, 3; RFC 9728, 5.1).

use http::{
    HeaderValue, StatusCode, Uri,
    header::{AUTHORIZATION, WWW_AUTHENTICATE},
    request, response,
};
use http_auth::ChallengeParser;

use super::scopes::Scopes;

/// The MCP server's demand for a token, or for one with more scopes.
#[derive(Clone, Debug)]
pub struct Challenge {
    pub(super) server: Uri,
    /// The `Authorization` header that did not do.
    pub(super) refused: Option<HeaderValue>,
    pub(super) resource_metadata: Option<String>,
    pub(super) scopes: Scopes,
    pub(super) is_step_up: bool,
}

impl Challenge {
    /// Reads the `response` to a `request` for the MCP server. `None` if no token would help, as
    /// with a 403 that is not about scopes.
    pub fn read(request: &request::Parts, response: &response::Parts) -> Option<Self> {
        let headers = response.headers.get_all(WWW_AUTHENTICATE).iter();
        // The grammar has no room for what a translated `error_description` holds.
        let ascii = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '?' };
        let headers = headers.map(|value| String::from_iter(value.as_bytes().iter().map(ascii)));
        let headers = Vec::from_iter(headers);
        let bearer = headers
            .iter()
            .flat_map(|header| ChallengeParser::new(header).map_while(Result::ok))
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("Bearer"));
        let parameter = |wanted: &str| {
            let mut parameters = bearer.as_ref()?.params.iter();
            let (_, value) = parameters.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            Some(value.to_unescaped())
        };

        let is_step_up = parameter("error").as_deref() == Some("insufficient_scope");
        let wants_token = response.status == StatusCode::UNAUTHORIZED
            || (response.status == StatusCode::FORBIDDEN && is_step_up);
        let mut refused = request.headers.get(AUTHORIZATION).cloned();
        refused.iter_mut().for_each(|header| header.set_sensitive(true));
        wants_token.then(|| Self {
            server: request.uri.clone(),
            refused,
            resource_metadata: parameter("resource_metadata"),
            scopes: Scopes::default().with(parameter("scope")),
            is_step_up,
        })
    }

    /// Names the MCP server, when the request went to another of its URLs, as under HTTP+SSE.
    #[must_use]
    pub fn server(mut self, url: Uri) -> Self {
        self.server = url;
        self
    }
}
