//! Reads a response, within bounds: its head, and then its body as one message, events or an error.

use std::{mem, time::Duration};

use http::{Method, StatusCode, header, request, response};

use super::{
    BodyDecoder, ClientError, HttpClientMachine,
    exchange::{Exchange, Next, Role, Stage, Step},
    location::resolve,
    resumption::Resumption,
};
use crate::{
    codec::{Event, Frame},
    http::{headers, is_type},
    version::Era,
    wire::{RpcError, excerpt},
};

const MAX_CHALLENGES: usize = 3;
const MAX_REDIRECTS: usize = 3;
/// How much of an error's body is looked at.
const ERROR_BYTES: usize = 64 * 1024;
/// How long an error's body may take. Its status is known, so the rest only adds detail.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a challenge waits for its body, which matters only if it goes unanswered.
const CHALLENGE_BODY_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a body that says nothing more gets to end, and how much more it may hold.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);
const DRAIN_BYTES: usize = 1024;

impl HttpClientMachine {
    pub(super) fn read_head(
        &mut self,
        exchange: &mut Exchange,
        request: request::Parts,
        response: response::Parts,
    ) -> Step {
        if !matches!(exchange.stage, Stage::Sent) {
            return Ok(Next::Wait);
        }
        let status = response.status;
        self.cookies.take_from(self.client.now, exchange.request.uri(), &response.headers);
        match BodyDecoder::new(&response.headers) {
            Ok(decoder) => exchange.decoder = decoder,
            // Only these bodies are needed.
            Err(error) if status == StatusCode::OK && !matches!(exchange.role, Role::Notice) => {
                return Err(error);
            }
            Err(_) => {}
        }
        let is_probe = matches!(&exchange.role, Role::Call(it) if self.client.probes_with(it));
        let text = |name| response.headers.get(name)?.to_str().ok();
        let is_stream =
            text(header::CONTENT_TYPE).is_some_and(|it| is_type(it, headers::EVENT_STREAM));
        let is_post = exchange.request.method() == Method::POST;
        let has_legacy = self.client.config.newest(Era::Legacy).is_some();
        match (status.as_u16(), text(header::LOCATION)) {
            (307 | 308, Some(location)) if exchange.redirects < MAX_REDIRECTS => {
                self.redirect(exchange, status, location)
            }
            // Nobody is asked to sign in only to take leave.
            _ if matches!(exchange.role, Role::Farewell) => Ok(Next::Done),
            (200..300, _) if is_post => Ok(self.accepted(exchange, &response, is_stream)),
            (200, _) if is_stream => Ok(self.open_stream(exchange)),
            (300..=303, Some(location)) if is_post && !is_probe => {
                let target = excerpt(location.split(['?', '#']).next().unwrap_or_default());
                let message =
                    format!("the server has moved to `{target}`; connect there if you trust it");
                Err(ClientError::transport(message).with_status(status.as_u16()))
            }
            // Some firewalls let only the methods through that they know.
            (403, _) if is_probe && has_legacy && text(header::WWW_AUTHENTICATE).is_none() => {
                Err(ClientError::protocol("the server forbids the probe, with HTTP 403"))
            }
            (401 | 403, _) if self.answers_challenges && exchange.challenges < MAX_CHALLENGES => {
                let challenge = Some(Box::new((request, response)));
                exchange.stage = Stage::Refused { status, body: Vec::new(), challenge };
                exchange.due = Some(self.client.now + CHALLENGE_BODY_TIMEOUT);
                Ok(Next::Wait)
            }
            _ => {
                exchange.stage = Stage::Refused { status, body: Vec::new(), challenge: None };
                exchange.due = Some(self.client.now + ERROR_BODY_TIMEOUT);
                Ok(Next::Wait)
            }
        }
    }

    fn redirect(&mut self, exchange: &mut Exchange, status: StatusCode, location: &str) -> Step {
        let url = resolve(exchange.request.uri(), location)?;
        exchange.redirects += 1;
        exchange.moves_endpoint &= status == StatusCode::PERMANENT_REDIRECT;
        if exchange.moves_endpoint {
            self.url = url.clone();
        }
        *exchange.request.uri_mut() = url;
        Ok(Next::Send)
    }

    /// The server has taken a POST.
    fn accepted(
        &mut self,
        exchange: &mut Exchange,
        head: &response::Parts,
        is_stream: bool,
    ) -> Next {
        if !matches!(exchange.role, Role::Call(_)) || self.sse_endpoint.is_some() {
            return self.drain(exchange);
        }
        if exchange.session.revision.is_none()
            && let Some(mut id) = head.headers.get(&headers::SESSION_ID).cloned()
        {
            id.set_sensitive(true);
            exchange.session.id = Some(id.clone());
            self.session.id = Some(id);
        }
        if is_stream {
            let is_probe = matches!(&exchange.role, Role::Call(it) if self.client.probes_with(it));
            // Some legacy servers open a stream for whatever is posted, and say nothing on it.
            if is_probe && self.client.config.newest(Era::Legacy).is_some() {
                exchange.due = Some(self.client.now + self.client.config.limits.probe_timeout);
            }
            return self.open_stream(exchange);
        }
        exchange.stage = Stage::Json { status: head.status, body: Vec::new() };
        Next::Wait
    }

    fn open_stream(&mut self, exchange: &mut Exchange) -> Next {
        let limits = &self.client.config.limits;
        let resumption = exchange.resumption.get_or_insert_with(|| Resumption::new(limits));
        resumption.connection_opened(self.client.now);
        exchange.stage = Stage::Events;
        if matches!(exchange.role, Role::SessionStream) {
            exchange.due = Some(self.client.now + limits.stream_silence);
            if resumption.last_id().is_none() {
                self.client.notifications_missed();
            }
        }
        Next::Wait
    }

