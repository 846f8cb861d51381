//! Callers on transports that carry no credentials.

use super::*;

fn server(scopes: &[&str]) -> Server {
    let who = Tool::new(|cx: Context| cx.identity().unwrap().principal().to_owned());
    let owner = Identity::new("owner").with_scopes(scopes.iter().copied());
    builder(who.scopes(["write"])).local_identity(owner).build().unwrap()
}

/// The responses to a call of `t` in each era.
fn call_on_a_stream(server: &Server) -> [Value; 2] {
    let (mut modern, mut legacy) = (Connection::to(server), Connection::to(server));
    modern.send(call_t(1));
    legacy.send(initialize(LEGACY));
    legacy.receive(1);
    legacy.send(call(1, "t", json!({})));
    [only(modern.receive(1)), only(legacy.receive(1))]
}

#[test]
fn the_local_identity_is_held_to_scopes_like_any_other() {
    for response in call_on_a_stream(&server(&["write"])) {
        assert_eq!(text(&response), "owner");
    }
    for response in call_on_a_stream(&server(&["read"])) {
        assert_mentions(&response["error"], &["write"]);
    }
}

#[test]
fn a_handle_can_name_another_caller() {
    let server = server(&[]).with_identity(Identity::new("ada").with_scopes(["write"]));
    for response in call_on_a_stream(&server) {
        assert_eq!(text(&response), "ada");
    }
    assert_eq!(text(&run(&server)), "ada");
}

#[test]
fn a_request_that_is_handed_over_does_not_get_the_local_identity() {
    let response = run(&server(&["write"]));
    assert!(response.get("result").is_none(), "{response}");
}
