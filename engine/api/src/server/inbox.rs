//! How calls and the catalog reach whoever polls the calls, from any thread.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    task::{Context, Poll},
};

#[cfg(feature = "tasks")]
use crate::server::tasks::Status;
use crate::{
    Server,
    machine::{CallId, Change},
    runtime::Notified,
};

pub(super) struct Inbox {
    pub(super) server: Server,
    /// The id of the task whose run it is for.
    #[cfg(feature = "tasks")]
    pub(super) task: Option<Arc<str>>,
    /// Its thread has other calls or connections to serve.
    pub(super) is_shared: bool,
    news: Notified<News>,
}

#[derive(Default)]
struct News {
    woken: VecDeque<CallId>,
    changes: BTreeSet<Change>,
    /// The latest known version of each task that is watched, and its state until that is published.
    #[cfg(feature = "tasks")]
    tasks: std::collections::BTreeMap<Change, (u64, Option<Arc<Status>>)>,
}

impl Inbox {
    pub(super) fn new(server: Server, is_shared: bool) -> Arc<Self> {
        Arc::new(Self {
            server,
            is_shared,
            #[cfg(feature = "tasks")]
            task: None,
            news: Notified::default(),
        })
    }

    pub(super) fn schedule(&self, call: CallId) {
        self.news.edit(|news| news.woken.push_back(call));
    }

    pub(super) fn changed(&self, change: Change) {
        self.news.edit(|news| news.changes.insert(change));
    }

    /// Swaps them for an empty queue, so that neither is allocated again.
    pub(super) fn take_woken(&self, empty: &mut VecDeque<CallId>) {
        self.news.with(|news| std::mem::swap(empty, &mut news.woken));
    }

    /// For an inbox of one call: ready if that has been woken.
    pub(super) fn poll_woken(&self, cx: &Context<'_>) -> Poll<()> {
        self.news.poll(cx, |news| news.woken.pop_front().map_or(Poll::Pending, |_| Poll::Ready(())))
    }

    pub(super) fn take_changes(&self) -> BTreeSet<Change> {
        self.news.with(|news| std::mem::take(&mut news.changes))
    }

    pub(super) fn poll_news(&self, cx: &Context<'_>) -> Poll<()> {
        self.news.poll(cx, |news| match news.woken.is_empty() && news.changes.is_empty() {
            true => Poll::Pending,
            false => Poll::Ready(()),
        })
    }
}

#[cfg(feature = "tasks")]
impl Inbox {
    pub(super) fn for_task(server: Server, id: Arc<str>) -> Arc<Self> {
        Arc::new(Self { server, task: Some(id), is_shared: true, news: Notified::default() })
    }

    /// A task is read again for any connection's new stream, so only a later version counts.
    pub(super) fn task_changed(&self, id: &Arc<str>, status: &Arc<Status>) {
        let change = Change::Task(id.clone());
        self.news.edit(|news| {
            if news.tasks.get(&change).is_none_or(|known| known.0 < status.version) {
                news.tasks.insert(change.clone(), (status.version, Some(status.clone())));
                news.changes.insert(change);
            }
        });
    }

    pub(super) fn take_status(&self, change: &Change) -> Option<Arc<Status>> {
        self.news.with(|news| news.tasks.get_mut(change)?.1.take())
    }

    pub(super) fn forget_task(&self, change: &Change) {
        self.news.with(|news| news.tasks.remove(change));
    }
}
