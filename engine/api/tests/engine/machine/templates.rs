//! Matching URIs against RFC 6570 templates.

use super::*;

fn offering(templates: &[&str]) -> Result<ServerConfig, BuildError> {
    let mut config = config(Limits::default());
    for template in templates {
        config.add_resource_template(wire::ResourceTemplate::new(*template, "name"))?;
    }
    Ok(config)
}

/// The variables that the call gets, or null if there is no call.
fn matched(template: &str, uri: &str) -> Value {
    let mut peer = Peer::of(offering(&[template]).unwrap(), LEGACY);
    peer.send(read(uri));
    peer.calls().pop().map_or(Value::Null, |call| serde_json::from_str(call.arguments()).unwrap())
}

#[test]
fn each_operator_gives_back_the_values_that_it_expands() {
    for (template, uri, values) in [
        ("x:{a}", "x:Hello%20World", json!({"a": "Hello%20World"})),
        ("x:{a}/{b}", "x:é/ü", json!({"a": "é", "b": "ü"})),
        ("x:{a}{b}", "x:éü", json!({"a": "é", "b": "ü"})),
        ("x:{a,b}", "x:1024,768", json!({"a": "1024", "b": "768"})),
        ("x:{a,b}", "x:1024", json!({"a": "1024"})),
        ("x:{a*}", "x:r,g,b", json!({"a": ["r", "g", "b"]})),
        ("x:{a}.json", "x:v1.2.json", json!({"a": "v1.2"})),
        ("x:{a:1}/{a}", "x:c/cat", json!({"a": "cat"})),
        ("x:{a}/{a:1}", "x:cat/c", json!({"a": "cat"})),
        ("x:{+a}/here", "x:/foo/here/here", json!({"a": "/foo/here"})),
        ("x:{+a}{?b}", "x:foo/bar?b=1", json!({"a": "foo/bar", "b": "1"})),
        ("x:{+a}{#b}", "x:foo/bar#c/d", json!({"a": "foo/bar", "b": "c/d"})),
        ("x:{a}{.b}", "x:notes.tar.gz", json!({"a": "notes.tar", "b": "gz"})),
        ("x:{a}{.b}", "x:notes", json!({"a": "notes"})),
        ("x:www{.a*}", "x:www.example.com", json!({"a": ["example", "com"]})),
        ("x:r{/a,b}", "x:r/1/2", json!({"a": "1", "b": "2"})),
        ("x:r{/a,b}", "x:r/1", json!({"a": "1"})),
        ("x:r{/a*}{?b}", "x:r/1/2?b=3", json!({"a": ["1", "2"], "b": "3"})),
        ("x:r{/a*}", "x:r", json!({})),
        ("x:r{;a,b}", "x:r;a=1;b", json!({"a": "1", "b": ""})),
        ("x:r{?a,b}", "x:r?b=2&other=3&a=", json!({"a": "", "b": "2"})),
        ("x:r{?a,b}", "x:r", json!({})),
        ("x:r{?a*}", "x:r?a=1&a=2", json!({"a": ["1", "2"]})),
        ("x:r{?a}{&b}", "x:r?b=2", json!({"b": "2"})),
        ("x:r?fixed=yes{&a}", "x:r?fixed=yes&a=1", json!({"a": "1"})),
        ("x:r?a={a}{&b}", "x:r?a=1&b=2", json!({"a": "1", "b": "2"})),
        ("x:r?a={a}{&b,c}", "x:r?a=1&b=2&c=3", json!({"a": "1", "b": "2", "c": "3"})),
        ("x:{a}{;b,c}", "x:1;b=2;c=3", json!({"a": "1", "b": "2", "c": "3"})),
        ("x:{+a}{?b}", "x:p?b=why?", json!({"a": "p", "b": "why?"})),
        ("x:{+a}{?b}{&c}", "x:R&D?c=1", json!({"a": "R&D", "c": "1"})),
        ("x:{a}{/b}{?c}", "x:1?c=3", json!({"a": "1", "c": "3"})),
        ("x:{a}{.b}{;c}", "x:1;c=3", json!({"a": "1", "c": "3"})),
    ] {
        assert_eq!(matched(template, uri), values, "{template} {uri}");
    }
}

#[test]
fn a_uri_that_the_template_cannot_give_does_not_match() {
    for (template, uri) in [
        ("x:{a}", "y:1"),
        ("x:{a}", "x:"),
        ("x:{a}", "x:1/2"),
        ("x:{a}", "x:1?b=2"),
        ("x:{a}", "x:1#b"),
        ("x:{a}/end", "x:1/end/more"),
        ("x:r{/a}", "x:r/1/2"),
        ("x:r{?a}", "x:rest"),
    ] {
        assert_eq!(matched(template, uri), Value::Null, "{template} {uri}");
    }
}

/// A matcher that backtracks would not finish.
#[test]
fn a_long_uri_is_refused_by_an_ambiguous_template() {
    let uri = format!("x:{}", "a".repeat(8000));
    assert_eq!(matched("x:{+a}a{+b}a{+c}a{+d}a{+e}a{+f}!", &uri), Value::Null);
}

#[test]
fn a_malformed_template_cannot_be_added() {
    for template in ["x:{a", "x:a}", "x:{}", "x:{a,}", "x:{=a}", "x:{a-b}", "x:{a:0}", "x: {a}"] {
        assert_mentions(offering(&[template]).unwrap_err(), &[template]);
    }
    assert!(matches!(offering(&["x:{a}", "x:{a}"]), Err(BuildError::Duplicate { .. })));
}

#[test]
fn a_uri_goes_to_its_resource_then_to_the_first_template() {
    let mut config = offering(&["x:a/{b}", "x:{+all}"]).unwrap();
    config.add_resource(wire::Resource::new("x:a/own", "own")).unwrap();
    for (uri, owner) in [("x:a/own", None), ("x:a/1", Some("x:a/{b}")), ("x:b", Some("x:{+all}"))] {
        let call = Peer::of(config.clone(), LEGACY).start(read(uri));
        assert_eq!((call.request().name(), call.template()), (Some(uri), owner));
    }
}

#[test]
fn a_uri_may_be_as_long_as_its_limit() {
    let mut config = offering(&["x:{a}"]).unwrap();
    config.set_limits(Limits::default().uri_bytes(4));
    let mut peer = Peer::of(config, LEGACY);
    assert_error(&peer.ask(read("x:123")), -32602, &["uri_bytes"]);
    assert_eq!(peer.start(read("x:12")).arguments(), r#"{"a":"12"}"#);
}
