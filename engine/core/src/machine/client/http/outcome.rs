//! What an exchange's failure or silence leads to: a resumption, a new session, the fall-back to
//! HTTP+SSE, or an error for whoever waits.

use super::{
    ClientError, HttpClientMachine,
    exchange::{Exchange, Next, Role, Stage, Step},
    resumption::Resumption,
    session::SessionState,
};
use crate::{
    http::headers,
    machine::{Diagnostic, client::diagnose},
    wire::{RequestId, RpcError},
};

impl HttpClientMachine {
    pub(super) fn time_out(&mut self, exchange: &mut Exchange) -> Step {
        let silence = self.client.config.limits.stream_silence;
        match (&exchange.stage, &exchange.role) {
            (Stage::Paused, _) => Ok(Next::Send),
            (Stage::Refused { .. } | Stage::Draining { .. }, _) => self.read_end(exchange),
            (_, Role::Call(_)) => Err(ClientError::protocol("the server did not answer the probe")),
            (_, Role::Notice) => {
                Err(ClientError::transport("the server did not take a message in time"))
            }
            // Its credentials may be waiting for the user, whose time is not the server's.
            (Stage::Sent, _) if self.exchanges.challenged > 0 => {
                exchange.due = Some(self.client.now + silence);
                Ok(Next::Wait)
            }
            _ => Err(ClientError::transport(format!(
                "the session's stream was silent for {silence:?}, the limit `stream_silence`"
            ))),
        }
    }

    pub(super) fn failed(&mut self, mut exchange: Box<Exchange>, error: ClientError) {
        let now = self.client.now;
        if let (Stage::Events, Some(resumption)) = (&exchange.stage, &mut exchange.resumption) {
            resumption.connection_ended(now, &self.client.config.limits);
        }
        // A pooled connection may have been closed unannounced, and the handshake can safely be repeated.
        let is_handshake = self.is_confirmation(&exchange)
            || matches!(&exchange.role, Role::Call(it) if it.as_u64().is_some_and(|it| self.client.opens_with(it)));
        let has_broken = matches!(exchange.stage, Stage::Sent)
            && error.status().is_none()
            && error.is_transient();
        if is_handshake && has_broken && !std::mem::replace(&mut exchange.was_repeated, true) {
            return self.send(exchange);
        }
        match &exchange.role {
            Role::Call(request) => {
                let request = request.clone();
                self.call_failed(exchange, request, error);
            }
            Role::Notice => self.notice_failed(&exchange, &error),
            Role::SessionStream => self.session_stream_failed(exchange, &error),
            Role::Fallback { request, refusal, .. } => {
                self.client.request_failed(now, request, refusal.clone());
            }
            Role::SharedStream => self.client.disconnected(now, error),
            Role::Farewell => {}
        }
    }

    fn call_failed(&mut self, mut exchange: Box<Exchange>, request: RequestId, error: ClientError) {
        let now = self.client.now;
        let is_session_lost = is_session_lost(&exchange, &error);
        let is_initialize = exchange.session.revision.is_none() && self.sse_endpoint.is_none();
        let is_not_streamable =
            matches!(error.status(), Some(400 | 404 | 405)) && !error.is_modern();
        let may_resume = error.is_transient() && !exchange.session.is_modern();
        match &mut exchange.resumption {
            // With a stream the call has begun, so it must not be sent again.
            Some(_) if is_session_lost => {
                let error = ClientError::transport("the session ended during the call");
                self.client.request_failed(now, &request, error);
            }
            Some(resumption) if may_resume && resumption.last_id().is_some() => {
                match resumption.next_pause() {
                    Some(pause) => self.reopen_after(exchange, pause),
                    None => self.client.request_failed(now, &request, error),
                }
            }
            // What matters to the caller is that its stream broke, after which it may be sent again.
            Some(_)
                if !matches!(exchange.stage, Stage::Events) && self.client.may_repeat(&request) =>
            {
                let error =
                    format!("the stream broke, and could not be resumed: {}", error.message());
                self.client.request_failed(now, &request, ClientError::transport(error));
            }
            None if is_session_lost => {
                self.lose_session(&exchange.session);
                self.client.request_turned_away(now, &request);
            }
            None if is_initialize && is_not_streamable => {
                let message = exchange.request.into_body();
                let role = Role::Fallback { request, message, refusal: error };
                self.start(role, self.stream_request(&exchange.session));
            }
            _ => self.client.request_failed(now, &request, error),
        }
    }

