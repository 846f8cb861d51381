//! Keeps a client connected: notices that its server is lost, and reaches it again.
//!
//! | Channel | The server is lost when | It is tried again by |
//! |---|---|---|
//! | restartable | the connection ends or falls silent | starting it anew |
//! | exchanges | a request fails, and so does a check | checking again, which keeps a legacy session |
//! | either | no revision is agreed | opening anew |

use std::time::Duration;

use super::{
    Channel, ClientEffect, ClientError, ClientErrorKind, ClientMachine, Operation, OperationId,
    Phase,
    table::{Owner, Work},
};
use crate::{Tick, version::Revision, wire::method};

/// A connection that has lasted this long starts the pauses anew.
const STABLE: Duration = Duration::from_secs(10);
/// A call waits for an attempt that is due this soon, and otherwise fails at once.
const WORTH_WAITING: Duration = Duration::from_secs(2);

/// How a client tries to reach a lost server again. The pauses double, from 0.1 s to 30 s by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Reconnect {
    first_pause: Duration,
    longest_pause: Duration,
    attempts: u32,
    covers_first: bool,
}

impl Default for Reconnect {
    fn default() -> Self {
        Self {
            first_pause: Duration::from_millis(100),
            longest_pause: Duration::from_secs(30),
            attempts: u32::MAX,
            covers_first: false,
        }
    }
}

impl Reconnect {
    /// The defaults, which never give up.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the first pause and the longest. None is shorter than 10 ms.
    pub fn pauses(self, first: Duration, longest: Duration) -> Self {
        let first_pause = first.max(Duration::from_millis(10));
        Self { first_pause, longest_pause: longest.max(first_pause), ..self }
    }

    /// Closes the client once so many attempts in a row have failed, or lasted under 10 s.
    pub fn give_up_after(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Also tries again if the first connection fails. Connecting then returns at once.
    pub fn from_the_start(self) -> Self {
        Self { covers_first: true, ..self }
    }

    /// Whether it holds [from the start](Self::from_the_start).
    pub fn covers_first(&self) -> bool {
        self.covers_first
    }

    /// The pause after so many failures in a row.
    pub(super) fn pause(&self, failures: u32) -> Duration {
        let factor = 2_u32.saturating_pow(failures.saturating_sub(1));
        self.first_pause.saturating_mul(factor).min(self.longest_pause)
    }
}

#[derive(Debug, Default)]
pub(super) struct Supervision {
    failures: u32,
    /// When the current connection was made.
    up_since: Option<Tick>,
    /// The last one that was agreed.
    revision: Option<Revision>,
    /// The request that tests whether the server can be reached.
    check: Option<OperationId>,
    /// The last check has failed.
    is_unreachable: bool,
}

/// The time between losing a server and trying it again.
#[derive(Debug)]
pub(super) struct Outage {
    cause: ClientError,
    pub(super) retry_at: Tick,
}

impl Outage {
    /// Why a call that is started now fails, unless it may as well wait.
    pub(super) fn refusal(&self, now: Tick) -> Option<ClientError> {
        let wait = self.retry_at.since(now);
        (wait > WORTH_WAITING).then(|| {
            let (cause, seconds) = (self.cause.message(), wait.as_secs());
            ClientError::transport(format!(
                "the server is down, and is tried again in {seconds} s: {cause}"
            ))
        })
    }
}

impl ClientMachine {
    pub(super) fn note_connected(&mut self, revision: Revision) {
        self.supervision.up_since = Some(self.now);
        self.supervision.revision = Some(revision);
        self.supervision.is_unreachable = false;
    }

    /// The rules for trying again, if they hold now.
    pub(super) fn reconnect(&self) -> Option<Reconnect> {
        let has_connected = self.supervision.revision.is_some();
        let can_reopen = self.config.channel != Channel::Shared && self.failure().is_none();
        self.config.reconnect.filter(|it| can_reopen && (has_connected || it.covers_first))
    }

    /// Counts a failure, and gives the pause before the next attempt if one is left.
    fn next_pause(&mut self, error: &ClientError) -> Option<Duration> {
        let reconnect = self.reconnect().filter(|_| !error.is_refusal())?;
        if self.supervision.up_since.take().is_some_and(|since| self.now.since(since) >= STABLE) {
            self.supervision.failures = 0;
        }
        self.supervision.failures = self.supervision.failures.saturating_add(1);
        let failures = self.supervision.failures;
        (failures <= reconnect.attempts).then(|| reconnect.pause(failures))
    }

