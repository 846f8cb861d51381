//! Resources: what their handlers return, and how they are listed.

use super::*;

fn serving(resource: Resource) -> ServerBuilder {
    empty().resource("x:a", resource)
}

#[test]
fn each_kind_of_value_becomes_contents_with_the_uri_and_a_media_type() {
    let text = |text: &str, mime_type| content::text_contents("x:a", text, mime_type);
    let blob = |mime_type| content::blob_contents("x:a", "AAH/", mime_type);
    let other = || content::text_contents("x:other", "other", "text/html");
    for (resource, expected) in [
        (Resource::new(|| "text"), text("text", "text/plain")),
        (Resource::new(async || String::new()), text("", "text/plain")),
        (
            Resource::new(|| Ok(Some("# a"))).mime_type("text/markdown"),
            text("# a", "text/markdown"),
        ),
        (Resource::new(|| Json(Count { n: 1 })), text(r#"{"n":1}"#, "application/json")),
        (Resource::new(|| vec![0_u8, 1, 255]), blob("application/octet-stream")),
        (Resource::new(|| &b"\0\x01\xff"[..]).mime_type("image/png"), blob("image/png")),
        (Resource::new(move || wire::ReadResourceResult::new([other()])).mime_type("a/b"), other()),
    ] {
        let server = serving(resource).build().unwrap();
        for revision in Revision::all() {
            let response = respond(&server, revision, read("x:a"));
            assert_eq!(response["result"]["contents"], json!([expected]), "{response}");
        }
    }
}

#[test]
fn a_resource_that_is_missing_gets_the_code_of_its_era() {
    let server = serving(Resource::new(|| None::<String>)).build().unwrap();
    for (revision, code) in [(LEGACY, -32002), (MODERN, -32602)] {
        for uri in ["x:a", "x:unknown"] {
            let response = respond(&server, revision, read(uri));
            assert_error(&response, code, &[uri]);
            assert_eq!(response["error"]["data"], json!({"uri": uri}));
        }
    }
}

#[test]
fn a_failure_is_an_internal_error_and_only_the_hook_learns_its_cause() {
    let log = Log::default();
    for (resource, cause) in [
        (Resource::new(|| Err::<String, _>("hunter2".into())), "hunter2"),
        (Resource::new(|| -> String { panic!("hunter2") }), "hunter2"),
        (Resource::new(|| wire::ReadResourceResult::new([json!({"blob": "?"})])), "base64"),
    ] {
        let response = respond(&log.hook(serving(resource)), MODERN, read("x:a"));
        let expected = json!({"code": -32603, "message": "The request failed unexpectedly."});
        assert_eq!(response["error"], expected);
        assert_mentions(only(log.take()), &[cause]);
    }
}

#[test]
fn resources_are_listed_in_order_and_named_after_their_uri_by_default() {
    let described = Resource::new(|| "").name("b").title("B").description("Bee").size(3);
    let server = empty().resource("x:b", described).resource("x:a", Resource::new(|| ""));
    let expected = json!([
        {"uri": "x:b", "name": "b", "title": "B", "description": "Bee", "size": 3},
        {"uri": "x:a", "name": "x:a"},
    ]);
    let response = respond(&server.build().unwrap(), MODERN, list("resources"));
    assert_eq!(response["result"]["resources"], expected);
}

#[test]
fn a_resource_that_cannot_work_fails_the_build() {
    let plain = || Resource::new(|| "");
    for (builder, fault) in [
        (empty().resource("notes.txt", plain()), "scheme"),
        (empty().resource("x:{a}", plain()), "template"),
        (serving(plain()).resource("x:a", plain()), "twice"),
        (serving(plain().annotations(wire::Annotations::new().priority(2))), "priority"),
        (serving(Resource::new(|count: Count| count.n.to_string())), "`n`"),
    ] {
        assert_mentions(builder.build().unwrap_err(), &[fault]);
    }
}

#[test]
fn a_resource_has_its_own_timeout_and_cache_hint() {
    let second = Duration::from_secs(1);
    let server = serving(Resource::new(std::future::pending::<String>).timeout(second))
        .resource("x:b", Resource::new(|| "").cache(CacheHint::public(second)));
    let mut client = Client::of(&server.build().unwrap(), MODERN);
    assert_eq!(client.exchange(read("x:b")).1["result"]["ttlMs"], 1000);
    client.send(read("x:a"));
    client.connection.advance(second);
    assert_error(&client.next(), -32603, &["1s"]);
}
