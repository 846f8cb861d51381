//! Statuses, bounds and redirects.

use mcp_engine::runtime::Runtime;

use super::*;

#[test]
fn a_4xx_without_a_modern_error_leads_to_initialize() {
    for status in [400, 404, 405, 406, 422] {
        let client = Web::new().connect(host(), move |it| {
            (it.name() == "server/discover").then(|| reply(status, "text/html", "<p>No"))
        });
        assert_eq!(client.unwrap().server().revision, LEGACY);
    }
}

#[test]
fn an_error_that_is_not_json_rpc_is_reported_by_its_status() {
    for (status, kind) in [
        (401, Authorization),
        (403, Authorization),
        (404, Transport),
        (429, Transport),
        (502, Transport),
        (200, Protocol),
    ] {
        let web = Web::new();
        let client = web.ready(MODERN, move |it| {
            (it.name() == "tools/call").then(|| reply(status, "text/html", "<p>Oops"))
        });
        let error = assert_fails(web.call(&client), kind, &[&format!("HTTP {status}"), "Oops"]);
        assert_eq!((error.status(), web.seen.take().len()), (Some(status), 1));
        assert!(client.failure().is_none());
    }
}

#[test]
fn a_json_rpc_error_is_kept_with_its_status() {
    let web = Web::new();
    let client = web.ready(MODERN, |it| {
        (it.name() == "tools/call")
            .then(|| reply(400, "application/json", error(&it.message, -32021, json!(1))))
    });
    let error = assert_fails(web.call(&client), Protocol, &["HTTP 400"]);
    assert_eq!(error.rpc_error().unwrap().code, -32021);
}

#[test]
fn a_network_failure_is_the_transports_once_each_greeting_has_been_tried_twice() {
    let web = Web::new();
    let outcome = web.via(host(), |_| Box::pin(async { Err(io::Error::other("refused")) }));
    assert_fails(outcome, Transport, &["refused"]);
    let greetings = ["server/discover", "server/discover", "initialize", "initialize"];
    assert_eq!(names(&web.seen.take()), greetings);
}

#[test]
fn a_body_or_an_event_that_never_ends_is_cut_off() {
    for kind in ["application/json", "text/event-stream"] {
        let (web, endless) = (Web::new(), Open::default().write(&"x".repeat(6000), false));
        let client = web
            .ready(LEGACY, move |it| (it.name() == "tools/call").then(|| endless.reply(200, kind)));
        assert_fails(web.call(&client), Protocol, &["5000 bytes"]);
    }
}

#[test]
fn a_server_that_forgets_every_session_causes_no_loop() {
    let web = Web::new();
    let client =
        web.ready(LEGACY, |it| it.header("mcp-session-id").map(|_| reply(404, "text/plain", "")));
    assert_fails(web.call(&client), Transport, &["keeps forgetting"]);
    web.clock.advance(100);
    assert_eq!(names(&web.seen.take()).iter().filter(|it| **it == "tools/call").count(), 2);
}

#[test]
fn a_handlers_error_with_a_status_is_no_lost_session() {
    for status in [400, 404] {
        let web = Web::new();
        let client = web.ready(LEGACY, move |it| {
            let failure = error(&it.message, -32603, json!(1));
            (it.name() == "tools/call").then(|| reply(status, "application/json", failure))
        });
        assert_eq!(web.call(&client).unwrap_err().rpc_error().unwrap().code, -32603);
        assert_eq!(names(&web.seen.take()), ["tools/call"]);
    }
}

#[test]
fn a_refusal_that_the_user_can_mend_says_how() {
    for (status, advice) in [(301, "has moved to `https://new.example/mcp`"), (401, "credentials")]
    {
        let web = Web::new();
        let client = web.ready(MODERN, move |it| {
            let refusal =
                with(reply(status, "text/plain", ""), "location", "https://new.example/mcp?key=1");
            (it.name() == "tools/call").then_some(refusal)
        });
        let message = web.call(&client).unwrap_err().to_string();
        assert!(message.contains(advice), "{message}");
    }
}

