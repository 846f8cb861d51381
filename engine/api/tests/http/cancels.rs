//! A tool that is cancelled between two writes still makes the second.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use mcp_engine::{
    runtime::{Cancellation, Runtime},
    wire::{Message, ToolAnnotations},
};

use crate::{clock::Clock, *};

struct Bank {
    clock: Clock,
    server: Server,
    service: HttpService,
    balance: Arc<AtomicU32>,
}

impl Bank {
    /// Its tool adds 1, takes as many `seconds` as it is told whatever happens, and adds 100.
    fn new(options: HttpOptions, limits: Limits, edit: impl FnOnce(Tool) -> Tool) -> Self {
        let clock = Clock::default();
        let balance = Arc::new(AtomicU32::new(0));
        let (its_clock, its_balance) = (clock.clone(), balance.clone());
        let pay = Tool::new(move |plan: Value| async move {
            its_balance.fetch_add(1, Ordering::SeqCst);
            its_clock.sleep(seconds(plan["seconds"].as_u64().unwrap())).await;
            its_balance.fetch_add(100, Ordering::SeqCst);
        });
        let server = Server::builder("bank", "1").limits(limits).tool("work", edit(pay));
        let server = server.build().unwrap().with_runtime(clock.clone());
        Self { service: HttpService::new(&server, options).unwrap(), clock, server, balance }
    }

    fn usual() -> Self {
        Self::new(HttpOptions::new(), Limits::default(), |tool| tool)
    }

    fn send(&self, request: Request) -> Exchange {
        Exchange::new(&self.clock, self.service.respond(request.0))
    }

    fn session(&self) -> Session {
        Session(self.send(post(initialize(LEGACY))).header("mcp-session-id").unwrap().into())
    }

    fn balance_after(&self, seconds: u64) -> u32 {
        self.clock.advance(seconds);
        self.balance.load(Ordering::SeqCst)
    }
}

#[test]
fn it_runs_on_however_its_caller_leaves() {
    let ways: [fn(&Bank); 5] = [
        |bank| drop(bank.send(post_modern(sleep(1)))),
        |bank| {
            let session = bank.session();
            let mut call = bank.send(session.post(sleep(1)));
            bank.send(session.post(cancel(1))).assert_accepted();
            assert!(call.has_ended() && call.messages().is_empty());
        },
        |bank| {
            let session = bank.session();
            let _call = bank.send(session.post(sleep(1)));
            assert_eq!(bank.send(session.delete()).status(), 200);
        },
        |bank| {
            let message: Message = serde_json::from_value(sleep(1)).unwrap();
            let handled = bank.server.handle(message, HandleOptions::new());
            assert!(bank.clock.run(seconds(0), handled).is_none());
        },
        |bank| {
            let mut call = bank.send(post_modern(sleep(1)));
            bank.server.close();
            call.assert_refused(200, &["shutting down"]);
        },
    ];
    for (index, leave) in ways.into_iter().enumerate() {
        let bank = Bank::usual();
        leave(&bank);
        assert_eq!([bank.balance_after(0), bank.balance_after(1)], [1, 101], "way {index}");
    }
}

#[test]
fn it_counts_against_the_limits_until_it_ends() {
    let bank = Bank::new(HttpOptions::new().requests(1), Limits::default(), |tool| tool);
    drop(bank.send(post_modern(sleep(5))));
    bank.send(post_modern(sleep(0))).assert_refused(503, &["`requests`"]);
    assert_eq!(bank.balance_after(5), 101);
    assert_eq!(bank.send(post_modern(sleep(0))).status(), 200);

    let bank = Bank::new(HttpOptions::new(), Limits::default().running_calls(1), |tool| tool);
    let session = bank.session();
    let _first = bank.send(session.post(sleep(5)));
    bank.send(session.post(cancel(1))).assert_accepted();
    let _second = bank.send(session.post(sleep(0)));
    assert_eq!([bank.balance_after(4), bank.balance_after(1)], [1, 202]);
}

#[test]
fn its_timeout_or_the_end_of_the_grace_drops_it() {
    let bank = Bank::new(HttpOptions::new(), Limits::default(), |tool| tool.timeout(seconds(3)));
    drop(bank.send(post_modern(sleep(5))));
    assert_eq!((bank.balance_after(9), bank.clock.tasks()), (1, 0));

    let signal = Cancellation::new();
    let bank =
        Bank::new(HttpOptions::new().shutdown(signal.clone()), Limits::default(), |tool| tool);
    drop([bank.send(post_modern(sleep(1))), bank.send(post_modern(sleep(5)))]);
    signal.cancel();
    assert_eq!((bank.balance_after(9), bank.clock.tasks()), (102, 0));
}

#[test]
fn one_that_cannot_write_or_opts_in_is_dropped_at_once() {
    let read_only = |tool: Tool| tool.annotations(ToolAnnotations::new().read_only_hint(true));
    for edit in [read_only, Tool::drop_on_cancel] {
        let bank = Bank::new(HttpOptions::new(), Limits::default(), edit);
        drop(bank.send(post_modern(sleep(1))));
        assert_eq!((bank.clock.tasks(), bank.balance_after(9)), (0, 1));
    }
}

#[test]
fn its_author_learns_if_it_fails_later_or_is_given_up() {
    for (wait, expected) in [(1, "the second write failed"), (5, "given up unfinished")] {
        let clock = Clock::default();
        let its_clock = clock.clone();
        let pay = Tool::new(move || async move {
            its_clock.sleep(seconds(wait)).await;
            Err::<(), _>("the second write failed".into())
        });
        let (note, notes) = std::sync::mpsc::channel();
        let server = Server::builder("bank", "1")
            .on_error(move |error, _| note.send(error.to_string()).unwrap())
            .tool("work", pay.timeout(seconds(3)));
        let server = server.build().unwrap().with_runtime(clock.clone());
        let service = HttpService::new(&server, HttpOptions::new()).unwrap();
        drop(Exchange::new(&clock, service.respond(post_modern(sleep(1)).0)));
        clock.advance(9);
        let notes = Vec::from_iter(notes.try_iter());
        assert!(notes.len() == 1 && notes[0].contains(expected), "{notes:?}");
    }
}

#[test]
fn it_outlives_the_grace_of_a_stream_whose_client_has_left() {
    let bank = Bank::usual();
    let (ours, theirs) = mcp_engine::transport::Streams::pair();
    let serving = bank.server.listen(theirs);
    bank.clock.spawn(Box::pin(async move { serving.await.unwrap() }));
    let connecting =
        mcp_engine::Client::builder("payer", "1").runtime(bank.clock.clone()).connect(ours);
    let client = bank.clock.run(seconds(1), connecting.into_future()).unwrap().unwrap();
    let paying = client.call_tool("work", json!({"seconds": 30})).into_future();
    assert!(bank.clock.run(seconds(1), paying).is_none());
    drop(client);
    assert_eq!(bank.balance_after(10), 1);
    assert_eq!((bank.balance_after(30), bank.clock.tasks()), (101, 0));
}
