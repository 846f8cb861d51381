//! What the client needs of an HTTP library.

use std::io;

use bytes::Bytes;
use http::{Request, Response};

use super::ByteSource;
use crate::runtime::BoxFuture;

/// Makes HTTP requests. Each adapter has one; write your own to speak HTTP/2, say.
pub trait Fetch: Send + Sync + 'static {
    /// Sends `request` once, follows no redirect, and gives the response as soon as its head is
    /// there. Dropping the future or the body must abort the exchange. It must heed
    /// [`PublicOnly`](super::PublicOnly).
    fn fetch(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, io::Result<Response<Box<dyn ByteSource>>>>;
}
