//! Gives a stream that can only block a thread of its own, so that the driver never waits for it.

use std::{
    io::{self, Cursor, Read, Write},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, SyncSender, TryRecvError},
    },
    task::{Context, Poll, Waker, ready},
    thread,
};

use mcp_engine::transport::{ByteSink, ByteSource};

const CHUNK: usize = 64 * 1024;

/// Reads `reader` on a new thread, which ends with the read after the source is dropped.
///
/// # Errors
/// If there is no thread to be had.
pub fn source(mut reader: impl Read + Send + 'static) -> io::Result<Box<dyn ByteSource>> {
    let chunks = Worker::spawn("mcp-read", move |report| {
        let mut buffer = vec![0; CHUNK];
        loop {
            let chunk = match reader.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|length| buffer[..length].to_vec()),
            };
            let more = chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
            if !report(chunk) || !more {
                return;
            }
        }
    })?;
    Ok(Box::new(Source { chunks, unread: Cursor::default() }))
}

/// Writes to `writer` on a new thread, which drops it once the sink is dropped.
///
/// # Errors
/// If there is no thread to be had.
pub fn sink(mut writer: impl Write + Send + 'static) -> io::Result<Box<dyn ByteSink>> {
    let (chunks, to_write) = mpsc::sync_channel::<io::Result<Vec<u8>>>(1);
    let written = Worker::spawn("mcp-write", move |report| {
        // Only `Ok` is ever sent.
        for chunk in to_write.into_iter().flatten() {
            report(writer.write_all(&chunk).and_then(|()| writer.flush()).map(|()| chunk));
        }
    })?;
    Ok(Box::new(Sink { chunks, written, busy: false }))
}

/// A thread that reports its outcomes one at a time.
pub(crate) struct Worker<T> {
    outcomes: Receiver<io::Result<T>>,
    waker: Arc<Mutex<Waker>>,
}

/// Wakes the driver after each report, and also if the thread panics.
struct Reporter<T> {
    outcomes: Option<SyncSender<io::Result<T>>>,
    waker: Arc<Mutex<Waker>>,
}

impl<T> Reporter<T> {
    fn report(&self, outcome: io::Result<T>) -> bool {
        let heard = self.outcomes.as_ref().is_some_and(|it| it.send(outcome).is_ok());
        self.wake();
        heard
    }

    fn wake(&self) {
        let waker = self.waker.lock().unwrap_or_else(PoisonError::into_inner).clone();
        waker.wake();
    }
}

impl<T> Drop for Reporter<T> {
    fn drop(&mut self) {
        self.outcomes = None;
        self.wake();
    }
}

impl<T: Send + 'static> Worker<T> {
    pub(crate) fn spawn(
        name: &str,
        work: impl FnOnce(&dyn Fn(io::Result<T>) -> bool) + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, outcomes) = mpsc::sync_channel(1);
        let waker = Arc::new(Mutex::new(Waker::noop().clone()));
        let reporter = Reporter { outcomes: Some(sender), waker: waker.clone() };
        thread::Builder::new().name(name.into()).spawn(move || work(&|it| reporter.report(it)))?;
        Ok(Self { outcomes, waker })
    }

    pub(crate) fn poll(&self, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        self.waker.lock().unwrap_or_else(PoisonError::into_inner).clone_from(cx.waker());
        match self.outcomes.try_recv() {
            Ok(outcome) => Poll::Ready(outcome),
            Err(TryRecvError::Empty) => Poll::Pending,
            Err(TryRecvError::Disconnected) => Poll::Ready(Err(stopped())),
        }
    }
}

fn stopped() -> io::Error {
    io::Error::other("the stream's thread has stopped")
}

struct Source {
    chunks: Worker<Vec<u8>>,
    unread: Cursor<Vec<u8>>,
}

impl ByteSource for Source {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            self.unread = Cursor::new(ready!(self.chunks.poll(cx))?);
        }
        Poll::Ready(self.unread.read(buffer))
    }
}

/// Its channels carry the same type as a source's, since each type costs 25 KiB of code.
struct Sink {
    chunks: SyncSender<io::Result<Vec<u8>>>,
    written: Worker<Vec<u8>>,
    busy: bool,
}

impl ByteSink for Sink {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_flush(cx))?;
        let chunk = &bytes[..bytes.len().min(2 * CHUNK)];
        self.chunks.send(Ok(chunk.to_vec())).map_err(|_| stopped())?;
        self.busy = true;
        Poll::Ready(Ok(chunk.len()))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.busy {
            return Poll::Ready(Ok(()));
        }
        let written = ready!(self.written.poll(cx));
        self.busy = false;
        Poll::Ready(written.map(drop))
    }
}
