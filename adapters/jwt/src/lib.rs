//! Verifies JWT access tokens for an `mcp-engine` server, on any adapter.
//!
//! [`JwtVerifier`] finds its issuer's keys by discovery, caches them, and follows their rotation.
//! Give it the `fetcher()` of your adapter, which is part of the feature `http-client`.
//!
//! ```
//! use mcp_engine::Server;
//! use mcp_engine_jwt::JwtVerifier;
//!
//! let verifier = JwtVerifier::new("https://auth.example.com", mcp_engine_blocking::fetcher())?;
//! let server = Server::builder("notes", "1.0.0").auth(verifier).build()?;
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```

mod algorithm;
mod cache;
mod claims;
mod discovery;
mod error;
mod issuer;
mod keys;
mod token;
mod verifier;

pub use self::{
    algorithm::Algorithm,
    error::{ConfigError, KeysError, TokenError},
    verifier::JwtVerifier,
};
