//! Byte streams that carry one message per line, as stdio does.

use std::{
    fmt, io,
    task::{Context, Poll, ready},
};

use super::{Port, Pump};
use crate::{Limits, codec::LineDecoder};

/// The size of a read, and of the writes that small messages are merged into: a pipe's capacity.
const CHUNK: usize = 64 * 1024;

/// The reading half of a byte stream.
pub trait ByteSource: Send + 'static {
    /// Reads into `buffer`, and says how much. Zero is the end of the stream.
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>>;
}

/// The writing half of a byte stream. It is closed by being dropped.
pub trait ByteSink: Send + 'static {
    /// Writes the start of `bytes`, and says how much.
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>>;

    /// Ready once all that was written is on its way.
    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;
}

/// A transport over two byte streams, with one message per line.
pub struct Streams {
    pub(crate) source: Box<dyn ByteSource>,
    pub(crate) sink: Box<dyn ByteSink>,
}

impl Streams {
    /// Reads from `source` and writes to `sink`.
    pub fn new(source: Box<dyn ByteSource>, sink: Box<dyn ByteSink>) -> Self {
        Self { source, sink }
    }
}

impl fmt::Debug for Streams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streams").finish_non_exhaustive()
    }
}

pub(crate) struct BytePump {
    streams: Streams,
    chunk: Box<[u8]>,
    lines: LineDecoder,
    /// The decoder may still hold whole lines.
    backlog: bool,
    ended: bool,
    out: Vec<u8>,
    written: usize,
    flushed: bool,
}

impl BytePump {
    pub(crate) fn new(streams: Streams, limits: &Limits) -> Self {
        Self {
            streams,
            chunk: vec![0; CHUNK].into(),
            lines: LineDecoder::new(limits),
            backlog: false,
            ended: false,
            out: Vec::new(),
            written: 0,
            flushed: true,
        }
    }
}

impl Pump for BytePump {
    fn poll_input(&mut self, cx: &mut Context<'_>, to: &mut impl Port) -> Poll<io::Result<()>> {
        if !self.backlog {
            match ready!(self.streams.source.poll_read(cx, &mut self.chunk)) {
                Ok(0) => {
                    self.lines.finish();
                    self.ended = true;
                }
                Ok(length) => self.lines.feed(&self.chunk[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Poll::Ready(Err(error)),
            }
            self.backlog = true;
        }
        while self.backlog && to.wants_input() {
            match self.lines.next_frame() {
                Some(frame) if self.out.len() < CHUNK => {
                    to.receive_and_answer(frame, &mut self.out)
                }
                Some(frame) => to.receive(frame),
                None => self.backlog = false,
            }
            // What the machine has answered itself leaves it before the next request comes.
            while self.out.len() < CHUNK && to.transmit_line(&mut self.out) {}
        }
        if self.ended && !self.backlog {
            to.end_of_input();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_output(&mut self, cx: &mut Context<'_>, from: &mut impl Port) -> Poll<io::Result<()>> {
        loop {
            if self.written == self.out.len() {
                self.written = 0;
                self.out.clear();
                self.out.shrink_to(2 * CHUNK);
                while self.out.len() < CHUNK && from.transmit_line(&mut self.out) {}
            }
            if self.out.is_empty() {
                break;
            }
            self.flushed = false;
            match ready!(self.streams.sink.poll_write(cx, &self.out[self.written..])) {
                Ok(0) => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                Ok(length) => self.written += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Poll::Ready(Err(error)),
            }
        }
        if !self.flushed {
            ready!(self.streams.sink.poll_flush(cx))?;
            self.flushed = true;
        }
        Poll::Ready(Ok(()))
    }
}
