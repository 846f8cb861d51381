//! Who a share of a budget belongs to.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    net::IpAddr,
};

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
        let party = digest(("principal", principal));
        Self { party, channel: party, is_verified: true }
    }

    /// Whoever calls from this address. An IPv6 network of 64 bits counts as one, since a host has
    /// all of it to choose from.
    pub fn address(address: IpAddr) -> Self {
        let party = match address.to_canonical() {
            IpAddr::V4(address) => digest(address.octets()),
            IpAddr::V6(address) => digest(address.to_bits() >> 64),
        };
        Self { party, channel: party, is_verified: false }
    }

    /// One of this caller's sessions or connections. All those of a principal are one caller.
    #[must_use]
    pub fn channel(self, name: impl Hash) -> Self {
        if self.is_verified { self } else { Self { channel: digest((self.party, name)), ..self } }
    }

    /// A number for its principal or address, which is the same in every process of one build.
    pub fn account(self) -> u64 {
        self.party
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
