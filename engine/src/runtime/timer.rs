//! One timer that follows a machine's ever-changing deadline.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use super::{BoxFuture, Runtime};
use crate::Tick;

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
        /// Spares runtimes a deadline of "never".
        const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
        let Some(deadline) = deadline else { return Poll::Pending };
        self.0.take_if(|(armed, _)| *armed > deadline);
        let (_, sleep) = self.0.get_or_insert_with(|| {
            (deadline, runtime.sleep(deadline.since(runtime.now().tick()).min(LONGEST)))
        });
        sleep.as_mut().poll(cx).map(|()| self.0 = None)
    }
}
