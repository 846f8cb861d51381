//! Runs `tests/interop/issuer.ts`, and gets tokens from it.

use http::Request;
use mcp_engine_tests::process::{self, HttpServer};
use serde_json::Value;

use crate::browser::send;

pub struct Issuer(HttpServer);

impl Issuer {
    pub fn start(options: &[&str]) -> Self {
        Self(HttpServer::of(process::node("issuer.ts").args(options)))
    }

    pub fn url(&self) -> &str {
        self.0.url()
    }

    /// An access token for `resource`, by the grant `client_credentials`.
    pub fn token(&self, client: &str, resource: &str) -> String {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .append_pair("client_id", client)
            .append_pair("client_secret", "for-tests-only")
            .append_pair("resource", resource)
            .append_pair("scope", "notes:read")
            .finish();
        let answer: Value = serde_json::from_str(&self.post("/token", form)).unwrap();
        answer["access_token"].as_str().expect("a token").into()
    }

    pub fn rotate(&self, query: &str) {
        self.post(&format!("/rotate?{query}"), String::new());
    }

    fn post(&self, path: &str, form: String) -> String {
        let request = Request::post(format!("{}{path}", self.url()))
            .header("content-type", "application/x-www-form-urlencoded");
        let response = send(request.body(form).unwrap());
        assert!(response.status().is_success(), "{response:?}");
        response.into_body()
    }
}
