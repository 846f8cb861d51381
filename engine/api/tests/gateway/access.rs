//! The gateway's own authorization, filters and middleware stand in front.

use std::time::Duration;

use mcp_engine::{
    Context, HandlerError, Resource, ResourceTemplate,
    client::HttpTarget,
    server::{
        ApiKeys, CacheHint, Change, Identity, List, Next, ResourceQuery, ServerBuilder, Upstream,
    },
    wire::{self, CacheScope},
};

use crate::world::*;

fn office(world: &World) -> ServerBuilder {
    let public = CacheHint::public(Duration::from_secs(60));
    world
        .shop(MODERN)
        .changing(List::Resources)
        .resource("docs://payroll", Resource::new(|| "secret").cache(public))
        .resource_template("docs://{item}", ResourceTemplate::new(|Item { item }: Item| item))
        .resource_source(Vec::<wire::Resource>::new, |query: ResourceQuery| query.uri)
}

#[test]
fn scopes_guard_all_of_an_upstream_listed_or_not() {
    let world = World::default();
    let office = world.build(office(&world));
    let upstream = Upstream::new(world.reach(&office)).scopes(["staff"]);
    assert!(
        world
            .builder()
            .forward("", upstream.clone())
            .build()
            .unwrap_err()
            .to_string()
            .contains("no auth provider")
    );
    let gateway =
        world.build(world.builder().local_identity(Identity::new("guest")).forward("", upstream));

    let guest = world.connect(host(MODERN), &gateway);
    assert!(world.run(guest.call_tool("echo", ())).unwrap_err().to_string().contains("staff"));
    for uri in ["docs://payroll", "docs://other", "unlisted://x"] {
        world.run(guest.read_resource(uri)).unwrap_err();
    }
    let unlisted = Change::Resource("unlisted://x".into());
    let mut changes = world.run(guest.subscribe([unlisted.clone()])).unwrap();
    world.wait(1);
    office.catalog().publish(unlisted).unwrap();
    assert!(world.clock.run(Duration::from_secs(5), changes.next_change()).is_none());

    let staff = world.connect_as(Identity::new("ada").with_scopes(["staff"]), MODERN, &gateway);
    for uri in ["docs://payroll", "unlisted://x"] {
        assert_eq!(
            world.run(staff.read_resource(uri)).unwrap().cache_scope,
            Some(CacheScope::PRIVATE)
        );
    }
}

#[test]
fn what_a_filter_hides_cannot_be_reached_by_any_spelling() {
    let world = World::default();
    let upstream = Upstream::new(world.reach(&world.build(office(&world))))
        .only(|name| name != "docs://payroll" && name != "buy")
        .visible_to(|caller, name| name != "echo" || caller.principal() == "ada");
    let gateway =
        world.build(world.builder().local_identity(Identity::new("guest")).forward("", upstream));
    let guest = world.connect(host(LEGACY), &gateway);
    for tool in ["buy", "echo"] {
        assert!(
            world.run(guest.call_tool(tool, ())).unwrap_err().to_string().contains("Unknown tool")
        );
    }
    assert_eq!(
        (world.tool_names(&guest).len(), world.run(guest.list_resources()).unwrap().len()),
        (0, 0)
    );
    for uri in ["docs://payroll", "docs://PAYROLL", "docs://pay%72oll", "docs://x/../payroll"] {
        assert!(
            world.run(guest.read_resource(uri)).unwrap_err().to_string().contains("not found"),
            "{uri}"
        );
    }
    world.run(guest.read_resource("docs://menu")).unwrap();
    assert_eq!(
        world.tool_names(&world.connect_as(Identity::new("ada"), LEGACY, &gateway)),
        ["echo"]
    );
}

#[test]
fn middleware_can_refuse_a_forwarded_call() {
    let world = World::default();
    let guard = async |cx: Context, next: Next| match cx.request().name() {
        Some("buy") => Err(HandlerError::message("The shop is shut")),
        _ => next.run().await,
    };
    let upstream = world.reach(&world.build(world.shop(LEGACY)));
    let host = world.connect(
        host(MODERN),
        &world.build(world.builder().middleware(guard).forward("", upstream)),
    );
    assert_eq!(
        [world.call(&host, "buy").text(), world.call(&host, "echo").text()],
        ["The shop is shut", "tea"]
    );
}

#[test]
fn a_callers_token_never_goes_upstream() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let upstream = world.site(&world.build(world.shop(theirs)));
        let keys = ApiKeys::new().key("hunter2", Identity::new("ada"));
        let gateway =
            world.build(world.builder().auth(keys).forward("", world.reach_over_http(&upstream)));
        let target = HttpTarget::new(Site::URL)
            .header("authorization", "Bearer hunter2")
            .header("cookie", "k=hunter2");
        let front = world.site(&gateway);
        let host = world
            .run(host(ours).runtime(world.clock.clone()).connect(target.via(front.clone())))
            .unwrap();
        assert_eq!(world.agree(world.be_asked(&host, "tea")), "Bought tea");
        assert!(front.heads.take().concat().contains("hunter2"));
        let sent = upstream.heads.take().concat();
        assert!(sent.contains("tools/call") && !sent.contains("hunter2"), "{sent}");
    }
}
