//! Methods, notifications and extensions of an author's own.

use super::*;

const OWN: &str = "com.example/own";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Strict {
    n: i32,
}

fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

#[test]
fn a_method_takes_its_parameters_without_their_meta() {
    let server = empty().method(OWN, |it: Strict| Json(Count { n: it.n + 1 })).build().unwrap();
    let own = |params| with_meta(request(1, OWN, params), "com.example/key", 1);
    assert_eq!(respond(&server, LEGACY, own(json!({"n": 1})))["result"], json!({"n": 2}));
    let result = respond(&server, MODERN, own(json!({"n": 1})))["result"].take();
    assert_eq!(json!([result["n"], result["resultType"]]), json!([2, "complete"]));
    assert_error(&respond(&server, MODERN, own(json!({"n": "one"}))), -32602, &["n"]);
}

#[test]
fn a_method_needs_no_parameters_and_must_return_an_object() {
    let server = empty().method("x/unit", || ()).method("x/array", || json!([1])).build().unwrap();
    let bare =
        |method| respond(&server, LEGACY, json!({"jsonrpc": "2.0", "id": 1, "method": method}));
    assert_eq!(bare("x/unit")["result"], json!({}));
    assert_error(&bare("x/array"), -32603, &["unexpectedly"]);
    assert_error(&bare("x/other"), -32601, &["x/other"]);
}

#[test]
fn a_notification_runs_its_handler_and_gets_no_response() {
    for name in [OWN, "notifications/roots/list_changed"] {
        let log = Log::default();
        let its_log = log.clone();
        let handler = |it: Strict| async move { its_log.push(it.n) };
        let mut client = Client::of(&empty().notification(name, handler).build().unwrap(), LEGACY);
        for params in [json!({"n": 1}), json!({"n": "bad"}), json!({"n": 2})] {
            client.send(notification(name, params));
        }
        assert_eq!(client.connection.output(), [""; 0]);
        assert_eq!(log.take(), ["1", "2"]);
        assert_error(&client.exchange(request(1, name, json!({"n": 3}))).1, -32601, &[name]);
    }
}

#[test]
fn a_running_notification_does_not_hold_the_id_of_a_request() {
    let server = empty().notification(OWN, std::future::pending::<()>).build().unwrap();
    let mut client = Client::of(&server, LEGACY);
    client.send(notification(OWN, json!({})));
    assert_eq!(client.exchange(ping(0)).1["result"], json!({}));
}

#[test]
fn handle_waits_for_a_notification_and_its_failure_reaches_the_hook() {
    let log = Log::default();
    let server = log.hook(empty().notification(OWN, || Err::<(), _>("down".into())));
    assert_eq!(respond(&server, LEGACY, notification(OWN, json!({}))), Value::Null);
    assert_eq!(log.take(), ["down"]);
}

#[test]
fn a_handler_can_send_a_notification_of_its_own() {
    let server = serve(Tool::new(|cx: Context| cx.notify(wire::Notification::new(OWN))));
    for revision in ERAS {
        let (sent, _) = Client::of(&server, revision).exchange(call(1, "t", json!({})));
        assert_eq!(sent, [notification(OWN, json!({}))]);
    }
}

#[test]
fn an_extension_is_declared_with_its_settings() {
    let settings = wire::Object::from_iter([("depth".into(), 2.into())]);
    let server = empty().extension(OWN, settings).build().unwrap();
    let response = respond(&server, MODERN, request(1, "server/discover", json!({})));
    assert_eq!(response["result"]["capabilities"], json!({"extensions": {OWN: {"depth": 2}}}));
}

#[test]
fn a_name_that_is_reserved_malformed_or_taken_fails_the_build() {
    let extension = |builder: ServerBuilder, name| builder.extension(name, wire::Object::new());
    for (builder, fault) in [
        (empty().method("tools/call", || ()), "belongs to the protocol"),
        (empty().method("ping", || ()), "belongs to the protocol"),
        (empty().notification("notifications/cancelled", || ()), "belongs to the protocol"),
        (empty().notification("tools/call", || ()), "belongs to the protocol"),
        (empty().method(OWN, || ()).method(OWN, || ()), "twice"),
        (empty().method(OWN, || ()).notification(OWN, || ()), "twice"),
        (extension(empty(), "search"), "com.example/name"),
        (extension(extension(empty(), OWN), OWN), "twice"),
    ] {
        assert_mentions(builder.build().unwrap_err(), &[fault]);
    }
}

#[test]
fn a_handler_gets_the_traceparent_if_it_is_text() {
    let server = serve(Tool::new(|cx: Context| format!("{:?}", cx.request().traceparent())));
    let traced = |value| with_meta(call(1, "t", json!({})), "traceparent", value);
    for revision in ERAS {
        for (request, expected) in [
            (traced(json!("00-ab-cd-01")), r#"Some("00-ab-cd-01")"#),
            (traced(json!(1)), "None"),
            (call(1, "t", json!({})), "None"),
        ] {
            assert_eq!(text(&respond(&server, revision, request)), expected);
        }
    }
}
