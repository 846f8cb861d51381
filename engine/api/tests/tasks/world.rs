//! Replicas on one clock and one store, with the tools that every topic calls.

use std::time::Duration;

use mcp_engine::{runtime::BoxFuture, wire::RpcError};

use crate::*;

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// In seconds. Workers renew every 4, and sweeps come every 3.
pub const LEASE: u64 = 12;
pub const TTL: u64 = 200;
pub const NOTHING: [&str; 0] = [];

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Who {
    pub name: String,
}

pub fn named(name: &str) -> Value {
    json!({"action": "accept", "content": {"name": name}})
}

pub async fn ask(cx: &Context, key: &str) -> Result<String, HandlerError> {
    Ok(cx.elicit::<Who>(key, "Who?").await?.accepted().map_or("nobody".into(), |it| it.name))
}

/// Takes `seconds`, and gives its replica's name, `size` times over.
async fn work(plan: Value, cx: Context, name: &str, log: Log) -> Result<String, HandlerError> {
    log.push("started");
    if let Some(message) = plan["progress"].as_str() {
        cx.progress(Progress::new(1).message(message));
    }
    let slept = cx.sleep(seconds(plan["seconds"].as_u64().unwrap_or(0))).await;
    log.push(if slept.is_ok() { "finished" } else { "cancelled" });
    slept.map(|()| name.repeat(plan["size"].as_u64().unwrap_or(1) as usize))
}

/// Believes that a token is `secret-`, its holder's name, and a `+` before each further scope.
struct Tokens;

impl AuthProvider for Tokens {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.example"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        Box::pin(async {
            let mut parts = token.reveal()["secret-".len()..].split('+');
            Ok(Identity::new(parts.next().unwrap()).with_scopes(parts.chain(["read"])))
        })
    }
}

#[derive(Clone)]
pub struct Replica {
    pub clock: Clock,
    pub server: Server,
    /// Its own way to the shared store.
    pub store: Faulty,
    pub log: Log,
    pub diagnostics: Log,
    pub service: HttpService,
    caller: &'static str,
}

/// What replicas have in common.
#[derive(Default)]
pub struct World {
    pub clock: Clock,
    pub store: MemoryStore,
    pub options: TaskOptions,
    pub bus: Option<Bus>,
    /// It has no auth provider, so that a client can connect in process.
    pub is_open: bool,
}

impl World {
    pub fn open() -> Self {
        Self { is_open: true, ..Self::default() }
    }

    pub fn replica(&self, name: &'static str) -> Replica {
        self.build(name, |server| server)
    }

    pub fn build(
        &self,
        name: &'static str,
        edit: impl FnOnce(ServerBuilder) -> ServerBuilder,
    ) -> Replica {
        let (log, diagnostics) = (Log::default(), Log::default());
        let (of_calls, of_hook, store) =
            (log.clone(), diagnostics.clone(), Faulty::new(&self.store));
        let work = Tool::new(move |plan: Value, cx: Context| work(plan, cx, name, of_calls));
        let greet = Tool::new(async |cx: Context| ask(&cx, "who").await);
        let refuse = Tool::new(async || Err::<(), HandlerError>(RpcError::new(-7, "No").into()));
        let options = self.options.clone().lease(seconds(LEASE)).ttl(seconds(TTL));
        let mut server = Server::builder("shop", "1.2")
            .accept_unchecked_schemas()
            .tasks(options.store(store.clone()))
            .tool("plain", work.clone())
            .tool("work", work.clone().task(TaskMode::new()))
            .tool("required", work.clone().task(TaskMode::new().required()))
            .tool("restartable", work.task(TaskMode::new().restartable()))
            .tool("greet", greet.task(TaskMode::new()))
            .tool("refuse", refuse.task(TaskMode::new()))
            .on_diagnostic(move |it| of_hook.push(it));
        if !self.is_open {
            server = server.auth(Tokens);
        }
        if let Some(bus) = &self.bus {
            server = server.change_bus(bus.clone());
        }
        let server = edit(server).build().unwrap().with_runtime(self.clock.clone());
        let options = HttpOptions::new().url("https://shop.example/mcp").sessionless();
        let service = HttpService::new(&server, options).unwrap();
        Replica {
            clock: self.clock.clone(),
            server,
            store,
            log,
            diagnostics,
            service,
            caller: "ada",
        }
    }
}

