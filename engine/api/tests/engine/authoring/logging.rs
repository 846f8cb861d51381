//! Log messages: a legacy session sets their level once, a modern client on each request.

use mcp_engine::wire::{LoggingLevel, meta::LOG_LEVEL};

use super::*;

fn chatter(cx: Context) {
    for level in [LoggingLevel::DEBUG, LoggingLevel::INFO, LoggingLevel::ERROR] {
        cx.log(level, json!({"n": 1}));
    }
}

fn client(revision: Revision) -> Client {
    Client::of(&builder(Tool::new(chatter)).logging().build().unwrap(), revision)
}

fn plain() -> Value {
    call(1, "t", json!({}))
}

fn levels(client: &mut Client, request: Value) -> Value {
    column(&client.exchange(request).0, "/params/level")
}

fn set_level(level: &str) -> Value {
    request(1, "logging/setLevel", json!({"level": level}))
}

#[test]
fn messages_of_the_wanted_level_and_above_come_before_the_result() {
    let (mut legacy, mut modern) = (client(LEGACY), client(MODERN));
    for (level, expected) in [
        ("debug", json!(["debug", "info", "error"])),
        ("error", json!(["error"])),
        ("emergency", json!([])),
    ] {
        assert_eq!(legacy.exchange(set_level(level)).1["result"], json!({}));
        assert_eq!(levels(&mut legacy, plain()), expected);
        assert_eq!(levels(&mut modern, with_meta(plain(), LOG_LEVEL, level)), expected);
    }
}

#[test]
fn a_session_starts_at_info() {
    let (logs, _) = client(LEGACY).exchange(plain());
    assert_eq!(column(&logs, "/params/level"), json!(["info", "error"]));
    assert_eq!(logs[0]["method"], "notifications/message");
    assert_eq!(logs[0]["params"]["data"], json!({"n": 1}));
}

#[test]
fn a_modern_request_that_names_no_level_gets_nothing_whatever_came_before() {
    let mut client = client(LEGACY);
    client.exchange(set_level("debug"));
    assert_eq!(levels(&mut client, with_meta(call_t(1), LOG_LEVEL, "error")), json!(["error"]));
    assert_eq!(levels(&mut client, call_t(1)), json!([]));
}

#[test]
fn an_unknown_level_is_refused() {
    assert_error(&client(LEGACY).exchange(set_level("loud")).1, -32602, &["loud"]);
    let request = with_meta(plain(), LOG_LEVEL, "loud");
    assert_error(&client(MODERN).exchange(request).1, -32602, &["loud"]);
}

#[test]
fn a_server_that_does_not_declare_logging_sends_nothing() {
    for revision in ERAS {
        let mut client = Client::of(&serve(Tool::new(chatter)), revision);
        assert_eq!(levels(&mut client, with_meta(plain(), LOG_LEVEL, "debug")), json!([]));
    }
}

#[test]
fn a_flood_is_dropped_and_counted_and_the_result_is_not() {
    const FLOOD: usize = 5000;
    let flood = async |cx: Context| (0..FLOOD).for_each(|n| cx.log(LoggingLevel::ERROR, n));
    let (sender, dropped) = mpsc::channel();
    let server = (builder(Tool::new(flood)).logging().limits(Limits::default().unsent_bytes(1000)))
        .on_diagnostic(move |diagnostic| match diagnostic {
            mcp_engine::machine::Diagnostic::Dropped(count) => sender.send(*count).unwrap(),
            other => panic!("{other}"),
        });
    let (logs, response) = Client::of(&server.build().unwrap(), LEGACY).exchange(plain());
    assert_eq!(response["result"]["content"], json!([]));
    assert!((1..20).contains(&logs.len()));
    assert_eq!(logs.len() + dropped.try_iter().sum::<usize>(), FLOOD);
}
