//! Which proxy, if any, stands before an origin. It opens no connection.

use std::{env, io, net::IpAddr};

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use mcp_engine::client::Proxy;

use super::{origin::Origin, proxy::ProxyServer};

/// One that is unusable fails the requests that it would carry, which must not go around it.
type Choice = Option<Result<ProxyServer, String>>;

pub(super) struct Proxies {
    http: Choice,
    https: Choice,
    /// Intercepts all that `no_proxy` does not name.
    filter: Matcher,
    carries_loopback: bool,
}

impl Proxies {
    pub(super) fn new(setting: &Proxy) -> Self {
        let (url, carries_loopback) = match setting {
            Proxy::Direct => (None, false),
            Proxy::Url(url) => (Some(url), false),
            Proxy::Always(url) => (Some(url), true),
            _ => {
                return Self::from_variables(|name| Some(env::var_os(name)?.display().to_string()));
            }
        };
        let choice = url.map(|url| parse(url, "the proxy's URL"));
        Self { http: choice.clone(), https: choice, filter: filter(""), carries_loopback }
    }

    /// The matcher's own reading prefers upper case even if that is empty, and passes over a
    /// malformed URL in silence.
    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let either_case = |name: &str| {
            [name.to_owned(), name.to_uppercase()].into_iter().find_map(|name| {
                let value = variable(&name).filter(|it| !it.trim().is_empty())?;
                Some((name, value))
            })
        };
        let choice = |name| either_case(name).map(|(name, url)| parse(&url, &format!("`{name}`")));
        // Under CGI, a request's `Proxy` header sets `HTTP_PROXY`.
        let is_cgi = variable("REQUEST_METHOD").is_some();
        let (_, no_proxy) = either_case("no_proxy").unwrap_or_default();
        Self {
            http: choice("http_proxy").filter(|_| !is_cgi),
            https: choice("https_proxy"),
            filter: filter(&no_proxy),
            carries_loopback: false,
        }
    }

    pub(super) fn before(&self, origin: &Origin) -> io::Result<Option<&ProxyServer>> {
        let choice = if origin.is_secure { &self.https } else { &self.http };
        let Some(choice) = choice else { return Ok(None) };
        let url: Uri = format!("http://{origin}").parse().map_err(io::Error::other)?;
        let is_local = is_loopback(&origin.host) && !self.carries_loopback;
        if is_local || self.filter.intercept(&url).is_none() {
            return Ok(None);
        }
        match choice {
            Ok(proxy) => Ok(Some(proxy)),
            Err(fault) => Err(io::Error::new(io::ErrorKind::InvalidInput, fault.clone())),
        }
    }
}

/// The fault does not show the URL, which may hold a password.
fn parse(url: &str, source: &str) -> Result<ProxyServer, String> {
    ProxyServer::at(url.trim()).ok_or_else(|| {
        format!(
            "{source} must be like `http://user:password@host:3128`, or start with `https://`, \
             with any credentials percent-encoded; SOCKS is not supported"
        )
    })
}

fn filter(no_proxy: &str) -> Matcher {
    let entries = no_proxy.split([',', ' ']).map(|entry| match entry {
        // The matcher's `*` covers only names.
        "*" => "*,0.0.0.0/0,::/0",
        _ => entry.strip_prefix("*.").unwrap_or(entry),
    });
    Matcher::builder().all("any.invalid").no(Vec::from_iter(entries).join(",")).build()
}

/// To a proxy, these would mean its own machine (RFC 6761, section 6.3).
fn is_loopback(host: &str) -> bool {
    if let Ok(address) = host.parse::<IpAddr>() {
        return address.to_canonical().is_loopback() || address.is_unspecified();
    }
    let last_label = host.trim_end_matches('.').rsplit('.').next();
    last_label.is_some_and(|it| it.eq_ignore_ascii_case("localhost"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The proxy for `url`, or `direct`, or the fault. No socket is opened.
    fn route(variables: &[(&str, &str)], url: &str) -> String {
        let variable = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        let origin = Origin::of(&url.parse().unwrap()).unwrap();
        match Proxies::from_variables(variable).before(&origin) {
            Ok(proxy) => proxy.map_or("direct".into(), |it| it.origin.to_string()),
            Err(fault) => fault.to_string(),
        }
    }

    #[test]
    fn each_scheme_has_its_variable_and_lower_case_comes_first() {
        let variables = [
            ("http_proxy", "lower.test:1"),
            ("HTTP_PROXY", "upper.test:2"),
            ("https_proxy", ""),
            ("HTTPS_PROXY", "https://me:secret@secure.test/"),
        ];
        assert_eq!(route(&variables, "http://a.test"), "lower.test:1");
        assert_eq!(route(&variables, "https://a.test"), "secure.test:443");
        assert_eq!(route(&variables[..2], "https://a.test"), "direct");
    }

    #[test]
    fn loopback_goes_direct() {
        let variables = [("http_proxy", "p.test:1")];
        for host in ["localhost", "A.LocalHost.", "127.0.0.2", "[::1]", "[::ffff:127.0.0.1]"] {
            assert_eq!(route(&variables, &format!("http://{host}:8")), "direct", "{host}");
        }
        assert_eq!(route(&variables, "http://localhost.test"), "p.test:1");
    }

    #[test]
    fn no_proxy_names_domains_networks_or_everything() {
        let with = |list, url| route(&[("http_proxy", "p.test:1"), ("NO_PROXY", list)], url);
        let list = "a.test, *.b.test,192.0.2.0/24";
        for url in ["http://a.test", "http://x.a.test:8", "http://x.b.test", "http://192.0.2.7"] {
            assert_eq!(with(list, url), "direct", "{url}");
        }
        assert_eq!(with(list, "http://xa.test"), "p.test:1");
        assert_eq!(with("*", "http://xa.test"), "direct");
        assert_eq!(with("*", "http://192.0.2.7"), "direct");
    }

    #[test]
    fn an_unusable_proxy_fails_what_it_would_carry_and_is_not_shown() {
        for url in [
            "socks5://me:secret@p.test",
            "http://me:a secret@p.test",
            "http://secret:1/2@p.test",
            "http://me:a@secret@p.test",
            "http://me:secret",
        ] {
            let variables = [("HTTPS_PROXY", url), ("no_proxy", "b.test")];
            let fault = route(&variables, "https://a.test");
            assert!(
                fault.starts_with("`HTTPS_PROXY` must") && !fault.contains("secret"),
                "{fault}"
            );
            assert_eq!(route(&variables, "https://b.test"), "direct");
        }
    }

    #[test]
    fn a_request_to_a_cgi_program_cannot_choose_the_proxy() {
        let variables = [("HTTP_PROXY", "p.test:1"), ("REQUEST_METHOD", "GET")];
        assert_eq!(route(&variables, "http://a.test"), "direct");
    }
}
