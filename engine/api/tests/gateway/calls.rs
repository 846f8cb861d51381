//! What passes through a gateway, in each pairing of eras.

use std::time::Duration;

use mcp_engine::{
    Context, HandlerError, Json, Prompt, Resource, ResourceTemplate, Server, Tool,
    server::{CacheHint, CompletionQuery, Progress, ServerBuilder},
    version::Revision,
    wire::{self, CacheScope, CompleteArgument, CompleteParams, LoggingLevel, RpcError},
};
use serde_json::{Value, json};

use crate::world::*;

fn library(world: &World, revision: Revision) -> ServerBuilder {
    let suggest = |typed: CompletionQuery| vec![format!("{}a", typed.value)];
    let page = ResourceTemplate::new(|Item { item }: Item| (item != "lost").then_some(item));
    world
        .shop(revision)
        .prompt(
            "review",
            Prompt::new(|Item { item }: Item| format!("Review {item}")).complete("item", suggest),
        )
        .resource(
            "shop://hours",
            Resource::new(|| "9 to 5").cache(CacheHint::public(Duration::from_secs(60))),
        )
        .resource_template("shop://items/{item}", page.complete("item", suggest))
}

#[test]
fn every_kind_of_entry_is_served_under_its_prefix_beside_local_ones() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let upstream = world.reach(&world.build(library(&world, theirs)));
        let gateway = world
            .build(world.builder().tool("own", Tool::new(|| "ours")).forward("shop", upstream));
        let host = world.connect(host(ours), &gateway);

        // Before any listing, as a modern client may.
        assert_eq!(world.call(&host, "shop_echo").text(), "tea");
        assert_eq!(world.tool_names(&host), ["own", "shop_buy", "shop_echo"]);
        assert_eq!(world.call(&host, "own").text(), "ours");
        let prompt = world.run(host.get_prompt("shop_review", json!({"item": "tea"}))).unwrap();
        assert_eq!(prompt.messages[0]["content"]["text"], "Review tea");
        assert_eq!(world.run(host.list_resources()).unwrap()[0].uri, "shop://hours");
        assert_eq!(world.run(host.list_resource_templates()).unwrap().len(), 1);
        assert_eq!(
            world.run(host.read_resource("shop://items/tea")).unwrap().contents[0]["text"],
            "tea"
        );
        for reference in
            [wire::prompt_ref("shop_review"), wire::resource_ref("shop://items/{item}")]
        {
            let params = CompleteParams::new(reference, CompleteArgument::new("item", "te"));
            assert_eq!(world.run(host.complete(params)).unwrap().values, ["tea"]);
        }
        assert_eq!(world.reports.take(), [""; 0]);
    }
}

#[test]
fn what_does_not_exist_gets_the_error_of_the_callers_era() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let host = world.through(ours, &world.build(library(&world, theirs)));
        let code =
            if ours == LEGACY { RpcError::RESOURCE_NOT_FOUND } else { RpcError::INVALID_PARAMS };
        for uri in ["shop://items/lost", "other://thing"] {
            assert_eq!(
                world.run(host.read_resource(uri)).unwrap_err().rpc_error().unwrap().code,
                code,
                "{uri}"
            );
        }
        let unknown = world.run(host.call_tool("sell", ())).unwrap_err();
        assert_eq!(unknown.rpc_error(), Some(&RpcError::invalid_params("Unknown tool: sell")));
    }
}

