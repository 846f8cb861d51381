//! Who a share of a budget belongs to.

use std::{hash::Hasher, net::IpAddr};

/// Whoever gets a fair share of a [`Budget`](super::Budget): a principal, or else what a transport
/// can tell apart. The default stands for all who cannot be told apart.
///
/// ```
/// use mcp_engine_core::machine::Caller;
///
/// let host = Caller::address([192, 0, 2, 7].into());
/// assert_ne!(host.channel("first session"), host.channel("second session"));
/// assert_eq!(Caller::principal("ada").channel("a session"), Caller::principal("ada"));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Caller {
    /// What a peer cannot multiply at will.
    pub(super) party: u64,
    /// A session or connection of a party that is not verified, since many users may share an address.
    pub(super) channel: u64,
    is_verified: bool,
}

impl Caller {
    /// A verified caller, wherever it calls from.
    pub fn principal(principal: &str) -> Self {
        let party = digest(0, principal.as_bytes());
        Self { party, channel: party, is_verified: true }
    }

    /// Whoever calls from this address. An IPv6 network of 64 bits counts as one, since a host has
    /// all of it to choose from.
    pub fn address(address: IpAddr) -> Self {
        let party = match address.to_canonical() {
            IpAddr::V4(address) => digest(4, &address.octets()),
            IpAddr::V6(address) => digest(6, &address.octets()[..8]),
        };
        Self { party, channel: party, is_verified: false }
    }

    /// One of this caller's sessions or connections. All those of a principal are one caller.
    #[must_use]
    pub fn channel(self, name: impl AsRef<[u8]>) -> Self {
        if self.is_verified {
            self
        } else {
            Self { channel: digest(self.party, name.as_ref()), ..self }
        }
    }

    /// A number for its principal or address, which is the same in every process and release.
    pub fn account(self) -> u64 {
        self.party
    }
}

#[expect(deprecated, reason = "accounts are stored, and only this hasher's algorithm is fixed")]
fn digest(domain: u64, name: &[u8]) -> u64 {
    let mut hasher = std::hash::SipHasher::new_with_keys(domain, 0);
    hasher.write(name);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_accounts_in_a_store_keep_their_owners() {
        assert_eq!(Caller::principal("ada").account(), 2_580_227_894_166_544_636);
    }

    #[test]
    fn a_host_is_one_caller_whichever_of_its_addresses_it_uses() {
        let from = |address: &str| Caller::address(address.parse().unwrap());
        assert_eq!(from("2001:db8::1"), from("2001:db8::2:3"));
        assert_ne!(from("2001:db8::1"), from("2001:db8:0:1::1"));
        assert_eq!(from("::ffff:192.0.2.1"), from("192.0.2.1"));
        assert_ne!(from("::ffff:192.0.2.1"), from("::ffff:192.0.2.2"));
    }
}
