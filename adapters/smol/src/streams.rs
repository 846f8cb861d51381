//! smol's byte streams as the engine's.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use mcp_engine::transport::{ByteSink, ByteSource};
use smol::{
    Async,
    io::{AsyncRead, AsyncWrite},
};

pub(crate) struct Stream<T>(pub(crate) Pin<Box<T>>);

/// A pipe or socket of our own. Once a read has emptied it, the next waits for the reactor, which
/// spares a system call that would only say so.
#[cfg_attr(not(unix), allow(dead_code, reason = "only HTTP needs it there"))]
pub(crate) struct Watched<T> {
    pub(crate) stream: Async<T>,
    is_drained: bool,
}

pub(crate) fn source(reader: impl AsyncRead + Send + 'static) -> Box<dyn ByteSource> {
    Box::new(Stream(Box::pin(reader)))
}

pub(crate) fn sink(writer: impl AsyncWrite + Send + 'static) -> Box<dyn ByteSink> {
    Box::new(Stream(Box::pin(writer)))
}

#[cfg(unix)]
pub(crate) fn pipe_source(pipe: std::fs::File) -> io::Result<Box<dyn ByteSource>> {
    Ok(Box::new(Watched::new(Async::new(pipe)?)))
}

#[cfg(unix)]
pub(crate) fn pipe_sink(pipe: std::fs::File) -> io::Result<Box<dyn ByteSink>> {
    Ok(Box::new(Watched::new(Async::new(pipe)?)))
}

impl<T: AsyncRead + Send + 'static> ByteSource for Stream<T> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_read(cx, buffer)
    }
}

impl<T: AsyncWrite + Send + 'static> ByteSink for Stream<T> {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_write(cx, bytes)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(cx)
    }
}

impl<T> Watched<T> {
    #[cfg_attr(not(unix), allow(dead_code, reason = "only HTTP needs it there"))]
    pub(crate) fn new(stream: Async<T>) -> Self {
        Self { stream, is_drained: false }
    }
}

impl<T: Send + 'static> ByteSource for Watched<T>
where
    Async<T>: AsyncRead,
{
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        if self.is_drained {
            ready!(self.stream.poll_readable(cx))?;
        }
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        self.is_drained = !matches!(read, Poll::Ready(Ok(length)) if length == buffer.len());
        read
    }
}

impl<T: Send + 'static> ByteSink for Watched<T>
where
    Async<T>: AsyncWrite,
{
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }
}
