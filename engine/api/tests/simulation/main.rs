//! Our client and server on a fake clock, with faults that a seed chooses.
//!
//! `SIMULATION_SEED=7` replays one seed, and `SIMULATION_SEEDS=100000` runs that many.

mod crowd;
mod luck;
mod pipe;
mod scenario;
mod shop;
mod store;
mod web;

use std::{
    env, panic,
    sync::atomic::{AtomicBool, Ordering},
};

const DEFAULT_SEEDS: u64 = 300;
/// One seed in this many runs twice.
const REPEATED: u64 = 8;

/// One seed in this many also runs a crowd, which takes far longer.
const CROWDED: u64 = 10;

/// The engine catches the panics of hooks and handlers, and those must fail a seed too.
static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

#[test]
fn every_seed_keeps_the_invariants() {
    let number = |name| env::var(name).ok().map(|it| it.parse::<u64>().expect(name));
    let seeds = match number("SIMULATION_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("SIMULATION_SEEDS").unwrap_or(DEFAULT_SEEDS),
    };
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        HAS_PANICKED.store(true, Ordering::Relaxed);
        report(panic);
    }));
    for seed in seeds {
        let outcome = panic::catch_unwind(|| {
            let trace = scenario::run(seed);
            assert!(!HAS_PANICKED.load(Ordering::Relaxed), "{}", trace.join("\n"));
            assert!(seed % REPEATED != 0 || trace == scenario::run(seed), "two runs differ");
            if seed % CROWDED == 0 {
                crowd::run(seed);
                assert!(!HAS_PANICKED.load(Ordering::Relaxed));
            }
        });
        assert!(outcome.is_ok(), "replay this failure with SIMULATION_SEED={seed}");
    }
}
