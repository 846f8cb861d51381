//! One exchange from its request to the end of its stream, resumption included.

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};

use super::{
    body::{Events, HttpResponse, failure, has_type, read_all},
    reports::Report,
    request::{Shared, resolve},
    resumption::Resumption,
};
use crate::{
    codec::EventDecoder,
    http::headers::{self, EVENT_STREAM, JSON},
    machine::{ClientError, ClientErrorKind},
    runtime::within,
    wire::RequestId,
};

/// How often, within `stream_silence`, the machine is told of bytes. A flood must not fill the mailbox.
const REPORTS_PER_SILENCE: u32 = 100;
/// How long a stream gets to end after its response, so that its connection can be used again.
const LINGER: Duration = Duration::from_millis(100);

pub(super) struct Post {
    pub(super) body: Bytes,
    pub(super) headers: HeaderMap,
    pub(super) request: Option<RequestId>,
    /// Where the older transport takes its messages. Their responses come on its one stream.
    pub(super) endpoint: Option<Uri>,
    pub(super) opens_session: bool,
    pub(super) is_resumable: bool,
}

pub(super) enum Failure {
    /// The server no longer knows the session, and has not acted on the message.
    SessionLost,
    /// The endpoint is not one of Streamable HTTP.
    NotStreamable(ClientError),
    Other(ClientError),
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        Self::Other(error)
    }
}

