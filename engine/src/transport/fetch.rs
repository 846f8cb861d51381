//! What the client needs of an HTTP library.

use std::{io, net::IpAddr};

use bytes::Bytes;
use http::{Request, Response};

use super::ByteSource;
use crate::runtime::BoxFuture;

/// Makes HTTP requests. Each adapter has one; write your own to go through a proxy, say.
pub trait Fetch: Send + Sync + 'static {
    /// Sends `request` once, follows no redirect, and gives the response as soon as its head is
    /// there. Dropping the future or the body must abort the exchange. It must heed [`PublicOnly`].
    fn fetch(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, io::Result<Response<Box<dyn ByteSource>>>>;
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
