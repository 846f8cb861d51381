//! MCP Apps: links from tools, what is listed and read, and the negotiation.

use mcp_engine::server::apps::*;

use super::*;

const MAP: &str = "ui://shop/map";
const HTML: &str = "<!doctype html><title>Map</title>";

fn map() -> Resource {
    let csp = Csp::new().connect("wss://live.example.com").resource("https://*.example.com");
    Resource::new(|| HTML).app(ResourceUi::new().csp(csp).permission(Permission::CLIPBOARD_WRITE))
}

fn map_meta() -> Value {
    json!({"ui": {
        "csp": {
            "connectDomains": ["wss://live.example.com"],
            "resourceDomains": ["https://*.example.com"],
        },
        "permissions": {"clipboardWrite": {}},
    }})
}

fn linked() -> Tool {
    Tool::new(|| "here").app(MAP)
}

fn result(revision: Revision, server: &Server, request: Value) -> Value {
    let options = HandleOptions::new().protocol_version(revision.as_str());
    ask(server, under(revision, request), options)["result"].take()
}

#[test]
fn every_revision_gets_the_link_and_the_policy_on_listing_and_on_reading() {
    let tool = linked().visibility([Visibility::APP]);
    let server = builder(tool).resource(MAP, map()).build().unwrap();
    for revision in Revision::all() {
        let list = |method| result(revision, &server, request(1, method, json!({})));
        let link = json!({"ui": {"resourceUri": MAP, "visibility": ["app"]}});
        assert_eq!(list("tools/list")["tools"][0]["_meta"], link, "{revision}");
        let listed = json!([{"uri": MAP, "name": MAP, "mimeType": MIME_TYPE, "_meta": map_meta()}]);
        assert_eq!(list("resources/list")["resources"], listed, "{revision}");
        let item = json!({"uri": MAP, "mimeType": MIME_TYPE, "text": HTML, "_meta": map_meta()});
        assert_eq!(result(revision, &server, read(MAP))["contents"], json!([item]), "{revision}");
    }
}

#[test]
fn a_revision_without_meta_gets_only_the_part_for_apps() {
    let server = builder(linked().meta("com.example/x", 1)).resource(MAP, map()).build().unwrap();
    let listed = result(BATCHING, &server, request(1, "tools/list", json!({})));
    assert_eq!(keys(&listed["tools"][0]["_meta"]), ["ui"]);
}

#[test]
fn a_handler_may_give_a_policy_of_its_own_and_other_items_get_none() {
    let own = json!({"ui": {"prefersBorder": false}});
    let items = [
        json!({"uri": MAP, "text": HTML, "_meta": own}),
        json!({"uri": MAP, "text": HTML}),
        json!({"uri": "docs://legend", "text": "Legend"}),
    ];
    let resource = Resource::new(move || wire::ReadResourceResult::new(items.clone()));
    let resource = resource.app(ResourceUi::new().prefers_border(true));
    let server = empty().resource(MAP, resource).build().unwrap();
    let found = result(MODERN, &server, read(MAP));
    let items = found["contents"].as_array().unwrap();
    assert_eq!(column(items, "/_meta/ui/prefersBorder"), json!([false, true, null]));
    assert_eq!(column(items, "/mimeType"), json!([MIME_TYPE, MIME_TYPE, null]));
}

#[test]
fn a_link_may_lead_to_a_template() {
    let pages = ResourceTemplate::new(|| HTML).app(ResourceUi::new().prefers_border(true));
    let server = builder(linked()).resource_template("ui://shop/{page}", pages).build().unwrap();
    let found = result(MODERN, &server, read(MAP));
    assert_eq!(found["contents"][0]["_meta"], json!({"ui": {"prefersBorder": true}}));
}

#[test]
fn the_extension_is_declared_in_both_eras_and_only_with_an_app() {
    let with_app = empty().resource(MAP, map());
    for (builder, expected) in [
        (with_app.clone(), json!({EXTENSION: {}})),
        (with_app.extension(EXTENSION, wire::Object::new()), json!({EXTENSION: {}})),
        (empty().resource("docs://guide", Resource::new(|| "")), Value::Null),
    ] {
        let server = builder.build().unwrap();
        let discover = request(1, "server/discover", json!({}));
        for (revision, opening) in [(LEGACY, initialize(LEGACY)), (MODERN, discover)] {
            assert_eq!(result(revision, &server, opening)["capabilities"]["extensions"], expected);
        }
    }
}

