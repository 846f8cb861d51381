//! Who hears of which change: a legacy session, and each listen stream (basic/patterns/subscriptions).

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::RangeInclusive,
    sync::Arc,
};

use serde_json::json;

use super::{
    CallId, OpenCall, ServerConfig, ServerEffect, ServerMachine, TaskOwner, TaskState,
    calls::Stage,
    encode,
    methods::{Request, Served},
    outbox::Item,
    peer::Requester,
    reply::Expected,
    target::Refusal,
};
use crate::{
    Limits, Tick,
    gather::gather,
    machine::{Change, Identity, Lane, List},
    wire::{Object, RpcError, SubscriptionFilter, Task, meta, method},
};

/// Stands for the legacy session among the listen calls. No call has this id.
pub(super) const SESSION: CallId = CallId(0);
/// Each may have a large state waiting to be sent.
const MAX_TASKS: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Subscriptions {
    /// Any notification that waits to be transmitted.
    unsent: BTreeMap<(Change, CallId), Option<Notice>>,
    /// What the session asked for and may not hear of. It takes room as any other subscription
    /// does, or the limit would show which resources exist.
    silent: BTreeSet<Change>,
    /// Each watched URI that is not in its canonical form, under that form.
    spellings: BTreeSet<(Change, Change)>,
    streams: BTreeMap<CallId, Stream>,
    /// Who hears through each stream or the session, if that is verified.
    pub(super) callers: BTreeMap<CallId, Arc<Identity>>,
    /// A GET has said who hears through the session, so a POST no longer does.
    pub(super) has_session_reader: bool,
    /// When the token of each stream expires.
    pub(super) expiries: BTreeSet<(Tick, CallId)>,
    /// The latest version of each task that has been published.
    versions: BTreeMap<Change, u64>,
    /// The streams that have yet to be told how a task stands.
    newcomers: BTreeSet<(Change, CallId)>,
    pub(super) bytes: usize,
}

/// Only a task's has a state to carry.
type Notice = Option<Arc<TaskState>>;

#[derive(Debug, Default)]
struct Stream {
    changes: Vec<Change>,
    /// What the stream itself is counted as.
    bytes: usize,
    expiry: Option<Tick>,
}

fn subscribers_of(change: &Change) -> RangeInclusive<(Change, CallId)> {
    (change.clone(), SESSION)..=(change.clone(), CallId(u64::MAX))
}

impl Subscriptions {
    fn check_room(&self, bytes: usize, limits: &Limits) -> Result<(), RpcError> {
        let limit = limits.subscription_bytes;
        if self.bytes + bytes <= limit {
            return Ok(());
        }
        let message =
            format!("Subscriptions would fill over {limit} bytes, the limit `subscription_bytes`");
        Err(RpcError::internal(message))
    }

    fn is_watched(&self, change: &Change) -> bool {
        self.unsent.range(subscribers_of(change)).next().is_some()
    }

    fn add(&mut self, subscriber: CallId, change: Change, effects: &mut VecDeque<ServerEffect>) {
        if !self.is_watched(&change) {
            let canonical = change.canonical();
            if canonical != change {
                self.spellings.insert((canonical, change.clone()));
            }
            effects.push_back(ServerEffect::Watch(change.clone()));
        } else if matches!(change, Change::Task(_)) {
            // Its state is not kept, so it is watched anew, which brings a fresh report.
            effects.extend([
                ServerEffect::Unwatch(change.clone()),
                ServerEffect::Watch(change.clone()),
            ]);
        }
        if matches!(change, Change::Task(_)) {
            self.newcomers.insert((change.clone(), subscriber));
        }
        let bytes = change.weight();
        self.unsent.entry((change, subscriber)).or_insert_with(|| {
            self.bytes += bytes;
            None
        });
    }

    fn remove(&mut self, subscriber: CallId, change: Change, effects: &mut VecDeque<ServerEffect>) {
        if self.unsent.remove(&(change.clone(), subscriber)).is_some() {
            self.bytes -= change.weight();
            self.newcomers.remove(&(change.clone(), subscriber));
            if !self.is_watched(&change) {
                self.spellings.remove(&(change.canonical(), change.clone()));
                self.versions.remove(&change);
                effects.push_back(ServerEffect::Unwatch(change));
            }
        }
    }