    fn drain(&self, exchange: &mut Exchange) -> Next {
        exchange.stage = Stage::Draining { bytes: 0 };
        exchange.due = Some(self.client.now + DRAIN_TIMEOUT);
        Next::Wait
    }

    pub(super) fn read_chunk(&mut self, exchange: &mut Exchange, chunk: &[u8]) -> Step {
        let limit = self.client.config.limits.message_bytes;
        match &mut exchange.stage {
            Stage::Events => return self.read_events(exchange, chunk),
            Stage::Json { body, .. } if body.len() + chunk.len() > limit => {
                let message = format!("the response is longer than its limit of {limit} bytes");
                return Err(ClientError::protocol(message));
            }
            Stage::Refused { body, .. } if body.len() + chunk.len() > ERROR_BYTES => {
                return self.read_end(exchange);
            }
            Stage::Json { body, .. } | Stage::Refused { body, .. } => body.extend_from_slice(chunk),
            Stage::Draining { bytes } if *bytes + chunk.len() > DRAIN_BYTES => {
                return Ok(Next::Done);
            }
            Stage::Draining { bytes } => *bytes += chunk.len(),
            Stage::Sent | Stage::Challenged(_) | Stage::Paused => {}
        }
        Ok(Next::Wait)
    }

    fn read_events(&mut self, exchange: &mut Exchange, mut chunk: &[u8]) -> Step {
        let now = self.client.now;
        let request =
            if let Role::Call(request) = &exchange.role { Some(request.clone()) } else { None };
        self.client.bytes_arrived(now, request.as_ref());
        if matches!(exchange.role, Role::SessionStream) {
            exchange.due = Some(now + self.client.config.limits.stream_silence);
        }
        while let Some(resumption) = &mut exchange.resumption
            && let Some(event) = resumption.next_event(&mut chunk)?
        {
            let is_opening = self.client.opening().is_some() && self.sse_endpoint.is_none();
            if matches!(exchange.role, Role::Fallback { .. })
                || is_opening && request.is_some() && event.kind.as_deref() == Some("endpoint")
            {
                self.read_endpoint(exchange, &event)?;
            } else if event.kind.is_none_or(|kind| kind == "message") {
                self.client.receive(now, Frame::from_bytes(event.data));
                if matches!(&exchange.role, Role::Call(request) if !self.client.is_awaited(request))
                {
                    return Ok(self.drain(exchange));
                }
            }
        }
        Ok(Next::Wait)
    }

    /// The first event of an HTTP+SSE stream says where to post, and `initialize` goes there again. Some
    /// servers open that stream for a POST too.
    fn read_endpoint(&mut self, exchange: &mut Exchange, event: &Event) -> Result<(), ClientError> {
        if event.kind.as_deref() != Some("endpoint") {
            return Err(ClientError::protocol("the stream names no endpoint"));
        }
        exchange.due = None;
        let fallback = mem::replace(&mut exchange.role, Role::SharedStream);
        let reference = String::from_utf8_lossy(&event.data);
        self.sse_endpoint = Some(resolve(exchange.request.uri(), reference.trim())?);
        self.client.liveness.is_always_watched = true;
        match fallback {
            Role::Fallback { request, message, .. } => self.post(Role::Call(request), message),
            Role::Call(request) if self.client.probes_with(&request) => {
                let error = ClientError::protocol("the server speaks HTTP+SSE");
                self.client.request_failed(self.client.now, &request, error);
            }
            Role::Call(request) => self.post(Role::Call(request), exchange.request.body().clone()),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn read_end(&mut self, exchange: &mut Exchange) -> Step {
        match (&mut exchange.stage, &exchange.role) {
            (Stage::Json { status, body }, Role::Call(request)) => {
                self.client.receive(self.client.now, Frame::from_bytes(&body[..]));
                if !self.client.is_awaited(request) {
                    return Ok(Next::Done);
                }
                let start = String::from_utf8_lossy(&body[..body.len().min(200)]);
                let message = format!("the body is no response to the request: `{}`", start.trim());
                Err(ClientError::protocol(message).with_status(status.as_u16()))
            }
            (Stage::Refused { status, body, challenge }, _) => match challenge.take() {
                Some(heads) => Ok(Next::Challenge(heads, refusal(*status, body))),
                None if *status == StatusCode::UNAUTHORIZED && !self.answers_challenges => {
                    Err(refusal(*status, body).advising(
                        "give the client credentials, in a header or through an authorizer",
                    ))
                }
                None => Err(refusal(*status, body)),
            },
            (Stage::Draining { .. }, _) => Ok(Next::Done),
            _ => {
                if let (Stage::Events, Some(resumption)) =
                    (&exchange.stage, &mut exchange.resumption)
                {
                    resumption.closed_cleanly();
                }
                Err(ClientError::transport("the server's stream ended early"))
            }
        }
    }
}

/// The JSON-RPC error in a failed response, or else its status and the start of its text.
fn refusal(status: StatusCode, body: &[u8]) -> ClientError {
    #[derive(serde::Deserialize)]
    struct Failed {
        error: RpcError,
    }
    let error = match serde_json::from_slice::<Failed>(body) {
        Ok(failed) => failed.error.into(),
        Err(_) => {
            let reason = status.canonical_reason().unwrap_or("unknown status");
            let text = excerpt(String::from_utf8_lossy(body).trim());
            ClientError::transport(format!("{reason} {text}").trim_end())
        }
    };
    error.with_status(status.as_u16())
}
