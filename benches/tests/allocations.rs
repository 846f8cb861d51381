//! Holds the allocations of one `add` call to a budget. Unlike time, they are the same in every run.
//!
//! `cargo test --workspace --test allocations -- --nocapture` prints the counts.

use std::{future, io, time::Duration};

use mcp_engine::{
    Now, Server, Tool,
    runtime::{BoxFuture, Runtime},
    server::{HttpOptions, HttpService, List},
    wire::method::TOOLS_CALL,
};
use mcp_engine_benches::{
    BareMachine, Connection, add, adder, assert_sum, config, legacy, line, modern, post, respond,
};

// Allocations per call, with each reallocation counted as one. Lower a budget when its count falls.
const BARE_MACHINE: u64 = 5;
const MODERN_STREAMS: u64 = 6;
const LEGACY_STREAMS: u64 = 5;
const MODERN_HTTP: u64 = 20;

/// Enough calls for buffers and tables to reach their size.
const WARM_UP: u64 = 256;
const CALLS: u64 = 256;

/// No time passes, so no timer can change a count. Nor can work escape to another thread, where it
/// would not be counted.
struct Still;

impl Runtime for Still {
    fn now(&self) -> Now {
        Now::default()
    }

    fn sleep(&self, _: Duration) -> BoxFuture<'static, ()> {
        Box::pin(future::pending())
    }

    fn spawn(&self, _: BoxFuture<'static, ()>) {
        panic!("an inline call needs no task");
    }

    fn spawn_blocking(&self, _: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        panic!("an inline call needs no thread");
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        bytes.fill(0);
    }
}

fn server() -> Server {
    adder().with_runtime(Still)
}

#[track_caller]
fn assert_within(name: &str, budget: u64, mut call: impl FnMut()) {
    (0..WARM_UP).for_each(|_| call());
    let counted = allocation_counter::measure(|| (0..CALLS).for_each(|_| call()));
    let [count, bytes] =
        [counted.count_total, counted.bytes_total].map(|it| it as f64 / CALLS as f64);
    println!("{name}: {count} allocations and {bytes} bytes per call");
    assert!(count <= budget as f64, "{name}: {count} allocations per call, over its {budget}");
}

#[test]
fn a_call_through_the_bare_machine() {
    let request = line(&modern(TOOLS_CALL, add()));
    for tools in [5, 5000] {
        let mut machine = BareMachine::new(config(tools));
        let name = format!("bare machine, {tools} tools");
        assert_within(&name, BARE_MACHINE, || assert_sum(machine.answer(&request)));
    }
}

#[test]
fn a_modern_call_over_byte_streams() {
    let (mut connection, request) =
        (Connection::modern(&server()), line(&modern(TOOLS_CALL, add())));
    assert_within("modern streams", MODERN_STREAMS, || assert_sum(connection.answer(&request)));
}

#[test]
fn a_legacy_call_over_byte_streams() {
    let (mut connection, request) =
        (Connection::legacy(&server()), line(&legacy(TOOLS_CALL, add())));
    assert_within("legacy streams", LEGACY_STREAMS, || assert_sum(connection.answer(&request)));
}

#[test]
fn a_modern_call_over_http() {
    let service = HttpService::new(&server(), HttpOptions::new()).unwrap();
    // Made beforehand, since their allocations are the HTTP server's and not the engine's.
    let mut requests = vec![post(add()); (WARM_UP + CALLS) as usize];
    let mut out = Vec::new();
    assert_within("modern HTTP", MODERN_HTTP, || {
        respond(&service, requests.pop().unwrap(), &mut out);
        assert_sum(&out);
    });
}

/// An addition must not copy the catalog, although connections keep their snapshots of it.
#[test]
fn ten_times_the_additions_to_a_catalog_allocate_about_ten_times_as_much() {
    let bytes = |count: usize| {
        let server = Server::builder("growing", "1").changing(List::Tools).build().unwrap();
        let tool = Tool::new(|| "done");
        let add = |n| server.catalog().add_tool(&format!("tool{n}"), tool.clone()).unwrap();
        allocation_counter::measure(|| (0..count).for_each(add)).bytes_total
    };
    assert!(bytes(5000) < 13 * bytes(500));
}
