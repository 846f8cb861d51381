//! Runs each of the machine's exchanges as a task, and gives the machine what they report.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_channel::mpsc;
use futures_core::Stream;
use http::{Request, request, response};

use super::{AuthContext, Authorizer, CHUNK_BYTES, HttpRoute};
use crate::{
    Tick,
    client::{
        ClientError,
        driver::Driver,
        link::{Link, Open, Opened},
    },
    machine::{ClientConfig, ClientMachine, ExchangeId, HttpAction, HttpClientMachine},
    runtime::{BoxFuture, Cancellation, Runtime, Timer, take_turns},
    server::catch_async,
};

/// How many reports may wait for the machine, beside one for each task. So a server that floods
/// is read no faster than it is understood.
const WAITING_REPORTS: usize = 16;

enum Report {
    Response(Box<(request::Parts, response::Parts)>),
    Chunk(Vec<u8>),
    End,
    Failure(ClientError),
    ChallengeAnswered(bool),
}

struct HttpLink {
    machine: HttpClientMachine,
    cx: AuthContext,
    authorizer: Option<Arc<dyn Authorizer>>,
    tasks: BTreeMap<ExchangeId, Cancellation>,
    sender: mpsc::Sender<(ExchangeId, Report)>,
    reports: mpsc::Receiver<(ExchangeId, Report)>,
}

impl Open<HttpRoute> for HttpRoute {
    fn open(self, runtime: &Arc<dyn Runtime>, config: ClientConfig) -> Result<Opened, ClientError> {
        let Self { target, fetch } = self;
        let mut machine = HttpClientMachine::new(config, &target.url, runtime.now())?;
        for (name, value) in &target.headers {
            machine.add_header(name, value)?;
        }
        if target.authorizer.is_some() {
            machine.enable_challenges();
        }
        let (sender, reports) = mpsc::channel(WAITING_REPORTS);
        Ok(Opened(Box::new(HttpLink {
            cx: AuthContext { url: machine.url().clone(), runtime: runtime.clone(), fetch },
            machine,
            authorizer: target.authorizer,
            tasks: BTreeMap::new(),
            sender,
            reports,
        })))
    }
}

impl Link for HttpLink {
    fn machine(&mut self) -> &mut ClientMachine {
        self.machine.client()
    }

    fn poll_timeout(&mut self) -> Option<Tick> {
        self.machine.poll_timeout()
    }

    fn handle_timeout(&mut self, now: Tick) {
        self.machine.handle_timeout(now);
    }

    fn poll(&mut self, cx: &mut Context<'_>, driver: &mut Driver) -> Poll<()> {
        self.poll_exchanges(cx, driver.now.tick())
    }

    fn close(mut self: Box<Self>) -> BoxFuture<'static, ()> {
        let mut timer = Timer::default();
        let mut turn = move |cx: &mut Context<'_>| {
            let now = self.cx.runtime.now().tick();
            self.machine.handle_timeout(now);
            if self.poll_exchanges(cx, now).is_ready() {
                return Poll::Ready(None);
            }
            if self.machine.is_finished() {
                return Poll::Ready(Some(()));
            }
            timer.poll(cx, &*self.cx.runtime, self.machine.poll_timeout()).map(|()| None)
        };
        Box::pin(async move { poll_fn(|cx| take_turns(cx, &mut turn)).await })
    }
}

impl HttpLink {
    /// Carries out the machine's actions. Ready if it then had a report to give it.
    fn poll_exchanges(&mut self, cx: &mut Context<'_>, now: Tick) -> Poll<()> {
        while let Some(action) = self.machine.poll_action(now) {
            self.carry_out(action);
        }
        let Poll::Ready(Some((exchange, report))) = Pin::new(&mut self.reports).poll_next(cx)
        else {
            return Poll::Pending;
        };
        match report {
            Report::Response(heads) => {
                self.machine.handle_response(now, exchange, heads.0, heads.1)
            }
            Report::Chunk(chunk) => self.machine.handle_chunk(now, exchange, &chunk),
            Report::End => self.machine.handle_end(now, exchange),
            Report::Failure(error) => self.machine.handle_failure(now, exchange, error),
            Report::ChallengeAnswered(retry) => self.machine.answer_challenge(now, exchange, retry),
        }
        Poll::Ready(())
    }

