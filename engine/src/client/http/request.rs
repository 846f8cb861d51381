//! What all of a client's exchanges share, and how one request is made: headers, redirects and
//! credentials.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, StatusCode, Uri, header};
use url::Url;

use super::{AuthContext, Authorizer, body::HttpResponse, reports::Report};
use crate::{
    Limits,
    machine::ClientError,
    runtime::{Mailbox, handoff, lock},
    wire::RequestId,
};

const MAX_CHALLENGES: usize = 3;
const MAX_REDIRECTS: usize = 3;

pub(super) struct Shared {
    pub(super) cx: AuthContext,
    pub(super) limits: Limits,
    pub(super) reports: Mailbox<Report>,
    pub(super) headers: HeaderMap,
    pub(super) authorizer: Option<Arc<dyn Authorizer>>,
    /// The endpoint, after any permanent redirect of a POST.
    pub(super) url: Mutex<Uri>,
    /// How many requests wait for new credentials.
    pub(super) challenged: AtomicUsize,
}

struct Challenged<'a>(&'a Shared);

impl Drop for Challenged<'_> {
    fn drop(&mut self) {
        self.0.challenged.fetch_sub(1, Ordering::SeqCst);
        self.0.reports.post(Report::Reauthorized);
    }
}

impl Shared {
    /// Sends a request to the endpoint, or to `url` on its origin. The reply's extensions hold the
    /// [`Uri`] that gave it.
    pub(super) async fn send(
        &self,
        method: Method,
        url: Option<Uri>,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<HttpResponse, ClientError> {
        let (mut challenges, mut redirects) = (0, 0);
        let mut moves_endpoint = url.is_none() && method == Method::POST;
        let mut url = url.unwrap_or_else(|| lock(&self.url).clone());
        loop {
            let (mut head, ()) = Request::new(()).into_parts();
            (head.method, head.headers) = (method.clone(), self.headers.clone());
            head.uri = url.clone();
            head.headers.extend(headers.clone());
            if let Some(authorizer) = &self.authorizer {
                authorizer.authorize(&self.cx, &mut head).await?;
            }
            let (mut reply, rest) = self
                .cx
                .fetch
                .fetch(Request::from_parts(head.clone(), body.clone()))
                .await?
                .into_parts();
            let location = reply.headers.get(header::LOCATION).and_then(|it| it.to_str().ok());
            match (reply.status, &self.authorizer, location) {
                (
                    StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT,
                    _,
                    Some(location),
                ) if redirects < MAX_REDIRECTS => {
                    redirects += 1;
                    url = resolve(&head.uri, location)?;
                    moves_endpoint &= reply.status == StatusCode::PERMANENT_REDIRECT;
                    if moves_endpoint {
                        *lock(&self.url) = url.clone();
                    }
                    continue;
                }
                // Nobody is asked to sign in only to take leave.
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some(authorizer), _)
                    if challenges < MAX_CHALLENGES && method != Method::DELETE =>
                {
                    challenges += 1;
                    self.challenged.fetch_add(1, Ordering::SeqCst);
                    let _challenged = Challenged(self);
                    if authorizer.challenged(&self.cx, &head, &reply).await? {
                        continue;
                    }
                }
                _ => {}
            }
            reply.extensions.insert(url);
            return Ok(HttpResponse::from_parts(reply, rest));
        }
    }

    /// Waits until the machine has had `message`, and says whether `request` still lacks its
    /// response. So a server that floods is read no faster than it is understood.
    pub(super) async fn deliver(&self, message: Vec<u8>, request: Option<&RequestId>) -> bool {
        let (verdict, is_awaited) = handoff();
        self.reports.post(Report::Message { message, request: request.cloned(), verdict });
        is_awaited.await.unwrap_or(false)
    }
}

/// Where a server's `reference` leads. Another origin would get the headers and tokens.
pub(super) fn resolve(base: &Uri, reference: &str) -> Result<Uri, ClientError> {
    let malformed = || ClientError::transport("the server points to a malformed URL");
    let base = Url::parse(&base.to_string()).map_err(|_| malformed())?;
    let url = base.join(reference).map_err(|_| malformed())?;
    if url.origin() != base.origin() {
        let origin = crate::wire::excerpt(&url.origin().ascii_serialization());
        return Err(ClientError::transport(format!(
            "the server points to another origin, {origin}; connect there if you trust it"
        )));
    }
    to_uri(url).ok_or_else(malformed)
}

pub(super) fn to_uri(mut url: Url) -> Option<Uri> {
    url.set_fragment(None);
    url.as_str().parse().ok()
}
