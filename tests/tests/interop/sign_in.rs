//! The client signs in to real authorization servers, refreshes and signs out, on each adapter.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use mcp_engine::{Client, client::HttpTarget, oauth::Revocation};
use mcp_engine_sign_in::{FileCredentialStore, Loopback};
use mcp_engine_tests::{
    adapter::Adapter,
    process::{self, HttpServer},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{browser, issuer::Issuer};

/// A user of one server, and the file that their programs share.
struct User {
    server: String,
    file: PathBuf,
    _folder: TempDir,
}

impl User {
    fn of(server: &HttpServer) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("credentials.json");
        Self { server: server.url().into(), file, _folder: folder }
    }

    /// Calls a tool, signing in if need be. Then it signs out, if it is told to.
    fn visit(&self, adapter: Adapter, signs_out: bool) -> Option<Revocation> {
        let loopback = Loopback::new().unwrap().opener(browser::visit);
        let config = loopback.config("Interop").scopes(["notes:read", "notes:write"]);
        let oauth = loopback.oauth(config).store(FileCredentialStore::open(&self.file).unwrap());
        let target = HttpTarget::new(&self.server).authorizer(oauth.clone());
        let visit = async move {
            let client = adapter.connect(Client::builder("interop", "1"), target.into()).await;
            let client = client.unwrap();
            let sum = client.call_tool("add", json!({"a": 40, "b": 2})).await.unwrap();
            assert!(sum.text().contains("42"), "{sum:?}");
            client.close().await;
            if signs_out { Some(oauth.sign_out().await.unwrap()) } else { None }
        };
        adapter.block_on(visit).unwrap()
    }

    /// A process that calls a tool with what is stored. It has no browser.
    fn start_process(&self, adapter: Adapter) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fixture-client"));
        command.args(["--runtime", &adapter.to_string(), "--credentials"]).arg(&self.file);
        command.args(["call", "add", r#"{"a": 40, "b": 2}"#, &self.server]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Marks the stored tokens as expired, which spares the wait, and returns them.
    fn expire(&self) -> Value {
        let mut contents: Value = fs::read_to_string(&self.file).unwrap().parse().unwrap();
        let mut records = contents["records"].as_object_mut().unwrap().iter_mut();
        let (_, record) = records.find(|(key, _)| key.starts_with("tokens ")).unwrap();
        let mut tokens: Value = record.as_str().unwrap().parse().unwrap();
        tokens["expires_at"] = tokens["issued_at"].clone();
        *record = tokens.to_string().into();
        fs::write(&self.file, contents.to_string()).unwrap();
        tokens
    }
}

#[track_caller]
fn assert_calls(process: Child) {
    let output = process.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("42"));
}

fn assert_signs_in_refreshes_and_revokes(server: &HttpServer) {
    for adapter in Adapter::ALL {
        let user = User::of(server);
        user.visit(adapter, false);
        let first = user.expire();
        assert_calls(user.start_process(adapter));
        let second = user.expire();
        assert_ne!(first["refresh_token"], second["refresh_token"], "{adapter}");

        user.visit(adapter, false);
        let signed_in = fs::read(&user.file).unwrap();
        assert_eq!(user.visit(adapter, true), Some(Revocation::Revoked), "{adapter}");
        assert!(!fs::read_to_string(&user.file).unwrap().contains("_token"));

        fs::write(&user.file, signed_in).unwrap();
        user.expire();
        let output = user.start_process(adapter).wait_with_output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(error.contains("the user has to sign in"), "{adapter}: {error}");
    }
}

fn server_of(issuer: &Issuer) -> HttpServer {
    HttpServer::start(
        env!("CARGO_BIN_EXE_fixture-server"),
        Adapter::Tokio,
        &["--jwt", issuer.url()],
    )
}

/// Its default scopes are fewer than the server requires.
#[test]
#[ignore = "needs the Python SDK: .ci/run interop"]
fn signs_in_to_the_python_sdk_with_default_scopes() {
    let server = HttpServer::of(process::python("protected.py").arg("default-scopes"));
    assert_signs_in_refreshes_and_revokes(&server);
}

#[test]
#[ignore = "needs the Python SDK: .ci/run interop"]
fn signs_in_to_the_python_sdk_with_no_default_scopes() {
    let server = HttpServer::of(process::python("protected.py").arg("no-default-scopes"));
    assert_signs_in_refreshes_and_revokes(&server);
}

#[test]
#[ignore = "needs oidc-provider: .ci/run interop"]
fn signs_in_to_an_openid_provider() {
    let issuer = Issuer::start(&[]);
    assert_signs_in_refreshes_and_revokes(&server_of(&issuer));
}

/// The provider ends the whole grant if it is shown a refresh token twice.
#[test]
#[ignore = "needs oidc-provider: .ci/run interop"]
fn processes_that_refresh_at_once_all_keep_working() {
    let issuer = Issuer::start(&[]);
    let server = server_of(&issuer);
    let user = User::of(&server);
    user.visit(Adapter::Blocking, false);
    for serial in 1..=5 {
        assert_eq!(user.expire()["serial"], serial, "each round has one refresh");
        for process in Adapter::ALL.map(|adapter| user.start_process(adapter)) {
            assert_calls(process);
        }
    }
}
