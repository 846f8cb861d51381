//! Signs in to an MCP server through the browser, and lists its tools.
//!
//! ```sh
//! cargo run -p mcp-engine-blocking --features oauth --example sign_in -- https://example.com/mcp
//! ```

use std::{
    env,
    time::{Duration, Instant},
};

use mcp_engine::{
    BoxError, Client,
    client::{HttpTarget, OAuth},
    oauth::{OAuthConfig, SignIn},
};
use tiny_http::{Response, Server};

/// The client gives up after as long.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

fn main() -> Result<(), BoxError> {
    let url = env::args().nth(1).ok_or("give the URL of an MCP server")?;
    let client = connect(&url, |page| {
        eprintln!("Sign in at {page}");
        if let Err(error) = webbrowser::open(page) {
            eprintln!("Open it yourself: {error}");
        }
    })?;
    for tool in client.list_tools().wait()? {
        println!("{}", tool.name);
    }
    client.close().wait();
    Ok(())
}

fn connect(url: &str, open: fn(&str)) -> Result<Client, BoxError> {
    // The system picks the port. A client that was registered beforehand may need a fixed one.
    let listener = Server::http("127.0.0.1:0")?;
    let redirect_uri = format!("http://{}/callback", listener.server_addr());
    let config = OAuthConfig::authorization_code("Sign-in example", redirect_uri);
    let oauth = OAuth::new(config).browser(move |sign_in| {
        open(sign_in.url());
        wait_for_redirect(&listener, &sign_in)
    });
    let target = HttpTarget::new(url).authorizer(oauth);
    Ok(mcp_engine_blocking::connect_http(Client::builder("sign-in", "1.0.0"), target)?)
}

fn wait_for_redirect(listener: &Server, sign_in: &SignIn) -> Result<String, BoxError> {
    let started = Instant::now();
    while let Some(request) = listener.recv_timeout(PATIENCE.saturating_sub(started.elapsed()))? {
        let url = request.url().to_owned();
        // Whether the browser stays for the answer does not matter.
        if sign_in.is_answered_by(&url) {
            _ = request.respond(Response::from_string("You can close this tab."));
            return Ok(url);
        }
        _ = request.respond(Response::empty(404));
    }
    Err("the browser did not come back".into())
}

#[cfg(test)]
mod tests {
    use std::{collections::HashMap, io::Write, net::TcpStream, thread};

    use serde_json::{Value, json};
    use tiny_http::{Header, Request};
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

    /// Comes back as a browser would after the user has agreed, with stray requests first.
    fn fake_browser(page: &str) {
        let query: HashMap<_, _> = Url::parse(page).unwrap().query_pairs().into_owned().collect();
        let listener = Url::parse(&query["redirect_uri"]).unwrap();
        let granted = format!("/callback?code=granted&state={}", query["state"]);
        thread::spawn(move || {
            for path in ["/favicon.ico", "/callback?code=stale&state=old", &granted] {
                let mut stream = TcpStream::connect(listener.authority()).unwrap();
                write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
                std::io::read_to_string(stream).unwrap();
            }
        });
    }

    #[test]
    fn signs_in_through_a_loopback_redirect() {
        let server = Server::http("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", server.server_addr());
        let url = origin.clone();
        thread::spawn(move || server.incoming_requests().for_each(|it| serve(it, &origin)));

        let client = connect(&url, fake_browser).unwrap();
        assert_eq!(client.list_tools().wait().unwrap()[0].name, "private");
    }
}
