//! Ends a child's output once the child has exited and the pipe is empty. The pipe itself stays
//! open for as long as a descendant that has left the group holds it.

use std::{
    fs::File,
    io::{self, PipeReader, Read},
    os::fd::AsFd,
    process::ChildStdout,
    task::{Context, Poll},
};

use mcp_engine::{
    runtime::{BoxFuture, Cancellation},
    transport::ByteSource,
};
use rustix::event::{PollFd, PollFlags, poll};

/// For a thread that blocks.
pub(super) struct Blocking {
    pub(super) pipe: ChildStdout,
    /// It ends when the child exits.
    pub(super) exit: PipeReader,
}

impl Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut either =
            [PollFd::new(&self.pipe, PollFlags::IN), PollFd::new(&self.exit, PollFlags::IN)];
        poll(&mut either, None)?;
        if either[0].revents().is_empty() && is_empty(&self.pipe)? {
            return Ok(0);
        }
        self.pipe.read(buffer)
    }
}

/// For an adapter that polls.
pub(super) struct Polled {
    source: Box<dyn ByteSource>,
    /// The same pipe, since `source` may be pending only because its reactor is behind.
    pipe: File,
    /// `None` once the child has exited.
    exit: Option<BoxFuture<'static, ()>>,
}

impl Polled {
    pub(super) fn new(source: Box<dyn ByteSource>, pipe: File, exit: Cancellation) -> Self {
        Self { source, pipe, exit: Some(Box::pin(async move { exit.cancelled().await })) }
    }
}

impl ByteSource for Polled {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let read = self.source.poll_read(cx, buffer);
        if read.is_pending() {
            self.exit.take_if(|exit| exit.as_mut().poll(cx).is_ready());
            if self.exit.is_none() && is_empty(&self.pipe)? {
                return Poll::Ready(Ok(0));
            }
        }
        read
    }
}

fn is_empty(pipe: impl AsFd) -> io::Result<bool> {
    Ok(rustix::io::ioctl_fionread(pipe)? == 0)
}
