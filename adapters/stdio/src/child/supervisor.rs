//! Waits for a child, ends it and reaps it, on threads of its own so that no executor waits.

use std::{
    future::poll_fn,
    io,
    process::{Child, ExitStatus},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant},
};

use super::{
    GRACE, LAST_CHANCE,
    group::Group,
    stderr::{Forward, Tail},
};
use crate::threads::Worker;

/// Dropping it starts the child's end.
pub(super) struct Supervisor {
    pub(super) process_id: u32,
    account: Worker<String>,
    stop: StopOnDrop,
}

enum Event {
    Stop,
    Exited(io::Result<ExitStatus>),
    /// No process holds standard error any more, which is the only sign that descendants are gone.
    Drained,
}

struct StopOnDrop(Sender<Event>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        _ = self.0.send(Event::Stop);
    }
}

impl Supervisor {
    pub(super) fn start(
        group: Group,
        mut child: Child,
        forward: Option<Forward>,
        on_exit: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        let ((sender, events), tail) = (mpsc::channel(), Tail::default());
        let process_id = child.id();
        let (stderr, filled) = (child.stderr.take().expect("it is piped"), tail.clone());
        watch("mcp-wait", sender.clone(), move || {
            let status = child.wait();
            on_exit();
            Event::Exited(status)
        })?;
        watch("mcp-stderr", sender.clone(), move || {
            filled.drain(stderr, forward);
            Event::Drained
        })?;
        let account = Worker::spawn("mcp-child", move |report| {
            let fate = Seen { events, stop: false, exit: None, drained: false }.supervise(group);
            report(Ok(match tail.text() {
                text if text.is_empty() => fate,
                text => format!("{fate}; its standard error ends with:\n{text}"),
            }));
        })?;
        Ok(Self { process_id, account, stop: StopOnDrop(sender) })
    }

    /// Starts the child's end at once. The result says how that went.
    pub(super) fn stop(self) -> impl Future<Output = String> + Send {
        let Self { account, stop, .. } = self;
        drop(stop);
        poll_fn(move |cx| account.poll(cx).map(|it| it.unwrap_or_else(|error| error.to_string())))
    }
}

fn watch(
    name: &str,
    events: Sender<Event>,
    wait: impl FnOnce() -> Event + Send + 'static,
) -> io::Result<()> {
    thread::Builder::new().name(name.into()).spawn(move || drop(events.send(wait()))).map(drop)
}

struct Seen {
    events: Receiver<Event>,
    stop: bool,
    exit: Option<io::Result<ExitStatus>>,
    drained: bool,
}

impl Seen {
    /// The child's own exit ends the group too.
    fn supervise(mut self, group: Group) -> String {
        self.wait(Duration::MAX, |seen| seen.stop || seen.exit.is_some());
        self.wait(GRACE, Self::all_gone);
        let how = if self.exit.is_some() { "ended" } else { "had to be stopped" };
        group.terminate();
        self.wait(LAST_CHANCE, Self::all_gone);
        drop(group);
        self.wait(LAST_CHANCE, Self::all_gone);
        match self.exit {
            Some(Ok(status)) => format!("the process {how} ({status})"),
            Some(Err(error)) => format!("the process {how}, and its status is unknown: {error}"),
            None => "the process could not be stopped".into(),
        }
    }

    fn all_gone(&self) -> bool {
        self.exit.is_some() && self.drained
    }

    fn wait(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            match self.events.recv_timeout(limit.saturating_sub(start.elapsed())) {
                Ok(Event::Stop) => self.stop = true,
                Ok(Event::Exited(exit)) => self.exit = Some(exit),
                Ok(Event::Drained) => self.drained = true,
                Err(_) => return,
            }
        }
    }
}
