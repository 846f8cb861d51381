//! The servers and clients on both sides of a gateway.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_engine::{
    Client, Context, HandlerError, Server, Tool,
    client::{ClientBuilder, HttpTarget, Round, Step},
    runtime::{BoxFuture, Runtime},
    server::{HttpOptions, HttpService, Identity, ServerBuilder, Upstream},
    testing::Clock,
    transport::{ByteSource, Fetch, Launcher, Streams},
    version::Revision,
    wire::{
        CallToolResult, ClientCapabilities, ElicitAction, ElicitResult, ElicitationCapability,
        Object,
    },
};
use serde_json::json;

use crate::download::Download;

pub const LEGACY: Revision = Revision::V2025_11_25;
pub const MODERN: Revision = Revision::V2026_07_28;

/// The caller's revision, and then the upstream's.
pub const PAIRINGS: [(Revision, Revision); 4] =
    [(LEGACY, LEGACY), (LEGACY, MODERN), (MODERN, LEGACY), (MODERN, MODERN)];

/// What has happened, in order.
#[derive(Clone, Default)]
pub struct Record(Arc<Mutex<Vec<String>>>);

impl Record {
    pub fn push(&self, event: impl Into<String>) {
        self.0.lock().unwrap().push(event.into());
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[derive(Clone, Default)]
pub struct World {
    pub clock: Clock,
    pub effects: Record,
    /// The gateway's diagnostics.
    pub reports: Record,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Item {
    pub item: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Consent {
    pub sure: bool,
}

pub fn yes() -> ElicitResult {
    ElicitResult::new(ElicitAction::ACCEPT)
        .content(Object::from_iter([("sure".into(), true.into())]))
}

/// One that takes forms in rounds.
pub fn host(revision: Revision) -> ClientBuilder {
    let forms = ClientCapabilities::new().elicitation(ElicitationCapability::new());
    Client::builder("host", "1").revisions([revision]).declare(forms)
}

/// The key and the message of a round's one question.
#[track_caller]
pub fn only_question<T: 'static>(round: &Round<T>) -> (String, String) {
    let [(key, question)] = Vec::from_iter(round.questions())[..] else { panic!("{round:?}") };
    (key.into(), question.params.as_ref().unwrap()["message"].as_str().unwrap().into())
}

impl World {
    #[track_caller]
    pub fn run<F: IntoFuture>(&self, work: F) -> F::Output {
        self.clock.run(Duration::from_secs(3600), work).expect("it ends within an hour")
    }

    pub fn wait(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    pub fn seconds(&self) -> u64 {
        self.clock.now().unix().as_secs()
    }

    /// Its `buy` asks first, and notes what it has bought.
    pub fn shop(&self, revision: Revision) -> ServerBuilder {
        let effects = self.effects.clone();
        let buy = async move |Item { item }: Item, cx: Context| {
            let answer = cx.elicit::<Consent>("sure", format!("Buy {item}?")).await?;
            if !answer.accepted().is_some_and(|it| it.sure) {
                return Ok::<_, HandlerError>(format!("Left {item}"));
            }
            effects.push(&item);
            Ok(format!("Bought {item}"))
        };
        let echo = Tool::new(async |Item { item }: Item| item);
        Server::builder("shop", "1")
            .revisions([revision])
            .tool("buy", Tool::new(buy))
            .tool("echo", echo)
    }

    pub fn build(&self, server: ServerBuilder) -> Server {
        server.build().unwrap().with_runtime(self.clock.clone())
    }

    pub fn upstream_client(&self) -> ClientBuilder {
        Client::builder("gateway", "1")
            .for_gateway()
            .runtime(self.clock.clone())
            .on_diagnostic(|_| {})
    }

    /// Over one stream, as to a child.
    pub fn reach(&self, upstream: &Server) -> Client {
        self.run(self.upstream_client().connect(upstream.clone())).unwrap()
    }

    pub fn site(&self, server: &Server) -> Site {
        Site {
            service: HttpService::new(server, HttpOptions::new().url(Site::URL)).unwrap(),
            heads: Record::default(),
        }
    }

    pub fn reach_over_http(&self, upstream: &Site) -> Client {
        self.run(self.upstream_client().connect(HttpTarget::new(Site::URL).via(upstream.clone())))
            .unwrap()
    }

    pub fn builder(&self) -> ServerBuilder {
        let reports = self.reports.clone();
        Server::builder("gateway", "1")
            .on_diagnostic(move |report| reports.push(report.to_string()))
    }

    pub fn gateway(&self, upstream: impl Into<Upstream>) -> Server {
        self.build(self.builder().forward("", upstream))
    }

    pub fn connect(&self, host: ClientBuilder, gateway: &Server) -> Client {
        self.run(host.runtime(self.clock.clone()).connect(gateway.clone())).unwrap()
    }

    pub fn connect_as(&self, user: Identity, revision: Revision, gateway: &Server) -> Client {
        self.connect(host(revision), &gateway.with_identity(user))
    }

    /// A host of the revision, behind which a gateway forwards `upstream`.
    pub fn through(&self, revision: Revision, upstream: &Server) -> Client {
        self.connect(host(revision), &self.gateway(self.reach(upstream)))
    }

    pub fn tool_names(&self, host: &Client) -> Vec<String> {
        self.run(host.list_tools()).unwrap().into_iter().map(|tool| tool.name).collect()
    }

    pub fn call(&self, host: &Client, tool: &str) -> CallToolResult {
        self.run(host.call_tool(tool, json!({"item": "tea"}))).unwrap()
    }

    pub fn start_buying(&self, host: &Client, item: &str) -> Step<CallToolResult> {
        self.run(host.call_tool("buy", json!({"item": item})).in_rounds()).unwrap()
    }

    #[track_caller]
    pub fn be_asked(&self, host: &Client, item: &str) -> Round<CallToolResult> {
        let Step::Questions(round) = self.start_buying(host, item) else {
            panic!("nothing was asked of {item}")
        };
        assert_eq!(only_question(&round).1, format!("Buy {item}?"));
        round
    }

    /// The text of the result that follows a yes.
    #[track_caller]
    pub fn agree(&self, mut round: Round<CallToolResult>) -> String {
        round.answer(&only_question(&round).0, yes()).unwrap();
        let Step::Done(result) = self.run(round.send()).unwrap() else { panic!("it asks again") };
        result.text()
    }
}

/// A server over HTTP, with no socket.
#[derive(Clone)]
pub struct Site {
    service: HttpService,
    /// The headers and body of each request.
    pub heads: Record,
}

impl Site {
    pub const URL: &str = "http://localhost/mcp";
}

impl Fetch for Site {
    fn fetch(
        &self,
        request: http::Request<bytes::Bytes>,
    ) -> BoxFuture<'static, io::Result<http::Response<Box<dyn ByteSource>>>> {
        let request = request.map(|body| String::from_utf8(body.into()).unwrap());
        let headers = request.headers().values().map(|value| value.to_str().unwrap());
        self.heads.push(format!("{:?} {}", Vec::from_iter(headers), request.body()));
        let response = self.service.respond(request);
        Box::pin(async {
            Ok(response.await.map(|body| Box::new(Download(body, Default::default())) as _))
        })
    }
}

/// Starts a new server each time, as a command does.
#[derive(Clone)]
pub struct Program {
    world: World,
    server: ServerBuilder,
    pub started: Arc<Mutex<Vec<Server>>>,
    /// How long a start takes. With none, it fails.
    pub delay: Arc<Mutex<Option<Duration>>>,
}

impl Program {
    pub fn new(world: &World, server: ServerBuilder, delay: Option<u64>) -> Self {
        let delay = Arc::new(Mutex::new(delay.map(Duration::from_secs)));
        Self { world: world.clone(), server, started: Arc::default(), delay }
    }

    pub fn client(&self) -> Client {
        self.world.run(self.world.upstream_client().connect(self.clone())).unwrap()
    }

    pub fn kill(&self) {
        self.started.lock().unwrap().last().unwrap().close();
        self.world.clock.settle();
    }
}

impl Launcher for Program {
    fn launch(&mut self) -> io::Result<Streams> {
        let delay = self
            .delay
            .lock()
            .unwrap()
            .ok_or(io::Error::other("the password hunter2 was refused"))?;
        let server = self.world.build(self.server.clone());
        let (ours, theirs) = Streams::pair();
        let (starting, serving) = (self.world.clock.sleep(delay), server.listen(theirs));
        self.world.clock.spawn(Box::pin(async {
            starting.await;
            drop(serving.await);
        }));
        self.started.lock().unwrap().push(server);
        Ok(ours)
    }

    fn stop(&mut self) -> BoxFuture<'static, String> {
        Box::pin(async { "its log ends with hunter2".into() })
    }
}
