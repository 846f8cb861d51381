//! A server compiled to `wasm32-unknown-unknown`, which has no clock, threads or streams of its own.
//! `host.mts` supplies them under Node.

#![cfg(target_arch = "wasm32")]

mod host;

use std::{cell::RefCell, time::Duration};

use mcp_engine::{
    Context, HandlerError, Json, Server, Tool, runtime::Deferred, server::ServeError,
    transport::Streams,
};

use self::host::Host;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Terms {
    a: i32,
    b: i32,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Sum {
    sum: i64,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Who {
    name: String,
}

/// A handler that waits must be async here, since there is no thread to block.
async fn greet(cx: Context) -> Result<String, HandlerError> {
    let who = cx.elicit::<Who>("who", "What is your name?").await?.accepted();
    cx.sleep(Duration::from_millis(10)).await?;
    Ok(format!("Hello, {}", who.map_or("stranger".into(), |it| it.name)))
}

fn serve() -> Deferred<Result<(), ServeError>> {
    let add = |it: Terms| Json(Sum { sum: i64::from(it.a) + i64::from(it.b) });
    let server = Server::builder("wasm", "1.0.0")
        .tool("add", Tool::new(add).description("Adds two integers"))
        .tool("greet", Tool::new(greet).description("Asks for a name, and says hello"))
        .build()
        .expect("the server is well-formed");
    server.with_runtime(Host).listen(Streams::new(Box::new(Host), Box::new(Host)))
}

thread_local! {
    static SERVING: RefCell<Deferred<Result<(), ServeError>>> = RefCell::new(serve());
}

/// Does what can be done now. The host calls it when input has come or a timer has rung, until it
/// gives false.
#[unsafe(no_mangle)]
pub extern "C" fn turn() -> bool {
    let served = SERVING.with_borrow_mut(host::turn);
    served.map(|outcome| outcome.expect("the host's streams cannot fail")).is_pending()
}
