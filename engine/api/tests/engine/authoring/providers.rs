//! Typed values that a request gets on first use.

use super::*;

#[derive(Debug)]
struct Config(u32);
#[derive(Debug)]
struct Database(u32);

fn reading() -> Tool {
    Tool::new(|_: Count, cx: Context| async move {
        drop(cx.get::<Database>().await);
        Ok(cx.get::<Database>().await?.0.to_string())
    })
}

fn read(server: &Server) -> Value {
    run_under(LEGACY, server, json!({"n": 1}))
}

fn database_from_config() -> ServerBuilder {
    builder(reading())
        .provide(|cx: Context| async move { Ok(Database(cx.get::<Config>().await?.0)) })
}

fn logging(log: &Log, made: fn() -> Result<Database, HandlerError>) -> Server {
    let log = log.clone();
    let provider = move |_: Context| {
        log.push("made");
        made()
    };
    builder(reading()).provide(provider).tool("idle", Tool::new(|| "idle")).build().unwrap()
}

#[test]
fn a_provider_runs_at_most_once_per_request_failures_included() {
    let outcomes: [(fn() -> _, _); 4] = [
        (|| Ok(Database(7)), "7"),
        (|| Err(HandlerError::message("Sign in")), "Sign in"),
        (|| Err("down".into()), UNEXPECTED),
        (|| panic!("down"), UNEXPECTED),
    ];
    for (made, shown) in outcomes {
        let log = Log::default();
        let server = logging(&log, made);
        assert_eq!([text(&read(&server)), text(&read(&server))], [shown; 2]);
        assert_eq!(log.take(), ["made"; 2]);
    }
}

#[test]
fn a_provider_runs_only_on_use_and_after_validation() {
    let log = Log::default();
    let server = logging(&log, || Ok(Database(7)));
    assert_eq!(text(&ask(&server, call(1, "idle", json!({})), HandleOptions::new())), "idle");
    assert_tool_error(&run(&server), &["Invalid arguments"]);
    assert_eq!(log.take(), [""; 0]);
}

#[test]
fn two_who_ask_at_once_share_one_value() {
    let gate = Cancellation::new();
    let its_gate = gate.clone();
    let provider = |_: Context| async move {
        its_gate.cancelled().await;
        Ok(Config(1))
    };
    let cx =
        TestContext::new().server(&builder(reading()).provide(provider).build().unwrap()).build();
    let (first, second) = (Task::start(cx.get::<Config>()), Task::start(cx.get::<Config>()));
    gate.cancel();
    assert!(Arc::ptr_eq(&first.join().unwrap(), &second.join().unwrap()));
}

#[test]
fn nobody_waits_for_a_provider_that_was_abandoned() {
    let never = |_: Context| std::future::pending::<Result<Config, HandlerError>>();
    let cx = TestContext::new().server(&builder(reading()).provide(never).build().unwrap()).build();
    let (first, second) = (Task::start(cx.get::<Config>()), Task::start(cx.get::<Config>()));
    drop(first);
    assert_mentions(second.join().unwrap_err(), &["abandoned"]);
}

#[test]
fn providers_use_each_other_and_can_be_overridden() {
    let builder = database_from_config().provide(|_: Context| Ok(Config(1)));
    let server = builder.clone().build().unwrap();
    assert_eq!(text(&read(&server)), "1");
    assert_eq!(
        text(&read(&builder.replace_provider(|_: Context| Ok(Config(2))).build().unwrap())),
        "2"
    );
    let cx = TestContext::new().server(&server).value(Config(3)).build();
    assert_eq!(reading().call(json!({"n": 1}), &cx).wait().unwrap().text(), "3");
}

#[test]
fn a_missing_provider_or_a_cycle_fails_at_use_and_names_the_chain() {
    let cyclic = |cx: Context| Ok(Config(cx.get::<Database>().wait()?.0));
    let (config, database) = (std::any::type_name::<Config>(), std::any::type_name::<Database>());
    for (builder, fault, chain) in [
        (database_from_config(), "no provider", format!("{database} -> {config}")),
        (
            database_from_config().provide(cyclic),
            "cycle",
            format!("{database} -> {config} -> {database}"),
        ),
    ] {
        let log = Log::default();
        assert_unexpected(&read(&log.hook(builder)));
        assert_mentions(only(log.take()), &[fault, &chain]);
    }
}

#[test]
fn a_duplicate_provider_fails_the_build() {
    let twice = database_from_config().provide(|_: Context| Ok(Database(1)));
    assert_mentions(twice.build().unwrap_err(), &["Database", "twice"]);
}

#[test]
fn values_are_dropped_with_their_request() {
    let held = Arc::new(());
    let weak = Arc::downgrade(&held);
    let tool = Tool::new(|cx: Context| async move { cx.get::<Arc<()>>().await.map(drop) });
    let server =
        builder(tool).provide(move |_: Context| Ok(weak.upgrade().unwrap())).build().unwrap();
    assert_eq!(run(&server)["result"], json!({"content": []}));
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn a_value_that_holds_its_context_is_dropped_with_the_request_even_if_that_panics() {
    struct Reporter(Log, #[expect(dead_code)] Context);
    impl Drop for Reporter {
        fn drop(&mut self) {
            self.0.push("dropped");
            panic!("in a destructor");
        }
    }
    let (log, tool) =
        (Log::default(), Tool::new(|cx: Context| cx.get::<Reporter>().wait().map(|_| "ok")));
    let its_log = log.clone();
    let server = builder(tool).provide(move |cx: Context| Ok(Reporter(its_log.clone(), cx)));
    assert_eq!(text(&run_under(LEGACY, &server.build().unwrap(), json!({}))), "ok");
    assert_eq!(log.take(), ["dropped"]);
}
