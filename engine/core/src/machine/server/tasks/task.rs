//! One task as it is stored, and every way that it can change. Its times are milliseconds since
//! the Unix epoch.
//!
//! ```text
//!            ┌─ two leases run out, and it is restartable ─┐
//! created ─► working ◄─────────────────────────────────────┘
//!             │ ▲  └──► completed, failed or cancelled, which never change
//!             ▼ │
//!       input required ──► cancelled
//! ```
//!
//! Each stretch of work is a numbered run. Only the worker of the latest may write, so one that
//! has lost its lease can do no harm. A run whose lease ends is first only suspect, since a store
//! that took no writes looks just like a dead worker. A transition's `bool` says whether it
//! has changed anything.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use super::{
    Ending,
    format::FORMAT,
    millis,
    run::{Outcome, parameters},
};
use crate::{
    Now,
    codec::Members,
    machine::{
        Call, Caller, Conversation, Identity, Reply, ServerConfig, TaskOwner,
        server::{access::unknown_task, questions::Journal},
    },
    wire::{InputRequest, Object, RpcError},
};

/// A task that kills its workers must not kill them all for ever.
const MAX_RESTARTS: u32 = 10;

/// One task. A method that returns `true` has changed it, so that it must be stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredTask {
    pub(super) format: u32,
    owner: Option<Owner>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    /// The parameters of its `tools/call`, as JSON text. They are dropped once it has ended.
    pub(super) call: String,
    restartable: bool,
    pub(super) created: u64,
    pub(super) updated: u64,
    pub(super) expires: u64,
    run: u32,
    /// Drawn by whoever gave the last answer, so that it can tell whether a failed write was made.
    claim: Option<String>,
    restarts: u32,
    pub(super) message: Option<String>,
    pub(super) journal: Journal,
    /// The order of the fields in each open form.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) field_orders: BTreeMap<String, Vec<String>>,
    pub(super) state: State,
}

/// The verified caller. It never holds the token.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Owner {
    principal: String,
    scopes: Vec<String>,
    claims: Object,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Working {
        lease: u64,
    },
    /// Working, on a second lease that a sweep gave it. Its name is as long, so a full store has
    /// room to set the mark and to clear it.
    Suspect {
        lease: u64,
    },
    InputRequired(BTreeMap<String, InputRequest>),
    Completed(Box<RawValue>),
    Failed(RpcError),
    Cancelled,
}

/// What to do with a task that is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "each must be acted on")]
pub enum Sweep {
    /// Nothing.
    Leave,
    /// Remove it, since it has expired.
    Remove,
    /// Store it. It has become suspect, which its client does not see.
    Mark,
    /// Store it. If it is working, whoever stores that must run it.
    Store,
}

impl StoredTask {
    /// A task for a tool's call, with what that has recorded so far. It is kept for `ttl`, and its
    /// first run belongs to whoever stores it, for `lease`.
    ///
    /// # Errors
    /// If the client cannot take a task, or it nests too deep to store: that is fit to be the reply.
    pub fn new(
        now: Now,
        call: &Call,
        conversation: Conversation,
        lease: Duration,
        ttl: Duration,
    ) -> Result<Self, RpcError> {
        call.request().check_takes_tasks()?;
        let owner = call.identity().map(|it| Owner {
            principal: it.principal().into(),
            scopes: it.scopes().into(),
            claims: it.claims().clone(),
        });
        let task = Self {
            format: FORMAT,
            owner,
            tool: call.request().name().map(Into::into),
            call: parameters(call),
            restartable: false,
            created: millis(now.unix()),
            updated: millis(now.unix()),
            expires: millis((now + ttl).unix()),
            run: 0,
            claim: None,
            restarts: 0,
            message: None,
            journal: conversation.journal,
            field_orders: BTreeMap::new(),
            state: State::Working { lease: millis((now + lease).unix()) },
        };
        if task.is_too_deep() {
            return Err(RpcError::internal(
                "The call's answers, recorded values or claims nest too deep to store",
            ));
        }
        Ok(task)
    }

