//! The example that is compiled to WebAssembly, run by Node and called by the TypeScript client.

use mcp_engine::version::Era;
use serde_json::json;

use crate::client::{Client, Fixture};

fn adds_and_asks(era: Era, revision: &str) {
    let module = std::env::var("MCP_WASM_MODULE").expect("MCP_WASM_MODULE names the built example");
    let calls =
        [("add", json!({"a": 40, "b": 2})), ("add", json!({"a": "x"})), ("greet", json!({}))];
    let report =
        Client::TypeScript.run(era, &Fixture::Wasm(module), &calls, &json!({"name": "Ada"}));

    assert_eq!(report.protocol_version, revision);
    assert!(report.faults.is_empty(), "{:?}", report.faults);
    let [sum, refusal, greeting] = &report.outcomes[..] else { panic!("{report:?}") };
    assert_eq!(sum.success().structured_content, Some(json!({"sum": 42})));
    assert!(refusal.failure().contains("`a`"), "{refusal:?}");
    assert_eq!(greeting.success().text(), "Hello, Ada");
}

#[test]
#[ignore = "needs Node and the module: .ci/run interop"]
fn serves_a_legacy_client() {
    adds_and_asks(Era::Legacy, "2025-11-25");
}

#[test]
#[ignore = "needs Node and the module: .ci/run interop"]
fn serves_a_modern_client() {
    adds_and_asks(Era::Modern, "2026-07-28");
}
