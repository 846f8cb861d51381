//! Our two machines keep the invariants under any messages, replies and time, and a second run of
//! an input gives the same output.
//!
//! The first line sets both up; see [`samples::configs`]. Each other line is a letter, two bytes
//! that choose among samples, and text. After a small letter all that is on its way is delivered;
//! after a capital it is not.
//!
//! | Letters | Act on |
//! |---|---|
//! | `a` to `f` | the client; see [`Client::act`] |
//! | `g` to `n` | the server; see [`Server::act`] |
//! | `o` to `t` | the messages between them; see [`World::tamper`] |
//! | `w` | time |

#![no_main]

mod client;
mod samples;
mod server;

use std::{collections::VecDeque, time::Duration};

use mcp_engine::Now;
use serde_json::Value;

use self::{client::Client, server::Server};

const MAX_STEPS: usize = 64;
/// Two machines that answer each other more often than this, with no time passing, are in a loop.
const MAX_ROUNDS: usize = 2000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let output = run(input);
    // A second run doubles the cost, and whatever makes runs differ would show in many inputs.
    if input.len().is_multiple_of(32) {
        assert!(output == run(input), "the runs differ");
    }
});

/// One line of the script.
#[derive(Clone, Copy)]
struct Step<'a> {
    letter: u8,
    first: usize,
    second: usize,
    text: &'a [u8],
}

struct World {
    now: Now,
    client: Client,
    server: Server,
    /// On their way to the server, and to the client.
    wires: [VecDeque<Vec<u8>>; 2],
    output: Vec<Vec<u8>>,
}

fn run(input: &[u8]) -> Vec<Vec<u8>> {
    let mut lines = input.split(|&byte| byte == b'\n');
    let Some((server, client)) = lines.next().and_then(samples::configs) else { return Vec::new() };
    let (now, wires, output) = Default::default();
    let mut world = World { now, client, server, wires, output };
    for line in lines.take(MAX_STEPS) {
        let [letter, first, second, text @ ..] = line else { continue };
        let number = |byte: &u8| usize::from(byte.wrapping_sub(b'a'));
        let (first, second) = (number(first), number(second));
        world.play(Step { letter: letter.to_ascii_lowercase(), first, second, text });
        if letter.is_ascii_lowercase() {
            world.deliver_all();
        }
    }
    world.deliver_all();
    world.server.answer_all(world.now);
    world.collect(1);
    world.server.finish();
    world.client.finish(world.now);
    world.output
}

impl World {
    fn play(&mut self, step: Step<'_>) {
        match step.letter {
            b'a'..=b'f' => self.client.act(self.now, step),
            b'g'..=b'n' => self.server.act(self.now, step),
            b'o'..=b't' => self.tamper(step),
            b'w' => {
                self.now = self.now + Duration::from_millis(1 << (step.first % 24));
                self.server.handle_timeout(self.now);
                self.client.handle_timeout(self.now);
            }
            _ => {}
        }
    }

    /// The first choice says which wire: `a` leads to the server, `b` to the client.
    fn tamper(&mut self, step: Step<'_>) {
        let way = step.first % 2;
        if step.letter == b'o' {
            return self.deliver(way, step.text);
        }
        self.collect(way);
        let wire = &mut self.wires[way];
        let Some(mut next) = wire.pop_front() else { return };
        match step.letter {
            b'p' => return self.deliver(way, &next),
            b'q' => next = replace_part(&next, step).unwrap_or(next),
            b'r' => {
                let members = Vec::from_iter([next].into_iter().chain(wire.drain(..)));
                next = [b"[", &members.join(&b',')[..], b"]"].concat();
            }
            b's' => wire.push_back(next.clone()),
            _ => return,
        }
        wire.push_front(next);
    }

    fn deliver(&mut self, way: usize, bytes: &[u8]) {
        match way {
            0 => self.server.receive(self.now, bytes),
            _ => self.client.receive(self.now, bytes),
        }
    }

    /// The other side keeps its output, so that a cancel can overtake it.
    fn collect(&mut self, way: usize) {
        let sent = if way == 0 { self.client.transmit() } else { self.server.transmit() };
        self.output.extend(sent.iter().cloned());
        self.wires[way].extend(sent);
    }

    fn deliver_all(&mut self) {
        for _ in 0..MAX_ROUNDS {
            (0..2).for_each(|way| self.collect(way));
            let Some(way) = self.wires.iter().position(|wire| !wire.is_empty()) else { return };
            for line in std::mem::take(&mut self.wires[way]) {
                self.deliver(way, &line);
            }
        }
        panic!("the machines never stop talking");
    }
}

/// The message with one of its values replaced by the step's text, or else by null.
fn replace_part(line: &[u8], step: Step<'_>) -> Option<Vec<u8>> {
    fn find<'a>(value: &'a mut Value, skip: &mut usize) -> Option<&'a mut Value> {
        let Some(fewer) = skip.checked_sub(1) else { return Some(value) };
        *skip = fewer;
        match value {
            Value::Array(items) => items.iter_mut().find_map(|it| find(it, skip)),
            Value::Object(members) => members.values_mut().find_map(|it| find(it, skip)),
            _ => None,
        }
    }
    let mut message: Value = serde_json::from_slice(line).ok()?;
    let mut skip = step.second % 48;
    *find(&mut message, &mut skip)? = serde_json::from_slice(step.text).unwrap_or_default();
    serde_json::to_vec(&message).ok()
}

fn pick<T: Clone>(items: &[T], choice: usize) -> Option<T> {
    items.get(choice.checked_rem(items.len())?).cloned()
}
