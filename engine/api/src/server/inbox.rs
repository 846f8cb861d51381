//! How calls and the catalog reach whoever polls the calls, from any thread.

#[cfg(feature = "tasks")]
use std::sync::Arc;
use std::{
    collections::{BTreeSet, VecDeque},
    task::{Context, Poll},
};

#[cfg(feature = "tasks")]
use crate::machine::TaskState;
use crate::{
    Server,
    machine::{CallId, Change, OutputBudget},
    runtime::Notified,
    server::session::SessionValues,
};

pub(super) struct Inbox {
    pub(super) server: Server,
    /// The id of the task whose run it is for.
    #[cfg(feature = "tasks")]
    pub(super) task: Option<Arc<str>>,
    /// Its thread has other calls or connections to serve.
    pub(super) is_shared: bool,
    /// What its calls' results count against, and whose they are.
    pub(super) output: OutputBudget,
    pub(super) session: SessionValues,
    /// Its one call is a test's, which has a session although it is modern.
    pub(super) is_for_test: bool,
    news: Notified<News>,
}

#[derive(Default)]
struct News {
    woken: VecDeque<CallId>,
    changes: BTreeSet<Change>,
    /// The latest state of each task, until that is published.
    #[cfg(feature = "tasks")]
    tasks: std::collections::BTreeMap<Change, Arc<TaskState>>,
    /// The changes that are the last of their kind.
    #[cfg(feature = "gateway")]
    ends: BTreeSet<Change>,
}

impl Inbox {
    pub(super) fn new(server: Server, output: OutputBudget, is_shared: bool) -> Self {
        Self {
            server,
            output,
            is_shared,
            #[cfg(feature = "tasks")]
            task: None,
            session: SessionValues::default(),
            is_for_test: false,
            news: Notified::default(),
        }
    }

    pub(super) fn for_test(server: Server) -> Self {
        let output = server.shared.output.clone();
        Self { is_for_test: true, ..Self::new(server, output, false) }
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
    pub(super) fn for_task(server: Server, output: OutputBudget, id: Arc<str>) -> Arc<Self> {
        Arc::new(Self { task: Some(id), ..Self::new(server, output, true) })
    }

    pub(super) fn task_changed(&self, state: &Arc<TaskState>) {
        self.news.edit(|news| {
            news.tasks.insert(state.change(), state.clone());
            news.changes.insert(state.change());
        });
    }

    pub(super) fn take_state(&self, change: &Change) -> Option<Arc<TaskState>> {
        self.news.with(|news| news.tasks.remove(change))
    }
}

#[cfg(feature = "gateway")]
impl Inbox {
    /// Nothing more will be known of `change`, so the streams that name it must end.
    pub(super) fn ended(&self, change: &Change) {
        self.news.edit(|news| {
            news.ends.insert(change.clone());
            news.changes.insert(change.clone());
        });
    }

    pub(super) fn take_end(&self, change: &Change) -> bool {
        self.news.with(|news| news.ends.remove(change))
    }
}
