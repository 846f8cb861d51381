//! Changing what a server offers while it serves.

use super::*;

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

fn changing(builder: ServerBuilder) -> Server {
    builder.changing(List::Tools).changing(List::Prompts).changing(List::Resources).build().unwrap()
}

/// A client that hears of every list, in the way of its era.
fn subscriber(server: &Server, revision: Revision) -> Client {
    let mut client = Client::of(server, revision);
    if revision == MODERN {
        let all = json!({"toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true});
        client.send(listen("stream", all));
        assert_eq!(client.next()["method"], "notifications/subscriptions/acknowledged");
    }
    client
}

fn heard(client: &mut Client) -> Value {
    column(&client.connection.output(), "/method")
}

/// Adds something and removes it again, under the eyes of a client of each era.
fn assert_comes_and_goes(
    (kind, field, using): (&str, &str, Value),
    add: fn(&Catalog) -> Result<(), BuildError>,
    remove: fn(&Catalog) -> Result<bool, BuildError>,
) {
    let changed =
        json!([format!("notifications/{}/list_changed", kind.split('/').next().unwrap())]);
    for revision in ERAS {
        let server = changing(empty());
        let (catalog, mut client) = (server.catalog(), subscriber(&server, revision));
        let state = |client: &mut Client| {
            let listed = client.exchange(list(kind)).1["result"][field].as_array().unwrap().len();
            (listed, client.exchange(using.clone()).1.get("result").is_some())
        };
        assert_eq!(state(&mut client), (0, false));
        add(&catalog).unwrap();
        assert_eq!((heard(&mut client), state(&mut client)), (changed.clone(), (1, true)));
        assert!(matches!(add(&catalog), Err(BuildError::Duplicate { .. })));
        assert_eq!(heard(&mut client), json!([]));
        assert!(remove(&catalog).unwrap());
        assert_eq!((heard(&mut client), state(&mut client)), (changed.clone(), (0, false)));
        assert!(!remove(&catalog).unwrap());
        assert_eq!(heard(&mut client), json!([]));
    }
    let fixed = empty().build().unwrap().catalog();
    assert_mentions(add(&fixed).unwrap_err(), &["changing(List::"]);
    assert_mentions(remove(&fixed).unwrap_err(), &["changing(List::"]);
}

#[test]
fn tools_and_prompts_come_and_go() {
    assert_comes_and_goes(
        ("tools", "tools", call(1, "t", json!({}))),
        |it| it.add_tool("t", Tool::new(|| ())),
        |it| it.remove_tool("t"),
    );
    assert_comes_and_goes(
        ("prompts", "prompts", get_prompt("p", json!({}))),
        |it| it.add_prompt("p", Prompt::new(|| "")),
        |it| it.remove_prompt("p"),
    );
}

#[cfg(feature = "resources")]
#[test]
fn resources_and_templates_come_and_go() {
    assert_comes_and_goes(
        ("resources", "resources", read("x:a")),
        |it| it.add_resource("x:a", Resource::new(|| "")),
        |it| it.remove_resource("x:a"),
    );
    assert_comes_and_goes(
        ("resources/templates", "resourceTemplates", read("x:a")),
        |it| it.add_resource_template("x:{a}", ResourceTemplate::new(|| "")),
        |it| it.remove_resource_template("x:{a}"),
    );
}

#[test]
fn an_update_reaches_the_subscribers_of_both_eras_and_nobody_else() {
    let server = changing(empty());
    let [mut session, mut stream, mut idle] =
        [LEGACY, MODERN, LEGACY].map(|it| Client::of(&server, it));
    session.exchange(request(1, "resources/subscribe", json!({"uri": "x:a"})));
    stream.send(listen(1, json!({"resourceSubscriptions": ["x:a"]})));
    stream.next();
    for uri in ["x:a", "x:b", "x:a"] {
        server.catalog().publish(Change::Resource(uri.into())).unwrap();
    }
    for (client, uris) in [(&mut session, &["x:a"][..]), (&mut stream, &["x:a"]), (&mut idle, &[])]
    {
        assert_eq!(column(&client.connection.output(), "/params/uri"), json!(uris));
    }
    let fixed = empty().build().unwrap().catalog();
    assert_mentions(fixed.publish(Change::Resource("x:a".into())).unwrap_err(), &["Resources"]);
}

#[test]
fn what_a_handler_changes_is_announced_before_its_result() {
    let retire = Tool::new(|cx: Context| Ok(cx.server().catalog().remove_tool("t")?.to_string()));
    for tool in [retire.clone(), retire.inline()] {
        for revision in ERAS {
            let mut client = subscriber(&changing(builder(tool.clone())), revision);
            let (heard, response) = client.exchange(call(1, "t", json!({})));
            assert_eq!(column(&heard, "/method"), json!([TOOLS_CHANGED]));
            assert_eq!(text(&response), "true");
        }
    }
}

#[test]
fn removal_spares_a_running_call_and_refuses_a_queued_one() {
    let second = Duration::from_secs(1);
    let slow = Tool::new(move |cx: Context| async move { cx.sleep(second).await.map(|()| "done") });
    let server = changing(builder(slow).limits(Limits::default().running_calls(1)));
    let mut client = Client::of(&server, MODERN);
    client.send(call_t(1));
    client.send(call_t(2));
    server.catalog().remove_tool("t").unwrap();
    client.connection.advance(second);
    assert_error(&client.next(), -32602, &["Unknown tool"]);
    assert_eq!(text(&client.next()), "done");
}

#[test]
fn an_addition_that_fails_its_checks_changes_nothing() {
    let server = changing(empty());
    let mut client = subscriber(&server, LEGACY);
    for (name, tool) in [("a b", Tool::new(|| ())), ("t", Tool::new(|| ()).scopes(["read"]))] {
        assert_mentions(server.catalog().add_tool(name, tool).unwrap_err(), &[name]);
    }
    assert_eq!((server.tools().len(), heard(&mut client)), (0, json!([])));
}

#[test]
fn servers_from_one_builder_change_apart() {
    let builder = builder(Tool::new(|| ()));
    let servers = [changing(builder.clone()), changing(builder)];
    servers[0].catalog().remove_tool("t").unwrap();
    assert_eq!(servers.map(|it| it.tools().len()), [0, 1]);
}

#[test]
#[expect(clippy::disallowed_methods, reason = "only real threads can race")]
fn changes_from_several_threads_are_all_kept() {
    let server = changing(empty());
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let catalog = server.catalog();
            let add =
                move |n| catalog.add_tool(&format!("t{thread}.{n}"), Tool::new(|| ())).unwrap();
            scope.spawn(|| (0..20).for_each(add));
        }
    });
    assert_eq!(server.tools().len(), 80);
}

