//! Sockets and pipes that a reactor watches, for whichever thread polls them.

use std::{
    io::{self, Read, Write},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
};

use mcp_engine::transport::{ByteSink, ByteSource};
use mio::{Interest, Registry, Token, event::Source};

use crate::reactor::{Reactor, Wakers, lock, pending_if_blocked};

/// Adds sockets to a reactor, even while it runs.
pub(crate) struct Watcher {
    registry: Registry,
    wakers: Wakers,
    minted: AtomicUsize,
}

pub(crate) struct Socket<T> {
    pub(crate) socket: T,
    token: Token,
    wakers: Wakers,
}

impl Watcher {
    pub(crate) fn of(reactor: &Reactor) -> io::Result<Self> {
        let (registry, wakers) = (reactor.registry().try_clone()?, Arc::clone(&reactor.wakers));
        Ok(Self { registry, wakers, minted: AtomicUsize::new(1) })
    }

    pub(crate) fn watch<T: Source>(
        &self,
        mut socket: T,
        interest: Interest,
    ) -> io::Result<Socket<T>> {
        let token = Token(self.minted.fetch_add(1, Ordering::Relaxed));
        self.registry.register(&mut socket, token, interest)?;
        Ok(Socket { socket, token, wakers: self.wakers.clone() })
    }
}

impl<T> Socket<T> {
    /// For an accept, which costs much even when it fails. Once one has, the next waits for an event.
    #[cfg(feature = "http")]
    pub(crate) fn is_waiting(&self, cx: &Context<'_>) -> bool {
        lock(&self.wakers).get(&self.token).is_some_and(|waker| waker.will_wake(cx.waker()))
    }

    /// `work` runs under the lock, so no event can slip in before the waker is stored.
    pub(crate) fn poll<R>(
        &mut self,
        cx: &Context<'_>,
        work: impl FnOnce(&mut T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let mut wakers = lock(&self.wakers);
        let outcome = pending_if_blocked(work(&mut self.socket));
        let replaced = outcome.is_pending().then(|| wakers.insert(self.token, cx.waker().clone()));
        // A waker may own a socket, so it is dropped only once the lock is released.
        drop((wakers, replaced));
        outcome
    }
}

impl<T> Drop for Socket<T> {
    fn drop(&mut self) {
        let waker = lock(&self.wakers).remove(&self.token);
        drop(waker);
    }
}

impl<T: Read + Send + 'static> ByteSource for Socket<T> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |it| it.read(buffer))
    }
}

impl<T: Write + Send + 'static> ByteSink for Socket<T> {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |it| it.write(bytes))
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
