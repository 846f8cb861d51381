//! What waits to be transmitted, lane by lane.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::value::RawValue;

use super::{CallId, QuestionId, encode::Encoded};
use crate::machine::{Change, Lane, TransmitKind};

#[derive(Debug)]
pub(super) enum Item {
    Message(Encoded),
    /// Sent only if the call has not been cancelled by then.
    Response(CallId, Encoded),
    /// Goes before the call's response, and is sent only if that still will be.
    Related(CallId, Encoded),
    /// Sent only if the question is still open.
    Question(QuestionId, Encoded),
    /// Sent only if this subscriber still wants it.
    Change(CallId, Change),
    /// Stands for the call's latest progress, whatever that is by then.
    Progress(CallId),
}

impl Item {
    fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Message(it) | Self::Response(_, it) | Self::Related(_, it) => it.json.len(),
                Self::Question(_, it) => it.json.len(),
                Self::Progress(_) | Self::Change(..) => 0,
            }
    }
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    main: VecDeque<Item>,
    others: BTreeMap<Lane, VecDeque<Item>>,
    bytes: usize,
    /// The lanes whose client takes a response and nothing before it.
    pub(super) reply_only: BTreeSet<Lane>,
    /// The client has opened a stream for the main lane.
    pub(super) has_side_stream: bool,
    /// The lanes to look at again, once someone has asked for that.
    pub(super) touched: Option<BTreeSet<Lane>>,
}

impl Outbox {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn push(&mut self, lane: Lane, item: Item) {
        self.bytes += item.bytes();
        self.queue(lane).push_back(item);
        self.touch(lane);
    }

    /// Where the questions of a call on `lane` go.
    pub(super) fn side_lane(&self, lane: Lane) -> Lane {
        if self.reply_only.contains(&lane) { Lane::MAIN } else { lane }
    }

    pub(super) fn touch(&mut self, lane: Lane) {
        if let Some(lanes) = &mut self.touched {
            lanes.insert(lane);
        }
    }

    pub(super) fn shrink(&mut self) {
        if self.bytes == 0 {
            *self = Self {
                has_side_stream: self.has_side_stream,
                touched: self.touched.take().map(|lanes| lanes.into_iter().collect()),
                ..Self::default()
            };
        }
    }

    pub(super) fn pop(&mut self, lane: Lane) -> Option<Item> {
        /// The room kept for the next burst.
        const KEPT_ITEMS: usize = 256;
        let queue = self.queue(lane);
        let item = queue.pop_front();
        if queue.is_empty() {
            queue.shrink_to(KEPT_ITEMS);
            self.others.remove(&lane);
        }
        item.inspect(|item| self.bytes -= item.bytes())
    }

    pub(super) fn is_empty(&self, lane: Lane) -> bool {
        if lane == Lane::MAIN {
            self.main.is_empty()
        } else {
            self.others.get(&lane).is_none_or(VecDeque::is_empty)
        }
    }

    pub(super) fn clear(&mut self, lane: Lane) {
        while self.pop(lane).is_some() {}
    }

    /// Replaces a batch at the head of the lane with its members.
    pub(super) fn split_leading_batch(&mut self, lane: Lane) {
        let Some(Item::Message(Encoded { json, kind: TransmitKind::Batch, .. })) =
            self.queue(lane).front()
        else {
            return;
        };
        let members: Vec<Box<RawValue>> = serde_json::from_slice(json).unwrap_or_default();
        self.pop(lane);
        for member in members.into_iter().rev() {
            let item = Item::Message(Encoded::new(member.get().into(), TransmitKind::Result));
            self.bytes += item.bytes();
            self.queue(lane).push_front(item);
        }
    }

    fn queue(&mut self, lane: Lane) -> &mut VecDeque<Item> {
        if lane == Lane::MAIN { &mut self.main } else { self.others.entry(lane).or_default() }
    }
}
