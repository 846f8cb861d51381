//! Our client against our own HTTP service.

use mcp_engine::{
    Server,
    runtime::Runtime,
    server::{
        AuthError, AuthMetadata, AuthProvider, BearerToken, HttpOptions, HttpService, Identity,
    },
};

use super::{download::Download, *};

struct Site {
    web: Web,
    server: Server,
    service: Arc<Mutex<HttpService>>,
    client: Client,
    log: Log<&'static str>,
}

impl Site {
    fn new(revision: Revision) -> Self {
        Self::join(Revision::all().collect(), vec![revision]).unwrap()
    }

    fn join(ours: Vec<Revision>, theirs: Vec<Revision>) -> Result<Self, ClientError> {
        let (web, log) = (Web::new(), Log::new());
        let server = shop(&log).revisions(theirs).build().unwrap().with_runtime(web.clock.clone());
        let service = Arc::new(Mutex::new(HttpService::new(&server, HttpOptions::new()).unwrap()));
        let current = service.clone();
        let client = web.via(obliging().revisions(ours), move |seen| {
            let request = seen.request.map(|body| String::from_utf8(body.into()).unwrap());
            let response = current.lock().unwrap().respond(request);
            Box::pin(async {
                Ok(response.await.map(|body| Box::new(Download(body, Bytes::new())) as _))
            })
        })?;
        Ok(Self { web, server, service, client, log })
    }

    fn add_routed_tool(&self, name: &str, header: &str) {
        let schema = json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": header}}});
        self.server
            .catalog()
            .add_tool(name, mcp_engine::Tool::new(|_: Value| "ok").input_schema(schema))
            .unwrap();
    }
}

#[test]
fn over_http_two_users_at_once_each_get_their_own_question() {
    for revision in [LEGACY, MODERN] {
        let Site { web, client, .. } = Site::new(revision);
        let calls = ["Bo", "Cy"].map(|name| own::greet(&client, name).into_future());
        let both = web.clock.run(futures_util::future::join_all(calls));
        let texts = Vec::from_iter(both.into_iter().map(|it| it.unwrap().text()));
        assert_eq!(texts, ["Hello, Bo", "Hello, Cy"]);
    }
}

#[test]
fn every_pairing_of_revisions_works_or_fails_as_it_does_on_a_stream() {
    for (ours, theirs, shared) in pairings::pairings() {
        println!("client {ours:?}, server {theirs:?}");
        let site = Site::join(ours.clone(), theirs.clone());
        match shared {
            Some(shared) => {
                let Site { web, server, client, .. } = site.unwrap();
                assert_works(&web.clock, &server, &client, shared);
            }
            None => pairings::assert_explained(site.map(drop), &ours, &theirs),
        }
    }
}

#[test]
fn a_modern_call_has_routing_headers_and_lists_the_tools_if_one_is_missing() {
    let site = Site::new(MODERN);
    site.add_routed_tool("route", "Region");
    site.web.seen.take();
    for region in ["eu", "żółć"] {
        let call = site.client.call_tool("route", json!({"region": region}));
        assert_eq!(site.web.clock.run(call).unwrap().text(), "ok");
    }
    let seen = site.web.seen.take();
    assert_eq!(names(&seen), ["tools/call", "tools/list", "tools/call", "tools/call"]);
    let headers =
        ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-region", "mcp-session-id"];
    assert_eq!(
        json!(headers.map(|it| seen[2].header(it))),
        json!([MODERN.as_str(), "tools/call", "route", "eu", null])
    );
    assert_mentions(seen[3].header("mcp-param-region").unwrap(), &["=?base64?"]);
}

#[test]
fn a_tool_with_an_unfit_header_is_left_out_and_a_mismatch_is_retried_once() {
    let web = Web::new();
    let tool = |name| json!({"name": name, "inputSchema": {"properties": {"a": {"type": "string", "x-mcp-header": name}}}});
    let client = web.ready(MODERN, move |seen| match seen.name() {
        "tools/list" => Some(answer(seen, json!({"tools": [tool("good"), tool("not good")]}))),
        "tools/call" => {
            Some(reply(400, "application/json", error(&seen.message, -32020, json!(null))))
        }
        _ => None,
    });
    assert_fails(web.call(&client), Protocol, &["-32020"]);
    assert_eq!(names(&web.seen.take()), ["tools/call", "tools/list", "tools/call"]);
    assert_eq!(only(web.clock.run(client.list_tools()).unwrap()).name, "good");
}

