//! One exchange from its request to the end of its stream, resumption included.

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};

use super::{
    body::{Events, HttpResponse, failure, has_type, read_all},
    reports::Report,
    request::{Shared, resolve},
};
use crate::{
    codec::EventDecoder,
    http::headers::{self, EVENT_STREAM, JSON},
    machine::{ClientError, ClientErrorKind},
    runtime::within,
    wire::RequestId,
};

/// How many times in a row a stream is reopened with nothing new on it.
const MAX_REOPENINGS: u32 = 5;
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
/// Whatever a server asks for, reopening neither spins nor stops.
const RETRIES: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(60));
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
            return match self
                .follow(reply, Some(request), post.is_resumable.then_some(&session))
                .await
            {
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

    /// Reads a session's own stream for as long as it can be had. A server that has none says 405.
    pub(super) async fn listen(&self, session: &HeaderMap) -> Result<(), Failure> {
        match self.get(session, None).await {
            Ok(reply) => self.follow(reply, None, Some(session)).await,
            Err(Failure::Other(error)) if error.status() == Some(405) => Ok(()),
            // It may only lack a route for GET, and would say the same in every new session.
            Err(Failure::SessionLost) => {
                Err(ClientError::transport("the session's stream was not found")
                    .with_status(404)
                    .into())
            }
            Err(failure) => Err(failure),
        }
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

    async fn get(
        &self,
        session: &HeaderMap,
        last_event: Option<&str>,
    ) -> Result<HttpResponse, Failure> {
        let mut headers = session.clone();
        headers.insert(header::ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        headers.extend(
            last_event
                .and_then(|id| id.try_into().ok())
                .map(|id| (headers::LAST_EVENT_ID.clone(), id)),
        );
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
        request: Option<&RequestId>,
        session: Option<&HeaderMap>,
    ) -> Result<(), Failure> {
        let (mut decoder, mut reopened, mut failures) =
            (EventDecoder::new(&self.limits), Ok(reply), 0);
        loop {
            let (last_id, began) =
                (decoder.last_id().map(str::to_owned), self.cx.runtime.now().tick());
            let error = match reopened {
                Ok(reply) => {
                    match self.read_events(&mut Events::new(reply), &mut decoder, request).await {
                        Ok(()) => return Ok(()),
                        Err(error) if error.kind() == ClientErrorKind::Protocol => {
                            return Err(error.into());
                        }
                        Err(error) => {
                            // A quiet stream that a proxy cuts now and then is still a sound one.
                            let has_lasted =
                                self.cx.runtime.now().tick().since(began) > DEFAULT_RETRY;
                            if has_lasted || decoder.last_id() != last_id.as_deref() {
                                failures = 0;
                            }
                            error
                        }
                    }
                }
                Err(Failure::Other(error)) if error.is_transient() => error,
                Err(failure) => return Err(failure),
            };
            failures += 1;
            let can_resume =
                failures <= MAX_REOPENINGS && (request.is_none() || decoder.last_id().is_some());
            let Some(session) = session.filter(|_| can_resume) else { return Err(error.into()) };
            let pause =
                decoder.retry().unwrap_or(DEFAULT_RETRY).clamp(RETRIES.0, RETRIES.1) * failures;
            self.cx.runtime.sleep(pause).await;
            decoder.reconnect();
            reopened = self.get(session, decoder.last_id()).await;
        }
    }

    /// Fails if the connection ends first.
    pub(super) async fn read_events(
        &self,
        events: &mut Events,
        decoder: &mut EventDecoder,
        request: Option<&RequestId>,
    ) -> Result<(), ClientError> {
        while let Some(event) = events.next(decoder).await? {
            if event.kind.is_none_or(|kind| kind == "message")
                && !self.deliver(event.data, request).await
            {
                within(&*self.cx.runtime, LINGER, pin!(events.next(decoder))).await;
                return Ok(());
            }
        }
        Err(ClientError::transport("the server's stream ended early"))
    }
}
