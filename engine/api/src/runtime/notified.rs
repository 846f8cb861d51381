//! State that one task waits on, and anyone may change.

use std::{
    sync::Mutex,
    task::{Context, Poll, Waker},
};

use super::lock;

#[derive(Default)]
pub(crate) struct Notified<T>(Mutex<(T, Option<Waker>)>);

impl<T> Notified<T> {
    /// Wakes the task, once the lock is released.
    pub(crate) fn edit<R>(&self, edit: impl FnOnce(&mut T) -> R) -> R {
        let mut locked = lock(&self.0);
        let (output, waker) = (edit(&mut locked.0), locked.1.take());
        drop(locked);
        waker.into_iter().for_each(Waker::wake);
        output
    }

    /// Wakes nobody.
    pub(crate) fn with<R>(&self, look: impl FnOnce(&mut T) -> R) -> R {
        look(&mut lock(&self.0).0)
    }

    /// The task is woken at the next edit.
    pub(crate) fn watch<R>(&self, cx: &Context<'_>, look: impl FnOnce(&mut T) -> R) -> R {
        let (state, waker) = &mut *lock(&self.0);
        *waker = Some(cx.waker().clone());
        look(state)
    }

    /// If `look` is pending, the task is woken at the next edit.
    pub(crate) fn poll<R>(
        &self,
        cx: &Context<'_>,
        look: impl FnOnce(&mut T) -> Poll<R>,
    ) -> Poll<R> {
        let (state, waker) = &mut *lock(&self.0);
        let polled = look(state);
        if polled.is_pending() {
            *waker = Some(cx.waker().clone());
        }
        polled
    }
}