#[test]
fn what_no_host_could_render_fails_the_build() {
    let with_origin = |origin: &str| {
        let ui = ResourceUi::new().csp(Csp::new().frame(origin));
        empty().resource(MAP, Resource::new(|| HTML).app(ui))
    };
    for (builder, parts) in [
        (builder(linked()), &["`t`", MAP, "no such resource"][..]),
        (builder(linked()).resource(MAP, Resource::new(|| HTML)), &["`t`", MIME_TYPE]),
        (builder(Tool::new(|| "").app("https://example.com")), &["`t`", "ui://"]),
        (builder(Tool::new(|| "").visibility([])), &["`t`", "visibility"]),
        (builder(Tool::new(|| "").visibility([Visibility::new("user")])), &["visibility"]),
        (builder(Tool::new(|| "").meta("ui", 1).app(MAP)), &["`_meta.ui`"]),
        (builder(Tool::new(|| "").meta("ui", json!({"csp": {}}))), &["`csp`", "resource"]),
        (empty().resource("docs://map", map()), &["docs://map", "ui://"]),
        (with_origin("https://a.example; script-src *"), &[MAP, "not one origin"]),
        (with_origin("'unsafe-eval'"), &["not one origin"]),
        (with_origin("https://a.example\"><script>"), &["not one origin"]),
    ] {
        assert_mentions(builder.build().unwrap_err(), parts);
    }
}

#[test]
fn a_link_holds_in_a_group_under_a_prefix() {
    let group = Group::new().tool("find", linked()).resource(MAP, map());
    let server = empty().mount("shop", Group::new().mount("eu", group)).build().unwrap();
    let tool = json!(only(server.tools()));
    assert_eq!(tool["name"], "shop_eu_find");
    let uri = tool["_meta"]["ui"]["resourceUri"].as_str().unwrap();
    assert_eq!(result(MODERN, &server, read(uri))["contents"][0]["text"], HTML);
}

#[test]
fn no_change_to_the_catalog_can_break_a_link() {
    let server = empty().changing(List::Tools).changing(List::Resources).build().unwrap();
    let catalog = server.catalog();
    assert_mentions(catalog.add_tool("t", linked()).unwrap_err(), &["no such resource"]);

    let group = Group::new().resource(MAP, map()).tool("t", linked());
    catalog.apply(Edits::new().mount("", group.clone())).unwrap();
    assert_mentions(catalog.remove_resource(MAP).unwrap_err(), &["`t`", MAP]);
    assert_eq!(result(MODERN, &server, read(MAP))["contents"][0]["text"], HTML);
    assert!(catalog.apply(Edits::new().unmount("", group.clone())).unwrap());

    catalog.apply(Edits::new().mount("", group)).unwrap();
    catalog.replace_tool("t", Tool::new(|| "plain")).unwrap();
    assert!(catalog.remove_resource(MAP).unwrap());
}

#[test]
fn a_handler_sees_whether_its_client_renders_apps() {
    let tool = Tool::new(|cx: Context| cx.renders_apps().to_string());
    let server = serve(tool.clone());
    for (settings, expected) in [
        (json!({"mimeTypes": ["text/uri-list", MIME_TYPE]}), "true"),
        (json!({"mimeTypes": ["text/html"]}), "false"),
        (json!({"mimeTypes": MIME_TYPE}), "false"),
        (json!({}), "false"),
        (json!(true), "false"),
    ] {
        let capabilities = json!({"extensions": {EXTENSION: settings}});
        let call = with_meta(call_t(1), wire::meta::CLIENT_CAPABILITIES, capabilities.clone());
        assert_eq!(text(&ask(&server, call, HandleOptions::new())), expected);

        let cx =
            TestContext::new().client_capabilities(serde_json::from_value(capabilities).unwrap());
        assert_eq!(tool.call(json!({}), &cx.build()).wait().unwrap().text(), expected);
    }
}

#[test]
fn what_depends_on_rendering_stays_out_of_shared_caches() {
    let resource = Resource::new(|cx: Context| cx.renders_apps().to_string());
    let resource = resource.cache(CacheHint::public(Duration::from_secs(60)));
    let server = empty().resource("docs://guide", resource).build().unwrap();
    assert_eq!(result(MODERN, &server, read("docs://guide"))["cacheScope"], "private");
}

#[cfg(all(feature = "testing", feature = "tasks"))]
#[test]
fn our_client_and_server_negotiate_apps_in_every_revision_and_tasks_only_in_the_modern() {
    let tool = Tool::new(|cx: Context| {
        let has_tasks = cx.request().client_capabilities().has_extension(wire::TASKS_EXTENSION);
        format!("{} {has_tasks}", cx.renders_apps())
    });
    let server = || builder(tool.clone().app(MAP)).resource(MAP, map()).tasks(Default::default());
    let client = mcp_engine::Client::builder("host", "1");
    let client = client.extension(EXTENSION, wire::apps::client_settings());
    mcp_engine::testing::in_each_revision(server, &client, async |pair| {
        let server = pair.client.server();
        let is_modern = server.revision == MODERN;
        assert!(server.capabilities.has_extension(EXTENSION));
        assert_eq!(server.capabilities.has_extension(wire::TASKS_EXTENSION), is_modern);
        let seen = pair.client.call_tool("t", ()).await.unwrap().text();
        assert_eq!(seen, format!("true {is_modern}"));
    })
    .unwrap();
}
