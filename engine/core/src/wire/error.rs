//! JSON-RPC errors, their codes and their data.

use std::fmt;

use serde_json::{Value, json};

use super::{ClientCapabilities, define::keep_null};
use crate::version::{
    HEADER_MISMATCH_CODE, MISSING_CLIENT_CAPABILITY_CODE, UNSUPPORTED_PROTOCOL_VERSION_CODE,
};

objects! {
    /// A protocol error: the request failed, and has no result.
    RpcError {
        /// One of the constants, or a code of the application's own.
        code: i64,
        /// What went wrong, in a sentence.
        message: String,
    } optional {
        /// Details, whose shape depends on the code.
        #[serde(deserialize_with = "keep_null")]
        data: Value,
    }

    /// The data of an error with [`UNSUPPORTED_PROTOCOL_VERSION_CODE`].
    UnsupportedProtocolVersion {
        /// The revisions to choose from.
        supported: Vec<String>,
        /// The version that was refused.
        requested: String,
    } optional {}

    /// The data of an error with [`MISSING_CLIENT_CAPABILITY_CODE`].
    MissingClientCapability {
        /// What the client would have to declare.
        required_capabilities: ClientCapabilities,
    } optional {}
}

impl RpcError {
    /// The input is not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The JSON is not a request that can be served.
    pub const INVALID_REQUEST: i64 = -32600;
    /// The method does not exist here.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The parameters do not suit the method.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The request was sound, and the fault is the receiver's.
    pub const INTERNAL_ERROR: i64 = -32603;
    /// No such resource, in legacy revisions. Modern ones use [`Self::INVALID_PARAMS`].
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    /// The user must first visit a URL, as 2025-11-25 defines it. A modern peer gets [`Self::INTERNAL_ERROR`].
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;

    /// An error with [`Self::PARSE_ERROR`].
    pub fn parse_error(message: impl Into<String>) -> Self {
        Self::new(Self::PARSE_ERROR, message)
    }

    /// An error with [`Self::INVALID_REQUEST`].
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_REQUEST, message)
    }

    /// An error with [`Self::METHOD_NOT_FOUND`] that names the method.
    pub fn method_not_found(method: &str) -> Self {
        Self::new(Self::METHOD_NOT_FOUND, format!("Method not found: {}", excerpt(method)))
    }

    /// An error with [`Self::INVALID_PARAMS`].
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// An error with [`Self::INTERNAL_ERROR`].
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    /// An error with [`Self::RESOURCE_NOT_FOUND`] that names the URI. A modern client is sent it
    /// with its own code.
    pub fn resource_not_found(uri: &str) -> Self {
        let message = format!("Resource not found: {}", excerpt(uri));
        Self::new(Self::RESOURCE_NOT_FOUND, message).data(json!({"uri": uri}))
    }

    /// An error with [`HEADER_MISMATCH_CODE`].
    pub fn header_mismatch(message: impl Into<String>) -> Self {
        Self::new(HEADER_MISMATCH_CODE, message)
    }

    /// An error with [`MISSING_CLIENT_CAPABILITY_CODE`] that says what to declare.
    pub fn missing_client_capability(required: ClientCapabilities) -> Self {
        let message = format!("The client must declare the capabilities {}", json!(required));
        Self::new(MISSING_CLIENT_CAPABILITY_CODE, message)
            .data(json!(MissingClientCapability::new(required)))
    }

    /// An error with [`UNSUPPORTED_PROTOCOL_VERSION_CODE`] that says what to use instead.
    pub fn unsupported_protocol_version(versions: UnsupportedProtocolVersion) -> Self {
        let message = format!(
            "Unsupported protocol version `{}`; use one of: {}",
            excerpt(&versions.requested),
            versions.supported.join(", "),
        );
        Self::new(UNSUPPORTED_PROTOCOL_VERSION_CODE, message).data(json!(versions))
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (error {})", self.message, self.code)
    }
}

impl std::error::Error for RpcError {}

/// Enough of a peer's text to recognise it by, so that a huge input does not make a huge error.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
