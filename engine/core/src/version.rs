//! Protocol revisions and eras: their names, and how two peers settle on one.

use std::fmt;

/// Every revision this crate speaks, newest first.
pub const SUPPORTED_PROTOCOL_VERSIONS: &[&str] =
    &["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The first revision without a handshake.
pub const FIRST_MODERN_VERSION: &str = Revision::V2026_07_28.as_str();
/// The newest modern revision this crate speaks.
pub const LATEST_MODERN_VERSION: &str = Revision::LATEST.as_str();
/// The last revision with a handshake.
pub const LATEST_LEGACY_VERSION: &str = Revision::V2025_11_25.as_str();
/// What `initialize` offers. It is always legacy, since modern revisions have no `initialize`.
pub const PROTOCOL_VERSION: &str = LATEST_LEGACY_VERSION;
/// Assumed for a legacy request that has neither a session nor a version header.
pub const DEFAULT_NEGOTIATED_VERSION: &str = Revision::V2025_03_26.as_str();

/// The error code for HTTP headers that disagree with the body.
pub const HEADER_MISMATCH_CODE: i64 = -32020;
/// The error code for a request that needs a capability its client did not declare.
pub const MISSING_CLIENT_CAPABILITY_CODE: i64 = -32021;
/// The error code for a modern request in a revision the server does not speak.
pub const UNSUPPORTED_PROTOCOL_VERSION_CODE: i64 = -32022;

/// The prefix of the `_meta` keys and extensions that the specification owns.
pub const META_NS: &str = "io.modelcontextprotocol/";
/// The identifier of the tasks extension.
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// The two families of revisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Era {
    /// A handshake opens a session, which remembers the revision and the capabilities.
    Legacy,
    /// Each request stands alone, and carries its revision and capabilities in `_meta`.
    Modern,
}

/// One of the [`SUPPORTED_PROTOCOL_VERSIONS`]. A later revision compares greater.
///
/// ```
/// use mcp_engine_core::version::{Era, Revision};
///
/// let revision = Revision::parse("2025-06-18").unwrap();
/// assert_eq!(revision.era(), Era::Legacy);
/// assert!(revision < Revision::LATEST);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Revision(u8);

impl Revision {
    /// Revision 2024-11-05.
    pub const V2024_11_05: Self = Self(0);
    /// Revision 2025-03-26.
    pub const V2025_03_26: Self = Self(1);
    /// Revision 2025-06-18.
    pub const V2025_06_18: Self = Self(2);
    /// Revision 2025-11-25.
    pub const V2025_11_25: Self = Self(3);
    /// Revision 2026-07-28.
    pub const V2026_07_28: Self = Self(4);
    /// The newest revision this crate speaks.
    pub const LATEST: Self = Self(Self::COUNT as u8 - 1);

    pub(crate) const COUNT: usize = SUPPORTED_PROTOCOL_VERSIONS.len();

    /// Every revision, newest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..=Self::LATEST.0).rev().map(Self)
    }

    /// The revision with this name, if this crate speaks it.
    pub fn parse(version: &str) -> Option<Self> {
        Self::all().find(|revision| revision.as_str() == version)
    }

    /// The name used on the wire.
    pub const fn as_str(self) -> &'static str {
        SUPPORTED_PROTOCOL_VERSIONS[Self::COUNT - 1 - self.index()]
    }

    /// The era it belongs to.
    pub fn era(self) -> Era {
        if self >= Self::V2026_07_28 { Era::Modern } else { Era::Legacy }
    }

    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Whether `version` has the shape `YYYY-MM-DD`. The calendar is not consulted.
pub fn is_date_version(version: &str) -> bool {
    let fits = |(at, byte): (usize, u8)| match at {
        4 | 7 => byte == b'-',
        _ => byte.is_ascii_digit(),
    };
    version.len() == 10 && version.bytes().enumerate().all(fits)
}

/// Whether `version` is one of the [`SUPPORTED_PROTOCOL_VERSIONS`].
pub fn is_supported_version(version: &str) -> bool {
    Revision::parse(version).is_some()
}

/// The era of any version string: modern for a date from [`FIRST_MODERN_VERSION`] on, known or not.
pub fn era_of(version: &str) -> Era {
    if is_date_version(version) && version >= FIRST_MODERN_VERSION {
        Era::Modern
    } else {
        Era::Legacy
    }
}

/// A server's answer to `initialize`, if a client can go on with it: a supported legacy revision.
pub fn negotiate_version(answer: &str) -> Option<&'static str> {
    Revision::parse(answer).filter(|revision| revision.era() == Era::Legacy).map(Revision::as_str)
}

/// The newest supported revision that is also in `theirs`, in whatever order they come.
pub fn best_mutual_version(theirs: &[impl AsRef<str>]) -> Option<&'static str> {
    let shared = |ours: &&str| theirs.iter().any(|version| version.as_ref() == *ours);
    SUPPORTED_PROTOCOL_VERSIONS.iter().copied().find(shared)
}

/// Whether `code` is one of the two with which a modern server refuses a request's version or
/// headers. Era detection also counts [`MISSING_CLIENT_CAPABILITY_CODE`].
pub fn is_modern_error_code(code: i64) -> bool {
    matches!(code, HEADER_MISMATCH_CODE | UNSUPPORTED_PROTOCOL_VERSION_CODE)
}

/// Whether only a modern server has `code` (basic/versioning).
pub(crate) fn is_modern_only_code(code: i64) -> bool {
    is_modern_error_code(code) || code == MISSING_CLIENT_CAPABILITY_CODE
}
