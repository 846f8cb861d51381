//! The table of open calls: which run, which wait, and when input must pause for them.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque, btree_map::Entry},
    sync::Arc,
    time::Duration,
};

use super::{
    Call, CallId, RequestInfo, Route, effect::Extras, progress::ProgressState, reply::Expected,
};
use crate::{
    Limits,
    machine::{Identity, Lane},
    time::Tick,
    version::Revision,
    wire::{RequestId, RpcError},
};

pub(super) struct NewCall {
    pub(super) info: RequestInfo,
    pub(super) identity: Option<Arc<Identity>>,
    pub(super) arguments: String,
    pub(super) route: Route,
    pub(super) bytes: usize,
    pub(super) timeout: Duration,
    pub(super) progress: Option<Box<ProgressState>>,
    pub(super) extras: Option<Box<Extras>>,
    pub(super) expected: Expected,
    pub(super) log_level: Option<u8>,
}

#[derive(Debug)]
pub(super) struct OpenCall {
    pub(super) id: RequestId,
    pub(super) revision: Revision,
    pub(super) route: Route,
    pub(super) progress: Option<Box<ProgressState>>,
    pub(super) expected: Expected,
    pub(super) log_level: Option<u8>,
    /// How many of its notifications found no room.
    pub(super) dropped: u32,
    bytes: usize,
    timeout: Duration,
    stage: Stage,
    /// Its work goes on after a cancel.
    pub(super) is_held: bool,
}

/// The place of a held call that has been cancelled.
#[derive(Debug)]
struct Cancelled {
    deadline: Tick,
    bytes: usize,
    lane: Lane,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Queued,
    Running {
        deadline: Tick,
    },
    /// A listen stream, which needs no slot and has no deadline.
    Listening,
    Answered,
}

impl OpenCall {
    fn new(
        id: RequestId,
        revision: Revision,
        route: Route,
        expected: Expected,
        stage: Stage,
    ) -> Self {
        Self {
            id,
            revision,
            route,
            progress: None,
            expected,
            log_level: None,
            dropped: 0,
            bytes: 0,
            timeout: Duration::ZERO,
            is_held: false,
            stage,
        }
    }

    pub(super) fn is_listening(&self) -> bool {
        self.stage == Stage::Listening
    }
}

/// Cancellations share the pipe with calls, so a full queue may stop input only briefly.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Pressure {
    #[default]
    None,
    /// The queue is full, and input waits until then for a call to finish.
    Pausing(Tick),
    /// None did. Input is read, and calls that find the queue full are refused.
    Shedding,
}

/// Ordered maps need no random seed, and make the output the same on every run.
#[derive(Debug, Default)]
pub(super) struct Calls {
    minted: u64,
    open: BTreeMap<CallId, OpenCall>,
    /// Each lane has its own ids, since two HTTP exchanges may use the same one.
    by_request: BTreeMap<(RequestId, Lane), CallId>,
    /// How many calls are open on each lane but the main one.
    lanes: BTreeMap<Lane, usize>,
    /// In the order of their ids.
    queued: VecDeque<Call>,
    queued_bytes: usize,
    /// By deadline, with those in `cancelled`.
    running: BTreeSet<(Tick, CallId)>,
    cancelled: BTreeMap<CallId, Cancelled>,
    running_bytes: usize,
    pressure: Pressure,
}

impl Calls {
    pub(super) fn enqueue(&mut self, call: NewCall, limits: &Limits) -> Result<(), RpcError> {
        if self.is_queue_full(limits) {
            return Err(RpcError::internal(format!(
                "The server is busy: {} calls run and {} wait, with no room left under the limits \
                 `running_calls`, `queued_calls` and `call_bytes`. Try again later",
                self.running.len(),
                self.queued.len(),
            )));
        }
        let NewCall { info, identity, arguments, extras, route, bytes, timeout, .. } = call;
        let NewCall { progress, expected, log_level, .. } = call;
        let open = OpenCall::new(info.id.clone(), info.revision, route, expected, Stage::Queued);
        let id = self.insert(OpenCall { progress, log_level, bytes, timeout, ..open });
        self.queued.push_back(Call { id, request: info, identity, arguments, extras });
        self.queued_bytes += bytes;
        Ok(())
    }

