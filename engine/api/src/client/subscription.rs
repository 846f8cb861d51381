//! Changes on a server, as a stream or an iterator.

use std::{
    collections::{BTreeSet, VecDeque},
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures_channel::oneshot;

use super::{
    Call, Change, Client, ClientError, ClientErrorKind,
    call::{Goal, Ticket},
    driver::Caller,
};
use crate::{
    machine::Operation,
    runtime::{Cancellation, Deferred, Notified},
};

/// How much may wait to be taken.
const BACKLOG_BYTES: usize = 4 << 20;
/// What a change counts as, beside its URI or id.
const CHANGE_BYTES: usize = 384;

type Item = Result<Change, ClientError>;

/// The changes that a server tells of: a `futures_core::Stream`, or with `for` an iterator that
/// blocks. Dropping it unsubscribes.
///
/// Whenever changes may have been missed, as when a stream had to be reopened, all that was granted
/// is given as changed. A change that is not taken yet is not repeated. A stream that breaks off, as
/// when its token expires, is reopened. It ends when the server ends it gracefully, or after an error.
///
/// # Gaps
///
/// The client reports a gap, and drops the cached results that it concerns, when it opens a listen
/// stream or a session anew. It also does so when a legacy session's stream opens after the
/// subscription was made, or cannot resume from its last event.
///
/// A listen stream is reopened with current credentials. After three attempts in a row that fail or
/// last under a second, the subscription ends with the error. If the server ends the stream with
/// its final result, the subscription ends with no error. A supervised client keeps trying in both
/// cases.
///
/// If a legacy HTTP server refuses the session's stream, its subscriptions end with that error, and
/// a new subscription asks for the stream again. A 405 is no error. It means that the server has no
/// such stream, and reports changes only while it answers a request.
///
/// # Silent streams
///
/// A stream that carries no bytes for `Limits::stream_silence` may be dead. SSE comments count as
/// bytes.
///
/// | Silent stream | The client | If that fails |
/// |---|---|---|
/// | a listen stream over HTTP | opens a new one, and reports the gap | the subscription ends with the error |
/// | a legacy session's stream over HTTP | resumes it, or else opens a new one and reports the gap | its subscriptions end with the error |
/// | HTTP+SSE, or any other connection that has a subscription | sends `ping` or `server/discover`, and waits for earlier calls too | the client closes with a `Transport` error |
pub struct Subscription {
    granted: Vec<Change>,
    queue: Arc<Notified<Queue>>,
    _ticket: Ticket,
}

/// A [`Subscription`] as an iterator that blocks until the next change.
#[derive(Debug)]
pub struct Changes(Subscription);

#[derive(Default)]
struct Queue {
    changes: VecDeque<Change>,
    queued: BTreeSet<Change>,
    bytes: usize,
    failure: Option<ClientError>,
    ended: bool,
    /// Given and replaced at each edit. `Notified` wakes one task, and `next_change` may have many.
    edited: Cancellation,
}

/// The driver's end of a subscription, which ends when this is dropped.
pub(super) struct Feed {
    queue: Arc<Notified<Queue>>,
    granted: Option<oneshot::Sender<Result<Vec<Change>, ClientError>>>,
}

impl Client {
    /// Subscribes to `changes`, in either era. The call ends once the server has agreed, and so do
    /// its timeout and its cancellation. It has no progress.
    ///
    /// It fails if the server does not offer updates of resources or tasks that are asked for, or
    /// offers nothing of it. A list that never changes is only missing from what is
    /// [`granted`](Subscription::granted).
    pub fn subscribe(&self, changes: impl IntoIterator<Item = Change>) -> Call<Subscription> {
        Call::new(self, Ok(Operation::subscribe(changes)), Goal::Started(start))
    }
}

fn start(client: Client, operation: Operation) -> Deferred<Result<Subscription, ClientError>> {
    Deferred::new(async move {
        let queue = Arc::<Notified<Queue>>::default();
        let (sender, granted) = oneshot::channel();
        let feed = Feed { queue: queue.clone(), granted: Some(sender) };
        let ticket = Ticket::start(client, operation, Caller::Subscription(feed));
        let granted = granted.await.map_err(|_| ticket.client.shared().failure())??;
        Ok(Subscription { granted, queue, _ticket: ticket })
    })
}

impl Feed {
    pub(super) fn grant(&mut self, changes: Vec<Change>) {
        if let Some(sender) = self.granted.take() {
            _ = sender.send(Ok(changes));
        }
    }

    /// Fails if the reader is too far behind.
    pub(super) fn push(&self, change: Change) -> Result<(), ClientError> {
        self.edit(|queue| {
            if queue.queued.insert(change.clone()) {
                queue.bytes += weight(&change);
                queue.changes.push_back(change);
            }
            if queue.bytes <= BACKLOG_BYTES {
                return Ok(());
            }
            let message = format!("over {BACKLOG_BYTES} bytes of changes were not taken");
            Err(ClientError::new(ClientErrorKind::Protocol, message))
        })
    }

    pub(super) fn end(mut self, failure: Option<ClientError>) {
        let Some(sender) = self.granted.take() else {
            return self.edit(|queue| queue.failure = failure);
        };
        let message = "the server ended the subscription at once";
        let ended = ClientError::new(ClientErrorKind::Protocol, message);
        _ = sender.send(Err(failure.unwrap_or(ended)));
    }

    /// Wakes every reader.
    fn edit<R>(&self, edit: impl FnOnce(&mut Queue) -> R) -> R {
        let output = self.queue.edit(edit);
        let edited = self.queue.with(|queue| std::mem::take(&mut queue.edited));
        edited.cancel();
        output
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.edit(|queue| queue.ended = true);
    }
}

impl Subscription {
    /// The part of what was asked for that the server tells of.
    pub fn granted(&self) -> &[Change] {
        &self.granted
    }

    /// The next change, or `None` once it has ended. If several tasks wait, each change goes to one.
    pub fn next_change(&mut self) -> Deferred<Option<Item>> {
        let queue = self.queue.clone();
        Deferred::new(async move {
            loop {
                match queue.with(|queue| (queue.next(), queue.edited.clone())) {
                    (Poll::Ready(item), _) => return item,
                    (Poll::Pending, edited) => edited.listener().await,
                }
            }
        })
    }
}

fn weight(change: &Change) -> usize {
    match change {
        Change::Resource(name) | Change::Task(name) => CHANGE_BYTES + name.len(),
        _ => CHANGE_BYTES,
    }
}

impl Queue {
    fn next(&mut self) -> Poll<Option<Item>> {
        match self.changes.pop_front() {
            Some(change) => {
                self.queued.remove(&change);
                self.bytes -= weight(&change);
                Poll::Ready(Some(Ok(change)))
            }
            None if self.ended => Poll::Ready(self.failure.take().map(Err)),
            None => Poll::Pending,
        }
    }
}

impl futures_core::Stream for Subscription {
    type Item = Item;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Item>> {
        self.queue.poll(cx, Queue::next)
    }
}

impl IntoIterator for Subscription {
    type Item = Item;
    type IntoIter = Changes;

    fn into_iter(self) -> Changes {
        Changes(self)
    }
}

impl Iterator for Changes {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        self.0.next_change().wait()
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").field("granted", &self.granted).finish_non_exhaustive()
    }
}
