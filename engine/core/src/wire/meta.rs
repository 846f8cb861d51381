//! The `_meta` keys that the specification reserves.

/// Asks for progress notifications under this token.
pub const PROGRESS_TOKEN: &str = "progressToken";
/// The revision of a modern request.
pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
/// Who sent a modern request, by their own account.
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
/// What the sender of a modern request can do.
pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
/// The least severe log messages that a modern request wants.
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
/// Who sent a modern result, by their own account.
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// The id of the listen request that a notification belongs to.
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
/// The W3C trace context of a request.
pub const TRACEPARENT: &str = "traceparent";

/// Whether `key` follows the naming rules (basic/index, "Key name format").
pub(crate) fn is_valid_key(key: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    let word = |word: &str, inner: &str| {
        word.starts_with(alphanumeric)
            && word.ends_with(alphanumeric)
            && word.chars().all(|c| alphanumeric(c) || inner.contains(c))
    };
    let label = |label: &str| label.starts_with(char::is_alphabetic) && word(label, "-");
    let (prefix, name) =
        key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(|prefix| prefix.split('.').all(label))
        && (name.is_empty() || word(name, "-_."))
}
