//! What a 401 or 403 asks for (RFC 6750, 3; RFC 9728, 5.1; RFC 9449, 7.1).

use http::{
    HeaderValue, StatusCode, Uri,
    header::{AUTHORIZATION, WWW_AUTHENTICATE},
    request, response,
};
use http_auth::ChallengeParser;

use super::{dpop, scopes::Scopes};

/// How many URLs of resource metadata are tried, if a challenge names several.
const MAX_METADATA_URLS: usize = 4;

/// Salvaged values can overlap, so their number bounds the memory that they take.
const MAX_SALVAGED: usize = 16;

const SCHEMES: [&str; 2] = ["bearer", "dpop"];
const PARAMETERS: [&str; 3] = ["error", "resource_metadata", "scope"];

/// The MCP server's demand for a token, or for one with more scopes.
#[derive(Clone, Debug)]
pub struct Challenge {
    pub(super) server: Uri,
    /// The `Authorization` header that did not do.
    pub(super) refused: Option<HeaderValue>,
    pub(super) resource_metadata: Vec<String>,
    pub(super) scopes: Scopes,
    pub(super) is_step_up: bool,
    pub(super) offers_bearer: bool,
    pub(super) offers_dpop: bool,
    pub(super) nonce: Option<String>,
    /// Whether all that the request lacked was that nonce.
    pub(super) wants_nonce: bool,
    pub(super) blames_proof: bool,
}

impl Challenge {
    /// Reads the `response` to a `request` for the MCP server. `None` if no token would help, as
    /// with a 403 that is not about scopes.
    pub fn read(request: &request::Parts, response: &response::Parts) -> Option<Self> {
        let mut demand = Demand::default();
        for header in response.headers.get_all(WWW_AUTHENTICATE) {
            // The grammar has no room for what a translated `error_description` holds.
            let ascii = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '?' };
            demand.read(&String::from_iter(header.as_bytes().iter().map(ascii)));
        }
        let has_error = |code: &str| demand.values("error").any(|error| error == code);
        let nonce = dpop::nonce(&response.headers);

        let is_step_up = has_error("insufficient_scope");
        let wants_token = response.status == StatusCode::UNAUTHORIZED
            || (response.status == StatusCode::FORBIDDEN && is_step_up);
        let mut refused = request.headers.get(AUTHORIZATION).cloned();
        refused.iter_mut().for_each(|header| header.set_sensitive(true));
        wants_token.then(|| Self {
            server: request.uri.clone(),
            refused,
            resource_metadata: demand.values("resource_metadata").take(MAX_METADATA_URLS).collect(),
            scopes: Scopes::default().with(demand.values("scope")),
            is_step_up,
            offers_bearer: demand.schemes.contains(&"bearer"),
            offers_dpop: demand.schemes.contains(&"dpop"),
            wants_nonce: nonce.is_some() && has_error("use_dpop_nonce"),
            nonce,
            blames_proof: has_error("invalid_dpop_proof"),
        })
    }

    /// Names the MCP server, when the request went to another of its URLs, as under HTTP+SSE.
    #[must_use]
    pub fn server(mut self, url: Uri) -> Self {
        self.server = url;
        self
    }
}

/// The Bearer and DPoP challenges of a response, taken together.
#[derive(Default)]
struct Demand {
    schemes: Vec<&'static str>,
    parameters: Vec<(&'static str, String)>,
}

impl Demand {
    fn read(&mut self, header: &str) {
        let Ok(challenges) = ChallengeParser::new(header).collect::<Result<Vec<_>, _>>() else {
            return self.salvage(header);
        };
        for challenge in challenges {
            let Some(scheme) = known(&SCHEMES, challenge.scheme) else { continue };
            self.schemes.push(scheme);
            for (name, value) in &challenge.params {
                self.parameters
                    .extend(known(&PARAMETERS, name).map(|it| (it, value.to_unescaped())));
            }
        }
    }

    /// Picks the known words out of a header that breaks the grammar, as those do that leave a URL
    /// unquoted or a comma out.
    fn salvage(&mut self, header: &str) {
        let separators = [' ', '\t', ','];
        let schemes = header.split(separators).filter_map(|word| known(&SCHEMES, word));
        let schemes = Vec::from_iter(schemes);
        if schemes.is_empty() {
            return;
        }
        self.schemes.extend(schemes);
        for (at, _) in header.match_indices('=') {
            let name = header[..at].trim_end().rsplit([' ', '\t', ',', ';', '=']).next();
            let Some(name) = name.and_then(|name| known(&PARAMETERS, name)) else { continue };
            let rest = header[at + 1..].trim_start();
            let value = match rest.strip_prefix(['"', '\'']) {
                Some(quoted) => quoted.split(&rest[..1]).next(),
                None => rest.split(separators).next(),
            };
            self.parameters.extend(value.map(|value| (name, value.to_owned())));
            if self.parameters.len() >= MAX_SALVAGED {
                return;
            }
        }
    }

    fn values(&self, wanted: &'static str) -> impl Iterator<Item = String> {
        let named = self.parameters.iter().filter(move |(name, _)| *name == wanted);
        named.map(|(_, value)| value.clone()).filter(|value| !value.is_empty())
    }
}

fn known(names: &[&'static str], word: &str) -> Option<&'static str> {
    names.iter().copied().find(|name| name.eq_ignore_ascii_case(word))
}
