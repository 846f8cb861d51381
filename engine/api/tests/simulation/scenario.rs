//! One seed: a client makes overlapping calls, gives some up, and leaves.

use std::{future::poll_fn, sync::Arc, task::Poll, time::Duration};

use mcp_engine::{
    Client, Limits, Now, Server,
    client::{Change, ClientErrorKind, HttpTarget, List},
    runtime::{BoxFuture, Cancellation, Runtime},
    server::{HttpOptions, HttpService},
    testing::Invariants,
    version::Revision,
    wire::{ListRootsParams, LoggingLevel},
};

use crate::{
    luck::{Faults, Luck},
    pipe,
    shop::{Begun, Order, shop},
    web::Web,
};

const JUMPS: usize = 2;
const MINUTE: Duration = Duration::from_secs(60);
/// Longer than all the jumps and timeouts of one call together.
const PATIENCE: Duration = Duration::from_secs(3 * 3600);

/// Gives all that happened, and when.
pub fn run(seed: u64) -> Vec<String> {
    let luck = Luck::new(seed);
    let _shown = ShowOnFailure(&luck);
    let (clock, begun) = (&luck.clock, Begun::default());
    clock.set(Now::new(Default::default(), Duration::from_secs(1 << 30)));

    let newest = luck.below(8).saturating_sub(3) as usize;
    let (served, is_http) = (Revision::all().skip(newest), luck.one_in(2));
    let limits = match luck.one_in(2) {
        true => Limits::default().running_calls(2).unsent_bytes(256),
        false => Limits::default(),
    };
    luck.note(format_args!("{:?}, {:?}, HTTP: {is_http}", luck.faults, served.clone().next()));
    let server = shop(&luck, &begun).revisions(served.clone()).limits(limits).build().unwrap();
    let server = server.with_runtime(clock.clone());

    let of_roots = luck.clone();
    let client = Client::builder("guest", "1").runtime(clock.clone()).log_level(LoggingLevel::INFO);
    let client = client.on_roots(async move |_: ListRootsParams| {
        of_roots.pause().await;
        Ok(Vec::new())
    });
    let sides = [Invariants::of_server().revisions(served), Invariants::of_client()];
    let connecting = if is_http {
        let service = HttpService::new(&server, HttpOptions::new()).unwrap();
        let web = Web { service, luck: luck.clone() };
        client.connect(HttpTarget::new("http://localhost/mcp").via(web))
    } else {
        let (near, far) = pipe::pair(&luck);
        let serving = server.listen(sides[0].watch(far));
        clock.spawn(Box::pin(async { serving.await.unwrap() }));
        client.connect(sides[1].watch(near))
    };
    if luck.faults.clock_jumps {
        clock.spawn(Box::pin(jump(luck.clone())));
    }

    match clock.run(PATIENCE, connecting).expect("connecting hangs") {
        Ok(client) => {
            let visits = (0..=luck.below(5)).map(|number| visit(&luck, &client, &server, number));
            clock.run(PATIENCE, all(visits.collect())).expect("a call hangs");
            clock.advance(MINUTE);
            if !luck.faults.disconnects {
                sides.iter().for_each(|side| side.finish().unwrap());
            }
            if !luck.faults.disconnects && !luck.faults.store && !luck.faults.clock_jumps {
                assert_eq!(Arc::strong_count(&begun), 1, "a handler outlives its call");
            }
            clock.run(PATIENCE, client.close()).expect("closing hangs");
        }
        Err(error) => assert!(luck.faults.disconnects || luck.faults.clock_jumps, "{error}"),
    }
    // A jump that is still to come would cut the last minute short.
    (0..JUMPS).for_each(|_| clock.advance(Duration::from_secs(1)));
    server.close();
    drop(server);
    clock.advance(MINUTE);

    sides.iter().for_each(|side| side.check().unwrap());
    assert_eq!((clock.tasks(), Arc::strong_count(&begun)), (0, 1), "something is retained");
    let mut numbers = begun.lock().unwrap().clone();
    numbers.sort_unstable();
    assert!(numbers.is_sorted_by(|a, b| a < b), "an order was worked on twice: {numbers:?}");
    luck.trace()
}

