//! Drives an [`HttpClientMachine`](crate::machine::HttpClientMachine) over any
//! [`Fetch`](crate::transport::Fetch). It knows no rule of the protocol.

mod auth;
mod link;
mod proxy;
mod target;

pub use self::{
    auth::{AuthContext, Authorizer},
    proxy::Proxy,
    target::{HttpRoute, HttpTarget},
};

/// How much of a body is read at a time.
const CHUNK_BYTES: usize = 8 * 1024;
