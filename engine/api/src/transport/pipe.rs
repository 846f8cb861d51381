//! A pair of byte streams in memory.

use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use super::{ByteSink, ByteSource, Streams};
use crate::runtime::lock;

const CAPACITY: usize = 256 * 1024;

#[derive(Default)]
struct Pipe {
    bytes: VecDeque<u8>,
    /// It is either empty or full, so only one end waits at a time.
    waiting: Option<Waker>,
    broken: bool,
}

struct End(Arc<Mutex<Pipe>>);

impl Streams {
    /// Two that are joined in memory: each reads what the other writes.
    pub fn pair() -> (Self, Self) {
        let (there, back) = (Arc::default(), Arc::default());
        let end = |pipe: &Arc<Mutex<Pipe>>| Box::new(End(pipe.clone()));
        (Self::new(end(&back), end(&there)), Self::new(end(&there), end(&back)))
    }
}

impl End {
    fn poll<T>(&self, cx: &Context<'_>, work: impl FnOnce(&mut Pipe) -> Option<T>) -> Poll<T> {
        let mut pipe = lock(&self.0);
        let Some(output) = work(&mut pipe) else {
            pipe.waiting = Some(cx.waker().clone());
            return Poll::Pending;
        };
        let other = pipe.waiting.take();
        drop(pipe);
        other.into_iter().for_each(Waker::wake);
        Poll::Ready(output)
    }
}

impl ByteSource for End {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |pipe| {
            (pipe.broken || !pipe.bytes.is_empty()).then(|| pipe.bytes.read(buffer))
        })
    }
}

impl ByteSink for End {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |pipe| match bytes.len().min(CAPACITY - pipe.bytes.len()) {
            _ if pipe.broken => Some(Err(io::ErrorKind::BrokenPipe.into())),
            0 => None,
            length => {
                pipe.bytes.extend(&bytes[..length]);
                Some(Ok(length))
            }
        })
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Drop for End {
    fn drop(&mut self) {
        _ = self.poll(&Context::from_waker(Waker::noop()), |pipe| {
            pipe.broken = true;
            Some(())
        });
    }
}