    /// The connection has ended or could not be made. Unless that is tried again, the client closes.
    pub(super) fn lose(&mut self, error: ClientError) {
        if matches!(self.phase, Phase::Down(_)) {
            return;
        }
        let Some(pause) = self.next_pause(&error) else { return self.close_with(error) };
        let was_ready = self.server().is_some();
        self.recall_unsent();
        self.phase = Phase::Down(Outage { cause: error.clone(), retry_at: self.now + pause });
        self.withdraw_live(None);
        self.cache.clear();
        self.liveness.forget_connection();
        self.supervision.check = None;
        self.origins.echoes = Default::default();
        self.effects.push_back(ClientEffect::Disconnected { cause: error.clone(), pause });
        for id in Vec::from_iter(self.open.keys().copied()) {
            self.carry_over(id, was_ready, &error);
        }
    }

    /// Keeps an operation for the next connection, unless it may have had an effect on the lost one.
    fn carry_over(&mut self, id: OperationId, was_ready: bool, error: &ClientError) {
        let Some(open) = self.open.get_mut(&id) else { return };
        if matches!(open.owner, Owner::Nobody | Owner::Check | Owner::Subscription(_)) {
            self.forget(id);
            return;
        }
        let request = open.request;
        let is_kept = match &mut open.work {
            Work::Subscription(subscription) => subscription.suspend() || was_ready,
            Work::Task(polling) => polling.forgive(error).is_some(),
            // One failed attempt is as long as a call waits.
            _ if !was_ready => false,
            _ if open.rounds > 0 => false,
            _ if request.is_none() => true,
            // It may be what kills the server.
            _ => open.spec.may_repeat() && open.retry(),
        };
        if !is_kept {
            return self.finish(id, Err(error.clone()));
        }
        if let Work::Pages(pages) = &mut open.work {
            // A cursor means nothing to another server.
            (**pages, open.addition) = Default::default();
        }
        let is_subscription = matches!(open.work, Work::Subscription(_));
        if let Some(request) = request {
            self.settle_request(request);
        }
        if request.is_some() || is_subscription {
            self.cancel_wake(id);
            self.waiting.insert(id);
        }
    }

    pub(super) fn try_again(&mut self) {
        if self.config.channel == Channel::Restartable {
            self.effects.push_back(ClientEffect::Restart);
        }
        // The probe may be slow or fatal, so what worked before is tried first, and then in turn with it.
        let known = self.supervision.revision.filter(|_| self.supervision.failures % 2 == 1);
        self.open(known.or(self.config.revisions.first().copied()));
    }

    /// An exchange has failed. One call can do that by itself, so a request that cannot finds out more.
    pub(super) fn check_server(&mut self) {
        if self.reconnect().is_some() && self.supervision.check.is_none() && self.server().is_some()
        {
            self.start_check(Duration::ZERO);
        }
    }

    fn start_check(&mut self, pause: Duration) {
        let method = if self.is_modern() { method::SERVER_DISCOVER } else { method::PING };
        let timeout = pause.saturating_add(self.config.limits.connect_timeout);
        let check = self.admit(Operation::request(method).timeout(timeout), Owner::Check);
        self.supervision.check = Some(check);
        self.send_after(check, pause);
    }

    pub(super) fn checked(&mut self, failure: Option<ClientError>) {
        self.supervision.check = None;
        let Some(server) = self.server().cloned() else { return };
        let is_outage = |it: &ClientError| it.may_pass() || it.kind() == ClientErrorKind::Deadline;
        match failure.filter(|it| !it.is_refusal()) {
            Some(cause) if is_outage(&cause) => match self.next_pause(&cause) {
                Some(pause) => {
                    self.supervision.is_unreachable = true;
                    self.cache.clear();
                    self.effects.push_back(ClientEffect::Disconnected { cause, pause });
                    self.start_check(pause);
                }
                None => self.close_with(cause),
            },
            // What has come back may be another server, of either era.
            refusal
                if self.is_modern() && (self.supervision.is_unreachable || refusal.is_some()) =>
            {
                self.open(self.config.revisions.first().copied());
            }
            _ if self.supervision.is_unreachable => {
                self.note_connected(server.revision);
                self.effects.push_back(ClientEffect::Connected(server));
            }
            _ => {}
        }
    }
}