    pub(super) fn open_stream(
        &mut self,
        id: RequestId,
        revision: Revision,
        route: Route,
    ) -> CallId {
        self.insert(OpenCall::new(id, revision, route, Expected::Any, Stage::Listening))
    }

    pub(super) fn mint(&mut self) -> CallId {
        self.minted += 1;
        CallId(self.minted)
    }

    fn insert(&mut self, open: OpenCall) -> CallId {
        let (call, lane) = (self.mint(), open.route.lane);
        if !matches!(open.expected, Expected::Nothing) {
            self.by_request.insert((open.id.clone(), lane), call);
        }
        if lane != Lane::MAIN {
            *self.lanes.entry(lane).or_default() += 1;
        }
        self.open.insert(call, open);
        call
    }

    /// Starts the oldest queued call if there is room for it.
    pub(super) fn start_next(&mut self, now: Tick, limits: &Limits) -> Option<Call> {
        if let Some(next) = self.queued.front()
            && let Some(open) = self.open.get_mut(&next.id)
            && self.running.len() < limits.running_calls
            && (self.running.is_empty() || self.running_bytes + open.bytes <= limits.call_bytes)
        {
            let deadline = now + open.timeout;
            open.stage = Stage::Running { deadline };
            self.running.insert((deadline, next.id));
            self.running_bytes += open.bytes;
            self.queued_bytes -= open.bytes;
            return self.queued.pop_front();
        }
        self.pressure = match self.pressure {
            Pressure::Shedding if !self.is_queue_short(limits) => Pressure::Shedding,
            _ if !self.is_queue_full(limits) => Pressure::None,
            Pressure::None => Pressure::Pausing(now + limits.queue_stall),
            pressure => pressure,
        };
        None
    }

    /// Frees the call's slot, unless it is answered already.
    pub(super) fn finish(&mut self, call: CallId) -> Option<&mut OpenCall> {
        let open = self.open.get_mut(&call)?;
        match std::mem::replace(&mut open.stage, Stage::Answered) {
            Stage::Answered => return None,
            Stage::Listening => return Some(open),
            Stage::Queued => {
                let at = self.queued.partition_point(|queued| queued.id < call);
                self.queued.remove(at);
                self.queued_bytes -= open.bytes;
            }
            Stage::Running { .. } if self.cancelled.contains_key(&call) => return Some(open),
            Stage::Running { deadline } => {
                self.running.remove(&(deadline, call));
                self.running_bytes -= open.bytes;
            }
        }
        self.pressure = Pressure::None;
        Some(open)
    }

    /// Lets a held call keep its slot although it is about to end, and says whether it is one.
    pub(super) fn keep_if_held(&mut self, call: CallId) -> bool {
        let Some(open) = self.open.get(&call).filter(|open| open.is_held) else { return false };
        let Stage::Running { deadline } = open.stage else { return false };
        self.cancelled
            .insert(call, Cancelled { deadline, bytes: open.bytes, lane: open.route.lane });
        true
    }

    /// Ends a call's hold. If it has been cancelled, that frees its slot, and gives its lane.
    pub(super) fn release(&mut self, call: CallId) -> Option<Lane> {
        if let Some(open) = self.open.get_mut(&call) {
            open.is_held = false;
        }
        let Cancelled { deadline, bytes, lane } = self.cancelled.remove(&call)?;
        self.running.remove(&(deadline, call));
        self.running_bytes -= bytes;
        Some(lane)
    }

    pub(super) fn running_ids(&self) -> Vec<CallId> {
        self.running.iter().map(|(_, call)| *call).collect()
    }

    #[cfg(feature = "http")]
    pub(super) fn has_cancelled(&self, lane: Lane) -> bool {
        self.cancelled.values().any(|call| call.lane == lane)
    }

