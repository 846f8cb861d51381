//! Subscriptions: a listen stream to a modern server, and a share of the session's notifications
//! from a legacy one.

use std::collections::BTreeSet;

use serde_json::json;

use super::{
    ClientEffect, ClientError, ClientMachine, Operation, OperationId, RawResult, ServerInfo,
    operation::{Goal, inside},
    responses::SOUND_STREAM,
    table::{Owner, Work},
};
use crate::{
    Tick,
    machine::{Change, List},
    version::Era,
    wire::{ServerCapabilities, SubscriptionFilter, method},
};

#[derive(Debug, Default)]
pub(super) struct Subscription {
    changes: Vec<Change>,
    /// How many confirmations it still needs: an acknowledgement, or answers to legacy requests.
    unconfirmed: usize,
    /// What the caller has been told that it hears of.
    announced: Option<Vec<Change>>,
    /// When it was last confirmed.
    pub(super) confirmed_at: Tick,
}

impl Subscription {
    pub(super) fn is_announced(&self) -> bool {
        self.announced.is_some()
    }

    /// Notes that its server is gone, and says whether its caller has been told that it is in place.
    pub(super) fn suspend(&mut self) -> bool {
        self.unconfirmed = 1;
        self.is_announced()
    }

    pub(super) fn is_in_place(&self) -> bool {
        self.is_announced() && self.unconfirmed == 0
    }
}

fn is_offered(change: &Change, offer: &ServerCapabilities) -> bool {
    let flag = match change {
        Change::List(List::Tools) => offer.tools.as_ref().and_then(|it| it.list_changed),
        Change::List(List::Prompts) => offer.prompts.as_ref().and_then(|it| it.list_changed),
        Change::List(List::Resources) => offer.resources.as_ref().and_then(|it| it.list_changed),
        Change::Resource(_) => Some(offer.permits(method::RESOURCES_SUBSCRIBE)),
        Change::Task(_) => Some(offer.permits(method::TASKS_GET)),
    };
    flag == Some(true)
}

impl ClientMachine {
    pub(super) fn subscription(&mut self, id: OperationId) -> Option<&mut Subscription> {
        match &mut self.open.get_mut(&id)?.work {
            Work::Subscription(subscription) => Some(subscription),
            _ => None,
        }
    }

    /// Says whether the operation has a request of its own to send. A list that never changes is
    /// merely left out, unless nothing else is asked for.
    pub(super) fn prepare_subscription(&mut self, id: OperationId, server: &ServerInfo) -> bool {
        let Some(open) = self.open.get_mut(&id) else { return false };
        let (Goal::Changes(asked), Work::Subscription(subscription)) =
            (&open.spec.goal, &mut open.work)
        else {
            return false;
        };
        let (changes, refused): (Vec<_>, Vec<_>) =
            asked.iter().cloned().partition(|it| is_offered(it, &server.capabilities));
        if changes.is_empty() || refused.iter().any(|it| !matches!(it, Change::List(_))) {
            let message = format!("the server does not offer to tell of the changes {refused:?}");
            self.finish(id, Err(ClientError::protocol(message)));
            return false;
        }
        let filter = SubscriptionFilter::of(&changes);
        subscription.changes = changes;
        if server.revision.era() == Era::Modern {
            open.spec.members = inside(json!({"notifications": filter}).to_string());
            subscription.unconfirmed = 1;
            if subscription.is_announced() {
                self.watch_listen_stream(id);
            }
            return true;
        }
        let uris = filter.resource_subscriptions.unwrap_or_default();
        subscription.unconfirmed = uris.len() + 1;
        let (meta, is_idempotent) = (open.spec.meta.clone(), open.spec.is_idempotent);
        self.session_subscriptions.insert(id);
        for uri in uris {
            let request =
                Operation::with_members(method::RESOURCES_SUBSCRIBE, &json!({"uri": uri}));
            self.begin(
                Operation { meta: meta.clone(), is_idempotent, ..request },
                Owner::Subscription(id),
            );
        }
        self.confirm_subscription(id);
        false
    }

    pub(super) fn acknowledged(&mut self, id: OperationId, granted: &SubscriptionFilter) {
        let Some(subscription) = self.subscription(id) else { return };
        let granted = BTreeSet::from_iter(granted.changes());
        subscription.changes.retain(|change| granted.contains(change));
        self.confirm_subscription(id);
    }

