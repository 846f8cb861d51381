//! Lets one thread sleep until one of its streams is ready or its future is woken, so that a
//! message need not pass between threads.

use std::{
    collections::HashMap,
    io,
    pin::pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU8, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use mio::{Events, Token};

/// An event that is reason to poll the reactor's one future. Other tokens name a waker.
pub(crate) const ANY: Token = Token(0);

const RUNNING: u8 = 0;
const WOKEN: u8 = 1;
const ASLEEP: u8 = 2;

pub(crate) struct Reactor {
    poll: mio::Poll,
    pub(crate) wakers: Wakers,
}

/// The waker of whatever waits for each socket.
pub(crate) type Wakers = Arc<Mutex<HashMap<Token, Waker>>>;

struct Alarm {
    state: AtomicU8,
    bell: mio::Waker,
}

impl Reactor {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { poll: mio::Poll::new()?, wakers: Wakers::default() })
    }

    pub(crate) fn registry(&self) -> &mio::Registry {
        self.poll.registry()
    }

    pub(crate) fn block_on<T>(mut self, future: impl Future<Output = T>) -> io::Result<T> {
        let bell = mio::Waker::new(self.registry(), ANY)?;
        let alarm = Arc::new(Alarm { state: AtomicU8::new(RUNNING), bell });
        let waker = Waker::from(alarm.clone());
        let (mut future, mut events) = (pin!(future), Events::with_capacity(256));
        loop {
            alarm.state.store(RUNNING, Ordering::SeqCst);
            let poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
            if let Poll::Ready(output) = mcp_engine::runtime::System::new().enter(poll) {
                return Ok(output);
            }
            let is_woken = alarm.state.swap(ASLEEP, Ordering::SeqCst) == WOKEN;
            if is_woken && lock(&self.wakers).is_empty() {
                continue;
            }
            match self.poll.poll(&mut events, is_woken.then_some(Duration::ZERO)) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => alarm.state.store(RUNNING, Ordering::SeqCst),
            }
            for event in &events {
                let waker = lock(&self.wakers).remove(&event.token());
                waker.into_iter().for_each(Waker::wake);
            }
        }
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::SeqCst) == ASLEEP {
            _ = self.bell.wake();
        }
    }
}

pub(crate) fn lock(wakers: &Wakers) -> MutexGuard<'_, HashMap<Token, Waker>> {
    wakers.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(any(unix, feature = "http", feature = "http-client"))]
pub(crate) fn pending_if_blocked<T>(outcome: io::Result<T>) -> Poll<io::Result<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Poll::Pending,
        outcome => Poll::Ready(outcome),
    }
}
