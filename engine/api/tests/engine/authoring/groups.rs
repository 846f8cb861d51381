//! Entries that are built apart from a server, and mounted in one.

use super::*;

fn issues() -> Group {
    Group::new().tool("open", Tool::new(|| "Opened")).prompt("triage", Prompt::new(|| "Sort them"))
}

fn names(server: &Server) -> Vec<String> {
    server.tools().iter().map(|tool| tool.name.clone()).collect()
}

#[test]
fn tools_and_prompts_get_the_prefix() {
    let nested = Group::new().mount("issues", issues());
    let server =
        empty().mount("a", issues()).mount("b.", issues()).mount("", issues()).mount("c", nested);
    let server = server.build().unwrap();
    assert_eq!(names(&server), ["a_open", "b.open", "open", "c_issues_open"]);

    let send = |request| ask(&server, modern(request), HandleOptions::new());
    assert_eq!(text(&send(call(1, "c_issues_open", json!({})))), "Opened");
    let prompt = send(request(1, "prompts/get", json!({"name": "a_triage"})));
    assert_mentions(&prompt["result"], &["Sort them"]);
}

#[cfg(feature = "resources")]
#[test]
fn uris_stay_as_they_are() {
    let docs = Group::new().resource("docs://index", Resource::new(|| "Contents"));
    let server = empty().mount("manual", docs).build().unwrap();
    let response = ask(&server, modern(read("docs://index")), HandleOptions::new());
    assert_eq!(response["result"]["contents"][0]["text"], "Contents");
}

#[test]
fn a_clash_fails_the_build_with_the_whole_name() {
    let clash = empty().tool("a_open", Tool::new(|| "")).mount("a", issues()).build();
    assert_mentions(clash.unwrap_err(), &["a_open"]);
}

#[test]
fn a_group_comes_and_goes_whole_while_serving() {
    let server = empty().changing(List::Tools).changing(List::Prompts);
    let server = server.prompt("b_triage", Prompt::new(|| "")).build().unwrap();
    server.catalog().apply(Edits::new().mount("a", issues())).unwrap();
    assert_eq!(names(&server), ["a_open"]);

    let clash = server.catalog().apply(Edits::new().mount("b", issues()));
    assert_mentions(clash.unwrap_err(), &["b_triage"]);
    server.catalog().apply(Edits::new().unmount("a", issues())).unwrap();
    assert_eq!(names(&server), [""; 0]);
}
