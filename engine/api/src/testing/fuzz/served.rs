//! A server of the authoring API under the fuzzer, with a stream for each caller.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, OnceLock},
    task::{self, Poll, Waker},
    time::Duration,
};

use serde_json::Value;

use super::{
    Settings,
    menu::{Menu, Survey},
    subject::{Heard, Subject},
    watchdog::Pulse,
};
use crate::{
    Server,
    machine::{Identity, InvalidReply},
    runtime::Runtime,
    server::{
        Panicked, ServerBuilder,
        probe::{Probe, RunningCall},
    },
    testing::{
        Clock, Invariants, Violation,
        ViolationKind::{Invalid, Panic, Retained, Setup, Unanswered},
        clock::Flag,
    },
    transport::Streams,
};

/// How often tasks may wake each other while no time passes.
const MAX_ROUNDS: usize = 200_000;

/// Polls a local host with its state.
pub(super) type PollHost = Box<dyn FnMut(&mut task::Context<'_>)>;

pub(super) struct Served {
    server: Server,
    clock: Clock,
    probe: Arc<Probe>,
    host: Option<(Arc<Flag>, PollHost)>,
    connections: Vec<Connection>,
    new_invariants: Box<dyn Fn() -> Invariants>,
    grace: Duration,
    /// The first panic or invalid result of a handler.
    fault: Arc<OnceLock<Violation>>,
    may_wait: Vec<String>,
    unconnected_upstreams: Vec<String>,
    pulse: Arc<Pulse>,
}

struct Connection {
    streams: Streams,
    invariants: Invariants,
    unsent: Vec<u8>,
    unread: Vec<u8>,
}

impl Served {
    pub(super) fn new(
        mut builder: ServerBuilder,
        host: Option<PollHost>,
        settings: &Settings,
        pulse: Arc<Pulse>,
    ) -> Result<Self, Violation> {
        let (probe, fault) = (Arc::<Probe>::default(), Arc::new(OnceLock::new()));
        let (noted, hook) = (fault.clone(), builder.on_error.take());
        builder.probe = Some(probe.clone());
        // The log would fill with what the fuzzer does on purpose.
        builder.on_diagnostic.get_or_insert_with(|| Arc::new(|_| {}));
        let (revisions, limits) = (builder.revisions.clone(), builder.config.limits().clone());
        let builder = builder.on_error(move |cause, details| {
            let name =
                crate::wire::excerpt(details.request.name().unwrap_or(details.request.method()));
            if cause.is::<Panicked>() {
                _ = noted.set(Panic.because(format_args!("`{name}` {cause}")));
            } else if cause.is::<InvalidReply>() {
                _ = noted.set(Invalid.because(format_args!("`{name}`: {cause}")));
            }
            hook.iter().for_each(|hook| hook(cause, details));
        });
        let unconnected_upstreams = builder.unconnected_upstreams();
        let clock = Clock::new();
        Ok(Self {
            server: builder
                .build()
                .map_err(|cause| Setup.because(cause))?
                .with_runtime(clock.clone()),
            clock,
            probe,
            host: host.map(|host| (Arc::default(), host)),
            connections: Vec::new(),
            grace: limits.get_shutdown_grace(),
            new_invariants: Box::new(move || {
                Invariants::of_server().revisions(revisions.clone()).limits(limits.clone())
            }),
            fault,
            may_wait: settings.may_wait.clone(),
            unconnected_upstreams,
            pulse,
        })
    }

    /// Gives everything that is ready one turn, and says whether anything was.
    fn turn(&mut self, heard: &mut Vec<Heard>) -> bool {
        let mut was_busy = self.clock.poll_tasks();
        if let Some((flag, host)) = &mut self.host {
            let run = poll_fn(|cx| {
                host(cx);
                Poll::<()>::Pending
            });
            was_busy |= flag.poll(pin!(run)).is_some();
        }
        for (number, connection) in self.connections.iter_mut().enumerate() {
            was_busy |= connection.write();
            was_busy |= connection.read(|line| heard.push((number, line)));
        }
        was_busy
    }

    /// A running call, if none of them waits for anything that the engine will end.
    fn stuck_call(&self) -> Option<RunningCall> {
        let running = self.probe.running();
        let may_wait = |call: &RunningCall| self.may_wait.iter().any(|it| it == call.name());
        if running.iter().any(|call| call.waits_for_engine) {
            return None;
        }
        running.into_iter().find(|call| !may_wait(call))
    }
}

impl Connection {
    fn write(&mut self) -> bool {
        let cx = &mut task::Context::from_waker(Waker::noop());
        if self.unsent.is_empty() {
            return false;
        }
        let Poll::Ready(Ok(length)) = self.streams.sink.poll_write(cx, &self.unsent) else {
            return false;
        };
        self.unsent.drain(..length);
        true
    }

    fn read(&mut self, mut hear: impl FnMut(String)) -> bool {
        let cx = &mut task::Context::from_waker(Waker::noop());
        let mut chunk = [0; 4096];
        let Poll::Ready(Ok(length @ 1..)) = self.streams.source.poll_read(cx, &mut chunk) else {
            return false;
        };
        let mut text = &chunk[..length];
        while !text.is_empty() {
            _ = std::io::BufRead::read_until(&mut text, b'\n', &mut self.unread);
            if self.unread.pop_if(|last| *last == b'\n').is_some() {
                hear(String::from_utf8(std::mem::take(&mut self.unread)).unwrap_or_default());
            }
        }
        true
    }
}

impl Subject for Served {
    fn menu(&self, settings: &Settings) -> Menu {
        let (has_auth, local_identity) = self.server.callers();
        let survey = Survey {
            inventory: self.server.inventory(),
            facts_of_method: &|method| self.server.facts_of_method(method),
            has_auth,
            local_identity,
            runs_local_handlers: self.host.is_some(),
        };
        Menu {
            unconnected_upstreams: self.unconnected_upstreams.clone(),
            ..Menu::new(&survey, settings)
        }
    }

    fn connect(&mut self, caller: Option<Identity>) -> Result<(), Violation> {
        let server = match caller {
            Some(identity) => self.server.with_identity(identity),
            None if self.server.callers().0 => {
                return Err(Setup.because("the server needs a caller: begin with an `as` line"));
            }
            None => self.server.clone(),
        };
        let ((streams, far), invariants) = (Streams::pair(), (self.new_invariants)());
        let serving = server.listen(invariants.watch(far));
        self.clock.spawn(Box::pin(async move { drop(serving.await) }));
        self.connections.push(Connection {
            streams,
            invariants,
            unsent: Vec::new(),
            unread: Vec::new(),
        });
        Ok(())
    }

    fn send(&mut self, connection: usize, message: &Value) {
        let connection = &mut self.connections[connection];
        serde_json::to_writer(&mut connection.unsent, message)
            .expect("plain JSON always serializes");
        connection.unsent.push(b'\n');
        connection.write();
    }

    fn settle(&mut self, heard: &mut Vec<Heard>) -> Result<(), Violation> {
        let has_settled = (0..MAX_ROUNDS).any(|_| !self.turn(heard));
        if let Some(fault) = self.fault.get() {
            return Err(fault.clone());
        }
        if !has_settled {
            return Err(Unanswered.because("a handler keeps waking itself, and never ends"));
        }
        self.connections.iter().try_for_each(|connection| connection.invariants.check())
    }

    fn check_alive(&mut self, heard: &mut Vec<Heard>) -> Result<(), Violation> {
        let mut naps = self.pulse.naps();
        while let Some(call) = self.stuck_call() {
            // It may wait for a thread of its own, or for real I/O.
            if naps.next().is_none() {
                let name = crate::wire::excerpt(call.name());
                return Err(Unanswered.because(format_args!(
                    "`{name}` never ends, and waits for no timer, answer or cancel; if it is meant to \
                     wait for another call, name it in `Fuzzer::may_wait`"
                )));
            }
            self.settle(heard)?;
        }
        Ok(())
    }

    fn stops_in_a_wait(&self) -> usize {
        128
    }

    fn pass_time(&mut self, most: Duration, stops_early: bool) -> Duration {
        let now = self.clock.now();
        let until_timer =
            self.clock.next_timer().filter(|_| stops_early).map(|due| due.since(now.tick()));
        let passed = until_timer.map_or(most, |it| it.min(most));
        self.clock.set(now + passed);
        passed
    }

    fn entered(&self) -> u64 {
        self.probe.entered()
    }

    fn is_busy(&self) -> bool {
        self.probe.is_busy()
    }

    fn close(&mut self) -> Result<(), Violation> {
        let heard = &mut Vec::new();
        self.server.close();
        self.settle(heard)?;
        if self.clock.tasks() > 0 {
            self.pass_time(self.grace, false);
            self.settle(heard)?;
        }
        self.connections.iter().try_for_each(|connection| connection.invariants.finish())?;
        match self.clock.tasks() {
            0 => Ok(()),
            count => Err(Retained.because(format_args!("{count} tasks outlive the server"))),
        }
    }
}

/// A conversation that ends in a finding leaves tasks, which hold the clock that holds them.
impl Drop for Served {
    fn drop(&mut self) {
        self.clock.drop_tasks();
    }
}
