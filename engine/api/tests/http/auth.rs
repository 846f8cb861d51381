//! The server as a resource server.

use mcp_engine::runtime::BoxFuture;

use crate::*;

const URL: &str = "https://notes.example/mcp";
const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
const METADATA: &str =
    r#"resource_metadata="https://notes.example/.well-known/oauth-protected-resource/mcp""#;

/// Takes tokens such as `ada+write`: a principal and its scopes.
struct Tokens;

impl AuthProvider for Tokens {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.example"]).scopes(["read"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        resource: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        Box::pin(async move {
            assert_eq!(resource, URL);
            let (secret, mut parts) = (token.reveal(), token.reveal().split('+'));
            match parts.next().unwrap() {
                name @ ("ada" | "bob") => Ok(Identity::new(name).with_scopes(parts)),
                "banned" => Err(AuthError::Denied),
                "weak" => Err(AuthError::InsufficientScope(vec!["read".into(), "a\"b".into()])),
                "down" => Err(AuthError::Unavailable(format!("{token:?} {secret} failed").into())),
                "panic" => panic!("{secret} failed"),
                "slow" => std::future::pending().await,
                _ => Err(AuthError::InvalidToken),
            }
        })
    }
}

fn world() -> World {
    let who = Tool::new(async |cx: Context| cx.identity().unwrap().principal().to_owned());
    let picky = Tool::new(async || Err::<(), _>(HandlerError::insufficient_scope(["admin"])));
    World::build(HttpOptions::new().url(URL), |server| {
        server
            .auth(Tokens)
            .tool("who", who.clone())
            .tool("write", who.clone().scopes(["read", "write"]))
            .tool("private", who.visible_to(|caller| caller.principal() == "ada"))
            .tool("picky", picky)
            .tool("debug", Tool::new(async |cx: Context| format!("{cx:?} {:?}", cx.identity())))
    })
}

fn by(token: &str, request: Request) -> Request {
    request.set("authorization", &format!("Bearer {token}"))
}

fn run(tool: &str) -> Value {
    call(1, tool, json!({}))
}

#[track_caller]
fn assert_challenge(mut answer: Exchange, status: u16, parameters: &str) {
    assert_eq!(answer.status(), status, "{}", answer.text());
    assert_eq!(
        answer.header("www-authenticate").unwrap(),
        format!("Bearer {parameters}, {METADATA}")
    );
}

#[test]
fn the_metadata_needs_no_token() {
    let expected = json!({
        "resource": URL,
        "authorization_servers": ["https://auth.example"],
        "scopes_supported": ["read"],
        "bearer_methods_supported": ["header"],
    });
    for path in [WELL_KNOWN, &format!("{WELL_KNOWN}/mcp")] {
        assert_eq!(world().send(bare("GET").at(path)).json(200), expected);
        assert_eq!(world().status(post("").at(path)), 405);
        assert_eq!(World::with(HttpOptions::new().url(URL)).status(bare("GET").at(path)), 404);
    }
}

#[test]
fn a_provider_needs_the_url() {
    let error = HttpService::new(&world().server, HttpOptions::new()).unwrap_err();
    assert_mentions(error, &["HttpOptions::url"]);
}

