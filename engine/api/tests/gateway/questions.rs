//! Questions: whom they reach, how often a tool runs, and what is held meanwhile.

use std::time::Duration;

use mcp_engine::{
    Client, Context, HandlerError, Server, Tool,
    client::Step,
    server::{HandleOptions, Identity, Upstream},
    wire::{
        CreateMessageParams, CreateMessageResult, ElicitAction, ElicitParams, ElicitResult,
        ListRootsParams, Request, Role, Root, RpcError, content, meta,
    },
};
use serde_json::{Value, json};

use crate::world::*;

#[test]
fn a_confirmed_tool_has_its_effect_once() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let gateway = world.gateway(world.reach(&world.build(world.shop(theirs))));
        let round = world.be_asked(&world.connect(host(ours), &gateway), "tea");
        assert_eq!(gateway.held_calls(), usize::from((ours, theirs) == (MODERN, LEGACY)));
        assert_eq!(world.agree(round), "Bought tea");
        assert_eq!((world.effects.take(), gateway.held_calls()), (vec!["tea".into()], 0));
    }
}

#[test]
fn a_legacy_tool_runs_once_through_questions_of_every_kind() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let effects = world.effects.clone();
        let tour = Tool::new(async move |cx: Context| {
            effects.push("run");
            let prompt =
                CreateMessageParams::new([content::message(Role::USER, content::text("Hi"))], 9);
            let (sample, roots) = (cx.sample("model", prompt), cx.roots("roots"));
            let (sample, roots) = (sample.await?.text(), roots.await?);
            let visit = cx.elicit_url("pay", "Pay", "https://shop.example/pay").await?;
            let sure = cx.elicit::<Consent>("sure", "Sure?").await?.accepted().is_some();
            Ok::<_, HandlerError>(format!("{sample} {} {visit:?} {sure}", roots[0].uri))
        });
        let obliging = host(ours)
            .on_elicit(async |_: ElicitParams| Ok(yes()))
            .on_elicit_url(async |_: ElicitParams| Ok(ElicitResult::new(ElicitAction::ACCEPT)))
            .on_sample(async |_: CreateMessageParams| {
                Ok(CreateMessageResult::new(Role::ASSISTANT, content::text("Ho"), "m"))
            })
            .on_roots(async |_: ListRootsParams| Ok(vec![Root::new("file:///home")]));
        let gateway =
            world.gateway(world.reach(&world.build(world.shop(theirs).tool("tour", tour))));
        assert_eq!(
            world.call(&world.connect(obliging, &gateway), "tour").text(),
            "Ho file:///home Accepted(()) true"
        );
        // A modern tool starts anew in each round, as it does with no gateway.
        assert_eq!(world.effects.take().len(), if theirs == LEGACY { 1 } else { 4 });
    }
}

#[test]
fn two_users_at_once_are_each_asked_only_their_own_question() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let shop = world.build(world.shop(theirs));
        let (builder, server) = (world.upstream_client(), shop.clone());
        let separate = Upstream::new(world.reach(&shop))
            .separate_callers(move || builder.clone().connect(server.clone()));
        for upstream in [world.reach_over_http(&world.site(&shop)).into(), separate] {
            let gateway = world.gateway(upstream);
            let [ada, bo] =
                ["ada", "bo"].map(|user| world.connect_as(Identity::new(user), ours, &gateway));
            let (tea, jam) = (world.be_asked(&ada, "tea"), world.be_asked(&bo, "jam"));
            assert_eq!([world.agree(jam), world.agree(tea)], ["Bought jam", "Bought tea"]);
            assert_eq!(world.effects.take(), ["jam", "tea"]);
        }
    }
}

#[test]
fn on_one_stream_a_question_that_either_user_may_have_caused_is_refused() {
    for ours in [LEGACY, MODERN] {
        let world = World::default();
        let gateway = world.gateway(world.reach(&world.build(world.shop(LEGACY))));
        let [ada, bo] = [(); 2].map(|()| world.connect(host(ours), &gateway));
        let tea = world.be_asked(&ada, "tea");
        let Step::Done(refused) = world.start_buying(&bo, "jam") else { panic!("it has guessed") };
        assert!(
            refused.failed() && refused.text().contains("cannot tell which call"),
            "{refused:?}"
        );
        assert_eq!(world.agree(tea), "Bought tea");
        assert_eq!(world.effects.take(), ["tea"]);
    }
}

