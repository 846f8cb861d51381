//! The choice of a proxy. The [`Fetch`](crate::transport::Fetch) acts on it.

use std::fmt;

/// Which proxy carries a target's requests, those of OAuth included.
///
/// A proxy's URL is like `http://user:password@proxy.example.com:3128`. It may start with `https`,
/// and its credentials are percent-encoded.
///
/// The credentials are sent as Basic, to the proxy alone, and appear in no error. With `https`, the
/// connection to the proxy has TLS too. A malformed or SOCKS URL fails the requests that the proxy
/// would carry.
///
/// By default these variables choose the proxy. Each is read in lower case, or in upper case if the
/// lower-case one is unset or empty.
///
/// | Variable | Meaning |
/// |---|---|
/// | `http_proxy` | the proxy for `http` URLs, which are sent to it in absolute form; ignored under CGI |
/// | `https_proxy` | the proxy for `https` URLs, which go through a CONNECT tunnel |
/// | `no_proxy` | what goes direct, with commas between: domains with their subdomains, addresses, networks such as `10.0.0.0/8`, or `*`; an entry with a port matches nothing |
///
/// ```
/// use mcp_engine::client::{HttpTarget, Proxy};
///
/// let proxy = Proxy::Url("http://proxy.example.com:3128".into());
/// let target = HttpTarget::new("https://notes.example.com/mcp").proxy(proxy);
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Proxy {
    /// The one in `http_proxy` or `https_proxy`, except for loopback and the hosts in `no_proxy`.
    /// Each variable is read in lower case, or else in upper case.
    #[default]
    Environment,
    /// None, whatever the environment says.
    Direct,
    /// The one at this URL, except for loopback.
    Url(String),
    /// The one at this URL, even for loopback, as for a proxy that inspects local traffic.
    Always(String),
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Environment => "Environment",
            Self::Direct => "Direct",
            Self::Url(_) => "Url(..)",
            Self::Always(_) => "Always(..)",
        })
    }
}
