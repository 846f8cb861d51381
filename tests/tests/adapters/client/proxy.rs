//! Proxies. Only the mock proxy gives a name under `.test` an address, which is on loopback.

use std::process::{Command, Output};

use ::http::Request;
use bytes::Bytes;
use mcp_engine::{
    client::{ClientErrorKind, HttpTarget, OAuth, Proxy},
    oauth::OAuthConfig,
    runtime::Deferred,
    transport::{Fetch, PublicOnly},
};

use super::{http::serve, mock_proxy::MockProxy, *};
use crate::tls_relay::{self, authority};

/// For `ada` and `hunter@2`.
const CREDENTIALS: &str = "proxy-authorization: Basic YWRhOmh1bnRlckAy\r\n";

fn url_of(proxy: &MockProxy) -> String {
    format!("http://ada:hunter%402@{}", proxy.address)
}

fn through(proxy: &MockProxy, url: &str) -> HttpTarget {
    HttpTarget::new(url).proxy(Proxy::Url(url_of(proxy)))
}

fn fetch(adapter: Adapter, proxy: Proxy, request: Request<Bytes>) -> std::io::Result<u16> {
    let response = adapter.fetcher().proxy(&proxy).fetch(request);
    Ok(Deferred::new(response).wait()?.status().as_u16())
}

