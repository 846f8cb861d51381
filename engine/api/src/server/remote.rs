//! An async handler that is polled away from its driver: on a task of its own, or by a local host.

use std::{
    pin::Pin,
    task::{self, Poll},
};

use futures_channel::oneshot;

use super::{Context, error::discard, handler::Outcome};
use crate::runtime::Cancelled;

/// The driver's end, which gives the handler's outcome. Dropping it drops the handler.
pub(super) struct RemoteOutcome(oneshot::Receiver<Outcome>);

/// The end that polls the handler.
pub(super) struct Remote {
    pub(super) cx: Context,
    outcome: oneshot::Sender<Outcome>,
}

pub(super) fn remote(cx: &Context) -> (Remote, RemoteOutcome) {
    let (sender, receiver) = oneshot::channel();
    (Remote { cx: cx.clone(), outcome: sender }, RemoteOutcome(receiver))
}

impl Remote {
    /// Polls `handler` until it ends, or one last time once the driver has let it go.
    pub(super) async fn run<F: Future<Output = Outcome>>(mut self, handler: F) {
        let mut handler = Box::pin(handler);
        let outcome = std::future::poll_fn(|task| {
            let is_last = self.outcome.poll_canceled(task).is_ready();
            match self.cx.poll_handler(handler.as_mut(), task) {
                Poll::Pending if is_last => Poll::Ready(Err(Cancelled.into())),
                polled => polled,
            }
        })
        .await;
        discard(handler);
        if let Ok(reply) = &outcome {
            self.cx.charge(reply);
        }
        discard(self.outcome.send(outcome));
    }
}

impl Future for RemoteOutcome {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Outcome> {
        let gone = |_| Err("the handler's runtime or local host has been dropped".into());
        Pin::new(&mut self.0).poll(task).map(|outcome| outcome.unwrap_or_else(gone))
    }
}