    /// One that is set up again may have missed anything, so all that it names counts as changed.
    pub(super) fn confirm_subscription(&mut self, operation: OperationId) {
        let now = self.now;
        let Some(subscription) = self.subscription(operation).filter(|it| it.unconfirmed > 0)
        else {
            return;
        };
        subscription.unconfirmed -= 1;
        if subscription.unconfirmed > 0 {
            return;
        }
        subscription.confirmed_at = now;
        let changes = subscription.changes.clone();
        let earlier = subscription.announced.replace(changes.clone());
        // What was cached before now may have changed with nobody listening.
        self.cache.spoil_all_of(&changes);
        self.watch_listen_stream(operation);
        let Some(earlier) = earlier else {
            self.liveness.subscriptions += 1;
            return self.effects.push_back(ClientEffect::Subscribed { operation, changes });
        };
        self.report_gap(operation, &earlier);
        // A task that is no longer granted has expired, and will not change again.
        let granted = BTreeSet::from_iter(&changes);
        let is_lost = |it: &&Change| !granted.contains(it) && !matches!(it, Change::Task(_));
        if let Some(lost) = earlier.iter().find(is_lost) {
            let message = format!("the server no longer tells of the change {lost:?}");
            self.finish(operation, Err(ClientError::protocol(message)));
        }
    }

    /// The server has ended a listen stream in good order. It does that before a restart too, so a
    /// supervised client asks again, unless it heard only of tasks, which end.
    pub(super) fn listen_ended(&mut self, id: OperationId, result: RawResult) {
        let reconnect = self.reconnect();
        let Some(open) = self.open.get_mut(&id) else { return };
        if let (Some(reconnect), Work::Subscription(it)) = (reconnect, &mut open.work)
            && it.changes.iter().any(|change| !matches!(change, Change::Task(_)))
            && it.suspend()
        {
            let has_lasted = self.now.since(it.confirmed_at) >= SOUND_STREAM;
            open.retries = if has_lasted { 1 } else { open.retries.saturating_add(1) };
            let pause = reconnect.pause(open.retries.into());
            return self.send_after(id, pause);
        }
        self.finish(id, Ok(result));
    }

    /// Reports that the stream of a legacy session's notifications is open, and that some from
    /// before may be lost: it is the first, or did not resume from an event's id. All that its
    /// subscriptions name counts as changed, and cached results are forgotten.
    pub fn notifications_missed(&mut self) {
        self.cache.clear();
        for operation in self.session_subscriptions.clone() {
            // One that is still being set up is told once it is in place.
            if let Some(subscription) = self.subscription(operation).filter(|it| it.is_in_place()) {
                let changes = subscription.changes.clone();
                self.report_gap(operation, &changes);
            }
        }
    }

    fn report_gap(&mut self, operation: OperationId, changes: &[Change]) {
        for change in changes {
            self.effects.push_back(ClientEffect::Changed { operation, change: change.clone() });
        }
    }

    /// Tells the listen stream that a change came on, or else the session's subscriptions.
    pub(super) fn changed(&mut self, stream: Option<OperationId>, change: &Change) {
        self.cache.spoil(change);
        let hearers = stream.map_or_else(
            || Vec::from_iter(self.session_subscriptions.iter().copied()),
            |it| vec![it],
        );
        for operation in hearers {
            if self
                .subscription(operation)
                .is_some_and(|it| it.changes.iter().any(|named| named.covers(change)))
            {
                self.effects.push_back(ClientEffect::Changed { operation, change: change.clone() });
            }
        }
    }

    pub(super) fn end_subscription(&mut self, id: OperationId, ended: &Subscription) {
        self.liveness.subscriptions -= usize::from(ended.is_announced());
        // Its own requests could otherwise go out later, with nobody left to undo them.
        let parts = self.open.iter().filter(|(_, open)| open.owner == Owner::Subscription(id));
        for part in Vec::from_iter(parts.map(|(part, _)| *part)) {
            self.forget(part);
        }
        if !self.session_subscriptions.remove(&id) || self.server().is_none() {
            return;
        }
        let others = Vec::from_iter(self.session_subscriptions.iter().copied());
        for change in &ended.changes {
            if let Change::Resource(uri) = change
                && !others.iter().any(|other| {
                    self.subscription(*other).is_some_and(|it| it.changes.contains(change))
                })
            {
                let request =
                    Operation::with_members(method::RESOURCES_UNSUBSCRIBE, &json!({"uri": **uri}));
                self.begin(request, Owner::Nobody);
            }
        }
    }
}
