//! `fixture-server --jwt` with the tokens of a real issuer, on each adapter.

use std::{thread, time::Duration};

use http::{Request, Response};
use mcp_engine_tests::{adapter::Adapter, process::HttpServer};
use serde_json::json;

use crate::{browser::send, issuer::Issuer};

/// `{"alg":"none"}`
const UNSIGNED_HEADER: &str = "eyJhbGciOiJub25lIn0";

fn servers(issuer: &Issuer) -> [HttpServer; 3] {
    let program = env!("CARGO_BIN_EXE_fixture-server");
    Adapter::ALL.map(|adapter| HttpServer::start(program, adapter, &["--jwt", issuer.url()]))
}

fn initialize(server: &HttpServer, token: &str) -> Response<String> {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    let request = Request::post(server.url())
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("authorization", format!("Bearer {token}"));
    send(request.body(message.to_string()).unwrap())
}

#[track_caller]
fn assert_accepted(server: &HttpServer, token: &str) {
    let response = initialize(server, token);
    assert!(response.status() == 200 && response.body().contains("fixture-server"), "{response:?}");
}

#[track_caller]
fn assert_refused(server: &HttpServer, token: &str) {
    let response = initialize(server, token);
    assert_eq!(response.status(), 401, "{response:?}");
    assert!(response.headers()["www-authenticate"].to_str().unwrap().contains("invalid_token"));
}

/// A server leaves some seconds between two fetches of the keys.
#[track_caller]
fn assert_accepted_in_the_end(server: &HttpServer, token: &str) {
    for _ in 0..240 {
        if initialize(server, token).status() != 401 {
            break;
        }
        thread::sleep(Duration::from_millis(250));
    }
    assert_accepted(server, token);
}

#[test]
#[ignore = "needs oidc-provider: .ci/run interop"]
fn accepts_tokens_before_and_after_the_keys_rotate() {
    let issuer = Issuer::start(&[]);
    let servers = servers(&issuer);
    let tokens = || servers.each_ref().map(|server| issuer.token("service", server.url()));
    let first = tokens();
    for (server, token) in servers.iter().zip(&first) {
        assert_accepted(server, token);
    }

    issuer.rotate("alg=ES256");
    for ((server, old), new) in servers.iter().zip(&first).zip(tokens()) {
        assert_accepted_in_the_end(server, &new);
        assert_accepted(server, old);
    }

    issuer.rotate("alg=PS256&retire");
    for ((server, retired), new) in servers.iter().zip(&first).zip(tokens()) {
        assert_accepted_in_the_end(server, &new);
        assert_refused(server, retired);
    }
}

#[test]
#[ignore = "needs oidc-provider: .ci/run interop"]
fn refuses_a_wrong_audience_an_expired_token_no_signature_and_another_issuers_key() {
    let issuer = Issuer::start(&[]);
    let other = Issuer::start(&[]);
    // Its tokens have the same `iss` and `kid`, so only the signature tells them apart.
    let impostor = Issuer::start(&["--issuer", issuer.url()]);
    for server in &servers(&issuer) {
        let good = issuer.token("service", server.url());
        let claims = good.split('.').nth(1).unwrap();
        assert_accepted(server, &good);
        assert_refused(server, &issuer.token("service", "https://other.example/mcp"));
        assert_refused(server, &issuer.token("expired-service", server.url()));
        assert_refused(server, &format!("{UNSIGNED_HEADER}.{claims}."));
        assert_refused(server, &other.token("service", server.url()));
        assert_refused(server, &impostor.token("service", server.url()));
    }
}
