//! The HTTP+SSE transport of 2024-11-05.

use super::*;

/// Its stream names `endpoint`. It never answers `work`.
fn connect(web: &Web, endpoint: &str) -> (Result<Client, ClientError>, Open) {
    let events = Open::default().write(&format!("event: endpoint\ndata: {endpoint}\n\n"), false);
    let stream = events.clone();
    let client = web.connect(host(), move |seen| {
        let answer = match seen.name() {
            "GET" => return Some(stream.reply(200, "text/event-stream")),
            _ if seen.request.uri() == URL => return Some(reply(405, "text/plain", "")),
            "initialize" => Some(greeting(Revision::V2024_11_05, everything())),
            "ping" => Some(json!({})),
            _ => (seen.message["params"]["name"] == "echo").then(|| said("ok")),
        };
        answer.map(|it| {
            stream.write(&format!("event: message\ndata: {}\n\n", result(&seen.message, it)), false)
        });
        Some(reply(202, "text/plain", "Accepted"))
    });
    (client, events)
}

#[test]
fn it_is_tried_last_and_messages_go_to_the_endpoint_that_it_names() {
    let web = Web::new();
    assert_eq!(web.call(&connect(&web, "/post?session=1").0.unwrap()).unwrap(), "ok");
    let seen = web.seen.take();
    assert_eq!(
        names(&seen),
        [
            "server/discover",
            "initialize",
            "GET",
            "initialize",
            "notifications/initialized",
            "tools/call"
        ]
    );
    assert_eq!(seen[5].request.uri(), "http://localhost/post?session=1");
    assert_eq!(web.clock.tasks(), 0);
}

#[test]
fn an_endpoint_on_another_origin_is_sent_nothing() {
    let web = Web::new();
    assert_fails(connect(&web, "http://other.invalid/post").0, Transport, &["another origin"]);
    assert!(web.seen.take().iter().all(|it| it.request.uri() == URL));
}

#[test]
fn the_end_of_its_stream_fails_every_call() {
    let web = Web::new();
    let (client, events) = connect(&web, "/post");
    let call = web.clock.start(client.unwrap().call_tool("work", ()));
    events.write("", true);
    assert_fails(call.finish(), Transport, &["ended early"]);
}

#[test]
fn a_url_with_no_server_of_any_kind_is_reported_by_its_status() {
    assert_fails(
        Web::new().connect(host(), |_| Some(reply(404, "text/html", ""))),
        Transport,
        &["HTTP 404"],
    );
}

#[test]
fn its_endpoint_is_relative_to_where_the_stream_was_found() {
    let web = Web::new();
    let events = Open::default().write("event: endpoint\ndata: post\n\n", false);
    let outcome = web.connect(host(), move |it| {
        Some(match (it.name(), it.request.uri().path()) {
            ("GET", "/mcp") => with(reply(307, "text/plain", ""), "location", "/old/sse"),
            ("GET", _) => events.reply(200, "text/event-stream"),
            _ => reply(405, "text/plain", ""),
        })
    });
    assert!(outcome.is_err());
    assert_eq!(web.seen.take().pop().unwrap().request.uri().path(), "/old/post");
}

#[test]
fn a_quiet_stream_is_kept_while_it_answers_pings() {
    let web = Web::new();
    let client = connect(&web, "/post").0.unwrap();
    web.seen.take();
    web.clock.advance(300);
    assert_eq!(names(&web.seen.take()), ["ping"; 3]);
    assert_eq!(web.call(&client).unwrap(), "ok");
}

#[test]
fn a_dead_stream_ends_the_connection_and_its_subscriptions() {
    let web = Web::new();
    let events = Open::default().write("event: endpoint\ndata: /post\n\n", false);
    let client = web.connect(host(), move |seen| match seen.name() {
        "GET" => Some(events.reply(200, "text/event-stream")),
        _ if seen.request.uri() == URL => Some(reply(405, "text/plain", "")),
        "initialize" => {
            let greeted = result(&seen.message, greeting(Revision::V2024_11_05, everything()));
            events.write(&format!("data: {greeted}\n\n"), false);
            Some(reply(202, "text/plain", ""))
        }
        _ => None,
    });
    let client = client.unwrap();
    let mut subscription = web.clock.run(client.subscribe([TOOLS])).unwrap();
    assert_fails(
        web.clock.run(subscription.next_change()).unwrap(),
        Transport,
        &["stream_silence"],
    );
    assert!(client.failure().is_some());
}
