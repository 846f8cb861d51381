//! The table of checks and `jsonschema` give the same verdict on any value of a derived type.
//!
//! The first byte picks the type, and the rest is the value as JSON.

#![no_main]

#[path = "../../engine/api/tests/checks/cases.rs"]
#[allow(dead_code, unused_imports, reason = "the engine's tests use the rest")]
mod cases;
#[path = "../../engine/api/tests/checks/oracle.rs"]
mod oracle;

use std::sync::LazyLock;

use serde_json::{Value, json};

static ORACLES: LazyLock<Vec<oracle::Oracle>> = LazyLock::new(oracle::all);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, text)) = input.split_first() else { return };
    let Ok(value) = serde_json::from_slice::<Value>(text) else { return };
    // Deeper values meet the limit on a message before they meet any check.
    if text.iter().filter(|byte| b"[{".contains(byte)).count() < 64 {
        ORACLES[usize::from(*choice) % ORACLES.len()].assert_agrees(&json!({"value": value}));
    }
});
