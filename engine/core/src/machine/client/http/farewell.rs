//! How a closed client takes leave: it sends its last notices, and then deletes its session.

use std::time::Duration;

use http::Method;

use super::{HttpClientMachine, exchange::Role};
use crate::Tick;

/// How long a server gets to take the last notices, and then again to delete the session.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Farewell {
    NotBegun,
    LastNotices(Tick),
    Deleting(Tick),
    Done,
}

impl Farewell {
    pub(super) fn deadline(self) -> Option<Tick> {
        match self {
            Self::LastNotices(deadline) | Self::Deleting(deadline) => Some(deadline),
            Self::NotBegun | Self::Done => None,
        }
    }
}

impl HttpClientMachine {
    pub(super) fn begin_farewell(&mut self) {
        if self.farewell == Farewell::NotBegun && self.client.failure().is_some() {
            // An HTTP+SSE server takes notices only while its stream is open.
            self.abort_all(|role| !matches!(role, Role::Notice | Role::SharedStream));
            self.farewell = Farewell::LastNotices(self.client.now + PATIENCE);
        }
    }

    pub(super) fn continue_farewell(&mut self) {
        let now = self.client.now;
        if let Farewell::LastNotices(deadline) = self.farewell
            && (self.exchanges.notices == 0 || deadline <= now)
        {
            self.abort_all(|_| true);
            if self.session.id.is_some() {
                self.start(Role::Farewell, self.request(Method::DELETE, &self.session));
            }
            self.farewell = Farewell::Deleting(now + PATIENCE);
        }
        if let Farewell::Deleting(deadline) = self.farewell
            && (self.exchanges.is_empty() || deadline <= now)
        {
            self.abort_all(|_| true);
            self.farewell = Farewell::Done;
        }
    }
}
