//! Which of a pool's jobs runs next. It has no threads and no clock of its own.

use std::collections::BTreeMap;

use super::OwnKeys;
use crate::machine::{Budget, Caller, Share};

/// How many jobs of a burst start before one has shown how large their results are.
const FIRST_WIDTH: usize = 8;
/// The same for a handler that has never given a result. Jobs that compete for the processors all end late,
/// and by then many more would have started.
const UNTRIED_WIDTH: usize = 2;

/// How many waiting callers are compared for one thread, so that many of them cost no more than few.
const CALLERS_COMPARED: usize = 64;

pub(super) type Work = Box<dyn FnOnce() + Send>;

/// What a job's turn depends on, beside its age.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin {
    /// Whose share of the threads it takes.
    pub(crate) caller: Option<Caller>,
    /// Any number that names its handler. The jobs of one handler start a few at a time.
    pub(crate) handler: Option<usize>,
    /// Its handler has never given a result.
    pub(crate) is_untried: bool,
}

struct Job {
    work: Work,
    origin: Origin,
}

/// A job's claim on its thread, to be given to [`Jobs::finish`].
pub(super) struct Turn {
    handler: Option<usize>,
    share: Option<Share>,
}

/// Each map is by ticket, so that a cancelled job can leave it.
pub(super) struct Jobs {
    last_ticket: u64,
    fresh: BTreeMap<u64, Job>,
    /// Those whose callers have all the threads that they may.
    over_share: BTreeMap<(Caller, u64), Job>,
    /// The caller after whom the next comparison begins.
    cursor: Caller,
    /// A thread has been freed since a comparison last found nobody.
    has_freed: bool,
    bursts: OwnKeys<usize, Burst>,
    /// How many jobs wait in `bursts`.
    paced: usize,
    threads: Budget,
}

/// One handler's jobs, for as long as any runs.
struct Burst {
    running: usize,
    width: usize,
    waiting: BTreeMap<u64, Job>,
}

impl Jobs {
    pub(super) fn new(threads: usize) -> Self {
        let (fresh, over_share, cursor, has_freed, bursts) = Default::default();
        Self {
            last_ticket: 0,
            fresh,
            over_share,
            cursor,
            has_freed,
            bursts,
            paced: 0,
            threads: Budget::new(threads),
        }
    }

    pub(super) fn push(&mut self, work: Work, origin: Origin) -> u64 {
        self.last_ticket += 1;
        self.fresh.insert(self.last_ticket, Job { work, origin });
        self.last_ticket
    }

    pub(super) fn last_ticket(&self) -> u64 {
        self.last_ticket
    }

    /// The ticket of the oldest job that no thread has looked at.
    pub(super) fn first_fresh(&self) -> Option<u64> {
        self.fresh.keys().next().copied()
    }

    /// Whether some jobs wait for [`widen`](Self::widen).
    pub(super) fn is_pacing(&self) -> bool {
        self.paced > 0
    }

    pub(super) fn withdraw(&mut self, ticket: u64, origin: Origin) -> Option<Work> {
        let job = self.fresh.remove(&ticket);
        let job = job.or_else(|| self.over_share.remove(&(origin.caller?, ticket)));
        let job = job.or_else(|| {
            let job = self.bursts.get_mut(&origin.handler?)?.waiting.remove(&ticket)?;
            self.paced -= 1;
            Some(job)
        });
        job.map(|job| job.work)
    }

    /// The next job that may start. Those that may not are set aside.
    pub(super) fn start(&mut self) -> Option<(Work, Turn)> {
        loop {
            let (ticket, job) = self.take_deserving().or_else(|| self.fresh.pop_first())?;
            let Origin { caller, handler, is_untried } = job.origin;
            if let Some(burst) = handler.and_then(|handler| self.bursts.get_mut(&handler))
                && burst.running >= burst.width
            {
                burst.waiting.insert(ticket, job);
                self.paced += 1;
                continue;
            }
            let mut share = caller.map(|caller| self.threads.share(caller));
            if let Some((caller, share)) = caller.zip(share.as_mut())
                && !share.resize(1)
            {
                self.over_share.insert((caller, ticket), job);
                continue;
            }
            if let Some(handler) = handler {
                let width = if is_untried { UNTRIED_WIDTH } else { FIRST_WIDTH };
                let new = Burst { running: 0, width, waiting: BTreeMap::new() };
                self.bursts.entry(handler).or_insert(new).running += 1;
            }
            return Some((job.work, Turn { handler, share }));
        }
    }

