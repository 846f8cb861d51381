//! The cost of one `add` call, through each way into the engine.

use std::hint::black_box;

use criterion::{BatchSize, Criterion};
use mcp_engine::{
    server::{HttpOptions, HttpService},
    wire::method::TOOLS_CALL,
};
use mcp_engine_benches::{
    BareMachine, Connection, add, adder, assert_sum, config, handle, legacy, line, modern, post,
    respond,
};

fn bare_machine(criterion: &mut Criterion) {
    let request = line(&modern(TOOLS_CALL, add()));
    for tools in [5, 5000] {
        let mut machine = BareMachine::new(config(tools));
        assert_sum(machine.answer(&request));
        criterion.bench_function(&format!("call/machine/{tools}_tools"), |bencher| {
            bencher.iter(|| machine.answer(black_box(&request)).len());
        });
    }
}

fn streams(criterion: &mut Criterion) {
    let server = adder();
    for (era, mut connection, request) in [
        ("modern", Connection::modern(&server), line(&modern(TOOLS_CALL, add()))),
        ("legacy", Connection::legacy(&server), line(&legacy(TOOLS_CALL, add()))),
    ] {
        assert_sum(connection.answer(&request));
        criterion.bench_function(&format!("call/streams/{era}"), |bencher| {
            bencher.iter(|| connection.answer(black_box(&request)).len());
        });
    }
}

fn single_message(criterion: &mut Criterion) {
    let (server, request) = (adder(), modern(TOOLS_CALL, add()));
    assert_eq!(handle(&server, request.clone())["structuredContent"]["sum"], 42);
    criterion.bench_function("call/handle", |bencher| {
        bencher.iter_batched(|| request.clone(), |it| handle(&server, it), BatchSize::SmallInput);
    });
}

fn http(criterion: &mut Criterion) {
    let service = HttpService::new(
        &adder().with_runtime(mcp_engine::runtime::System::new()),
        HttpOptions::new(),
    )
    .unwrap();
    let (request, mut out) = (post(add()), Vec::new());
    respond(&service, request.clone(), &mut out);
    assert_sum(&out);
    criterion.bench_function("call/http", |bencher| {
        let serve = |request| respond(&service, request, &mut out);
        bencher.iter_batched(|| request.clone(), serve, BatchSize::SmallInput);
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    bare_machine(&mut criterion);
    streams(&mut criterion);
    single_message(&mut criterion);
    http(&mut criterion);
    criterion.final_summary();
}