#[test]
fn a_redirect_on_the_same_origin_is_followed_with_the_body_and_headers() {
    let web = Web::new();
    web.connect(host(), |it| {
        (it.request.uri() == URL).then(|| with(reply(307, "text/plain", ""), "location", "/mcp/"))
    })
    .unwrap();
    let moved = web.seen.take().remove(1);
    assert_eq!(
        (moved.request.uri().path(), moved.name(), moved.header("x-key")),
        ("/mcp/", "server/discover", Some("hunter2"))
    );
}

#[test]
fn no_redirect_leads_to_another_origin_or_round_in_circles() {
    for (location, fault) in [
        ("http://other.invalid/mcp", "another origin"),
        ("//localhost:81/mcp", "another origin"),
        ("https://localhost/mcp", "another origin"),
        ("/mcp", "HTTP 308"),
    ] {
        let web = Web::new();
        let outcome = web.connect(host(), move |_| {
            Some(with(reply(308, "text/plain", ""), "location", location))
        });
        assert_fails(outcome, Transport, &[fault]);
        assert!(web.seen.take().iter().all(|it| it.request.uri() == URL));
    }
}

#[test]
fn an_unfit_url_or_header_is_refused_without_showing_it() {
    for target in [
        HttpTarget::new("http://me:hunter2@localhost/"),
        HttpTarget::new("ftp://localhost/hunter2"),
        HttpTarget::new(URL).header("x-key", "hunter2\nx: y"),
    ] {
        let web = Web::new();
        let route = target.via(Fetcher(web.seen.clone(), Mutex::new(|_| unreachable!())));
        let error = assert_fails(
            web.clock.run(host().runtime(web.clock.clone()).connect(route)),
            Transport,
            &[],
        );
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}

#[test]
fn only_a_permanent_redirect_of_a_post_moves_the_endpoint() {
    for (name, status, path) in [
        ("GET", 307, "/mcp"),
        ("GET", 308, "/mcp"),
        ("initialize", 307, "/mcp"),
        ("initialize", 308, "/moved"),
    ] {
        let web = Web::new();
        let client = web.ready(LEGACY, move |it| {
            (it.name() == name && it.request.uri() == URL)
                .then(|| with(reply(status, "text/plain", ""), "location", "/moved"))
        });
        web.call(&client).unwrap();
        assert_eq!(only(web.seen.take()).request.uri().path(), path);
    }
}

#[test]
fn notifications_from_just_before_closing_arrive_before_the_session_is_deleted() {
    let web = Web::new();
    let client = web.ready(LEGACY, |_| None);
    for _ in 0..20 {
        client.notify(wire::Notification::new("notifications/roots/list_changed"));
    }
    web.clock.run(client.close());
    let mut expected = vec!["notifications/roots/list_changed"; 20];
    expected.push("DELETE");
    assert_eq!(names(&web.seen.take()), expected);
    assert_eq!(web.clock.tasks(), 0);
}

#[test]
#[expect(clippy::disallowed_types, reason = "only another process can read standard error")]
fn what_a_client_with_no_hook_skips_is_logged_and_a_flood_is_cut_short() {
    const CHILD: &str = "MCP_TEST_LOGGING_CHILD";
    if std::env::var_os(CHILD).is_some() {
        let web = Web::new();
        let client = web.ready(MODERN, |seen| {
            let noise = "data: noise\n\n".repeat(50);
            let response = result(&seen.message, said("ok"));
            (seen.name() == "tools/call").then(|| stream(format!("{noise}data: {response}\n\n")))
        });
        assert_eq!(web.call(&client).unwrap(), "ok");
        return web.clock.run(client.close());
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.arg("with_no_hook_skips").env(CHILD, "1").output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert_eq!(log.matches("mcp-engine: bad input").count(), 20, "{log}");
}

#[test]
fn an_error_whose_body_stalls_is_reported_within_seconds() {
    for (status, kind) in [(400, Transport), (403, Authorization), (503, Transport)] {
        let web = Web::new();
        let client = web.ready(MODERN, move |it| {
            let stalled = Open::default().write("Oops", false);
            (it.name() == "tools/call").then(|| stalled.reply(status, "text/plain"))
        });
        let start = web.clock.now().tick();
        assert_fails(web.call(&client), kind, &[&format!("HTTP {status}"), "Oops"]);
        assert_eq!(web.clock.now().tick().since(start).as_secs(), 3);
    }
}
