//! An issuer in memory, its keys, and a verifier that trusts it.

use std::{
    collections::HashMap,
    io::{self, Cursor, Read},
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use mcp_engine::{
    runtime::{BoxFuture, Runtime},
    server::Identity,
    testing::Clock,
    transport::{ByteSource, Fetch},
};
use mcp_engine_jwt::{JwtVerifier, TokenError};
use serde_json::{Value, json};

pub const ISSUER: &str = "https://auth.example";
pub const METADATA: &str = "https://auth.example/.well-known/oauth-authorization-server";
pub const KEY_SET: &str = "https://auth.example/keys";
pub const RESOURCE: &str = "https://notes.example/mcp";
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const EXPIRY: u64 = 1_000_000;

#[derive(Clone)]
pub enum Answer {
    Json(Value),
    Status(u16),
    Refusal,
    Silence,
    StalledBody,
    EndlessBody,
    Panic,
}

/// Answers 404 wherever it has been given no answer.
#[derive(Clone, Default)]
pub struct Web {
    answers: Arc<Mutex<HashMap<String, Answer>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Web {
    pub fn set(&self, url: &str, answer: Answer) {
        self.answers.lock().unwrap().insert(url.into(), answer);
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

impl Fetch for Web {
    fn fetch(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, io::Result<Response<Box<dyn ByteSource>>>> {
        let url = request.uri().to_string();
        let answer = self.answers.lock().unwrap().get(&url).cloned();
        self.requests.lock().unwrap().push(url);
        Box::pin(async move {
            let (status, body): (u16, Option<Box<dyn Read + Send>>) = match answer {
                Some(Answer::Json(json)) => (200, Some(Box::new(Cursor::new(json.to_string())))),
                Some(Answer::Status(status)) => (status, None),
                Some(Answer::Refusal) => return Err(io::ErrorKind::ConnectionRefused.into()),
                Some(Answer::Silence) => std::future::pending().await,
                Some(Answer::StalledBody) => (200, None),
                Some(Answer::EndlessBody) => (200, Some(Box::new(io::repeat(b' ')))),
                Some(Answer::Panic) => panic!("the fetcher is broken"),
                None => (404, None),
            };
            Ok(Response::builder().status(status).body(Box::new(Body(body)) as _).unwrap())
        })
    }
}

/// With no reader, it stalls.
struct Body(Option<Box<dyn Read + Send>>);

impl ByteSource for Body {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.as_mut().map_or(Poll::Pending, |reader| Poll::Ready(reader.read(buffer)))
    }
}

/// An Ed25519 key whose secret is its number, repeated.
#[derive(Clone, Copy)]
pub struct Key(pub u8);

impl Key {
    fn secret(self) -> EncodingKey {
        let pkcs8 = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
        EncodingKey::from_ed_der(&[&pkcs8[..], &[self.0; 32]].concat())
    }

    pub fn jwk(self) -> Value {
        let jwk = Jwk::from_encoding_key(&self.secret(), Algorithm::EdDSA).unwrap();
        with(json!(jwk), json!({"kid": self.0.to_string()}))
    }

    pub fn token(self) -> String {
        self.token_with(json!({}), json!({}))
    }

    /// A good token, with these changes to its header and its claims.
    pub fn token_with(self, header: Value, claims: Value) -> String {
        let header = with(json!({"alg": "EdDSA", "kid": self.0.to_string()}), header);
        let header: Header = serde_json::from_value(header).unwrap();
        jsonwebtoken::encode(&header, &with(good_claims(), claims), &self.secret()).unwrap()
    }
}

pub fn good_claims() -> Value {
    json!({"iss": ISSUER, "aud": RESOURCE, "sub": "ada", "exp": EXPIRY})
}

/// Sets the fields of `changes`, and removes those that are null there.
pub fn with(mut object: Value, changes: Value) -> Value {
    let fields = object.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    object
}

pub struct Rig {
    pub clock: Clock,
    pub web: Web,
    pub verifier: JwtVerifier,
}

impl Rig {
    /// The issuer publishes key 1.
    pub fn new() -> Self {
        let rig = Self::trusting(ISSUER);
        rig.web.set(METADATA, Answer::Json(json!({"issuer": ISSUER, "jwks_uri": KEY_SET})));
        rig
    }

    /// There is a key set, but no metadata yet.
    pub fn trusting(issuer: &str) -> Self {
        let clock = Clock::new();
        let web = Web::default();
        let verifier = JwtVerifier::new(issuer, web.clone()).unwrap().runtime(clock.clone());
        let rig = Self { clock, web, verifier };
        rig.publish([Key(1).jwk()]);
        rig
    }

    pub fn publish(&self, keys: impl IntoIterator<Item = Value>) {
        self.web.set(KEY_SET, Answer::Json(json!({"keys": Vec::from_iter(keys)})));
    }

    pub fn check(&self, token: &str) -> Result<Identity, TokenError> {
        self.clock.run(MINUTE, self.verifier.check(token, RESOURCE)).expect("a check ends")
    }

    /// `Ok`, or the name of the error.
    pub fn verdict(&self, token: &str) -> String {
        match self.check(token) {
            Ok(_) => "Ok".into(),
            Err(TokenError::Unavailable(_)) => "Unavailable".into(),
            Err(error) => format!("{error:?}"),
        }
    }

    /// Why the keys cannot be had.
    pub fn outage(&self) -> String {
        match self.check(&Key(1).token()) {
            Err(error @ TokenError::Unavailable(_)) => error.to_string(),
            other => panic!("expected an outage, got {other:?}"),
        }
    }

    pub fn fetches(&self) -> usize {
        self.clock.settle();
        self.web.requests().iter().filter(|url| *url == METADATA).count()
    }

    pub fn elapsed(&self) -> Duration {
        self.clock.now().unix()
    }
}
