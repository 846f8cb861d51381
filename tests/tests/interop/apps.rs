//! MCP Apps, as the official TypeScript client sees them and the extension's own schema judges them.

use std::{fs, path::Path};

use mcp_engine::{version::Era, wire::apps};
use mcp_engine_tests::{adapter::Adapter, process};
use serde_json::{Value, json};

use crate::client::{Fixture, era_name};

const SCHEMA: &str =
    "interop/node_modules/@modelcontextprotocol/ext-apps/dist/src/generated/schema.json";

fn report(era: Era, server: &Fixture, renders_apps: bool) -> Value {
    let plan =
        json!({"era": era_name(era), "server": server.in_plan(), "rendersApps": renders_apps});
    let output = process::run(process::node("apps.ts").arg(plan.to_string()));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).expect("a report")
}

#[track_caller]
fn assert_valid(definition: &str, value: &Value) {
    let schema = fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(SCHEMA)).unwrap();
    let schema: Value = serde_json::from_slice(&schema).unwrap();
    let validator = jsonschema::validator_for(&schema["$defs"][definition]).unwrap();
    validator.validate(value).unwrap_or_else(|fault| panic!("not a {definition}: {fault}"));
    assert!(!validator.is_valid(&json!({"misspelled": 1})), "{definition} accepts anything");
}

fn assert_sees_the_app(era: Era, revision: &str) {
    for server in [Fixture::stdio(Adapter::Blocking), Fixture::http(Adapter::Tokio)] {
        let seen = report(era, &server, true);
        assert_eq!(seen["protocolVersion"], revision);
        assert_eq!(seen["extensions"]["io.modelcontextprotocol/ui"], json!({}));
        let has_tasks = seen["extensions"].get("io.modelcontextprotocol/tasks").is_some();
        assert_eq!(has_tasks, era == Era::Modern);

        let [show, refresh] = &seen["apps"].as_array().unwrap()[..] else { panic!("{seen}") };
        assert_eq!(refresh["tool"]["_meta"]["ui"]["visibility"], json!(["app"]));
        for app in [show, refresh] {
            assert_valid("McpUiToolMeta", &app["tool"]["_meta"]["ui"]);
            for resource in [&app["listed"], &app["contents"][0]] {
                assert_eq!(resource["mimeType"], "text/html;profile=mcp-app");
                let ui = &resource["_meta"]["ui"];
                assert_valid("McpUiResourceMeta", ui);
                assert_eq!(ui["csp"]["connectDomains"], json!(["wss://time.example.com"]));
                assert_eq!(ui["permissions"]["clipboardWrite"], json!({}));
            }
        }

        assert_eq!(show["result"]["content"][0]["text"], "See the clock");
        assert_eq!(report(era, &server, false)["apps"][0]["result"]["content"][0]["text"], "12:00");
    }
}

#[test]
#[ignore = "needs the official clients: .ci/run interop"]
fn typescript_sees_a_valid_app_after_a_handshake() {
    assert_sees_the_app(Era::Legacy, "2025-11-25");
}

#[test]
#[ignore = "needs the official clients: .ci/run interop"]
fn typescript_sees_a_valid_app_after_discovery() {
    assert_sees_the_app(Era::Modern, "2026-07-28");
}

#[test]
#[ignore = "needs the extension's schema: .ci/run interop"]
fn the_settings_for_a_client_are_valid() {
    assert_valid("McpUiClientCapabilities", &apps::client_settings().into());
}
