//! The cost of splitting a byte stream into frames, and of reading a frame as an owned message.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use mcp_engine::{
    Limits,
    codec::{Frame, LineDecoder},
    wire::method::TOOLS_CALL,
};
use mcp_engine_benches::{add, line, modern};
use serde_json::json;

/// A pipe's capacity, and so the most that one read gives.
const READ: usize = 64 * 1024;
/// 64 bytes, some of which JSON escapes.
const SOURCE_CODE: &str = "let greeting = \"héllo, world\"; // an ordinary line of the file\n";

fn count_frames(decoder: &mut LineDecoder, stream: &str) -> usize {
    let mut count = 0;
    for read in stream.as_bytes().chunks(READ) {
        decoder.feed(read);
        while black_box(decoder.next_frame()).is_some() {
            count += 1;
        }
    }
    count
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let limits = Limits::default();
    let text = SOURCE_CODE.repeat((1 << 20) / SOURCE_CODE.len());
    let small = line(&modern(TOOLS_CALL, add()));
    let large = line(&modern(TOOLS_CALL, json!({"name": "echo", "arguments": {"text": text}})));

    let mut group = criterion.benchmark_group("decode");
    for (name, request, count) in [("64_calls", &small, 64), ("1_mib", &large, 1)] {
        let (mut decoder, stream) = (LineDecoder::new(&limits), request.repeat(count));
        group.throughput(Throughput::Bytes(stream.len() as u64));
        group.bench_function(format!("lines/{name}"), |bencher| {
            bencher.iter(|| assert_eq!(count_frames(&mut decoder, black_box(&stream)), count));
        });
    }
    for (name, request) in [("call", &small), ("1_mib", &large)] {
        let frame = Frame::from_bytes(request.as_bytes());
        group.throughput(Throughput::Bytes(request.len() as u64));
        group.bench_function(format!("message/{name}"), |bencher| {
            bencher.iter(|| black_box(&frame).decode(&limits).unwrap());
        });
    }
    group.finish();
    criterion.final_summary();
}
