//! Event streams that break, and a session's own stream.

use super::*;

#[test]
fn a_stream_that_drops_twice_is_resumed_from_its_last_event_after_the_retry() {
    let (web, mut call) = (Web::new(), Value::Null);
    let client = web.ready(LEGACY, move |seen| match (seen.name(), seen.header("last-event-id")) {
        ("tools/call", _) => {
            call = seen.message.clone();
            Some(stream("id: 1\nretry: 5000\ndata:\n\n"))
        }
        (_, Some("1")) => Some(stream("id: 2\ndata:\n\nid: 3\ndata: {\"cut")),
        (_, Some("2")) => Some(stream(format!("data: {}\n\n", result(&call, said("ok"))))),
        _ => None,
    });
    let call = web.clock.start(client.call_tool("echo", ()));
    web.clock.advance(4);
    assert_eq!(names(&web.seen.take()), ["tools/call"]);
    assert_eq!(call.finish().unwrap().text(), "ok");
    let seen = web.seen.take();
    assert_eq!(names(&seen), ["GET", "GET"]);
    assert!(seen.iter().all(|it| it.header("mcp-session-id").is_some()));
}

#[test]
fn resuming_is_bounded_and_needs_an_id_and_a_legacy_revision() {
    for (revision, events, requests) in
        [(LEGACY, "id: 1\n\n", 6), (LEGACY, ": hi\n\n", 1), (MODERN, "id: 1\n\n", 1)]
    {
        let web = Web::new();
        let client = web.ready(revision, move |it| {
            (it.name() == "tools/call" || it.header("last-event-id").is_some())
                .then(|| stream(events))
        });
        assert_fails(web.call(&client), Transport, &["ended early"]);
        assert_eq!(web.seen.take().len(), requests);
    }
}

#[test]
fn a_call_that_has_begun_is_not_repeated_in_a_new_session() {
    let web = Web::new();
    let client = web.ready(LEGACY, |it| match it.name() {
        "tools/call" => Some(stream("id: 1\n\n")),
        _ => it.header("last-event-id").map(|_| reply(404, "text/plain", "")),
    });
    assert_fails(web.call(&client), Transport, &["session ended"]);
    assert_eq!(names(&web.seen.take()), ["tools/call", "GET"]);
}

#[test]
fn a_subscription_fails_with_the_sessions_stream_and_a_new_one_reopens_it() {
    let (web, first, later) = (Web::new(), Open::default(), Open::default());
    let down = (0..5).map(|_| reply(503, "text/plain", ""));
    let mut replies = Vec::from_iter(down.chain([first.reply(200, "text/event-stream")]));
    replies.insert(0, later.reply(200, "text/event-stream"));
    let client = web.ready(LEGACY, move |it| (it.name() == "GET").then(|| replies.pop().unwrap()));
    let mut subscription = web.clock.run(client.subscribe([TOOLS])).unwrap();
    first.write("", true);
    assert_fails(web.clock.run(subscription.next_change()).unwrap(), Transport, &["503"]);

    let mut subscription = web.clock.run(client.subscribe([TOOLS])).unwrap();
    assert_eq!(web.clock.run(subscription.next_change()).unwrap().unwrap(), TOOLS, "the gap");
    later.write(&format!("data: {}\n\n", notification(TOOLS_CHANGED, json!({}))), false);
    assert_eq!(web.clock.run(subscription.next_change()).unwrap().unwrap(), TOOLS);
}

#[test]
fn a_flood_of_changes_that_nobody_takes_ends_the_subscription() {
    let (web, events) = (Web::new(), Open::default());
    let body = events.clone();
    let client = web.ready(LEGACY, move |it| match it.name() {
        "GET" => Some(body.reply(200, "text/event-stream")),
        name => name.starts_with("resources/").then(|| answer(it, json!({}))),
    });
    let mut subscription =
        web.clock.run(client.subscribe([Change::Resource("a:/".into())])).unwrap();
    for n in 0..1100 {
        let change = notification(
            "notifications/resources/updated",
            json!({"uri": format!("a:/{n:04000}")}),
        );
        events.write(&format!("data: {change}\n\n"), false);
    }
    let last = std::iter::from_fn(|| web.clock.run(subscription.next_change())).last();
    assert_fails(last.unwrap(), Protocol, &["not taken"]);
}

#[test]
fn a_flood_of_pings_holds_only_a_few_exchanges_open() {
    let web = Web::new();
    let _client = web.via(host().revisions([LEGACY]), |seen| {
        Box::pin(async move {
            Ok(match seen.name() {
                "GET" => Open::default()
                    .write(&format!("data: {}\n\n", support::ping(1)).repeat(500), false)
                    .reply(200, "text/event-stream"),
                "POST" => std::future::pending().await,
                _ => usual(&seen),
            })
        })
    });
    assert_eq!(names(&web.seen.take()).iter().filter(|it| **it == "POST").count(), 16);
}

#[test]
fn a_refused_stream_ends_subscriptions_and_is_asked_for_again_only_by_them() {
    for status in [200, 400, 403, 404, 405] {
        let web = Web::new();
        let client = web
            .ready(LEGACY, move |it| (it.name() == "GET").then(|| reply(status, "text/html", "")));
        web.call(&client).unwrap();
        assert_eq!(names(&web.seen.take()), ["tools/call"]);
        let mut subscription = web.clock.run(client.subscribe([TOOLS])).unwrap();
        let mut next = web.clock.start(subscription.next_change());
        if status == 405 {
            assert!(!next.is_done());
            continue;
        }
        assert_eq!(next.finish().unwrap().unwrap_err().status(), Some(status));
        web.clock.advance(100);
        assert_eq!(names(&web.seen.take()), ["GET"]);
    }
}
