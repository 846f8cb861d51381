//! One task as it is stored, and every way that it can change. Pure: times are arguments, in
//! milliseconds since the Unix epoch.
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

mod format;
mod view;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use self::format::FORMAT;
use crate::{
    machine::{Identity, TaskOwner},
    questions::Journal,
    wire::{InputRequest, Object, RpcError},
};

/// A task that kills its workers must not kill them all for ever.
const MAX_RESTARTS: u32 = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredTask {
    format: u32,
    owner: Option<Owner>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    /// The parameters of its `tools/call`, as JSON text. They are dropped once it has ended.
    call: String,
    restartable: bool,
    created: u64,
    updated: u64,
    pub(crate) expires: u64,
    run: u32,
    /// Drawn by whoever gave the last answer, so that it can tell whether a failed write was made.
    pub(crate) claim: Option<String>,
    restarts: u32,
    message: Option<String>,
    pub(crate) journal: Journal,
    /// The order of the fields in each open form.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    field_orders: BTreeMap<String, Vec<String>>,
    state: State,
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
enum State {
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

/// What a task is made from.
pub(crate) struct Origin<'a> {
    pub(crate) owner: Option<&'a Identity>,
    pub(crate) call: String,
    pub(crate) restartable: bool,
    pub(crate) journal: Journal,
}

/// How a run has ended.
#[derive(Clone)]
pub(crate) enum Ending {
    Completed(Box<RawValue>),
    Failed(RpcError),
    Asked(Journal, BTreeMap<String, InputRequest>),
}

/// What to do with a task that is due.
#[derive(PartialEq)]
pub(crate) enum Sweep {
    Leave,
    Remove,
    /// It has become suspect, which its client does not see.
    Mark,
    /// It has changed. If it is working, whoever stores that must run it.
    Store,
}

impl StoredTask {
    /// A task in its first run, which belongs to whoever stores it.
    pub(crate) fn new(origin: Origin<'_>, now: u64, lease: u64, expires: u64) -> Self {
        let Origin { owner, call, restartable, journal } = origin;
        let owner = owner.map(|it| Owner {
            principal: it.principal().into(),
            scopes: it.scopes().into(),
            claims: it.claims().clone(),
        });
        Self {
            format: FORMAT,
            owner,
            tool: tool_of(&call),
            field_orders: BTreeMap::new(),
            call,
            restartable,
            created: now,
            updated: now,
            expires,
            run: 0,
            claim: None,
            restarts: 0,
            message: None,
            journal,
            state: State::Working { lease },
        }
    }

    /// Whether its open questions, if it has any, can all be answered within `state_bytes`.
    pub(crate) fn is_answerable(&self, state_bytes: usize) -> bool {
        let State::InputRequired(open) = &self.state else { return true };
        leaves_room(&self.journal, open, state_bytes)
    }

    pub(crate) fn owner(&self) -> TaskOwner {
        TaskOwner::new(self.identity(), self.tool())
    }

    /// A record of format 1 names it only in its call.
    fn tool(&self) -> Option<String> {
        self.tool.clone().or_else(|| tool_of(&self.call))
    }

    pub(crate) fn identity(&self) -> Option<Identity> {
        let Owner { principal, scopes, claims } = self.owner.clone()?;
        Some(Identity::new(principal).with_scopes(scopes).with_claims(claims))
    }

    pub(crate) fn call(&self) -> &str {
        &self.call
    }

    pub(crate) fn has_expired(&self, now: u64) -> bool {
        self.expires <= now
    }

    /// The run that may write, if it is working.
    pub(crate) fn current_run(&self) -> Option<u32> {
        self.lease().map(|_| self.run)
    }

    pub(crate) fn is_suspect(&self) -> bool {
        matches!(self.state, State::Suspect { .. })
    }

    fn lease(&self) -> Option<u64> {
        match self.state {
            State::Working { lease } | State::Suspect { lease } => Some(lease),
            _ => None,
        }
    }

    pub(crate) fn renew(&mut self, run: u32, now: u64, lease: u64, message: Option<&str>) -> bool {
        let may_write = self.current_run() == Some(run) && !self.has_expired(now);
        if may_write {
            self.state = State::Working { lease };
            if message.is_some() && message != self.message.as_deref() {
                (self.message, self.updated) = (message.map(Into::into), now);
            }
        }
        may_write
    }

    pub(crate) fn end_run(&mut self, run: u32, now: u64, ending: Ending) -> bool {
        if self.current_run() != Some(run) {
            return false;
        }
        match ending {
            // It is kept as text, at any depth.
            Ending::Completed(result) => return self.enter(now, State::Completed(result)),
            Ending::Failed(error) => self.enter(now, State::Failed(error)),
            Ending::Asked(journal, questions) => {
                self.journal = journal;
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

    /// Takes the answers to open questions, and ignores any other. The last starts a new run.
    pub(crate) fn answer(&mut self, now: u64, lease: u64, answers: &Object) -> bool {
        let State::InputRequired(open) = &mut self.state else { return false };
        let answered = open.extract_if(.., |key, _| answers.contains_key(key));
        let mut answered =
            Object::from_iter(answered.map(|(key, _)| (key.clone(), answers[&key].clone())));
        if answered.is_empty() {
            return false;
        }
        self.journal.absorb(|key| answered.remove(key));
        self.updated = now;
        !open.is_empty() || self.start_run(now, lease)
    }

    pub(crate) fn cancel(&mut self, now: u64) -> bool {
        !self.has_ended() && self.enter(now, State::Cancelled)
    }

    /// A suspect is left until `grace`, which must be a lease after its mark was known to be stored.
    /// The lease in the mark is not enough, since the write may have stalled for all of it.
    pub(crate) fn sweep(&mut self, now: u64, new_lease: u64, grace: u64) -> Sweep {
        let fault = match self.state {
            _ if self.has_expired(now) => return Sweep::Remove,
            State::Working { lease } if lease <= now => {
                self.state = State::Suspect { lease: new_lease };
                return Sweep::Mark;
            }
            State::Suspect { lease } if lease.max(grace) <= now => {
                if !self.restartable {
                    "and the tool is not safe to run again"
                } else if self.restarts >= MAX_RESTARTS {
                    "as it did every time before"
                } else {
                    self.restarts += 1;
                    self.start_run(now, new_lease);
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

    fn start_run(&mut self, now: u64, lease: u64) -> bool {
        (self.run, self.claim) = (self.run.wrapping_add(1), None);
        self.enter(now, State::Working { lease })
    }

    fn enter(&mut self, now: u64, state: State) -> bool {
        (self.state, self.updated, self.message) = (state, now.max(self.updated), None);
        if self.has_ended() {
            self.tool = self.tool();
            self.format = FORMAT;
            (self.call, self.journal, self.field_orders) = Default::default();
        }
        true
    }
}

fn tool_of(call: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Call {
        name: String,
    }

    serde_json::from_str(call).ok().map(|call: Call| call.name)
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
