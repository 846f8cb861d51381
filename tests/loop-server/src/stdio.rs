//! Serves one client on standard input and output.

use std::{
    io::{self, ErrorKind, Read, Write},
    os::fd::AsFd,
};

use mcp_engine_core::{
    BoxError, Now,
    codec::LineDecoder,
    machine::{Lane, ServerMachine},
};
use mio::{
    Events, Interest, Poll, Token,
    event::Source,
    unix::pipe::{Receiver, Sender},
};

use crate::{
    calls::Calls,
    offers::Offers,
    system::{Clock, READ_BYTES, unless_blocked},
};

struct Stdio {
    input: Receiver,
    output: Sender,
    lines: LineDecoder,
    has_input_ended: bool,
    /// What is left of one message. The others wait in the machine, which bounds them.
    unsent: Vec<u8>,
}

pub fn serve(mut offers: Offers) -> Result<(), BoxError> {
    let mut poll = Poll::new()?;
    let mut events = Events::with_capacity(2);
    let mut stdio = Stdio::open(&poll, LineDecoder::new(offers.config().limits()))?;
    let mut machine = ServerMachine::new(offers.config());
    let mut calls = Calls::default();
    let clock = Clock::start();
    loop {
        let now = clock.now();
        machine.handle_timeout(now);
        let is_blocked = machine.wants_input() && !stdio.read(now, &mut machine)?;
        calls.run(now, &mut machine, &mut offers);
        for change in offers.take_changes() {
            machine.reconfigure(offers.config());
            machine.publish(&change);
        }
        stdio.write(&mut machine)?;
        if machine.is_closed() && stdio.unsent.is_empty() {
            return Ok(());
        }
        if is_blocked || !machine.wants_input() {
            let due = machine.poll_timeout().into_iter().chain(calls.poll_timeout()).min();
            clock.wait(&mut poll, &mut events, due)?;
        }
    }
}

impl Stdio {
    fn open(poll: &Poll, lines: LineDecoder) -> io::Result<Self> {
        let mut stdio = Self {
            input: io::stdin().as_fd().try_clone_to_owned()?.into(),
            output: io::stdout().as_fd().try_clone_to_owned()?.into(),
            lines,
            has_input_ended: false,
            unsent: Vec::new(),
        };
        stdio.input.set_nonblocking(true)?;
        stdio.output.set_nonblocking(true)?;
        watch(poll, &mut stdio.input, Interest::READABLE)?;
        watch(poll, &mut stdio.output, Interest::WRITABLE)?;
        Ok(stdio)
    }

    /// Gives the machine one frame, or else reads for the next. False if there is nothing to read.
    fn read(&mut self, now: Now, machine: &mut ServerMachine) -> io::Result<bool> {
        if let Some(frame) = self.lines.next_frame() {
            machine.receive(now, Lane::MAIN, frame);
        } else if self.has_input_ended {
            machine.end_of_input(now);
        } else {
            let mut chunk = [0; READ_BYTES];
            match unless_blocked(self.input.read(&mut chunk))? {
                None => return Ok(false),
                Some(0) => {
                    self.lines.finish();
                    self.has_input_ended = true;
                }
                Some(length) => self.lines.feed(&chunk[..length]),
            }
        }
        Ok(true)
    }

    fn write(&mut self, machine: &mut ServerMachine) -> io::Result<()> {
        while !self.unsent.is_empty()
            || machine.poll_transmit(Lane::MAIN, &mut self.unsent).is_some()
        {
            let Some(length) = unless_blocked(self.output.write(&self.unsent))? else { break };
            self.unsent.drain(..length);
        }
        Ok(())
    }
}

/// A terminal shares its mode with the shell.
impl Drop for Stdio {
    fn drop(&mut self) {
        drop(self.input.set_nonblocking(false));
        drop(self.output.set_nonblocking(false));
    }
}

fn watch(poll: &Poll, source: &mut impl Source, interest: Interest) -> io::Result<()> {
    match poll.registry().register(source, Token(0), interest) {
        // epoll refuses a regular file, which never blocks.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        outcome => outcome,
    }
}
