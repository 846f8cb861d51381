//! The standard streams, on the reactor's own thread. They need no waker, and so take no lock.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::AsRawFd,
    task::{Context, Poll},
};

use mcp_engine::transport::{ByteSink, ByteSource};
use mio::{Interest, unix::SourceFd};

use crate::reactor::{ANY, Reactor, pending_if_blocked};

/// A non-blocking stream that a [`Reactor`] watches, and whose future that reactor runs.
struct Watched<T>(T);

impl Reactor {
    pub(crate) fn source(&self, pipe: File) -> io::Result<Box<dyn ByteSource>> {
        Ok(self.watch(pipe, Interest::READABLE)?)
    }

    pub(crate) fn sink(&self, pipe: File) -> io::Result<Box<dyn ByteSink>> {
        Ok(self.watch(pipe, Interest::WRITABLE)?)
    }

    fn watch<T: AsRawFd>(&self, stream: T, interest: Interest) -> io::Result<Box<Watched<T>>> {
        self.registry().register(&mut SourceFd(&stream.as_raw_fd()), ANY, interest)?;
        Ok(Box::new(Watched(stream)))
    }
}

impl<T: Read + Send + 'static> ByteSource for Watched<T> {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        pending_if_blocked(self.0.read(buffer))
    }
}

impl<T: Write + Send + 'static> ByteSink for Watched<T> {
    fn poll_write(&mut self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        pending_if_blocked(self.0.write(bytes))
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        pending_if_blocked(self.0.flush())
    }
}
