//! One value, passed once from one task to another. It spares the lean build a crate for that.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use super::Notified;

struct Slot<T> {
    value: Option<T>,
    closed: bool,
}

pub(crate) struct Giver<T>(Arc<Notified<Slot<T>>>);

/// Ends with `None` if the giver is dropped unused.
pub(crate) struct Taker<T>(Arc<Notified<Slot<T>>>);

pub(crate) fn handoff<T>() -> (Giver<T>, Taker<T>) {
    let slot = Arc::new(Notified::new(Slot { value: None, closed: false }));
    (Giver(slot.clone()), Taker(slot))
}

impl<T> Giver<T> {
    pub(crate) fn give(self, value: T) {
        self.0.with(|slot| slot.value = Some(value));
    }
}

impl<T> Drop for Giver<T> {
    fn drop(&mut self) {
        self.0.edit(|slot| slot.closed = true);
    }
}

impl<T> Future for Taker<T> {
    type Output = Option<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.0.poll(
            cx,
            |slot| if slot.closed { Poll::Ready(slot.value.take()) } else { Poll::Pending },
        )
    }
}
