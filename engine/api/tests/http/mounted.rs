//! The service behind a framework's router.

use mcp_engine::{
    runtime::{Cancellation, Deferred},
    version::Revision,
};
use tower_service::Service;

use crate::*;

fn routed(world: &World, request: Request) -> Exchange {
    let response = world.service.clone().call(request.0);
    Exchange::new(&world.clock, Deferred::new(async { response.await.unwrap() }))
}

#[test]
fn it_answers_at_whichever_path_the_router_passes_on() {
    let world = World::new();
    for path in ["/", "/mcp", "/api/v1/tools/"] {
        assert_eq!(text(&routed(&world, post_modern(echo("hi")).at(path)).response()), "hi");
    }
    assert_eq!(routed(&world, bare("GET").at("/.well-known/openid-configuration")).status(), 404);
}

#[test]
fn a_path_that_the_author_has_named_is_the_only_one() {
    let world = World::with(HttpOptions::new().path("/tools"));
    assert_eq!(routed(&world, post_modern(echo("hi")).at("/tools")).status(), 200);
    assert_eq!(routed(&world, post_modern(echo("hi")).at("/")).status(), 200);
    assert_eq!(routed(&world, post_modern(echo("hi")).at("/other")).status(), 404);
}

#[cfg(feature = "system")]
#[test]
fn async_handlers_with_no_runtime_chosen_are_refused_at_the_start() {
    let service = |tool| {
        let server = Server::builder("shop", "1").tool("t", tool).build().unwrap();
        HttpService::new(&server, HttpOptions::new())
    };
    assert_mentions(
        service(Tool::new(async || "")).unwrap_err(),
        &["http_service", "with_runtime"],
    );
    assert!(service(Tool::new(|| "").inline()).is_err());
    assert!(service(Tool::new(|| "")).is_ok());

    let server = Server::builder("shop", "1").changing(List::Tools).build().unwrap();
    let _service = HttpService::new(&server, HttpOptions::new()).unwrap();
    server.catalog().add_tool("plain", Tool::new(|| "")).unwrap();
    let late = server.catalog().add_tool("async", Tool::new(async || ""));
    assert_mentions(late.unwrap_err(), &["with_runtime"]);
}

#[test]
fn a_frameworks_signal_ends_every_stream_and_lets_calls_finish() {
    let (world, signal) = (World::new(), Cancellation::new());
    let given = signal.clone();
    let stopping = world.service.shutdown_on(async move { given.cancelled().await });
    let mut streams = [
        routed(&world, world.session().get()),
        routed(&world, world.session_of(Revision::V2025_06_18).get()),
        routed(&world, post_modern(listen())),
    ];
    world.wait(40);
    let mut running = routed(&world, post_modern(sleep(2)));
    assert!(!streams.iter_mut().any(Exchange::has_ended));

    signal.cancel();
    assert_eq!(world.clock.run(seconds(0), stopping), Some(()));
    world.read_for(3, &mut running);
    assert_eq!(text(&running.response()), "done");
    assert!(streams.iter_mut().all(Exchange::has_ended));
    assert_eq!(world.log(), ["finished"]);
}

#[test]
fn with_no_signal_a_sessions_stream_is_brief_and_loses_nothing() {
    let world = World::new();
    let session = world.session();
    let mut stream = routed(&world, session.get());
    world.read_for(16, &mut stream);
    assert!(stream.has_ended());

    world.change_tools();
    let mut resumed = routed(&world, session.resume(&stream.last_id()));
    assert_eq!(outline(&resumed.messages()), json!([TOOLS_CHANGED]));
    assert_mentions(only(world.log()), &["shutdown_on"]);
}
