//! A server on standard input and output from the machine alone, with no feature turned on.
//!
//! Its one tool answers at once, so no call is ever left waiting, and the loop needs no timer.

#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "the loop does the I/O")]

use std::{
    io::{self, Read, Write},
    sync::Arc,
    time::{Instant, UNIX_EPOCH},
};

use mcp_engine::{
    BoxError, Now, Tick,
    codec::LineDecoder,
    machine::{Call, Effect, Lane, Reply, ServerConfig, ServerMachine},
    wire::{Implementation, Tool},
};
use serde_json::{Value, json};

fn shout(call: &Call) -> Reply {
    let arguments: Value = serde_json::from_str(call.arguments()).unwrap_or_default();
    match arguments["text"].as_str() {
        Some(text) => Reply::text(text.to_uppercase()),
        None => Reply::tool_error("`text` must be a string"),
    }
}

fn main() -> Result<(), BoxError> {
    let text = json!({"type": "string"});
    let schema = json!({"type": "object", "properties": {"text": text}, "required": ["text"]});
    let mut config = ServerConfig::new(Implementation::new("bare", "1.0.0"));
    config.add_tool(Tool::new("shout", schema).description("Repeats a text in capitals"))?;
    let mut lines = LineDecoder::new(config.limits());
    let mut machine = ServerMachine::new(Arc::new(config));

    let (origin, mut input, mut output) = (Instant::now(), [0; 4096], Vec::new());
    loop {
        let length = io::stdin().read(&mut input)?;
        let now = Now::new(Tick::new(origin.elapsed()), UNIX_EPOCH.elapsed()?);
        match length {
            0 => lines.finish(),
            _ => lines.feed(&input[..length]),
        }
        while let Some(frame) = lines.next_frame() {
            machine.receive(now, Lane::MAIN, frame);
            while let Some(effect) = machine.poll_effect() {
                match effect {
                    Effect::Call(call) => machine.respond(now, call.id(), shout(&call)),
                    Effect::Diagnostic(diagnostic) => eprintln!("{diagnostic}"),
                    _ => {}
                }
            }
        }
        while machine.poll_transmit(Lane::MAIN, &mut output).is_some() {}
        io::stdout().write_all(&std::mem::take(&mut output))?;
        if length == 0 {
            return Ok(());
        }
    }
}
