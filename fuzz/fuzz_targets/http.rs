//! Both HTTP machines, against each other and a network that fails. `src/stage.rs` describes the input.

#![no_main]

use mcp_engine_fuzz::{Layout, play};

libfuzzer_sys::fuzz_target!(|input: &[u8]| play(Layout::Direct, input));
