//! HTTP and HTTPS through a real proxy.

use mcp_engine::client::Proxy;
use mcp_engine_tests::services::Tinyproxy;

use super::*;

/// The text is longer than any socket's buffer.
fn echo(adapter: Adapter, target: HttpTarget) -> Result<(), ClientError> {
    adapter.block_on(async move {
        let client = adapter.connect(ada(), target.into()).await?;
        let text = "long ".repeat(200_000);
        assert!(client.call_tool("echo", json!({"text": text})).await?.text() == text);
        client.close().await;
        Ok(())
    })?
}

#[test]
#[ignore = "needs tinyproxy: .ci/run durability"]
fn https_and_http_cross_tinyproxy_with_the_right_password_only() {
    let _alone = alone();
    let server = HttpServer::start(env!("CARGO_BIN_EXE_fixture-server"), Adapter::Blocking, &[]);
    let authority = tls_relay::authority();
    let secure = tls_relay::start(server.address().parse().unwrap(), &authority, "127.0.0.1");
    let https = format!("https://{secure}/mcp");

    for adapter in Adapter::ALL {
        let proxy = Tinyproxy::start("ada", "hunter2");
        let target = |url: &str, password: &str| {
            let proxy = Proxy::Always(format!("http://ada:{password}@{}", proxy.address()));
            HttpTarget::new(url).root_certificate(authority.pem()).proxy(proxy)
        };
        echo(adapter, target(&https, "hunter2")).unwrap();
        echo(adapter, target(server.url(), "hunter2")).unwrap();
        let log = proxy.log();
        assert!(log.contains(&format!("CONNECT {secure} HTTP/1.1")), "{log}");
        assert!(log.contains(&format!("POST {} HTTP/1.1", server.url())), "{log}");

        let error = echo(adapter, target(&https, "hunter3")).unwrap_err().to_string();
        assert!(error.contains("check the user name") && !error.contains("hunter"), "{error}");
    }
}