    /// The oldest job of whoever holds least, among the callers that may have a thread again.
    fn take_deserving(&mut self) -> Option<(u64, Job)> {
        if !self.has_freed {
            return None;
        }
        let after = |caller: Caller| {
            let later = self.over_share.range((caller, u64::MAX)..).next();
            later.or(self.over_share.first_key_value()).map(|(key, _)| *key)
        };
        let first = after(self.cursor)?;
        let round =
            std::iter::successors(Some(first), |key| after(key.0).filter(|next| *next != first));
        let compared = Vec::from_iter(round.take(CALLERS_COMPARED));
        self.cursor = compared.last()?.0;
        let key = compared
            .into_iter()
            .filter(|&(caller, _)| self.threads.has_room(caller, 1))
            .min_by_key(|&(caller, ticket)| (self.threads.held_by(caller), ticket));
        self.has_freed = key.is_some();
        let key = key?;
        self.over_share.remove(&key).map(|job| (key.1, job))
    }

    pub(super) fn finish(&mut self, Turn { handler, share }: Turn) {
        self.has_freed |= share.is_some();
        drop(share);
        let Some(handler) = handler else { return };
        let Some(burst) = self.bursts.get_mut(&handler) else { return };
        burst.running -= 1;
        self.paced -= burst.widen(&mut self.fresh);
        if burst.running == 0 {
            self.bursts.remove(&handler);
        }
    }

    /// Lets twice as many jobs run of each handler that has some waiting.
    pub(super) fn widen(&mut self) {
        for burst in self.bursts.values_mut() {
            self.paced -= burst.widen(&mut self.fresh);
        }
    }
}

impl Burst {
    /// Gives any waiting jobs another try, and says how many.
    fn widen(&mut self, fresh: &mut BTreeMap<u64, Job>) -> usize {
        let waiting = std::mem::take(&mut self.waiting);
        let count = waiting.len();
        if count > 0 {
            self.width *= 2;
            fresh.extend(waiting);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(jobs: &mut Jobs, count: usize, name: &str, handler: Option<usize>) {
        for _ in 0..count {
            jobs.push(Box::new(|| {}), origin(name, handler));
        }
    }

    fn origin(name: &str, handler: Option<usize>) -> Origin {
        Origin { caller: Some(Caller::principal(name)), handler, is_untried: false }
    }

    fn start_all(jobs: &mut Jobs) -> Vec<Turn> {
        std::iter::from_fn(|| jobs.start()).map(|(_, turn)| turn).collect()
    }

    #[test]
    fn a_greedy_caller_leaves_threads_for_another() {
        let mut jobs = Jobs::new(256);
        push(&mut jobs, 1000, "greedy", None);
        let greedy = start_all(&mut jobs);
        assert_eq!(greedy.len(), 240);
        push(&mut jobs, 2, "modest", None);
        assert_eq!(start_all(&mut jobs).len(), 2);
    }

    #[test]
    fn freed_threads_go_to_whoever_holds_least() {
        let mut jobs = Jobs::new(256);
        push(&mut jobs, 1000, "first", None);
        let first = start_all(&mut jobs);
        push(&mut jobs, 1000, "second", None);
        let mut started = start_all(&mut jobs);
        for turn in first {
            jobs.finish(turn);
            started.extend(start_all(&mut jobs));
        }
        let held = |name| jobs.threads.held_by(Caller::principal(name));
        assert_eq!((held("first"), held("second")), (120, 120));
    }

    #[test]
    fn a_handler_starts_narrow_and_widens_with_time_or_a_result() {
        let mut jobs = Jobs::new(256);
        push(&mut jobs, 100, "ada", Some(1));
        let mut first = start_all(&mut jobs);
        assert_eq!((first.len(), jobs.is_pacing()), (8, true));
        push(&mut jobs, 1, "ada", Some(2));
        let other = start_all(&mut jobs);
        assert_eq!(other.len(), 1);
        jobs.widen();
        let second = start_all(&mut jobs);
        assert_eq!(second.len(), 8);
        jobs.finish(first.remove(0));
        assert_eq!(start_all(&mut jobs).len(), 17);
    }

    #[test]
    fn a_handler_that_has_never_given_a_result_starts_narrower_still() {
        let mut jobs = Jobs::new(256);
        for _ in 0..100 {
            jobs.push(Box::new(|| {}), Origin { is_untried: true, ..origin("ada", Some(1)) });
        }
        let first = start_all(&mut jobs);
        jobs.widen();
        assert_eq!((first.len(), start_all(&mut jobs).len()), (2, 2));
    }

    #[test]
    fn a_job_can_leave_wherever_it_waits() {
        for (threads, handler) in [(4, None), (256, Some(1))] {
            let mut jobs = Jobs::new(threads);
            push(&mut jobs, 9, "ada", handler);
            let _running = start_all(&mut jobs);
            let origin = origin("ada", handler);
            assert!(jobs.withdraw(9, origin).is_some());
            assert!(jobs.withdraw(1, origin).is_none() && !jobs.is_pacing());
        }
    }
}