    fn notice_failed(&mut self, exchange: &Exchange, error: &ClientError) {
        let was_confirmation = self.confirm_session(exchange);
        if !is_session_lost(exchange, error) {
            diagnose(&mut self.client.effects, Diagnostic::Transport(error.to_string()));
        } else if !was_confirmation {
            // Opening another session for a confirmation would never end. The next call finds out.
            self.lose_session(&exchange.session);
        }
    }

    /// basic/transports, "Listening for Messages from the Server".
    fn session_stream_failed(&mut self, mut exchange: Box<Exchange>, error: &ClientError) {
        let is_first_attempt = exchange.resumption.is_none();
        // That is how a server says that it has no such stream.
        if is_first_attempt && error.status() == Some(405) {
            return;
        }
        // At first a 404 may only mean that it has no route for GET, as in every new session.
        if !is_first_attempt && is_session_lost(&exchange, error) {
            return self.lose_session(&exchange.session);
        }
        if error.may_pass() && !matches!(exchange.stage, Stage::Events) {
            self.client.check_server();
        }
        let limits = &self.client.config.limits;
        let resumption = exchange.resumption.get_or_insert_with(|| Resumption::new(limits));
        // With 409, the server has not yet seen that the last connection is gone.
        let may_pass = error.may_pass() || error.status() == Some(409);
        // The server may no longer have the events after that id.
        let is_id_refused =
            !may_pass && !matches!(exchange.stage, Stage::Events) && resumption.last_id().is_some();
        if (may_pass || is_id_refused)
            && let Some(pause) = resumption.next_pause()
        {
            // Some servers answer an id that they do not know with 500.
            if is_id_refused || resumption.is_last_attempt() {
                resumption.forget_events(limits);
            }
            return self.reopen_after(exchange, pause);
        }
        if let Some(reconnect) = self.client.reconnect().filter(|_| may_pass) {
            let pause = reconnect.pause(resumption.reopenings);

            return self.reopen_after(exchange, pause);
        }
        let is_refusal = error.status().is_some() && !error.is_transient();
        self.session_state =
            if is_refusal { SessionState::StreamRefused } else { SessionState::StreamLost };
        diagnose(&mut self.client.effects, Diagnostic::Transport(error.to_string()));
        for subscription in self.client.session_subscriptions.clone() {
            self.client.finish(subscription, Err(error.clone()));
        }
    }

    /// basic/transports, "Resumability and Redelivery".
    fn reopen_after(&mut self, mut exchange: Box<Exchange>, pause: std::time::Duration) {
        exchange.request = self.stream_request(&exchange.session);
        if let Some(id) = exchange.resumption.as_ref().and_then(Resumption::last_id) {
            exchange.request.headers_mut().insert(&headers::LAST_EVENT_ID, id);
        }
        exchange.stage = Stage::Paused;
        exchange.due = Some(self.client.now + pause);
        exchange.redirects = 0;
        exchange.challenges = 0;
        exchange.moves_endpoint = false;
        self.exchanges.add(exchange);
    }
}

/// Whether the server no longer knows the exchange's session, and so has not acted on it.
fn is_session_lost(exchange: &Exchange, error: &ClientError) -> bool {
    let message = error.message().to_lowercase();
    // One that has restarted may say only the latter.
    let blames_session = message.contains("session") || message.contains("server not initialized");
    // Some servers give a handler's own failure a status, and that may be about a session of its own.
    let is_handlers =
        matches!(error.code(), Some(RpcError::INTERNAL_ERROR | RpcError::INVALID_PARAMS));
    exchange.session.id.is_some()
        && match error.status() {
            Some(404) => blames_session || !is_handlers,
            Some(400) => blames_session && !is_handlers,
            _ => false,
        }
}
