//! A supervised client of a server that can be ended and started again.

use std::{
    io,
    sync::{Arc, Mutex},
};

use mcp_engine::{
    Server,
    client::{ConnectionState, Reconnect},
    runtime::{BoxFuture, Runtime},
    transport::{Launcher, Streams},
};

use crate::{clock::Clock, *};

/// Starts a new server each time, unless it is told to fail.
#[derive(Clone)]
struct Machine {
    clock: Clock,
    started: Arc<Mutex<Vec<Server>>>,
    is_broken: Arc<Mutex<bool>>,
    log: Log<&'static str>,
}

impl Launcher for Machine {
    fn launch(&mut self) -> io::Result<Streams> {
        if *self.is_broken.lock().unwrap() {
            return Err(io::Error::other("no such program"));
        }
        let server = shop(&self.log).build().unwrap().with_runtime(self.clock.clone());
        let (ours, theirs) = Streams::pair();
        let serving = server.listen(theirs);
        self.clock.spawn(Box::pin(async { drop(serving.await) }));
        self.started.lock().unwrap().push(server);
        Ok(ours)
    }

    fn process_id(&self) -> Option<u32> {
        Some(self.started.lock().unwrap().len() as u32)
    }

    fn stop(&mut self) -> BoxFuture<'static, String> {
        Box::pin(async { "it was killed".into() })
    }
}

impl Machine {
    fn new() -> Self {
        let (clock, started, is_broken) = Default::default();
        Self { clock, started, is_broken, log: Log::new() }
    }

    fn connect(&self, client: ClientBuilder) -> Client {
        self.clock.run(client.runtime(self.clock.clone()).connect(self.clone())).unwrap()
    }

    fn kill(&self) {
        self.started.lock().unwrap().last().unwrap().close();
        self.clock.settle();
    }
}

#[test]
fn it_goes_on_with_a_new_server_and_reports_the_gap() {
    for revision in [LEGACY, MODERN] {
        let machine = Machine::new();
        let client = machine.connect(obliging().revisions([revision]).supervised());
        let mut changes = machine.clock.run(client.subscribe([TOOLS])).unwrap();
        assert_eq!(client.process_id(), Some(1));

        let changed = client.state_changed();
        machine.kill();
        machine.clock.run(changed);
        assert!(matches!(client.state(), ConnectionState::Reconnecting { .. }));
        assert_eq!(client.process_id(), None);

        assert_eq!(machine.clock.run(changes.next_change()).unwrap().unwrap(), TOOLS);
        assert!(matches!(client.state(), ConnectionState::Connected));
        assert_eq!(client.process_id(), Some(2));
        let server = machine.started.lock().unwrap()[1].clone();
        assert_works(&machine.clock, &server, &client, revision);
    }
}

#[test]
fn from_the_start_it_waits_for_a_server_that_is_not_there_yet() {
    let machine = Machine::new();
    *machine.is_broken.lock().unwrap() = true;
    let client = machine.connect(host().reconnect(Reconnect::new().from_the_start()));
    assert_fails(machine.clock.run(client.list_tools()), Transport, &["no such program"]);
    assert_eq!(client.server().capabilities.tools, None);

    *machine.is_broken.lock().unwrap() = false;
    machine.clock.advance(30);
    assert_eq!(machine.clock.run(client.list_tools()).unwrap()[0].name, "echo");
}

#[test]
fn its_end_is_signalled_with_the_reason() {
    let machine = Machine::new();
    let client = machine.connect(host());
    let mut ended = machine.clock.start(client.ended());
    assert!(!ended.is_done());
    machine.kill();
    assert_mentions(ended.finish(), &["it was killed"]);
    assert!(matches!(client.state(), ConnectionState::Closed(_)));
}