/// Has a process with no other environment call `echo`.
fn call_with_variable(adapter: Adapter, name: &str, value: &str, url: &str) -> Output {
    let mut client = Command::new(env!("CARGO_BIN_EXE_fixture-client"));
    client.args(["--runtime", &adapter.to_string(), "call", "echo", r#"{"text":"hi"}"#, url]);
    client.env_clear().env(name, value).output().unwrap()
}

#[track_caller]
fn assert_all_start_with(proxy: &MockProxy, start: &str) {
    let heads = proxy.heads();
    assert!(!heads.is_empty());
    assert!(heads.iter().all(|it| it.starts_with(start) && it.contains(CREDENTIALS)), "{heads:?}");
}

on_every_adapter! {
    fn http_goes_in_absolute_form(adapter) {
        let proxy = MockProxy::to(serve(server().0));
        assert_echoes(&connect(adapter, through(&proxy, "http://mcp.test/mcp?a=b")).unwrap());
        assert_all_start_with(&proxy, "POST http://mcp.test/mcp?a=b HTTP/1.1\r\n");
    }

    fn https_goes_through_a_tunnel_and_each_end_gets_only_its_own_credentials(adapter) {
        let authority = authority();
        let origin = MockProxy::answering("HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n");
        let proxy = MockProxy::to(tls_relay::start(origin.address, &authority, "mcp.test"));
        let target = through(&proxy, "https://mcp.test/mcp").header("authorization", "Bearer own");
        let error = connect(adapter, target.root_certificate(authority.pem())).unwrap_err();
        assert_eq!(error.status(), Some(404), "{error}");

        assert_all_start_with(&proxy, "CONNECT mcp.test:443 HTTP/1.1\r\n");
        assert!(!proxy.heads().concat().contains("Bearer"));
        let seen = origin.heads().concat();
        assert!(seen.starts_with("POST /mcp ") && seen.contains("Bearer own"), "{seen}");
        assert!(!seen.contains("proxy-"), "{seen}");
    }

    fn calls_and_cancellations_cross_a_tunnel_through_a_proxy_that_speaks_tls(adapter) {
        let ((server, event), authority) = (server(), authority());
        let origin = tls_relay::start(serve(server), &authority, "localhost");
        let proxy = MockProxy::to(origin);
        let secure = tls_relay::start(proxy.address, &authority, "127.0.0.1");
        let target = HttpTarget::new(format!("https://localhost:{}/mcp", origin.port()))
            .proxy(Proxy::Always(format!("https://ada:hunter%402@{secure}")))
            .root_certificate(authority.pem());
        assert_dropping_a_call_cancels_it(&connect(adapter, target).unwrap(), event);
        assert_all_start_with(&proxy, "CONNECT localhost:");
    }

    fn a_tunnel_does_not_excuse_a_certificate_for_another_name(adapter) {
        let authority = authority();
        let proxy = MockProxy::to(tls_relay::start(serve(server().0), &authority, "other.test"));
        let target = through(&proxy, "https://mcp.test/mcp").root_certificate(authority.pem());
        let error = connect(adapter, target).unwrap_err().to_string();
        assert!(error.contains("not valid for name"), "{error}");
    }

    fn the_environment_names_the_proxy_in_either_case_and_loopback_goes_direct(adapter) {
        let server = serve(server().0);
        for name in ["http_proxy", "HTTP_PROXY"] {
            let proxy = MockProxy::to(server);
            let call = |url: &str| call_with_variable(adapter, name, &url_of(&proxy), url);
            assert!(call(&format!("http://{server}/mcp")).status.success());
            assert_eq!(proxy.heads(), [""; 0]);
            assert!(call("http://mcp.test/mcp").status.success());
            assert_all_start_with(&proxy, "POST http://mcp.test/mcp ");
        }
        for name in ["https_proxy", "HTTPS_PROXY"] {
            let proxy = MockProxy::answering("HTTP/1.1 403 Forbidden\r\n\r\n");
            let output = call_with_variable(adapter, name, &url_of(&proxy), "https://mcp.test/mcp");
            assert!(String::from_utf8_lossy(&output.stderr).contains("answered 403"), "{output:?}");
            assert_all_start_with(&proxy, "CONNECT mcp.test:443 ");
        }
    }

    fn a_failure_names_the_proxy_and_never_its_credentials(adapter) {
        let refusal = "HTTP/1.1 407 No\r\ncontent-length: 12\r\n\r\nada:hunter@2";
        for (url, response, cause) in [
            ("http://mcp.test/mcp", refusal, "check the user name and password"),
            ("https://mcp.test/mcp", refusal, "check the user name and password"),
            ("https://mcp.test/mcp", "HTTP/1.1 502 No\r\n\r\n", "502 Bad Gateway"),
            ("https://mcp.test/mcp", "HTTP/1.1 200 OK\r\n\r\nearly", "stray bytes"),
            ("https://mcp.test/mcp", "SSH-2.0\r\n\r\n", "failed"),
            ("https://mcp.test/mcp", "", "failed"),
        ] {
            let proxy = MockProxy::answering(response);
            let error = connect(adapter, through(&proxy, url)).unwrap_err();
            assert_eq!(error.kind(), ClientErrorKind::Transport, "{error}");
            let error = error.to_string();
            assert!(error.contains(&format!("the proxy {}", proxy.address)), "{error}");
            assert!(error.contains(cause) && !error.contains("hunter"), "{error}");
        }
    }

    fn a_request_for_public_hosts_never_asks_a_proxy_for_a_private_one(adapter) {
        let server = serve(server().0);
        let proxy = MockProxy::to(server);
        for origin in ["http://localhost", "https://localhost", "https://127.0.0.1"] {
            let request = Request::get(format!("{origin}:{}/", server.port()));
            let request = request.extension(PublicOnly::default()).body(Bytes::new()).unwrap();
            let error = fetch(adapter, Proxy::Always(url_of(&proxy)), request).unwrap_err();
            assert!(error.to_string().contains("no public address"), "{error}");
        }
        assert_eq!(proxy.heads(), [""; 0]);
    }

    fn a_fetcher_takes_a_proxy_or_none(adapter) {
        let proxy = MockProxy::answering("HTTP/1.1 204 No Content\r\n\r\n");
        let origin = MockProxy::answering("HTTP/1.1 202 Accepted\r\n\r\n");
        let get = || Request::get(format!("http://{}/", origin.address)).body(Bytes::new()).unwrap();
        assert_eq!(fetch(adapter, Proxy::Always(url_of(&proxy)), get()).unwrap(), 204);
        assert_eq!(fetch(adapter, Proxy::Url(url_of(&proxy)), get()).unwrap(), 202);
        assert_eq!(fetch(adapter, Proxy::Direct, get()).unwrap(), 202);
        assert!(!origin.heads().concat().contains("proxy-"));
    }

    fn discovery_for_oauth_goes_through_the_targets_proxy(adapter) {
        let authority = authority();
        let origin = MockProxy::answering(
            "HTTP/1.1 401 No\r\nwww-authenticate: Bearer\r\nconnection: close\r\n\r\n",
        );
        let proxy = MockProxy::to(tls_relay::start(origin.address, &authority, "mcp.test"));
        let oauth = OAuth::new(OAuthConfig::authorization_code("test", "http://127.0.0.1/callback"));
        let target = through(&proxy, "https://mcp.test/mcp").root_certificate(authority.pem());
        connect(adapter, target.authorizer(oauth)).unwrap_err();
        let seen = origin.heads().concat();
        assert!(seen.contains("GET /.well-known/oauth-protected-resource"), "{seen}");
        assert_all_start_with(&proxy, "CONNECT mcp.test:443 ");
    }
}
