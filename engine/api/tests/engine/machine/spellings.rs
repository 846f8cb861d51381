//! No spelling of a URI gets past the entry that guards it.

use super::*;

const RESTRICTED: [&str; 5] = [
    "docs://private/x",
    "docs://payroll",
    "docs://café/menu",
    "docs://users/7",
    "docs://report?kind=secret",
];

/// The restricted entries, beside a wide open template or else a source.
fn docs(open: Option<&str>) -> Peer {
    let mut config = config(Limits::default());
    let template = |text: &str| Entry::from(wire::ResourceTemplate::new(text, "t"));
    let is_staff = |caller: &Identity| caller.has_scope("staff");
    config.offer_changes(List::Resources);
    for uri in ["docs://payroll", "docs://users/7", "docs://report?kind=secret"] {
        config.add_resource(Entry::from(wire::Resource::new(uri, "r")).scopes(["staff"])).unwrap();
    }
    config.add_resource_template(template("docs://private/{name}").scopes(["staff"])).unwrap();
    config.add_resource_template(template("docs://café{/name}").visible_to(is_staff)).unwrap();
    match open {
        Some(open) => config.add_resource_template(template(open)).unwrap(),
        None => config.offer_resource_source(),
    }
    Peer::of(config, MODERN)
}

fn caller(scope: &str) -> Delivery<'static> {
    Delivery::from(Lane::MAIN).identity(Identity::new("ada").with_scopes([scope]))
}

fn reaches_a_handler(peer: &mut Peer, scope: &str, uri: &str) -> bool {
    peer.send_from(caller(scope), modern(read(uri)));
    let calls = peer.calls();
    for call in &calls {
        peer.finish(call, "");
    }
    only(peer.output());
    !calls.is_empty()
}

fn hears_of(peer: &mut Peer, scope: &str, uri: &str) -> bool {
    peer.send_from(caller(scope), modern(listen(9, json!({"resourceSubscriptions": [uri]}))));
    peer.machine.publish(&Change::Resource(uri.into()));
    let has_heard =
        peer.output().iter().any(|it| it["method"] == "notifications/resources/updated");
    peer.send(cancel(9));
    has_heard
}

/// Another spelling, by which some handler or file system reaches the same thing.
fn respell(uri: &str, luck: &mut fastrand::Rng) -> String {
    let (path, query) = uri["docs://".len()..].split_once('?').unwrap_or((&uri[7..], ""));
    let mut spelled = String::from(*luck.choice(&["docs://", "docs:///", "docs://./"]).unwrap());
    for name in path.split('/') {
        let name = match luck.u8(..4) {
            0 => name.replace('é', "e\u{301}").replace('7', "007"),
            _ => name.to_owned(),
        };
        for character in name.chars() {
            let character = if luck.bool() {
                character.to_uppercase().to_string()
            } else {
                character.to_string()
            };
            match luck.u8(..8) {
                0 => spelled.extend(character.bytes().map(|byte| format!("%{byte:02x}"))),
                1 => spelled.extend(character.bytes().map(|byte| format!("%25{byte:02X}"))),
                _ => spelled.push_str(&character),
            }
        }
        spelled += luck.choice(["", "", "", ".", "%20", "::$DATA", ";a=1"]).unwrap();
        spelled += luck.choice(["/", "/", "//", "\\", "%2F", "%5c", "/./", "/a/../"]).unwrap();
    }
    if luck.bool() && spelled.ends_with('/') {
        spelled.pop();
    }
    match query {
        "" => spelled + luck.choice(["", "?v=1", "#top", "?v=1#top", "%00.txt"]).unwrap(),
        _ => format!("{spelled}?{}{query}", luck.choice(["", "v=1&"]).unwrap()),
    }
}

#[test]
fn a_guest_can_neither_read_nor_watch_any_spelling_and_staff_can() {
    let mut luck = fastrand::Rng::with_seed(11);
    for open in [Some("docs://{+path}{?v}"), Some("docs://{+path}"), None] {
        let mut peer = docs(open);
        for _ in 0..1000 {
            let uri = respell(luck.choice(RESTRICTED).unwrap(), &mut luck);
            assert!(!reaches_a_handler(&mut peer, "guest", &uri), "{uri} beside {open:?}");
            assert!(!hears_of(&mut peer, "guest", &uri), "{uri} beside {open:?}");
            assert!(reaches_a_handler(&mut peer, "staff", &uri) || uri.contains('#'), "{uri}");
            assert!(hears_of(&mut peer, "staff", &uri), "{uri}");
        }
    }
}

