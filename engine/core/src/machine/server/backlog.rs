//! Holds a connection to its budget for output: counts what waits to be sent, and keeps back the calls
//! whose results would find no room.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Call, CallId, NoRoom, OpenCall, OutputBudget, ServerEffect, ServerMachine, Share,
    output::FREE_BYTES,
};
use crate::{Tick, wire::RpcError};

#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// Made on first use, unless the machine is given one.
    budget: Option<OutputBudget>,
    unsent: Option<Share>,
    /// Calls that have their slots and deadlines, and have not been handed over.
    pub(super) waiting: BTreeMap<CallId, Call>,
    retry: Option<(Tick, NoRoom)>,
    /// The latest time that the machine has been told.
    pub(super) now: Tick,
    /// The peer has been behind with its reading since the grace began.
    was_behind: bool,
}

impl ServerMachine {
    /// What its output counts against. By default that is a budget of its own.
    pub fn output_budget(&mut self) -> &OutputBudget {
        self.backlog.budget.get_or_insert_with(|| OutputBudget::for_one_peer(&self.config.limits))
    }

    /// Has its output count against `budget`, as that of other machines may.
    pub fn set_output_budget(&mut self, budget: OutputBudget) {
        self.backlog.budget = Some(budget);
        self.backlog.unsent = None;
        self.count_unsent();
    }

    pub(super) fn count_unsent(&mut self) {
        let bytes = (self.outbox.bytes() + self.batches.bytes()).saturating_sub(FREE_BYTES);
        match &self.backlog.unsent {
            Some(share) => share.force(bytes),
            None if bytes > 0 => self.backlog.unsent = Some(self.output_budget().hold(bytes)),
            None => return,
        }
        self.backlog.was_behind |= self.outbox.bytes() >= self.config.limits.unsent_bytes;
    }

    /// Sets aside room for a new call's result, and says whether the call can run now.
    pub(super) fn reserve_for(&mut self, call: &mut Call, open: &mut OpenCall) -> bool {
        let Ok(reserved) = self.try_reserve(call, false) else { return false };
        open.reserved = reserved;
        true
    }

    /// A call that needs room does not pass those that wait for it, unless it `is_first` of them.
    fn try_reserve(
        &mut self,
        call: &mut Call,
        is_first: bool,
    ) -> Result<Option<Arc<Share>>, Option<NoRoom>> {
        let may_pass = is_first || self.backlog.waiting.is_empty() || call.reserved().is_some();
        let now = self.backlog.now;
        let budget = self.output_budget();
        if !may_pass && budget.expects_much(call) {
            budget.ticket_of(call);
            return Err(None);
        }
        let mut reserved = None;
        budget.reserve(|| now, call, &mut reserved)?;
        if let Some(share) = &reserved {
            call.extras().reserved = Arc::downgrade(share);
        }
        Ok(reserved)
    }

    /// The next effect. Earlier results may have filled the budget since a call was admitted, so each is
    /// looked at again as it leaves.
    pub(super) fn next_effect(&mut self) -> Option<ServerEffect> {
        while let Some(effect) = self.effects.pop_front() {
            let ServerEffect::Call(call) = effect else { return Some(effect) };
            if let Some(call) = self.start_or_keep(call, false) {
                return Some(ServerEffect::Call(call));
            }
        }
        let Some((_, call)) = self.backlog.waiting.pop_first() else {
            self.backlog.retry = None;
            return None;
        };
        self.start_or_keep(call, true).map(ServerEffect::Call)
    }

    fn start_or_keep(&mut self, mut call: Call, is_first: bool) -> Option<Call> {
        match (self.try_reserve(&mut call, is_first), self.calls.running(call.id())) {
            (Ok(Some(reserved)), Some(row)) => row.open.reserved = Some(reserved),
            (Err(no_room), Some(_)) => {
                let backlog = &mut self.backlog;
                if let Some(no_room) = no_room {
                    backlog.retry.take_if(|(due, _)| *due <= backlog.now);
                    backlog.retry.get_or_insert_with(|| (backlog.now + no_room.pause(), no_room));
                }
                backlog.waiting.insert(call.id(), call);
                return None;
            }
            // One that has ended meanwhile is followed by its `Cancel`.
            (Ok(None), _) | (_, None) => {}
        }
        Some(call)
    }

    /// When a call that waits for room should be looked at again.
    pub(super) fn backlog_deadline(&self) -> Option<Tick> {
        let (_, call) = self.backlog.waiting.first_key_value()?;
        let budget = self.backlog.budget.as_ref()?;
        match &self.backlog.retry {
            // Other machines may make room, and its elders among theirs go first.
            Some((due, _)) if budget.is_shared() => Some(*due),
            _ if budget.could_reserve(call) => Some(self.backlog.now),
            _ => budget.next_pass(),
        }
    }

    /// Whether calls have lately waited for a slow reader, which is not their own time.
    pub(super) fn take_was_held_up(&mut self) -> bool {
        let was_behind = std::mem::take(&mut self.backlog.was_behind);
        self.output_budget().take_waited() && was_behind
    }

    /// Refuses a large response that needs no call, and so cannot wait.
    pub(super) fn check_room_for(&mut self, bytes: usize) -> Result<(), RpcError> {
        if bytes <= FREE_BYTES || !self.output_budget().is_overrun() {
            return Ok(());
        }
        Err(RpcError::internal(
            "The server is busy: unread output fills the limit `output_bytes`. Try again later",
        ))
    }
}
