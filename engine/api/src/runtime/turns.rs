//! Shares an executor's thread fairly.

use std::task::{self, Poll};

/// Repeats `turn` until it gives an output or has nothing to do. It yields now and then, so that a
/// busy connection does not starve the executor's other tasks.
pub(crate) fn take_turns<T>(
    cx: &mut task::Context<'_>,
    mut turn: impl FnMut(&mut task::Context<'_>) -> Poll<Option<T>>,
) -> Poll<T> {
    const TURNS: usize = 16;
    for _ in 0..TURNS {
        if let Some(output) = task::ready!(turn(cx)) {
            return Poll::Ready(output);
        }
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}