/// One restricted entry and one open template, added in either order.
fn pair(restricted: &str, open: &str, open_is_first: bool) -> Peer {
    let mut config = config(Limits::default());
    let template = |text: &str| Entry::from(wire::ResourceTemplate::new(text, "t"));
    config.offer_changes(List::Resources);
    let mut templates = vec![template(open)];
    if restricted.contains('{') {
        templates.insert(usize::from(open_is_first), template(restricted).scopes(["staff"]));
    } else {
        let resource = Entry::from(wire::Resource::new(restricted, "r"));
        config.add_resource(resource.scopes(["staff"])).unwrap();
    }
    for template in templates {
        config.add_resource_template(template).unwrap();
    }
    Peer::of(config, MODERN)
}

#[test]
fn an_open_template_that_only_overlaps_is_no_way_in_whatever_its_names_and_place() {
    let mut luck = fastrand::Rng::with_seed(11);
    for _ in 0..500 {
        let names = [(); 3].map(|()| luck.choice(["a", "hr", "acme", "engineering"]).unwrap());
        // Each fixes a name that the other leaves to a variable.
        let theirs = luck.usize(..3);
        let ours = (theirs + luck.usize(1..3)) % 3;
        let mut template = |fixed: usize, free: usize| {
            let part = |at: usize| match at == fixed || at != free && luck.bool() {
                true => names[at].to_owned(),
                false => format!("{{v{at}}}"),
            };
            format!("docs://{}", [0, 1, 2].map(part).join("/"))
        };
        let (restricted, open) = (template(theirs, ours), template(ours, theirs));
        let open = open.replace("{v2}", luck.choice(["{v2}", "{+v2}"]).unwrap());
        let mut peer = pair(&restricted, &open, luck.bool());
        let plain = format!("docs://{}", names.join("/"));
        assert!(reaches_a_handler(&mut peer, "staff", &plain));
        for uri in [respell(&plain, &mut luck), plain] {
            assert!(!reaches_a_handler(&mut peer, "guest", &uri), "{uri}: {restricted}, {open}");
            assert!(!hears_of(&mut peer, "guest", &uri), "{uri}: {restricted}, {open}");
        }
    }
}

#[test]
fn a_restricted_entry_guards_its_own_and_no_more_in_either_order() {
    for (restricted, open, uri, is_open) in [
        ("d://{team}/hr/{name}", "d://acme/{+path}", "d://acme/hr/a/b", false),
        ("d://{team}/hr/{name}", "d://acme/{+path}", "d://acme/hr/x", false),
        ("d://{team}/hr/{name}", "d://acme/{+path}", "d://acme/it/x", true),
        ("d://{team}/hr/{name}", "d://{+path}", "d://C%23/HR/x", false),
        ("d://hr/{name}", "d://hr/{+path}", "d://hr/a/b", false),
        ("d://hr/{name}{.ext}", "d://{+path}", "d://hr/a/b", false),
        ("d://{name}/raw", "d://{+path}", "d://a/raw/b", true),
        ("d://payroll", "d://{+path}", "d://payroll%23x", false),
        ("u://v/1.5", "u://v/{id}", "u://v/1.50", false),
        ("u://v/1.5", "u://v/{id}", "u://v/15e-1", false),
        ("u://v/1.5", "u://v/{id}", "u://v/1.51", true),
        ("u://v/1e20", "u://v/{id}", "u://v/100000000000000000000", false),
        ("u://v?n=1.5", "u://v{?n}", "u://v?n=0.15e%2B1", false),
        ("u://v/{major}.{minor}", "u://{+path}", "u://V/1.0", false),
        ("u://{id}/private", "u://{id}/posts/{slug}", "u://1/posts/private", true),
        ("r://{owner}/settings", "r://{owner}/files/{+path}", "r://ada/files/app/settings", true),
        ("d://{name}", "d://tags/{tag}", "d://tags/%23rust", true),
        ("d://{name}", "d://{name}/summary", "d://C%23/summary", true),
        ("d://{name}", "d://{name}/summary", "d://why%3F/summary", true),
        ("d://{name}", "d://tags/{tag}", "d://tags/..%23", false),
    ] {
        for open_is_first in [false, true] {
            let mut peer = pair(restricted, open, open_is_first);
            assert_eq!(reaches_a_handler(&mut peer, "guest", uri), is_open, "{uri}");
            assert_eq!(hears_of(&mut peer, "guest", uri), is_open, "{uri}");
            assert!(reaches_a_handler(&mut peer, "staff", uri), "{uri}");
        }
    }
}

#[test]
fn what_a_handler_makes_of_its_variables_is_guarded_too() {
    for (open, uri) in [
        ("docs://{+path}{?v}", "docs://private/x?v=1"),
        ("docs://{+path}", "docs://private/deeper/x"),
        ("docs://{+path}", "docs://me@payroll:80"),
        ("docs://{+path}{.format}", "docs://payroll.json"),
        ("docs://{names}", "docs://private,x"),
        ("docs://users/{id}", "docs://users/7e0"),
    ] {
        assert!(!reaches_a_handler(&mut docs(Some(open)), "guest", uri), "{uri}");
        assert!(reaches_a_handler(&mut docs(Some(open)), "staff", uri), "{uri}");
    }
}

