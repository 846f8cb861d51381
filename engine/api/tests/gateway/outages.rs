//! Upstreams that are down, and that come back.

use std::time::Duration;

use mcp_engine::{Context, Tool};

use crate::world::*;

#[test]
fn an_upstream_that_is_down_fails_its_own_calls_and_comes_back_by_itself() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let program = Program::new(&world, world.shop(theirs), None);
        let sound = world.reach(&world.build(world.shop(theirs)));
        let gateway =
            world.build(world.builder().forward("shaky", program.client()).forward("sound", sound));
        let host = world.connect(host(ours), &gateway);
        for _ in 0..2 {
            world.wait(60);
            let failure = world.call(&host, "shaky_echo");
            assert_eq!(
                failure.text(),
                "The upstream server `shaky` is down, and is being tried again. The call was not sent"
            );
            assert!(failure.failed());
            assert_eq!(world.call(&host, "sound_echo").text(), "tea");

            *program.delay.lock().unwrap() = Some(Duration::ZERO);
            world.wait(10);
            assert_eq!(world.call(&host, "shaky_echo").text(), "tea");
            *program.delay.lock().unwrap() = None;
            program.kill();
            assert_eq!(world.tool_names(&host).len(), 4);
        }
    }
}

#[test]
fn a_call_that_its_upstream_dies_in_is_not_repeated_and_its_log_is_not_shown() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let effects = world.effects.clone();
        let crash = Tool::new(async move |cx: Context| {
            effects.push("run");
            cx.server().close();
            std::future::pending::<()>().await;
        });
        let program = Program::new(&world, world.shop(theirs).tool("crash", crash), Some(0));
        let host = world.connect(host(ours), &world.gateway(program.client()));
        let told = world
            .run(host.call_tool("crash", ()))
            .map_or_else(|error| error.to_string(), |it| it.text());
        assert!(!told.contains("hunter2"), "{told}");
        world.wait(3);
        assert_eq!(world.call(&host, "echo").text(), "tea");
        assert_eq!(world.effects.take(), ["run"]);
    }
}

#[test]
fn a_held_call_whose_upstream_has_restarted_is_not_run_again() {
    let world = World::default();
    let program = Program::new(&world, world.shop(LEGACY), Some(0));
    let gateway = world.gateway(program.client());
    let mut round = world.be_asked(&world.connect(host(MODERN), &gateway), "tea");
    program.kill();
    world.wait(5);
    round.answer(&only_question(&round).0, yes()).unwrap();
    let outcome = world.run(round.send());
    assert!(!matches!(outcome, Ok(mcp_engine::client::Step::Questions(_))), "{outcome:?}");
    assert_eq!((world.effects.take().len(), gateway.held_calls()), (0, 0));
}