impl Shared {
    pub(super) async fn post(&self, post: &Post) -> Result<(), Failure> {
        let mut headers = post.headers.clone();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
        headers.insert(
            header::ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        let mut reply =
            self.send(Method::POST, post.endpoint.clone(), &headers, post.body.clone()).await?;
        match reply.status().as_u16() {
            200..300 => {}
            404 if post.headers.contains_key(&headers::SESSION_ID) => {
                return Err(Failure::SessionLost);
            }
            400 | 404 | 405 if post.opens_session => {
                return Err(Failure::NotStreamable(failure(reply).await));
            }
            _ => return Err(failure(reply).await.into()),
        }
        let mut session = post.headers.clone();
        if let Some(id) = reply.headers().get(&headers::SESSION_ID).filter(|_| post.opens_session) {
            session.insert(&headers::SESSION_ID, id.clone());
            self.reports.post(Report::Session(id.clone()));
        }
        let Some(request) = post.request.as_ref().filter(|_| post.endpoint.is_none()) else {
            within(&*self.cx.runtime, LINGER, pin!(read_all(&mut **reply.body_mut(), 1024))).await;
            return Ok(());
        };
        if has_type(&reply, EVENT_STREAM) {
            return match self.follow(reply, request, post.is_resumable.then_some(&session)).await {
                // The call has begun, so it must not be sent again.
                Err(Failure::SessionLost) => {
                    Err(ClientError::transport("the session ended during the call").into())
                }
                outcome => outcome,
            };
        }
        Ok(self.read_json(reply, request).await?)
    }

    async fn read_json(
        &self,
        mut reply: HttpResponse,
        request: &RequestId,
    ) -> Result<(), ClientError> {
        let message = read_all(&mut **reply.body_mut(), self.limits.message_bytes).await?;
        let start =
            crate::wire::excerpt(&String::from_utf8_lossy(&message[..message.len().min(200)]));
        if self.deliver(message, Some(request)).await {
            let (status, start) = (reply.status().as_u16(), start.trim());
            return Err(ClientError::protocol(format!(
                "the body is no response to the request: `{start}`"
            ))
            .with_status(status));
        }
        Ok(())
    }

    /// Opens the stream of the HTTP+SSE transport, whose first event says where to post.
    pub(super) async fn open_event_stream(&self) -> Option<(Uri, Events, EventDecoder)> {
        let mut reply = self.get(&HeaderMap::new(), None).await.ok()?;
        let base = reply.extensions_mut().remove::<Uri>()?;
        let (mut events, mut decoder) = (Events::new(reply), EventDecoder::new(&self.limits));
        let first = events
            .next(&mut decoder)
            .await
            .ok()?
            .filter(|it| it.kind.as_deref() == Some("endpoint"))?;
        match resolve(&base, String::from_utf8_lossy(&first.data).trim()) {
            Ok(endpoint) => Some((endpoint, events, decoder)),
            Err(error) => {
                self.reports.post(Report::Disconnected(error));
                None
            }
        }
    }

    pub(super) async fn get(
        &self,
        session: &HeaderMap,
        last_event: Option<HeaderValue>,
    ) -> Result<HttpResponse, Failure> {
        let mut headers = session.clone();
        headers.insert(header::ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        headers.extend(last_event.map(|id| (headers::LAST_EVENT_ID.clone(), id)));
        let reply = self.send(Method::GET, None, &headers, Bytes::new()).await?;
        match reply.status() {
            StatusCode::OK if has_type(&reply, EVENT_STREAM) => Ok(reply),
            StatusCode::NOT_FOUND if session.contains_key(&headers::SESSION_ID) => {
                Err(Failure::SessionLost)
            }
            _ => Err(failure(reply).await.into()),
        }
    }

    /// Delivers a stream's messages until `request` has its response. With a `session`, a stream
    /// that breaks is reopened from its last event.
    async fn follow(
        &self,
        reply: HttpResponse,
        request: &RequestId,
        session: Option<&HeaderMap>,
    ) -> Result<(), Failure> {
        let mut resumption = Resumption::new(&self.limits);
        let mut opened = Ok(reply);
        loop {
            let error = match opened {
                Ok(reply) => {
                    match self.read_connection(reply, &mut resumption, Some(request)).await? {
                        Some(error) => error,
                        None => return Ok(()),
                    }
                }
                Err(Failure::Other(error)) if error.is_transient() => error,
                Err(failure) => return Err(failure),
            };
            let session = session.filter(|_| resumption.last_id().is_some());
            let (Some(session), Some(pause)) = (session, resumption.next_pause()) else {
                return Err(error.into());
            };
            self.cx.runtime.sleep(pause).await;
            opened = self.get(session, resumption.last_id()).await;
        }
    }

    /// Reads one connection of the stream of `request`, or else of the session's own. Gives the
    /// reason why it broke, if it did, and fails if another would do no better.
    pub(super) async fn read_connection(
        &self,
        reply: HttpResponse,
        resumption: &mut Resumption,
        request: Option<&RequestId>,
    ) -> Result<Option<ClientError>, ClientError> {
        let began = self.cx.runtime.now().tick();
        let first_id = resumption.last_id();
        // The machine bounds the wait for a request.
        let patience = request.is_none().then_some(self.limits.stream_silence);
        let mut events = Events::new(reply);
        match self.read_events(&mut events, &mut resumption.decoder, request, patience).await {
            Ok(()) => Ok(None),
            Err(error) if error.kind() == ClientErrorKind::Protocol => Err(error),
            Err(error) => {
                resumption.connection_ended(first_id, self.cx.runtime.now().tick().since(began));
                Ok(Some(error))
            }
        }
    }

    /// Fails if the connection ends first, or carries nothing for as long as `patience`.
    pub(super) async fn read_events(
        &self,
        events: &mut Events,
        decoder: &mut EventDecoder,
        request: Option<&RequestId>,
        patience: Option<Duration>,
    ) -> Result<(), ClientError> {
        let runtime = &*self.cx.runtime;
        let mut reported = runtime.now().tick();
        loop {
            while let Some(event) = events.next_buffered(decoder)? {
                if event.kind.is_none_or(|kind| kind == "message")
                    && !self.deliver(event.data, request).await
                {
                    within(runtime, LINGER, pin!(events.next(decoder))).await;
                    return Ok(());
                }
            }
            let read = match patience {
                Some(limit) => within(runtime, limit, pin!(events.read_more())).await,
                None => Some(events.read_more().await),
            };
            if !read.ok_or_else(|| self.silence_error())?? {
                return Err(ClientError::transport("the server's stream ended early"));
            }
            let now = runtime.now().tick();
            if now.since(reported) >= self.limits.stream_silence / REPORTS_PER_SILENCE {
                reported = now;
                self.reports.post(Report::BytesArrived(request.cloned()));
            }
        }
    }
}
