//! The servers, browser, store and clock that a flow meets, and a loop that runs it among them.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use http::{Request, Response};
use mcp_engine::{
    Now, Tick,
    oauth::{
        Challenge, DpopKey, Effect, Flow, Input, OAuthConfig, OAuthError, OAuthErrorKind,
        Revocation, Secret, Token,
    },
};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

pub const SERVER: &str = "https://mcp.example/mcp";
pub const RESOURCE: &str = "https://mcp.example/.well-known/oauth-protected-resource/mcp";
pub const ISSUER: &str = "https://login.example";
pub const METADATA: &str = "https://login.example/.well-known/oauth-authorization-server";
pub const REGISTER: &str = "https://login.example/register";
pub const TOKEN: &str = "https://login.example/token";
pub const REDIRECT: &str = "http://127.0.0.1:8123/callback";

pub type Fields = BTreeMap<String, String>;

pub fn config() -> OAuthConfig {
    OAuthConfig::authorization_code("Test", REDIRECT)
}

pub fn metadata(issuer: &str) -> Value {
    let base = issuer.trim_end_matches('/');
    json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{base}/authorize"),
        "token_endpoint": format!("{base}/token"),
        "registration_endpoint": format!("{base}/register"),
        "code_challenge_methods_supported": ["S256"],
    })
}

pub fn fields(form: &[u8]) -> Fields {
    form_urlencoded::parse(form).into_owned().collect()
}

/// Every site but the MCP endpoint itself. Unless told otherwise, any `/register` and `/token` say
/// yes, with numbered credentials, and any other URL is not found.
#[derive(Default)]
pub struct Web {
    pub pages: BTreeMap<String, Value>,
    /// Given once each, ahead of any page.
    pub replies: Vec<(String, Response<Vec<u8>>)>,
    pub requests: Vec<Request<Bytes>>,
    issued: u32,
    registered: u32,
}

impl Web {
    pub fn new() -> Self {
        let mut web = Self::default();
        web.page(RESOURCE, json!({ "resource": SERVER, "authorization_servers": [ISSUER] }));
        web.page(METADATA, metadata(ISSUER));
        web
    }

    pub fn page(&mut self, url: &str, body: Value) {
        self.pages.insert(url.into(), body);
    }

    pub fn set(&mut self, url: &str, field: &str, value: Value) {
        self.pages.get_mut(url).unwrap()[field] = value;
    }

    pub fn once(&mut self, url: &str, status: u16, body: Value) {
        self.replies.push((url.into(), reply(status, &body)));
    }

    /// Adds a header to the reply that was queued last.
    pub fn with_header(&mut self, name: &'static str, value: &str) {
        self.replies.last_mut().unwrap().1.headers_mut().insert(name, value.parse().unwrap());
    }

    pub fn redirect(&mut self, url: &str, to: &str) {
        let response = Response::builder().status(307).header("location", to);
        self.replies.push((url.into(), response.body(Vec::new()).unwrap()));
    }

    pub fn urls(&self) -> Vec<String> {
        self.requests.iter().map(|request| request.uri().to_string()).collect()
    }

    pub fn count(&self, url: &str) -> usize {
        self.requests.iter().filter(|request| request.uri() == url).count()
    }

    pub fn last(&self, url: &str) -> &Request<Bytes> {
        self.requests.iter().rfind(|request| request.uri() == url).expect("no such request")
    }

    pub fn token_form(&self) -> Fields {
        fields(self.last(TOKEN).body())
    }

    pub fn fetch(&mut self, request: Request<Bytes>) -> Response<Vec<u8>> {
        let url = request.uri().to_string();
        self.requests.push(request);
        if let Some(index) = self.replies.iter().position(|(at, _)| *at == url) {
            self.replies.remove(index).1
        } else if let Some(page) = self.pages.get(&url) {
            reply(200, page)
        } else if url.ends_with("/register") {
            self.registered += 1;
            reply(201, &json!({ "client_id": format!("client-{}", self.registered) }))
        } else if url.ends_with("/token") {
            self.issued += 1;
            let tokens = json!({
                "access_token": format!("access-{}", self.issued),
                "refresh_token": format!("refresh-{}", self.issued),
                "token_type": "bearer",
                "expires_in": 3600,
            });
            reply(200, &tokens)
        } else {
            reply(404, &json!({ "error": "not_found" }))
        }
    }
}

fn reply(status: u16, body: &Value) -> Response<Vec<u8>> {
    Response::builder().status(status).body(body.to_string().into()).unwrap()
}

pub struct World {
    pub config: OAuthConfig,
    pub server: &'static str,
    pub web: Web,
    pub store: BTreeMap<String, String>,
    pub now: Now,
    pub token: Option<Token>,
    /// The query that the browser comes back with.
    pub callback: &'static str,
    /// The query of each page that the browser opened.
    pub sign_ins: Vec<Fields>,
    /// All that `Debug` showed on the way.
    pub log: String,
    /// Whether flows are run with locks and DPoP, as the client runs them.
    pub enables_all: bool,
    /// How the last sign-out ended.
    pub revocation: Option<Revocation>,
    flows: u8,
}