#[test]
fn progress_logs_and_meta_belong_to_their_call() {
    async fn work(cx: Context) -> Result<String, HandlerError> {
        cx.progress(Progress::new(1).total(2).message("half"));
        cx.log(LoggingLevel::DEBUG, "fine print");
        cx.log(LoggingLevel::WARNING, "careful");
        cx.sleep(Duration::from_secs(1)).await?;
        Ok(cx.request().traceparent().unwrap_or_default().into())
    }

    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let host = world.through(
            ours,
            &world.build(world.shop(theirs).logging().tool("work", Tool::new(work))),
        );
        let (progress, logs) = (world.effects.clone(), world.effects.clone());
        let call = host
            .call_tool("work", ())
            .meta("traceparent", "00-trace")
            .on_progress(move |it| {
                progress.push(format!(
                    "{}/{} {}",
                    it.progress,
                    it.total.unwrap(),
                    it.message.unwrap()
                ))
            })
            .on_log(LoggingLevel::INFO, move |it| logs.push(format!("{} {}", it.level, it.data)));
        assert_eq!(world.run(call).unwrap().text(), "00-trace");
        assert_eq!(world.effects.take(), ["1/2 half", r#"warning "careful""#]);
    }
}

#[test]
fn a_log_that_either_of_two_callers_may_have_caused_goes_to_neither() {
    let work = async |Item { item }: Item, cx: Context| {
        cx.sleep(Duration::from_secs(1)).await?;
        cx.log(LoggingLevel::INFO, item);
        cx.sleep(Duration::from_secs(1)).await
    };
    for (ours, theirs) in PAIRINGS {
        for is_http in [false, true] {
            let world = World::default();
            let upstream = world.build(world.shop(theirs).logging().tool("work", Tool::new(work)));
            let client = if is_http {
                world.reach_over_http(&world.site(&upstream))
            } else {
                world.reach(&upstream)
            };
            let gateway = world.gateway(client);
            let calls = ["ada", "bo"].map(|user| {
                let heard = world.effects.clone();
                let call =
                    world.connect(host(ours), &gateway).call_tool("work", json!({"item": user}));
                call.on_log(LoggingLevel::INFO, move |it| heard.push(format!("{user} {}", it.data)))
                    .into_future()
            });
            world.run(futures_util::future::try_join_all(calls)).unwrap();
            let expected = if is_http { &[r#"ada "ada""#, r#"bo "bo""#][..] } else { &[] };
            assert_eq!(world.effects.take(), expected);
        }
    }
}

#[test]
fn a_cancel_reaches_the_upstream() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let effects = world.effects.clone();
        let wait = Tool::new(async move |cx: Context| {
            cx.cancellation().cancelled().await;
            effects.push("cancelled");
        });
        let host = world.through(ours, &world.build(world.shop(theirs).tool("wait", wait)));
        world.run(host.call_tool("wait", ()).timeout(Duration::from_secs(5))).unwrap_err();
        world.clock.settle();
        assert_eq!(world.effects.take(), ["cancelled"]);
    }
}

#[test]
fn a_cache_hint_passes_but_the_gateway_itself_keeps_nothing() {
    let world = World::default();
    let effects = world.effects.clone();
    let counted = Resource::new(move || {
        effects.push("read");
        "mine"
    });
    let upstream = library(&world, MODERN)
        .resource("shop://cart", counted.cache(CacheHint::private(Duration::from_secs(9))));
    let gateway = world.gateway(world.reach(&world.build(upstream)));
    for _ in 0..2 {
        let host = world.connect(host(MODERN), &gateway);
        let hint =
            |uri| world.run(host.read_resource(uri)).map(|it| (it.ttl_ms, it.cache_scope)).unwrap();
        assert_eq!(hint("shop://hours"), (Some(60_000), Some(CacheScope::PUBLIC)));
        assert_eq!(hint("shop://cart"), (Some(9000), Some(CacheScope::PRIVATE)));
    }
    assert_eq!(world.effects.take().len(), 2);
}

#[test]
fn a_stand_in_has_its_upstreams_name_extensions_and_methods() {
    for (ours, theirs) in PAIRINGS {
        let world = World::default();
        let upstream = world
            .shop(theirs)
            .instructions("Be brief")
            .extension("com.example/stock", Default::default())
            .method("stock/count", |Item { item }: Item| Json(json!({item: 3})));
        let client = world.reach(&world.build(upstream));
        world.clock.settle();
        let host = world.connect(host(ours), &world.build(Server::standing_in_for(client)));
        let server = host.server();
        assert_eq!(server.implementation.as_ref().unwrap().name, "shop");
        assert_eq!(server.instructions.as_deref(), Some("Be brief"));
        assert!(
            server.capabilities.has_extension("com.example/stock")
                && server.capabilities.prompts.is_none()
        );
        assert_eq!(
            world.run(host.request::<Value>("stock/count", json!({"item": "tea"}))).unwrap()["tea"],
            3
        );
        assert!(
            world.run(host.request::<Value>("stock/other", ())).unwrap_err().is_unknown_method()
        );
    }
}
