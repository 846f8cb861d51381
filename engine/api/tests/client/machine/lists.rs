//! Pages and cache hints.

use super::*;

const LIST: &str = "tools/list";

fn page(names: &[&str], cursor: Option<&str>) -> Value {
    let tools = Value::from_iter(names.iter().map(|name| json!({"name": name, "inputSchema": {}})));
    json!({"tools": tools, "nextCursor": cursor})
}

fn lasting(seconds: i64, mut result: Value) -> Value {
    result["ttlMs"] = (seconds * 1000).into();
    result
}

fn listing(limits: Limits) -> Script {
    let mut script = Script::ready(config().limits(limits), MODERN, everything());
    script.start(Operation::request(LIST));
    script
}

impl Script {
    #[track_caller]
    fn names(&mut self) -> Value {
        column(self.outcome().unwrap()["tools"].as_array().unwrap(), "/name")
    }

    fn is_cached(&mut self, operation: Operation) -> bool {
        self.effects();
        let started = self.start(operation);
        self.machine.cancel(self.now, started);
        !self.effects().is_empty()
    }
}

#[test]
fn every_cursor_is_followed_even_an_empty_one() {
    let mut script = listing(Limits::default());
    let pages = [page(&["a"], Some("\"2")), page(&[], Some("")), page(&["b"], None)];
    assert_eq!(
        column(&pages.map(|it| script.reply(LIST, it)), "/cursor"),
        json!([null, "\"2", ""])
    );
    assert_eq!(script.names(), json!(["a", "b"]));
}

#[test]
fn a_list_ends_if_an_empty_cursor_leads_back_to_its_start() {
    let (first, last) = (page(&["a"], Some("2")), page(&["b"], Some("")));
    for (pages, names) in
        [(vec![&last, &last], json!(["b"])), (vec![&first, &last, &first], json!(["a", "b"]))]
    {
        let mut script = listing(Limits::default());
        pages.into_iter().for_each(|page| drop(script.reply(LIST, page.clone())));
        assert_eq!(script.names(), names);
    }
}

#[test]
fn a_cursor_of_the_callers_own_gives_one_page() {
    let mut script = Script::of(MODERN);
    script.start(operation(LIST, json!({"cursor": "2"})));
    script.reply(LIST, page(&["b"], Some("3")));
    assert_eq!(script.outcome().unwrap()["nextCursor"], "3");
}

#[test]
fn a_cursor_that_repeats_is_named() {
    let mut script = listing(Limits::default());
    ["one", "two", "one"]
        .into_iter()
        .for_each(|it| drop(script.reply(LIST, page(&["a"], Some(it)))));
    assert_fails(script.outcome(), Protocol, &["`one`"]);
}

#[test]
fn an_endless_list_stops_at_a_limit() {
    for (limits, pages) in
        [(Limits::default().list_pages(3), 4), (Limits::default().message_bytes(1000), 5)]
    {
        let mut script = listing(limits);
        let mut served = 0;
        while let Some(request) = script.next() {
            served += 1;
            script.receive(result(&request, page(&[&"x".repeat(200)], Some(&served.to_string()))));
        }
        assert!(served <= pages, "{served}");
        assert_fails(script.outcome(), Protocol, &["list_pages", "message_bytes"]);
    }
}

#[test]
fn a_malformed_tool_is_left_out_and_reported() {
    let mut script = listing(Limits::default());
    let mut tools = page(&["a", "b", "c"], None);
    tools["tools"][1]["name"] = 7.into();
    script.reply(LIST, tools);
    assert!(matches!(script.machine.poll_effect(), Some(ClientEffect::Diagnostic(_))));
    assert_eq!(script.names(), json!(["a", "c"]));
}

#[test]
fn a_list_is_reused_until_its_first_page_goes_stale() {
    let mut script = listing(Limits::default());
    script.reply(LIST, lasting(5, page(&["a"], Some("2"))));
    script.reply(LIST, lasting(60, page(&["b"], None)));
    script.wait(seconds(4));
    assert!(script.is_cached(Operation::request(LIST)));
    assert!(!script.is_cached(Operation::request(LIST).fresh()));
    script.wait(seconds(1));
    assert!(!script.is_cached(Operation::request(LIST)));
}

#[test]
fn nothing_is_kept_without_a_lifetime_or_without_room() {
    for (lifetime, room) in [(0, 9999), (-1, 9999), (60, 100)] {
        let mut script = listing(Limits::default().cache_bytes(room));
        script.reply(LIST, lasting(lifetime, page(&["a"], None)));
        assert!(!script.is_cached(Operation::request(LIST)));
    }
}

#[test]
fn a_change_spoils_a_list_even_while_it_is_on_its_way() {
    for order in [[0, 1], [1, 0]] {
        let mut script = listing(Limits::default());
        let listed = result(&script.expect(LIST), lasting(60, page(&["a"], None)));
        let messages = [listed, notification(TOOLS_CHANGED, json!({}))];
        order.into_iter().for_each(|at| script.receive(&messages[at]));
        assert!(!script.is_cached(Operation::request(LIST)));
    }
}

#[test]
fn a_resource_is_kept_by_its_uri_until_it_changes_or_the_cache_is_cleared() {
    let read = |uri: &str| operation("resources/read", json!({"uri": uri}));
    let mut script = Script::of(MODERN);
    for uri in ["a:1", "a:2"] {
        script.start(read(uri));
        script.reply("resources/read", lasting(60, json!({"contents": []})));
    }
    script.receive(notification("notifications/resources/updated", json!({"uri": "a:1"})));
    assert_eq!(["a:1", "a:2"].map(|uri| script.is_cached(read(uri))), [false, true]);
    script.machine.clear_cache();
    assert!(!script.is_cached(read("a:2")));
}

#[test]
fn a_result_that_depends_on_a_round_of_questions_is_not_kept() {
    let (mut script, read) =
        (Script::of(MODERN), operation("resources/read", json!({"uri": "a:1"})));
    script.start(read.clone());
    script.reply("resources/read", json!({"resultType": "input_required", "requestState": "s"}));
    script.wait(seconds(1));
    script.reply("resources/read", lasting(60, json!({"contents": []})));
    assert!(!script.is_cached(read));
}
