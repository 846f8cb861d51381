//! Values that handlers share, and that the build checks.

use std::sync::atomic::{AtomicI32, Ordering};

use super::*;

#[derive(Default)]
struct Total(AtomicI32);

struct Unit(&'static str);

fn add(State(total): State<Total>, Count { n }: Count) -> String {
    (total.0.fetch_add(n, Ordering::Relaxed) + n).to_string()
}

fn unit(State(unit): State<Unit>) -> &'static str {
    unit.0
}

#[track_caller]
fn assert_missing<T: std::fmt::Debug>(built: Result<T, BuildError>, name: &str) {
    assert_mentions(built.unwrap_err(), &[&format!("`{name}`"), "State<", "Unit>"]);
}

#[test]
fn calls_of_both_eras_share_one_value() {
    let server = builder(Tool::new(add)).state(Total::default()).build().unwrap();
    assert_eq!(text(&run_under(LEGACY, &server, json!({"n": 2}))), "2");
    assert_eq!(text(&run_under(MODERN, &server, json!({"n": 3}))), "5");
}

#[test]
fn states_go_on_either_side_of_the_arguments_and_stay_out_of_the_schema() {
    let tool =
        Tool::new(async |total: State<Total>, count: Count, of: State<Unit>, cx: Context| {
            format!("{} {} {:?}", add(total, count), unit(of), cx.request().name())
        });
    let server = builder(tool).state(Unit("kg")).state(Total::default()).build().unwrap();
    assert_eq!(keys(&json!(server.tools()[0].input_schema)["properties"]), ["n"]);
    assert_eq!(text(&run_under(MODERN, &server, json!({"n": 2}))), r#"2 kg Some("t")"#);
    assert_tool_error(&run(&server), &["Invalid arguments", "required"]);
}

#[test]
fn a_missing_value_fails_the_build_and_names_the_handler() {
    let suggest = |_: State<Unit>| Vec::<String>::new();
    let completing = Prompt::new(|_: Count| "").complete("n", suggest);
    for (builder, name) in [
        (builder(Tool::new(unit)), "t"),
        (builder(Tool::new(unit)).state(Arc::new(Unit("kg"))), "t"),
        (builder(Tool::new(fallible(|of: State<Unit>| Ok::<_, String>(unit(of))))), "t"),
        (builder(Tool::new(LocalHost::new().handler(unit))), "t"),
        (empty().mount("scale", Group::new().tool("unit", Tool::new(unit))), "scale_unit"),
        (empty().prompt("p", Prompt::new(unit)), "p"),
        (empty().prompt("p", completing), "p"),
        (empty().prompt_source(Vec::<wire::Prompt>::new, unit), "prompt source"),
        (empty().method("com.example/m", |_: State<Unit>| ()), "com.example/m"),
        #[cfg(feature = "resources")]
        (empty().resource("x://r", Resource::new(unit)), "x://r"),
        #[cfg(feature = "resources")]
        (
            empty()
                .resource_template("x://{n}", ResourceTemplate::new(|_: State<Unit>, _: Count| "")),
            "x://{n}",
        ),
    ] {
        assert_missing(builder.clone().build(), name);
        builder.state(Unit("kg")).build().unwrap();
    }
}

#[test]
fn the_catalog_checks_what_it_adds() {
    let server = empty().changing(List::Tools).state(Total::default()).build().unwrap();
    assert_missing(server.catalog().add_tool("unit", Tool::new(unit)), "unit");
    let group = Group::new().tool("add", Tool::new(add)).tool("unit", Tool::new(unit));
    assert_missing(server.catalog().apply(Edits::new().mount("scale", group)), "scale_unit");
    assert!(server.tools().is_empty());
    server.catalog().add_tool("t", Tool::new(add)).unwrap();
    assert_eq!(text(&run_under(MODERN, &server, json!({"n": 2}))), "2");
}

#[test]
fn one_tool_gets_the_value_of_each_server_and_a_second_value_must_replace_the_first() {
    let metric = builder(Tool::new(unit)).state(Unit("kg"));
    assert_mentions(metric.clone().state(Unit("lb")).build().unwrap_err(), &["Unit", "twice"]);
    assert_eq!(text(&run(&metric.clone().replace_state(Unit("lb")).build().unwrap())), "lb");
    assert_eq!(text(&run(&metric.build().unwrap())), "kg");
}

#[test]
fn a_test_context_has_its_own_value_or_its_servers() {
    let call = |cx: TestContext| Tool::new(unit).call(json!({}), &cx.build()).wait();
    let server = empty().state(Unit("kg")).build().unwrap();
    assert_eq!(call(TestContext::new().state(Unit("lb"))).unwrap().text(), "lb");
    assert_eq!(call(TestContext::new().server(&server)).unwrap().text(), "kg");
    assert_eq!(call(TestContext::new().server(&server).state(Unit("lb"))).unwrap().text(), "lb");
    assert_mentions(call(TestContext::new()).unwrap_err(), &["State<", "Unit>"]);
}

#[test]
fn a_local_handler_and_a_provider_get_it_too() {
    let mut host = LocalHost::new();
    let tool = Tool::new(host.handler(|_: &mut (), of: State<Unit>| unit(of)));
    let server = builder(tool).state(Unit("kg")).provide(|cx: Context| Ok(unit(cx.state()?)));
    let server = server.build().unwrap();
    assert_eq!(text(&local::tick(&mut host, &server, call_t(1))), "kg");
    assert_eq!(*TestContext::new().server(&server).build().get::<&str>().wait().unwrap(), "kg");
}