impl Replica {
    pub fn new() -> Self {
        World::default().replica("a")
    }

    pub fn with(tool: &str, handler: Tool) -> Self {
        World::default().build("a", |server| server.tool(tool, handler))
    }

    pub fn by(&self, caller: &'static str) -> Self {
        Self { caller, ..self.clone() }
    }

    pub fn send_http(&self, request: exchange::Request) -> Exchange {
        let request = request.set("authorization", &format!("Bearer secret-{}", self.caller));
        Exchange::new(&self.clock, self.service.respond(request.0))
    }

    pub fn send_with(&self, capabilities: Value, message: Value) -> Exchange {
        let params = &message["params"];
        let body = with_meta(modern(message.clone()), meta::CLIENT_CAPABILITIES, capabilities);
        let request = post(body)
            .set("mcp-protocol-version", MODERN.as_str())
            .set("mcp-method", message["method"].as_str().unwrap());
        let name = params["name"].as_str().or(params["taskId"].as_str());
        self.send_http(name.into_iter().fold(request, |it, name| it.set("mcp-name", name)))
    }

    /// As a client that has the extension.
    pub fn send(&self, message: Value) -> Exchange {
        self.send_with(json!({"elicitation": {}, "extensions": {EXTENSION: {}}}), message)
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        response(self.send(call(1, tool, arguments)))
    }

    /// The id of a new task.
    #[track_caller]
    pub fn start(&self, tool: &str, arguments: Value) -> String {
        task_id(&self.call(tool, arguments))
    }

    #[track_caller]
    pub fn get(&self, id: &str) -> Value {
        response(self.send(request(1, "tasks/get", json!({"taskId": id}))))
    }

    #[track_caller]
    pub fn update(&self, id: &str, answers: Value) -> Value {
        let params = json!({"taskId": id, "inputResponses": answers});
        response(self.send(request(1, "tasks/update", params)))
    }

    #[track_caller]
    pub fn cancel(&self, id: &str) -> Value {
        response(self.send(request(1, "tasks/cancel", json!({"taskId": id}))))
    }

    /// A stream that has been acknowledged.
    #[track_caller]
    pub fn listen(&self, id: &str) -> Exchange {
        let mut stream = self.send(support::listen(1, json!({"taskIds": [id]})));
        assert_eq!(stream.messages()[0]["params"]["notifications"], json!({"taskIds": [id]}));
        stream
    }

    #[track_caller]
    pub fn task(&self, id: &str) -> Value {
        let response = self.get(id);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    #[track_caller]
    pub fn status(&self, id: &str) -> Value {
        self.task(id)["status"].take()
    }

    /// The text of a completed task.
    #[track_caller]
    pub fn result(&self, id: &str) -> String {
        let task = self.task(id);
        assert_eq!(task["status"], "completed", "{task}");
        text(&task).into()
    }

    pub fn wait(&self, seconds: u64) {
        self.clock.advance(seconds);
    }
}

#[track_caller]
pub fn response(mut exchange: Exchange) -> Value {
    if exchange.header("content-type") == Some("text/event-stream") {
        return exchange.messages().pop().unwrap();
    }
    serde_json::from_str(exchange.text()).unwrap()
}

#[track_caller]
pub fn task_id(handle: &Value) -> String {
    assert_eq!(handle["result"]["resultType"], "task", "{handle}");
    handle["result"]["taskId"].as_str().unwrap().into()
}

/// The statuses that a listen stream has been told of.
pub fn heard(stream: &mut Exchange) -> Value {
    column(&stream.messages()[1..], "/params/status")
}

#[track_caller]
pub fn assert_acknowledged(response: &Value) {
    assert_eq!(response["result"]["resultType"], "complete", "{response}");
    assert!(keys(&response["result"]).iter().all(|it| ["_meta", "resultType"].contains(it)));
}
