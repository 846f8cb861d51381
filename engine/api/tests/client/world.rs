//! A server with something of each kind, a way to wait on the fake clock, and a server's messages.

use std::{
    fmt::Debug,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{self, Poll},
    time::Duration,
};

use mcp_engine::{
    Context, HandlerError, Json, Prompt, Resource, ResourceTemplate, Server, Tool,
    server::{Progress, ServerBuilder},
};

use crate::{
    clock::{Clock, Flag},
    *,
};

pub const TOOLS: Change = Change::List(List::Tools);
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[track_caller]
pub fn assert_fails<T: Debug>(
    outcome: Result<T, ClientError>,
    kind: ClientErrorKind,
    parts: &[&str],
) -> ClientError {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert_mentions(&error, parts);
    error
}

pub fn result(to: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": to["id"], "result": result})
}

pub fn error(to: &Value, code: i64, data: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": to["id"], "error": {"code": code, "message": "No", "data": data}})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn everything() -> Value {
    json!({
        "tools": {"listChanged": true},
        "prompts": {},
        "resources": {"subscribe": true},
        "logging": {},
        "extensions": {"io.modelcontextprotocol/tasks": {}},
    })
}

pub fn discovery(capabilities: Value) -> Value {
    json!({"resultType": "complete", "supportedVersions": [MODERN.as_str()], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private"})
}

pub fn greeting(revision: Revision, capabilities: Value) -> Value {
    json!({"protocolVersion": revision.as_str(), "capabilities": capabilities, "serverInfo": {"name": "old", "version": "1"}})
}

pub fn said(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

/// What hooks and handlers have noted.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Name {
    pub name: String,
}

async fn work(
    plan: Value,
    cx: Context,
    log: Log<&'static str>,
) -> Result<&'static str, HandlerError> {
    for step in 0..plan["seconds"].as_u64().unwrap() {
        cx.progress(Progress::new(step));
        if plan["release"] == true {
            cx.release_connection();
        }
        cx.sleep(seconds(1)).await.inspect_err(|_| log.push("cancelled"))?;
    }
    log.push("finished");
    Ok("done")
}

pub fn shop(log: &Log<&'static str>) -> ServerBuilder {
    let log = log.clone();
    let greet = Tool::new(async |cx: Context| {
        let answer = cx.elicit::<Name>("who", "Who?").await?.accepted();
        Ok::<_, HandlerError>(format!("Hello, {}", answer.map_or("nobody".into(), |it| it.name)))
    });
    let roots = Tool::new(async |cx: Context| {
        Ok::<_, HandlerError>(cx.roots("where").await?[0].uri.clone())
    });
    Server::builder("shop", "1.2")
        .changing(List::Tools)
        .changing(List::Resources)
        .tool("echo", Tool::new(|it: Name| Json(it)))
        .tool("fail", Tool::new(|| Err::<String, _>(HandlerError::message("Sold out"))))
        .tool("greet", greet)
        .tool("roots", roots)
        .tool("work", Tool::new(move |plan: Value, cx: Context| work(plan, cx, log)))
        .resource("shop://sign", Resource::new(|| "Open"))
        .resource_template("shop://shelf/{name}", ResourceTemplate::new(|it: Name| it.name))
        .prompt(
            "ask",
            Prompt::new(|it: Name| format!("Ask {}", it.name))
                .complete("name", || vec!["Ada".to_owned()]),
        )
}

pub fn host() -> ClientBuilder {
    Client::builder("host", "3")
}

pub fn obliging() -> ClientBuilder {
    host()
        .on_elicit(async |_: wire::ElicitParams| {
            Ok(serde_json::from_value(json!({"action": "accept", "content": {"name": "Ada"}}))?)
        })
        .on_roots(|_: wire::ListRootsParams| Ok(vec![wire::Root::new("file:///home")]))
}

/// Something that the test has begun, which is polled only once it is woken.
pub struct Running<T> {
    clock: Clock,
    flag: Arc<Flag>,
    future: Pin<Box<dyn Future<Output = T>>>,
    output: Option<T>,
}

impl<T> Running<T> {
    pub fn is_done(&mut self) -> bool {
        self.clock.settle();
        while self.output.is_none()
            && let Some(waker) = self.flag.take()
        {
            if let Poll::Ready(output) =
                self.future.as_mut().poll(&mut task::Context::from_waker(&waker))
            {
                self.output = Some(output);
            }
            self.clock.settle();
        }
        self.output.is_some()
    }

    /// Lets as much time pass as it needs.
    #[track_caller]
    pub fn finish(mut self) -> T {
        for _ in 0..1000 {
            if self.is_done() {
                break;
            }
            self.clock.advance(1);
        }
        self.output.expect("it hangs")
    }
}

impl Clock {
    pub fn start<T>(&self, future: impl IntoFuture<Output = T> + 'static) -> Running<T> {
        let mut running = Running {
            clock: self.clone(),
            flag: Arc::default(),
            future: Box::pin(future.into_future()),
            output: None,
        };
        running.is_done();
        running
    }

    #[track_caller]
    pub fn run<T>(&self, future: impl IntoFuture<Output = T> + 'static) -> T {
        self.start(future).finish()
    }
}

/// Our client and our server, joined in memory.
pub struct Pair {
    pub clock: Clock,
    pub server: Server,
    pub client: Client,
    pub log: Log<&'static str>,
}

impl Pair {
    pub fn join(
        client: ClientBuilder,
        edit: impl FnOnce(ServerBuilder) -> ServerBuilder,
    ) -> Result<Self, ClientError> {
        let (clock, log) = (Clock::default(), Log::new());
        let server = edit(shop(&log)).build().unwrap().with_runtime(clock.clone());
        let client = clock.run(client.runtime(clock.clone()).connect(server.clone()))?;
        Ok(Self { clock, server, client, log })
    }

    pub fn in_both_eras(client: ClientBuilder) -> [Self; 2] {
        [LEGACY, MODERN].map(|it| Self::join(client.clone().revisions([it]), |it| it).unwrap())
    }
}

/// Uses everything that `revision` has, with an [`obliging`] client of the [`shop`].
#[track_caller]
pub fn assert_works(clock: &Clock, server: &Server, client: &Client, revision: Revision) {
    assert_eq!(client.server().revision, revision);
    assert_eq!(client.server().implementation.as_ref().unwrap().name, "shop");
    let tools = clock.run(client.list_tools()).unwrap();
    let name = Name { name: "żółć\n🦀".into() };
    assert_eq!(clock.run(client.call_tool_as::<Name>(&tools[0], &name)).unwrap(), name);
    assert_eq!(clock.run(client.call_tool("roots", ())).unwrap().text(), "file:///home");
    let greeting = clock.run(client.call_tool("greet", ())).map(|it| it.text());
    assert_eq!(greeting.is_ok_and(|it| it == "Hello, Ada"), revision >= Revision::V2025_06_18);

    assert_eq!(only(clock.run(client.list_resources()).unwrap()).uri, "shop://sign");
    assert_eq!(clock.run(client.list_resource_templates()).unwrap().len(), 1);
    let read = clock.run(client.read_resource("shop://shelf/tea")).unwrap();
    assert_eq!(json!(read)["contents"][0]["text"], "tea");
    assert_eq!(only(clock.run(client.list_prompts()).unwrap()).name, "ask");
    let prompt =
        clock.run(client.get_prompt("ask", json!({"name": "Bo", "age": 7, "pet": null}))).unwrap();
    assert_eq!(json!(prompt)["messages"][0]["content"]["text"], "Ask Bo");
    let typed = json!({"ref": {"type": "ref/prompt", "name": "ask"}, "argument": {"name": "name", "value": "A"}});
    let completion = clock.run(client.complete(serde_json::from_value(typed).unwrap()));
    assert_eq!(completion.unwrap().values, ["Ada"]);

    let changes = [TOOLS, Change::Resource("shop://sign".into())];
    let mut subscription = clock.run(client.subscribe(changes.clone())).unwrap();
    for change in changes {
        server.catalog().publish(change.clone()).unwrap();
        assert_eq!(clock.run(subscription.next_change()).unwrap().unwrap(), change);
    }
}