#[test]
fn a_neighbour_of_a_restricted_uri_stays_open() {
    let mut peer = docs(Some("docs://{+path}{?v}"));
    for uri in [
        "privateer/x",
        "payroll2",
        "payroll/faq",
        "Public/x?v=1",
        "cafe/menu",
        "users/70",
        "report?v=1",
    ] {
        assert!(reaches_a_handler(&mut peer, "guest", &format!("docs://{uri}")), "{uri}");
    }
}

#[test]
fn a_narrow_open_template_stays_open_beside_a_wide_restricted_one() {
    let mut config = config(Limits::default());
    let template = |text: &str| Entry::from(wire::ResourceTemplate::new(text, "t"));
    config.add_resource_template(template("docs://public/{name}")).unwrap();
    config.add_resource_template(template("docs://{+path}").scopes(["staff"])).unwrap();
    let mut peer = Peer::of(config, MODERN);
    assert!(reaches_a_handler(&mut peer, "guest", "docs://public/Read%20me"));
    assert!(reaches_a_handler(&mut peer, "guest", "docs://public/%23rust"));
    assert!(!reaches_a_handler(&mut peer, "guest", "docs://public/..%2Fpayroll"));
}

#[test]
fn a_source_does_not_list_what_is_hidden() {
    let mut peer = docs(None);
    peer.send_from(caller("guest"), modern(request(1, "resources/list", json!({}))));
    let listed = ["docs://café/menu", "docs://news"].map(|uri| wire::Resource::new(uri, "r"));
    let page = Reply::try_from(wire::ListResourcesResult::new(listed)).unwrap();
    let call = only(peer.calls());
    peer.machine.respond(peer.now, call.id(), page);
    let page = only(peer.output()).to_string();
    assert!(page.contains("docs://news") && !page.contains("menu"), "{page}");
}

#[test]
fn a_subscriber_stops_hearing_of_a_uri_that_becomes_restricted() {
    let mut config = config(Limits::default());
    config.offer_changes(List::Resources);
    let mut peer = Peer::of(config.clone(), MODERN);
    peer.send_from(caller("guest"), modern(listen(1, json!({"resourceSubscriptions": ["x:a"]}))));
    only(peer.output());
    config.add_resource(Entry::from(wire::Resource::new("x:a", "a")).scopes(["staff"])).unwrap();
    peer.machine.reconfigure(Arc::new(config));
    peer.machine.publish(&Change::Resource("x:a".into()));
    peer.assert_silent();
}

#[test]
fn an_accent_matches_whether_or_not_it_is_encoded() {
    let mut config = config(Limits::default());
    config.add_resource(wire::Resource::new("x://thé", "r")).unwrap();
    config.add_resource_template(wire::ResourceTemplate::new("x://menu/café/{name}", "t")).unwrap();
    let mut peer = Peer::of(config, MODERN);
    for (id, folder) in ["café", "caf%C3%A9", "caf%c3%a9"].into_iter().enumerate() {
        let params = json!({"uri": format!("x://menu/{folder}/tea")});
        assert_eq!(
            peer.start(modern(request(id, "resources/read", params))).arguments(),
            r#"{"name":"tea"}"#
        );
    }
    assert_error(
        &peer.ask(modern(request(4, "resources/read", json!({"uri": "x://menu%2Fcafé/tea"})))),
        -32602,
        &["not found"],
    );
    assert_eq!(
        peer.start(modern(request(5, "resources/read", json!({"uri": "x://th%C3%A9"}))))
            .request()
            .name(),
        Some("x://thé")
    );
}

#[test]
fn a_handler_cannot_make_public_what_is_restricted_or_follows_from_answers() {
    let hints = |request: Value| {
        let mut peer = docs(Some("docs://{+path}"));
        peer.send_from(caller("staff"), modern(request));
        let call = only(peer.calls());
        let result = json!({"contents": [], "cacheScope": "public", "ttlMs": 5});
        let result: wire::ReadResourceResult = serde_json::from_value(result).unwrap();
        peer.machine.respond(peer.now, call.id(), Reply::try_from(result).unwrap());
        let response = only(peer.output());
        json!([response["result"]["cacheScope"], response["result"]["ttlMs"]])
    };
    assert_eq!(hints(read("docs://news")), json!(["public", 5]));
    assert_eq!(hints(read("docs://payroll")), json!(["private", 5]));
    assert_eq!(hints(read("docs://PAYROLL")), json!(["private", 5]));
    let retry = request(1, "resources/read", json!({"uri": "docs://news", "inputResponses": {}}));
    assert_eq!(hints(retry), json!(["private", 0]));
}
