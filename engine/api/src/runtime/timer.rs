//! One timer that follows a machine's ever-changing deadline.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use super::{BoxFuture, Runtime};
use crate::Tick;

/// Spares runtimes a deadline of "never".
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Default)]
pub(crate) struct Timer(Option<(Tick, BoxFuture<'static, ()>)>);

impl Timer {
    /// Ready at `deadline`, or earlier. Deadlines mostly move away, and waking once for nothing
    /// is far cheaper than setting a timer for every call.
    pub(crate) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        runtime: &dyn Runtime,
        deadline: Option<Tick>,
    ) -> Poll<()> {
        let Some(deadline) = deadline else { return Poll::Pending };
        self.0.take_if(|(armed, _)| *armed > deadline);
        let (_, sleep) = self.0.get_or_insert_with(|| {
            (deadline, runtime.sleep(deadline.since(runtime.now().tick()).min(LONGEST)))
        });
        sleep.as_mut().poll(cx).map(|()| self.0 = None)
    }
}

/// Sleeps for `duration`, or for years if that is less.
#[cfg(any(feature = "http", feature = "tasks"))]
pub(crate) fn sleep(runtime: &dyn Runtime, duration: Duration) -> BoxFuture<'static, ()> {
    runtime.sleep(duration.min(LONGEST * 1000))
}

/// The output of `work`, unless that takes longer than `limit`. Work that is ready sets no timer.
#[cfg(any(feature = "http", feature = "tasks"))]
pub(crate) async fn within<T>(
    runtime: &dyn Runtime,
    limit: Duration,
    mut work: impl Future<Output = T> + Unpin,
) -> Option<T> {
    let mut timeout = None;
    std::future::poll_fn(|cx| match std::pin::Pin::new(&mut work).poll(cx) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => {
            timeout.get_or_insert_with(|| sleep(runtime, limit)).as_mut().poll(cx).map(|()| None)
        }
    })
    .await
}
