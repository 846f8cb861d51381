//! A tracker's process, with an issuer on loopback.

use std::{
    io::{BufRead, BufReader, Read},
    path::PathBuf,
    process::{Child, ChildStderr, Command, Stdio},
};

use axum::{Router, routing::get};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use mcp_engine::{
    Client,
    client::{ClientError, HttpTarget},
    version::Revision,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const TRACKER: &str = env!("CARGO_BIN_EXE_tracker");
pub const URL: &str = "https://tracker.example/mcp";

pub struct Deployment {
    pub address: String,
    pub issuer: String,
    key: EncodingKey,
    folder: tempfile::TempDir,
    process: Child,
    log: BufReader<ChildStderr>,
}

impl Deployment {
    pub async fn start() -> Self {
        let (issuer, key) = start_issuer().await;
        let folder = tempfile::tempdir().unwrap();
        let mut process = Command::new(TRACKER)
            .args(["--listen", "127.0.0.1:0", "--url", URL, "--issuer", &issuer, "--database"])
            .arg(folder.path().join("tracker.db"))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut log, mut line) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        let address = line.split_once("listening on ").expect(&line).1.trim().to_owned();
        Self { address, issuer, key, folder, process, log }
    }

    pub fn database(&self) -> PathBuf {
        self.folder.path().join("tracker.db")
    }

    /// A token of a writer in the tenant `north`, with these `changes` to its claims.
    pub fn token(&self, changes: Value) -> String {
        let mut claims = json!({
            "iss": self.issuer,
            "aud": URL,
            "sub": "ada",
            "exp": jsonwebtoken::get_current_timestamp() + 3600,
            "scope": "issues:read issues:write",
            "tenants": ["north"],
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims, &self.key).unwrap()
    }

    pub async fn connect(
        &self,
        revision: Revision,
        token: &str,
        tenant: &str,
    ) -> Result<Client, ClientError> {
        let target = HttpTarget::new(format!("http://{}/mcp", self.address))
            .header("authorization", format!("Bearer {token}"))
            .header("x-tenant", tenant);
        mcp_engine_tokio::connect_http(Client::builder("test", "0").revisions([revision]), target)
            .await
    }

    /// Sends SIGTERM, and gives the log once it has ended well.
    pub fn terminate(mut self) -> String {
        let kill = format!("kill -s TERM {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let mut log = String::new();
        self.log.read_to_string(&mut log).unwrap();
        assert!(self.process.wait().unwrap().success(), "{log}");
        log
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

async fn start_issuer() -> (String, EncodingKey) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let issuer = format!("http://{}", listener.local_addr().unwrap());
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
    let public = BASE64_URL_SAFE_NO_PAD.encode(pair.public_key_raw());
    let keys = json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": public}]}).to_string();
    let metadata = json!({"issuer": issuer, "jwks_uri": format!("{issuer}/keys")}).to_string();
    let app = Router::new()
        .route("/.well-known/oauth-authorization-server", get(metadata))
        .route("/keys", get(keys));
    tokio::spawn(axum::serve(listener, app).into_future());
    (issuer, EncodingKey::from_ed_der(&pair.serialize_der()))
}
