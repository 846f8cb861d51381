//! Connecting to all the servers of a configuration.

use std::sync::{Arc, Mutex};

use mcp_engine::client::{ConnectionState, Reconnect};
use mcp_engine_config::{Config, Connector, Host, Servers};
use mcp_engine_tests::services::eventually;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{http::serve, mock_proxy::MockProxy, *};

const FIXTURE: &str = env!("CARGO_BIN_EXE_fixture-server");

fn connect_all(adapter: Adapter, connector: impl Into<Connector>, servers: Value) -> Servers {
    fn sendable<T: Send>(future: T) -> T {
        future
    }
    let host = Host::new().variable("TOKEN", "hunter2").variable("LINES", "a\r\nx-more: b");
    let config =
        Config::parse("/mcp.json", json!({"servers": servers}).to_string(), &host).unwrap();
    let connector: Connector = connector.into();
    match adapter {
        Adapter::Tokio => {
            TOKIO.block_on(sendable(mcp_engine_tokio::connect_all(connector, &config)))
        }
        Adapter::Smol => smol::block_on(sendable(mcp_engine_smol::connect_all(connector, &config))),
        Adapter::Blocking => mcp_engine_blocking::connect_all(connector, &config),
    }
}

fn child() -> Value {
    json!({"command": FIXTURE, "args": ["--runtime", "blocking"]})
}

fn kill(client: &Client) -> u32 {
    let id = client.process_id().unwrap();
    kill_process(Pid::from_raw(id.try_into().unwrap()).unwrap(), Signal::KILL).unwrap();
    id
}

on_every_adapter! {
    fn servers_that_fail_are_named_without_their_secrets_and_stop_no_other(adapter) {
        let url = format!("http://{}/mcp", serve(server().0));
        let locked = MockProxy::answering("HTTP/1.1 403 No\r\nconnection: close\r\n\r\nhunter2?");
        let servers = connect_all(adapter, builder(), json!({
            "child": child(),
            "dies": {"command": "sh", "args": ["-c", "echo no $K >&2"], "env": {"K": "${TOKEN}"}},
            "injects": {"url": url, "headers": {"x-key": "${LINES}"}},
            "locked": {"url": format!("http://{}", locked.address), "headers": {"k": "${TOKEN}"}},
            "lost": {"command": "sh", "cwd": "/no/such/folder"},
            "malformed": {"command": 7},
            "web": {"url": url},
        }));
        assert_eq!(Vec::from_iter(servers.iter().map(|(name, _)| name)), ["child", "web"]);
        servers.iter().for_each(|(_, client)| assert_echoes(client));
        assert!(locked.heads()[0].contains("k: hunter2\r\n"));

        let expected = [
            ("malformed", "`command` must be"),
            ("dies", "no ***"),
            ("injects", "HTTP cannot carry"),
            ("locked", "403"),
            ("lost", "working folder `/no/such/folder`"),
        ];
        assert_eq!(servers.faults().len(), expected.len());
        for (fault, (name, cause)) in servers.faults().iter().zip(expected) {
            let text = fault.to_string();
            assert!(text.starts_with(&format!("`/mcp.json`, server `{name}`: ")), "{text}");
            assert!(text.contains(cause) && !format!("{fault:?}").contains("hunter2"), "{text}");
        }
        servers.close().wait();
        assert!(servers.iter().all(|(_, it)| matches!(it.state(), ConnectionState::Closed(_))));
    }

    fn servers_are_started_at_once(adapter) {
        // Neither serves before the other has started.
        let folder = tempfile::tempdir().unwrap();
        let script = r#"touch $1; until [ -e $2 ]; do sleep 0.05; done; exec "$0" --runtime blocking"#;
        let waiting = |own, other| {
            json!({"command": "sh", "args": ["-c", script, FIXTURE, own, other], "cwd": folder.path()})
        };
        let servers = json!({"a": waiting("a", "b"), "b": waiting("b", "a")});
        let servers = connect_all(adapter, builder(), servers);
        assert_eq!(servers.iter().count(), 2, "{servers:?}");
    }

    fn a_killed_server_is_started_again_by_the_builders_own_rules(adapter) {
        let servers = connect_all(adapter, builder(), json!({"a": child()}));
        let client = servers.get("a").unwrap();
        let killed = kill(client);
        eventually(|| client.process_id().filter(|it| *it != killed).ok_or("not restarted"));
        assert_echoes(client);

        let never = builder().reconnect(Reconnect::new().give_up_after(0));
        let servers = connect_all(adapter, never, json!({"a": child()}));
        let client = servers.get("a").unwrap();
        kill(client);
        eventually(|| client.failure().ok_or("still open"));
    }

    fn a_connector_adjusts_each_client_child_and_target(adapter) {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let proxy = MockProxy::to(serve(server().0));
        let setting = mcp_engine::client::Proxy::Url(proxy.address.to_string());
        let connector = Connector::new(builder())
            .client(|entry, it| it.revisions([if entry.name == "a" { LEGACY } else { MODERN }]))
            .child(move |entry, it| {
                log.lock().unwrap().push(entry.name.clone());
                it
            })
            .http(move |_, it| it.proxy(setting.clone()));
        let servers = json!({"a": child(), "b": {"url": "http://mcp.test/mcp"}});
        let servers = connect_all(adapter, connector, servers);
        let revisions = Vec::from_iter(servers.iter().map(|(_, it)| it.server().revision));
        assert_eq!(revisions, [LEGACY, MODERN], "{servers:?}");
        assert_eq!(*seen.lock().unwrap(), ["a"]);
    }
}