impl World {
    pub fn new(config: OAuthConfig) -> Self {
        Self {
            config,
            server: SERVER,
            web: Web::new(),
            store: BTreeMap::new(),
            now: Now::new(Tick::default(), Duration::from_secs(1_000_000)),
            token: None,
            callback: "code=the-code&state=STATE",
            sign_ins: Vec::new(),
            log: String::new(),
            enables_all: false,
            revocation: None,
            flows: 0,
        }
    }

    pub fn signed_in() -> Self {
        let mut world = Self::new(config());
        world.unauthorized().unwrap();
        world
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
    }

    pub fn request(&mut self, url: &str) -> http::request::Parts {
        let mut request = Request::post(url).body(()).unwrap().into_parts().0;
        self.token.as_mut().map(|token| token.apply(&mut request));
        request
    }

    /// Makes a request, which counts as a use of the token, and returns its header.
    pub fn bearer(&mut self) -> String {
        self.request(self.server).headers["authorization"].to_str().unwrap().into()
    }

    pub fn challenge(&mut self, status: u16, header: &str) -> Option<Challenge> {
        let response =
            Response::builder().status(status).header("www-authenticate", header.as_bytes());
        Challenge::read(&self.request(self.server), &response.body(()).unwrap().into_parts().0)
    }

    pub fn answer(&mut self, status: u16, header: &str) -> Result<(), OAuthError> {
        let challenge = self.challenge(status, header).unwrap();
        self.log += &format!("{challenge:?} {:?}", self.config);
        self.run(Flow::answer(&self.config, challenge, self.token.clone(), [self.flows; 32]))
    }

    pub fn unauthorized(&mut self) -> Result<(), OAuthError> {
        self.answer(401, "Bearer")
    }

    pub fn step_up(&mut self, scope: &str) -> Result<(), OAuthError> {
        self.answer(403, &format!(r#"Bearer error="insufficient_scope", scope="{scope}""#))
    }

    pub fn renew(&mut self) -> Result<(), OAuthError> {
        self.run(Flow::renew(&self.config, self.token.clone().unwrap(), [self.flows; 32]))
    }

    pub fn sign_out(&mut self) -> Result<Revocation, OAuthError> {
        let flow = match self.token.take() {
            Some(token) => Flow::sign_out(&self.config, token, [self.flows; 32]),
            None => {
                let challenge = self.challenge(401, "Bearer").unwrap();
                Flow::sign_out_after(&self.config, challenge, [self.flows; 32])
            }
        };
        self.run(flow).map(|()| self.revocation.take().unwrap())
    }

    pub fn is_due(&self) -> bool {
        self.token.as_ref().unwrap().is_due(self.now)
    }

    /// Meets a 401, which must end in this `kind` of error, with these `words` in it.
    #[track_caller]
    pub fn fails(&mut self, kind: OAuthErrorKind, words: &str) -> String {
        let error = self.unauthorized().unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains(words), "{error}");
        error.to_string()
    }

    pub fn run(&mut self, mut flow: Flow) -> Result<(), OAuthError> {
        self.flows += 1;
        if self.enables_all {
            flow = flow.enable_locks().enable_dpop();
        }
        let mut input = Input::Start;
        for _ in 0..50 {
            self.log += &format!("{input:?} {flow:?}");
            let effect = flow.step(self.now, input)?;
            self.log += &format!("{effect:?}");
            input = match effect {
                Effect::Fetch(request) => Input::Fetched(self.web.fetch(request)),
                Effect::OpenBrowser(sign_in) => {
                    let url = Url::parse(sign_in.url()).unwrap();
                    let query = fields(url.query().unwrap().as_bytes());
                    let back = self.callback.replace("STATE", &query["state"]);
                    let back = format!("/callback?{back}");
                    assert_eq!(sign_in.is_answered_by(&back), self.callback.contains("STATE"));
                    self.sign_ins.push(query);
                    Input::Redirected(back)
                }
                Effect::Sign(signer, message) => Input::Signed(signer.sign(&message).unwrap()),
                Effect::Load(key) => Input::Loaded(self.store.get(key.as_str()).map(Secret::new)),
                Effect::Save(key, record) => {
                    self.store.insert(key.to_string(), record.reveal().into());
                    Input::Saved
                }
                Effect::Done(token) => {
                    self.token = Some(token);
                    return Ok(());
                }
                Effect::Lock(_) if self.enables_all => Input::Locked,
                Effect::GenerateKey => Input::Key(DpopKey::generate().unwrap()),
                Effect::GetAssertion(request) => Input::Assertion(request.call().unwrap()),
                Effect::Remove(key) => {
                    self.store.remove(key.as_str());
                    Input::Saved
                }
                Effect::SignedOut(revocation) => {
                    self.revocation = Some(revocation);
                    return Ok(());
                }
                other => panic!("{other:?}"),
            };
        }
        panic!("the flow does not end");
    }
}
