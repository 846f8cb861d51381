//! Runs a conversation on a thread of its own. Its panics are then known to be its own, and a handler that
//! never returns is a finding like any other.

#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "it watches in real time")]

use std::{
    panic,
    sync::{
        Arc, Mutex, Once,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use crate::{
    runtime::lock,
    testing::{Violation, ViolationKind::Panic},
};

const THREAD_PREFIX: &str = "mcp-fuzz-";

/// As much as a main thread usually has, since async and inline handlers run on this one.
const STACK_BYTES: usize = 8 << 20;

/// Patience is counted in these, so that a pause of the whole process uses up only one.
const NAP: Duration = Duration::from_millis(2);

/// The conversations that are running.
static PULSES: Mutex<Vec<Arc<Pulse>>> = Mutex::new(Vec::new());

/// How one conversation shows that it goes on.
pub(super) struct Pulse {
    thread_name: String,
    /// How long one step may keep the thread.
    patience: Duration,
    /// How long a call may wait for something that the engine knows nothing of.
    patience_with_waits: Duration,
    beats: AtomicU64,
    first_panic: Mutex<Option<Panicked>>,
}

#[derive(Clone)]
pub(super) struct Panicked {
    pub(super) place: String,
    message: String,
}

impl Pulse {
    pub(super) fn new(patience: Duration, patience_with_waits: Duration) -> Arc<Self> {
        static MINTED: AtomicU64 = AtomicU64::new(0);
        let thread_name = format!("{THREAD_PREFIX}{}", MINTED.fetch_add(1, Ordering::Relaxed));
        Arc::new(Self {
            thread_name,
            patience,
            patience_with_waits,
            beats: AtomicU64::new(0),
            first_panic: Mutex::default(),
        })
    }

    pub(super) fn beat(&self) {
        self.beats.fetch_add(1, Ordering::Relaxed);
    }

    /// Each item takes a moment of real time, and they end with the patience.
    pub(super) fn naps(self: &Arc<Self>) -> impl Iterator<Item = ()> + use<> {
        let this = self.clone();
        (0..naps_in(self.patience_with_waits)).map(move |_| {
            thread::sleep(NAP);
            this.beat();
        })
    }

    pub(super) fn first_panic(&self) -> Option<Panicked> {
        lock(&self.first_panic).clone()
    }

    /// The engine hides some panics from `on_error`, such as that of a filter or a `Drop`.
    pub(super) fn check_panics(&self) -> Result<(), Violation> {
        match self.first_panic() {
            Some(panicked) => {
                Err(Panic.because(format_args!("the server panicked: {}", panicked.message)))
            }
            None => Ok(()),
        }
    }

    /// The outcome of `work`, or `None` once that has had no beat for the patience. Its thread then runs on.
    pub(super) fn watch(
        self: &Arc<Self>,
        work: impl FnOnce() -> Result<(), Violation> + Send + 'static,
    ) -> Option<Result<(), Violation>> {
        silence_panics();
        lock(&PULSES).push(self.clone());
        let (sender, receiver) = mpsc::sync_channel(1);
        let run = move || {
            let outcome = crate::server::catch(work);
            _ = sender
                .send(outcome.unwrap_or_else(|cause| {
                    Err(Panic.because(format_args!("the server {cause}")))
                }));
        };
        let builder = thread::Builder::new().name(self.thread_name.clone()).stack_size(STACK_BYTES);
        builder.spawn(run).expect("a thread for a conversation");

        let (mut beats, mut naps) = (0, 0);
        let outcome = loop {
            match receiver.recv_timeout(NAP) {
                Ok(outcome) => break Some(outcome),
                Err(RecvTimeoutError::Timeout) if naps < naps_in(self.patience) => {}
                Err(_) => break None,
            }
            let earlier = std::mem::replace(&mut beats, self.beats.load(Ordering::Relaxed));
            naps = if earlier == beats { naps + 1 } else { 0 };
        };
        lock(&PULSES).retain(|pulse| !Arc::ptr_eq(pulse, self));
        outcome
    }
}

fn naps_in(patience: Duration) -> u128 {
    patience.as_millis() / NAP.as_millis() + 1
}

/// Has the panics of a conversation's threads noted, where they would be printed. The hook of libFuzzer would
/// even end the process, before the conversation had been shortened and shown.
fn silence_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let other = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let thread = thread::current();
            let pulse =
                lock(&PULSES).iter().find(|it| thread.name() == Some(&it.thread_name)).cloned();
            let Some(pulse) = pulse else { return other(info) };
            lock(&pulse.first_panic).get_or_insert_with(|| Panicked {
                place: info.location().map(ToString::to_string).unwrap_or_default(),
                message: info.payload_as_str().unwrap_or("no message").into(),
            });
        }));
    });
}
