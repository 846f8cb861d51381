//! Ids, envelopes and parameters.

use super::*;

/// Each id as it is sent, and as it comes back.
const IDS: [(&str, &str); 11] = [
    ("0", "0"),
    (r#""""#, r#""""#),
    ("-1", "-1"),
    ("7", "7"),
    (r#""7""#, r#""7""#),
    ("3.0", "3"),
    ("1e2", "100"),
    ("9007199254740993", "9007199254740993"),
    ("-9223372036854775808", "-9223372036854775808"),
    ("18446744073709551615", "18446744073709551615"),
    (r#""\u00e9\"\n""#, r#""é\"\n""#),
];

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn envelope(members: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0",{members}}}"#)
}

/// Starts a call for each of the ids, with the same progress token.
fn start_all(peer: &mut Peer) -> [Call; IDS.len()] {
    IDS.map(|(id, _)| {
        let params = format!(r#"{{"name":"work","_meta":{{"progressToken":{id}}}}}"#);
        peer.start(envelope(&format!(r#""id":{id},"method":"tools/call","params":{params}"#)))
    })
}

#[test]
fn ids_and_progress_tokens_are_echoed_and_kept_apart() {
    let mut peer = Peer::new();
    for (call, (_, echo)) in start_all(&mut peer).iter().zip(IDS) {
        peer.machine.progress(call.id(), Progress::new(1));
        assert_eq!(only(peer.output())["params"]["progressToken"], parse(echo));
        peer.finish(call, "done");
        assert_eq!(only(peer.output())["id"], parse(echo));
    }
}

#[test]
fn a_cancel_reaches_only_the_call_with_that_very_id() {
    let mut peer = Peer::new();
    for (call, (_, echo)) in start_all(&mut peer).iter().zip(IDS) {
        peer.send(cancel(parse(echo)));
        assert_eq!(peer.cancels(), [(call.id(), CancelReason::Requested)], "{echo}");
    }
    assert!(peer.machine.is_idle());
}

#[test]
fn an_id_that_is_null_or_no_integer_is_refused() {
    for id in ["null", "1.5", "true", "[1]", "{}", "18446744073709551616", "1e400"] {
        let response = Peer::new().ask(envelope(&format!(r#""id":{id},"method":"ping""#)));
        assert_error(&response, -32600, &["`id`"]);
        assert_eq!(response.get("id"), None);
    }
}

#[test]
fn an_id_in_flight_is_refused_and_the_first_call_is_unharmed() {
    let mut peer = Peer::new();
    let first = peer.start(work(1));
    for again in [work(1), ping(1), modern(work(1))] {
        assert_error(&peer.ask(again), -32600, &["in flight"]);
    }
    assert!(peer.effects().is_empty());
    peer.finish(&first, "first");
    assert_eq!(text(&only(peer.output())), "first");
}

#[test]
fn an_id_may_be_reused_once_answered_or_cancelled() {
    let mut peer = Peer::new();
    let answered = peer.start(work(1));
    peer.finish(&answered, "answered");
    let cancelled = peer.start(work(1));
    assert_eq!(text(&only(peer.output())), "answered");
    peer.send(cancel(1));
    let last = peer.start(work(1));
    peer.finish(&cancelled, "stale");
    peer.finish(&last, "last");
    assert_eq!(text(&only(peer.output())), "last");
}

#[test]
fn a_stray_response_is_never_answered() {
    let deep = format!(r#""id":1,"result":{}{}"#, "[".repeat(200), "]".repeat(200));
    let long = format!(r#""id":1,"result":"{}""#, "x".repeat(2000));
    for members in [
        r#""id":1,"result":{}"#,
        r#""id":1,"result":null"#,
        r#""result":{}"#,
        r#""id":null,"error":{"code":-32700,"message":"m"}"#,
        r#""error":{"code":-32600,"message":"m"}"#,
        r#""id":[],"error":"broken""#,
        r#""id":1,"id":2,"result":1,"error":2"#,
        &deep,
        &long,
    ] {
        let mut peer = Peer::limited(Limits::default().message_bytes(1000));
        peer.send(envelope(members));
        peer.assert_silent();
        assert!(matches!(
            only(peer.effects()),
            ServerEffect::Diagnostic(Diagnostic::StrayResponse(_))
        ));
    }
}

#[test]
fn a_notification_is_never_answered() {
    let mut peer = Peer::new();
    for members in [
        r#""method":"vendor/event""#,
        r#""method":"tools/call","params":{"name":"work"}"#,
        r#""method":"notifications/initialized","params":[1]"#,
        r#""method":"notifications/progress","params":{"_meta":3}"#,
    ] {
        peer.send(envelope(members));
    }
    peer.assert_silent();
    assert!(peer.calls().is_empty());
}

#[test]
fn missing_or_null_members_are_absent_and_unknown_ones_are_ignored() {
    let mut peer = Peer::new();
    let plain = peer.ask(envelope(r#""id":1,"method":"tools/list""#));
    assert_eq!(keys(&plain["result"]), ["tools"]);
    for params in ["null", "{}", r#"{"cursor":null,"_meta":null}"#, r#"{"new":[1]},"newer":2"#] {
        let members = format!(r#""id":1,"method":"tools/list","params":{params}"#);
        assert_eq!(peer.ask(envelope(&members)), plain, "{params}");
    }
    for params in [
        json!({"name": "work"}),
        json!({"name": "work", "arguments": null, "new": 1, "_meta": {"progressToken": null}}),
    ] {
        assert_eq!(Peer::new().start(request(1, "tools/call", params)).arguments(), "{}");
    }
}

#[test]
fn a_wrong_request_with_a_readable_id_gets_its_id_back_and_learns_what_is_wrong() {
    let call = |params| format!(r#""method":"tools/call","params":{params}"#);
    for (members, code, mention) in [
        (r#""method":7"#.into(), -32600, "`method`"),
        (r#""params":{}"#.into(), -32600, "`method`"),
        (r#""method":"ping","method":"ping""#.into(), -32600, "twice"),
        (r#""method":"vendor/nothing""#.into(), -32601, "vendor/nothing"),
        (r#""method":"tools/list","params":{"cursor":3}"#.into(), -32602, "`cursor`"),
        (call("[1]"), -32600, "`params`"),
        (call("1.5"), -32600, "`params`"),
        (call(r#"{"_meta":[1]}"#), -32600, "`_meta`"),
        (call("{}"), -32602, "`name`"),
        (call(r#"{"name":1}"#), -32602, "`name`"),
        (call(r#"{"name":"nope"}"#), -32602, "nope"),
        (call(r#"{"name":"work","name":"work"}"#), -32602, "twice"),
        (call(r#"{"name":"work","arguments":"{}"}"#), -32602, "`arguments`"),
        (call(r#"{"name":"work","arguments":[1]}"#), -32602, "`arguments`"),
        (call(r#"{"name":"work","_meta":{"progressToken":[]}}"#), -32602, "progressToken"),
    ] {
        for members in [format!(r#""id":"x",{members}"#), format!(r#"{members},"id":"x""#)] {
            let response = Peer::new().ask(envelope(&members));
            assert_eq!(response["id"], "x", "{members}");
            assert_error(&response, code, &[mention]);
        }
    }
}

#[test]
fn jsonrpc_must_be_the_string_two_point_zero() {
    for version in ["", r#""jsonrpc":"1.0","#, r#""jsonrpc":2.0,"#] {
        let response = Peer::new().ask(format!(r#"{{{version}"id":4,"method":"ping"}}"#));
        assert_eq!(response["id"], 4);
        assert_error(&response, -32600, &["`jsonrpc`"]);
    }
}

#[test]
fn json_that_is_no_message_is_an_invalid_request() {
    for json in ["1", "1.5", "null", r#""ping""#, "{}", "[]"] {
        assert_error(&Peer::new().ask(json), -32600, &[]);
    }
}

#[test]
fn escapes_in_keys_and_names_are_read() {
    let members = r#""\u0069d":1,"method":"tools\/call","params":{"n\u0061me":"w\u006frk"}"#;
    assert_eq!(Peer::new().start(envelope(members)).request().name(), Some("work"));
}

#[test]
fn a_huge_name_does_not_make_a_huge_error() {
    let huge = "é".repeat(10_000);
    for request in [
        request(1, &huge, json!({})),
        call(1, &huge, json!({})),
        request(1, "tools/list", json!({"cursor": huge})),
        with_meta(work(1), wire::meta::PROTOCOL_VERSION, &*huge),
    ] {
        let error = Peer::new().ask(request)["error"].to_string();
        assert!((40..2000).contains(&error.len()), "{error}");
    }
}

#[test]
fn a_response_in_an_odd_form_is_still_not_answered() {
    let mut peer = Peer::new();
    let deep = "[".repeat(120) + &"]".repeat(120);
    peer.send(r#"{"jsonrpc":"2.0","id":1,"method":null,"result":{}}"#);
    peer.send(format!(r#"{{"jsonrpc":"2.0","id":1,"method":null,"result":{deep}}}"#));
    peer.send(format!(r#"[{{"jsonrpc":"2.0","id":1,"result":{deep}}}]"#));
    peer.assert_silent();
}
