//! How requests reach a session's task.

use std::{collections::BTreeSet, sync::Arc, task::Context};

use super::{HttpOutcome, post::Admission};
use crate::{
    codec::Frame,
    http::EventId,
    machine::Identity,
    runtime::{Giver, Notified},
};

pub(super) enum SessionRequest {
    Post {
        frame: Frame<'static>,
        caller: Option<Arc<Identity>>,
        has_calls: bool,
        admission: Arc<Admission>,
    },
    Get {
        last_event: Option<EventId>,
        caller: Option<Arc<Identity>>,
    },
}

#[derive(Default)]
pub(super) struct Mail {
    pub(super) asks: Vec<(SessionRequest, Giver<HttpOutcome>)>,
    /// The streams whose readers have caught up or left.
    pub(super) streams: BTreeSet<u64>,
    pub(super) closed: bool,
}

#[derive(Default)]
pub(super) struct Inbox(Notified<Mail>);

/// The table's hold on a session, which ends when this is dropped.
pub(super) struct Tenancy(pub(super) Arc<Inbox>);

impl Inbox {
    /// An ask that comes too late is dropped, which its sender sees.
    pub(super) fn ask(&self, ask: SessionRequest, answer: Giver<HttpOutcome>) {
        self.post(|mail| mail.asks.push((ask, answer)));
    }

    pub(super) fn close(&self) {
        self.post(|mail| mail.closed = true);
    }

    pub(super) fn take(&self, cx: &Context<'_>) -> Mail {
        self.0.watch(cx, |mail| {
            std::mem::replace(mail, Mail { closed: mail.closed, ..Mail::default() })
        })
    }

    /// The reader of this stream has caught up or left.
    pub(super) fn stir(&self, stream: u64) {
        self.post(|mail| _ = mail.streams.insert(stream));
    }

    /// An unused `edit` is dropped outside the lock.
    fn post(&self, edit: impl FnOnce(&mut Mail)) {
        let mut edit = Some(edit);
        self.0.edit(|mail| edit.take_if(|_| !mail.closed).map(|edit| edit(mail)));
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        self.0.close();
    }
}
