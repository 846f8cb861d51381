//! Streamable HTTP in both eras, and the older HTTP+SSE transport, over any [`Fetch`].
//!
//! Each message is an exchange, which runs as a task and reports to the link.
//!
//! [`Fetch`]: crate::transport::Fetch

mod auth;
mod body;
mod exchange;
mod link;
mod reports;
mod request;
mod resumption;
mod session_stream;
mod target;

pub use self::{
    auth::{AuthContext, Authorizer},
    target::{HttpRoute, HttpTarget},
};
