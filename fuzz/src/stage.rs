//! Plays a script. Whatever it says, each call ends, the guest is never told the secret, and no task is left.
//!
//! The first line sets the stage; see [`Setup`]. Each other line is a letter, two bytes that choose among samples,
//! and text. A small letter is the admin's and a capital the guest's.
//!
//! | Letters | Do |
//! |---|---|
//! | `a` to `g` | start a call, which runs beside what follows; see [`perform`] |
//! | `h` | break a coming HTTP exchange; see [`Fault::of`] |
//! | `i` | cancel, close, restart, or answer questions in another manner; see [`Stage::disturb`] |
//! | `w` | let time pass |

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use mcp_engine::{
    Client, Limits, Server,
    client::{ClientBuilder, HttpTarget},
    runtime::{BoxFuture, Cancellation, Runtime},
    server::{ApiKeys, HttpOptions, HttpService, Identity, ServerBuilder, Upstream},
    tasks::{MemoryStore, TaskOptions},
    testing::Clock,
    transport::{Launcher, Streams},
    version::{Revision, TASKS_EXTENSION},
};

use crate::{
    calls::{Shared, perform},
    faults::Fault,
    shop::{SECRET, SHOP},
    web::Web,
};

const MAX_STEPS: usize = 16;
const URL: &str = "http://localhost/mcp";

/// Longer than any timeout that a call can meet.
const PATIENCE: Duration = Duration::from_secs(2 * 3600);

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The clients reach the shop over HTTP.
    Direct,
    /// They reach a gateway over HTTP, which forwards to the shop.
    Forwarded,
}

pub struct Step {
    pub letter: u8,
    pub first: usize,
    pub second: usize,
    pub text: Vec<u8>,
}

/// Four bytes: the clients' revision, the upstream's, and two of flags.
#[derive(Clone, Copy)]
struct Setup([u8; 4]);

impl Setup {
    const TIGHT_LIMITS: u8 = 0;
    const SESSIONLESS: u8 = 1;
    const SUPERVISED: u8 = 2;
    const NO_ANSWERS: u8 = 3;
    const EXPIRING_KEYS: u8 = 4;
    const UPSTREAM_OVER_HTTP: u8 = 8;
    const STANDS_IN: u8 = 9;
    const SEPARATE_CALLERS: u8 = 10;
    const TWO_UPSTREAMS: u8 = 11;

    fn has(self, flag: u8) -> bool {
        u16::from_le_bytes([self.0[2], self.0[3]]) >> flag & 1 == 1
    }

    /// `a` is the newest.
    fn revisions(choice: u8) -> impl Iterator<Item = Revision> {
        Revision::all().skip(usize::from(choice.wrapping_sub(b'a')) % Revision::all().count())
    }

    fn limits(self) -> Limits {
        if !self.has(Self::TIGHT_LIMITS) {
            return Limits::default();
        }
        (Limits::default()
            .running_calls(2)
            .queued_calls(2)
            .message_bytes(20_000)
            .output_bytes(30_000))
        .unsent_bytes(2000)
        .state_bytes(600)
        .subscription_bytes(1500)
        .page_size(8)
        .call_timeout(Duration::from_secs(20))
    }

    fn options(self) -> HttpOptions {
        let options = HttpOptions::new().session_idle(Duration::from_secs(300));
        let options = if self.has(Self::SESSIONLESS) { options.sessionless() } else { options };
        if self.has(Self::TIGHT_LIMITS) {
            options.sessions(2).requests(4).replay_bytes(2000)
        } else {
            options
        }
    }
}

/// Starts servers, and closes them all at the end.
#[derive(Clone)]
struct Servers {
    clock: Clock,
    setup: Setup,
    /// The tasks of a server outlive its restart.
    store: MemoryStore,
    started: Arc<Mutex<Vec<Server>>>,
}

impl Servers {
    fn start(&self, builder: ServerBuilder) -> Server {
        let mut admin = Identity::new("ada").with_scopes(["admin"]);
        if self.setup.has(Setup::EXPIRING_KEYS) {
            admin = admin.with_expiry(Duration::from_secs(40));
        }
        let keys = ApiKeys::new().key("ada", admin).key("bob", Identity::new("bob"));
        let running = if self.setup.has(Setup::TIGHT_LIMITS) { 2 } else { 100 };
        let tasks = TaskOptions::new()
            .store(self.store.clone())
            .running(running)
            .ttl(Duration::from_secs(900));
        let builder = builder.auth(keys).limits(self.setup.limits()).tasks(tasks);
        let server = builder.build().unwrap().with_runtime(self.clock.clone());
        self.started.lock().unwrap().push(server.clone());
        server
    }

