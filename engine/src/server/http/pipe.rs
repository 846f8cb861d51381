//! How a session's events reach one response.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;

use super::{body::Events, inbox::Inbox};
use crate::runtime::Notified;

const MAX_EVENTS: usize = 16;

struct Pipe {
    events: VecDeque<Bytes>,
    /// One of its ends has been dropped.
    broken: bool,
}

/// The session's end of one response. Dropping it ends the response, after what was written.
pub(super) struct Writer(Arc<Notified<Pipe>>);

pub(super) struct Reader {
    pipe: Arc<Notified<Pipe>>,
    inbox: Arc<Inbox>,
    stream: u64,
}

pub(super) fn pipe(inbox: &Arc<Inbox>, stream: u64, events: VecDeque<Bytes>) -> (Writer, Reader) {
    let pipe = Arc::new(Notified::new(Pipe { events, broken: false }));
    (Writer(pipe.clone()), Reader { pipe, inbox: inbox.clone(), stream })
}

impl Writer {
    pub(super) fn is_broken(&self) -> bool {
        self.0.with(|pipe| pipe.broken)
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.with(|pipe| pipe.events.len() >= MAX_EVENTS)
    }

    pub(super) fn write(&self, event: Bytes) {
        self.0.edit(|pipe| pipe.events.push_back(event));
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.edit(|pipe| pipe.broken = true);
    }
}

impl Events for Reader {
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let taken = self.pipe.poll(cx, |pipe| match pipe.events.pop_front() {
            None if !pipe.broken => Poll::Pending,
            event => Poll::Ready((event, pipe.events.is_empty() && !pipe.broken)),
        });
        taken.map(|(event, wants_more)| {
            if wants_more {
                self.inbox.stir(self.stream);
            }
            event
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if !self.pipe.with(|pipe| std::mem::replace(&mut pipe.broken, true)) {
            self.inbox.stir(self.stream);
        }
    }
}
