//! What a running call sends before its result: progress, logs, notifications and questions.

use serde_json::{Value, json};

use super::{
    CallId, Phase, Progress, QuestionId, ServerEffect, ServerMachine, calls::Row, encode,
    outbox::Item,
};
use crate::{
    codec::Outcome,
    machine::Diagnostic,
    version::Era,
    wire::{
        InputRequest, LoggingLevel, LoggingMessageParams, Notification, RequestId, RpcError, method,
    },
};

#[derive(Debug)]
pub(super) struct OpenQuestion {
    call: CallId,
    /// Only a request that was issued may be cancelled (basic/patterns/cancellation).
    pub(super) is_sent: bool,
}

impl ServerMachine {
    /// Reports how far a call has come, if its request asked for that. Only growing values are
    /// sent, and one that is still unsent gives way to the next.
    pub fn progress(&mut self, call: CallId, progress: Progress) {
        let Some(Row { open, .. }) = self.calls.running(call) else { return };
        if !self.outbox.reply_only.contains(&open.route.lane)
            && open.progress.as_mut().is_some_and(|state| state.update(progress))
        {
            self.outbox.push(open.route.lane, Item::Progress(call));
        }
    }

    /// Sends a call's log message, if the server offers logging and the client wants that level.
    /// A legacy session starts at `info`. It is dropped as [`notify`](Self::notify) drops.
    pub fn log(&mut self, call: CallId, message: LoggingMessageParams) {
        let Some(Row { open, .. }) = self.calls.running(call).filter(|_| self.config.logging)
        else {
            return;
        };
        let wanted = match open.revision.era() {
            Era::Legacy => self.peer.log_level.or(LoggingLevel::INFO.severity()),
            Era::Modern => open.log_level,
        };
        if wanted.zip(message.level.severity()).is_some_and(|(wanted, level)| level >= wanted) {
            self.send_if_room(call, method::NOTIFICATIONS_MESSAGE, &json!(message));
        }
    }

    /// Sends a notification that belongs to a call. While the peer is behind with its reading, it
    /// is dropped, and counted in a [`Diagnostic::Dropped`].
    pub fn notify(&mut self, call: CallId, notification: Notification) {
        let params = notification.params.unwrap_or_default().into();
        self.send_if_room(call, &notification.method, &params);
    }

    /// Sends a legacy client a question for a call. [`ServerEffect::Answer`] brings its answer, unless
    /// the call ends first. A modern client is asked with
    /// [`Reply::input_required`](super::Reply::input_required).
    ///
    /// # Errors
    /// If the client cannot answer it: that error is fit to be the call's reply.
    pub fn ask(&mut self, call: CallId, question: InputRequest) -> Result<QuestionId, RpcError> {
        let open = self.calls.running(call).map(|row| &row.open);
        let open = open.filter(|open| open.revision.era() == Era::Legacy);
        let open = open.ok_or_else(|| RpcError::internal("Only a running legacy call can ask"))?;
        let lane = self.outbox.side_lane(open.route.lane);
        if lane != open.route.lane && !self.outbox.has_side_stream {
            return Err(RpcError::invalid_request(
                "This asks a question, so `Accept` must allow text/event-stream, or the session's stream be open",
            ));
        }
        let mut posed = open.revision.pose(question, &self.peer.session_capabilities())?;
        if self.phase != Phase::Open {
            return Err(input_ended());
        }
        let id = QuestionId(self.calls.mint().0);
        let params = posed.params.get_or_insert_default();
        if params.get("mode").is_some_and(|mode| mode == "url") {
            let unique = id.0.to_string();
            #[cfg(feature = "questions")]
            let unique = self.config.secrets.draw_id(Default::default()).unwrap_or(unique);
            params.entry("elicitationId").or_insert(unique.into());
        }
        self.questions.insert(id, OpenQuestion { call, is_sent: false });
        if let Some(row) = self.calls.get_mut(call) {
            row.questions.retain(|earlier| self.questions.contains_key(earlier));
            row.questions.push(id);
        }
        let request = encode::question(&id.0.into(), &posed);
        self.outbox.push(lane, Item::Question(id, request));
        Ok(id)
    }

    pub(super) fn answered(&mut self, id: Option<RequestId>, outcome: Outcome<'_>) {
        let question = id.as_ref().and_then(RequestId::as_u64).map(QuestionId);
        let Some((question, OpenQuestion { call, .. })) =
            question.and_then(|it| self.questions.remove_entry(&it))
        else {
            return self.diagnose(Diagnostic::StrayResponse(id));
        };
        self.hear(call, question, outcome.into_value());
    }

    fn hear(&mut self, call: CallId, question: QuestionId, outcome: Result<Value, RpcError>) {
        #[cfg(feature = "questions")]
        if self.waiting.contains_key(&call) {
            return self.resume_waiting(call, question, outcome);
        }
        self.effects.push_back(ServerEffect::Answer { call, question, outcome });
    }

    pub(super) fn fail_questions(&mut self) {
        for (question, OpenQuestion { call, .. }) in std::mem::take(&mut self.questions) {
            self.hear(call, question, Err(input_ended()));
        }
    }

    /// Lets the client close the dialogs of a call that is ending, and reports what it dropped.
    pub(super) fn wind_up(&mut self, call: CallId) {
        let Some(row) = self.calls.running(call) else { return };
        let lane = self.outbox.side_lane(row.open.route.lane);
        let dropped = std::mem::take(&mut row.dropped);
        let questions = std::mem::take(&mut row.questions);
        self.backlog.waiting.remove(&call);
        #[cfg(feature = "questions")]
        self.waiting.remove(&call);
        for question in questions {
            if !self.questions.remove(&question).is_some_and(|it| it.is_sent) {
                continue;
            }
            let params = json!({"requestId": question.0});
            self.outbox.push(
                lane,
                Item::Message(encode::notification(method::NOTIFICATIONS_CANCELLED, &params)),
            );
        }
        if dropped > 0 {
            self.diagnose(Diagnostic::Dropped(dropped as usize));
        }
    }

    fn send_if_room(&mut self, call: CallId, method: &str, params: &Value) {
        let is_full = self.outbox.bytes() >= self.config.limits.unsent_bytes
            || self.output_budget().is_overrun();
        let Some(Row { open, dropped, .. }) = self.calls.running(call) else { return };
        if self.outbox.reply_only.contains(&open.route.lane) {
            return;
        }
        if is_full {
            *dropped = dropped.saturating_add(1);
            return;
        }
        let message = encode::notification(method, params);
        // A batch's member is forgotten once answered, which may be before this is transmitted.
        let item = match open.route.batch {
            Some(_) => Item::Message(message),
            None => Item::Related(call, message),
        };
        self.outbox.push(open.route.lane, item);
        self.count_unsent();
    }
}

fn input_ended() -> RpcError {
    RpcError::internal("The client has closed its end, and cannot answer")
}
