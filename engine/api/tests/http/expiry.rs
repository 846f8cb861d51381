//! No stream outlives its token.

use mcp_engine::{Resource, runtime::BoxFuture};

use crate::*;

/// Takes a token such as `10+staff` for Ada's, with an expiry in seconds and scopes.
struct Expiring;

impl AuthProvider for Expiring {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.example"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        let mut parts = token.reveal().split('+');
        let expiry = parts.next().unwrap().parse::<u64>().ok();
        let claims = expiry.map(|it| ("exp".to_owned(), json!(it))).into_iter().collect();
        Box::pin(std::future::ready(Ok(Identity::new("ada")
            .with_scopes(parts)
            .with_claims(claims))))
    }
}

fn world() -> World {
    let hint = CacheHint::public(seconds(9));
    let own = Resource::new(async |cx: Context| cx.identity().unwrap().principal().to_owned());
    World::build(HttpOptions::new().url("https://notes.example/mcp"), |server| {
        (server.auth(Expiring).changing(List::Resources))
            .resource("x:pay", Resource::new(async || "").scopes(["staff"]))
            .resource("x:news", Resource::new(async || "").cache(hint))
            .resource("x:me", own.cache(hint))
    })
}

fn by(token: &str, request: Request) -> Request {
    request.set("authorization", &format!("Bearer {token}"))
}

#[test]
fn listen_and_get_streams_end_with_their_token_or_after_an_hour() {
    for (token, lifetime) in [("10", 10), ("unknown", 3600)] {
        let world = world();
        let session = world.open(by(token, post(initialize(LEGACY))));
        let mut streams =
            [post_modern(listen()), session.get()].map(|it| world.send(by(token, it)));
        world.wait(lifetime - 1);
        assert!(streams.iter_mut().all(|it| !it.has_ended()));
        world.wait(1);
        world.change_tools();
        for stream in &mut streams {
            assert!(
                stream.has_ended() && !stream.text().contains(TOOLS_CHANGED),
                "{}",
                stream.text()
            );
        }
        // The change has waited for the session's next stream.
        assert!(world.send(by("9999", session.get())).text().contains(TOOLS_CHANGED));
    }
}

#[test]
fn an_expired_token_opens_no_stream() {
    let world = world();
    let session = world.open(by("10", post(initialize(LEGACY))));
    world.wait(10);
    for request in [post_modern(listen()), session.get()] {
        world.send(by("10", request)).assert_refused(401, &["expired"]);
    }
}

#[test]
fn a_call_that_was_accepted_still_gets_its_response() {
    let world = world();
    let session = world.open(by("10", post(initialize(LEGACY))));
    for request in [post_modern(steps(20)), session.post(steps(20))] {
        let mut call = world.send(by("10", request));
        world.read_for(20, &mut call);
        assert_eq!(text(&call.messages().pop().unwrap()), "done");
    }
}

#[test]
fn a_session_hears_only_what_the_token_of_its_stream_allows() {
    let world = world();
    let session = world.open(by("99+staff", post(initialize(LEGACY))));
    let subscribe = request(1, "resources/subscribe", json!({"uri": "x:pay"}));
    assert_eq!(world.status(by("99+staff", session.post(subscribe))), 200);
    for (token, heard) in [("99", 0), ("99+staff", 1)] {
        let mut stream = world.send(by(token, session.get()));
        world.server.catalog().publish(Change::Resource("x:pay".into())).unwrap();
        assert_eq!(stream.messages().len(), heard, "{token}");
    }
}

#[test]
fn a_post_does_not_change_whose_token_a_session_hears_under() {
    for (reader, poster, heard) in [("99", "99+staff", 0), ("99+staff", "99", 1)] {
        let world = world();
        let session = world.open(by("99", post(initialize(LEGACY))));
        let mut stream = world.send(by(reader, session.get()));
        for (token, uri) in [("99+staff", "x:pay"), (poster, "x:news")] {
            let subscribe = request(1, "resources/subscribe", json!({"uri": uri}));
            assert_eq!(world.status(by(token, session.post(subscribe))), 200);
        }
        world.server.catalog().publish(Change::Resource("x:pay".into())).unwrap();
        assert_eq!(stream.messages().len(), heard, "{reader}");
    }
}

#[test]
fn the_catalog_reaches_a_subscriber_to_another_encoding() {
    let world = world();
    let session = world.open(by("99", post(initialize(LEGACY))));
    let mut stream = world.send(by("99", session.get()));
    for (method, uri) in
        [("subscribe", "x:thé"), ("subscribe", "x:th%C3%A9"), ("unsubscribe", "x:thé")]
    {
        let request = request(1, &format!("resources/{method}"), json!({"uri": uri}));
        assert_eq!(world.status(by("99", session.post(request))), 200);
    }
    world.server.catalog().publish(Change::Resource("x:thé".into())).unwrap();
    assert_eq!(only(stream.messages())["params"]["uri"], "x:th%C3%A9");
}

#[test]
fn the_result_of_a_handler_that_asks_who_calls_is_private() {
    for (uri, scope) in [("x:news", "public"), ("x:me", "private")] {
        let read =
            post_modern(request(1, "resources/read", json!({"uri": uri}))).set("mcp-name", uri);
        assert_eq!(world().send(by("99", read)).json(200)["result"]["cacheScope"], scope);
    }
}
