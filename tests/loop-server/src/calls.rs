//! Acts on one machine's effects, on either transport, and keeps the calls that take time.

use std::{collections::BTreeMap, time::Duration};

use mcp_engine_core::{
    Now, Tick,
    machine::{CallId, Progress, Reply, ServerEffect, ServerMachine},
    wire::{LoggingLevel, LoggingMessageParams},
};

use crate::offers::{Offers, Outcome, Step};

const PAUSE: Duration = Duration::from_millis(50);

/// The open calls, each with the steps that it has left and the time of the next.
#[derive(Default)]
pub struct Calls(BTreeMap<CallId, (Tick, &'static [Step])>);

impl Calls {
    /// Does all that is due, and returns the calls that want their responses released.
    pub fn run(
        &mut self,
        now: Now,
        machine: &mut ServerMachine,
        offers: &mut Offers,
    ) -> Vec<CallId> {
        let mut released = Vec::new();
        loop {
            self.take_steps(now.tick(), machine, &mut released);
            match machine.poll_effect() {
                Some(ServerEffect::Call(mut call)) => match offers.run(&mut call) {
                    Outcome::Reply(reply) => machine.finish(now, call, reply),
                    Outcome::Steps(steps) => _ = self.0.insert(call.id(), (now.tick(), steps)),
                    Outcome::Toggle(list) => machine.respond(now, call.id(), offers.toggle(list)),
                },
                Some(ServerEffect::Cancel { call, .. }) => _ = self.0.remove(&call),
                Some(ServerEffect::Diagnostic(diagnostic)) => eprintln!("{diagnostic}"),
                Some(_) => {}
                None => return released,
            }
        }
    }

    fn take_steps(&mut self, now: Tick, machine: &mut ServerMachine, released: &mut Vec<CallId>) {
        self.0.retain(|&call, (due, steps)| {
            if *due > now {
                return true;
            }
            let Some((step, rest)) = steps.split_first() else {
                machine.respond(now, call, Reply::text("done"));
                return false;
            };
            match *step {
                Step::Log(line) => {
                    machine.log(call, LoggingMessageParams::new(LoggingLevel::INFO, line));
                }
                Step::Percent(done) => machine.progress(call, Progress::new(done).total(100)),
                Step::Release => released.push(call),
            }
            *due = now + PAUSE;
            *steps = rest;
            true
        });
    }

    /// When the next step is due.
    pub fn poll_timeout(&self) -> Option<Tick> {
        self.0.values().map(|(due, _)| *due).min()
    }
}