#[test]
fn a_subscriber_that_has_left_does_not_keep_the_server_alive() {
    let held = Arc::new(());
    let its = held.clone();
    let server = changing(empty().provide(move |_: Context| Ok(its.clone())));
    drop((ERAS.map(|revision| subscriber(&server, revision)), server));
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn a_stream_with_no_transport_ends_at_once() {
    let response =
        respond(&changing(empty()), MODERN, listen(4, json!({"toolsListChanged": true})));
    assert_eq!(response["result"]["_meta"][wire::meta::SUBSCRIPTION_ID], 4);
}

#[test]
fn a_replaced_entry_keeps_its_place_and_a_resources_subscribers_are_told() {
    let [a, b] = ["a", "b"].map(|text| Tool::new(move || text));
    let server = changing(empty().tool("first", a.clone()).tool("second", a.clone()));
    let mut client = subscriber(&server, MODERN);
    server.catalog().replace_tool("first", b).unwrap();
    server.catalog().replace_tool("third", a).unwrap();
    assert_eq!(heard(&mut client), json!([TOOLS_CHANGED]));
    assert!(server.tools().iter().map(|it| &it.name).eq(["first", "second", "third"]));
    assert_eq!(text(&client.exchange(call(1, "first", json!({}))).1), "b");

    #[cfg(feature = "resources")]
    {
        let mut client = Client::of(&server, MODERN);
        client.send(listen("stream", json!({"resourceSubscriptions": ["a://b"]})));
        client.next();
        server.catalog().replace_resource("a://b", Resource::new(|| "new")).unwrap();
        assert_eq!(heard(&mut client), json!(["notifications/resources/updated"]));
    }
}

#[test]
fn edits_are_made_all_or_none() {
    let server = changing(empty().tool("old", Tool::new(|| ())));
    let mut client = subscriber(&server, MODERN);
    let edits = |name: &str| {
        let edits = Edits::new().remove_tool("old").add_prompt("p", Prompt::new(|| ""));
        edits.add_tool(name, Tool::new(|| ()))
    };
    assert!(server.catalog().apply(edits("no spaces")).is_err());
    assert!(server.catalog().replace_tool("old", Tool::new(|| ()).input_schema(json!(7))).is_err());
    assert_eq!((heard(&mut client), &*server.tools()[0].name), (json!([]), "old"));
    assert!(server.catalog().apply(edits("new")).unwrap());
    assert_eq!(heard(&mut client), json!([TOOLS_CHANGED, "notifications/prompts/list_changed"]));
    assert_eq!(only(server.tools()).name, "new");
    assert!(!server.catalog().apply(Edits::new().remove_tool("old")).unwrap());
}

#[test]
fn a_large_catalog_keeps_its_order_and_every_entry_through_edits() {
    let (server, mut names) = (changing(empty()), Vec::new());
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let name = format!("t{}", random.u16(..1000));
        let known = names.iter().position(|it| *it == name);
        if random.bool() {
            server.catalog().replace_tool(&name, Tool::new(|| ())).unwrap();
            names.extend(known.is_none().then_some(name));
        } else {
            assert_eq!(server.catalog().remove_tool(&name).unwrap(), known.is_some());
            known.map(|at| names.remove(at));
        }
    }
    assert_eq!(Vec::from_iter(server.tools().into_iter().map(|it| it.name)), names);
}
