//! A browser whose user agrees to everything. It stays on loopback.

use std::{collections::BTreeMap, future::poll_fn};

use bytes::Bytes;
use http::{Request, Response};
use mcp_engine::{BoxError, runtime::Deferred, transport::Fetch};
use url::Url;

/// Follows redirects from `page`, and fills in the forms of `oidc-provider`, until a page has none.
pub fn visit(page: &str) -> Result<(), BoxError> {
    let mut url = Url::parse(page)?;
    let mut cookies = BTreeMap::new();
    let mut form = String::new();
    for _ in 0..20 {
        if url.host_str() != Some("127.0.0.1") {
            return Err(format!("the browser was sent to {url}").into());
        }
        let jar = Vec::from_iter(cookies.iter().map(|(name, value)| format!("{name}={value}")));
        let request = Request::builder()
            .method(if form.is_empty() { "GET" } else { "POST" })
            .uri(url.as_str())
            .header("cookie", jar.join("; "))
            .header("content-type", "application/x-www-form-urlencoded");
        let response = send(request.body(std::mem::take(&mut form))?);
        for cookie in response.headers().get_all("set-cookie") {
            let pair = cookie.to_str()?.split(';').next().and_then(|pair| pair.split_once('='));
            cookies.extend(pair.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }

        let asks = |prompt: &&str| response.body().contains(&format!(r#"value="{prompt}""#));
        if let Some(location) = response.headers().get("location") {
            url = url.join(location.to_str()?)?;
        } else if let Some(prompt) = ["login", "consent"].into_iter().find(asks) {
            form = format!("prompt={prompt}&login=ada&password=any");
        } else if response.status().is_success() {
            return Ok(());
        } else {
            return Err(format!("{url} answered {response:?}").into());
        }
    }
    Err("the sign-in does not end".into())
}

/// Sends `request`, and reads the whole response.
pub fn send(request: Request<String>) -> Response<String> {
    let exchange = async {
        let response = mcp_engine_blocking::fetcher().fetch(request.map(Bytes::from)).await;
        let (head, mut body) = response.unwrap().into_parts();
        let mut text = Vec::new();
        let mut chunk = [0; 4096];
        loop {
            match poll_fn(|cx| body.poll_read(cx, &mut chunk)).await.unwrap() {
                0 => return Response::from_parts(head, String::from_utf8(text).unwrap()),
                length => text.extend_from_slice(&chunk[..length]),
            }
        }
    };
    Deferred::new(exchange).wait()
}
