//! The cost of `tools/list`, both when the list has to be rendered and when it already is.

use std::hint::black_box;

use criterion::{BatchSize, Criterion};
use mcp_engine::wire::method::TOOLS_LIST;
use mcp_engine_benches::{BareMachine, config, line, modern};
use serde_json::{Value, json};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let request = line(&modern(TOOLS_LIST, json!({})));
    for tools in [5, 500] {
        let mut machine = BareMachine::new(config(tools));
        let answer: Value = serde_json::from_slice(machine.answer(&request)).unwrap();
        assert_eq!(answer["result"]["tools"].as_array().unwrap().len(), tools);

        criterion.bench_function(&format!("list/first/{tools}_tools"), |bencher| {
            bencher.iter_batched_ref(
                || BareMachine::new(config(tools)),
                |machine| machine.answer(&request).len(),
                BatchSize::PerIteration,
            );
        });
        criterion.bench_function(&format!("list/again/{tools}_tools"), |bencher| {
            bencher.iter(|| machine.answer(black_box(&request)).len());
        });
    }
    criterion.final_summary();
}
