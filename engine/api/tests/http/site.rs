//! What is checked before the body is read: host, origin, path, method and media types.

use crate::*;

const URL: &str = "https://notes.example/api/mcp";

fn hello() -> Request {
    post_modern(echo("hello"))
}

#[test]
fn only_loopback_hosts_are_served_by_default() {
    let world = World::new();
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:8000", "127.9.9.9", "[::1]:8000"] {
        assert_eq!(world.status(hello().set("host", host)), 200, "{host}");
    }
    for host in ["other.example", "localhost.other.example", "127.0.0.1.example", "0.0.0.0"] {
        world.send(hello().set("host", host)).assert_refused(403, &[host, "allow_host"]);
    }
    assert_eq!(world.status(hello().at("http://other.example/mcp")), 403);
}

#[test]
fn a_missing_or_unclear_host_is_a_bad_request() {
    let world = World::new();
    assert_eq!(world.status(hello().without("host")), 400);
    assert_eq!(world.status(hello().set("host", "other.example@localhost")), 400);
    assert_eq!(world.status(hello().also("host", "other.example")), 400);
}

#[test]
fn allowed_hosts_match_by_name_and_by_port_if_given() {
    let world = World::with(HttpOptions::new().allow_host("a.example").allow_host("b.example:81"));
    for (host, status) in
        [("A.example:5", 200), ("b.example:81", 200), ("b.example", 403), ("x.a.example", 403)]
    {
        assert_eq!(world.status(hello().set("host", host)), status, "{host}");
    }
    let open = World::with(HttpOptions::new().allow_host("*"));
    assert_eq!(open.status(hello().set("host", "any.example")), 200);
}

#[test]
fn a_foreign_origin_is_forbidden_and_runs_nothing() {
    let world = World::new();
    for origin in ["https://other.example", "null", "http://localhost.other.example", ""] {
        let mut answer = world.send(post_modern(sleep(0)).set("origin", origin));
        assert!(answer.json(403).get("id").is_none());
        assert_eq!(answer.header("access-control-allow-origin"), None);
    }
    let log = world.log();
    assert!(log.len() == 4 && log.iter().all(|it| it.contains("allow_origin")), "{log:?}");
    assert_eq!(world.status(hello().set("origin", "http://localhost:6274")), 200);
}

#[test]
fn the_url_gives_the_host_the_origin_and_the_path() {
    let world = World::with(HttpOptions::new().url(URL));
    let public = || hello().at("/api/mcp").set("host", "notes.example");
    assert_eq!(world.status(public().set("origin", "https://notes.example")), 200);
    assert_eq!(world.status(public().set("origin", "http://notes.example")), 403);
    assert_eq!(world.status(public().set("origin", "http://localhost")), 403);
    assert_eq!(world.status(public().at("/mcp")), 404);
}

#[test]
fn an_allowed_origin_passes_preflight_and_may_read_even_errors() {
    let world = World::with(HttpOptions::new().allow_origin("https://App.example:443/"));
    let origin = "https://app.example";
    let asked = "content-type, mcp-param-region";
    let preflight = bare("OPTIONS").set("origin", origin);
    let mut answer = world.send(preflight.set("access-control-request-headers", asked));
    assert_eq!(answer.status(), 204);
    assert_eq!(answer.header("access-control-allow-headers"), Some(asked));
    assert_eq!(answer.header("access-control-allow-methods"), Some("GET, POST, DELETE"));
    for request in [hello(), post("{")] {
        let mut answer = world.send(request.set("origin", origin));
        assert_eq!(answer.header("access-control-allow-origin"), Some(origin));
        assert_eq!(answer.header("vary"), Some("origin"));
        assert_mentions(answer.header("access-control-expose-headers").unwrap(), &["session-id"]);
    }
    assert_eq!(world.status(bare("OPTIONS").set("origin", "https://other.example")), 403);
}

#[test]
fn allowing_any_origin_does_not_allow_any_host() {
    let world = World::with(HttpOptions::new().allow_origin("*"));
    let foreign = || hello().set("origin", "https://other.example");
    assert_eq!(world.status(foreign()), 200);
    assert_eq!(world.status(foreign().set("host", "other.example")), 403);
}

#[test]
fn a_trailing_slash_or_a_query_is_served_with_no_redirect() {
    let world = World::new();
    for (path, status) in [("/mcp/", 200), ("/mcp?a=1", 200), ("/", 404), ("/mcp/x", 404)] {
        assert_eq!(world.status(hello().at(path)), status, "{path}");
    }
    let behind_a_proxy = World::with(HttpOptions::new().url(URL).path("/"));
    assert_eq!(behind_a_proxy.status(hello().at("/")), 200);
    assert_eq!(behind_a_proxy.status(hello().at("/api/mcp")), 404);
}

#[test]
fn other_methods_are_not_allowed() {
    let world = World::new();
    for method in ["GET", "DELETE", "PUT", "HEAD"] {
        let mut answer = world.send(bare(method).set("mcp-protocol-version", MODERN.as_str()));
        assert_eq!((answer.status(), answer.header("allow")), (405, Some("POST")), "{method}");
    }
}

#[test]
fn accept_is_read_as_media_ranges() {
    let world = World::new();
    for (accept, status) in [
        ("*/*", 200),
        ("application/*, text/*", 200),
        ("Text/Event-Stream;q=0.5,application/JSON; q=0.9", 200),
        ("*/*;q=0, application/json, text/event-stream", 200),
        ("text/html, *; q=.2, */*; q=.2", 200),
        ("application/json", 406),
        ("*/*, text/event-stream;q=0", 406),
        ("application/jsonp, text/event-stream", 406),
    ] {
        assert_eq!(world.status(hello().set("accept", accept)), status, "{accept}");
    }
    assert_eq!(world.status(hello().without("accept")), 200);
    let split = hello().set("accept", "application/json").also("accept", "text/event-stream");
    assert_eq!(world.status(split), 200);
    assert_eq!(world.status(world.session().get().set("accept", "application/json")), 406);
}

#[test]
fn the_body_must_be_plain_json() {
    let world = World::new();
    for (kind, status) in [
        ("application/JSON; charset=utf-8", 200),
        ("application/json;charset=\"UTF-8\"", 200),
        ("text/plain", 415),
        ("text/plain; application/json", 415),
    ] {
        assert_eq!(world.status(hello().set("content-type", kind)), status, "{kind}");
    }
    assert_eq!(world.status(hello().without("content-type")), 415);
    assert_eq!(world.status(hello().set("content-encoding", "gzip")), 415);
    assert_eq!(world.status(hello().set("content-encoding", "Identity")), 200);
    let twice = hello().set("content-encoding", "identity").also("content-encoding", "gzip");
    assert_eq!(world.status(twice), 415);
}

#[test]
fn options_that_cannot_work_are_refused_at_once() {
    let (world, new) = (World::new(), HttpOptions::new);
    for options in [
        new().url("notes.example"),
        new().url("https://notes.example/#top"),
        new().path("mcp"),
        new().allow_host("https://notes.example"),
        new().allow_origin("app.example"),
    ] {
        let outcome = HttpService::new(&world.server, options);
        assert!(matches!(outcome, Err(ServeError::InvalidOptions(_))), "{outcome:?}");
    }
}
