//! Auth providers, and the scopes that `authorize` gives.

use super::{
    listen::{Requests, Script},
    *,
};

const RESOURCE: &str = "https://shop.example/mcp";

/// Acts out whatever the token says.
struct Gate(AuthMetadata);

impl AuthProvider for Gate {
    fn metadata(&self) -> AuthMetadata {
        self.0.clone()
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        resource: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        assert!(!format!("{token:?}").contains(token.reveal()));
        Box::pin(async move {
            match token.reveal() {
                "good" if resource == RESOURCE => Ok(Identity::new("ada").with_scopes(["read"])),
                "banned" => Err(AuthError::Denied),
                "narrow" => Err(AuthError::InsufficientScope(vec!["read".into(), "write".into()])),
                "down" => Err(AuthError::Unavailable("hunter2".into())),
                "panic" => panic!("hunter2"),
                "slow" => std::future::pending().await,
                _ => Err(AuthError::InvalidToken),
            }
        })
    }
}

fn metadata() -> AuthMetadata {
    AuthMetadata::new(["https://auth.example"]).scopes(["read"])
}

fn guarded() -> ServerBuilder {
    let whoami = |cx: Context| cx.identity().unwrap().principal().to_owned();
    builder(Tool::new(whoami)).auth(Gate(metadata()))
}

fn authorize(server: &Server, token: &str) -> Result<AuthScope, AuthError> {
    server.authorize(token, RESOURCE, &Cancellation::new()).wait()
}

#[test]
fn a_scope_carries_the_verified_identity_to_the_handler() {
    let server = guarded().build().unwrap();
    let scope = authorize(&server, "good").unwrap();
    assert!(scope.identity().has_scope("read"));
    assert_eq!(text(&ask(&server.clone(), call_t(1), HandleOptions::new().auth(scope))), "ada");
}

#[test]
fn only_the_server_that_gave_a_scope_accepts_it() {
    let issuer = guarded().build().unwrap();
    for other in [guarded().build().unwrap(), serve(Tool::new(|| ()))] {
        let options = HandleOptions::new().auth(authorize(&issuer, "good").unwrap());
        let outcome = other.handle(message(call_t(1)), options).wait();
        assert!(matches!(outcome, Err(ServeError::Unauthorized)));
    }
}

#[test]
fn without_a_scope_nothing_is_served_even_after_one_was_spent() {
    let server = guarded().build().unwrap();
    ask(&server, call_t(1), HandleOptions::new().auth(authorize(&server, "good").unwrap()));
    for request in [call_t(1), ping(1), initialize(LEGACY)] {
        let outcome = server.handle(message(request), HandleOptions::new()).wait();
        assert!(matches!(outcome, Err(ServeError::Unauthorized)));
    }
}

#[test]
fn a_scope_does_not_keep_its_server_alive() {
    let held = Arc::new(());
    let its = held.clone();
    let server = guarded().provide(move |_: Context| Ok(its.clone())).build().unwrap();
    let _scope = authorize(&server, "good").unwrap();
    drop(server);
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn each_refusal_has_its_status_and_hides_its_cause() {
    let server = guarded().build().unwrap();
    for (token, status) in [
        ("", 400),
        ("two words", 400),
        ("forged", 401),
        ("banned", 403),
        ("narrow", 403),
        ("down", 503),
        ("panic", 503),
    ] {
        let error = authorize(&server, token).unwrap_err();
        assert_eq!(error.status(), status, "{token}");
        assert!(!error.to_string().contains("hunter2"));
    }
    assert_mentions(authorize(&server, "narrow").unwrap_err(), &["read write"]);
    let elsewhere = server.authorize("good", "https://other.example", &Cancellation::new());
    assert_eq!(elsewhere.wait().unwrap_err().status(), 401);
    assert_eq!(authorize(&serve(Tool::new(|| ())), "good").unwrap_err().status(), 503);
}

#[test]
fn authorize_stops_at_a_cancel_or_a_close() {
    let (server, cancellation) = (guarded().build().unwrap(), Cancellation::new());
    let cancelled = Task::start(server.authorize("slow", RESOURCE, &cancellation));
    let mut closed = Task::start(server.authorize("slow", RESOURCE, &Cancellation::new()));
    cancellation.cancel();
    assert!(matches!(cancelled.join(), Err(AuthError::Cancelled)));
    assert!(!closed.settle());
    server.close();
    assert!(matches!(closed.join(), Err(AuthError::Cancelled)));
}

#[test]
fn a_server_with_auth_listens_only_on_a_request_transport() {
    let server = guarded().build().unwrap();
    let messages = server.listen(Script([].into(), mpsc::channel().0)).wait();
    for outcome in [messages, Connection::to(&server).task.join()] {
        assert!(matches!(outcome, Err(ServeError::UnauthenticatedTransport)));
    }
    server.listen(Requests(|_| async { Ok(()) })).wait().unwrap();
}

#[test]
fn the_metadata_is_checked_at_build_and_can_be_inspected() {
    assert_eq!(guarded().build().unwrap().auth_metadata(), Some(&metadata()));
    for (metadata, fault) in
        [(AuthMetadata::new([""; 0]), "authorization server"), (metadata().scopes(["a b"]), "a b")]
    {
        assert_mentions(guarded().auth(Gate(metadata)).build().unwrap_err(), &[fault]);
    }
}

#[test]
fn the_error_hook_is_not_told_the_identity() {
    let log = Log::default();
    let its_log = log.clone();
    let server = (builder(Tool::new(|| Err::<(), _>("down".into()))).auth(Gate(metadata())))
        .on_error(move |_, details| its_log.push(format_args!("{details:?}")))
        .build()
        .unwrap();
    ask(&server, call_t(1), HandleOptions::new().auth(authorize(&server, "good").unwrap()));
    assert!(!only(log.take()).contains("ada"));
}
