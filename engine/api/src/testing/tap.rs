//! Shows a side's streams to its [`Invariants`], in the order in which its machine sees them.

use std::{
    collections::VecDeque,
    io::{self, Read},
    task::{Context, Poll, ready},
};

use super::Invariants;
use crate::{
    Limits,
    codec::LineDecoder,
    transport::{ByteSink, ByteSource, Streams},
};

pub(super) fn tap(streams: Streams, invariants: &Invariants, limits: &Limits) -> Streams {
    let (Streams { source, sink }, lines) = (streams, LineDecoder::new(limits));
    Streams::new(
        Box::new(Input { source, invariants: invariants.clone(), held: VecDeque::new(), lines }),
        Box::new(Output { sink, invariants: invariants.clone(), seen: 0, line: Vec::new() }),
    )
}

/// Gives one line at a time, since a reader may take up only the first of several.
struct Input {
    source: Box<dyn ByteSource>,
    invariants: Invariants,
    held: VecDeque<u8>,
    lines: LineDecoder,
}

impl ByteSource for Input {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        if self.held.is_empty() {
            let length = ready!(self.source.poll_read(cx, buffer))?;
            self.held.extend(&buffer[..length]);
        }
        let line = self.held.iter().position(|byte| *byte == b'\n').map_or(usize::MAX, |at| at + 1);
        let room = line.min(buffer.len());
        let length = self.held.read(&mut buffer[..room])?;
        match length {
            0 => self.lines.finish(),
            _ => self.lines.feed(&buffer[..length]),
        }
        while let Some(frame) = self.lines.next_frame() {
            self.invariants.received(frame);
        }
        Poll::Ready(Ok(length))
    }
}

/// Counts a line as sent when it is first offered, since it cannot be taken back after that.
struct Output {
    sink: Box<dyn ByteSink>,
    invariants: Invariants,
    /// How much has been offered, and not yet written.
    seen: usize,
    line: Vec<u8>,
}

impl ByteSink for Output {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let new = bytes.get(self.seen..).unwrap_or_default();
        self.seen += new.len();
        for piece in new.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.invariants.sent(&std::mem::take(&mut self.line));
            }
        }
        self.sink.poll_write(cx, bytes).map_ok(|length| {
            self.seen -= length;
            length
        })
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.sink.poll_flush(cx)
    }
}
