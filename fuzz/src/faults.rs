//! What a script has go wrong with the next HTTP exchange.

use std::io::Write;

use http::{HeaderMap, HeaderValue, Request, Response, header};

use crate::{message::header, split_message, stage::Step, text};

pub enum Fault {
    /// The request never arrives.
    Unreachable,
    /// It arrives, and its response is lost.
    LostResponse,
    /// The body breaks after so many pieces, or else ends as if it were whole.
    CutBody {
        pieces: usize,
        is_clean: bool,
    },
    /// The body stalls for a while after so many pieces.
    Stalled {
        pieces: usize,
    },
    /// A header of the request is replaced, or removed if its value is empty.
    RequestHeader(Vec<u8>),
    RequestBody(String),
    /// A proxy answers in the server's place.
    Response(Vec<u8>),
    ResponseHeader(Vec<u8>),
    /// A proxy compresses the body.
    Compressed,
}

const REQUEST_HEADERS: [&str; 16] = [
    "accept:application/json",
    "accept:text/event-stream",
    "accept:text/html",
    "origin:http://localhost:1",
    "origin:https://evil.example",
    "host:evil.example",
    "mcp-session-id:",
    "mcp-protocol-version:",
    "mcp-protocol-version:2099-01-01",
    "authorization:",
    "authorization:Basic YTpi",
    "mcp-name:other",
    "last-event-id:1-1",
    "content-type:text/plain",
    "content-encoding:gzip",
    "mcp-param-count:1.0",
];

const RESPONSES: [&str; 12] = [
    "500\n\nOops",
    "503\nretry-after:2",
    "404",
    "400\n\nNo valid session ID",
    "307\nlocation:/mcp/",
    "308\nlocation:https://other.example/mcp",
    "401\nwww-authenticate:Bearer error=\"invalid_token\"",
    "202",
    "405",
    "200\ncontent-type:text/html\n\n<html>",
    "200\ncontent-type:text/event-stream\n\nid: 1\nretry: 10\ndata:\n\n",
    "429\nretry-after:Wed, 21 Oct 2026 07:28:00 GMT",
];

const RESPONSE_HEADERS: [&str; 6] = [
    "set-cookie:lb=a; Path=/; Max-Age=9",
    "set-cookie:lb=; Max-Age=0",
    "set-cookie:b=1; Secure; Expires=Thu, 01 Jan 1970 00:00:09 GMT",
    "content-encoding:br",
    "content-type:",
    "mcp-session-id:other",
];

impl Fault {
    /// The step's text, in which `|` stands for a line break, takes the place of a sample.
    pub fn of(step: &Step) -> Self {
        let given = |samples: &[&str]| match &step.text[..] {
            [] => samples[step.second % samples.len()].into(),
            text => text.iter().map(|&byte| if byte == b'|' { b'\n' } else { byte }).collect(),
        };
        match step.first % 10 {
            0 => Self::Unreachable,
            1 => Self::LostResponse,
            2 | 3 => Self::CutBody { pieces: step.second % 4, is_clean: step.first % 10 == 3 },
            4 => Self::Stalled { pieces: step.second % 4 },
            5 => Self::RequestHeader(given(&REQUEST_HEADERS)),
            6 => Self::RequestBody(text(&given(&[
                "{",
                "[]",
                r#"[{"jsonrpc":"2.0","id":99,"method":"ping"}]"#,
            ]))),
            7 => Self::Response(given(&RESPONSES)),
            8 => Self::ResponseHeader(given(&RESPONSE_HEADERS)),
            _ => Self::Compressed,
        }
    }

    pub fn change_request(&self, request: &mut Request<String>) {
        match self {
            Self::RequestHeader(line) => set_header(request.headers_mut(), line),
            Self::RequestBody(body) => body.clone_into(request.body_mut()),
            _ => {}
        }
    }

    pub fn change_headers(&self, headers: &mut HeaderMap) {
        match self {
            Self::ResponseHeader(line) => set_header(headers, line),
            Self::Compressed => {
                drop(headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip")))
            }
            _ => {}
        }
    }
}

fn set_header(headers: &mut HeaderMap, line: &[u8]) {
    match header(line) {
        Some((name, value)) if value.is_empty() => drop(headers.remove(name)),
        Some((name, value)) => drop(headers.insert(name, value)),
        None => {}
    }
}

pub fn read_response(bytes: &[u8]) -> Option<Response<Vec<u8>>> {
    let (status, headers, body) = split_message(bytes);
    let mut response = Response::builder().status(&*status).body(body.to_vec()).ok()?;
    *response.headers_mut() = headers;
    Some(response)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}
