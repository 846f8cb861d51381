//! What exchanges report to the link, and what it tells the machine of that.

use http::{HeaderValue, Uri};

use super::{
    exchange::{Failure, Post},
    link::{HttpLink, Stage},
};
use crate::{
    client::driver::Driver,
    codec::Frame,
    http::headers,
    machine::{ClientError, Diagnostic},
    runtime::Giver,
    transport::Port,
    wire::RequestId,
};

pub(super) enum Report {
    Message {
        message: Vec<u8>,
        request: Option<RequestId>,
        verdict: Giver<bool>,
    },
    /// The stream of this request, or else the session's, is alive.
    BytesArrived(Option<RequestId>),
    Session(HeaderValue),
    /// The server speaks HTTP+SSE, and takes its messages there.
    Endpoint(Uri, Post),
    Posted(Post, Result<(), Failure>),
    /// The stream of this session has opened, without the events from before.
    Gap(Option<HeaderValue>),
    /// The stream of this session has ended.
    Listened(Option<HeaderValue>, Result<(), Failure>),
    Reauthorized,
    Disconnected(ClientError),
}

impl HttpLink {
    pub(super) fn note(&mut self, report: Report, driver: &mut Driver) {
        let now = driver.now;
        match report {
            Report::Message { message, request, verdict } => {
                driver.receive(Frame::from_bytes(message));
                verdict.give(request.is_none_or(|request| driver.machine.is_awaited(&request)));
            }
            Report::BytesArrived(request) => driver.machine.bytes_arrived(now, request.as_ref()),
            Report::Session(mut id) => {
                id.set_sensitive(true);
                self.session = Some(id);
            }
            Report::Endpoint(endpoint, post) => {
                self.endpoint = Some(endpoint);
                driver.machine.watch_shared_stream();
                self.dispatch(Post {
                    endpoint: self.endpoint.clone(),
                    opens_session: false,
                    ..post
                });
            }
            Report::Posted(post, outcome) => self.posted(&post, outcome, driver),
            Report::Gap(session) | Report::Listened(session, _) if session != self.session => {}
            Report::Gap(_) => driver.machine.notifications_missed(),
            Report::Listened(_, Ok(())) => {}
            Report::Listened(_, Err(Failure::SessionLost)) => self.lose_session(driver),
            Report::Listened(_, Err(Failure::NotStreamable(error) | Failure::Other(error))) => {
                let is_refusal = error.status().is_some() && !error.is_transient();
                self.stage = if is_refusal { Stage::Refused } else { Stage::Deaf };
                driver.diagnose(Diagnostic::Transport(error.to_string()));
                driver.machine.notifications_lost(&error);
            }
            Report::Reauthorized => {
                driver.machine.clear_cache();
                driver.machine.postpone_opening(now);
            }
            Report::Disconnected(error) => driver.machine.disconnected(now, error),
        }
    }

    fn posted(&mut self, post: &Post, outcome: Result<(), Failure>, driver: &mut Driver) {
        let is_current = post.headers.get(&headers::SESSION_ID) == self.session.as_ref();
        match &post.request {
            Some(request) => drop(self.requests.remove(request)),
            None => self.notices -= 1,
        }
        if post.request.is_none() && is_current && self.stage == Stage::Confirming {
            // Opening another session for this would never end. The next request finds out.
            self.listen();
        } else if matches!(outcome, Err(Failure::SessionLost)) && is_current {
            self.lose_session(driver);
        }
        match (outcome, &post.request) {
            (Ok(()), _) | (Err(Failure::SessionLost), None) => {}
            (Err(Failure::SessionLost), Some(request)) => {
                driver.machine.request_turned_away(driver.now, request)
            }
            (Err(Failure::NotStreamable(error) | Failure::Other(error)), Some(request)) => {
                driver.machine.request_failed(driver.now, request, error);
            }
            (Err(Failure::NotStreamable(error) | Failure::Other(error)), None) => {
                driver.diagnose(Diagnostic::Transport(error.to_string()));
            }
        }
    }

    fn lose_session(&mut self, driver: &mut Driver) {
        self.listener.cancel();
        (self.session, self.stage) = (None, Stage::Alone);
        driver.machine.session_lost(driver.now);
    }
}
