//! The budget for output: what is held for peers, and room for the results of running calls.
//!
//! A result's size is known only once it is made. So a call sets aside room for what its entry has
//! lately given, and waits if there is none. A caller's oldest waiting call goes ahead even so:
//!
//! | If | Since |
//! |---|---|
//! | its caller holds nothing, and one other has overshot | nobody may shut the others out |
//! | younger calls have taken its room | their results may be read only after its own |
//! | little is held, and its caller has started none for a second | room that is only set aside may stay so for hours |

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{
    Budget, Call, Caller, Reply, Share,
    budget::ShareKind,
    line::{Line, Ticket},
};
use crate::{Limits, Tick};

/// A message of up to this size is covered by the limits on the number of calls and requests.
pub(super) const FREE_BYTES: usize = 8192;
/// The longest id or token that is repeated in what no budget covers.
pub(super) const ECHO_BYTES: usize = 1024;

/// How often a caller may start a call whose room is taken only by promises.
const PASS_INTERVAL: Duration = Duration::from_secs(1);
/// Callers are spread over this many accounts, and those in one take turns.
const ACCOUNTS: usize = 64;
/// How soon to look for room again, since nothing here can wake whoever waits.
const PAUSE: Duration = Duration::from_millis(10);
/// What each who waits adds to that, so that together they look 10,000 times a second at most.
const PAUSE_PER_WAITER: Duration = Duration::from_micros(100);
/// What each round adds in which all have looked and none has found room, as when a peer reads nothing.
const PAUSE_PER_ROUND: Duration = Duration::from_millis(4);
const MAX_ROUNDS: usize = 60;

/// One caller's way to the limit [`output_bytes`](Limits::output_bytes). Clones share that budget.
///
/// A machine holds its calls to this by itself. A driver that starts calls later than it is given them,
/// as on a pool of threads, also [`reserve`](Self::reserve)s before each and [`charge`](Self::charge)s after.
#[derive(Clone, Debug)]
pub struct OutputBudget {
    room: Arc<Room>,
    caller: Caller,
}

#[derive(Debug)]
struct Room {
    bytes: Budget,
    /// `None` if one machine has it alone, and keeps its calls in order itself.
    line: Option<Arc<Line>>,
    accounts: Box<[Account]>,
    waiters: AtomicUsize,
    /// How many pauses have begun since a call last found room.
    pauses: AtomicUsize,
    /// How many waits have ended.
    waits: AtomicUsize,
}

#[derive(Debug, Default)]
struct Account {
    /// In milliseconds, when its next pass is due. Zero while none of its calls has had to wait.
    next_pass: AtomicU64,
    /// What it held when an overtaken call first went ahead. It must be back there for the next.
    watermark: AtomicUsize,
    /// The ticket of the last that did. One that is older still need not wait for that.
    last_ahead: AtomicU64,
}

/// There is no room for a call's result yet. Keep this while the call waits.
#[derive(Debug)]
pub struct NoRoom(Arc<Room>);

/// How large the results of one tool, or of one kind of request, have lately been.
#[derive(Debug, Default)]
pub(crate) struct ResultSize(AtomicUsize);

/// The sizes for all but tools, which each have their own.
#[derive(Clone, Debug, Default)]
pub(super) struct ResultSizes {
    pub(super) prompts: Arc<ResultSize>,
    pub(super) resources: Arc<ResultSize>,
    pub(super) pages: Arc<ResultSize>,
    pub(super) tasks: Arc<ResultSize>,
    pub(super) methods: Arc<ResultSize>,
}

impl OutputBudget {
    /// A budget that several machines can [share](super::ServerMachine::set_output_budget).
    pub fn new(limits: &Limits) -> Self {
        Self::of(Budget::with_reserve(limits.output_bytes, limits.output_bytes), true)
    }

    pub(super) fn for_one_peer(limits: &Limits) -> Self {
        Self::of(Budget::for_one_caller(limits.output_bytes, limits.output_bytes), false)
    }

    fn of(bytes: Budget, is_shared: bool) -> Self {
        let accounts =
            (0..if is_shared { ACCOUNTS } else { 1 }).map(|_| Account::default()).collect();
        let line = is_shared.then(Line::new);
        let room =
            Room { bytes, line, accounts, waiters: 0.into(), pauses: 0.into(), waits: 0.into() };
        Self { room: Arc::new(room), caller: Caller::default() }
    }

    /// The same budget, charged to `caller`.
    #[must_use]
    pub fn for_caller(&self, caller: Caller) -> Self {
        Self { room: self.room.clone(), caller }
    }

    /// Who is charged.
    pub fn caller(&self) -> Caller {
        self.caller
    }

    /// What all callers hold and have set aside.
    pub fn used(&self) -> usize {
        self.room.bytes.used()
    }

