//! The cost of an event stream: serving a call that notifies before it answers, and reading that.

use std::hint::black_box;

use criterion::{BatchSize, Criterion, Throughput};
use mcp_engine::{
    Context, Limits, Server, Tool,
    codec::EventDecoder,
    server::{HttpOptions, HttpService},
    wire::Notification,
};
use mcp_engine_benches::{post, respond};
use serde_json::json;

const NOTIFICATIONS: usize = 63;
const EVENTS: usize = NOTIFICATIONS + 1;

fn count_events(stream: &[u8], read: usize) -> usize {
    let (mut decoder, mut count) = (EventDecoder::new(&Limits::default()), 0);
    for mut input in stream.chunks(read) {
        while black_box(decoder.next_event(&mut input).unwrap()).is_some() {
            count += 1;
        }
    }
    count
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    // Not progress, since a value that is still unsent gives way to the next.
    let note = Notification::new("notifications/bench").params(json!({"text": "Still working"}));
    let note = note.unwrap();
    let chatter = Tool::new(move |cx: Context| {
        (0..NOTIFICATIONS).for_each(|_| cx.notify(note.clone()));
        "done"
    });
    let server = Server::builder("bench", "1").tool("chatter", chatter.inline()).build().unwrap();
    let service = HttpService::new(
        &server.with_runtime(mcp_engine::runtime::System::new()),
        HttpOptions::new(),
    )
    .unwrap();
    let (request, mut stream) = (post(json!({"name": "chatter"})), Vec::new());
    respond(&service, request.clone(), &mut stream);
    assert_eq!(count_events(&stream, usize::MAX), EVENTS);

    let mut group = criterion.benchmark_group("sse");
    group.throughput(Throughput::Elements(EVENTS as u64));
    group.bench_function("encode", |bencher| {
        let serve = |request| respond(&service, request, &mut stream);
        bencher.iter_batched(|| request.clone(), serve, BatchSize::SmallInput);
    });
    for (name, read) in [("whole", usize::MAX), ("64_byte_reads", 64)] {
        group.bench_function(format!("decode/{name}"), |bencher| {
            bencher.iter(|| assert_eq!(count_events(black_box(&stream), read), EVENTS));
        });
    }
    group.finish();
    criterion.final_summary();
}