#[test]
fn a_session_is_named_on_every_request_and_deleted_at_the_end() {
    let Site { web, client, .. } = Site::new(LEGACY);
    web.clock.run(client.list_tools()).unwrap();
    web.clock.run(client.close());
    let mut seen = web.seen.take().split_off(2);
    seen.sort_by_key(|it| it.name().to_owned());
    assert_eq!(names(&seen), ["DELETE", "GET", "notifications/initialized", "tools/list"]);
    for request in &seen {
        assert_eq!(
            request.header("mcp-session-id").unwrap(),
            seen[0].header("mcp-session-id").unwrap()
        );
        assert_eq!(
            [request.header("mcp-protocol-version"), request.header("x-key")],
            [Some(LEGACY.as_str()), Some("hunter2")]
        );
    }
    assert_eq!(web.clock.tasks(), 0);
}

#[test]
fn a_forgotten_session_is_replaced_and_the_call_runs_once() {
    let Site { web, client, server, service, log } = Site::new(LEGACY);
    let mut subscription = web.clock.run(client.subscribe([TOOLS])).unwrap();
    *service.lock().unwrap() = HttpService::new(&server, HttpOptions::new()).unwrap();
    web.clock.run(client.call_tool("work", json!({"seconds": 1}))).unwrap();
    assert_eq!(log.take(), ["finished"]);
    assert_eq!(web.clock.run(subscription.next_change()).unwrap().unwrap(), TOOLS);
}

#[test]
fn a_call_whose_server_lets_go_of_the_connection_is_resumed() {
    let Site { web, client, log, .. } = Site::new(LEGACY);
    let call = client.call_tool("work", json!({"seconds": 9, "release": true}));
    assert_eq!(
        (web.clock.run(call).unwrap().text(), log.take()),
        ("done".into(), vec!["finished"])
    );
    assert!(web.seen.take().iter().any(|it| it.header("last-event-id").is_some()));
}

#[test]
fn dropping_a_call_stops_the_servers_work_in_either_era() {
    for revision in [LEGACY, MODERN] {
        let Site { web, client, log, .. } = Site::new(revision);
        drop(web.clock.start(client.call_tool("work", json!({"seconds": 3}))));
        web.clock.advance(9);
        assert!(!log.take().contains(&"finished"));
        assert_eq!(
            names(&web.seen.take()).contains(&"notifications/cancelled"),
            revision == LEGACY
        );
    }
}

/// Takes any token for one that expires in ten seconds.
struct ShortLived(Clock);

impl AuthProvider for ShortLived {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.example"])
    }

    fn verify<'a>(
        &'a self,
        _: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        let expiry = self.0.now().unix() + seconds(10);
        Box::pin(std::future::ready(Ok(Identity::new("ada").with_expiry(expiry))))
    }
}

#[test]
fn a_subscription_outlives_each_token_with_a_gap_and_ends_with_its_server() {
    let web = Web::new();
    let server = shop(&Log::new()).auth(ShortLived(web.clock.clone())).build().unwrap();
    let server = server.with_runtime(web.clock.clone());
    let service = HttpService::new(&server, HttpOptions::new().url(URL)).unwrap();
    let client = web.via(host().revisions([MODERN]), move |seen| {
        let mut request = seen.request.map(|body| String::from_utf8(body.into()).unwrap());
        request.headers_mut().insert("authorization", "Bearer any".parse().unwrap());
        let response = service.respond(request);
        Box::pin(async {
            Ok(response.await.map(|body| Box::new(Download(body, Bytes::new())) as _))
        })
    });
    let mut subscription = web.clock.run(client.unwrap().subscribe([TOOLS])).unwrap();
    for _ in 0..10 {
        assert_eq!(web.clock.run(subscription.next_change()).unwrap().unwrap(), TOOLS);
    }
    server.close();
    assert!(web.clock.run(subscription.next_change()).is_none());
}
