//! A gateway between any two eras, while both of its sides fail. `src/stage.rs` describes the input.

#![no_main]

use mcp_engine_fuzz::{Layout, play};

libfuzzer_sys::fuzz_target!(|input: &[u8]| play(Layout::Forwarded, input));
