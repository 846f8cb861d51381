//! Where a failure goes when no hook is set: to `tracing` if that has a subscriber, and otherwise to
//! standard error.
#![expect(clippy::disallowed_types, reason = "a write to standard error may block for ever")]

use std::{
    collections::VecDeque,
    fmt::{self, Write as _},
    io::{self, Write as _},
    sync::{Condvar, Mutex, PoisonError},
    thread,
    time::Duration,
};

use super::lock;
use crate::machine::Diagnostic;

/// Each topic may log this many lines in a period, so that a peer cannot flood the log.
const LINES_PER_PERIOD: usize = 20;
const PERIOD: Duration = Duration::from_secs(10);
const LINE_BYTES: usize = 2048;
/// How many lines wait for a standard error that is full. More are dropped.
const MAX_UNWRITTEN: usize = 256;
/// How long the last lines may hold up a server that has ended.
const LAST_WRITES: Duration = Duration::from_millis(200);

static STDERR: Mutex<Stderr> =
    Mutex::new(Stderr { unwritten: VecDeque::new(), has_writer: false, is_stuck: false });
static WRITTEN: Condvar = Condvar::new();

struct Stderr {
    unwritten: VecDeque<String>,
    has_writer: bool,
    /// A flush has waited for it in vain.
    is_stuck: bool,
}

/// Each has its own allowance, so that what a stranger can cause does not crowd out the rest.
#[derive(Clone, Copy)]
pub(crate) enum Topic {
    Handler,
    Store,
    Transport,
    Refusal,
    Skipped,
}

#[derive(Default)]
pub(crate) struct Log(Mutex<[Allowance; 5]>);

#[derive(Default)]
struct Allowance {
    period_start: Duration,
    logged: usize,
    skipped: usize,
}

impl Log {
    /// Logs what this side's operator must know of.
    pub(crate) fn diagnostic(&self, now: Duration, diagnostic: &Diagnostic) {
        let topic = match diagnostic {
            Diagnostic::Handler(_) => Topic::Handler,
            Diagnostic::Store(_) => Topic::Store,
            Diagnostic::Transport(_) | Diagnostic::Upstream(_) => Topic::Transport,
            Diagnostic::Refused(_) => Topic::Refusal,
            Diagnostic::BadInput(_) | Diagnostic::Dropped(_) => Topic::Skipped,
            _ => return,
        };
        self.write(now, topic, format_args!("{diagnostic}"));
    }

    /// `now` is on the wall clock, which all of a server's runtimes share.
    pub(crate) fn write(&self, now: Duration, topic: Topic, text: fmt::Arguments<'_>) {
        let Some(skipped) = lock(&self.0)[topic as usize].admit(now) else { return };
        let mut line = Line(String::new());
        if line.write_fmt(text).is_err() {
            line.0.push('…');
        }
        if skipped > 0 {
            line.0.push_str(&format!(" ({skipped} lines of this kind were left out before)"));
        }
        emit(topic, &line.0);
    }

    /// Gives the lines that are still unwritten a moment, since the process may be about to end.
    pub(crate) fn flush(&self) {
        if lock(&self.0).iter().all(|it| it.logged == 0) {
            return;
        }
        let stderr = lock(&STDERR);
        if stderr.has_writer && !stderr.is_stuck {
            let waited = WRITTEN.wait_timeout_while(stderr, LAST_WRITES, |it| it.has_writer);
            let (mut stderr, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            stderr.is_stuck = wait.timed_out();
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Allowance {
    /// If there is room for a line, how many were skipped before it.
    fn admit(&mut self, now: Duration) -> Option<usize> {
        if now.abs_diff(self.period_start) >= PERIOD {
            self.period_start = now;
            self.logged = 0;
        }
        if self.logged == LINES_PER_PERIOD {
            self.skipped += 1;
            return None;
        }
        self.logged += 1;
        Some(std::mem::take(&mut self.skipped))
    }
}

/// Text of bounded length, in which nothing can start another line or drive a terminal.
struct Line(String);

impl fmt::Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            match character {
                _ if self.0.len() >= LINE_BYTES => return Err(fmt::Error),
                '"' | '\'' | '\\' => self.0.push(character),
                _ => self.0.extend(character.escape_debug()),
            }
        }
        Ok(())
    }
}

#[cfg_attr(
    not(feature = "tracing"),
    expect(unused_variables, reason = "only `tracing` has levels")
)]
fn emit(topic: Topic, line: &str) {
    #[cfg(feature = "tracing")]
    if tracing::dispatcher::get_default(|it| !it.is::<tracing::subscriber::NoSubscriber>()) {
        return match topic {
            Topic::Handler | Topic::Store => tracing::error!(target: "mcp_engine", "{line}"),
            _ => tracing::warn!(target: "mcp_engine", "{line}"),
        };
    }
    let mut stderr = lock(&STDERR);
    if stderr.unwritten.len() < MAX_UNWRITTEN {
        stderr.unwritten.push_back(format!("mcp-engine: {line}\n"));
    }
    if !stderr.has_writer {
        stderr.has_writer = thread::Builder::new().name("mcp-log".into()).spawn(write_all).is_ok();
    }
}

fn write_all() {
    let mut stderr = lock(&STDERR);
    while let Some(line) = stderr.unwritten.pop_front() {
        drop(stderr);
        // A standard error that is closed leaves nowhere to report that.
        _ = io::stderr().write_all(line.as_bytes());
        stderr = lock(&STDERR);
    }
    stderr.has_writer = false;
    stderr.is_stuck = false;
    WRITTEN.notify_all();
}
