//! Changes, subscriptions and their ends.

use std::time::Duration;

use mcp_engine::{
    Client, Context, HandlerError, Resource, Tool,
    client::Subscription,
    server::{Change, List, ServerBuilder},
    version::Revision,
};

use crate::world::*;

fn stock() -> Change {
    Change::Resource("shop://stock".into())
}

fn changing(world: &World, revision: Revision) -> ServerBuilder {
    let touch = Tool::new(async |cx: Context| {
        Ok::<_, HandlerError>(cx.server().catalog().publish(stock())?)
    });
    let shop = world.shop(revision).changing(List::Tools).changing(List::Resources);
    shop.resource("shop://stock", Resource::new(|| "3")).tool("touch", touch)
}

/// All that it tells of within five seconds.
fn heard(world: &World, subscription: &mut Subscription) -> Vec<Change> {
    std::iter::from_fn(|| {
        world.clock.run(Duration::from_secs(5), subscription.next_change())??.ok()
    })
    .collect()
}

#[test]
fn a_change_reaches_only_those_who_have_subscribed_to_it() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let upstream = world.build(changing(&world, theirs));
        let gateway = world.gateway(world.reach(&upstream));
        let [ada, bo] = [(); 2].map(|()| world.connect(host(ours), &gateway));
        world.tool_names(&ada);
        let mut stock_changes = world.run(ada.subscribe([stock()])).unwrap();
        let mut tool_changes = world.run(bo.subscribe([Change::List(List::Tools)])).unwrap();

        world.call(&ada, "touch");
        upstream.catalog().remove_tool("buy").unwrap();
        assert_eq!(heard(&world, &mut stock_changes), [stock()]);
        assert_eq!(heard(&world, &mut tool_changes), [Change::List(List::Tools)]);
    }
}

#[test]
fn the_upstream_has_one_subscription_until_the_last_caller_leaves() {
    for ours in [LEGACY, MODERN] {
        let world = World::default();
        let site = world.site(&world.build(changing(&world, LEGACY)));
        let gateway = world.gateway(world.reach_over_http(&site));
        let count = |method: &str| {
            world.wait(1);
            site.heads.take().iter().filter(|it| it.contains(method)).count()
        };
        let subscribe = |host: &Client| world.run(host.subscribe([stock()])).unwrap();
        let [ada, bo] = [(); 2].map(|()| world.connect(host(ours), &gateway));
        let (first, _second) = (subscribe(&ada), subscribe(&bo));
        assert_eq!(count("resources/subscribe"), 1);
        drop(first);
        assert_eq!(count("resources/unsubscribe"), 0);
        bo.close();
        assert_eq!(count("resources/unsubscribe"), 1);
    }
}

#[test]
fn a_subscription_outlives_a_restart_and_is_told_of_the_gap() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let program = Program::new(&world, changing(&world, theirs), Some(0));
        let host = world.connect(host(ours), &world.gateway(program.client()));
        let mut changes = world.run(host.subscribe([stock()])).unwrap();
        world.wait(1);
        program.kill();
        assert_eq!(heard(&world, &mut changes), [stock()]);
        world.call(&host, "touch");
        assert_eq!(heard(&world, &mut changes), [stock()]);
    }
}

#[test]
fn a_listen_stream_ends_when_its_upstream_ends_for_good() {
    for theirs in [LEGACY, MODERN] {
        let world = World::default();
        let upstream = world.reach(&world.build(changing(&world, theirs)));
        let host = world.connect(host(MODERN), &world.gateway(upstream.clone()));
        let mut changes = world.run(host.subscribe([stock()])).unwrap();
        world.wait(1);
        upstream.close();
        heard(&world, &mut changes);
        assert!(world.run(changes.next_change()).is_none());
    }
}

#[test]
fn a_listen_stream_ends_if_the_upstream_refuses_its_subscription() {
    let world = World::default();
    let no_room = mcp_engine::Limits::default().subscription_bytes(0);
    let host = world.through(MODERN, &world.build(changing(&world, LEGACY).limits(no_room)));
    let mut changes = world.run(host.subscribe([stock()])).unwrap();
    heard(&world, &mut changes);
    assert!(world.run(changes.next_change()).is_none());
    assert!(world.reports.take().concat().contains("refused a subscription"));
}
