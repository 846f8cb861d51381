//! The table of open calls: which run, which wait, and when input must pause for them.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque, btree_map::Entry},
    time::Duration,
};

use super::{Call, CallId, OpenCall, QuestionId, reply::Expected};
use crate::{
    Limits,
    machine::Lane,
    time::Tick,
    wire::{RequestId, RpcError},
};

#[derive(Debug)]
pub(super) struct Row {
    pub(super) open: OpenCall,
    pub(super) stage: Stage,
    /// How many of its notifications found no room.
    pub(super) dropped: u32,
    /// Those that it has put to a legacy client, some of which may have been answered.
    pub(super) questions: Vec<QuestionId>,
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
pub(super) enum Stage {
    Queued,
    Running {
        deadline: Tick,
    },
    /// A listen stream, which needs no slot and has no deadline.
    Listening,
    Answered,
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
    rows: BTreeMap<CallId, Row>,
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
    cancelled_by_lane: BTreeSet<(Lane, CallId)>,
    running_bytes: usize,
    pressure: Pressure,
}

impl Calls {
    /// Whether a new call could run now, with none waiting before it.
    pub(super) fn has_room(&self, bytes: usize, limits: &Limits) -> bool {
        self.queued.is_empty() && self.can_run(bytes, limits)
    }

    fn can_run(&self, bytes: usize, limits: &Limits) -> bool {
        self.running.len() < limits.running_calls
            && (self.running.is_empty() || self.running_bytes + bytes <= limits.call_bytes)
    }

    pub(super) fn enqueue(
        &mut self,
        call: Call,
        open: OpenCall,
        limits: &Limits,
    ) -> Result<(), RpcError> {
        if self.is_queue_full(limits) {
            return Err(RpcError::internal(format!(
                "The server is busy: {} calls run and {} wait, with no room left under the limits \
                 `running_calls`, `queued_calls` and `call_bytes`. Try again later",
                self.running.len(),
                self.queued.len(),
            )));
        }
        self.queued_bytes += open.bytes;
        self.insert(open, Stage::Queued);
        self.queued.push_back(call);
        Ok(())
    }

    pub(super) fn insert_running(&mut self, now: Tick, open: OpenCall) {
        let deadline = now + open.timeout;
        self.running.insert((deadline, open.call));
        self.running_bytes += open.bytes;
        self.insert(open, Stage::Running { deadline });
    }

    #[cfg(feature = "audit")]
    pub(super) fn minted(&self) -> u64 {
        self.minted
    }

    pub(super) fn mint(&mut self) -> CallId {
        self.minted += 1;
        CallId(self.minted)
    }

    pub(super) fn insert(&mut self, open: OpenCall, stage: Stage) {
        let lane = open.route.lane;
        if !matches!(open.expected, Expected::Nothing) {
            self.by_request.insert((open.id.clone(), lane), open.call);
        }
        if lane != Lane::MAIN {
            *self.lanes.entry(lane).or_default() += 1;
        }
        self.rows.insert(
            open.call,
            Row { open, stage, dropped: 0, questions: Vec::new(), is_held: false },
        );
    }

    /// Starts the oldest queued call if there is room for it.
    pub(super) fn start_next(&mut self, now: Tick, limits: &Limits) -> Option<Call> {
        if let Some(next) = self.queued.front().map(Call::id)
            && self.rows.get(&next).is_some_and(|row| self.can_run(row.open.bytes, limits))
            && let Some(row) = self.rows.get_mut(&next)
        {
            let deadline = now + row.open.timeout;
            row.stage = Stage::Running { deadline };
            self.running.insert((deadline, next));
            self.running_bytes += row.open.bytes;
            self.queued_bytes -= row.open.bytes;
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
    pub(super) fn finish(&mut self, call: CallId) -> Option<&OpenCall> {
        let Row { open, stage, .. } = self.rows.get_mut(&call)?;
        open.reserved = None;
        match std::mem::replace(stage, Stage::Answered) {
            Stage::Answered => return None,
            Stage::Listening => return Some(open),
            Stage::Queued => {
                let at = self.queued.partition_point(|queued| queued.id() < call);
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
        let Some(&Row { ref open, stage: Stage::Running { deadline }, is_held: true, .. }) =
            self.rows.get(&call)
        else {
            return false;
        };
        self.cancelled
            .insert(call, Cancelled { deadline, bytes: open.bytes, lane: open.route.lane });
        self.cancelled_by_lane.insert((open.route.lane, call));
        true
    }

    /// Ends a call's hold. If it has been cancelled, that frees its slot, and gives its lane.
    pub(super) fn release(&mut self, call: CallId) -> Option<Lane> {
        if let Some(row) = self.rows.get_mut(&call) {
            row.is_held = false;
        }
        let Cancelled { deadline, bytes, lane } = self.cancelled.remove(&call)?;
        self.cancelled_by_lane.remove(&(lane, call));
        self.running.remove(&(deadline, call));
        self.running_bytes -= bytes;
        Some(lane)
    }

    pub(super) fn running_ids(&self) -> Vec<CallId> {
        self.running.iter().map(|(_, call)| *call).collect()
    }

    #[cfg(feature = "http")]
    pub(super) fn has_cancelled(&self, lane: Lane) -> bool {
        self.cancelled_by_lane.range((lane, CallId(0))..=(lane, CallId(u64::MAX))).next().is_some()
    }

    pub(super) fn remove(&mut self, call: CallId) -> Option<OpenCall> {
        // A cancel is no sign that calls finish, or a peer could renew the pause at will.
        let pressure = self.pressure;
        self.finish(call);
        self.pressure = pressure;
        let open = self.rows.remove(&call)?.open;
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

    pub(super) fn get_mut(&mut self, call: CallId) -> Option<&mut Row> {
        self.rows.get_mut(&call)
    }

    pub(super) fn running(&mut self, call: CallId) -> Option<&mut Row> {
        self.get_mut(call).filter(|row| matches!(row.stage, Stage::Running { .. }))
    }

    pub(super) fn is_running(&self, call: CallId) -> bool {
        self.rows.get(&call).is_some_and(|row| matches!(row.stage, Stage::Running { .. }))
    }

    pub(super) fn queued(&self) -> impl Iterator<Item = &Call> {
        self.queued.iter()
    }

    pub(super) fn uses(&self, lane: Lane) -> bool {
        match lane {
            Lane::MAIN => self.rows.len() > self.lanes.values().sum(),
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
        call.and_then(|call| self.rows.get(call)).is_some_and(|row| row.stage != Stage::Answered)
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
        self.select(|row| row.open.route.lane == lane)
    }

    pub(super) fn unanswered(&self) -> Vec<CallId> {
        self.select(|row| row.stage != Stage::Answered)
    }

    fn select(&self, wanted: impl Fn(&Row) -> bool) -> Vec<CallId> {
        self.rows.iter().filter(|(_, row)| wanted(row)).map(|(call, _)| *call).collect()
    }

    pub(super) fn has_work(&self) -> bool {
        !self.running.is_empty() || !self.queued.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.cancelled.is_empty()
    }

    pub(super) fn first_overdue(&self, now: Tick) -> Option<(CallId, Duration)> {
        let (_, call) = self.running.first().filter(|(deadline, _)| *deadline <= now)?;
        Some((*call, self.rows.get(call).map_or(Duration::ZERO, |row| row.open.timeout)))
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
