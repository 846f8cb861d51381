//! A rate limit for each caller, as middleware.
//!
//! Calls are counted in fixed windows, so a caller can spend two allowances around a window's end.
//! Each round of a modern call's questions counts as a call. Each replica counts for itself.
//!
//! Middleware also wraps each run of a task, and `tasks/get` and its kin. Neither is counted: the
//! call that made the task has been, and its caller must be able to get the result.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_engine::{
    BoxError, Context, HandlerError, Server, Tick, Tool,
    runtime::{BoxFuture, Cancellation, Runtime, System},
    server::{AuthError, AuthMetadata, AuthProvider, BearerToken, HandleOptions, Identity, Next},
    tasks::TaskMode,
    wire::{Request, method},
};
use serde_json::{Value, json};

const WINDOW: Duration = Duration::from_secs(60);
const CALLS_PER_WINDOW: u32 = 3;
/// Bounds the memory, however many callers there are.
const MAX_CALLERS: usize = 10_000;

/// The calls of the current window.
#[derive(Default)]
struct Counts {
    ends: Tick,
    callers: BTreeMap<String, u32>,
    /// Shared by anonymous callers and those who find the table full. Evicting a caller to make
    /// room would hand it a fresh allowance.
    others: u32,
}

impl Counts {
    /// Counts a call, or says how long its caller must wait.
    fn admit(&mut self, caller: Option<&str>, now: Tick) -> Result<(), Duration> {
        if now >= self.ends {
            *self = Self { ends: now + WINDOW, ..Self::default() };
        }
        let count = match caller {
            Some(caller)
                if self.callers.len() < MAX_CALLERS || self.callers.contains_key(caller) =>
            {
                self.callers.entry(caller.to_owned()).or_default()
            }
            _ => &mut self.others,
        };
        if *count >= CALLS_PER_WINDOW {
            return Err(self.ends.since(now));
        }
        *count += 1;
        Ok(())
    }
}

fn server(clock: impl Fn() -> Tick + Clone + Send + Sync + 'static) -> Result<Server, BoxError> {
    let counts = Arc::new(Mutex::new(Counts::default()));
    let limit = |cx: Context, next: Next| async move {
        if cx.task_id().is_some() || cx.request().method().starts_with("tasks/") {
            return next.run().await;
        }
        let caller = cx.identity().map(Identity::principal);
        let admitted = counts.lock().expect("counting cannot panic").admit(caller, clock());
        if let Err(wait) = admitted {
            let seconds = wait.as_secs_f64().ceil();
            return Err(HandlerError::message(format!("Too many calls; try again in {seconds} s")));
        }
        next.run().await
    };
    let builder =
        Server::builder("limited", "1.0.0").tool("roll", Tool::new(|| "4").task(TaskMode::new()));
    Ok(builder.auth(NameAsToken).middleware(limit).build()?)
}

/// Stands in for a real provider: it believes that a token is its holder's name.
struct NameAsToken;

impl AuthProvider for NameAsToken {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.example.com"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        Box::pin(async { Ok(Identity::new(token.reveal())) })
    }
}

fn ask(server: &Server, caller: &str, method: &str, params: Value) -> Result<Value, BoxError> {
    let scope =
        server.authorize(caller, "https://dice.example.com", &Cancellation::new()).wait()?;
    let request = Request::new(1, method).params(params)?;
    let response = server.handle(request, HandleOptions::new().auth(scope)).wait()?;
    Ok(response.ok_or("no response")?.outcome?)
}

/// The text that `caller` gets from the tool.
fn roll(server: &Server, caller: &str) -> Result<Value, BoxError> {
    let mut result = ask(server, caller, method::TOOLS_CALL, json!({"name": "roll"}))?;
    Ok(result["content"][0]["text"].take())
}

fn main() -> Result<(), BoxError> {
    let server = server(|| System::new().now().tick())?;
    for caller in ["ada", "ada", "ada", "ada", "bob"] {
        println!("{caller}: {}", roll(&server, caller)?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use mcp_engine::wire::meta;

    use super::*;

    #[test]
    fn a_caller_over_the_limit_waits_for_the_next_window_and_others_do_not() {
        let now = Arc::new(Mutex::new(Tick::default()));
        let clock = now.clone();
        let server = server(move || *clock.lock().unwrap()).unwrap();
        for (second, caller, expected) in [
            (0, "ada", "4"),
            (0, "ada", "4"),
            (10, "ada", "4"),
            (15, "ada", "Too many calls; try again in 45 s"),
            (15, "bob", "4"),
            (59, "ada", "Too many calls; try again in 1 s"),
            (60, "ada", "4"),
        ] {
            *now.lock().unwrap() = Tick::new(Duration::from_secs(second));
            assert_eq!(roll(&server, caller).unwrap(), expected, "{caller} at {second} s");
        }
    }

    #[test]
    fn a_task_counts_once_however_often_it_runs_or_is_polled() {
        let server = server(Tick::default).unwrap();
        let send = |method: &str, mut params: Value| {
            params["_meta"] = json!({
                meta::PROTOCOL_VERSION: "2026-07-28",
                meta::CLIENT_CAPABILITIES: {"extensions": {"io.modelcontextprotocol/tasks": {}}},
            });
            ask(&server, "ada", method, params).unwrap()
        };
        for _ in 0..CALLS_PER_WINDOW {
            let handle = send(method::TOOLS_CALL, json!({"name": "roll"}));
            let poll = || send(method::TASKS_GET, json!({"taskId": handle["taskId"]}));
            let task = std::iter::repeat_with(poll).find(|it| it["status"] != "working").unwrap();
            assert_eq!(task["result"]["content"][0]["text"], "4");
        }
        assert_eq!(roll(&server, "ada").unwrap(), "Too many calls; try again in 60 s");
    }

    #[test]
    fn a_crowd_neither_grows_the_table_nor_resets_a_count() {
        let (mut counts, now) = (Counts::default(), Tick::default());
        for _ in 1..CALLS_PER_WINDOW {
            counts.admit(Some("ada"), now).unwrap();
        }
        let crowd =
            (0..2 * MAX_CALLERS).filter(|n| counts.admit(Some(&n.to_string()), now).is_ok());
        assert_eq!(crowd.count(), MAX_CALLERS - 1 + CALLS_PER_WINDOW as usize);
        assert_eq!(counts.callers.len(), MAX_CALLERS);
        assert_eq!([(); 2].map(|()| counts.admit(Some("ada"), now)), [Ok(()), Err(WINDOW)]);

        counts.admit(Some("bob"), now + WINDOW).unwrap();
        assert_eq!(counts.callers.len(), 1);
    }
}
