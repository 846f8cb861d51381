//! A queue from any number of senders to one task.

use std::task::Context;

use super::Notified;

/// It holds `None` once nobody will look again.
pub(crate) struct Mailbox<T>(Notified<Option<Vec<T>>>);

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self(Notified::new(Some(Vec::new())))
    }
}

impl<T> Mailbox<T> {
    /// A letter that comes too late is dropped, outside the lock.
    pub(crate) fn post(&self, letter: T) {
        let mut letter = Some(letter);
        self.0.edit(|open| open.iter_mut().for_each(|letters| letters.extend(letter.take())));
    }

    /// All that has come. The task is woken when more does.
    pub(crate) fn take(&self, cx: &Context<'_>) -> Vec<T> {
        self.0.watch(cx, |open| open.as_mut().map(std::mem::take).unwrap_or_default())
    }

    pub(crate) fn close(&self) {
        drop(self.0.edit(Option::take));
    }
}
