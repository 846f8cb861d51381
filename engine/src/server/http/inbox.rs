//! How requests reach a session's task, and how its events reach their responses.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use bytes::Bytes;

use super::{Answer, body::Events, post::Admission};
use crate::{
    codec::Frame,
    http::EventId,
    machine::Identity,
    runtime::{Giver, lock},
};

pub(super) enum Ask {
    Post {
        frame: Frame<'static>,
        caller: Option<Arc<Identity>>,
        has_calls: bool,
        admission: Arc<Admission>,
    },
    Get(Option<EventId>),
}

#[derive(Default)]
pub(super) struct Mail {
    pub(super) asks: Vec<(Ask, Giver<Answer>)>,
    /// The streams whose readers have caught up or left.
    pub(super) streams: BTreeSet<u64>,
    pub(super) closed: bool,
}

#[derive(Default)]
pub(super) struct Inbox(Mutex<(Mail, Option<Waker>)>);

/// The table's hold on a session, which ends when this is dropped.
pub(super) struct Tenancy(pub(super) Arc<Inbox>);

impl Inbox {
    /// An ask that comes too late is dropped, which its sender sees.
    pub(super) fn ask(&self, ask: Ask, answer: Giver<Answer>) {
        self.post(|mail| mail.asks.push((ask, answer)));
    }

    pub(super) fn close(&self) {
        self.post(|mail| mail.closed = true);
    }

    pub(super) fn take(&self, cx: &Context<'_>) -> Mail {
        let (mail, waker) = &mut *lock(&self.0);
        *waker = Some(cx.waker().clone());
        std::mem::replace(mail, Mail { closed: mail.closed, ..Mail::default() })
    }

    fn post(&self, edit: impl FnOnce(&mut Mail)) {
        let mut inbox = lock(&self.0);
        if !inbox.0.closed {
            edit(&mut inbox.0);
            let waker = inbox.1.take();
            drop(inbox);
            waker.into_iter().for_each(Waker::wake);
        }
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        self.0.close();
    }
}

#[derive(Default)]
struct Pipe {
    events: VecDeque<Bytes>,
    reader: Option<Waker>,
    /// One of its ends has been dropped.
    broken: bool,
}

/// The session's end of one response. Dropping it ends the response, after what was written.
pub(super) struct Writer(Arc<Mutex<Pipe>>);

pub(super) struct Reader {
    pipe: Arc<Mutex<Pipe>>,
    inbox: Arc<Inbox>,
    stream: u64,
}

pub(super) fn pipe(inbox: &Arc<Inbox>, stream: u64, events: VecDeque<Bytes>) -> (Writer, Reader) {
    let pipe = Arc::new(Mutex::new(Pipe { events, ..Pipe::default() }));
    (Writer(pipe.clone()), Reader { pipe, inbox: inbox.clone(), stream })
}

impl Writer {
    pub(super) fn is_broken(&self) -> bool {
        lock(&self.0).broken
    }

    pub(super) fn is_full(&self) -> bool {
        const EVENTS: usize = 16;
        lock(&self.0).events.len() >= EVENTS
    }

    pub(super) fn write(&self, event: Bytes) {
        self.edit(|pipe| pipe.events.push_back(event));
    }

    fn edit(&self, edit: impl FnOnce(&mut Pipe)) {
        let mut pipe = lock(&self.0);
        edit(&mut pipe);
        let reader = pipe.reader.take();
        drop(pipe);
        reader.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.edit(|pipe| pipe.broken = true);
    }
}

impl Reader {
    fn tell_session(&self) {
        self.inbox.post(|mail| _ = mail.streams.insert(self.stream));
    }
}

impl Events for Reader {
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let mut pipe = lock(&self.pipe);
        let event = pipe.events.pop_front();
        if event.is_none() && !pipe.broken {
            pipe.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        let wants_more = pipe.events.is_empty() && !pipe.broken;
        drop(pipe);
        if wants_more {
            self.tell_session();
        }
        Poll::Ready(event)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if !std::mem::replace(&mut lock(&self.pipe).broken, true) {
            self.tell_session();
        }
    }
}
