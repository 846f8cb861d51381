//! The engine's byte streams as hyper's.

use std::{
    cell::RefCell,
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use hyper::rt::{Read, ReadBufCursor, Write};
use mcp_engine::transport::{ByteSink, ByteSource};

use crate::alarm::{Alarm, Deadline};

thread_local! {
    /// hyper's own buffer is uninitialized, so only unsafe code could read straight into it.
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; 64 * 1024].into());
}

/// A stream whose writes fail once the peer has read nothing for too long.
pub(crate) struct Socket<T> {
    stream: T,
    alarm: Alarm,
    patience: Duration,
    stalled: Option<Deadline>,
}

impl<T> Socket<T> {
    pub(crate) fn new(stream: T, alarm: Alarm, patience: Duration) -> Self {
        Self { stream, alarm, patience, stalled: None }
    }

    #[cfg(feature = "client")]
    pub(crate) fn into_inner(self) -> T {
        self.stream
    }
}

#[cfg(feature = "server")]
impl<T: ByteSource> Socket<T> {
    /// Throws input away until the peer hangs up. It yields after each read, since that may be never.
    pub(crate) fn poll_discard(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match ready!(SCRATCH.with_borrow_mut(|scratch| self.stream.poll_read(cx, scratch))) {
            Ok(0) | Err(_) => Poll::Ready(()),
            Ok(_) => {
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }
}

impl<T: ByteSource + Unpin> Read for Socket<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        SCRATCH.with_borrow_mut(|scratch| {
            let room = buffer.remaining().min(scratch.len());
            let length = ready!(self.stream.poll_read(cx, &mut scratch[..room]))?;
            buffer.put_slice(&scratch[..length]);
            Poll::Ready(Ok(()))
        })
    }
}

impl<T: ByteSink + Unpin> Write for Socket<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, alarm, patience, stalled } = &mut *self;
        if let Poll::Ready(written) = stream.poll_write(cx, bytes) {
            *stalled = None;
            return Poll::Ready(written);
        }
        let deadline = stalled.get_or_insert_with(|| alarm.after(*patience));
        Pin::new(deadline).poll(cx).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.poll_flush(cx)
    }

    /// The stream closes when it is dropped.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
