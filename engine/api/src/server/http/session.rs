//! A legacy session as one task, so that its calls outlive their responses.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    future::poll_fn,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use futures_channel::oneshot;
use http::Response;

use super::{HttpBody, Service, body};
use crate::{
    machine::{HttpConnection, HttpRequest, HttpTransmit, Lane},
    runtime::{Notified, lock, take_turns},
    server::{alone::Alone, driver::OwnedDriver},
};

/// How far a session runs ahead of a response's reader.
const MAX_CHUNKS: usize = 16;

/// A response, or the request back if its session has ended.
type Answer = Result<Response<HttpBody>, Box<HttpRequest>>;

/// How requests and readers reach a session's task.
#[derive(Default)]
pub(super) struct Mailbox(Notified<Mail>);

#[derive(Default)]
struct Mail {
    requests: Vec<(Box<HttpRequest>, oneshot::Sender<Answer>)>,
    /// The responses whose readers have caught up or left.
    lanes: BTreeSet<Lane>,
    is_closed: bool,
}

/// The table's hold on a session, which ends when this is dropped.
pub(super) struct SessionHandle(Arc<Mailbox>);

struct Session {
    /// Weak, so that sessions end with their service.
    service: Weak<Service>,
    mailbox: Arc<Mailbox>,
    driver: OwnedDriver<HttpConnection>,
    pipes: BTreeMap<Lane, PipeWriter>,
    /// The requests that take only JSON, and so get no head before their result.
    undecided: BTreeMap<Lane, oneshot::Sender<Answer>>,
}

#[derive(Default)]
struct Pipe {
    chunks: VecDeque<Bytes>,
    /// One of its ends has been dropped.
    is_broken: bool,
}

/// Dropping it ends the response, after what was written.
struct PipeWriter(Arc<Notified<Pipe>>);

pub(super) struct PipeReader {
    pipe: Arc<Notified<Pipe>>,
    mailbox: Arc<Mailbox>,
    lane: Lane,
}

/// Answers the `initialize` that has opened a session, and starts its task.
pub(super) fn open(service: &Arc<Service>, mut alone: Alone<HttpConnection>) -> Response<HttpBody> {
    let mut id = [0; 16];
    service.runtime.fill_random(&mut id);
    let mailbox = Arc::<Mailbox>::default();

    let evicted =
        lock(&service.sessions).insert(&mut alone.connection, id, SessionHandle(mailbox.clone()));
    drop(evicted);
    let inbox = alone.inbox();
    let driver = alone.drive(inbox);
    let mut session = Session {
        service: Arc::downgrade(service),
        mailbox,
        driver,
        pipes: BTreeMap::new(),
        undecided: BTreeMap::new(),
    };
    let response =
        session.respond(HttpConnection::FIRST).unwrap_or_else(|| body::response(None, None));
    session.transmit();
    if !session.driver.connection.is_done() {
        service.runtime.spawn(Box::pin(poll_fn(move |cx| take_turns(cx, |cx| session.turn(cx)))));
    }
    response
}

impl Session {
    fn turn(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        let mail = self.mailbox.take(cx);
        if mail.is_closed {
            self.driver.connection.close();
        }
        self.driver.turn();
        for lane in mail.lanes {
            self.pump(lane);
        }
        let mut answers = Vec::new();
        for (request, answer) in mail.requests {
            let driver = &mut *self.driver;
            let received = driver.connection.receive(driver.now, *request);
            driver.act();
            match received.map(|lane| (lane, self.respond(lane))) {
                Ok((_, Some(response))) => answers.push((answer, response)),
                Ok((lane, None)) => drop(self.undecided.insert(lane, answer)),
                Err(refusal) => answers.push((answer, refusal.map(HttpBody::from))),
            }
        }
        // The table must know of a session's end before its client does.
        self.transmit();
        for (answer, response) in answers {
            drop(answer.send(Ok(response)));
        }
        if self.driver.connection.is_done() {
            return Poll::Ready(Some(()));
        }
        self.driver.poll_due(cx).map(|()| None)
    }

    fn respond(&mut self, lane: Lane) -> Option<Response<HttpBody>> {
        let driver = &mut *self.driver;
        let head = driver.connection.poll_transmit(driver.now, lane)?;
        if !matches!(head, HttpTransmit::Stream(_)) {
            return Some(body::response(Some(head), None));
        }
        let pipe = Arc::<Notified<Pipe>>::default();
        self.pipes.insert(lane, PipeWriter(pipe.clone()));
        self.pump(lane);
        let reader = PipeReader { pipe, mailbox: self.mailbox.clone(), lane };
        Some(body::response(Some(head), Some(body::Source::Session(reader))))
    }

