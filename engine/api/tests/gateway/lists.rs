//! Listings: waiting for them, keeping them fresh, and names that clash.

use std::time::Duration;

use mcp_engine::{
    Context, Prompt, Resource, Server, Tool,
    server::{List, PromptQuery, ResourceQuery},
    wire::{self, RpcError},
};

use crate::world::*;

#[test]
fn a_first_listing_waits_for_upstreams_that_are_connecting_but_not_for_ever() {
    for ours in [LEGACY, MODERN] {
        let world = World::default();
        let program = |delay| Program::new(&world, world.shop(MODERN), delay).client();
        let builder = world.builder().tool("own", Tool::new(|| "ours"));
        let builder = builder
            .forward("slow", program(Some(2)))
            .forward("late", program(Some(40)))
            .forward("dead", program(None));
        let host = world.connect(host(ours), &world.build(builder));
        assert_eq!((world.call(&host, "own").text(), world.seconds()), ("ours".into(), 0));
        assert_eq!(world.tool_names(&host), ["own", "slow_buy", "slow_echo"]);
        assert_eq!(world.seconds(), 15);
        assert_eq!((world.tool_names(&host).len(), world.seconds()), (3, 15));
        world.wait(30);
        assert_eq!(world.tool_names(&host).len(), 5);
    }
}

#[test]
fn a_name_that_is_given_twice_is_reported_and_both_can_be_called() {
    let world = World::default();
    let named = |text: &'static str| {
        let server = Server::builder(text, "1")
            .tool("who", Tool::new(move || text))
            .tool(text, Tool::new(move || text))
            .resource("same://uri", Resource::new(move || text));
        world.reach(&world.build(server))
    };
    let builder = world
        .builder()
        .tool("first", Tool::new(|| "ours"))
        .forward("", named("first"))
        .forward("", named("second"));
    let host = world.connect(host(MODERN), &world.build(builder));
    assert_eq!(world.tool_names(&host), ["first", "who_1", "first_1", "who_2", "second"]);
    for (tool, text) in
        [("first", "ours"), ("first_1", "first"), ("who_1", "first"), ("who_2", "second")]
    {
        assert_eq!(world.call(&host, tool).text(), text);
    }
    assert_eq!(world.run(host.read_resource("same://uri")).unwrap().contents[0]["text"], "first");
    let reports = world.reports.take().join("\n");
    for report in
        ["`first` is given twice", "listed as `who_2`", "`second`: `same://uri` is given twice"]
    {
        assert!(reports.contains(report), "{reports}");
    }
}

#[test]
fn what_a_call_has_added_upstream_can_be_used_at_once() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let upstream = world.build(world.shop(theirs).changing(List::Tools));
        let host = world.through(ours, &upstream);
        assert_eq!(world.tool_names(&host).len(), 2);
        upstream.catalog().add_tool("new", Tool::new(|| "fresh")).unwrap();
        assert_eq!(world.call(&host, "new").text(), "fresh");
        upstream.catalog().remove_tool("buy").unwrap();
        assert_eq!(world.tool_names(&host), ["echo", "new"]);
    }
}

#[test]
fn local_sources_and_pages_go_on_working_beside_an_upstream() {
    let world = World::default();
    let upstream =
        world.shop(LEGACY).prompt("a", Prompt::new(|| "a")).prompt("b", Prompt::new(|| "b"));
    let builder = world
        .builder()
        .limits(mcp_engine::Limits::default().page_size(1))
        .prompt_source(|| vec![wire::Prompt::new("sourced")], |query: PromptQuery| query.name)
        .resource_source(
            || vec![wire::Resource::new("own://x", "x")],
            |query: ResourceQuery| query.uri,
        )
        .forward("up", world.reach(&world.build(upstream)));
    let host = world.connect(host(MODERN), &world.build(builder));
    let prompts = world.run(host.list_prompts()).unwrap();
    assert_eq!(Vec::from_iter(prompts.iter().map(|it| &it.name)), ["up_a", "up_b", "sourced"]);
    assert_eq!(
        world.run(host.get_prompt("sourced", ())).unwrap().messages[0]["content"]["text"],
        "sourced"
    );
    assert_eq!(world.run(host.list_resources()).unwrap().len(), 1);
    assert_eq!(world.run(host.read_resource("own://x")).unwrap().contents[0]["text"], "own://x");
    assert_eq!(world.tool_names(&host), ["up_buy", "up_echo"]);
}

#[test]
fn a_resource_that_no_list_has_is_read_from_the_upstream_that_has_it() {
    let world = World::default();
    let knowing = |uri: &'static str| {
        let read = move |query: ResourceQuery| (query.uri == uri).then_some(uri);
        world.reach(
            &world.build(world.shop(LEGACY).resource_source(Vec::<wire::Resource>::new, read)),
        )
    };
    let gateway = world
        .build(world.builder().forward("a", knowing("link://a")).forward("b", knowing("link://b")));
    let host = world.connect(host(MODERN), &gateway);
    assert_eq!(world.run(host.read_resource("link://b")).unwrap().contents[0]["text"], "link://b");
    assert!(
        world.run(host.read_resource("link://c")).unwrap_err().to_string().contains("not found")
    );
}

#[test]
fn a_list_that_is_slow_or_fails_holds_up_no_other() {
    let world = World::default();
    let slow = async |cx: Context| {
        cx.sleep(Duration::from_secs(40)).await.map(|()| Vec::<wire::Resource>::new())
    };
    let broken = || Err::<Vec<wire::Prompt>, _>(RpcError::internal("The database is down").into());
    let upstream = world
        .shop(LEGACY)
        .resource_source(slow, |_: ResourceQuery| "")
        .prompt_source(broken, |_: PromptQuery| "");
    let client = world.reach(&world.build(upstream));
    world.clock.settle();
    let host = world
        .connect(host(MODERN), &world.build(Server::standing_in_for(client).on_diagnostic(|_| {})));
    assert_eq!(
        (world.tool_names(&host).len(), world.call(&host, "echo").text()),
        (2, "tea".into())
    );
    assert_eq!(
        world.run(host.list_prompts()).unwrap_err().rpc_error().unwrap().message,
        "The database is down"
    );
    assert_eq!(world.seconds(), 0);
}
