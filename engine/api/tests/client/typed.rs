//! The typed client against our server, in memory.

use mcp_engine::{HandlerError, client::Started, runtime::Cancellation, transport::Streams};

use crate::{clock::Clock, *};

fn work(client: &Client, seconds: u64) -> mcp_engine::client::Call<wire::CallToolResult> {
    client.call_tool("work", json!({"seconds": seconds}))
}

#[test]
fn synchronous_code_calls_answers_and_iterates_over_changes() {
    for revision in [LEGACY, MODERN] {
        let server = shop(&Log::new()).build().unwrap();
        let client = obliging().revisions([revision]).connect(server.clone()).wait().unwrap();
        assert_eq!(client.call_tool("roots", ()).wait().unwrap().text(), "file:///home");
        let mut changes = client.subscribe([TOOLS]).wait().unwrap().into_iter();
        server.catalog().publish(TOOLS).unwrap();
        assert_eq!(changes.next().unwrap().unwrap(), TOOLS);
        client.close().wait();
        assert_fails(changes.next().unwrap(), Transport, &["closed"]);
        assert!(changes.next().is_none());
    }
}

#[test]
fn a_tools_failure_is_a_result_unless_a_type_is_asked_for() {
    for Pair { clock, client, .. } in Pair::in_both_eras(host()) {
        assert!(clock.run(client.call_tool("fail", ())).unwrap().failed());
        let typed = client.call_tool_as::<Name>(&wire::Tool::new("fail", json!({})), ());
        assert!(assert_fails(clock.run(typed), Tool, &["Sold out"]).tool_result().is_some());
        let unknown = assert_fails(clock.run(client.call_tool("nope", ())), Protocol, &["nope"]);
        assert_eq!(unknown.rpc_error().unwrap().code, RpcError::INVALID_PARAMS);
        assert_fails(clock.run(client.call_tool("echo", [1])), Arguments, &["no JSON object"]);
        assert_fails(clock.run(client.get_prompt("ask", [1])), Arguments, &["no JSON object"]);
        assert!(matches!(clock.run(client.start_tool("fail", ())), Ok(Started::Done(_))));
    }
}

#[test]
fn a_message_larger_than_the_pipe_goes_both_ways_at_once() {
    for Pair { clock, client, .. } in Pair::in_both_eras(host()) {
        let input = json!({"name": "x".repeat(300_000)});
        let [first, second] = [(); 2].map(|()| client.call_tool("echo", &input).into_future());
        let (first, second) = (clock.start(first), clock.start(second));
        for call in [first, second] {
            assert!(call.finish().unwrap().structured_content.unwrap() == input);
        }
    }
}

#[test]
fn progress_reaches_its_hook_and_a_panic_there_harms_nothing() {
    for Pair { clock, client, .. } in Pair::in_both_eras(host()) {
        let (seen, noted) = (Log::new(), Log::new());
        let (of_hook, of_panic) = (seen.clone(), noted.clone());
        clock.run(work(&client, 3).on_progress(move |it| of_hook.push(it))).unwrap();
        assert_eq!(seen.take().len(), 3);
        let call = work(&client, 1).on_progress(move |_| {
            of_panic.push(());
            panic!("in a hook")
        });
        assert_eq!((clock.run(call).unwrap().text(), noted.take().len()), ("done".into(), 1));
    }
}

#[test]
fn a_drop_a_signal_or_a_timeout_stops_the_servers_work() {
    for Pair { clock, client, log, .. } in Pair::in_both_eras(host()) {
        drop(clock.start(work(&client, 9)));
        let signal = Cancellation::new();
        let call = clock.start(work(&client, 9).cancellation(signal.clone()));
        signal.cancel();
        assert_fails(call.finish(), Cancelled, &[]);
        assert_fails(clock.run(work(&client, 9).timeout(seconds(2))), Deadline, &["2s"]);
        clock.advance(20);
        assert!(!log.take().contains(&"finished"));
        clock.run(work(&client, 9)).unwrap();
        assert_eq!(log.take(), ["finished"]);
    }
}

#[test]
fn the_cause_of_a_handlers_failure_stays_with_the_client() {
    let log = Log::new();
    let of_hook = log.clone();
    let builder = host()
        .on_roots(|_: wire::ListRootsParams| {
            Err::<Vec<wire::Root>, HandlerError>(std::io::Error::other("hunter2").into())
        })
        .on_diagnostic(move |it| of_hook.push(it.to_string()));
    for Pair { clock, client, .. } in Pair::in_both_eras(builder) {
        let outcome = clock.run(client.call_tool("roots", ()));
        assert!(!format!("{outcome:?}").contains("hunter2"));
        assert!(outcome.map_or(true, |it| it.failed()));
        assert_mentions(only(log.take()), &["hunter2"]);
    }
}

#[test]
fn an_async_handler_is_dropped_when_its_call_is() {
    struct Noted(Log<()>);
    impl Drop for Noted {
        fn drop(&mut self) {
            self.0.push(());
        }
    }
    let dropped = Log::new();
    let log = dropped.clone();
    let builder = host().on_elicit(move |_: wire::ElicitParams| async move {
        let _noted = Noted(log);
        std::future::pending::<Result<wire::ElicitResult, HandlerError>>().await
    });
    for Pair { clock, client, .. } in Pair::in_both_eras(builder) {
        let call = clock.start(client.call_tool("greet", ()));
        assert!(dropped.take().is_empty());
        drop(call);
        clock.settle();
        assert_eq!(dropped.take().len(), 1);
    }
}

#[test]
fn changes_that_are_not_taken_merge() {
    for Pair { clock, client, server, .. } in Pair::in_both_eras(host()) {
        let mut subscription = clock.run(client.subscribe([TOOLS])).unwrap();
        for _ in 0..3 {
            server.catalog().publish(TOOLS).unwrap();
            clock.advance(1);
        }
        assert_eq!(clock.run(subscription.next_change()).unwrap().unwrap(), TOOLS);
        assert!(!clock.start(subscription.next_change()).is_done());
    }
}

#[test]
fn no_call_outlives_its_connection() {
    for Pair { clock, client, server, .. } in Pair::in_both_eras(host()) {
        let call = clock.start(work(&client, 500));
        server.close();
        assert!(call.finish().is_err());
        clock.advance(5);
        assert_fails(clock.run(client.list_tools()), Transport, &["closed the connection"]);
        assert!(client.failure().is_some());
    }
}

#[test]
fn dropping_the_last_handle_leaves_no_task_behind() {
    for Pair { clock, client, .. } in Pair::in_both_eras(host()) {
        let subscription = clock.run(client.subscribe([TOOLS])).unwrap();
        drop(client);
        assert_ne!(clock.tasks(), 0);
        drop(subscription);
        clock.advance(3);
        assert_eq!(clock.tasks(), 0);
    }
}

#[test]
fn connecting_fails_if_the_peer_is_silent_or_gone() {
    let (clock, (ours, _silent)) = (Clock::default(), Streams::pair());
    assert_fails(
        clock.run(host().runtime(clock.clone()).connect(ours)),
        Deadline,
        &["connect_timeout"],
    );
    let (ours, _) = Streams::pair();
    assert_fails(clock.run(host().runtime(clock.clone()).connect(ours)), Transport, &["closed"]);
    assert_eq!(clock.tasks(), 0);
}