    /// Moves what is ready to the responses, and tells the table how the session stands.
    fn transmit(&mut self) {
        let now = self.driver.now;
        while let Some(lane) = self.driver.connection.poll_ready(now) {
            match self.undecided.remove(&lane).map(|answer| (answer, self.respond(lane))) {
                Some((answer, Some(response))) => drop(answer.send(Ok(response))),
                Some((answer, None)) => drop(self.undecided.insert(lane, answer)),
                None => self.pump(lane),
            }
        }
        if self.driver.connection.has_news()
            && let Some(service) = self.service.upgrade()
        {
            let evicted = lock(&service.sessions).update(&mut self.driver.connection);
            drop(evicted);
        }
        if self.pipes.is_empty() {
            self.pipes = BTreeMap::new();
            self.driver.shrink_to_fit();
        }
    }

    /// A session that has closed waits for no reader.
    fn pump(&mut self, lane: Lane) {
        let driver = &mut *self.driver;
        while let Some(PipeWriter(pipe)) = self.pipes.get(&lane) {
            let (is_broken, length) = pipe.with(|pipe| (pipe.is_broken, pipe.chunks.len()));
            if is_broken {
                driver.connection.disconnected(driver.now, lane);
            } else if length >= MAX_CHUNKS && !driver.machine().is_closed() {
                return;
            }
            match driver.connection.poll_transmit(driver.now, lane) {
                Some(HttpTransmit::Chunk(chunk)) => pipe.edit(|pipe| pipe.chunks.push_back(chunk)),
                None if !is_broken => return,
                _ => drop(self.pipes.remove(&lane)),
            }
        }
    }
}

/// It is dropped early if its runtime stops, and no request may then wait for ever.
impl Drop for Session {
    fn drop(&mut self) {
        self.mailbox.0.with(|mail| mail.is_closed = true);
        for (request, answer) in self.mailbox.take(&Context::from_waker(Waker::noop())).requests {
            drop(answer.send(Err(request)));
        }
        self.driver.connection.close();
        self.pipes.clear();
        self.transmit();
    }
}

impl Mailbox {
    pub(super) async fn serve(&self, request: HttpRequest) -> Answer {
        let (answer, answered) = oneshot::channel();
        self.0.edit(|mail| match mail.is_closed {
            true => drop(answer.send(Err(Box::new(request)))),
            false => mail.requests.push((Box::new(request), answer)),
        });
        // Only a panic in the session's task leaves a request unanswered.
        let mut failure = Response::default();
        *failure.status_mut() = http::StatusCode::INTERNAL_SERVER_ERROR;
        answered.await.unwrap_or(Ok(failure))
    }

    fn take(&self, cx: &Context<'_>) -> Mail {
        self.0.watch(cx, |mail| {
            std::mem::replace(mail, Mail { is_closed: mail.is_closed, ..Mail::default() })
        })
    }
}

impl SessionHandle {
    pub(super) fn mailbox(&self) -> Arc<Mailbox> {
        self.0.clone()
    }
}

impl Drop for SessionHandle {
    fn drop(&mut self) {
        self.0.0.edit(|mail| mail.is_closed = true);
    }
}

impl Drop for PipeWriter {
    fn drop(&mut self) {
        self.0.edit(|pipe| pipe.is_broken = true);
    }
}

impl PipeReader {
    pub(super) fn poll(&self, cx: &Context<'_>) -> Poll<HttpTransmit> {
        let taken = self.pipe.poll(cx, |pipe| match pipe.chunks.pop_front() {
            None if !pipe.is_broken => Poll::Pending,
            chunk => Poll::Ready((chunk, pipe.chunks.is_empty() && !pipe.is_broken)),
        });
        taken.map(|(chunk, wants_more)| {
            if wants_more {
                self.wake_session();
            }
            chunk.map_or(HttpTransmit::End, HttpTransmit::Chunk)
        })
    }

    fn wake_session(&self) {
        self.mailbox.0.edit(|mail| mail.lanes.insert(self.lane));
    }
}

impl Drop for PipeReader {
    fn drop(&mut self) {
        if !self.pipe.with(|pipe| std::mem::replace(&mut pipe.is_broken, true)) {
            self.wake_session();
        }
    }
}
