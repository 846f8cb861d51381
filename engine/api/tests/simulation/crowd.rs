//! One seed: a greedy caller takes all that it can of an HTTP server, beside a modest one.

use std::{
    future::poll_fn,
    net::SocketAddr,
    pin::Pin,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{Request, Response};
use http_body::Body;
use mcp_engine::{
    Context, HandlerError, Limits, Server, Tool,
    runtime::{Cancellation, Runtime},
    server::{HttpBody, HttpOptions, HttpService, ServerBuilder},
    tasks::{MemoryStore, TaskMode, TaskOptions},
    version::TASKS_EXTENSION,
    wire::meta,
};
use serde_json::{Value, json};

use crate::luck::Luck;

const OUTPUT_BYTES: usize = 96 * 1024;
const REQUESTS: usize = 64;
/// A modest caller waits for nothing but its own handler.
const PROMPTLY: Duration = Duration::from_secs(1);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Wish {
    bytes: usize,
    ms: u64,
    /// Its caller keeps its connection, and reads nothing.
    is_unread: bool,
}

/// The size of the results that have been made and not read.
#[derive(Default)]
struct Unread(AtomicUsize);

async fn make(wish: Wish, cx: Context) -> Result<String, HandlerError> {
    let unread = cx.get::<Arc<Unread>>().await?;
    cx.sleep(Duration::from_millis(wish.ms)).await?;
    unread.0.fetch_add(wish.bytes * usize::from(wish.is_unread), Relaxed);
    Ok("x".repeat(wish.bytes))
}

static TOOLS: LazyLock<ServerBuilder> = LazyLock::new(|| {
    Server::builder("mill", "1")
        .limits(Limits::default().output_bytes(OUTPUT_BYTES))
        .tool("large", Tool::new(make))
        .tool("small", Tool::new(make))
        .tool("task", Tool::new(make).task(TaskMode::new()))
});

fn call(id: u64, tool: &str, (bytes, ms, is_unread): (usize, u64, bool)) -> Value {
    let arguments = json!({"bytes": bytes, "ms": ms, "is_unread": is_unread});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

/// The service, as it is reached from one address.
#[derive(Clone)]
struct Visitor(HttpService);

impl Visitor {
    /// Without a session, a call is modern.
    async fn post(&self, mut message: Value, session: Option<&str>) -> Response<HttpBody> {
        let mut request =
            Request::post("http://localhost/mcp").header("content-type", "application/json");
        if let Some(session) = session {
            request = request.header("mcp-session-id", session);
        } else if let Some(tool) = message["params"]["name"].as_str() {
            request = request
                .header("mcp-protocol-version", "2026-07-28")
                .header("mcp-method", "tools/call")
                .header("mcp-name", tool);
            message["params"]["_meta"] = json!({
                meta::PROTOCOL_VERSION: "2026-07-28",
                meta::CLIENT_CAPABILITIES: {"extensions": {TASKS_EXTENSION: {}}},
            });
        }
        self.0.respond(request.body(message.to_string()).unwrap()).await
    }

    async fn open_session(&self) -> Option<String> {
        let info = json!({"name": "guest", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": info});
        let initialize =
            json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        let response = self.post(initialize, None).await;
        Some(response.headers().get("mcp-session-id")?.to_str().unwrap().into())
    }
}

/// The messages in a response, whether it is JSON or a stream, and whether or not they are batched.
async fn read(mut response: Response<HttpBody>) -> Vec<Value> {
    let mut bytes = Vec::new();
    while let Some(frame) = poll_fn(|cx| Pin::new(response.body_mut()).poll_frame(cx)).await {
        bytes.extend(frame.unwrap().into_data().unwrap());
    }
    let lines = str::from_utf8(&bytes).unwrap().lines().map(|it| it.trim_start_matches("data: "));
    let messages = lines.filter(|it| it.starts_with(['{', '['])).map(|it| it.parse().unwrap());
    messages.flat_map(|it| if let Value::Array(all) = it { all } else { vec![it] }).collect()
}

fn length(response: &Value) -> Option<usize> {
    response["result"]["content"][0]["text"].as_str().map(str::len)
}

pub fn run(seed: u64) {
    let luck = Luck::new(seed);
    let (clock, unread) = (&luck.clock, Arc::<Unread>::default());
    let its_unread = unread.clone();
    let tasks = TaskOptions::new().store(MemoryStore::new(128 * 1024)).running(16);
    let server = TOOLS.clone().tasks(tasks).provide(move |_: Context| Ok(its_unread.clone()));
    let server = server.on_diagnostic(|_| {}).build().unwrap().with_runtime(clock.clone());
    let options = HttpOptions::new().requests(REQUESTS).sessions(16).replay_bytes(OUTPUT_BYTES);
    let service = HttpService::new(&server, options).unwrap();
    let [greedy, modest] =
        [1, 2].map(|host| Visitor(service.for_peer(SocketAddr::from(([192, 0, 2, host], 80)))));
    let large = 16 * 1024 + luck.below(8 * 1024) as usize;
    let serve = |message, session: Option<&str>| {
        let answer = async { read(modest.post(message, session).await).await };
        clock.run(PROMPTLY, answer).expect("the modest caller waits").remove(0)
    };

    // Calls that run before any result is known may overshoot, so those here end at once.
    let is_known = luck.one_in(2);
    if is_known {
        serve(call(1, "large", (large, 0, false)), None);
    }
    let kept = clock.run(PROMPTLY, modest.open_session()).unwrap();
    let (may_read, awaited) = (Cancellation::new(), Arc::new(AtomicUsize::new(0)));
    let mut session = None;
    for id in 0..100 {
        let wish = (large, if is_known { luck.delay().as_millis() as u64 } else { 0 }, true);
        let (message, within) = match luck.below(8) {
            0 => {
                session = clock.run(PROMPTLY, greedy.open_session()).unwrap().or(session);
                continue;
            }
            1 => {
                let left = greedy.post(call(id, "small", (1, 100_000, false)), session.as_deref());
                drop(clock.run(Duration::ZERO, left));
                continue;
            }
            2 => (call(id, "task", (4000, 100_000 * luck.below(2), false)), None),
            3 if session.is_some() => {
                ((0..4).map(|n| call(4 * id + n, "large", wish)).collect(), session.clone())
            }
            4 => (call(id, "large", wish), session.clone()),
            _ => (call(id, "large", wish), None),
        };
        let (greedy, may_read, awaited) = (greedy.clone(), may_read.clone(), awaited.clone());
        awaited.fetch_add(1, Relaxed);
        clock.spawn(Box::pin(async move {
            let count = message.as_array().map_or(1, Vec::len);
            let response = greedy.post(message, within.as_deref()).await;
            may_read.cancelled().await;
            let is_accepted = response.status() == 200;
            let responses = read(response).await;
            assert!(!is_accepted || responses.len() == count, "a call has no response");
            for response in responses {
                let error = response["error"]["message"].as_str().unwrap_or_default();
                let is_clear = ["limit", "full", "session"].iter().any(|it| error.contains(it));
                let is_task = response["result"]["taskId"].is_string();
                assert!(length(&response) == Some(large) || is_task || is_clear, "{response}");
            }
            awaited.fetch_sub(1, Relaxed);
        }));
        clock.advance(luck.delay());
        assert!(unread.0.load(Relaxed) <= 2 * OUTPUT_BYTES, "unread results pile up");
        assert!(service.output_bytes() <= 2 * OUTPUT_BYTES, "the budget is overrun");
    }

    for session in [None, kept.as_deref()] {
        assert_eq!(length(&serve(call(1, "small", (1, 0, false)), session)), Some(1));
        assert_eq!(length(&serve(call(2, "large", (large, 0, false)), session)), Some(large));
    }
    let handle = serve(call(3, "task", (1, 0, false)), None);
    assert!(handle["result"]["taskId"].is_string(), "{handle}");
    assert!(clock.run(PROMPTLY, modest.open_session()).unwrap().is_some());

    may_read.cancel();
    clock.advance(Duration::from_secs(120));
    assert_eq!(awaited.load(Relaxed), 0, "a call hangs");
    server.close();
    clock.advance(Duration::from_secs(60));
    assert_eq!((service.output_bytes(), clock.tasks()), (0, 0), "something is retained");
}
