//! Signs in to an MCP server through the browser, and lists its tools. Given a file, it keeps the
//! credentials there, and the next run needs no browser.
//!
//! ```sh
//! cargo run -p mcp-engine-blocking --features oauth --example sign_in -- URL [FILE]
//! ```

use std::env;

use mcp_engine::{
    BoxError, Client,
    client::{HttpTarget, OAuth},
};
use mcp_engine_sign_in::FileCredentialStore;

fn main() -> Result<(), BoxError> {
    let url = env::args().nth(1).ok_or("give the URL of an MCP server")?;
    let mut oauth = mcp_engine_sign_in::through_browser("Sign-in example")?;
    if let Some(file) = env::args_os().nth(2) {
        oauth = oauth.store(FileCredentialStore::open(file)?);
    }
    for name in tool_names(&url, oauth)? {
        println!("{name}");
    }
    Ok(())
}

fn tool_names(url: &str, oauth: OAuth) -> Result<Vec<String>, BoxError> {
    let target = HttpTarget::new(url).authorizer(oauth);
    let client = mcp_engine_blocking::connect_http(Client::builder("sign-in", "1.0.0"), target)?;
    let tools = client.list_tools().wait()?;
    client.close().wait();
    Ok(tools.into_iter().map(|tool| tool.name).collect())
}

#[cfg(test)]
mod tests {
    use std::{collections::HashMap, io::Write, net::TcpStream, thread};

    use mcp_engine_sign_in::Loopback;
    use serde_json::{Value, json};
    use tiny_http::{Header, Request, Response, Server};
    use url::Url;

    use super::*;

    /// An MCP server that is its own authorization server.
    fn serve(mut request: Request, origin: &str) {
        let has_token = request.headers().iter().any(|header| header.value == "Bearer token");
        let mut body = String::new();
        request.as_reader().read_to_string(&mut body).unwrap();
        let (status, answer) = match request.url() {
            "/.well-known/oauth-protected-resource" => {
                (200, json!({"resource": origin, "authorization_servers": [origin]}))
            }
            "/.well-known/oauth-authorization-server" => {
                let metadata = json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "registration_endpoint": format!("{origin}/register"),
                    "token_endpoint": format!("{origin}/token"),
                    "code_challenge_methods_supported": ["S256"],
                });
                (200, metadata)
            }
            "/register" => (201, json!({"client_id": "id"})),
            "/token" if body.contains("code=granted") => (200, json!({"access_token": "token"})),
            "/" if has_token => {
                // It will do as the result of discovery, and of the listing.
                let result = json!({
                    "supportedVersions": ["2026-07-28"],
                    "capabilities": {"tools": {}},
                    "tools": [{"name": "private", "inputSchema": {"type": "object"}}],
                });
                let id = &body.parse::<Value>().unwrap()["id"];
                (200, json!({"jsonrpc": "2.0", "id": id, "result": result}))
            }
            _ => (401, json!({})),
        };
        let json = Header::from_bytes("content-type", "application/json").unwrap();
        let response = Response::from_string(answer.to_string()).with_header(json);
        request.respond(response.with_status_code(status)).unwrap();
    }

    /// Comes back as a browser would after the user has agreed.
    fn fake_browser(page: &str) -> Result<(), BoxError> {
        let query: HashMap<_, _> = Url::parse(page)?.query_pairs().into_owned().collect();
        let mut stream = TcpStream::connect(Url::parse(&query["redirect_uri"])?.authority())?;
        Ok(write!(stream, "GET /callback?code=granted&state={} HTTP/1.0\r\n\r\n", query["state"])?)
    }

    #[test]
    fn signs_in_through_a_loopback_redirect_and_then_needs_no_browser() {
        let server = Server::http("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", server.server_addr());
        let url = origin.clone();
        thread::spawn(move || server.incoming_requests().for_each(|it| serve(it, &origin)));

        let folder = tempfile::tempdir().unwrap();
        let store = FileCredentialStore::open(folder.path().join("credentials.json")).unwrap();
        let loopback = Loopback::new().unwrap().opener(fake_browser);
        let config = loopback.config("Test");
        for oauth in [loopback.oauth(config.clone()), OAuth::new(config)] {
            assert_eq!(tool_names(&url, oauth.store(store.clone())).unwrap(), ["private"]);
        }
    }
}