fn visit<'a>(
    luck: &'a Luck,
    client: &'a Client,
    server: &'a Server,
    number: u64,
) -> BoxFuture<'a, ()> {
    Box::pin(async move {
        luck.pause().await;
        if luck.one_in(8) {
            listen(luck, client, server).await
        } else {
            call(luck, client, number).await
        }
    })
}

async fn call(luck: &Luck, client: &Client, number: u64) {
    // A call that is given up may be one that would outlast the check for running handlers.
    let is_given_up = luck.one_in(3);
    let step_ms = if is_given_up && luck.one_in(3) { 200_000 } else { 10 * luck.below(4) };
    let (asks, lets_go, steps) = (luck.one_in(3), luck.one_in(8), luck.below(4) as u8);
    // But a task whose handle never arrives cannot be cancelled.
    let tool = if luck.one_in(3) && step_ms < 1000 { "task" } else { "work" };
    let order = Order { number, asks, steps, step_ms, lets_go };

    let mut seen = -1.0;
    let mut call = client.call_tool(tool, order).on_progress(move |it| {
        let done = it.progress.as_f64().unwrap();
        assert!(std::mem::replace(&mut seen, done) < done, "progress is repeated");
    });
    if is_given_up && luck.one_in(2) {
        call = call.timeout(luck.delay() + luck.delay());
    } else if is_given_up {
        let (signal, pause) = (Cancellation::new(), luck.clock.sleep(luck.delay() + luck.delay()));
        call = call.cancellation(signal.clone());
        luck.clock.spawn(Box::pin(async move {
            pause.await;
            signal.cancel();
        }));
    }
    let outcome = call.await;
    luck.note(format_args!("{tool} {order:?}: {:?}", outcome.as_ref().map(|it| it.text())));

    let Faults { disconnects, clock_jumps, store, .. } = luck.faults;
    let may_fail = disconnects || clock_jumps || store && tool == "task";
    match outcome {
        Ok(result) if result.failed() => assert!(may_fail, "{}", result.text()),
        Ok(result) => assert_eq!(result.text(), number.to_string(), "another call's result"),
        Err(error) => match error.kind() {
            ClientErrorKind::Deadline | ClientErrorKind::Cancelled if is_given_up => {}
            // Only its deadline has ended it. An answer that is lost leaves both sides waiting.
            ClientErrorKind::Deadline => assert!(clock_jumps || disconnects && asks, "{error}"),
            _ => assert!(may_fail, "{error}"),
        },
    }
}

async fn listen(luck: &Luck, client: &Client, server: &Server) {
    const TOOLS: Change = Change::List(List::Tools);
    let heard = async {
        let mut subscription = client.subscribe([TOOLS]).await?;
        // A session's stream opens in the background.
        luck.clock.sleep(Duration::from_secs(1)).await;
        server.catalog().publish(TOOLS).unwrap();
        subscription.next_change().await.transpose()
    };
    let (mut heard, mut limit) = (Box::pin(heard), luck.clock.sleep(2 * MINUTE));
    let heard = poll_fn(|cx| match heard.as_mut().poll(cx) {
        Poll::Pending => limit.as_mut().poll(cx).map(|()| Ok(None)),
        ready => ready,
    });
    match heard.await {
        Ok(Some(change)) => assert_eq!(change, TOOLS),
        missed => assert!(luck.faults.disconnects || luck.faults.clock_jumps, "{missed:?}"),
    }
}

/// A suspended machine moves both clocks on, and a correction moves the wall clock either way.
async fn jump(luck: Luck) {
    for _ in 0..JUMPS {
        luck.clock.sleep(4 * luck.delay()).await;
        let (now, far) = (luck.clock.now(), Duration::from_secs(1 << luck.below(12)));
        luck.note(format_args!("a clock jumps by {far:?}"));
        luck.clock.set(match luck.below(3) {
            0 => now + far,
            1 => Now::new(now.tick(), now.unix() + far),
            _ => Now::new(now.tick(), now.unix() - far),
        });
    }
}

async fn all(mut futures: Vec<BoxFuture<'_, ()>>) {
    poll_fn(|cx| {
        futures.retain_mut(|it| it.as_mut().poll(cx).is_pending());
        if futures.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

struct ShowOnFailure<'a>(&'a Luck);

impl Drop for ShowOnFailure<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0.trace().join("\n"));
        }
    }
}