#[test]
fn one_legacy_host_is_asked_although_it_has_other_calls_and_has_cancelled_one() {
    let world = World::default();
    let wait = Tool::new(async |cx: Context| cx.sleep(Duration::from_secs(30)).await);
    let gateway = world.gateway(world.reach(&world.build(world.shop(LEGACY).tool("wait", wait))));
    let host = world.connect(host(LEGACY).on_elicit(async |_: ElicitParams| Ok(yes())), &gateway);
    world.run(host.call_tool("wait", ()).timeout(Duration::from_secs(1))).unwrap_err();
    let calls =
        ["wait", "buy"].map(|tool| host.call_tool(tool, json!({"item": "tea"})).into_future());
    assert_eq!(
        world.run(futures_util::future::try_join_all(calls)).unwrap()[1].text(),
        "Bought tea"
    );
}

#[test]
fn a_caller_that_cannot_be_asked_is_told_and_nothing_is_held() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let gateway = world.gateway(world.reach(&world.build(world.shop(theirs))));
        let host = world.connect(Client::builder("mute", "1").revisions([ours]), &gateway);
        let told = match world.run(host.call_tool("buy", json!({"item": "tea"}))) {
            Ok(result) => result.text(),
            Err(error) => error.to_string(),
        };
        assert!(told.contains("must declare the capabilities"), "{told}");
        assert_eq!((world.effects.take().len(), gateway.held_calls()), (0, 0));
    }
}

/// One round of a modern `buy`, with these further parameters.
fn round(world: &World, gateway: &Server, mut params: Value) -> Result<Value, RpcError> {
    params["name"] = "buy".into();
    params["arguments"] = json!({"item": "tea"});
    params["_meta"] = json!({meta::PROTOCOL_VERSION: MODERN.as_str(), meta::CLIENT_CAPABILITIES: {"elicitation": {}}});
    let request = Request::new(1, "tools/call").params(params).unwrap();
    world.run(gateway.handle(request, HandleOptions::new())).unwrap().unwrap().outcome
}

fn agreeing(asked: &Value) -> Value {
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    json!({"requestState": asked["requestState"], "inputResponses": {key: yes()}})
}

#[test]
fn a_held_call_asks_again_for_a_missing_answer_and_takes_the_real_one_once() {
    let world = World::default();
    let gateway = world.gateway(world.reach(&world.build(world.shop(LEGACY))));
    let first = round(&world, &gateway, json!({})).unwrap();
    let second = round(&world, &gateway, json!({"requestState": first["requestState"]})).unwrap();
    assert_eq!(second["inputRequests"], first["inputRequests"]);

    assert_eq!(
        round(&world, &gateway, agreeing(&second)).unwrap()["content"][0]["text"],
        "Bought tea"
    );
    for replayed in [&first, &second] {
        assert!(
            round(&world, &gateway, agreeing(replayed))
                .unwrap_err()
                .message
                .contains("not run again")
        );
    }
    assert_eq!(world.effects.take(), ["tea"]);
}

#[test]
fn held_calls_are_bounded_in_number_and_time() {
    let world = World::default();
    let client = world.reach_over_http(&world.site(&world.build(world.shop(LEGACY))));
    let gateway =
        world.gateway(Upstream::new(client).held_calls(8).hold_time(Duration::from_secs(60)));
    let outcomes = Vec::from_iter((0..12).map(|_| round(&world, &gateway, json!({})).unwrap()));
    assert!((4..=8).contains(&gateway.held_calls()));
    assert!(
        outcomes[11]["content"][0]["text"].as_str().unwrap().contains("`held_calls`"),
        "{}",
        outcomes[11]
    );
    let other = world.connect_as(Identity::new("bo"), MODERN, &gateway);
    assert_eq!(world.agree(world.be_asked(&other, "jam")), "Bought jam");

    world.wait(61);
    assert_eq!(gateway.held_calls(), 0);
    assert!(
        round(&world, &gateway, agreeing(&outcomes[0]))
            .unwrap_err()
            .message
            .contains("waited too long")
    );
    assert_eq!(world.effects.take(), ["jam"]);
}

