//! The machine as a client runs it, on real threads, with a clock that the test moves.

#![expect(clippy::disallowed_methods, reason = "it waits for other threads")]

use std::{
    io::{self, Cursor, Read},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Poll},
    thread,
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response, request, response};
use mcp_engine::{
    BoxError, Client, Now,
    client::{AuthContext, Authorizer, ClientError, ClientErrorKind, HttpTarget, OAuth},
    oauth::{
        CredentialStore, MemoryCredentialStore, RecordLock, Revocation, Secret, SignIn, StoreKey,
    },
    runtime::{BoxFuture, Cancellation, Runtime, System},
    transport::{ByteSource, Fetch},
};
use serde_json::{Value, json};

use crate::world::*;

#[derive(Default)]
struct State {
    web: Web,
    /// The MCP server refuses `access-1` up to this one.
    revoked: u32,
    refusals: usize,
    sign_ins: usize,
    /// The token endpoint acts at once, but answers only when this is given.
    gate: Option<Cancellation>,
    skipped: Duration,
    /// Makes five minutes pass at once.
    is_hasty: bool,
    /// How often a record's lock has been asked for.
    locks: usize,
}

/// The network and the runtime.
#[derive(Clone)]
struct Stage(Arc<Mutex<State>>);

impl Stage {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(State { web: Web::new(), ..State::default() })))
    }

    fn with<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        work(&mut self.0.lock().unwrap())
    }

    fn until(&self, holds: impl Fn(&mut State) -> bool) {
        let has_come = (0..20_000).any(|_| {
            thread::sleep(Duration::from_millis(1));
            self.with(&holds)
        });
        assert!(has_come);
    }

    fn gate(&self) -> Cancellation {
        self.with(|state| state.gate.insert(Cancellation::new()).clone())
    }

    fn oauth(&self) -> OAuth {
        let stage = self.clone();
        OAuth::new(config()).browser(move |sign_in| {
            stage.with(|state| state.sign_ins += 1);
            Ok(agree(&sign_in))
        })
    }

    fn connect(&self, oauth: OAuth) -> Result<Client, ClientError> {
        let route =
            HttpTarget::new(SERVER).authorizer(Counted(oauth, self.clone())).via(self.clone());
        Client::builder("test", "1").runtime(self.clone()).connect(route).wait()
    }
}

/// Counts a refusal once it has joined a flow.
struct Counted(OAuth, Stage);

impl Authorizer for Counted {
    fn authorize<'a>(
        &'a self,
        cx: &'a AuthContext,
        request: &'a mut request::Parts,
    ) -> BoxFuture<'a, Result<(), ClientError>> {
        self.0.authorize(cx, request)
    }

    fn challenged<'a>(
        &'a self,
        cx: &'a AuthContext,
        request: &'a request::Parts,
        response: &'a response::Parts,
    ) -> BoxFuture<'a, Result<bool, ClientError>> {
        let (mut answering, mut uncounted) = (self.0.challenged(cx, request, response), 1);
        Box::pin(std::future::poll_fn(move |task| {
            let polled = answering.as_mut().poll(task);
            self.1.with(|state| state.refusals += std::mem::take(&mut uncounted));
            polled
        }))
    }
}

fn agree(sign_in: &SignIn) -> String {
    let query = fields(sign_in.url().split_once('?').unwrap().1.as_bytes());
    format!("{REDIRECT}?code=c&state={}", query["state"])
}

/// The MCP server. Its tool answers with the number of the token that it was called with.
fn serve(state: &mut State, request: &Request<Bytes>) -> Response<Vec<u8>> {
    let header = request.headers().get("authorization").map_or("", |it| it.to_str().unwrap());
    let number = header.strip_prefix("Bearer access-").map_or(0, |it| it.parse().unwrap());
    if number <= state.revoked {
        return Response::builder().status(401).body(Vec::new()).unwrap();
    }
    let id = &serde_json::from_slice::<Value>(request.body()).unwrap()["id"];
    let result = json!({
        "supportedVersions": ["2026-07-28"],
        "capabilities": {"tools": {}},
        "tools": [{"name": "token", "inputSchema": {"type": "object"}}],
        "content": [{"type": "text", "text": number.to_string()}],
    });
    let body = json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string();
    Response::builder().header("content-type", "application/json").body(body.into()).unwrap()
}

struct Body(Cursor<Vec<u8>>);

impl ByteSource for Body {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.0.read(buffer))
    }
}

