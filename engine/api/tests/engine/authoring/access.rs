//! What only some callers may use, or see.

use super::*;

fn is_ada(caller: &Identity) -> bool {
    caller.principal() == "ada"
}

/// One of each kind, with the same restriction, and the requests that use them.
macro_rules! restricted {
    ($($restriction:tt)*) => {{
        let prompt = Prompt::new(|_: Count| "").complete("n", Vec::<String>::new);
        let builder = builder(Tool::new(|| ()).$($restriction)*).prompt("p", prompt.$($restriction)*);
        #[cfg(feature = "resources")]
        let builder = builder
            .resource("x:a", Resource::new(|| "").$($restriction)*)
            .resource_template("y:{a}", ResourceTemplate::new(|| "").$($restriction)*);
        builder
    }};
}

fn uses() -> impl Iterator<Item = Value> {
    let requests = [
        call_t(1),
        get_prompt("p", json!({"n": "1"})),
        complete(wire::prompt_ref("p"), "n", ""),
        #[cfg(feature = "resources")]
        read("x:a"),
        #[cfg(feature = "resources")]
        read("y:1"),
        #[cfg(feature = "resources")]
        complete(wire::resource_ref("y:{a}"), "a", ""),
    ];
    requests.into_iter().map(modern)
}

/// How many entries each list shows to `token`.
fn assert_lists(server: &Server, token: &str, count: usize) {
    for (kind, field) in [
        ("tools", "tools"),
        ("prompts", "prompts"),
        #[cfg(feature = "resources")]
        ("resources", "resources"),
        #[cfg(feature = "resources")]
        ("resources/templates", "resourceTemplates"),
    ] {
        let response = ask_as(server, token, modern(list(kind)));
        assert_eq!(response["result"][field].as_array().unwrap().len(), count, "{response}");
    }
}

#[test]
fn a_caller_that_lacks_a_scope_sees_the_entry_and_is_told_all_that_it_needs() {
    let server = restricted!(scopes(["read", "write"])).auth(Trusting).build().unwrap();
    assert_lists(&server, "ada", 1);
    for request in uses() {
        let refusal = ask_as(&server, "ada+read", request.clone());
        assert_error(&refusal, -32600, &["read write"]);
        assert_eq!(refusal["error"]["data"], json!({"requiredScopes": ["read", "write"]}));
        assert_eq!(ask_as(&server, "ada+write+read", request)["result"]["resultType"], "complete");
    }
}

#[test]
fn what_is_hidden_from_a_caller_looks_as_if_it_did_not_exist() {
    let server = restricted!(visible_to(is_ada).scopes(["read"])).auth(Trusting).build().unwrap();
    let bare = empty().changing(List::Tools).changing(List::Prompts).changing(List::Resources);
    let bare = bare.build().unwrap();
    for (token, count) in [("ada", 1), ("bob+read", 0), ("ada", 1)] {
        assert_lists(&server, token, count);
    }
    for request in uses() {
        assert_eq!(
            ask_as(&server, "bob", request.clone()),
            respond(&bare, MODERN, request.clone())
        );
        assert_eq!(ask_as(&server, "ada+read", request)["result"]["resultType"], "complete");
    }
}

#[test]
fn pages_and_cursors_give_away_nothing_hidden() {
    let (open, hidden) = (Tool::new(|| ()), Tool::new(|| ()).visible_to(is_ada));
    let server =
        builder(open.clone()).tool("h1", hidden.clone()).tool("u", open).tool("h2", hidden);
    let server = server.limits(Limits::default().page_size(1)).auth(Trusting).build().unwrap();
    let page = |cursor| ask_as(&server, "bob", request(1, "tools/list", json!({"cursor": cursor})));
    assert_eq!(page("")["result"]["nextCursor"], "u");
    assert_eq!(keys(&page("u")["result"]), ["tools"]);
    assert_error(&page("h1"), -32602, &["Invalid cursor"]);
}

#[test]
fn a_source_is_no_way_around_a_filter() {
    let server = restricted!(visible_to(is_ada)).prompt_source(Vec::<wire::Prompt>::new, || "");
    #[cfg(feature = "resources")]
    let server = (server.resource_template("x:{+all}", ResourceTemplate::new(|| "")))
        .resource_source(Vec::<wire::Resource>::new, || "");
    let server = server.auth(Trusting).build().unwrap();
    for request in uses() {
        assert_error(&ask_as(&server, "bob", request), -32602, &[]);
    }
}

#[test]
fn a_filter_that_panics_hides_its_entry() {
    let server = restricted!(visible_to(|_| panic!("as the test intends"))).auth(Trusting);
    assert_lists(&server.build().unwrap(), "ada", 0);
}

#[test]
fn a_handler_can_demand_scopes_of_its_own() {
    let tool = Tool::new(|| Err::<(), _>(HandlerError::insufficient_scope(["admin"])));
    let response = ask_as(&builder(tool).auth(Trusting).build().unwrap(), "ada", call_t(1));
    assert_eq!(response["error"]["data"], json!({"requiredScopes": ["admin"]}));
}

#[test]
fn a_restriction_that_cannot_work_fails_the_build() {
    for (builder, fault) in [
        (restricted!(scopes(["read"])), "no auth provider"),
        (restricted!(visible_to(is_ada)), "no auth provider"),
        (restricted!(scopes(["a b"])).auth(Trusting), "a b"),
    ] {
        assert_mentions(builder.build().unwrap_err(), &[fault]);
    }
}

#[cfg(feature = "resources")]
#[test]
fn another_spelling_of_a_uri_is_no_way_around_its_owner() {
    let template = || ResourceTemplate::new(|| "");
    let server = (empty().auth(Trusting))
        .resource("x://my%20diary", Resource::new(|| "").visible_to(is_ada))
        .resource_template("x://admin/{p}", template().scopes(["admin"]))
        .resource_template("x://caf%C3%A9/{p}", template().visible_to(is_ada))
        .resource_template("x://{+path}", template());
    let server = server.build().unwrap();
    for (uri, code, fault) in [
        ("x://%61dmin/a", -32600, "admin"),
        ("x://admin%2Fa", -32600, "admin"),
        ("x://my%20%64iary", -32602, "not found"),
        ("x://caf%c3%a9/a", -32602, "not found"),
        ("x://café/a", -32602, "not found"),
    ] {
        assert_error(&ask_as(&server, "bob", modern(read(uri))), code, &[fault]);
        assert!(ask_as(&server, "ada+admin", modern(read(uri)))["result"].is_object(), "{uri}");
    }
    assert!(ask_as(&server, "bob", modern(read("x://%6Fpen/100%")))["result"].is_object());
}
