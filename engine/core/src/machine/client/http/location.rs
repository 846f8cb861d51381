//! Where requests may go.

use std::net::IpAddr;

use http::Uri;
use url::Url;

use super::ClientError;
use crate::wire::excerpt;

/// The URL is not shown in the error, since it may hold a secret.
pub(super) fn parse(url: &str) -> Result<Uri, ClientError> {
    let is_plain_http = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
    };
    let unfit = "the URL is not like `https://example.com/mcp`, or holds a user name";
    let url = Url::parse(url).ok().filter(is_plain_http);
    url.and_then(to_uri).ok_or_else(|| ClientError::transport(unfit))
}

/// Where a server's `reference` leads. Another origin would get the headers and tokens.
pub(super) fn resolve(base: &Uri, reference: &str) -> Result<Uri, ClientError> {
    let malformed = || ClientError::transport("the server points to a malformed URL");
    let base = Url::parse(&base.to_string()).map_err(|_| malformed())?;
    let url = base.join(reference).map_err(|_| malformed())?;
    if url.origin() != base.origin() {
        let origin = excerpt(&url.origin().ascii_serialization());
        return Err(ClientError::transport(format!(
            "the server points to another origin, {origin}; connect there if you trust it"
        )));
    }
    to_uri(url).ok_or_else(malformed)
}

fn to_uri(mut url: Url) -> Option<Uri> {
    url.set_fragment(None);
    url.as_str().parse().ok()
}

/// Among a request's extensions, it forbids connecting to any address that is not public. It marks
/// a URL that a server chose, which must not lead into the client's own network.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PublicOnly;

impl PublicOnly {
    /// Whether `address` is a public one.
    pub fn allows(address: IpAddr) -> bool {
        match address.to_canonical() {
            IpAddr::V4(v4) => {
                let is_reserved = matches!(
                    v4.octets(),
                    [0 | 224.., ..] | [100, 64..128, ..] | [198, 18 | 19, ..] | [192, 0, 0, _]
                );
                !(is_reserved || v4.is_loopback() || v4.is_private() || v4.is_link_local())
            }
            IpAddr::V6(v6) => match v6.segments() {
                // NAT64 stands for the address in its last 32 bits.
                [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                    Self::allows(IpAddr::V4((v6.to_bits() as u32).into()))
                }
                [first, ..] => (0x2000..0x4000).contains(&first) && first != 0x2002,
            },
        }
    }
}
