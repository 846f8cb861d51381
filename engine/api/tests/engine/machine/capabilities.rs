//! What a server declares, and which methods it has, follow from what it offers.

use super::*;

type Offer = fn(&mut ServerConfig);

fn offering(offer: Offer) -> ServerConfig {
    let mut config = ServerConfig::new(Implementation::new("shop", "1"));
    offer(&mut config);
    config
}

fn declared(config: ServerConfig, revision: Revision) -> Value {
    let opening = match revision.era() {
        Era::Legacy => initialize(revision),
        _ => modern(request(1, "server/discover", json!({}))),
    };
    Peer::of(config, MODERN).ask(opening)["result"]["capabilities"].take()
}

#[test]
fn only_what_is_offered_is_declared() {
    let cases: [(Offer, Value); 11] = [
        (|_| {}, json!({})),
        (|it| it.add_prompt(wire::Prompt::new("p")).unwrap(), json!({"prompts": {}})),
        (|it| it.offer_prompt_source(), json!({"prompts": {}})),
        (|it| it.add_resource(wire::Resource::new("x:a", "a")).unwrap(), json!({"resources": {}})),
        (
            |it| it.add_resource_template(wire::ResourceTemplate::new("x:{a}", "a")).unwrap(),
            json!({"resources": {}}),
        ),
        (|it| it.offer_resource_source(), json!({"resources": {}})),
        (|it| it.offer_completions(), json!({"completions": {}})),
        (|it| it.offer_logging(), json!({"logging": {}})),
        (|it| it.offer_changes(List::Tools), json!({"tools": {"listChanged": true}})),
        (|it| it.offer_changes(List::Prompts), json!({"prompts": {"listChanged": true}})),
        (
            |it| it.offer_changes(List::Resources),
            json!({"resources": {"listChanged": true, "subscribe": true}}),
        ),
    ];
    for (offer, expected) in cases {
        for revision in [LEGACY, MODERN] {
            assert_eq!(declared(offering(offer), revision), expected);
        }
    }
}

#[test]
fn a_revision_is_not_told_of_capabilities_that_it_lacks() {
    let config = offering(|it| {
        it.offer_completions();
        it.offer_tasks();
    });
    for (revision, expected) in [
        (Revision::V2024_11_05, json!({})),
        (LEGACY, json!({"completions": {}})),
        (MODERN, json!({"completions": {}, "extensions": {wire::TASKS_EXTENSION: {}}})),
    ] {
        assert_eq!(declared(config.clone(), revision), expected);
    }
}

#[test]
fn every_revision_is_told_of_an_extension() {
    let config =
        offering(|it| it.offer_extension("com.example/search", wire::Object::new()).unwrap());
    for revision in Revision::all() {
        assert_eq!(
            declared(config.clone(), revision),
            json!({"extensions": {"com.example/search": {}}})
        );
    }
}

#[test]
fn changes_are_not_promised_without_a_session() {
    let mut peer = Peer::of(offering(|it| it.offer_changes(List::Resources)), MODERN);
    let from = || Delivery::from(Lane::MAIN).protocol_version(LEGACY.as_str());
    peer.send_from(from(), initialize(LEGACY));
    assert_eq!(only(peer.output())["result"]["capabilities"], json!({"resources": {}}));
    peer.machine.publish(&Change::List(List::Resources));
    peer.assert_silent();
}

#[test]
fn a_method_that_is_not_offered_is_not_found() {
    for method in [
        "prompts/list",
        "prompts/get",
        "resources/list",
        "resources/templates/list",
        "resources/read",
        "resources/subscribe",
        "completion/complete",
        "logging/setLevel",
        "subscriptions/listen",
    ] {
        for revision in [LEGACY, MODERN] {
            let request = under(revision, request(1, method, json!({})));
            assert_error(&Peer::new().ask(request), -32601, &[method]);
        }
    }
}

#[test]
fn a_method_of_the_other_era_is_not_found() {
    let config = offering(|it| {
        it.offer_logging();
        it.offer_changes(List::Resources);
    });
    for (revision, method) in [
        (MODERN, "logging/setLevel"),
        (MODERN, "resources/subscribe"),
        (MODERN, "resources/unsubscribe"),
        (LEGACY, "subscriptions/listen"),
    ] {
        let request = under(revision, request(1, method, json!({})));
        assert_error(&Peer::of(config.clone(), revision).ask(request), -32601, &[method]);
    }
}

#[test]
fn a_refused_extension_leaves_the_first_as_it_was() {
    let mut config = offering(|_| {});
    let settings = |depth: u32| wire::Object::from_iter([("depth".into(), json!(depth))]);
    config.offer_extension("com.example/search", settings(1)).unwrap();
    config.offer_extension("com.example/search", settings(2)).unwrap_err();
    assert_eq!(
        config.capabilities().extensions.unwrap()["com.example/search"],
        json!({"depth": 1})
    );
}
