//! What a handler can read of its HTTP request.

use std::net::SocketAddr;

use crate::*;

#[derive(Clone)]
struct Region(&'static str);

fn tenant(cx: &Context) -> String {
    cx.http().and_then(|request| request.header("X-Tenant")).unwrap_or("none").to_owned()
}

fn world(options: HttpOptions) -> World {
    let header = Tool::new(async |input: Value, cx: Context| {
        let name = input["name"].as_str().unwrap();
        cx.http().unwrap().header(name).unwrap_or("none").to_owned()
    });
    let place = Tool::new(|cx: Context| {
        let request = cx.http().unwrap();
        let region = request.extensions().get::<Region>().map(|it| it.0);
        format!("{region:?} {:?} {}", request.peer(), request.uri())
    });
    let debug = Tool::new(|cx: Context| format!("{cx:?} {:?}", cx.http()));
    World::build(options, |server| {
        server.tool("header", header).tool("place", place).tool("debug", debug)
    })
}

/// The responses to `message` as a modern request and in a session, each changed by `edit`.
fn in_both_eras(world: &World, message: Value, edit: impl Fn(Request) -> Request) -> [Value; 2] {
    [post_modern(message.clone()), world.session().post(message)]
        .map(|request| world.send(edit(request)).response())
}

fn header(name: &str) -> Value {
    call(1, "header", json!({"name": name}))
}

#[test]
fn each_call_of_a_session_sees_its_own_request() {
    let world = world(HttpOptions::new());
    let session = world.open(post(initialize(LEGACY)).set("x-tenant", "first"));
    let seen = |request| text(&world.send(request).response()).to_owned();
    assert_eq!(seen(session.post(header("x-tenant")).set("x-tenant", "Zürich")), "Zürich");
    assert_eq!(seen(session.post(header("x-tenant"))), "none");
}

#[test]
fn each_call_of_a_batch_sees_the_request() {
    let world = world(HttpOptions::new());
    let second = call(2, "header", json!({"name": "x-tenant"}));
    let batch = world.session_of(BATCHING).post(json!([header("x-tenant"), second]));
    let responses = world.send(batch.set("x-tenant", "acme")).response();
    assert_eq!([text(&responses[0]), text(&responses[1])], ["acme"; 2]);
}

#[test]
fn a_header_that_was_sent_twice_is_neither_of_them() {
    let twice = |it: Request| it.also("x-tenant", "mine").also("x-tenant", "theirs");
    for response in in_both_eras(&world(HttpOptions::new()), header("x-tenant"), twice) {
        assert_eq!(text(&response), "none");
    }
}

#[test]
fn a_layers_extensions_and_the_peer_are_there() {
    let mut world = world(HttpOptions::new());
    let peer: SocketAddr = "192.0.2.7:4000".parse().unwrap();
    world.service = world.service.for_peer(peer);
    let layer = |mut request: Request| {
        request.0.extensions_mut().insert(Region("north"));
        request.at("/mcp?v=2")
    };
    for response in in_both_eras(&world, call(1, "place", json!({})), layer) {
        assert_eq!(text(&response), r#"Some("north") Some(192.0.2.7:4000) /mcp?v=2"#);
    }
}

#[test]
fn credentials_are_withheld_unless_the_author_asks() {
    for name in ["authorization", "cookie", "proxy-authorization"] {
        let send = |it: Request| it.set(name, "secret");
        for response in in_both_eras(&world(HttpOptions::new()), header(name), send) {
            assert_eq!(text(&response), "none", "{name}");
        }
        let revealing = world(HttpOptions::new().reveal_credentials());
        for response in in_both_eras(&revealing, header(name), send) {
            assert_eq!(text(&response), "secret", "{name}");
        }
    }
}

#[test]
fn debug_output_has_no_header_and_no_query() {
    let world = world(HttpOptions::new().reveal_credentials());
    let send = |it: Request| it.set("cookie", "secret").at("/mcp?key=secret");
    for response in in_both_eras(&world, call(1, "debug", json!({})), send) {
        assert_mentions(text(&response), &["RequestHead", "/mcp"]);
        assert!(!text(&response).contains("secret"), "{response}");
    }
}

#[cfg(feature = "resources")]
#[test]
fn every_kind_of_handler_can_read_it() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Page {
        page: String,
    }

    let template = ResourceTemplate::new(|it: Page, cx: Context| tenant(&cx) + &it.page)
        .complete("page", |cx: Context| vec![tenant(&cx)]);
    let world = World::build(HttpOptions::new(), |server| {
        server
            .prompt("p", Prompt::new(|cx: Context| tenant(&cx)))
            .resource("x://r", Resource::new(|cx: Context| tenant(&cx)))
            .resource_template("x://t/{page}", template)
            .method("shop/tenant", |cx: Context| Json(json!({"tenant": tenant(&cx)})))
    });
    let reference = json!({"type": "ref/resource", "uri": "x://t/{page}"});
    let completion = json!({"ref": reference, "argument": {"name": "page", "value": ""}});
    for (method, params) in [
        ("prompts/get", json!({"name": "p"})),
        ("resources/read", json!({"uri": "x://r"})),
        ("resources/read", json!({"uri": "x://t/1"})),
        ("completion/complete", completion),
        ("shop/tenant", json!({})),
    ] {
        let send = |it: Request| {
            let it = it.set("x-tenant", "acme");
            params["uri"].as_str().into_iter().fold(it, |it, uri| it.set("mcp-name", uri))
        };
        for response in in_both_eras(&world, request(1, method, params.clone()), send) {
            assert_mentions(&response["result"], &["acme"]);
        }
    }
}

#[test]
fn a_notifications_handler_can_read_it() {
    let (seen, tenants) = std::sync::mpsc::channel();
    let world = World::build(HttpOptions::new(), |server| {
        server.notification("shop/note", move |cx: Context| seen.send(tenant(&cx)).unwrap())
    });
    let note = world.session().post(notification("shop/note"));
    world.send(note.set("x-tenant", "acme")).assert_accepted();
    world.clock.settle();
    assert_eq!(tenants.try_recv().unwrap(), "acme");
}

#[cfg(feature = "resources")]
#[test]
fn what_was_made_from_a_header_is_never_public() {
    let hint = CacheHint::public(seconds(60));
    let world = World::build(HttpOptions::new(), |server| {
        server
            .resource("x://own", Resource::new(|cx: Context| tenant(&cx)).cache(hint))
            .resource("x://all", Resource::new(|| "same").cache(hint))
    });
    let scope = |uri| {
        let read = post_modern(support::read(uri)).set("mcp-name", uri);
        world.send(read).response()["result"]["cacheScope"].clone()
    };
    assert_eq!([scope("x://own"), scope("x://all")], ["private", "public"]);
}