    /// Sets whether it runs again from the top if its worker dies. By default it then fails.
    #[must_use]
    pub fn restartable(self, restartable: bool) -> Self {
        Self { restartable, ..self }
    }

    /// Who may hear of it, for [`publish_task`](crate::machine::ServerMachine::publish_task).
    pub fn owner(&self) -> TaskOwner {
        TaskOwner::new(self.identity(), self.tool())
    }

    /// Whom a run is charged to if no request has started it: its principal, if it has one.
    pub fn caller(&self) -> Caller {
        self.owner.as_ref().map(|it| Caller::principal(&it.principal)).unwrap_or_default()
    }

    /// A record of format 1 names it only in its call.
    fn tool(&self) -> Option<String> {
        let named = || Some(Members::of(&self.call).ok()?.text("name").ok()??.into_owned());
        self.tool.clone().or_else(named)
    }

    pub(super) fn identity(&self) -> Option<Identity> {
        let Owner { principal, scopes, claims } = self.owner.clone()?;
        Some(Identity::new(principal).with_scopes(scopes).with_claims(claims))
    }

    /// Checks that `call`, a request about a task, may use the one that was `found` for it.
    ///
    /// # Errors
    /// The reply, if there is none, it has expired, or it is not for this caller.
    pub fn check_access(
        found: Option<&Self>,
        now: Now,
        config: &ServerConfig,
        call: &Call,
    ) -> Result<(), Reply> {
        let id = call.request().name().unwrap_or_default();
        let task = found.filter(|task| !task.has_expired(now)).ok_or_else(|| unknown_task(id))?;
        config.check_task_access(id, &task.owner(), call.identity())
    }

    /// The size of its request, while it has not ended.
    pub fn request_bytes(&self) -> usize {
        self.call.len()
    }

    /// When it is removed, as the time since the Unix epoch.
    pub fn expiry(&self) -> Duration {
        Duration::from_millis(self.expires)
    }

    /// Whether that time has come.
    pub fn has_expired(&self, now: Now) -> bool {
        self.expiry() <= now.unix()
    }

    /// The number of the run that may write, if it is working.
    pub fn current_run(&self) -> Option<u32> {
        self.lease().map(|_| self.run)
    }

    /// Whether its lease has ended once, with no renewal since.
    pub fn is_suspect(&self) -> bool {
        matches!(self.state, State::Suspect { .. })
    }

    /// What was given with the [`answer`](Self::answer) that started its current run.
    pub fn claim(&self) -> Option<&str> {
        self.claim.as_deref()
    }

    pub(super) fn lease(&self) -> Option<u64> {
        match self.state {
            State::Working { lease } | State::Suspect { lease } => Some(lease),
            _ => None,
        }
    }

    /// Extends the lease of `run`, and sets any status message. `false` tells the run to stop.
    pub fn renew(&mut self, now: Now, run: u32, lease: Duration, message: Option<&str>) -> bool {
        let may_write = self.current_run() == Some(run) && !self.has_expired(now);
        if may_write {
            self.state = State::Working { lease: millis((now + lease).unix()) };
            if message.is_some() && message != self.message.as_deref() {
                self.message = message.map(Into::into);
                self.updated = millis(now.unix());
            }
        }
        may_write
    }

    /// Records how `run` has ended, unless it has been replaced.
    pub fn end_run(&mut self, now: Now, run: u32, ending: Ending) -> bool {
        if self.current_run() != Some(run) {
            return false;
        }
        match ending.0 {
            // It is kept as text, at any depth.
            Outcome::Completed(result) => return self.enter(now, State::Completed(result)),
            Outcome::Failed(error) => self.enter(now, State::Failed(error)),
            Outcome::Asked(journal, questions) => {
                self.journal = *journal;
                let orders =
                    questions.iter().map(|(key, it)| (key.clone(), it.field_order.clone()));
                self.field_orders = orders.filter(|(_, order)| !order.is_empty()).collect();
                self.enter(now, State::InputRequired(questions))
            }
        };
        if self.is_too_deep() {
            let message = "The task's error, question or recorded value nests too deep to store";
            self.enter(now, State::Failed(RpcError::internal(message)));
        }
        true
    }

