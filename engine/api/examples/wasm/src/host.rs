//! The host's functions as a runtime and a pair of streams. The host gives the module a turn
//! whenever a stream is ready, so the streams keep no waker.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use mcp_engine::{
    Now, Tick,
    runtime::{BoxFuture, Runtime},
    transport::{ByteSink, ByteSource},
};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    safe fn monotonic_ms() -> f64;
    safe fn unix_ms() -> f64;
    /// Asks for a turn, this long from now at the latest.
    safe fn turn_within(ms: f64);
    fn fill_random(bytes: *mut u8, length: usize);
    /// How many bytes it read, or -1 if there are none yet.
    fn read(buffer: *mut u8, room: usize) -> isize;
    /// Takes all the bytes, or else none.
    fn write(bytes: *const u8, length: usize) -> bool;
}

thread_local! {
    static TASKS: RefCell<Vec<BoxFuture<'static, ()>>> = RefCell::default();
    static TIMERS: RefCell<BTreeMap<(Tick, u64), Waker>> = RefCell::default();
    static LAST_TIMER: Cell<u64> = const { Cell::new(0) };
}

pub(crate) struct Host;

/// Rings the timers that are due, and polls the spawned tasks and then `main`.
pub(crate) fn turn<F: Future + Unpin>(main: &mut F) -> Poll<F::Output> {
    let (now, waker) = (Host.now().tick(), Arc::new(Host).into());
    let cx = &mut Context::from_waker(&waker);
    let due = TIMERS
        .with_borrow_mut(|all| Vec::from_iter(all.extract_if(..=(now, u64::MAX), |_, _| true)));
    due.into_iter().for_each(|(_, waker)| waker.wake());

    let mut tasks = TASKS.take();
    tasks.retain_mut(|task| task.as_mut().poll(cx).is_pending());
    TASKS.with_borrow_mut(|spawned| spawned.append(&mut tasks));
    let polled = Pin::new(main).poll(cx);

    if let Some((next, _)) = TIMERS.with_borrow(|all| all.keys().next().copied()) {
        turn_within(next.since(now).as_secs_f64() * 1e3);
    }
    polled
}

fn millis(ms: f64) -> Duration {
    Duration::from_secs_f64(ms / 1e3)
}

impl Wake for Host {
    fn wake(self: Arc<Self>) {
        turn_within(0.0);
    }
}

impl Runtime for Host {
    fn now(&self) -> Now {
        Now::new(Tick::new(millis(monotonic_ms())), millis(unix_ms()))
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        LAST_TIMER.set(LAST_TIMER.get() + 1);
        Box::pin(Timer((self.now().tick() + duration, LAST_TIMER.get())))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        TASKS.with_borrow_mut(|tasks| tasks.push(future));
        turn_within(0.0);
    }

    /// With no thread, synchronous handlers run in place.
    fn spawn_blocking(&self, _: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        // SAFETY: the host writes only inside the slice.
        unsafe { fill_random(bytes.as_mut_ptr(), bytes.len()) }
    }
}

/// Holds its key among the timers.
struct Timer((Tick, u64));

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.0.0 <= Host.now().tick() {
            return Poll::Ready(());
        }
        TIMERS.with_borrow_mut(|all| all.insert(self.0, cx.waker().clone()));
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        TIMERS.with_borrow_mut(|all| all.remove(&self.0));
    }
}

impl ByteSource for Host {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        // SAFETY: the host writes only inside the slice.
        let length = unsafe { read(buffer.as_mut_ptr(), buffer.len()) };
        length.try_into().map_or(Poll::Pending, |length| Poll::Ready(Ok(length)))
    }
}

impl ByteSink for Host {
    fn poll_write(&mut self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        // SAFETY: the host reads only inside the slice, and keeps a copy.
        let is_taken = unsafe { write(bytes.as_ptr(), bytes.len()) };
        if is_taken { Poll::Ready(Ok(bytes.len())) } else { Poll::Pending }
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
