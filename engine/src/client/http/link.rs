//! Starts an exchange for each message that the machine sends, and keeps the legacy session.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex, atomic::Ordering},
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Uri};

use super::{
    AuthContext, HttpRoute,
    exchange::{Failure, Post},
    reports::Report,
    request::Shared,
};
use crate::{
    Limits,
    client::{
        driver::Driver,
        link::{Link, Open, Opened},
    },
    http::{headers, routing},
    machine::{Channel, ClientError, ClientTransmit},
    runtime::{BoxFuture, Cancellation, Mailbox, Runtime, within},
    version::{Era, Revision},
    wire::RequestId,
};

/// How many notifications and responses are on their way at once, since a server can cause them.
const MAX_NOTICES: usize = 16;
const NOTICE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a server gets to take the last notices, and then again to delete the session.
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
pub(super) enum Stage {
    /// There is no legacy session.
    Alone,
    /// `initialize` is out, and the next message ends the handshake.
    Initializing,
    /// Nothing may overtake that message.
    Confirming,
    /// The session's own stream is to be opened.
    Deaf,
    /// The server has refused that stream, so only a new subscription asks again.
    Refused,
    Listening,
}

pub(super) struct HttpLink {
    shared: Arc<Shared>,
    pub(super) stage: Stage,
    pub(super) session: Option<HeaderValue>,
    revision: Option<Revision>,
    pub(super) endpoint: Option<Uri>,
    pub(super) requests: BTreeMap<RequestId, Cancellation>,
    pub(super) notices: usize,
    /// The notices that still waited for their turn when the client was closed.
    unsent: Vec<Post>,
    pub(super) listener: Cancellation,
    closed: Cancellation,
}

impl Open<HttpRoute> for HttpRoute {
    fn open(self, runtime: &Arc<dyn Runtime>, limits: &Limits) -> Result<Opened, ClientError> {
        let (url, headers) = self.target.parse()?;
        let shared = Shared {
            cx: AuthContext { url: url.clone(), runtime: runtime.clone(), fetch: self.fetch },
            limits: limits.clone(),
            reports: Mailbox::default(),
            headers,
            authorizer: self.target.authorizer,
            url: Mutex::new(url),
            challenged: 0.into(),
        };
        Ok(Opened(Box::new(HttpLink {
            shared: Arc::new(shared),
            stage: Stage::Alone,
            session: None,
            revision: None,
            endpoint: None,
            requests: BTreeMap::new(),
            notices: 0,
            unsent: Vec::new(),
            listener: Cancellation::new(),
            closed: Cancellation::new(),
        })))
    }
}

impl Link for HttpLink {
    fn channel(&self) -> Channel {
        Channel::Exchanges
    }

    fn poll(&mut self, cx: &mut Context<'_>, driver: &mut Driver) -> Poll<()> {
        for report in self.shared.reports.take(cx) {
            self.note(report, driver);
            driver.act();
        }
        if self.shared.challenged.load(Ordering::SeqCst) > 0 {
            driver.machine.postpone_opening(driver.now);
        }
        for request in driver.orders.abandoned.drain(..) {
            self.requests.remove(&request).iter().for_each(Cancellation::cancel);
        }
        if matches!(self.stage, Stage::Deaf | Stage::Refused)
            && driver.machine.wants_notifications()
        {
            self.listen();
        }
        let mut line = Vec::new();
        while self.stage != Stage::Confirming
            && self.notices < MAX_NOTICES
            && let Some(sent) = driver.machine.poll_transmit(&mut line)
        {
            let post = self.prepare(std::mem::take(&mut line), sent, driver);
            self.dispatch(post);
        }
        while driver.is_closed()
            && let Some(sent) = driver.machine.poll_transmit(&mut line)
        {
            let post = self.prepare(std::mem::take(&mut line), sent, driver);
            self.unsent.push(post);
        }
        Poll::Pending
    }

    fn close(mut self: Box<Self>) -> BoxFuture<'static, ()> {
        let (shared, session) =
            (self.shared.clone(), self.session.as_ref().map(|_| self.session_headers()));
        self.requests.values().chain([&self.listener]).for_each(Cancellation::cancel);
        Box::pin(async move {
            within(&*shared.cx.runtime, FAREWELL, pin!(self.finish_notices())).await;
            drop(self);
            if let Some(headers) = session {
                within(
                    &*shared.cx.runtime,
                    FAREWELL,
                    pin!(shared.send(Method::DELETE, None, &headers, Bytes::new())),
                )
                .await;
            }
        })
    }
}