    /// Takes what `update`, a `tasks/update`, has for the open questions. The last answer starts a run,
    /// which is yours for `lease`. If its write then fails, a unique `claim` tells whether it was made.
    ///
    /// # Errors
    /// If the task could never go on with these answers. It must then not be stored.
    pub fn answer(
        &mut self,
        now: Now,
        config: &ServerConfig,
        update: &Call,
        lease: Duration,
        claim: &str,
    ) -> Result<bool, RpcError> {
        let limit = config.limits.state_bytes;
        let too_large = || {
            RpcError::invalid_params(format!(
                "The task's answers would fill over {limit} bytes, the limit `state_bytes`"
            ))
        };
        if update.arguments().len() + self.journal.bytes() > limit {
            return Err(too_large());
        }
        let mut answers: Object = serde_json::from_str(update.arguments()).map_err(|it| {
            RpcError::invalid_params(format!("`inputResponses` is malformed: {it}"))
        })?;
        let State::InputRequired(open) = &mut self.state else { return Ok(false) };
        answers.retain(|key, _| open.remove(key).is_some());
        if answers.is_empty() {
            return Ok(false);
        }
        self.journal.absorb(|key| answers.remove(key));
        self.updated = millis(now.unix());
        if open.is_empty() {
            self.start_run(now, lease);
            self.claim = Some(claim.into());
        } else if !leaves_room(&self.journal, open, limit) {
            return Err(too_large());
        }
        if self.is_too_deep() {
            return Err(RpcError::invalid_params("An answer nests too deep to store"));
        }
        Ok(true)
    }

    /// Ends it, unless it has ended.
    pub fn cancel(&mut self, now: Now) -> bool {
        !self.has_ended() && self.enter(now, State::Cancelled)
    }

    /// Acts on the end of its lease or its life. A suspect is left until `grace`, a time since the Unix
    /// epoch that must be a lease after its mark was known to be stored. The lease in the mark is not
    /// enough, since the write may have stalled for all of it.
    pub fn sweep(&mut self, now: Now, lease: Duration, grace: Duration) -> Sweep {
        let has_passed = |time: u64| time <= millis(now.unix());
        let fault = match self.state {
            _ if self.has_expired(now) => return Sweep::Remove,
            State::Working { lease: end } if has_passed(end) => {
                self.state = State::Suspect { lease: millis((now + lease).unix()) };
                return Sweep::Mark;
            }
            State::Suspect { lease: end } if has_passed(end.max(millis(grace))) => {
                if !self.restartable {
                    "and the tool is not safe to run again"
                } else if self.restarts >= MAX_RESTARTS {
                    "as it did every time before"
                } else {
                    self.restarts += 1;
                    self.start_run(now, lease);
                    return Sweep::Store;
                }
            }
            _ => return Sweep::Leave,
        };
        let message = format!(
            "The server that ran this task stopped, {fault}. It may have done part of its work"
        );
        self.enter(now, State::Failed(RpcError::internal(message)));
        Sweep::Store
    }

    fn has_ended(&self) -> bool {
        matches!(self.state, State::Completed(_) | State::Failed(_) | State::Cancelled)
    }

    fn start_run(&mut self, now: Now, lease: Duration) {
        self.run = self.run.wrapping_add(1);
        self.claim = None;
        self.enter(now, State::Working { lease: millis((now + lease).unix()) });
    }

    fn enter(&mut self, now: Now, state: State) -> bool {
        self.state = state;
        self.updated = self.updated.max(millis(now.unix()));
        self.message = None;
        if self.has_ended() {
            self.tool = self.tool();
            self.format = FORMAT;
            (self.call, self.journal, self.field_orders) = Default::default();
        }
        true
    }
}

/// Whether `state_bytes` holds the journal and at least a refusal of each open question.
pub(crate) fn leaves_room(
    journal: &Journal,
    open: &BTreeMap<String, InputRequest>,
    state_bytes: usize,
) -> bool {
    let refusals = open.keys().map(|key| json!({key: {"action": "decline"}}).to_string().len());
    journal.bytes() + refusals.sum::<usize>() <= state_bytes
}