    /// Sets aside room for the result of `call` in `reserved`, unless it has enough or needs none. Keep that
    /// until the call is answered.
    ///
    /// # Errors
    /// If the call must wait. It has then given up any room that it had, so that no two wait for each other.
    pub fn reserve(
        &self,
        now: impl FnOnce() -> Tick,
        call: &Call,
        reserved: &mut Option<Arc<Share>>,
    ) -> Result<(), NoRoom> {
        let Some(wanted) = self.wanted_by(call) else {
            // It may have waited while its size was unknown.
            call.ticket.get().inspect(|ticket| ticket.enter());
            return Ok(());
        };
        if let Some(earlier) = reserved.clone().or_else(|| call.reserved()) {
            if earlier.kind == ShareKind::Pass || earlier.size() >= wanted.max(1) {
                return Ok(());
            }
            earlier.force(0);
        }
        let ticket = self.ticket_of(call);
        if wanted > 0 || !self.has_room(0) {
            let Some(share) = self.find_room(now, wanted, ticket) else {
                ticket.into_iter().for_each(Ticket::wait);
                self.room.waiters.fetch_add(1, Relaxed);
                return Err(NoRoom(self.room.clone()));
            };
            self.room.pauses.store(0, Relaxed);
            *reserved = Some(Arc::new(share));
        }
        ticket.into_iter().for_each(Ticket::enter);
        Ok(())
    }