    pub(super) fn remove_all(&mut self, subscriber: CallId, effects: &mut VecDeque<ServerEffect>) {
        let Stream { changes, bytes, expiry } = match subscriber {
            SESSION => Stream {
                changes: self
                    .unsent
                    .keys()
                    .filter(|it| it.1 == SESSION)
                    .map(|it| it.0.clone())
                    .collect(),
                bytes: std::mem::take(&mut self.silent).iter().map(Change::weight).sum(),
                expiry: None,
            },
            stream => self.streams.remove(&stream).unwrap_or_default(),
        };
        self.bytes -= bytes;
        self.callers.remove(&subscriber);
        if let Some(expiry) = expiry {
            self.expiries.remove(&(expiry, subscriber));
        }
        changes.into_iter().for_each(|change| self.remove(subscriber, change, effects));
    }

    /// The notification whose turn has come, if it is still wanted.
    pub(super) fn take(&mut self, subscriber: CallId, change: &Change) -> Option<Notice> {
        self.unsent.get_mut(&(change.clone(), subscriber))?.take()
    }
}

impl ServerMachine {
    /// Tells whoever has subscribed to `change`. One that is still unsent is not repeated.
    /// A URI is matched however it is percent-encoded, and sent as each subscriber spelled it.
    /// A task's change carries its state, and so needs [`publish_task`](Self::publish_task).
    pub fn publish(&mut self, change: &Change) {
        if !matches!(change, Change::Task(_)) {
            self.tell(subscribers_of(change), None, |_, _| true);
        }
        let Change::Resource(uri) = change else { return };
        let canonical = change.canonical();
        let later = self.subscriptions.spellings.range((canonical.clone(), Change::FIRST)..);
        let spellings =
            later.take_while(|it| it.0 == canonical).map(|it| &it.1).chain([&canonical]);
        for spelling in Vec::from_iter(spellings.filter(|it| *it != change).cloned()) {
            // Another spelling is no way around a rule that knows only the published one.
            self.tell(subscribers_of(&spelling), None, |config, caller| {
                config.withholds(uri, caller).is_none()
            });
        }
    }

    /// Sends a task's state to the listen streams that name it, and whose callers pass
    /// [`check_task_access`](ServerConfig::check_task_access). One that is still unsent gives
    /// way to the next. None is kept once it is sent, so call this after each
    /// [`ServerEffect::Watch`] of a task too.
    pub fn publish_task(&mut self, task: &Task, owner: &TaskOwner) {
        let state = TaskState::new(task.clone(), None, owner.clone(), self.output_budget());
        self.publish_task_state(&state);
    }

    /// [`publish_task`](Self::publish_task) for a state that other machines may be given too.
    pub fn publish_task_state(&mut self, state: &Arc<TaskState>) {
        let change = state.change();
        let subscriptions = &mut self.subscriptions;
        if !subscriptions.is_watched(&change) {
            return;
        }
        let newcomers = subscriptions.newcomers.extract_if(subscribers_of(&change), |_| true);
        let mut audience = Vec::from_iter(newcomers.map(|stream| stream.clone()..=stream));
        let known = subscriptions.versions.get(&change);
        if state.version.zip(known).is_none_or(|(version, known)| version > *known) {
            audience = vec![subscribers_of(&change)];
            subscriptions.versions.extend(state.version.map(|version| (change, version)));
        }
        for subscribers in audience {
            self.tell(subscribers, Some(state), |config, caller| {
                config.check_task_access(&state.id, &state.owner, caller).is_ok()
            });
        }
    }

    fn tell(
        &mut self,
        subscribers: RangeInclusive<(Change, CallId)>,
        state: Option<&Arc<TaskState>>,
        may_hear: impl Fn(&ServerConfig, Option<&Identity>) -> bool,
    ) {
        let Subscriptions { unsent, callers, .. } = &mut self.subscriptions;
        for (&(ref change, subscriber), unsent) in unsent.range_mut(subscribers) {
            if !may_hear(&self.config, callers.get(&subscriber).map(|it| &**it)) {
                continue;
            }
            let lane = match self.calls.get_mut(subscriber) {
                Some(stream) if stream.stage != Stage::Listening => continue,
                stream => stream.map_or(Lane::MAIN, |stream| stream.open.route.lane),
            };
            if unsent.replace(state.cloned()).is_none() {
                self.outbox.push(lane, Item::Change(subscriber, change.clone()));
            }
        }
    }

