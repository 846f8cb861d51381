//! The calls of a legacy upstream that wait for a modern caller to come back with answers.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::{
    call::{Forwarding, Listener},
    follow::spawn,
};
use crate::{
    Client,
    client::Round,
    machine::{Budget, Caller, RawResult, Share},
    runtime::{CancelOnDrop, lock, within},
    wire::RpcError,
};

/// So much of a call's arguments counts as another call.
const BYTES_PER_CALL: usize = 256 << 10;

pub(super) struct HeldCalls {
    budget: Budget,
    calls: Mutex<BTreeMap<String, (HeldCall, Share, CancelOnDrop)>>,
}

/// Dropping it cancels the upstream call.
pub(super) struct HeldCall {
    pub(super) round: Round<RawResult>,
    pub(super) listener: Listener,
    /// The size of its arguments, which the client still has.
    pub(super) bytes: usize,
    /// Its caller's own connection, which is in use for as long.
    pub(super) connection: Option<Arc<Client>>,
}

impl HeldCalls {
    pub(super) fn new(limit: usize) -> Self {
        Self { budget: Budget::new(limit), calls: Mutex::default() }
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.calls).len()
    }

    pub(super) fn find_room(&self, caller: Caller, bytes: usize) -> Result<Share, RpcError> {
        let mut share = self.budget.share(caller);
        if share.resize(1 + bytes / BYTES_PER_CALL) {
            return Ok(share);
        }
        Err(RpcError::internal(
            "The user cannot be asked now: too many calls wait for answers, the limit `held_calls`",
        ))
    }

    /// Keeps `call` until it is taken, its time is over, or the server closes.
    pub(super) fn keep(
        &self,
        forwarding: Forwarding<'_>,
        id: String,
        call: HeldCall,
        share: Share,
    ) {
        let taken = CancelOnDrop::default();
        let is_taken = taken.0.listener();
        lock(&self.calls).insert(id.clone(), (call, share, taken));
        let release = Release(forwarding.route.clone(), id);
        spawn(&forwarding.cx.server().shared, forwarding.route, async move {
            let route = &release.0;
            within(route.client().runtime(), route.upstream.hold_time, is_taken).await;
            drop(release);
        });
    }

    pub(super) fn take(&self, id: &str) -> Option<HeldCall> {
        let held = lock(&self.calls).remove(id);
        held.map(|(call, ..)| call)
    }
}

/// Gives up the held call with this id when dropped.
struct Release(Arc<super::Route>, String);

impl Drop for Release {
    fn drop(&mut self) {
        self.0.held.take(&self.1);
    }
}