impl HttpLink {
    async fn finish_notices(&mut self) {
        // Dropping a message's report would end its stream, and with HTTP+SSE the session too.
        let mut held = Vec::new();
        poll_fn(|cx| {
            for report in self.shared.reports.take(cx) {
                match report {
                    Report::Posted(Post { request: None, .. }, _) => self.notices -= 1,
                    report => held.push(report),
                }
            }
            if self.notices == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        for post in std::mem::take(&mut self.unsent) {
            _ = self.shared.post(&post).await;
        }
    }

    fn session_headers(&self) -> HeaderMap {
        let version = self
            .revision
            .map(|it| (headers::PROTOCOL_VERSION.clone(), HeaderValue::from_static(it.as_str())));
        version
            .into_iter()
            .chain(self.session.clone().map(|id| (headers::SESSION_ID.clone(), id)))
            .collect()
    }

    fn prepare(
        &mut self,
        mut line: Vec<u8>,
        ClientTransmit { request, revision }: ClientTransmit,
        driver: &Driver,
    ) -> Post {
        line.pop();
        let is_modern = revision.is_some_and(|revision| revision.era() == Era::Modern);
        let opens_session = revision.is_none() && request.is_some();
        if opens_session || is_modern {
            self.listener.cancel();
            (self.session, self.stage) =
                (None, if is_modern { Stage::Alone } else { Stage::Initializing });
        } else if self.stage == Stage::Initializing && revision.is_some() {
            self.stage = Stage::Confirming;
        } else if self.stage == Stage::Deaf {
            self.revision = revision;
            self.listen();
        }
        self.revision = revision;
        let mut headers = self.session_headers();
        if is_modern {
            routing::add_headers(&mut headers, &line, &driver.machine.mirrors);
        }
        let (endpoint, is_resumable) = (self.endpoint.clone(), !is_modern);
        Post {
            body: line.into(),
            headers,
            request,
            opens_session: opens_session && endpoint.is_none(),
            endpoint,
            is_resumable,
        }
    }

    pub(super) fn dispatch(&mut self, post: Post) {
        let (shared, abandoned) = (self.shared.clone(), Cancellation::new());
        match &post.request {
            Some(request) => drop(self.requests.insert(request.clone(), abandoned.clone())),
            None => self.notices += 1,
        }
        self.spawn(abandoned, async move {
            let outcome = match post.request {
                Some(_) => shared.post(&post).await,
                None => {
                    let too_slow = || {
                        Err(ClientError::transport("the server did not take a message in time")
                            .into())
                    };
                    within(&*shared.cx.runtime, NOTICE_TIMEOUT, pin!(shared.post(&post)))
                        .await
                        .unwrap_or_else(too_slow)
                }
            };
            if matches!(outcome, Err(Failure::NotStreamable(ref error)) if !error.is_modern())
                && let Some((endpoint, mut events, mut decoder)) = shared.open_event_stream().await
            {
                shared.reports.post(Report::Endpoint(endpoint, post));
                let ended = shared.read_events(&mut events, &mut decoder, None, None).await;
                return ended
                    .unwrap_or_else(|error| shared.reports.post(Report::Disconnected(error)));
            }
            shared.reports.post(Report::Posted(post, outcome));
        });
    }

    pub(super) fn listen(&mut self) {
        (self.stage, self.listener) = (Stage::Listening, Cancellation::new());
        let (shared, headers, session) =
            (self.shared.clone(), self.session_headers(), self.session.clone());
        if self.endpoint.is_none() {
            self.spawn(self.listener.clone(), async move {
                shared.reports.post(Report::Listened(session, shared.listen(&headers).await))
            });
        }
    }

    fn spawn(&self, stop: Cancellation, work: impl Future<Output = ()> + Send + 'static) {
        let (closed, work) = (self.closed.clone(), Box::pin(work));
        self.shared
            .cx
            .runtime
            .spawn(Box::pin(async move { _ = closed.guard(stop.guard(work)).await }));
    }
}

impl Drop for HttpLink {
    fn drop(&mut self) {
        self.closed.cancel();
        self.shared.reports.close();
    }
}