#[test]
fn no_token_is_challenged_without_an_error_and_before_the_body_is_read() {
    let world = world();
    let session = world.open(by("ada", post(initialize(LEGACY))));
    for request in [
        post("{").unfinished(),
        post_modern(run("who")).set("authorization", "Basic YWRh"),
        post_modern(run("who")).at("/mcp?access_token=ada"),
        session.post(ping(1)),
        session.get(),
        session.delete(),
    ] {
        assert_challenge(world.send(request), 401, r#"scope="read""#);
    }
}

#[test]
fn each_refusal_has_its_status_and_challenge() {
    let world = world();
    let send = |token| world.send(by(token, post_modern(run("who"))));
    assert_challenge(send("unknown"), 401, r#"error="invalid_token", scope="read""#);
    assert_challenge(send("weak"), 403, r#"error="insufficient_scope", scope="read""#);
    let twice = by("ada", post_modern(run("who"))).also("authorization", "Bearer bob");
    for answer in [send(""), send("two words"), send("é"), world.send(twice)] {
        assert_challenge(answer, 400, r#"error="invalid_request""#);
    }
    for (token, status) in [("banned", 403), ("down", 503), ("panic", 503)] {
        let mut answer = send(token);
        assert_eq!((answer.status(), answer.header("www-authenticate")), (status, None));
    }
}

#[test]
fn a_provider_that_hangs_is_503() {
    let world = world();
    let mut answer = world.send(by("slow", post_modern(run("who"))));
    world.wait(30);
    assert_eq!(answer.status(), 503);
    assert_mentions(only(world.log()), &["too long"]);
}

#[test]
fn the_handler_knows_its_caller() {
    let request = post_modern(run("who")).set("authorization", "bEARER  ada");
    assert_eq!(text(&world().send(request).json(200)), "ada");
}

#[test]
fn a_missing_scope_is_challenged_with_all_that_are_needed_in_both_eras() {
    let world = world();
    let session = world.open(by("ada+read+write", post(initialize(LEGACY))));
    for send in [&post_modern as &dyn Fn(Value) -> Request, &|it| session.post(it)] {
        let refused = world.send(by("ada+read", send(run("write"))));
        assert_challenge(refused, 403, r#"error="insufficient_scope", scope="read write""#);
        let refused = world.send(by("ada", send(run("picky"))));
        assert_challenge(refused, 403, r#"error="insufficient_scope", scope="admin""#);
        assert_eq!(text(&world.send(by("ada+read+write", send(run("write")))).json(200)), "ada");
    }
}

#[test]
fn a_filtered_tool_does_not_exist_for_other_callers() {
    let world = world();
    let send = |token, request| world.send(by(token, post_modern(request))).text().to_owned();
    let list = || request(1, "tools/list", json!({}));
    assert_mentions(send("ada", list()), &[r#""name":"private""#, r#""name":"write""#]);
    assert!(!send("bob", list()).contains(r#""name":"private""#));
    assert_eq!(
        send("bob", run("private")),
        send("bob", run("unknown")).replace("unknown", "private")
    );
}

#[test]
fn a_session_does_not_exist_for_another_principal() {
    let world = world();
    let session = world.open(by("ada", post(initialize(LEGACY))));
    let id = world.send(by("ada", session.post(sleep(5)))).last_id();
    for request in [session.post(cancel(1)), session.get(), session.resume(&id), session.delete()] {
        assert_eq!(world.status(by("bob", request)), 404);
    }
    world.wait(5);
    let mut resumed = world.send(by("ada+renewed", session.resume(&id)));
    assert_eq!(outline(&resumed.messages()), json!(["done"]));
}

#[test]
fn a_token_reaches_no_answer_diagnostic_or_debug_output() {
    let world = world();
    let mut seen = format!("{:?} {:?}", world.service, world.server);
    for kind in ["ada", "unknown", "down", "panic"] {
        // The scopes of an identity are not secret, so the good token is told by its whole text.
        let request = by(&format!("{kind}+s3cret"), post_modern(run("debug")));
        seen += world.send(request).text();
    }
    let log = world.log();
    assert_eq!(log.len(), 2, "{log:?}");
    seen += &log.concat();
    assert_mentions(&seen, &["principal", "BearerToken(..)", "(the token) failed"]);
    assert!(!seen.contains("+s3cret"), "{seen}");
}

#[test]
fn a_principals_own_idle_sessions_make_room_first() {
    let world = World::build(HttpOptions::new().url(URL).sessions(2), |it| it.auth(Tokens));
    let sessions = ["bob", "ada", "ada", "ada"].map(|token| {
        world.wait(1);
        (token, world.open(by(token, post(initialize(LEGACY)))))
    });
    let statuses = sessions.map(|(token, it)| world.status(by(token, it.post(ping(1)))));
    assert_eq!(statuses, [200, 404, 404, 200]);
}

#[test]
fn the_author_decides_who_hears_of_a_resource() {
    let world = World::build(HttpOptions::new().url(URL), |server| {
        server.auth(Tokens).changing(List::Resources).subscribable(|caller, uri| {
            uri.strip_prefix("inbox:") == caller.map(Identity::principal)
        })
    });
    let listen = support::listen(1, json!({"resourceSubscriptions": ["inbox:ada"]}));
    let mut streams = ["ada", "bob"].map(|it| world.send(by(it, post_modern(listen.clone()))));
    assert_eq!(streams[0].messages(), streams[1].messages());
    world.server.catalog().publish(Change::Resource("inbox:ada".into())).unwrap();
    assert_eq!(streams.map(|mut it| it.messages().len()), [2, 1]);
}

#[test]
fn head_gives_the_headers_of_the_metadata() {
    let world = world();
    let length = world.send(bare("GET").at(WELL_KNOWN)).text().len().to_string();
    let mut head = world.send(bare("HEAD").at(WELL_KNOWN));
    assert_eq!((head.status(), head.text()), (200, ""));
    assert_eq!(head.header("content-length"), Some(&*length));
}
