//! Lets a synchronous handler wait under the fake clock. It gets a thread that runs only while its
//! future is polled, so nothing runs at the same time and every run is the same.

#![expect(clippy::disallowed_types, reason = "the thread is only a second stack")]

use std::{
    cell::{Cell, RefCell},
    pin::Pin,
    sync::mpsc::{Receiver, Sender, channel},
    task::{Context, Poll, Waker},
    thread,
};

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static TURN: RefCell<Option<Turn>> = const { RefCell::new(None) };
}

/// The job's end. Dropping it ends its last turn.
struct Turn {
    waker: Waker,
    resumed: Receiver<Waker>,
    paused: Sender<()>,
}

/// The poller's end. Dropping it lets the job run on freely.
pub(super) struct Lockstep {
    resume: Sender<Waker>,
    paused: Receiver<()>,
}

/// The jobs that `work` starts take turns with it.
pub(crate) fn with_lockstep<T>(work: impl FnOnce() -> T) -> T {
    super::deferred::with(&IS_ON, true, work)
}

impl Lockstep {
    /// Runs `job` until it waits or ends. Outside [`with_lockstep`] it runs in place.
    pub(super) fn start(job: Box<dyn FnOnce() + Send>, waker: &Waker) -> Option<Self> {
        if !IS_ON.get() {
            job();
            return None;
        }
        let ((resume, resumed), (pause, paused)) = (channel(), channel());
        let turn = Turn { waker: waker.clone(), resumed, paused: pause };
        let run = move || {
            TURN.set(Some(turn));
            job();
            TURN.set(None);
        };
        // The fuzzer knows the panics of its conversation by the name of their thread.
        let name = thread::current().name().unwrap_or("mcp-lockstep").to_owned();
        thread::Builder::new().name(name).spawn(run).expect("a thread for a synchronous handler");
        paused.recv().is_ok().then_some(Self { resume, paused })
    }

    /// Runs the job until it waits again or ends.
    pub(super) fn resume(&self, waker: &Waker) {
        _ = self.resume.send(waker.clone());
        _ = self.paused.recv();
    }
}

/// The future's output, if this thread takes turns and keeps getting them.
pub(super) fn wait_in_turns<F: Future + Unpin>(future: &mut F) -> Option<F::Output> {
    let mut turn = TURN.take()?;
    loop {
        let poll = Pin::new(&mut *future).poll(&mut Context::from_waker(&turn.waker));
        if let Poll::Ready(output) = poll {
            TURN.set(Some(turn));
            return Some(output);
        }
        turn.paused.send(()).ok()?;
        turn.waker = turn.resumed.recv().ok()?;
    }
}
