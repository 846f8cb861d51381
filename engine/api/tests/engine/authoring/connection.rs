//! A server's futures, polled by the test's own thread, over a stream and a clock that it controls.

use std::{
    collections::VecDeque,
    fmt::Display,
    future::poll_fn,
    io,
    pin::Pin,
    task::{self, Poll, Wake, Waker},
};

use mcp_engine::{
    Now,
    runtime::{Runtime, System},
    transport::{ByteSink, ByteSource, Streams},
};

use super::*;

/// Turns a deadlock into a failure. No passing test waits for it.
pub const STUCK: Duration = Duration::from_secs(60);

struct Alarm(mpsc::Sender<()>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.send(()).ok();
    }
}

/// A future that is polled only when it has been woken, so a lost wake-up shows.
pub struct Task<T> {
    future: Deferred<T>,
    output: Option<T>,
    waker: Waker,
    woken: mpsc::Receiver<()>,
}

impl<T> Task<T> {
    pub fn start(future: Deferred<T>) -> Self {
        let (alarm, woken) = mpsc::channel();
        let mut task = Self { future, output: None, waker: Arc::new(Alarm(alarm)).into(), woken };
        task.waker.wake_by_ref();
        task.settle();
        task
    }

    /// Runs until it has to wait, and says whether it has ended.
    pub fn settle(&mut self) -> bool {
        while self.output.is_none() && self.woken.try_recv().is_ok() {
            let poll = Pin::new(&mut self.future).poll(&mut task::Context::from_waker(&self.waker));
            if let Poll::Ready(output) = poll {
                self.output = Some(output);
            }
        }
        self.output.is_some()
    }

    /// Waits for another thread to wake it.
    fn park(&mut self) {
        self.woken.recv_timeout(STUCK).expect("a wake-up");
        self.waker.wake_by_ref();
    }

    pub fn join(mut self) -> T {
        while !self.settle() {
            self.park();
        }
        self.output.unwrap()
    }
}

#[derive(Default)]
pub struct World {
    pub now: Now,
    pub input: VecDeque<u8>,
    pub ended: bool,
    pub read_error: Option<io::ErrorKind>,
    pub output: Vec<u8>,
    pub writes: usize,
    /// The most that one write takes. With zero, the peer is not reading.
    pub room: Option<usize>,
    pub write_error: Option<io::ErrorKind>,
    waiting: Vec<Waker>,
}

#[derive(Clone, Default)]
pub struct Outside(Arc<Mutex<World>>);

impl Outside {
    fn poll<T>(&self, cx: &task::Context<'_>, f: impl FnOnce(&mut World) -> Option<T>) -> Poll<T> {
        let mut world = self.0.lock().unwrap();
        f(&mut world).map_or_else(
            || {
                world.waiting.push(cx.waker().clone());
                Poll::Pending
            },
            Poll::Ready,
        )
    }
}

impl ByteSource for Outside {
    fn poll_read(&mut self, cx: &mut task::Context<'_>, to: &mut [u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |world| match world.read_error.take() {
            Some(kind) => Some(Err(kind.into())),
            None => (world.ended || !world.input.is_empty())
                .then(|| io::Read::read(&mut world.input, to)),
        })
    }
}

impl ByteSink for Outside {
    fn poll_write(&mut self, cx: &mut task::Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(cx, |world| {
            if let Some(kind) = world.write_error.take() {
                return Some(Err(kind.into()));
            }
            let length = bytes.len().min(world.room.unwrap_or(usize::MAX));
            world.output.extend(&bytes[..length]);
            world.writes += 1;
            (length > 0).then_some(Ok(length))
        })
    }

    fn poll_flush(&mut self, _: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Runtime for Outside {
    fn now(&self) -> Now {
        self.0.lock().unwrap().now
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let (this, due) = (self.clone(), self.now().tick() + duration);
        Box::pin(poll_fn(move |cx| this.poll(cx, |world| (world.now.tick() >= due).then_some(()))))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        System::new().spawn(future);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        System::new().spawn_blocking(work)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        bytes.fill(0);
    }
}

/// The client's end of a byte stream that a server listens on.
pub struct Connection {
    outside: Outside,
    pub task: Task<Result<(), ServeError>>,
}

impl Connection {
    pub fn to(server: &Server) -> Self {
        let outside = Outside::default();
        let streams = Streams::new(Box::new(outside.clone()), Box::new(outside.clone()));
        Self { task: Task::start(server.with_runtime(outside.clone()).listen(streams)), outside }
    }

    /// Looks at or changes the world, and lets the server react.
    pub fn with<T>(&mut self, change: impl FnOnce(&mut World) -> T) -> T {
        let mut world = self.outside.0.lock().unwrap();
        let (output, waiting) = (change(&mut world), std::mem::take(&mut world.waiting));
        drop(world);
        waiting.into_iter().for_each(Waker::wake);
        self.task.settle();
        output
    }

    pub fn send(&mut self, message: impl Display) {
        self.with(|world| world.input.extend(format!("{message}\n").bytes()));
    }

    pub fn advance(&mut self, duration: Duration) {
        self.with(|world| world.now = world.now + duration);
    }

    /// What has been written so far.
    pub fn output(&mut self) -> Vec<Value> {
        self.task.settle();
        let bytes = std::mem::take(&mut self.outside.0.lock().unwrap().output);
        str::from_utf8(&bytes)
            .unwrap()
            .lines()
            .map(|it| serde_json::from_str(it).unwrap())
            .collect()
    }

    /// Waits until other threads have caused `count` messages.
    pub fn receive(&mut self, count: usize) -> Vec<Value> {
        let mut messages = self.output();
        while messages.len() < count {
            self.task.park();
            messages.extend(self.output());
        }
        messages
    }
}
