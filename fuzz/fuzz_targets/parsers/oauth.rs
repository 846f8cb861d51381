//! Challenges, metadata, registrations, redirects, tokens and stored records. The first part is the
//! server's refusal, and each other one answers the flow's next effect.

use std::time::Duration;

use http::{Request, Response};
use mcp_engine::{
    Now,
    oauth::{Challenge, Credentials, Effect, Flow, Input, OAuthConfig, Secret, Token},
};

use crate::{split_message, text};

pub fn run(parts: &[&[u8]]) {
    let mut parts = parts.iter().copied();
    let Some(refusal) = parts.next().and_then(response) else { return };
    let config = match refusal.body().first() {
        Some(b'm') => OAuthConfig::client_credentials(Credentials::secret("id", "secret")),
        _ => OAuthConfig::authorization_code("Fuzzer", "http://127.0.0.1:8123/callback"),
    };
    let mut request = Request::post("https://mcp.example/mcp").body(()).unwrap().into_parts().0;
    let Some(challenge) = Challenge::read(&request, &refusal.into_parts().0) else { return };

    let (start, later) = (Now::default(), Now::default() + Duration::from_secs(1 << 20));
    let first = Flow::answer(&config, challenge, None, [1; 32]);
    let Some(mut token) = follow(first, start, &mut parts) else { return };
    token.apply(&mut request);
    assert!(request.headers["authorization"].as_bytes().starts_with(b"Bearer "));
    if token.is_due(later) {
        follow(Flow::renew(&config, token, [2; 32]), later, &mut parts);
    }
}

fn follow<'a>(
    mut flow: Flow,
    now: Now,
    parts: &mut impl Iterator<Item = &'a [u8]>,
) -> Option<Token> {
    let mut input = Input::Start;
    loop {
        input = match flow.step(now, input).ok()? {
            Effect::Fetch(request) => {
                assert_eq!(request.uri().scheme_str(), Some("https"), "{}", request.uri());
                response(parts.next()?).map_or(Input::Unreachable("down".into()), Input::Fetched)
            }
            Effect::OpenBrowser(sign_in) => {
                assert!(sign_in.url().starts_with("https://"), "{}", sign_in.url());
                let state = sign_in.url().rsplit("state=").next()?.split(['&', '#']).next()?;
                Input::Redirected(text(parts.next()?).replace("STATE", state))
            }
            Effect::Load(_) => {
                let record = Some(text(parts.next()?)).filter(|it| !it.is_empty());
                Input::Loaded(record.map(Secret::new))
            }
            Effect::Save(..) => Input::Saved,
            Effect::Done(token) => return Some(token),
            other => panic!("{other:?}"),
        };
    }
}

fn response(bytes: &[u8]) -> Option<Response<Vec<u8>>> {
    let (status, headers, body) = split_message(bytes);
    let mut response = Response::builder().status(&*status).body(body.to_vec()).ok()?;
    *response.headers_mut() = headers;
    Some(response)
}
