//! Servers, proxies and balancers as they are.

use std::{
    io::Write,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use mcp_engine::client::ConnectionState;

use super::*;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn coded(kind: &str, coding: &str, body: Vec<u8>) -> Reply {
    let body = Open(Arc::new(Mutex::new((body.into(), true, None))));
    with(body.reply(200, kind), "content-encoding", coding)
}

fn on_call(
    mut reply: impl FnMut(&Seen) -> Reply + Send + 'static,
) -> impl FnMut(&Seen) -> Option<Reply> + Send + 'static {
    move |seen| (seen.name() == "tools/call").then(|| reply(seen))
}

#[test]
fn any_refusal_of_the_probe_but_a_challenge_leads_to_initialize() {
    for status in [202, 403, 429, 500, 502] {
        let web = Web::new();
        let refuse = move |it: &Seen| {
            (it.name() == "server/discover").then(|| reply(status, "text/html", "No"))
        };
        assert_eq!(web.connect(host(), refuse).unwrap().server().revision, LEGACY, "{status}");
    }
}

#[test]
fn a_probe_whose_stream_stays_open_leads_to_initialize() {
    let unaddressed = r#"data: {"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"No"}}"#;
    for first in [":", unaddressed] {
        let open = move || Open::default().write(&format!("{first}\n\n"), false);
        let script = move |it: &Seen| {
            (it.name() == "server/discover").then(|| open().reply(200, "text/event-stream"))
        };
        assert_eq!(Web::new().connect(host(), script).unwrap().server().revision, LEGACY);
    }
}

#[test]
fn a_listing_whose_stream_cannot_be_resumed_is_sent_again() {
    let (web, mut is_first) = (Web::new(), true);
    let client = web.ready(LEGACY, move |seen| {
        (seen.name() == "tools/list").then(|| match std::mem::take(&mut is_first) {
            true => stream("id: 1\ndata: \n\n"),
            false => answer(seen, json!({"tools": []})),
        })
    });
    assert_eq!(web.clock.run(client.list_tools()).unwrap(), []);
}

#[test]
fn a_refusal_names_its_mend() {
    let moved = |_: &Seen| Some(with(reply(301, "text/html", ""), "location", "/mcp/?key=hunter2"));
    let error = assert_fails(Web::new().connect(host(), moved), Transport, &["301", "`/mcp/`"]);
    assert!(!error.to_string().contains("hunter2"));
    let locked = |_: &Seen| Some(reply(401, "text/plain", ""));
    assert_fails(Web::new().connect(host(), locked), Authorization, &["authorizer"]);
}

#[test]
fn a_new_session_is_opened_only_if_the_old_one_is_blamed() {
    for (status, code, message, is_lost) in [
        (400, -32000, "Bad Request: No valid session ID provided", true),
        (400, -32000, "Bad Request: Server not initialized", true),
        (400, -32600, "Session has expired", true),
        (400, -32000, "The mailer is not initialized", false),
        (400, -32603, "Checkout failed: invalid session id", false),
        (404, -32603, "No such customer", false),
    ] {
        let (web, mut is_first) = (Web::new(), true);
        let refusal =
            json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": message}});
        let client = web.ready(
            LEGACY,
            on_call(move |seen| match std::mem::take(&mut is_first) {
                true => reply(status, "application/json", &refusal),
                false => usual(seen),
            }),
        );
        assert_eq!(web.call(&client).is_ok(), is_lost, "{message}");
        assert_eq!(names(&web.seen.take()).contains(&"initialize"), is_lost);
    }
}

#[test]
fn the_handshake_and_a_listing_survive_connections_that_break() {
    let (web, mut broken) = (Web::new(), Vec::new());
    let client = web.via(host().revisions([LEGACY]), move |seen| {
        let is_first = seen.name() != "GET" && !broken.contains(&seen.name().to_owned());
        broken.push(seen.name().to_owned());
        Box::pin(std::future::ready(match seen.name() {
            _ if is_first => Err(io::ErrorKind::ConnectionReset.into()),
            "tools/list" => Ok(answer(&seen, json!({"tools": []}))),
            _ => Ok(usual(&seen)),
        }))
    });
    let client = client.unwrap();
    assert_eq!(web.clock.run(client.list_tools()).unwrap(), []);
    assert_fails(web.call(&client), Transport, &["reset"]);
    let seen = web.seen.take();
    let count = |name| names(&seen).into_iter().filter(|it| *it == name).count();
    assert_eq!([count("notifications/initialized"), count("tools/call")], [2, 1]);
}

#[test]
fn a_stream_is_polled_for_as_long_as_the_server_closes_it_cleanly() {
    let (web, mut call, mut polls) = (Web::new(), Value::Null, 0..20);
    let client = web.ready(LEGACY, move |seen| match (seen.name(), seen.header("last-event-id")) {
        ("tools/call", _) => {
            call = seen.message.clone();
            Some(stream("id: 1\nretry: 50\ndata: \n\n"))
        }
        (_, Some(_)) if polls.next().is_some() => Some(stream("retry: 50\n\n")),
        (_, Some(_)) => Some(stream(format!("data: {}\n\n", result(&call, said("late"))))),
        _ => None,
    });
    assert_eq!(web.call(&client).unwrap(), "late");
}

