//! How credentials get onto a request.

use std::{fmt, future::poll_fn, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response, Uri, request, response};

use super::CHUNK_BYTES;
use crate::{
    machine::{ClientError, ClientErrorKind},
    runtime::{BoxFuture, Runtime, within},
    transport::Fetch,
};

const FETCH_BYTES: usize = 1 << 20;
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

/// Gets and presents credentials. The `oauth` feature has one.
pub trait Authorizer: Send + Sync + 'static {
    /// Adds credentials to a request for the MCP server.
    fn authorize<'a>(
        &'a self,
        cx: &'a AuthContext,
        request: &'a mut request::Parts,
    ) -> BoxFuture<'a, Result<(), ClientError>>;

    /// The server has answered `request` with 401 or 403. Says whether to send it again, which
    /// happens at most three times.
    fn challenged<'a>(
        &'a self,
        cx: &'a AuthContext,
        request: &'a request::Parts,
        response: &'a response::Parts,
    ) -> BoxFuture<'a, Result<bool, ClientError>>;

    /// The server has answered `request`, with any status. It must not block.
    fn observe_response(&self, request: &request::Parts, response: &response::Parts) {
        let _ = (request, response);
    }
}

/// What an [`Authorizer`] may use of its connection.
#[derive(Clone)]
pub struct AuthContext {
    pub(super) url: Uri,
    pub(super) runtime: Arc<dyn Runtime>,
    pub(super) fetch: Arc<dyn Fetch>,
}

impl AuthContext {
    /// The MCP server's URL.
    pub fn url(&self) -> &Uri {
        &self.url
    }

    /// The client's runtime.
    pub fn runtime(&self) -> &Arc<dyn Runtime> {
        &self.runtime
    }

    /// Makes one exchange, with none of the target's headers. It follows no redirect.
    ///
    /// # Errors
    /// If it fails, takes over 30 s, or has a body over 1 MiB.
    pub async fn fetch(&self, request: Request<Bytes>) -> Result<Response<Vec<u8>>, ClientError> {
        let exchange = pin!(async {
            let (head, mut body) = self.fetch.fetch(request).await?.into_parts();
            let (mut whole, mut decoder) =
                (Vec::new(), crate::machine::BodyDecoder::new(&head.headers)?);
            let mut buffer = vec![0; CHUNK_BYTES];
            while let length @ 1.. = poll_fn(|cx| body.poll_read(cx, &mut buffer)).await? {
                let decoded = decoder
                    .as_mut()
                    .map(|it| it.decode(&buffer[..length], FETCH_BYTES))
                    .transpose()?;
                let chunk = decoded.as_deref().unwrap_or(&buffer[..length]);
                if whole.len() + chunk.len() > FETCH_BYTES {
                    let message =
                        format!("the response is longer than its limit of {FETCH_BYTES} bytes");
                    return Err(ClientError::new(ClientErrorKind::Protocol, message));
                }
                whole.extend_from_slice(chunk);
            }
            Ok(Response::from_parts(head, whole))
        });
        let too_slow = || {
            ClientError::new(
                ClientErrorKind::Deadline,
                format!("an exchange took longer than {FETCH_TIMEOUT:?}"),
            )
        };
        within(&*self.runtime, FETCH_TIMEOUT, exchange).await.ok_or_else(too_slow)?
    }
}

impl fmt::Debug for AuthContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuthContext").finish_non_exhaustive()
    }
}
