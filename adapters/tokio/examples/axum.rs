//! Mounts an MCP server in axum, beside other routes.
//!
//! ```sh
//! cargo run -p mcp-engine-tokio --features http --example axum
//! ```

use std::net::SocketAddr;

use axum::{Router, extract::ConnectInfo, routing::get};
use mcp_engine::{
    BoxError, Server, Tool,
    server::{HttpOptions, HttpService},
};

use tokio::net::TcpListener;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    /// Who to greet.
    name: String,
}

fn service() -> Result<HttpService, BoxError> {
    let greet = Tool::new(|g: Greet| format!("Hello, {}!", g.name)).description("Say hello");
    let server = Server::builder("hello", "1.0.0").tool("greet", greet).build()?;
    let mcp = mcp_engine_tokio::http_service(&server, HttpOptions::new(), tokio::signal::ctrl_c())?;
    // Each address then gets its own share of the limits.
    Ok(mcp.peer_from(|info: &ConnectInfo<SocketAddr>| info.0))
}

async fn serve(listener: TcpListener, mcp: HttpService) -> std::io::Result<()> {
    let app = Router::new()
        .route("/health", get(async || "ok"))
        .nest_service("/mcp", mcp.clone())
        .into_make_service_with_connect_info::<SocketAddr>();

    axum::serve(listener, app).with_graceful_shutdown(mcp.stopping()).await?;
    // axum waits only for connections, and a tool runs on after its client has left.
    mcp.drained().await;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let listener = TcpListener::bind("127.0.0.1:8000").await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);

    Ok(serve(listener, service()?).await?)
}

#[cfg(test)]
mod tests {

    use serde_json::{Value, json};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;

    async fn start() -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, service().unwrap()));
        address
    }

    async fn send(address: SocketAddr, start: &str, headers: &str, body: &str) -> String {
        let usual =
            format!("host: {address}\r\nconnection: close\r\ncontent-length: {}", body.len());
        let request = format!("{start} HTTP/1.1\r\n{usual}\r\n{headers}\r\n{body}");
        let (mut socket, mut response) =
            (TcpStream::connect(address).await.unwrap(), String::new());
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_string(&mut response).await.unwrap();
        response
    }

    fn request(method: &str, params: Value) -> String {
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
    }

    #[tokio::test]
    async fn other_routes_are_served() {
        let response = send(start().await, "GET /health", "", "").await;
        assert!(response.ends_with("\r\n\r\nok"), "{response}");
    }

    #[tokio::test]
    async fn a_session_is_opened_and_used_at_either_path() {
        let (address, json) = (start().await, "content-type: application/json\r\n");
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        let response = send(address, "POST /mcp", json, &request("initialize", hello)).await;
        let session = response.lines().find(|line| line.starts_with("mcp-session-id")).unwrap();

        let call = request("tools/call", json!({"name": "greet", "arguments": {"name": "Ada"}}));
        let response = send(address, "POST /mcp/", &format!("{json}{session}\r\n"), &call).await;
        assert!(response.contains("Hello, Ada!"), "{response}");
    }
}