    pub(super) fn remove(&mut self, call: CallId) -> Option<OpenCall> {
        // A cancel is no sign that calls finish, or a peer could renew the pause at will.
        let pressure = self.pressure;
        self.finish(call);
        self.pressure = pressure;
        let open = self.open.remove(&call)?;
        if let Entry::Occupied(mut count) = self.lanes.entry(open.route.lane) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        // The peer may have reused the id since this call was answered.
        if let Entry::Occupied(entry) = self.by_request.entry((open.id.clone(), open.route.lane))
            && *entry.get() == call
        {
            entry.remove();
        }
        Some(open)
    }

    pub(super) fn get_mut(&mut self, call: CallId) -> Option<&mut OpenCall> {
        self.open.get_mut(&call)
    }

    pub(super) fn running(&mut self, call: CallId) -> Option<&mut OpenCall> {
        self.get_mut(call).filter(|open| matches!(open.stage, Stage::Running { .. }))
    }

    pub(super) fn is_running(&self, call: CallId) -> bool {
        self.open.get(&call).is_some_and(|open| matches!(open.stage, Stage::Running { .. }))
    }

    pub(super) fn queued(&self) -> impl Iterator<Item = &Call> {
        self.queued.iter()
    }

    pub(super) fn uses(&self, lane: Lane) -> bool {
        match lane {
            Lane::MAIN => self.open.len() > self.lanes.values().sum(),
            lane => self.lanes.contains_key(&lane),
        }
    }

    /// An emptied map keeps a node, and those add up over many idle sessions.
    pub(super) fn shrink(&mut self) {
        if self.is_empty() {
            *self = Self { minted: self.minted, ..Self::default() };
        }
    }

    pub(super) fn is_in_flight(&self, id: &RequestId, lane: Lane) -> bool {
        let call = self.by_request.get(&(id.clone(), lane));
        call.and_then(|call| self.open.get(call)).is_some_and(|open| open.stage != Stage::Answered)
    }

    /// The call with this id on this lane, or else the only one with this id on any.
    pub(super) fn find(&self, id: RequestId, lane: Lane) -> Option<CallId> {
        if let Some(call) = self.by_request.get(&(id.clone(), lane)) {
            return Some(*call);
        }
        let mut all = self.by_request.range((id.clone(), Lane::MAIN)..=(id, Lane::new(u64::MAX)));
        all.next().filter(|_| all.next().is_none()).map(|(_, call)| *call)
    }

    pub(super) fn on_lane(&self, lane: Lane) -> Vec<CallId> {
        self.select(|open| open.route.lane == lane)
    }

    pub(super) fn unanswered(&self) -> Vec<CallId> {
        self.select(|open| open.stage != Stage::Answered)
    }

    fn select(&self, wanted: impl Fn(&OpenCall) -> bool) -> Vec<CallId> {
        self.open.iter().filter(|(_, open)| wanted(open)).map(|(call, _)| *call).collect()
    }

    pub(super) fn has_work(&self) -> bool {
        !self.running.is_empty() || !self.queued.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.cancelled.is_empty()
    }

    pub(super) fn first_overdue(&self, now: Tick) -> Option<(CallId, Duration)> {
        let (_, call) = self.running.first().filter(|(deadline, _)| *deadline <= now)?;
        Some((*call, self.open.get(call).map_or(Duration::ZERO, |open| open.timeout)))
    }

    pub(super) fn next_deadline(&self) -> Option<Tick> {
        let stall = match self.pressure {
            Pressure::Pausing(deadline) => Some(deadline),
            Pressure::None | Pressure::Shedding => None,
        };
        self.running.first().map(|(deadline, _)| *deadline).into_iter().chain(stall).min()
    }

    pub(super) fn note_stall(&mut self, now: Tick) {
        if matches!(self.pressure, Pressure::Pausing(deadline) if deadline <= now) {
            self.pressure = Pressure::Shedding;
        }
    }

    pub(super) fn is_pausing_input(&self) -> bool {
        matches!(self.pressure, Pressure::Pausing(_))
    }

    fn is_queue_short(&self, limits: &Limits) -> bool {
        self.queued.len() <= limits.queued_calls / 2 && self.queued_bytes <= limits.call_bytes / 2
    }

    fn is_queue_full(&self, limits: &Limits) -> bool {
        self.queued.len() >= limits.queued_calls || self.queued_bytes >= limits.call_bytes
    }
}