#[test]
fn all_that_was_kept_for_callers_who_vanish_is_let_go() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let shop = world.build(world.shop(theirs));
        let (builder, server) = (world.upstream_client(), shop.clone());
        let gateway = world.gateway(
            Upstream::new(world.reach(&shop))
                .separate_callers(move || builder.clone().connect(server.clone())),
        );
        world.wait(1);
        let at_rest = world.clock.tasks();
        for user in 0..20 {
            let host = world.connect_as(Identity::new(user.to_string()), ours, &gateway);
            drop(world.be_asked(&host, "tea"));
        }
        world.wait(3600);
        assert_eq!((gateway.held_calls(), gateway.output_bytes()), (0, 0));
        // The task store's sweeper starts with the first connection.
        assert!(world.clock.tasks() <= at_rest + 1, "{} from {at_rest}", world.clock.tasks());
        assert_eq!(world.effects.take(), [""; 0]);

        drop((gateway, shop));
        world.wait(3600);
        assert_eq!(world.clock.tasks(), 0);
    }
}

#[test]
fn a_page_that_a_legacy_server_demands_by_an_error_is_a_question_to_a_modern_caller() {
    for (action, outcome) in
        [(ElicitAction::ACCEPT, "Done"), (ElicitAction::DECLINE, "did not visit")]
    {
        let world = World::default();
        let visited = world.effects.clone();
        let gated = Tool::new(move || match visited.take().len() {
            0 => {
                let page = json!({"mode": "url", "message": "Sign in", "url": "https://a.example/", "elicitationId": "7"});
                Err(RpcError::new(RpcError::URL_ELICITATION_REQUIRED, "Sign in")
                    .data(json!({"elicitations": [page]}))
                    .into())
            }
            _ => Ok("Done"),
        });
        let gateway =
            world.gateway(world.reach(&world.build(world.shop(LEGACY).tool("gated", gated))));
        let visits = world.effects.clone();
        let browsing = host(MODERN).on_elicit_url(move |page: ElicitParams| {
            visits.push(page.url.unwrap());
            Ok(ElicitResult::new(action.clone()))
        });
        let told = world.call(&world.connect(browsing, &gateway), "gated").text();
        assert!(told.contains(outcome), "{told}");
    }
}

#[test]
fn a_form_keeps_the_order_of_its_fields() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[expect(dead_code, reason = "only the order matters")]
    struct Address {
        street: String,
        city: String,
    }

    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let ask =
            Tool::new(async |cx: Context| cx.elicit::<Address>("where", "Where?").await.map(drop));
        let host = world.through(ours, &world.build(world.shop(theirs).tool("ship", ask)));
        let Ok(Step::Questions(round)) = world.run(host.call_tool("ship", ()).in_rounds()) else {
            panic!()
        };
        assert_eq!(round.questions().next().unwrap().1.field_order, ["street", "city"]);
    }
}

#[test]
fn one_modern_host_is_asked_although_it_has_left_a_question_unanswered() {
    let world = World::default();
    let gateway = world.gateway(world.reach(&world.build(world.shop(LEGACY))));
    let host = world.connect(host(MODERN), &gateway);
    drop(world.be_asked(&host, "tea"));
    assert_eq!(world.agree(world.be_asked(&host, "jam")), "Bought jam");
    world.wait(601);
    assert_eq!(world.agree(world.be_asked(&host, "oil")), "Bought oil");
}

#[test]
fn work_that_one_users_call_may_have_left_running_cannot_ask_another() {
    let world = World::default();
    let gateway = world.gateway(world.reach(&world.build(world.shop(LEGACY))));
    let [ada, bo] =
        ["ada", "bo"].map(|user| world.connect_as(Identity::new(user), MODERN, &gateway));
    world.call(&ada, "echo");
    for _ in 0..2 {
        assert!(matches!(world.start_buying(&bo, "jam"), Step::Done(refused) if refused.failed()));
        world.wait(31);
    }
    assert_eq!(world.agree(world.be_asked(&bo, "jam")), "Bought jam");
}
