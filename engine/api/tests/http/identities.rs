//! Callers who are known by something other than an issuer's token.

use mcp_engine::runtime::BoxFuture;

use crate::*;

fn world(provider: impl AuthProvider) -> World {
    let who = Tool::new(|cx: Context| cx.identity().unwrap().principal().to_owned());
    let key =
        Tool::new(|cx: Context| cx.http().unwrap().headers().contains_key("x-key").to_string());
    World::build(HttpOptions::new(), |server| {
        server
            .auth(provider)
            .local_identity(Identity::new("owner").with_scopes(["write"]))
            .tool("who", who.clone())
            .tool("write", who.scopes(["write"]))
            .tool("sees_key", key)
    })
}

fn run(tool: &str) -> Request {
    post_modern(call(1, tool, json!({})))
}

fn keys() -> ApiKeys {
    ApiKeys::new()
        .header("X-Key")
        .header("Authorization")
        .key("one\r\n", Identity::new("ada").with_scopes(["write"]))
        .key("two", Identity::new("bob"))
        .key("\n", Identity::new("unset"))
}

#[track_caller]
fn answer(world: &World, request: Request) -> String {
    text(&world.send(request).response()).to_owned()
}

#[test]
fn a_key_names_its_holder_as_a_token_or_in_its_header() {
    let world = world(keys());
    assert_eq!(answer(&world, run("who").set("authorization", "Bearer one")), "ada");
    assert_eq!(answer(&world, run("who").set("x-key", "two")), "bob");
    assert_eq!(answer(&world, run("write").set("x-key", "one")), "ada");
    assert_eq!(answer(&world, run("who").set("x-key", "").set("authorization", "two")), "bob");
    assert_eq!(world.status(run("write").set("x-key", "two")), 403);
    assert_eq!(answer(&world, run("sees_key").set("x-key", "one")), "false");
}

#[test]
fn nothing_else_passes_for_a_key() {
    let world = world(keys());
    for sent in ["", "on", "one2", "ONE"] {
        assert_eq!(world.status(run("who").set("x-key", sent)), 401, "{sent:?}");
        assert_eq!(world.status(run("who").set("authorization", &format!("Bearer {sent}"))), 401);
    }
    assert_eq!(world.status(run("who").also("x-key", "one").also("x-key", "two")), 401);
}

#[test]
fn a_caller_without_a_key_is_told_where_it_goes_and_sent_to_no_issuer() {
    let world = world(keys());
    let mut refusal = world.send(run("who"));
    refusal.assert_refused(401, &["X-Key"]);
    assert_eq!(refusal.header("www-authenticate"), Some("Bearer"));
    assert_eq!(world.status(bare("GET").at("/.well-known/oauth-protected-resource")), 404);
}

#[test]
fn a_session_belongs_to_the_holder_of_its_key_whose_stream_stays_open() {
    let world = world(keys());
    let session = world.open(post(initialize(LEGACY)).set("x-key", "one"));
    assert_eq!(world.status(session.post(ping(1)).set("x-key", "two")), 404);
    let mut stream = world.send(session.get().set("x-key", "one"));
    world.read_for(3700, &mut stream);
    assert!(!stream.has_ended());
}

#[derive(Clone)]
struct User(&'static str);

#[test]
fn only_a_layer_can_vouch_for_a_caller() {
    let world = world(VerifiedByLayer::new(|user: &User| Identity::new(user.0)));
    let mut vouched = run("who");
    vouched.0.extensions_mut().insert(User("ada"));
    assert_eq!(answer(&world, vouched), "ada");
    assert_eq!(world.status(run("who")), 401);
    assert_eq!(world.status(run("who").set("authorization", "Bearer ada").set("user", "ada")), 401);
}

#[test]
fn a_local_identity_never_holds_over_http() {
    let secret = Tool::new(|| "secret").scopes(["write"]);
    let owner = Identity::new("owner").with_scopes(["write"]);
    let who = Tool::new(|cx: Context| cx.identity().is_some().to_string());
    let mut world = World::build(HttpOptions::new(), |server| {
        server.local_identity(owner.clone()).tool("secret", secret).tool("who", who)
    });
    world.service =
        HttpService::new(&world.server.with_identity(owner), HttpOptions::new()).unwrap();
    let session = world.session();
    assert_eq!(answer(&world, run("who")), "false");
    assert_eq!(answer(&world, session.post(call(1, "who", json!({})))), "false");
    for request in [run("secret"), session.post(call(1, "secret", json!({})))] {
        assert!(world.send(request).response().get("result").is_none());
    }
}

/// Looks a tenant's key up, in a database that is down for all but one.
struct Tenants;

impl AuthProvider for Tenants {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::without_issuer().credential_header("x-key")
    }

    fn verify<'a>(
        &'a self,
        _: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        Box::pin(async { Err(AuthError::InvalidToken) })
    }

    fn identify<'a>(
        &'a self,
        credentials: &'a Credentials<'a>,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        let header = |name| credentials.head().header(name).ok_or(AuthError::Missing);
        Box::pin(async move {
            match (header("x-tenant")?, header("x-key")?) {
                ("acme", "sesame") => Ok(Identity::new("acme")),
                (_, key) => Err(AuthError::Unavailable(format!("no row for {key}").into())),
            }
        })
    }
}

#[test]
fn a_provider_sees_the_head_and_its_outage_is_logged_without_the_key() {
    let world = world(Tenants);
    let from = |tenant| run("who").set("x-tenant", tenant).set("x-key", "sesame");
    assert_eq!(answer(&world, from("acme")), "acme");
    assert_eq!(world.status(from("other")), 503);
    let logged = only(world.log());
    assert!(logged.contains("no row for") && !logged.contains("sesame"), "{logged}");
}
