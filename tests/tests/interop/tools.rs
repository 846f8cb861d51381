//! Listing and calling tools. A client is slow to start, so each test makes all its calls in one run.

use mcp_engine::{version::Era, wire::RpcError};
use mcp_engine_tests::adapter::Adapter;
use serde_json::json;

use crate::client::{Client, Fixture, Report};

macro_rules! on_every_transport_and_adapter {
    ($($behaviour:ident: $client:ident, $era:ident, $revision:literal;)*) => {$(
        mod $behaviour {
            on_every_transport_and_adapter!(@each $client, $era, $revision:
                over_stdio_on_tokio = stdio(Tokio)
                over_stdio_on_smol = stdio(Smol)
                over_stdio_on_blocking = stdio(Blocking)
                over_http_on_tokio = http(Tokio)
                over_http_on_smol = http(Smol)
                over_http_on_blocking = http(Blocking)
            );
        }
    )*};
    (@each $client:ident, $era:ident, $revision:literal:
        $($name:ident = $transport:ident($adapter:ident))*
    ) => {$(
        #[test]
        #[ignore = "needs the official clients: .ci/run interop"]
        fn $name() {
            use super::*;
            let server = Fixture::$transport(Adapter::$adapter);
            lists_and_calls_tools(Client::$client, Era::$era, &server, $revision);
        }
    )*};
}

on_every_transport_and_adapter! {
    typescript_lists_and_calls_after_a_handshake: TypeScript, Legacy, "2025-11-25";
    typescript_lists_and_calls_after_discovery: TypeScript, Modern, "2026-07-28";
    python_lists_and_calls_after_a_handshake: Python, Legacy, "2025-11-25";
    python_lists_and_calls_after_discovery: Python, Modern, "2026-07-28";
}

fn lists_and_calls_tools(client: Client, era: Era, server: &Fixture, revision: &str) {
    let text = "two\nlines, \"quoted\", żółć 🦀";
    let everything = json!({
        "n": 5, "code": "abc", "note": "hi", "shape": {"width": 2, "height": 3}, "mode": "careful",
        "extra": [null],
    });
    let calls = [
        ("echo", json!({"text": text})),
        ("bounded", everything),
        ("bounded", json!({"n": 6, "code": "abc"})),
        ("bounded", json!({"n": 1, "code": "ABC"})),
        ("fail", json!({})),
        ("missing", json!({})),
        ("noisy", json!({})),
        ("greet_user", json!({})),
        // Last, to show that the connection outlives all of the above.
        ("add", json!({"a": 44, "b": -2})),
    ];
    let report = client.run(era, server, &calls, &json!({"name": "Ada"}));

    assert_eq!(report.protocol_version, revision);
    assert!(report.faults.is_empty(), "{:?}", report.faults);
    assert_lists_the_fixtures(&report);
    let [echo, within, too_big, bad_code, fail, missing, noisy, greet, add] = &report.outcomes[..]
    else {
        panic!("expected an outcome for each call: {:?}", report.outcomes);
    };

    assert_eq!(echo.success().text(), text);
    assert_eq!(within.success().text(), "ok");
    assert!(too_big.failure().contains("maximum"), "{too_big:?}");
    assert!(bad_code.failure().contains("^[a-z]{3}$"), "{bad_code:?}");
    assert!(!fail.failure().contains("hunter2"), "the cause leaked: {fail:?}");
    assert_eq!(missing.error().code, RpcError::INVALID_PARAMS);

    assert_eq!(noisy.success().text(), "ok");
    // A client may skip a line that is not JSON in silence, so see where the line went.
    if let Fixture::Stdio(_) = server {
        assert!(report.stderr.lines().any(|it| it == "this line is not a message"), "{report:?}");
    }

    assert_eq!(report.questions, ["What is your name?"]);
    assert_eq!(greet.success().text(), "Hello, Ada");

    assert_eq!(add.success().structured_content, Some(json!({"sum": 42})));
    assert_eq!(add.success().text(), r#"{"sum":42}"#);
}

fn assert_lists_the_fixtures(report: &Report) {
    let tool = |name: &str| {
        let found = report.tools.iter().find(|tool| tool.name == name);
        found.unwrap_or_else(|| panic!("`{name}` is not listed: {:?}", report.tools))
    };
    for name in ["echo", "add", "sleep", "bounded", "fail", "panic", "bad_output", "noisy"] {
        assert_eq!(tool(name).input_schema["type"], "object");
    }
    assert_eq!(tool("add").input_schema["required"], json!(["a", "b"]));
    assert_eq!(tool("add").output_schema.as_ref().unwrap()["required"], json!(["sum"]));
    assert_eq!(tool("bounded").input_schema["properties"]["n"]["maximum"], 5);
}
