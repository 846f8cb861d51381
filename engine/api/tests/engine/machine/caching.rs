//! The hints that say how long a modern client may reuse a result.

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

fn hint(response: &Value) -> Value {
    assert!(response["result"].is_object(), "{response}");
    json!([response["result"]["ttlMs"], response["result"]["cacheScope"]])
}

fn resource() -> Entry<wire::Resource> {
    wire::Resource::new("x:a", "a").into()
}

fn contents() -> wire::ReadResourceResult {
    wire::ReadResourceResult::new([wire::content::text_contents("x:a", "text", "text/plain")])
}

fn hint_on(entry: Entry<wire::Resource>, request: Value, read: wire::ReadResourceResult) -> Value {
    let mut config = config(Limits::default());
    config.add_resource(entry).unwrap();
    let mut peer = Peer::of(config, LEGACY);
    let caller = Identity::new("ada").with_scopes(["read"]);
    peer.send_from(Delivery::from(Lane::MAIN).identity(caller), request);
    let call = only(peer.calls());
    peer.machine.respond(peer.now, call.id(), Reply::try_from(read).unwrap());
    hint(&only(peer.output()))
}

#[test]
fn discovery_and_every_list_carry_the_hint_for_modern_clients_only() {
    let lists = ["tools/list", "prompts/list", "resources/list", "resources/templates/list"];
    for (given, expected) in [
        (CacheHint::default(), json!([0, "private"])),
        (CacheHint::private(MINUTE), json!([60_000, "private"])),
        (CacheHint::public(Duration::MAX), json!([u32::MAX, "public"])),
    ] {
        let mut config = config(Limits::default());
        config.set_list_cache(given);
        config.add_prompt(wire::Prompt::new("p")).unwrap();
        config.add_resource(resource()).unwrap();
        let mut peer = Peer::of(config, LEGACY);
        for method in lists.into_iter().chain(["server/discover"]) {
            assert_eq!(hint(&peer.ask(modern(request(1, method, json!({}))))), expected);
        }
        for method in lists {
            assert_eq!(hint(&peer.ask(request(1, method, json!({})))), json!([null, null]));
        }
    }
}

#[test]
fn every_page_of_a_list_that_depends_on_the_caller_is_private() {
    let mut config = config(Limits::default().page_size(1));
    config.set_list_cache(CacheHint::public(MINUTE));
    config.add_tool(tool("open")).unwrap();
    config.add_tool(Entry::from(tool("hidden")).visible_to(|_| false)).unwrap();
    for cursor in ["", "open"] {
        let request = modern(request(1, "tools/list", json!({"cursor": cursor})));
        assert_eq!(
            hint(&Peer::of(config.clone(), MODERN).ask(request)),
            json!([60_000, "private"])
        );
    }
}

#[test]
fn contents_carry_their_own_hint_or_else_that_of_their_resource() {
    let public = || resource().cache(CacheHint::public(MINUTE));
    for (entry, result, expected) in [
        (resource(), contents(), json!([0, "private"])),
        (public(), contents(), json!([60_000, "public"])),
        (public().scopes(["read"]), contents(), json!([60_000, "private"])),
        (public().visible_to(|_| true), contents(), json!([60_000, "private"])),
        (public(), contents().ttl_ms(5), json!([5, "public"])),
        (public(), contents().ttl_ms(-5), json!([0, "public"])),
    ] {
        assert_eq!(hint_on(entry.clone(), modern(read("x:a")), result.clone()), expected);
        assert_eq!(hint_on(entry, read("x:a"), result), json!([null, null]));
    }
}

#[test]
fn contents_that_follow_from_answers_are_not_to_be_reused() {
    for (member, value) in [("requestState", json!("state")), ("inputResponses", json!({}))] {
        let mut retry = modern(read("x:a"));
        retry["params"][member] = value;
        let entry = resource().cache(CacheHint::public(MINUTE));
        assert_eq!(hint_on(entry, retry, contents()), json!([0, "private"]));
    }
}
