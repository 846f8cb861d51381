//! smol's byte streams as the engine's.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use mcp_engine::transport::{ByteSink, ByteSource};
use smol::io::{AsyncRead, AsyncWrite};

pub(crate) struct Stream<T>(pub(crate) Pin<Box<T>>);

pub(crate) fn source(reader: impl AsyncRead + Send + 'static) -> Box<dyn ByteSource> {
    Box::new(Stream(Box::pin(reader)))
}

pub(crate) fn sink(writer: impl AsyncWrite + Send + 'static) -> Box<dyn ByteSink> {
    Box::new(Stream(Box::pin(writer)))
}

#[cfg(unix)]
pub(crate) fn pipe_source(pipe: std::fs::File) -> io::Result<Box<dyn ByteSource>> {
    smol::Async::new(pipe).map(source)
}

#[cfg(unix)]
pub(crate) fn pipe_sink(pipe: std::fs::File) -> io::Result<Box<dyn ByteSink>> {
    smol::Async::new(pipe).map(sink)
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