impl Fetch for Stage {
    fn fetch(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, io::Result<Response<Box<dyn ByteSource>>>> {
        let gate = self.with(|state| state.gate.clone()).filter(|_| request.uri() == TOKEN);
        let response = self.with(|state| {
            if request.uri() == SERVER { serve(state, &request) } else { state.web.fetch(request) }
        });
        Box::pin(async move {
            if let Some(gate) = gate {
                gate.cancelled().await;
            }
            Ok(response.map(|body| Box::new(Body(Cursor::new(body))) as _))
        })
    }
}

impl Runtime for Stage {
    /// Only the wall clock skips, so that no call times out.
    fn now(&self) -> Now {
        let now = System::new().now();
        Now::new(now.tick(), now.unix() + self.with(|state| state.skipped))
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let is_cut = self.with(|state| state.is_hasty) && duration == Duration::from_secs(300);
        System::new().sleep(if is_cut { Duration::ZERO } else { duration })
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        System::new().spawn(future);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        System::new().spawn_blocking(work)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        System::new().fill_random(bytes);
    }
}

fn call(client: &Client) -> Result<String, ClientError> {
    client.call_tool("token", ()).wait().map(|result| result.text().to_string())
}

/// Makes eight calls with a revoked token, and opens the gate once all have been refused.
fn stampede(stage: &Stage, client: &Client) -> Vec<Result<String, ClientError>> {
    call(client).unwrap();
    stage.with(|state| (state.revoked, state.refusals) = (1, 0));
    let gate = stage.gate();
    thread::scope(|scope| {
        let calls = [(); 8].map(|()| scope.spawn(|| call(client)));
        stage.until(|state| state.refusals == 8);
        gate.cancel();
        calls.map(|call| call.join().unwrap()).into()
    })
}

#[track_caller]
fn assert_refused(error: &ClientError, words: &str) {
    assert_eq!(error.kind(), ClientErrorKind::Authorization, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn concurrent_requests_share_one_refresh() {
    let stage = Stage::new();
    let client = stage.connect(stage.oauth()).unwrap();
    stampede(&stage, &client).into_iter().for_each(|token| assert_eq!(token.unwrap(), "2"));
    assert_eq!(stage.with(|state| (state.web.count(TOKEN), state.sign_ins)), (2, 1));
}

#[test]
fn concurrent_requests_share_one_failure_and_the_next_tries_again() {
    let stage = Stage::new();
    let client = stage.connect(stage.oauth()).unwrap();
    stage.with(|state| state.web.once(TOKEN, 503, json!({})));
    stampede(&stage, &client).into_iter().for_each(|it| assert_refused(&it.unwrap_err(), "503"));
    assert_eq!(call(&client).unwrap(), "2");
}

#[test]
fn a_dropped_request_does_not_lose_the_rotated_refresh_token() {
    let stage = Stage::new();
    let client = stage.connect(stage.oauth()).unwrap();
    call(&client).unwrap();
    let gate = stage.gate();
    stage.with(|state| state.skipped += Duration::from_secs(3600));
    let hurried = client.call_tool("token", ()).timeout(Duration::from_millis(200)).wait();
    assert_eq!(hurried.unwrap_err().kind(), ClientErrorKind::Deadline);
    stage.until(|state| state.web.count(TOKEN) == 2);
    gate.cancel();

    assert_eq!(call(&client).unwrap(), "2");
    stage.with(|state| state.skipped += Duration::from_secs(3600));
    assert_eq!(call(&client).unwrap(), "3");
    assert_eq!(stage.with(|state| state.web.token_form())["refresh_token"], "refresh-2");
}

#[test]
fn a_failed_renewal_matters_only_once_the_token_has_expired() {
    let stage = Stage::new();
    let client = stage.connect(stage.oauth()).unwrap();
    call(&client).unwrap();
    stage.with(|state| (0..2).for_each(|_| state.web.once(TOKEN, 503, json!({}))));
    stage.with(|state| state.skipped = Duration::from_secs(3571));
    assert_eq!(call(&client).unwrap(), "1");
    stage.with(|state| state.skipped = Duration::from_secs(3601));
    assert_refused(&call(&client).unwrap_err(), "503");
}

#[test]
fn a_second_client_with_the_same_store_needs_no_browser() {
    let (stage, store) = (Stage::new(), MemoryCredentialStore::default());
    assert_refused(&stage.connect(OAuth::new(config())).unwrap_err(), "OAuth::browser");
    let first = OAuth::new(config()).async_browser(|sign_in| async move { Ok(agree(&sign_in)) });
    stage.connect(first.store(store.clone())).unwrap();
    let second = stage.connect(OAuth::new(config()).store(store)).unwrap();
    assert_eq!(call(&second).unwrap(), "1");
}

#[test]
fn a_failed_save_is_reported_and_the_token_is_kept() {
    struct Full(Arc<AtomicBool>);
    impl CredentialStore for Full {
        fn load(&self, _: &StoreKey) -> Result<Option<Secret>, BoxError> {
            Ok(None)
        }

        fn save(&self, _: &StoreKey, _: Secret) -> Result<(), BoxError> {
            if self.0.load(SeqCst) { Err("the disk is full".into()) } else { Ok(()) }
        }
    }

    let (stage, is_full) = (Stage::new(), Arc::new(AtomicBool::new(false)));
    let client = stage.connect(stage.oauth().store(Full(is_full.clone()))).unwrap();
    is_full.store(true, SeqCst);
    stage.with(|state| state.revoked = 1);
    assert_refused(&call(&client).unwrap_err(), "the disk is full");
    assert_eq!(call(&client).unwrap(), "2");
    stage.with(|state| state.skipped += Duration::from_secs(3600));
    assert_refused(&call(&client).unwrap_err(), "the disk is full");
    assert_eq!(call(&client).unwrap(), "3");
}

#[test]
fn a_sign_in_ends_after_five_minutes() {
    let stage = Stage::new();
    let clock = stage.clone();
    let oauth = OAuth::new(config()).async_browser(move |_| {
        clock.with(|state| state.is_hasty = true);
        std::future::pending()
    });
    assert_refused(&stage.connect(oauth).unwrap_err(), "the sign-in took more than 300 seconds");
}

#[test]
fn a_browser_that_panics_fails_the_request() {
    let stage = Stage::new();
    let oauth = OAuth::new(config()).browser(|_| panic!("on purpose"));
    assert_refused(&stage.connect(oauth).unwrap_err(), "panicked");
    let oauth = OAuth::new(config()).async_browser(|_| async { panic!("on purpose") });
    assert_refused(&stage.connect(oauth).unwrap_err(), "broke off");
}

#[test]
fn a_server_that_refuses_every_token_opens_the_browser_twice_at_most() {
    let stage = Stage::new();
    stage.with(|state| state.revoked = u32::MAX);
    assert_refused(&stage.connect(stage.oauth()).unwrap_err(), "401");
    assert_eq!(stage.with(|state| state.sign_ins), 2);
}

#[test]
fn two_clients_of_one_store_spend_a_refresh_token_once() {
    #[derive(Clone)]
    struct Watched(MemoryCredentialStore, Stage);
    impl CredentialStore for Watched {
        fn load(&self, key: &StoreKey) -> Result<Option<Secret>, BoxError> {
            self.0.load(key)
        }

        fn save(&self, key: &StoreKey, record: Secret) -> Result<(), BoxError> {
            self.0.save(key, record)
        }

        fn lock_record(&self, key: &StoreKey) -> Result<RecordLock, BoxError> {
            self.1.with(|state| state.locks += 1);
            self.0.lock_record(key)
        }
    }

    let stage = Stage::new();
    let store = Watched(MemoryCredentialStore::default(), stage.clone());
    let clients = [(); 2].map(|()| stage.connect(stage.oauth().store(store.clone())).unwrap());
    let gate = stage.gate();
    stage.with(|state| (state.locks, state.skipped) = (0, Duration::from_secs(3600)));
    let tokens = thread::scope(|scope| {
        let calls = clients.each_ref().map(|client| scope.spawn(move || call(client)));
        stage.until(|state| state.locks == 2 && state.web.count(TOKEN) > 1);
        gate.cancel();
        calls.map(|call| call.join().unwrap().unwrap())
    });
    assert_eq!(tokens, ["2", "2"]);
    assert_eq!(stage.with(|state| state.web.count(TOKEN)), 2);
}

#[test]
fn a_user_who_is_signing_in_holds_up_no_other_client_of_the_store() {
    let (stage, store) = (Stage::new(), MemoryCredentialStore::default());
    let (other_stage, other_store) = (stage.clone(), store.clone());
    let slow = OAuth::new(config()).store(store).browser(move |sign_in| {
        other_stage.connect(other_stage.oauth().store(other_store.clone()))?;
        Ok(agree(&sign_in))
    });
    assert_eq!(call(&stage.connect(slow).unwrap()).unwrap(), "2");
}

#[test]
fn signing_out_empties_even_a_store_that_can_only_load_and_save() {
    #[derive(Clone, Default)]
    struct Plain(Arc<Mutex<std::collections::BTreeMap<StoreKey, Secret>>>);
    impl CredentialStore for Plain {
        fn load(&self, key: &StoreKey) -> Result<Option<Secret>, BoxError> {
            Ok(self.0.lock().unwrap().get(key).cloned())
        }

        fn save(&self, key: &StoreKey, record: Secret) -> Result<(), BoxError> {
            self.0.lock().unwrap().insert(key.clone(), record);
            Ok(())
        }
    }

    let (stage, store) = (Stage::new(), Plain::default());
    let oauth = stage.oauth().store(store.clone());
    assert_refused(&oauth.sign_out().wait().unwrap_err(), "connect before");
    let client = stage.connect(oauth.clone()).unwrap();
    assert_eq!(oauth.sign_out().wait().unwrap(), Revocation::Unsupported);
    assert!(store.0.lock().unwrap().values().all(|record| !record.reveal().contains("-1")));
    assert_eq!(oauth.sign_out().wait().unwrap(), Revocation::NoTokens);
    assert_eq!(call(&client).unwrap(), "2");
    assert_eq!(stage.with(|state| state.sign_ins), 2);
}