    /// Its place among the calls of other machines, which it draws the first time.
    pub(super) fn ticket_of<'a>(&self, call: &'a Call) -> Option<&'a Ticket> {
        let line = self.room.line.as_ref()?;
        Some(call.ticket.get_or_init(|| Box::new(line.ticket(self.caller))))
    }

    fn find_room(
        &self,
        now: impl FnOnce() -> Tick,
        wanted: usize,
        ticket: Option<&Ticket>,
    ) -> Option<Share> {
        let (bytes, account) = (&self.room.bytes, self.account());
        let mut share = bytes.share(self.caller);
        share.kind = ShareKind::Promised;
        let elders =
            ticket.filter(|_| self.room.waiters.load(Relaxed) > 0).map_or(0, Ticket::elders);
        // An elder may be stuck for another reason, so one call at a time can always run.
        let leaves_room = elders == 0
            || bytes.held_by(self.caller) == 0
            || self.has_room(wanted.saturating_mul(elders + 1));
        if wanted > 0 && leaves_room && share.resize(wanted) {
            account.next_pass.store(0, Relaxed);
            account.watermark.store(0, Relaxed);
            return Some(share);
        }
        if elders > 0 {
            return None;
        }
        if ticket.is_some_and(|ticket| self.may_overdraw(wanted, ticket)) {
            share.force(wanted.max(FREE_BYTES));
            return Some(share);
        }
        share.kind = ShareKind::Pass;
        self.take_pass(now()).then_some(share)
    }

    fn may_overdraw(&self, wanted: usize, ticket: &Ticket) -> bool {
        let (bytes, common) = (&self.room.bytes, self.room.bytes.common());
        let (held, total) = (bytes.held_by(self.caller), bytes.used().saturating_add(wanted));
        if held == 0 {
            let overshoot = bytes.most_held().saturating_sub(common);
            return total.saturating_sub(overshoot) <= common.saturating_mul(2);
        }
        // With little held, it is not a reader that it waits for.
        if !ticket.is_overtaken() || total > common.saturating_mul(3) || self.is_mostly_promised() {
            return false;
        }
        let Account { watermark, last_ahead, .. } = self.account();
        if watermark.load(Relaxed) == 0 || ticket.mark < last_ahead.load(Relaxed) {
            watermark.store(held, Relaxed);
        } else if held > watermark.load(Relaxed) + FREE_BYTES {
            return false;
        }
        last_ahead.store(ticket.mark, Relaxed);
        true
    }

    fn take_pass(&self, now: Tick) -> bool {
        let millis =
            |tick: Tick| u64::try_from(tick.since(Tick::default()).as_millis()).unwrap_or(u64::MAX);
        let next_pass = &self.account().next_pass;
        let due = next_pass.load(Relaxed);
        let is_due = due <= millis(now) && (due == 0 || self.is_mostly_promised());
        is_due
            && next_pass
                .compare_exchange(due, millis(now + PASS_INTERVAL), Relaxed, Relaxed)
                .is_ok()
            && due != 0
    }

    /// When a waiting call may go ahead although nothing else has changed.
    pub(super) fn next_pass(&self) -> Option<Tick> {
        let due = Duration::from_millis(self.account().next_pass.load(Relaxed));
        self.is_mostly_promised().then(|| Tick::new(due))
    }

    fn is_mostly_promised(&self) -> bool {
        self.room.bytes.held() < self.room.bytes.common() / 4
    }

    fn account(&self) -> &Account {
        &self.room.accounts[self.caller.party as usize % self.room.accounts.len()]
    }

    /// Whether results like that of `call` are known to be large.
    pub fn expects_much(&self, call: &Call) -> bool {
        self.wanted_by(call).is_some_and(|wanted| wanted > 0)
    }

    /// Whether nothing like `call` has given a result yet, so that its size cannot even be guessed.
    pub fn is_untried(&self, call: &Call) -> bool {
        call.results.as_ref().is_some_and(|results| results.0.load(Relaxed) == 0)
    }

    /// Notes that the result of `call` will have at least this size, for the calls that follow it.
    pub fn expect(&self, call: &Call, bytes: usize) {
        if let Some(results) = call.results.as_ref().filter(|_| bytes > FREE_BYTES) {
            results.learn(bytes);
        }
    }

    /// Counts a result that is on its way to its machine, in place of the room that was set aside.
    pub fn charge(&self, call: &Call, reply: &Reply) -> Option<Arc<Share>> {
        let bytes = reply.bytes();
        call.results.as_ref()?.learn(bytes);
        let share = (bytes > FREE_BYTES).then(|| Arc::new(self.hold(bytes)))?;
        if let Some(earlier) = call.reserved() {
            earlier.force(0);
        }
        Some(share)
    }

    /// Counts `bytes` that exist already.
    pub fn hold(&self, bytes: usize) -> Share {
        let share = self.room.bytes.share(self.caller);
        share.force(bytes);
        share
    }

    /// Whether it is so far past its limit that this caller must be given nothing large, not even what
    /// cannot wait.
    pub fn is_overrun(&self) -> bool {
        let limit = self.room.bytes.common();
        self.used() >= limit.saturating_add(limit / 2) && !self.has_room(0)
    }

    /// How much of a batch may wait for its other members. Once half of the budget is spent, those may
    /// be waiting for that very room.
    pub(super) fn batch_bytes(&self) -> usize {
        let limit = self.room.bytes.common();
        if self.used() > limit / 2 { limit / 1024 } else { usize::MAX }
    }

    pub(super) fn is_shared(&self) -> bool {
        self.room.line.is_some()
    }

    /// Whether any call has had to wait since the last look.
    pub(super) fn take_waited(&self) -> bool {
        self.room.waits.swap(0, Relaxed) + self.room.waiters.load(Relaxed) > 0
    }

    pub(super) fn could_reserve(&self, call: &Call) -> bool {
        self.wanted_by(call).is_none_or(|wanted| self.has_room(wanted))
    }

    /// Whatever others have overshot by, a caller who holds nothing may try an entry of unknown size.
    fn has_room(&self, bytes: usize) -> bool {
        self.room.bytes.has_room(self.caller, bytes)
            || (bytes == 0 && self.room.bytes.held_by(self.caller) == 0)
    }

    /// `None` if the call never waits, and zero if it waits only while the budget is spent.
    pub(super) fn wanted_by(&self, call: &Call) -> Option<usize> {
        let expected = call.results.as_ref()?.0.load(Relaxed);
        // A batch takes one request's place for up to `batch_messages` results.
        if expected == ResultSize::SMALL && !call.extras.as_ref().is_some_and(|it| it.is_batched) {
            return None;
        }
        // A result exists twice while it is encoded.
        Some((2 * expected.saturating_sub(FREE_BYTES)).min(self.room.bytes.common() / 2))
    }
}

impl NoRoom {
    /// How long to wait before the next try. Ask once for each wait, since the pauses grow until a call finds room.
    pub fn pause(&self) -> Duration {
        let waiters = self.0.waiters.load(Relaxed).max(1);
        let rounds = (self.0.pauses.fetch_add(1, Relaxed) / waiters).min(MAX_ROUNDS);
        let times = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        PAUSE + PAUSE_PER_WAITER * times(waiters) + PAUSE_PER_ROUND * times(rounds)
    }
}

impl Drop for NoRoom {
    fn drop(&mut self) {
        self.0.waiters.fetch_sub(1, Relaxed);
        self.0.waits.store(1, Relaxed);
    }
}

impl ResultSize {
    /// It has given results, and never one above `FREE_BYTES`. Zero is that it has given none.
    const SMALL: usize = 1;

    /// The estimate rises at once, and falls by a quarter with each smaller result.
    pub(super) fn learn(&self, bytes: usize) {
        let known = self.0.load(Relaxed);
        let estimate = if bytes <= FREE_BYTES && known <= Self::SMALL {
            Self::SMALL
        } else {
            bytes.max(known - known / 4)
        };
        if estimate != known {
            self.0.store(estimate, Relaxed);
        }
    }
}