    fn service(&self, builder: ServerBuilder) -> HttpService {
        HttpService::new(&self.start(builder), self.setup.options()).unwrap()
    }

    fn client(&self, revision: u8) -> ClientBuilder {
        let builder =
            Client::builder("client", "1").runtime(self.clock.clone()).on_diagnostic(|_| {});
        builder.revisions(Setup::revisions(revision))
    }

    fn close_all(&self) {
        std::mem::take(&mut *self.started.lock().unwrap()).iter().for_each(Server::close);
    }
}

/// The shop as a child process. The gateway is a guest there, so it has no secret to leak.
impl Launcher for Servers {
    fn launch(&mut self) -> io::Result<Streams> {
        let (ours, theirs) = Streams::pair();
        let serving = self.start(SHOP.clone()).with_identity(Identity::new("bob")).listen(theirs);
        self.clock.spawn(Box::pin(async { drop(serving.await) }));
        Ok(ours)
    }

    fn stop(&mut self) -> BoxFuture<'static, String> {
        Box::pin(async { "it has ended".into() })
    }
}

struct Stage {
    clock: Clock,
    setup: Setup,
    servers: Servers,
    upstreams: Servers,
    /// What the clients reach, and what a gateway reaches if it uses HTTP.
    front: ServerBuilder,
    web: Web,
    upstream_web: Option<Web>,
    /// The admin and the guest, once they have connected.
    clients: [Option<Client>; 2],
    gateway_clients: Vec<Client>,
    shared: Shared,
    open_calls: Arc<AtomicUsize>,
    prefix: &'static str,
}

pub fn play(layout: Layout, input: &[u8]) {
    let mut lines = input.split(|&byte| byte == b'\n');
    let Some(&setup) = lines.next().and_then(|line| line.first_chunk()) else { return };
    let Some(mut stage) = Stage::new(layout, Setup(setup)) else { return };
    for line in lines.take(MAX_STEPS) {
        let [letter, first, second, text @ ..] = line else { continue };
        let number = |byte: &u8| usize::from(byte.wrapping_sub(b'a'));
        let step = Step {
            letter: letter.to_ascii_lowercase(),
            first: number(first),
            second: number(second),
            text: text.into(),
        };
        stage.play(step, letter.is_ascii_uppercase());
        stage.clock.settle();
    }
    stage.finish();
}

impl Stage {
    fn new(layout: Layout, setup: Setup) -> Option<Self> {
        let clock = Clock::new();
        let servers = || Servers {
            clock: clock.clone(),
            setup,
            store: MemoryStore::default(),
            started: Arc::default(),
        };
        let (servers, upstreams) = (servers(), servers());
        let (mut front, mut prefix) = (SHOP.clone(), "");
        let (mut upstream_web, mut gateway_clients) = (None, Vec::new());
        if layout == Layout::Forwarded {
            upstream_web = setup
                .has(Setup::UPSTREAM_OVER_HTTP)
                .then(|| Web::new(&clock, upstreams.service(SHOP.clone())));
            let (its_upstreams, its_web) = (upstreams.clone(), upstream_web.clone());
            let connect = move || {
                let builder = its_upstreams.client(setup.0[1]).for_gateway();
                match &its_web {
                    Some(web) => builder.connect(target("bob").via(web.clone())),
                    None => builder.connect(its_upstreams.clone()),
                }
            };
            let client = clock.run(PATIENCE, connect()).expect("connecting hangs").ok()?;
            clock.settle();
            gateway_clients.push(client.clone());
            let mut upstream = Upstream::new(client.clone()).held_calls(2);
            if setup.has(Setup::SEPARATE_CALLERS) {
                upstream = upstream
                    .separate_callers(connect)
                    .visible_to(|it, name| name != "large" || it.has_scope("admin"));
            }
            (front, prefix) = match setup.has(Setup::STANDS_IN) {
                true => (Server::standing_in_for(upstream), ""),
                false => (Server::builder("gateway", "1").forward("up", upstream), "up_"),
            };
            if setup.has(Setup::TWO_UPSTREAMS) {
                front = front.forward("up", Upstream::new(client).scopes(["admin"]));
            }
            front = front.on_error(|_, _| {}).on_diagnostic(|_| {});
        }
        Some(Self {
            web: Web::new(&clock, servers.service(front.clone())),
            clock,
            setup,
            servers,
            upstreams,
            front,
            upstream_web,
            clients: Default::default(),
            gateway_clients,
            shared: Shared::default(),
            open_calls: Arc::default(),
            prefix,
        })
    }

