//! The HTTP checks. Each part is a request, in which `SESSION` stands for the last session's id.

use std::{future::poll_fn, pin::Pin, sync::LazyLock, time::Duration};

use http::{Request, Response, header};
use http_body::Body;
use mcp_engine::{Limits, runtime::BoxFuture, server::*, testing::Clock};
use serde_json::{Value, json};

use crate::{PATIENCE, split_message, text};

static SERVER: LazyLock<ServerBuilder> = LazyLock::new(|| {
    let fields = json!({
        "region": {"type": "string", "x-mcp-header": "Region"},
        "count": {"type": "integer", "x-mcp-header": "Count"},
    });
    let slow = async |cx: Context| {
        cx.progress(Progress::new(1));
        cx.sleep(Duration::from_secs(1)).await
    };
    let echo = Tool::new(async |input: Value| input);
    Server::builder("server", "1")
        .limits(Limits::default().message_bytes(1024))
        .changing(List::Tools)
        .tool("echo", echo.input_schema(json!({"type": "object", "properties": fields})))
        .tool("slow", Tool::new(slow))
});

struct OneToken;

impl AuthProvider for OneToken {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://login.example"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        let is_good = token.reveal() == "good";
        Box::pin(
            async move { is_good.then(|| Identity::new("ada")).ok_or(AuthError::InvalidToken) },
        )
    }
}

pub fn run(requests: &[&[u8]], has_auth: bool) {
    let (clock, options) = (Clock::new(), HttpOptions::new().sessions(2));
    let (builder, options) = match has_auth {
        true => (SERVER.clone().auth(OneToken), options.url("http://localhost/mcp")),
        false => (SERVER.clone(), options),
    };
    let server = builder.build().unwrap().with_runtime(clock.clone());
    let (service, mut session) = (HttpService::new(&server, options).unwrap(), String::new());
    for request in requests {
        let Some(request) = read(request, &session) else { continue };
        let shows = |name, words: &[&str]| {
            let mut values = request.headers().get_all(name).iter();
            values.any(|it| {
                words.iter().any(|word| text(it.as_bytes()).to_lowercase().contains(word))
            })
        };
        let is_local = |name| shows(name, &["localhost", "127.", "["]);
        let may_enter = (is_local(header::HOST) || request.uri().host().is_some())
            && (is_local(header::ORIGIN) || !request.headers().contains_key(header::ORIGIN))
            && (shows(header::AUTHORIZATION, &["good"]) || !has_auth);
        let is_post = request.method() == "POST";

        let response = clock.run(PATIENCE, service.respond(request)).expect("the request hangs");
        assert!(may_enter || !is_post || response.status().is_client_error(), "a stranger got in");
        assert_ne!(response.status(), 500);
        if let Some(id) = response.headers().get("mcp-session-id") {
            session = id.to_str().unwrap().into();
        }
        check_body(&clock, response);
    }
    drop(service);
    clock.advance(PATIENCE);
    assert_eq!(clock.tasks(), 0, "a session outlives its service");
}

fn read(bytes: &[u8], session: &str) -> Option<Request<String>> {
    let (first, mut headers, body) = split_message(bytes);
    for value in headers.values_mut().filter(|value| *value == "SESSION") {
        *value = session.parse().unwrap();
    }
    let (method, uri) = first.split_once(' ')?;
    let mut request = Request::builder().method(method).uri(uri).body(text(body)).ok()?;
    *request.headers_mut() = headers;
    Some(request)
}

fn check_body(clock: &Clock, response: Response<HttpBody>) {
    let (head, mut body) = response.into_parts();
    let mut bytes = Vec::new();
    clock.run(Duration::from_secs(2), async {
        while let Some(Ok(frame)) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {
            bytes.extend(frame.into_data().unwrap());
        }
    });
    let is_json = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let body = str::from_utf8(&bytes).unwrap();
    match head.headers.get(header::CONTENT_TYPE).map(|it| it.to_str().unwrap()) {
        Some("application/json") => assert!(is_json(body), "{body}"),
        Some(_) => {
            let mut data = body.lines().filter_map(|line| line.strip_prefix("data: "));
            assert!(data.all(|it| it.is_empty() || is_json(it)), "{body}");
        }
        None => assert_eq!(body, ""),
    }
}
