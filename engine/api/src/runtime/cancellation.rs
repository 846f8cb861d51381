//! A signal that is given once and seen by many.

use std::{
    collections::BTreeMap,
    pin::{Pin, pin},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Waker},
};

use super::{Deferred, lock};

/// Tells work to stop. Clones share one signal, which cannot be taken back.
///
/// ```
/// let cancellation = mcp_engine::runtime::Cancellation::new();
/// let seen = cancellation.cancelled();
/// cancellation.cancel();
/// seen.wait();
/// assert!(cancellation.check().is_err());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<Signal>);

#[derive(Debug, Default)]
struct Signal {
    given: AtomicBool,
    listeners: Mutex<Listeners>,
}

#[derive(Debug, Default)]
struct Listeners {
    minted: u64,
    /// A call's signal mostly has one listener, and a map would allocate room for eleven.
    first: Option<(u64, Waker)>,
    others: BTreeMap<u64, Waker>,
}

impl Listeners {
    fn add(&mut self, waker: Waker) -> u64 {
        self.minted += 1;
        match self.first {
            None => self.first = Some((self.minted, waker)),
            Some(_) => drop(self.others.insert(self.minted, waker)),
        }
        self.minted
    }

    fn remove(&mut self, key: u64) {
        if self.first.take_if(|(first, _)| *first == key).is_none() {
            self.others.remove(&key);
        }
    }

    fn take_all(&mut self) -> impl Iterator<Item = Waker> + use<> {
        let others = std::mem::take(&mut self.others);
        self.first.take().into_iter().chain(others).map(|(_, waker)| waker)
    }
}

/// The work was cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cancelled;

/// The source of a [`Cancelled`], which is all that a transparent wrapper shows of it.
#[derive(Debug, thiserror::Error)]
#[error("the result is no longer wanted")]
pub(crate) struct Unwanted;

impl std::fmt::Display for Cancelled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("cancelled")
    }
}

impl std::error::Error for Cancelled {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&Unwanted)
    }
}

impl Cancellation {
    /// A signal that has not been given.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the signal.
    pub fn cancel(&self) {
        self.0.given.store(true, Ordering::SeqCst);
        let wakers = lock(&self.0.listeners).take_all();
        wakers.for_each(Waker::wake);
    }

    /// Whether the signal has been given.
    pub fn is_cancelled(&self) -> bool {
        self.0.given.load(Ordering::SeqCst)
    }

    /// [`is_cancelled`](Self::is_cancelled) in the form that `?` takes.
    ///
    /// # Errors
    /// If the signal has been given.
    pub fn check(&self) -> Result<(), Cancelled> {
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// Ends when the signal is given.
    pub fn cancelled(&self) -> Deferred<()> {
        Deferred::new(self.listener())
    }

    #[cfg(feature = "arbitrary")]
    pub(crate) fn has_listeners(&self) -> bool {
        let listeners = lock(&self.0.listeners);
        listeners.first.is_some() || !listeners.others.is_empty()
    }

    pub(crate) fn listener(&self) -> Listener {
        Listener { cancellation: self.clone(), registered: None }
    }

    /// Runs `work` to its end, or drops it at the signal.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Cancelled> {
        let (mut listener, mut work) = (self.listener(), pin!(work));
        std::future::poll_fn(|cx| match Pin::new(&mut listener).poll(cx) {
            Poll::Ready(()) => Poll::Ready(Err(Cancelled)),
            Poll::Pending => work.as_mut().poll(cx).map(Ok),
        })
        .await
    }
}

/// Gives its signal when dropped.
#[cfg(feature = "gateway")]
#[derive(Debug, Default)]
pub(crate) struct CancelOnDrop(pub(crate) Cancellation);

#[cfg(feature = "gateway")]
impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Waits for the signal, and leaves nothing behind when dropped.
#[derive(Debug)]
pub(crate) struct Listener {
    cancellation: Cancellation,
    registered: Option<(u64, Waker)>,
}

impl Future for Listener {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { cancellation, registered } = &mut *self;
        if !registered.as_ref().is_some_and(|(_, waker)| waker.will_wake(cx.waker())) {
            let mut listeners = lock(&cancellation.0.listeners);
            if let Some((key, _)) = registered {
                listeners.remove(*key);
            }
            *registered = Some((listeners.add(cx.waker().clone()), cx.waker().clone()));
        }
        if cancellation.is_cancelled() { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((key, _)) = &self.registered {
            lock(&self.cancellation.0.listeners).remove(*key);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::atomic::AtomicUsize, task::Wake};

    use super::*;

    #[derive(Default)]
    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::SeqCst);
        }
    }

    fn wait(listener: &mut Listener) -> Arc<Wakes> {
        let wakes = Arc::<Wakes>::default();
        let waker = Waker::from(wakes.clone());
        assert!(Pin::new(listener).poll(&mut Context::from_waker(&waker)).is_pending());
        wakes
    }

    #[test]
    fn only_the_latest_waker_of_each_remaining_listener_is_woken() {
        let signal = Cancellation::new();
        let [mut leaves, mut moves, mut stays, mut joins] = [(); 4].map(|()| signal.listener());
        let (left, before_moving, stayed) = (wait(&mut leaves), wait(&mut moves), wait(&mut stays));
        drop(leaves);
        let (moved, joined) = (wait(&mut moves), wait(&mut joins));
        signal.cancel();
        let counts =
            [left, before_moving, stayed, moved, joined].map(|it| it.0.load(Ordering::SeqCst));
        assert_eq!(counts, [0, 0, 1, 1, 1]);
    }
}
