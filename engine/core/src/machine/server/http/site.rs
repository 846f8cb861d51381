//! Where a server is: its paths, and the hosts and origins that it answers to
//! (basic/transports/streamable-http, "Security & Endpoint").

use std::net::IpAddr;

use http::{HeaderMap, HeaderValue, StatusCode, Uri, header, request::Parts, uri::Authority};

use super::{EndpointOptions, response::Rejection};
use crate::{http::headers::single, wire::excerpt};

/// RFC 9728, section 3.
const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
const ANY: &str = "*";

pub(crate) enum Route {
    Endpoint,
    Metadata,
}

#[derive(Debug)]
pub(crate) struct Site {
    /// Without a trailing slash, as all paths are compared.
    path: String,
    is_path_fixed: bool,
    public: Option<Public>,
    hosts: Vec<Authority>,
    /// Those that may also read the answers.
    origins: Vec<String>,
}

#[derive(Debug)]
struct Public {
    origin: String,
    metadata_path: String,
}

impl Site {
    pub(crate) fn new(options: &EndpointOptions) -> Result<Self, String> {
        let url = options.url.as_deref().map(parse_url).transpose()?;
        let path =
            options.path.as_deref().or(url.as_ref().map(|(url, _)| url.path())).unwrap_or("/mcp");
        if !path.starts_with('/') {
            return Err(format!("the path {path:?} must start with `/`"));
        }
        let host = |host: &String| {
            parse_host(host).ok_or(format!("{host:?} is not like `example.com:8080`"))
        };
        let mut hosts = options.hosts.iter().map(host).collect::<Result<Vec<_>, _>>()?;
        hosts.extend(url.as_ref().and_then(|(url, _)| url.host()?.parse().ok()));
        let origin = |it: &String| if it == ANY { Ok(it.clone()) } else { Ok(parse_url(it)?.1) };
        Ok(Self {
            path: path.trim_end_matches('/').to_owned(),
            is_path_fixed: options.path.is_some(),
            public: url.as_ref().map(|(url, origin)| Public {
                origin: origin.clone(),
                metadata_path: format!("{WELL_KNOWN}{}", url.path().trim_end_matches('/')),
            }),
            hosts,
            origins: options.origins.iter().map(origin).collect::<Result<_, String>>()?,
        })
    }

    pub(crate) fn metadata_url(&self) -> Option<String> {
        self.public.as_ref().map(|it| format!("{}{}", it.origin, it.metadata_path))
    }

    pub(crate) fn route(&self, uri: &Uri, is_routed: bool) -> Option<Route> {
        let path = uri.path().trim_end_matches('/');
        let is_metadata = |public: &Public| path == public.metadata_path || path == WELL_KNOWN;
        if self.public.as_ref().is_some_and(is_metadata) {
            return Some(Route::Metadata);
        }
        let is_open = !self.is_path_fixed && !path.contains("/.well-known");
        let may_be_any = is_routed && (is_open || path.is_empty());
        (path == self.path || may_be_any).then_some(Route::Endpoint)
    }

    /// Keeps out a page that reaches this server through DNS rebinding or from another origin.
    pub(crate) fn check(&self, request: &Parts) -> Result<(), Rejection> {
        let forbidden = |kind, value, remedy| {
            let message = format!("The {kind} `{}` is not allowed; see `{remedy}`", excerpt(value));
            Err(Rejection::new(StatusCode::FORBIDDEN, message))
        };
        let named = single(&request.headers, &header::HOST).map_err(Rejection::bad_request)?;
        let named = request.uri.authority().map(Authority::as_str).or(named).unwrap_or_default();
        let host = parse_host(named)
            .ok_or_else(|| Rejection::bad_request("`Host` is missing or malformed"))?;
        let is_local = is_loopback(host.host());
        let matches = |allowed: &Authority| {
            let same_port = allowed.port_u16().is_none_or(|port| host.port_u16() == Some(port));
            allowed == ANY || (allowed.host().eq_ignore_ascii_case(host.host()) && same_port)
        };
        if !is_local && !self.hosts.iter().any(matches) {
            return forbidden("host", named, "HttpOptions::allow_host");
        }
        let origin = single(&request.headers, &header::ORIGIN).map_err(Rejection::bad_request)?;
        let Some(origin) = origin.filter(|_| self.shared_with(&request.headers).is_none()) else {
            return Ok(());
        };
        let is_own = parse_url(origin).is_ok_and(|(url, origin)| {
            (is_local && url.host().is_some_and(is_loopback))
                || self.public.as_ref().is_some_and(|public| public.origin == origin)
        });
        if is_own { Ok(()) } else { forbidden("origin", origin, "HttpOptions::allow_origin") }
    }

    /// The headers that let a page from an allowed origin make this request and read its answer.
    pub(crate) fn cors_headers(&self, request: &HeaderMap) -> Option<HeaderMap> {
        let text = HeaderValue::from_static;
        let mut headers = HeaderMap::from_iter([
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, self.shared_with(request)?.clone()),
            (header::ACCESS_CONTROL_ALLOW_METHODS, text("GET, POST, DELETE")),
            (header::ACCESS_CONTROL_EXPOSE_HEADERS, text("mcp-session-id, www-authenticate")),
            (header::VARY, text("origin")),
        ]);
        let asked = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
        headers.extend(asked.map(|it| (header::ACCESS_CONTROL_ALLOW_HEADERS, it.clone())));
        Some(headers)
    }

    fn shared_with<'a>(&self, request: &'a HeaderMap) -> Option<&'a HeaderValue> {
        let origin = request.get(header::ORIGIN)?;
        let allows =
            |it: &String| it == ANY || it.as_bytes().eq_ignore_ascii_case(origin.as_bytes());
        self.origins.iter().any(allows).then_some(origin)
    }
}

fn parse_host(host: &str) -> Option<Authority> {
    host.parse().ok().filter(|_| !host.contains('@'))
}

/// A URL, and its origin as a browser writes it.
fn parse_url(text: &str) -> Result<(Uri, String), String> {
    let malformed = || format!("{text:?} is not like `https://example.com/mcp`");
    let url: Uri =
        text.parse().ok().filter(|_| !text.contains(['#', '"', '\\'])).ok_or_else(malformed)?;
    let (scheme, host) = url.scheme_str().zip(url.authority()).ok_or_else(malformed)?;
    let host = parse_host(host.as_str()).ok_or_else(malformed)?;
    let origin = match (scheme, host.port_u16()) {
        ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{}", host.host()),
        _ => format!("{scheme}://{host}"),
    };
    Ok((url, origin.to_ascii_lowercase()))
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
}
