//! `gateway`, with the command itself as its host.

use std::{fs, path::Path};

use mcp_engine_tests::process::HttpServer;
use serde_json::{Value, json};

use crate::{
    run, run_on_fixture,
    support::{COMMAND, child, command, fixture, gateway},
};

#[test]
fn one_server_is_served_unchanged_over_either_transport() {
    let offer = |ran: crate::Ran| {
        let mut listing: Value = ran.stdout.parse().unwrap_or_else(|_| panic!("{ran:?}"));
        listing["capabilities"].take();
        listing
    };
    let direct = offer(run_on_fixture(&["list", "--json"]));
    let over_http = gateway(&[]);
    assert_eq!(offer(run(&mut command(&["list", "--json", over_http.url()]))), direct);
    let bridge =
        ["list", "--json", "-e", "XDG_DATA_HOME", "--", COMMAND, "gateway", over_http.url()];
    assert_eq!(offer(run(&mut command(&bridge))), direct);
}

#[test]
fn a_configurations_servers_are_merged_whatever_is_wrong_with_some() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mcp.json");
    let path = file.to_str().unwrap();
    let config = json!({"mcpServers": {
        "my tools": {"command": fixture("fixture-server"), "args": ["--runtime", "blocking"]},
        "missing": {"command": "./no-such-program"},
        "malformed": {"args": 1},
        "itself": {"command": COMMAND, "args": ["gateway", "--config", path]},
    }});
    fs::write(&file, config.to_string()).unwrap();
    let call = |tool| {
        run(&mut command(&[
            "call",
            tool,
            r#"{"text": "hi"}"#,
            "--",
            COMMAND,
            "gateway",
            "--config",
            path,
        ]))
    };
    assert_eq!(call("my_tools__echo").stdout, "hi\n");
    for tool in ["missing__echo", "itself__echo"] {
        let ran = call(tool);
        assert!(ran.status == 1 && ran.stdout.contains("` is down"), "{ran:?}");
    }
}

#[test]
fn it_listens_beyond_loopback_only_with_authorization_or_when_told_to() {
    // It is refused before any socket is opened.
    for address in ["0.0.0.0:0", "[::]:0", "192.0.2.1:0"] {
        let ran = run_on_fixture(&["gateway", "--http", address]);
        assert!(ran.status == 2 && ran.stderr.contains("--allow-unauthenticated"), "{ran:?}");
    }
}

#[test]
fn with_a_key_only_its_holder_is_let_in() {
    let mut start = command(&["gateway", "--http", "0", "--api-key-env", "ADA_KEY"]);
    assert!(run(start.args(child())).stderr.contains("`ADA_KEY` is not set"));
    let gateway = HttpServer::of(start.env("ADA_KEY", "hunter2"));
    let status = |header| run(&mut command(&["call", "noisy", gateway.url(), "-H", header])).status;
    assert_eq!(
        [status("Authorization: Bearer hunter2"), status("Authorization: Bearer guess")],
        [0, 4]
    );
}

#[test]
fn the_librarys_example_forwards_beside_its_own_tool_in_thirty_lines() {
    let example = fixture("example-gateway");
    let call = |tool| {
        run(command(&["call", tool, r#"{"text": "hi"}"#, "--"]).arg(&example).args(&child()[1..]))
            .stdout
    };
    assert_eq!([call("upstream_echo"), call("motto")], ["hi\n", "One door for all\n"]);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../blocking/examples/gateway.rs");
    assert!(fs::read_to_string(source).unwrap().lines().count() <= 30);
}