    /// Ends every listen stream with its result. [`close`](Self::close) does so too.
    pub fn end_streams(&mut self) {
        for stream in Vec::from_iter(self.subscriptions.streams.keys().copied()) {
            self.end_stream(stream, None);
        }
    }

    /// Ends the listen streams that name `change`, for when nothing more will be known of it.
    pub fn end_streams_of(&mut self, change: &Change) {
        let change = change.canonical();
        let names_it = |stream: &Stream| stream.changes.iter().any(|it| it.canonical() == change);
        let streams = self.subscriptions.streams.iter().filter(|(_, stream)| names_it(stream));
        for stream in Vec::from_iter(streams.map(|(id, _)| *id)) {
            self.end_stream(stream, None);
        }
    }

    pub(super) fn end_expired_streams(&mut self, now: Tick) {
        while let Some(&(expiry, stream)) = self.subscriptions.expiries.first()
            && expiry <= now
        {
            self.subscriptions.expiries.pop_first();
            // What has not been sent yet would carry news from after the token's end.
            self.subscriptions.remove_all(stream, &mut self.effects);
            // A result would tell the client not to come back with a new token. A stream with a lane
            // of its own just breaks off, and one on a shared channel fails.
            if self.calls.get_mut(stream).is_some_and(|row| row.open.route.lane == Lane::MAIN) {
                self.end_stream(stream, Some(RpcError::invalid_request("The token has expired")));
            } else {
                self.forget(stream);
            }
        }
    }

    fn end_stream(&mut self, stream: CallId, error: Option<RpcError>) {
        let Some(open) = self.calls.finish(stream) else { return };
        let (id, lane) = (&open.id, open.route.lane);
        let result: Object = gather([("_meta".into(), json!({meta::SUBSCRIPTION_ID: id}))]);
        let result = match error {
            Some(error) => encode::reply(open, &self.config, error.into()),
            None => encode::result(id, open.revision, &self.config, result),
        };
        self.outbox.push(lane, Item::Response(stream, result));
        // basic/patterns/cancellation asks for this too, where streams share a channel.
        if lane == Lane::MAIN {
            let params = json!({"requestId": id, "_meta": {meta::SUBSCRIPTION_ID: id}});
            let notice = encode::notification(method::NOTIFICATIONS_CANCELLED, &params);
            self.outbox.push(lane, Item::Message(notice));
        }
    }

    /// Whether a subscriber still passes the rules of what has changed. Its token or the rules may
    /// not be those that it subscribed under.
    pub(super) fn may_hear(&self, subscriber: CallId, change: &Change) -> bool {
        let Change::Resource(uri) = change else { return true };
        let caller = self.subscriptions.callers.get(&subscriber).map(|it| &**it);
        self.config.admits_to(uri, caller).is_ok()
    }

    /// A session hears of every list that can change, without asking.
    pub(super) fn subscribe_session(&mut self) {
        self.subscriptions.remove_all(SESSION, &mut self.effects);
        for list in &self.config.changing {
            self.subscriptions.add(SESSION, Change::List(*list), &mut self.effects);
        }
    }

    pub(super) fn subscribe(&mut self, request: &Request<'_>) -> Result<Served, Refusal> {
        if !self.peer.has_session() {
            return Err(RpcError::method_not_found(request.method).into());
        }
        let (config, uri) = (&*self.config, request.params.members.required_text("uri")?);
        config.check_uri(&uri)?;
        let change = Change::Resource((*uri).into());
        let (subscriptions, effects) = (&mut self.subscriptions, &mut self.effects);
        if subscriptions.silent.remove(&change) {
            subscriptions.bytes -= change.weight();
        }
        if request.method == method::RESOURCES_UNSUBSCRIBE {
            subscriptions.remove(SESSION, change, effects);
        } else {
            let is_silent = match config.withholds(&uri, request.identity()) {
                Some(refusal @ Refusal::Forbidden(_)) => return Err(refusal),
                refusal => refusal.is_some(),
            };
            if !subscriptions.unsent.contains_key(&(change.clone(), SESSION)) {
                subscriptions.check_room(change.weight(), &config.limits)?;
            }
            if is_silent {
                subscriptions.remove(SESSION, change.clone(), effects);
                subscriptions.bytes += change.weight();
                subscriptions.silent.insert(change);
            } else {
                if let Some(caller) = &request.from.identity
                    && !subscriptions.has_session_reader
                {
                    subscriptions.callers.insert(SESSION, caller.clone());
                }
                subscriptions.add(SESSION, change, effects);
            }
        }
        Ok(Served::Response(encode::bare_result(request.id, &Object::new())))
    }

