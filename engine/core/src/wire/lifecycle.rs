//! How two peers meet: the legacy handshake and modern discovery.

use super::{CacheScope, ClientCapabilities, Icon, Object, ResultType, ServerCapabilities};

objects! {
    /// A client or server, by its own unverified account.
    Implementation {
        /// A name for programs to read.
        name: String,
        /// The version of the program, not of the protocol.
        version: String,
    } optional {
        /// A name for people to read.
        title: String,
        /// What it is for.
        description: String,
        /// Images that stand for it.
        icons: Vec<Icon>,
        /// Where to learn more.
        website_url: String,
    }

    /// The parameters of `initialize`.
    InitializeParams {
        /// The newest legacy revision that the client speaks.
        protocol_version: String,
        /// What the client can do.
        capabilities: ClientCapabilities,
        /// Who the client is.
        client_info: Implementation,
    } optional {
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The result of `initialize`.
    InitializeResult {
        /// The revision of the session: the client's, or the server's counter-offer.
        protocol_version: String,
        /// What the server can do.
        capabilities: ServerCapabilities,
        /// Who the server is.
        server_info: Implementation,
    } optional {
        /// Advice for the model on using this server.
        instructions: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The result of `server/discover`.
    DiscoverResult {
        /// The revisions that the server speaks.
        supported_versions: Vec<String>,
        /// What the server can do.
        capabilities: ServerCapabilities,
    } optional {
        /// Advice for the model on using this server.
        instructions: String,
        /// For how many milliseconds it stays fresh. Modern.
        ttl_ms: i64,
        /// Who may reuse it. Modern.
        cache_scope: CacheScope,
        /// Present in modern revisions.
        result_type: ResultType,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }
}