    fn client(&mut self, is_guest: bool) -> Option<Client> {
        if self.clients[usize::from(is_guest)].is_none() {
            let mut builder = self.servers.client(self.setup.0[0]);
            if !self.setup.has(Setup::NO_ANSWERS) {
                let apps = serde_json::json!({"mimeTypes": ["text/html;profile=mcp-app"]});
                builder =
                    self.shared.answering(builder).extension(TASKS_EXTENSION, Default::default());
                builder =
                    builder.extension("io.modelcontextprotocol/ui", apps.as_object()?.clone());
            }
            if self.setup.has(Setup::SUPERVISED) {
                builder = builder.supervised();
            }
            let connecting =
                builder.connect(target(if is_guest { "bob" } else { "ada" }).via(self.web.clone()));
            self.clients[usize::from(is_guest)] =
                self.clock.run(PATIENCE, connecting).expect("connecting hangs").ok();
            self.clock.settle();
        }
        self.clients[usize::from(is_guest)].clone()
    }

    fn play(&mut self, step: Step, is_guest: bool) {
        match step.letter {
            b'a'..=b'g' => {
                let Some(client) = self.client(is_guest) else { return };
                let open_calls = self.open_calls.clone();
                open_calls.fetch_add(1, Ordering::Relaxed);
                let call = perform(client, self.shared.clone(), step, self.prefix);
                self.clock.spawn(Box::pin(async move {
                    let told = call.await;
                    assert!(!is_guest || !told.contains(SECRET), "the guest was told {told}");
                    open_calls.fetch_sub(1, Ordering::Relaxed);
                }));
            }
            b'h' => {
                let web = self.upstream_web.as_ref().filter(|_| is_guest).unwrap_or(&self.web);
                let mut faults = web.faults.lock().unwrap();
                // With a high first choice, some exchanges pass before it.
                faults.extend((0..step.first / 10 % 4).map(|_| None));
                faults.push_back(Some(Fault::of(&step)));
            }
            b'i' => self.disturb(&step, is_guest),
            b'w' => self.clock.advance(Duration::from_millis(100 << (step.first % 14))),
            _ => {}
        }
    }

    fn disturb(&mut self, step: &Step, is_guest: bool) {
        match step.first % 6 {
            0 => std::mem::take(&mut self.shared.cancellation).cancel(),
            1 => self.close(self.clients[usize::from(is_guest)].clone()),
            2 => {
                self.servers.close_all();
                *self.web.service.lock().unwrap() = self.servers.service(self.front.clone());
            }
            3 => {
                self.upstreams.close_all();
                if let Some(web) = &self.upstream_web {
                    *web.service.lock().unwrap() = self.upstreams.service(SHOP.clone());
                }
            }
            4 => *self.shared.manner.lock().unwrap() = step.second,
            _ => {
                let signal = Cancellation::new();
                let stopping = self.web.service.lock().unwrap().shutdown_on(signal.cancelled());
                signal.cancel();
                self.clock.run(PATIENCE, stopping).expect("the shutdown hangs");
            }
        }
    }

    fn close(&self, client: Option<Client>) {
        if let Some(client) = client {
            self.clock.run(PATIENCE, client.close()).expect("closing hangs");
        }
    }

    fn finish(mut self) {
        self.clock.advance(Duration::from_secs(30));
        for client in std::mem::take(&mut self.clients) {
            self.close(client);
        }
        self.servers.close_all();
        for client in std::mem::take(&mut self.gateway_clients) {
            self.close(Some(client));
        }
        self.upstreams.close_all();
        let (clock, open_calls, upstreams) =
            (self.clock.clone(), self.open_calls.clone(), self.upstreams.clone());
        drop(self);
        // A connection that the gateway has made for one caller may have started its upstream again.
        clock.advance(Duration::from_secs(60));
        upstreams.close_all();
        clock.advance(PATIENCE);
        assert_eq!(open_calls.load(Ordering::Relaxed), 0, "a call outlives its client");
        assert_eq!(clock.tasks(), 0, "a task outlives the clients and the servers");
    }
}

fn target(key: &str) -> HttpTarget {
    HttpTarget::new(URL).header("authorization", format!("Bearer {key}"))
}
