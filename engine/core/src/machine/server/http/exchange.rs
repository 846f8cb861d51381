//! The response to a request that stands alone: a modern one, or a legacy one without a session.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use bytes::Bytes;
use http::StatusCode;

use super::{HttpEndpoint, HttpTransmit, permit::Permit, response::empty};
use crate::{
    Now, Tick,
    codec::sse,
    http::Takes,
    machine::{Lane, ServerMachine, TaskState, TransmitKind, server::output::FREE_BYTES},
    version::Era,
};

/// Not the main lane, where a listen stream ends as it does on a shared channel.
pub(super) const LANE: Lane = Lane::new(1);

pub(super) struct Exchange {
    pub(super) permit: Arc<Permit>,
    pub(super) era: Era,
    /// It holds a request, and not only notifications.
    is_awaited: bool,
    pub(super) stage: Stage,
    /// Its lane has been named as ready, and has not run dry since.
    is_named: bool,
    /// When a comment is next due, or `None` while one waits to be sent.
    pub(super) keep_alive: Option<Tick>,
    /// The rest of an event that has been begun.
    queued: VecDeque<Bytes>,
}

/// The part of a task's notification that all its streams send from the same memory.
struct Tail(Arc<TaskState>);

impl AsRef<[u8]> for Tail {
    fn as_ref(&self) -> &[u8] {
        self.0.tail.as_bytes()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// The status waits for the first output, which may be an error that has its own.
    Undecided,
    Streaming,
    /// Nobody reads any more, though a handler may still run.
    Ended,
}

impl Exchange {
    pub(super) fn new(
        now: Now,
        endpoint: &HttpEndpoint,
        permit: Permit,
        era: Era,
        is_awaited: bool,
    ) -> Self {
        // A comment would make the response a stream.
        let quiet =
            if permit.takes == Takes::Json { Duration::MAX } else { endpoint.0.options.keep_alive };
        let keep_alive = Some(now.tick() + quiet);
        let permit = Arc::new(permit);
        Self {
            permit,
            era,
            is_awaited,
            stage: Stage::Undecided,
            is_named: false,
            keep_alive,
            queued: VecDeque::new(),
        }
    }

    pub(super) fn poll_ready(&mut self, machine: &ServerMachine) -> Option<Lane> {
        let is_ready = !machine.outbox.is_empty(LANE)
            || machine.is_lane_idle(LANE)
            || self.keep_alive.is_none()
            || !self.is_awaited;
        (is_ready && !std::mem::replace(&mut self.is_named, true)).then_some(LANE)
    }

    pub(super) fn poll_transmit(
        &mut self,
        now: Tick,
        endpoint: &HttpEndpoint,
        machine: &mut ServerMachine,
    ) -> Option<HttpTransmit> {
        if self.stage == Stage::Ended {
            return None;
        }
        if let Some(chunk) = self.queued.pop_front() {
            return Some(HttpTransmit::Chunk(chunk));
        }
        let mut message = machine.next_message(LANE);
        let tail = message.as_mut().and_then(|it| it.tail.take_if(|it| it.tail.len() > FREE_BYTES));
        let mut line = Vec::new();
        let kind = message.map(|it| it.append_line(&mut line).kind);
        let is_partial = kind == Some(TransmitKind::Batch) && !machine.is_lane_idle(LANE);
        let event = match (kind, self.stage) {
            (Some(kind), stage)
                if stage == Stage::Streaming
                    || is_partial
                    || matches!(kind, TransmitKind::Notification | TransmitKind::Request) =>
            {
                let mut event = sse::message(None, &line);
                if let Some(state) = tail {
                    let end = event.split_off(event.len() - "\n\n".len());
                    self.queued.extend([Bytes::from_owner(Tail(state)), end.into()]);
                }
                self.permit.hold(event)
            }
            (Some(kind), _) => {
                return self.end(HttpTransmit::Response(self.permit.message(
                    &endpoint.0,
                    kind,
                    self.era,
                    line,
                )));
            }
            (None, Stage::Streaming) if machine.is_lane_idle(LANE) => {
                return self.end(HttpTransmit::End);
            }
            (None, _) if machine.is_lane_idle(LANE) || !self.is_awaited => {
                return self.end(HttpTransmit::Response(
                    self.permit.with_cors(empty(StatusCode::ACCEPTED)),
                ));
            }
            (None, _) if self.keep_alive.is_none() => Bytes::from_static(sse::KEEP_ALIVE),
            (None, _) => {
                self.is_named = false;
                return None;
            }
        };
        self.keep_alive.get_or_insert(now + endpoint.0.options.keep_alive);
        Some(match std::mem::replace(&mut self.stage, Stage::Streaming) {
            Stage::Undecided => HttpTransmit::Stream(self.permit.stream(event)),
            _ => HttpTransmit::Chunk(event),
        })
    }

    pub(super) fn end(&mut self, last: HttpTransmit) -> Option<HttpTransmit> {
        self.stage = Stage::Ended;
        self.queued.clear();
        self.keep_alive = None;
        Some(last)
    }
}
