//! The Inspector's check of tool schemas for what some clients cannot read.

use std::path::Path;

use mcp_engine::{version::Era, wire::ListToolsResult};
use mcp_engine_tests::{
    adapter::Adapter,
    process::{self, HttpServer},
};

use crate::client::era_name;

fn lists_strictly(era: Era) {
    let server = HttpServer::start(env!("CARGO_BIN_EXE_fixture-server"), Adapter::Tokio, &[]);
    let output = process::run(
        process::node("node_modules/.bin/mcp-inspector")
            .args(["--cli", server.url(), "--method", "tools/list", "--strict"])
            .args(["--protocol-era", era_name(era)])
            // Keeps it away from the developer's own keychain and settings.
            .env("MCP_INSPECTOR_SECRET_STORE", "memory")
            .env("HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("inspector")),
    );

    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}:\n{stderr}", output.status);
    // Warnings leave the exit status alone. The one expected is for `extra` of `bounded`, which
    // takes any JSON: the Inspector warns of every schema that allows everything, even `{}`.
    let paths = Vec::from_iter(stderr.lines().filter_map(|it| it.trim().strip_prefix("Path: ")));
    assert_eq!(paths, ["inputSchema.properties.extra"], "{stderr}");
    assert!(stderr.contains("0 errors, 1 warning across 1 tool."), "{stderr}");

    let listing: ListToolsResult = serde_json::from_slice(&output.stdout).expect("a listing");
    assert!(listing.tools.iter().any(|tool| tool.name == "bounded"), "{listing:?}");
}

#[test]
#[ignore = "needs the Inspector: .ci/run interop"]
fn warns_only_of_the_untyped_field_in_a_legacy_listing() {
    lists_strictly(Era::Legacy);
}

#[test]
#[ignore = "needs the Inspector: .ci/run interop"]
fn warns_only_of_the_untyped_field_in_a_modern_listing() {
    lists_strictly(Era::Modern);
}
