//! A game loop that serves three tools, one of which asks the user, with `&mut World` and no future.

use std::{
    io::{self, Read, Write},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant, UNIX_EPOCH},
};

use mcp_engine_core::{BoxError, Now, Tick, codec::LineDecoder, machine::*, wire::Implementation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, JsonSchema)]
struct World {
    frame: u64,
    orcs: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Spawn {
    #[schemars(range(min = 1, max = 5))]
    count: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

struct Tools {
    look: Key<Nothing, World>,
    spawn: Key<Spawn, u64>,
    clear: Key<Nothing, ()>,
}

fn server(seed: [u8; 32]) -> Result<(ServerMachine, Tools), BoxError> {
    let mut config = ServerConfig::new(Implementation::new("world", "1.0.0"));
    config.offer_questions(seed);
    let tools = Tools {
        look: config.tool("look", "Shows the world")?,
        spawn: config.tool("spawn", "Spawns orcs, and says how many there are")?,
        clear: config.tool("clear", "Removes every orc")?,
    };
    Ok((ServerMachine::new(Arc::new(config)), tools))
}

fn run(call: &mut Call, tools: &Tools, world: &mut World) -> Result<Reply, AskError> {
    if let Some(Spawn { count }) = call.of(tools.spawn) {
        world.orcs += count;
        Ok(tools.spawn.reply(world.orcs))
    } else if call.of(tools.clear).is_some() {
        // At first `?` returns here, and the call comes back once it has its answer.
        if call.elicit::<Nothing>("sure", "Remove every orc?")?.accepted().is_some() {
            world.orcs = 0;
        }
        Ok(tools.clear.reply(()))
    } else {
        Ok(tools.look.reply(world.clone()))
    }
}

fn serve(machine: &mut ServerMachine, now: Now, tools: &Tools, world: &mut World) {
    machine.handle_timeout(now);
    while let Some(effect) = machine.poll_effect() {
        if let ServerEffect::Call(mut call) = effect {
            let reply = run(&mut call, tools, world);
            machine.finish(now, call, reply);
        }
    }
}

// The rest is I/O.

/// Standard input cannot be polled everywhere, so a thread reads it. An empty chunk is its end.
fn read_input() -> mpsc::Receiver<Vec<u8>> {
    let (sender, chunks) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let mut chunk = [0; 64 * 1024];
        loop {
            let length = io::stdin().read(&mut chunk).unwrap_or(0);
            if sender.send(chunk[..length].to_vec()).is_err() || length == 0 {
                break;
            }
        }
    });
    chunks
}

fn main() -> Result<(), BoxError> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed)?;
    let (mut machine, tools) = server(seed)?;
    let (mut world, origin) = (World::default(), Instant::now());
    let (input, mut lines) = (read_input(), LineDecoder::new(&Default::default()));
    while !machine.is_closed() {
        let now = Now::new(Tick::new(origin.elapsed()), UNIX_EPOCH.elapsed()?);
        while machine.wants_input() {
            if let Some(frame) = lines.next_frame() {
                machine.receive(now, Lane::MAIN, frame);
                continue;
            }
            match input.try_recv() {
                Ok(chunk) if chunk.is_empty() => lines.finish(),
                Ok(chunk) => lines.feed(&chunk),
                Err(mpsc::TryRecvError::Empty) => break,
                Err(mpsc::TryRecvError::Disconnected) => machine.end_of_input(now),
            }
        }
        serve(&mut machine, now, &tools, &mut world);
        let mut out = Vec::new();
        while machine.poll_transmit(Lane::MAIN, &mut out).is_some() {}
        io::stdout().write_all(&out)?;
        world.frame += 1;
        thread::sleep(Duration::from_millis(16));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use mcp_engine_core::codec::Frame;
    use serde_json::{Value, json};

    use super::*;

    struct Game(ServerMachine, Tools, World);

    impl Game {
        fn new() -> Self {
            let (machine, tools) = server([7; 32]).unwrap();
            Self(machine, tools, World { frame: 0, orcs: 2 })
        }

        fn send(&mut self, mut message: Value) -> Value {
            let Self(machine, tools, world) = self;
            message["jsonrpc"] = json!("2.0");
            let line = message.to_string();
            machine.receive(Now::default(), Lane::MAIN, Frame::from_bytes(line.as_bytes()));
            serve(machine, Now::default(), tools, world);
            json!(machine.poll_message(Lane::MAIN))
        }

        fn call(&mut self, mut params: Value) -> Value {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
            });
            self.send(json!({"id": 1, "method": "tools/call", "params": params}))
        }
    }

    #[test]
    fn arguments_are_checked_before_the_world_sees_them() {
        let mut game = Game::new();
        let refused = game.call(json!({"name": "spawn", "arguments": {"count": 999}}));
        assert_eq!(refused["result"]["isError"], true);
        game.call(json!({"name": "spawn", "arguments": {"count": 5}}));
        assert_eq!(game.call(json!({"name": "look"}))["result"]["structuredContent"]["orcs"], 7);
    }

    #[test]
    fn a_modern_client_answers_in_a_retry_whose_state_is_sealed() {
        let mut game = Game::new();
        let asked = game.call(json!({"name": "clear"}))["result"].take();
        let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
        let answers = json!({key: {"action": "accept", "content": {}}});
        let retry =
            |state| json!({"name": "clear", "requestState": state, "inputResponses": answers});
        assert_eq!(game.call(retry(json!("forged")))["error"]["code"], -32602);
        assert_eq!(game.2.orcs, 2);
        assert_eq!(game.call(retry(asked["requestState"].clone()))["result"]["content"], json!([]));
        assert_eq!(game.2.orcs, 0);
    }

    #[test]
    fn a_legacy_client_answers_in_the_middle_of_the_call() {
        let mut game = Game::new();
        game.send(json!({"id": 0, "method": "initialize", "params": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"elicitation": {}},
            "clientInfo": {"name": "player", "version": "1"},
        }}));
        game.send(json!({"method": "notifications/initialized"}));
        for (action, orcs) in [("decline", 2), ("accept", 0)] {
            let asked =
                game.send(json!({"id": 1, "method": "tools/call", "params": {"name": "clear"}}));
            assert_eq!(asked["method"], "elicitation/create");
            let done =
                game.send(json!({"id": asked["id"], "result": {"action": action, "content": {}}}));
            assert_eq!((&done["id"], game.2.orcs), (&json!(1), orcs));
        }
    }
}
