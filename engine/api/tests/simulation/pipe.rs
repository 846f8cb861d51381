//! Standard streams that are narrow, late, and may break at any byte.

use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker, ready},
};

use mcp_engine::transport::{ByteSink, ByteSource, Streams};

use crate::luck::{Luck, Pace};

#[derive(Default)]
struct Pipe {
    bytes: VecDeque<u8>,
    capacity: usize,
    /// It is either empty or full, so only one end waits at a time.
    waiting: Option<Waker>,
    is_broken: bool,
}

struct End {
    pipe: Arc<Mutex<Pipe>>,
    luck: Luck,
    pace: Pace,
}

pub fn pair(luck: &Luck) -> (Streams, Streams) {
    let capacity = if luck.faults.slow_readers { 64 } else { 65536 };
    let [there, back] =
        [(); 2].map(|()| Arc::new(Mutex::new(Pipe { capacity, ..Pipe::default() })));
    let end = |pipe: &Arc<_>| {
        Box::new(End { pipe: Arc::clone(pipe), luck: luck.clone(), pace: Pace::new(luck) })
    };
    (Streams::new(end(&back), end(&there)), Streams::new(end(&there), end(&back)))
}

impl Pipe {
    fn wake(&mut self) {
        self.waiting.take().into_iter().for_each(Waker::wake);
    }

    fn wait<T>(&mut self, cx: &Context<'_>) -> Poll<T> {
        self.waiting = Some(cx.waker().clone());
        Poll::Pending
    }
}

impl ByteSource for End {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut pipe = self.pipe.lock().unwrap();
        if pipe.bytes.is_empty() && !pipe.is_broken {
            return pipe.wait(cx);
        }
        let room = ready!(self.pace.poll(cx)).min(buffer.len());
        pipe.wake();
        Poll::Ready(pipe.bytes.read(&mut buffer[..room]))
    }
}

impl ByteSink for End {
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut pipe = self.pipe.lock().unwrap();
        let mut length = bytes.len().min(pipe.capacity - pipe.bytes.len());
        if pipe.is_broken {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        } else if length == 0 {
            return pipe.wait(cx);
        } else if self.luck.faults.disconnects && self.luck.below(6000) < length as u64 {
            (pipe.is_broken, length) = (true, 1 + self.luck.below(length as u64) as usize);
        }
        self.luck.note(String::from_utf8_lossy(&bytes[..length]));
        pipe.bytes.extend(&bytes[..length]);
        pipe.wake();
        Poll::Ready(Ok(length))
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let mut pipe = self.pipe.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        pipe.is_broken = true;
        pipe.wake();
    }
}