    fn carry_out(&mut self, action: HttpAction) {
        match action {
            HttpAction::Send { exchange, request, .. } => {
                self.spawn(exchange, |task| task.fetch(request));
            }
            HttpAction::Challenge { exchange, request, response, .. } => {
                self.spawn(exchange, |task| task.answer(request, response));
            }
            HttpAction::Close(exchange) => {
                if let Some(task) = self.tasks.remove(&exchange) {
                    task.cancel();
                }
            }
            #[allow(unreachable_patterns, reason = "later actions are opt-in")]
            _ => {}
        }
    }

    /// The output of `work` is the exchange's last report.
    fn spawn<F>(&mut self, exchange: ExchangeId, work: impl FnOnce(Task) -> F)
    where
        F: Future<Output = Result<Report, ClientError>> + Send + 'static,
    {
        let mut task = Task {
            exchange,
            cx: self.cx.clone(),
            authorizer: self.authorizer.clone(),
            sender: self.sender.clone(),
        };
        let work = work(task.clone());
        let run = Box::pin(async move {
            let outcome = catch_async(work).await.unwrap_or_else(|_| {
                Err(io::Error::other("the `Fetch` or the `Authorizer` panicked").into())
            });
            task.report(outcome.unwrap_or_else(Report::Failure)).await;
        });
        let closed = self.tasks.entry(exchange).or_default().clone();
        self.cx.runtime.spawn(Box::pin(async move {
            _ = closed.guard(run).await;
        }));
    }
}

impl Drop for HttpLink {
    fn drop(&mut self) {
        self.tasks.values().for_each(Cancellation::cancel);
    }
}

/// What the task of one exchange works with.
#[derive(Clone)]
struct Task {
    exchange: ExchangeId,
    cx: AuthContext,
    authorizer: Option<Arc<dyn Authorizer>>,
    sender: mpsc::Sender<(ExchangeId, Report)>,
}

impl Task {
    async fn fetch(mut self, request: Request<Bytes>) -> Result<Report, ClientError> {
        let (mut head, body) = request.into_parts();
        if let Some(authorizer) = &self.authorizer {
            authorizer.authorize(&self.cx, &mut head).await?;
        }
        let response = self.cx.fetch.fetch(Request::from_parts(head.clone(), body)).await?;
        let (response, mut body) = response.into_parts();
        if let Some(authorizer) = &self.authorizer {
            authorizer.observe_response(&head, &response);
        }
        self.report(Report::Response(Box::new((head, response)))).await;
        let mut buffer = vec![0; CHUNK_BYTES];
        while let length @ 1.. = poll_fn(|cx| body.poll_read(cx, &mut buffer)).await? {
            self.report(Report::Chunk(buffer[..length].to_vec())).await;
        }
        Ok(Report::End)
    }

    async fn answer(
        self,
        request: request::Parts,
        response: response::Parts,
    ) -> Result<Report, ClientError> {
        let Some(authorizer) = self.authorizer else { return Ok(Report::ChallengeAnswered(false)) };
        authorizer.challenged(&self.cx, &request, &response).await.map(Report::ChallengeAnswered)
    }

    /// Waits for room. If the link is gone, it has cancelled this task too, which ends the wait.
    async fn report(&mut self, report: Report) {
        match poll_fn(|cx| self.sender.poll_ready(cx)).await {
            Ok(()) => drop(self.sender.start_send((self.exchange, report))),
            Err(_) => std::future::pending().await,
        }
    }
}
