//! A service with the tools that every topic calls.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_engine::{version::Revision, wire::Notification};

use crate::{clock::Clock, *};

pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn echo(text: &str) -> Value {
    call(1, "echo", json!({"text": text}))
}

/// Takes that many seconds, in silence.
pub fn sleep(seconds: u64) -> Value {
    call(1, "work", json!({"seconds": seconds}))
}

/// Sends that many notifications, one a second.
pub fn steps(count: u64) -> Value {
    call(1, "work", json!({"steps": count}))
}

pub fn listen() -> Value {
    request(1, "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}))
}

pub fn notification(method: &str) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": {}})
}

/// Each message in short: a step's number, a result's text, or else the method.
pub fn outline(messages: &[Value]) -> Value {
    let short = |it: &Value| {
        let parts = [&it["params"]["n"], &it["result"]["content"][0]["text"], &it["method"]];
        parts.into_iter().find(|part| !part.is_null()).unwrap_or(it).clone()
    };
    messages.iter().map(short).collect()
}

type Log = Arc<Mutex<Vec<String>>>;

async fn work(plan: Value, cx: Context, log: Log) -> Result<&'static str, HandlerError> {
    let count = |key: &str| plan[key].as_u64().unwrap_or(0);
    let step = |n| cx.notify(Notification::new("test/step").params(json!({"n": n})).unwrap());
    let outcome = async {
        (0..count("burst")).for_each(step);
        if plan["release"] == true {
            cx.release_connection();
        }
        for n in 0..count("steps") {
            step(n);
            cx.sleep(seconds(1)).await?;
        }
        cx.sleep(seconds(count("seconds"))).await
    };
    let outcome = outcome.await;
    log.lock().unwrap().push(if outcome.is_ok() { "finished" } else { "cancelled" }.into());
    outcome.map(|()| "done")
}

pub struct World {
    pub clock: Clock,
    pub server: Server,
    pub service: HttpService,
    log: Log,
}

impl World {
    pub fn new() -> Self {
        Self::with(HttpOptions::new())
    }

    pub fn with(options: HttpOptions) -> Self {
        Self::build(options, |server| server)
    }

    pub fn build(options: HttpOptions, edit: impl FnOnce(ServerBuilder) -> ServerBuilder) -> Self {
        let (clock, log) = (Clock::default(), Log::default());
        let (of_calls, of_notes, of_hook) = (log.clone(), log.clone(), log.clone());
        let echo = Tool::new(async |input: Value| input["text"].clone());
        let server = Server::builder("shop", "1.2")
            .accept_unchecked_schemas()
            .changing(List::Tools)
            .tool("echo", echo)
            .tool("work", Tool::new(move |plan: Value, cx: Context| work(plan, cx, of_calls)))
            .notification("test/poke", move |cx: Context| async move {
                work(json!({"seconds": 5}), cx, of_notes).await.map(drop)
            })
            .on_diagnostic(move |it| of_hook.lock().unwrap().push(format!("{it} / {it:?}")));
        let server = edit(server).build().unwrap().with_runtime(clock.clone());
        Self { service: HttpService::new(&server, options).unwrap(), clock, server, log }
    }

    /// Reads none of the response's body until it is asked for.
    pub fn send(&self, request: Request) -> Exchange {
        Exchange::new(&self.clock, self.service.respond(request.0))
    }

    #[track_caller]
    pub fn status(&self, request: Request) -> u16 {
        self.send(request).status()
    }

    #[track_caller]
    pub fn open(&self, initialize: Request) -> Session {
        let mut answer = self.send(initialize);
        assert!(answer.json(200)["result"].is_object());
        Session(answer.header("mcp-session-id").unwrap().into())
    }

    #[track_caller]
    pub fn session_of(&self, revision: Revision) -> Session {
        let session = self.open(post(initialize(revision)));
        self.send(session.post(notification("notifications/initialized"))).assert_accepted();
        session
    }

    #[track_caller]
    pub fn session(&self) -> Session {
        self.session_of(LEGACY)
    }

    /// Asking counts as using it.
    #[track_caller]
    pub fn knows(&self, session: &Session) -> bool {
        let status = self.status(session.post(ping("alive")));
        assert!(matches!(status, 200 | 404), "{status}");
        status == 200
    }

    pub fn wait(&self, seconds: u64) {
        self.clock.advance(seconds);
    }

    /// Lets time pass while the client reads.
    pub fn read_for(&self, seconds: u64, exchange: &mut Exchange) {
        for _ in 0..seconds {
            exchange.text();
            self.wait(1);
        }
        exchange.text();
    }

    pub fn change_tools(&self) {
        self.server.catalog().publish(Change::List(List::Tools)).unwrap();
        self.clock.settle();
    }

    /// How handlers ended, and the diagnostics, since the last look.
    pub fn log(&self) -> Vec<String> {
        self.clock.settle();
        std::mem::take(&mut self.log.lock().unwrap())
    }
}
