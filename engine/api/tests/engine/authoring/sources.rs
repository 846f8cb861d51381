//! Prompts and resources that are looked up on each request, and paging through them.

use mcp_engine::wire::ListPromptsResult;

use super::*;

fn two_pages(page: PageQuery) -> Result<ListPromptsResult, HandlerError> {
    match page.cursor.as_deref() {
        None => Ok(ListPromptsResult::new([wire::Prompt::new("s1")]).next_cursor("more")),
        Some("more") => Ok(ListPromptsResult::new([wire::Prompt::new("s2").title("Two")])),
        Some(_) => Err(RpcError::invalid_params("No such page").into()),
    }
}

fn sourced(added: &[&str]) -> ServerBuilder {
    let get = |query: PromptQuery| format!("{} {:?}", query.name, query.arguments);
    let builder = empty().limits(Limits::default().page_size(2)).prompt_source(two_pages, get);
    added.iter().fold(builder, |builder, name| builder.prompt(*name, Prompt::new(|| "added")))
}

fn page(server: &Server, revision: Revision, cursor: &Value) -> Value {
    respond(server, revision, request(1, "prompts/list", json!({"cursor": cursor})))
}

fn pages(server: &Server, revision: Revision) -> Vec<Value> {
    let first = page(server, revision, &Value::Null)["result"].take();
    let next = |it: &Value| Some(page(server, revision, it.get("nextCursor")?)["result"].take());
    std::iter::successors(Some(first), next).take(10).collect()
}

#[test]
fn the_pages_of_a_source_follow_what_was_added() {
    for (added, expected) in [
        (&[][..], json!([["s1"], ["s2"]])),
        (&["a", "b"], json!([["a", "b", "s1"], ["s2"]])),
        (&["a", "b", "c"], json!([["a", "b"], ["c", "s1"], ["s2"]])),
    ] {
        for revision in ERAS {
            let names = |page: &Value| column(page["prompts"].as_array().unwrap(), "/name");
            let pages = pages(&sourced(added).build().unwrap(), revision);
            assert_eq!(Value::from_iter(pages.iter().map(names)), expected);
        }
    }
}

#[test]
fn every_page_of_a_list_with_a_source_is_private() {
    let server = sourced(&["a", "b", "c"]).list_cache(CacheHint::public(Duration::from_secs(1)));
    let pages = pages(&server.build().unwrap(), MODERN);
    assert_eq!(column(&pages, "/cacheScope"), json!(["private", "private", "private"]));
}

#[test]
fn entries_from_a_source_take_the_form_of_the_revision() {
    let server = sourced(&[]).build().unwrap();
    for (revision, title) in [(BATCHING, Value::Null), (LEGACY, json!("Two"))] {
        assert_eq!(pages(&server, revision)[1]["prompts"][0]["title"], title);
    }
}

#[test]
fn a_bad_cursor_is_refused_by_the_engine_or_by_the_source() {
    let server = sourced(&["a"]).build().unwrap();
    assert_error(&page(&server, MODERN, &json!("stale")), -32602, &["stale"]);
    let altered = format!("{}!", pages(&server, MODERN)[0]["nextCursor"].as_str().unwrap());
    assert_error(&page(&server, MODERN, &json!(altered)), -32602, &["No such page"]);
}

#[test]
fn a_source_gets_only_the_names_that_were_not_added() {
    let server = sourced(&["a"]).build().unwrap();
    for (name, expected) in [("a", "added"), ("un\"listed", r#"un"listed {"k": "v"}"#)] {
        let response = respond(&server, MODERN, get_prompt(name, json!({"k": "v"})));
        assert_eq!(response["result"]["messages"][0]["content"]["text"], expected);
    }
}

#[test]
fn a_malformed_entry_fails_the_list_and_reaches_the_hook() {
    let log = Log::default();
    let server = log.hook(empty().prompt_source(|| vec![wire::Prompt::new("")], || ""));
    assert_error(&respond(&server, MODERN, list("prompts")), -32603, &["unexpectedly"]);
    assert_mentions(only(log.take()), &["needs a name"]);
}

#[test]
fn a_list_has_one_source_at_most() {
    let error = sourced(&[]).prompt_source(two_pages, || "").build().unwrap_err();
    assert_mentions(error, &["prompt source", "twice"]);
}

#[cfg(feature = "resources")]
#[test]
fn a_resource_source_lists_last_and_reads_what_nothing_else_has() {
    let find = |query: ResourceQuery| query.uri.strip_prefix("db:").map(str::to_owned);
    let server = (empty().resource_source(|| vec![wire::Resource::new("db:row", "row")], find))
        .resource("db:own", Resource::new(|| "added"))
        .resource_template("db:t/{a}", ResourceTemplate::new(|| "template"))
        .build()
        .unwrap();
    let listed = respond(&server, MODERN, list("resources"))["result"]["resources"].take();
    assert_eq!(column(listed.as_array().unwrap(), "/uri"), json!(["db:own", "db:row"]));
    for (uri, text) in [("db:own", "added"), ("db:t/1", "template"), ("db:row", "row")] {
        let contents = respond(&server, MODERN, read(uri))["result"]["contents"].take();
        assert_eq!(contents, json!([content::text_contents(uri, text, "text/plain")]));
    }
    assert_error(&respond(&server, LEGACY, read("x:a")), -32002, &["x:a"]);
}

#[cfg(feature = "resources")]
#[test]
fn a_source_gets_no_uri_that_leads_out_of_a_folder() {
    let echo = |query: ResourceQuery| query.uri;
    let server = empty().resource_source(Vec::<wire::Resource>::new, echo).build().unwrap();
    for uri in [
        "x:..",
        "x://a/../b",
        "x:///%2e%2e%5Cb",
        "x://a/..?v",
        "x://a?p=../b",
        "x:////etc",
        "x://%2Fetc",
        "x:///c:/a",
        "x:a%00",
        "../x:a",
        "file:///c:/../a",
    ] {
        assert_error(&respond(&server, MODERN, read(uri)), -32602, &["Invalid URI"]);
    }
    for uri in
        ["x:a", "x:///a..b/", "file:///C:/a", "file:///c%3A/a", "https://a.example/b?u=http://c"]
    {
        assert_eq!(respond(&server, MODERN, read(uri))["result"]["contents"][0]["text"], uri);
    }
}