#[test]
fn a_compressed_body_is_read_within_the_limit() {
    let outcome = |reply: fn(String) -> Reply, text: String| {
        let web = Web::new();
        let script = on_call(move |seen| reply(result(&seen.message, said(&text)).to_string()));
        let outcome = web.call(&web.ready(MODERN, script));
        assert_eq!(only(web.seen.take()).header("accept-encoding"), Some("identity"));
        outcome
    };
    let json = |text: String| coded("application/json", "GZip", gzip(&text));
    let events = |text| coded("text/event-stream", "gzip", gzip(&format!("data: {text}\n\n")));
    assert_eq!(outcome(json, "ok".into()).unwrap(), "ok");
    assert_eq!(outcome(events, "ok".into()).unwrap(), "ok");
    assert_fails(outcome(json, "x".repeat(3_000_000)), Protocol, &["5000 bytes"]);
    let uncoded = |text: String| coded("application/json", "none", text.into());
    assert_eq!(outcome(uncoded, "ok".into()).unwrap(), "ok");
    let brotli = |text: String| coded("application/json", "br", text.into());
    assert_fails(outcome(brotli, "ok".into()), Protocol, &["`br`", "gzip"]);
    let damaged = |text: String| coded("application/json", "gzip", text.into());
    assert_fails(outcome(damaged, "ok".into()), Protocol, &["damaged"]);
}

#[test]
fn cookies_go_back_on_their_path_until_they_are_replaced_or_expire() {
    let (web, mut round) = (Web::new(), 0);
    let client = web.ready(
        MODERN,
        on_call(move |seen| {
            round += 1;
            let cookies: &[&str] = match round {
                1 => &[
                    "lane=left; Path=/; HttpOnly",
                    "brief=1; Max-Age=5",
                    "other=1; Path=/mc",
                    "old=1",
                ],
                2 => &["lane=right; Path=/", "old=; Expires=Thu, 01 Jan 1970 00:00:00 GMT"],
                _ => &[],
            };
            let mut reply = usual(seen);
            for cookie in cookies {
                reply.headers_mut().append("set-cookie", cookie.parse().unwrap());
            }
            reply
        }),
    );
    let sent = || {
        web.call(&client).unwrap();
        only(web.seen.take()).header("cookie").unwrap_or_default().to_owned()
    };
    assert_eq!([sent(), sent(), sent()], ["", "lane=left; brief=1; old=1", "brief=1; lane=right"]);
    web.clock.advance(5);
    assert_eq!(sent(), "lane=right");
}

#[test]
fn a_flood_of_cookies_stays_within_one_header() {
    let (web, mut count) = (Web::new(), 0);
    let client = web.ready(
        MODERN,
        on_call(move |seen| {
            count += 1;
            with(usual(seen), "set-cookie", &format!("c{count}={}", "x".repeat(1000)))
        }),
    );
    (0..30).for_each(|_| drop(web.call(&client)));
    let last = web.seen.take().pop().unwrap();
    assert!(last.header("cookie").is_some_and(|it| it.len() < 8192 && it.contains("c29=")));
}

#[test]
fn a_supervised_client_notices_an_outage_and_its_end_and_keeps_its_session() {
    for revision in [LEGACY, MODERN] {
        let (web, is_down) = (Web::new(), Arc::new(AtomicBool::new(false)));
        let switch = is_down.clone();
        let client = web.via(host().revisions([revision]).supervised(), move |seen| {
            Box::pin(std::future::ready(match seen.name() {
                _ if is_down.load(SeqCst) => Err(io::ErrorKind::ConnectionRefused.into()),
                "ping" => Ok(answer(&seen, json!({}))),
                _ => Ok(usual(&seen)),
            }))
        });
        let client = client.unwrap();
        web.seen.take();
        switch.store(true, SeqCst);
        assert_fails(web.call(&client), Transport, &["refused"]);
        web.clock.advance(300);
        assert!(matches!(client.state(), ConnectionState::Reconnecting { .. }));

        switch.store(false, SeqCst);
        web.clock.advance(30);
        assert!(matches!(client.state(), ConnectionState::Connected));
        let seen = web.seen.take();
        assert!(seen.len() < 30 && !names(&seen).contains(&"initialize"), "{:?}", names(&seen));
        assert_eq!(web.call(&client).unwrap(), "ok");
    }
}

#[test]
fn a_supervised_subscription_outlasts_a_long_outage() {
    let (web, is_down) = (Web::new(), Arc::new(AtomicBool::new(false)));
    let (switch, streams) = (is_down.clone(), Log::new());
    let opened = streams.clone();
    let client = web.connect(host().revisions([MODERN]).supervised(), move |seen| {
        if is_down.load(SeqCst) {
            return Some(reply(502, "text/plain", ""));
        }
        let granted = json!({"notifications": {"toolsListChanged": true}, "_meta": {meta::SUBSCRIPTION_ID: seen.message["id"]}});
        let acknowledged = notification("notifications/subscriptions/acknowledged", granted);
        (seen.name() == "subscriptions/listen").then(|| {
            let body = Open::default().write(&format!("data: {acknowledged}\n\n"), false);
            opened.push(body.clone());
            body.reply(200, "text/event-stream")
        })
    });
    let mut changes = web.clock.run(client.unwrap().subscribe([TOOLS])).unwrap();
    switch.store(true, SeqCst);
    only(streams.take()).write("", true);
    let mut next = web.clock.start(changes.next_change());
    web.clock.advance(600);
    assert!(!next.is_done());
    switch.store(false, SeqCst);
    assert_eq!(next.finish().unwrap().unwrap(), TOOLS);
}