    pub(super) fn listen(
        &mut self,
        request: &Request<'_>,
        caller: &Requester,
    ) -> Result<Served, Refusal> {
        let (config, params, revision) = (&*self.config, &request.params.members, caller.revision);
        let own_bytes = Change::OVERHEAD + request.id.as_str().map_or(0, str::len);
        // Before any URI is matched against the templates.
        let asked_bytes = params.required_object("notifications")?.len();
        self.subscriptions.check_room(asked_bytes, &config.limits)?;
        let mut granted =
            config.grant(params.parse("notifications")?.unwrap_or_default(), caller)?;
        let bytes = own_bytes + granted.changes().iter().map(Change::weight).sum::<usize>();
        self.subscriptions.check_room(bytes, &config.limits)?;
        let silent = config.withhold(&mut granted, request.identity())?;
        let own_bytes = own_bytes + silent.iter().map(Change::weight).sum::<usize>();

        let stream = self.calls.mint();
        let open = OpenCall {
            call: stream,
            id: request.id.clone(),
            revision,
            route: request.route,
            expected: Expected::Any,
            progress: None,
            log_level: None,
            bytes: 0,
            timeout: std::time::Duration::MAX,
            results: None,
            reserved: None,
        };
        self.calls.insert(open, Stage::Listening);
        let mut changes = granted.changes();
        changes.retain(|change| !silent.contains(change));
        for change in &changes {
            self.subscriptions.add(stream, change.clone(), &mut self.effects);
        }
        let expiry = request.identity().and_then(|caller| caller.deadline(request.now));
        self.subscriptions.streams.insert(stream, Stream { changes, bytes: own_bytes, expiry });
        self.subscriptions.bytes += own_bytes;
        self.subscriptions.expiries.extend(expiry.map(|expiry| (expiry, stream)));
        if let Some(caller) = &request.from.identity {
            self.subscriptions.callers.insert(stream, caller.clone());
        }
        let params =
            json!({"_meta": {meta::SUBSCRIPTION_ID: request.id}, "notifications": granted});
        let receipt =
            encode::notification(method::NOTIFICATIONS_SUBSCRIPTIONS_ACKNOWLEDGED, &params);
        self.outbox.push(request.route.lane, Item::Related(stream, receipt));
        Ok(Served::Later)
    }
}

impl ServerConfig {
    /// The part of what a stream asks for that can ever change.
    fn grant(
        &self,
        asked: SubscriptionFilter,
        caller: &Requester,
    ) -> Result<SubscriptionFilter, Refusal> {
        let task_ids = asked.task_ids.filter(|_| self.tasks);
        if let Some(ids) = &task_ids {
            caller.client.check_takes_tasks(caller.revision)?;
            if ids.len() > MAX_TASKS {
                return Err(RpcError::invalid_params(format!(
                    "One stream may name {MAX_TASKS} tasks at most"
                ))
                .into());
            }
        }

        let grant =
            |list, asked: Option<bool>| asked.filter(|it| *it && self.changing.contains(&list));
        Ok(SubscriptionFilter {
            tools_list_changed: grant(List::Tools, asked.tools_list_changed),
            prompts_list_changed: grant(List::Prompts, asked.prompts_list_changed),
            resources_list_changed: grant(List::Resources, asked.resources_list_changed),
            resource_subscriptions: asked
                .resource_subscriptions
                .filter(|_| self.changing.contains(&List::Resources)),
            // Any id is granted, so that the answer does not show which exist.
            task_ids,
            ..SubscriptionFilter::new()
        })
    }

    /// Takes out the URIs that the caller lacks the scopes for, and gives those that stay silent.
    fn withhold(
        &self,
        granted: &mut SubscriptionFilter,
        caller: Option<&Identity>,
    ) -> Result<BTreeSet<Change>, Refusal> {
        let mut silent = BTreeSet::new();
        if let Some(uris) = &mut granted.resource_subscriptions {
            uris.iter().try_for_each(|uri| self.check_uri(uri))?;
            uris.retain(|uri| match self.withholds(uri, caller) {
                Some(Refusal::Forbidden(_)) => false,
                // What is hidden is acknowledged and counted like what does not exist.
                refusal => {
                    silent.extend(refusal.map(|_| Change::Resource(uri.as_str().into())));
                    true
                }
            });
        }
        Ok(silent)
    }
}
