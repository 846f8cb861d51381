//! Handlers that must not compile. It is no module: `mod.rs` gives it to the compiler.
//!
//! Each paragraph is one case, whose errors must hold every phrase marked `//~`. A paragraph with no
//! such phrase must compile. Only the engine is linked, so its types stand in for derived ones.

#![allow(unused)]
use std::{cell::Cell, rc::Rc, sync::{Arc, Mutex}};
use mcp_engine::{server::{CompletionQuery as Args, *}, wire::Implementation as NoSchema};
struct Plain;
#[derive(Debug)]
struct Mine;
impl std::fmt::Display for Mine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { Ok(()) }
}
impl std::error::Error for Mine {}

fn no_mistake<M>(handler: impl Handler<Tool, M>) {
    Tool::new(handler);
    Tool::new(|a: Args| Ok(a.value.parse::<u8>()?.to_string()));
    Tool::new(async |a: Args, _: Context| Ok(a.value.parse::<u8>()?.to_string()));
    Tool::new(|_: State<Plain>, a: Args, _: State<Mine>, _: Context| async move { Ok(a.value) });
    Tool::new(fallible(|| Err::<(), _>("no")));
    Tool::new(LocalHost::new().handler(|a: Args| Ok(a.value.parse::<u8>()?.to_string())));
    let mut host = LocalHost::<String>::default();
    Tool::new(host.handler(|_: &mut String| ()));
    Tool::new(host.handler(|_: &mut String, a: Args, _: Context| Ok(a.value)));
    Tool::new(host.handler(async |a: Args, _: Context| Ok(a.value)));
    Prompt::new(|| "").complete("a", || vec![]);
}

//~ arguments must implement `Deserialize`, and `Plain` does not
//~ take `State<Plain>`
fn not_deserialize() {
    Tool::new(|_: Plain| ());
}

//~ arguments must implement `JsonSchema`
fn no_schema() {
    Tool::new(async |_: NoSchema, _: Context| ());
}

//~ takes all its arguments as one struct
fn several_plain_parameters() {
    Tool::new(|a: i32, b: i32| (a + b).to_string());
}

//~ takes all its arguments as one struct
fn several_plain_parameters_around_a_state() {
    Prompt::new(|a: String, _: State<Plain>, b: String| a + &b);
}

//~ takes its `Context` last
fn context_first() {
    Tool::new(|_: Context, _: Args| ());
}

//~ takes its parameters by value
fn context_by_reference() {
    async fn handler(_: Args, _: &Context) {}
    Tool::new(handler);
}

//~ takes its parameters by value
fn arguments_by_reference() {
    Tool::new(|_: &Args| ());
}

//~ a handler cannot return `u32`
//~ `Json<T>`
fn no_result() {
    Tool::new(|| 7_u32);
}

//~ a handler cannot return `Plain`
//~ `Json<T>`
fn no_result_in_a_future() {
    async fn handler() -> Result<Plain, HandlerError> { Ok(Plain) }
    Tool::new(handler);
}

//~ a handler cannot return `()`
//~ Prompt
fn result_of_another_kind() {
    Prompt::new(|| ());
}

//~ Serialize
fn json_that_cannot_be_written() {
    Tool::new(|| Json(Plain));
}

//~ a handler that fails with `Mine` must be wrapped in `fallible`
fn foreign_error() {
    Tool::new(|| Err::<(), _>(Mine));
}

//~ must be wrapped in `fallible`
fn foreign_error_in_a_future() {
    async fn handler(_: Args) -> Result<String, String> { Ok(String::new()) }
    Tool::new(handler);
}

//~ the error type `Mine` must say what the client may learn
//~ Disclose
fn undisclosed_error() {
    Tool::new(fallible(|| Err::<(), _>(Mine)));
}

//~ takes its `Context` last
fn context_first_in_fallible() {
    Tool::new(fallible(|_: Context, _: Args| Err::<(), _>("no")));
}

//~ `fallible` takes a function that returns a `Result`
fn fallible_that_cannot_fail() {
    Tool::new(fallible(|| "yes"));
}

//~ cannot be sent between threads
//~ MutexGuard
//~ let held = count.lock()
//~ await occurs here
fn guard_across_await() {
    async fn handler(count: State<Mutex<u8>>) {
        let held = count.lock().unwrap();
        std::future::ready(()).await;
    }
    Tool::new(handler);
}

//~ cannot be sent between threads
//~ let held = count.lock()
//~ await occurs here
fn guard_across_await_in_a_fallible_closure(count: Arc<Mutex<u8>>) {
    Tool::new(fallible(move || async move {
        let held = count.lock().unwrap();
        std::future::ready(Err::<(), _>("no")).await
    }));
}

//~ `Rc<String>` cannot be sent between threads
fn capture_that_is_not_send(name: Rc<String>) {
    Tool::new(move || name.to_string());
}

//~ `Cell<u8>` cannot be shared between threads
fn capture_that_is_not_sync(count: Cell<u8>) {
    Tool::new(move || count.set(1));
}

//~ only implements `FnMut`
fn capture_that_changes(mut count: u8) {
    Tool::new(move || count += 1);
}

//~ `Plain: Clone`
fn async_capture_that_is_not_clone(plain: Plain) {
    Tool::new(move || async move { drop(plain) });
}

//~ a function of at most six parameters
fn no_function() {
    Tool::new("text");
}

//~ cannot be a local handler
//~ use `LocalHost::fallible`
fn foreign_error_in_a_local_handler() {
    Tool::new(LocalHost::new().handler(|| Err::<(), _>(Mine)));
}

//~ `Deserialize` is not general enough
fn borrowed_text() {
    Tool::new(|_: &str| ());
}
