//! Drives the tracker's process as its clients and its operator would.

#![cfg(unix)]

mod deployment;

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use mcp_engine::{Client, client::ClientErrorKind, version::Revision};
use serde_json::{Value, json};

use self::deployment::{Deployment, TRACKER, URL};

const ERAS: [Revision; 2] = [Revision::V2025_11_25, Revision::V2026_07_28];

async fn call(client: &Client, tool: &str, arguments: Value) -> String {
    client.call_tool(tool, arguments).await.unwrap().text()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_tenant_has_its_own_issues_in_both_eras() {
    let site = Deployment::start().await;
    let token = site.token(json!({"tenants": ["north", "south"]}));
    for (revision, tenant) in ERAS.into_iter().zip(["north", "south"]) {
        let client = site.connect(revision, &token, tenant).await.unwrap();
        let title = format!("'); DROP TABLE issues; -- {tenant}");
        call(&client, "issues_open", json!({"title": title})).await;
        call(&client, "issues_close", json!({"number": 1})).await;
        let listed: Value = call(&client, "issues_list", json!({})).await.parse().unwrap();
        let issue = json!({"number": 1, "title": title, "author": "ada", "is_open": false});
        assert_eq!(listed, json!({"issues": [issue]}));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_a_header_nor_a_weak_token_opens_more() {
    let site = Deployment::start().await;
    for revision in ERAS {
        let intruder = site.connect(revision, &site.token(json!({})), "south").await.unwrap();
        assert_eq!(
            call(&intruder, "issues_list", json!({})).await,
            "You are no member of that tenant"
        );

        let reader = site.token(json!({"scope": "issues:read"}));
        let reader = site.connect(revision, &reader, "north").await.unwrap();
        let refusal = reader.call_tool("issues_open", json!({"title": "x"})).await.unwrap_err();
        assert_eq!(refusal.status(), Some(403));

        let stray = site.token(json!({"aud": "https://other.example/mcp"}));
        let refusal = site.connect(revision, &stray, "north").await.unwrap_err();
        assert_eq!(refusal.kind(), ClientErrorKind::Authorization);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_well_known_path_names_the_issuer_and_serves_nothing_else() {
    let site = Deployment::start().await;
    let send = |method: &str| {
        let (mut socket, mut response) =
            (TcpStream::connect(&site.address).unwrap(), String::new());
        let headers = "host: tracker.example\r\naccept: application/json, text/event-stream\r\nconnection: close";
        let path = "/.well-known/oauth-protected-resource/mcp";
        write!(socket, "{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    };
    assert!(send("POST").starts_with("HTTP/1.1 405"));
    let metadata: Value = send("GET").split_once("\r\n\r\n").unwrap().1.parse().unwrap();
    assert_eq!(metadata["resource"], URL);
    assert_eq!(metadata["authorization_servers"], json!([site.issuer]));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_model_reads_its_own_mistakes_and_only_the_log_has_the_databases() {
    let site = Deployment::start().await;
    let client = site.connect(ERAS[1], &site.token(json!({})), "north").await.unwrap();
    assert_eq!(call(&client, "issues_close", json!({"number": 7})).await, "There is no issue 7");

    rusqlite::Connection::open(site.database())
        .unwrap()
        .execute_batch("DROP TABLE issues")
        .unwrap();
    assert_eq!(call(&client, "issues_list", json!({})).await, "The tool failed unexpectedly.");
    assert!(site.terminate().contains("no such table"));
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_ends_it_although_a_session_is_open_and_a_request_half_sent() {
    let site = Deployment::start().await;
    let mut stalled = TcpStream::connect(&site.address).unwrap();
    stalled.write_all(b"POST /mcp HTTP/1.1\r\n").unwrap();
    let client =
        site.connect(Revision::V2025_06_18, &site.token(json!({})), "north").await.unwrap();
    call(&client, "issues_open", json!({"title": "Leak"})).await;
    let log = site.terminate();
    assert!(log.contains("opened an issue") && log.contains("stopped"), "{log}");
}

#[tokio::test(flavor = "multi_thread")]
async fn on_stdio_it_serves_its_owner_and_keeps_the_issues() {
    let folder = tempfile::tempdir().unwrap();
    for (revision, number) in ERAS.into_iter().zip(1..) {
        let mut command = Command::new(TRACKER);
        command.arg("--stdio").arg("--database").arg(folder.path().join("tracker.db"));
        let client = Client::builder("test", "0").revisions([revision]);
        let client = mcp_engine_tokio::connect_child(client, command).await.unwrap();
        let issue: Value =
            call(&client, "issues_open", json!({"title": "Leak"})).await.parse().unwrap();
        assert_eq!((&issue["number"], &issue["author"]), (&json!(number), &json!("owner")));
        client.close().await;
    }
}
