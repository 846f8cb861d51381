//! Talks to a server in one revision, and holds every byte it sends to that revision's schema.

use std::{
    io::{self, Cursor, Read},
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use mcp_engine::{
    Server,
    transport::{ByteSink, ByteSource, Streams},
    version::{Era, Revision},
    wire::{meta, method},
};
use serde_json::{Value, json};

use crate::schema::Schema;

/// For each method, the definition of its result, or of itself if it is a notification.
/// A method that is missing here fails any test in which it occurs.
const DEFINITIONS: &[(&str, &str)] = &[
    (method::INITIALIZE, "InitializeResult"),
    (method::NOTIFICATIONS_PROGRESS, "ProgressNotification"),
    (method::PING, "EmptyResult"),
    (method::SERVER_DISCOVER, "DiscoverResult"),
    (method::TOOLS_CALL, "CallToolResult"),
    (method::TOOLS_LIST, "ListToolsResult"),
];

const HANDSHAKE_ID: &str = "handshake";

pub struct Peer {
    pub revision: Revision,
    pub schema: Schema,
    server: Server,
}

impl Peer {
    pub fn new(revision: Revision) -> Self {
        Self { revision, schema: Schema::of(revision), server: crate::server::build() }
    }

    pub fn in_every_revision() -> impl Iterator<Item = Self> {
        Revision::all().map(Self::new)
    }

    /// A request in this revision's form. Any `_meta` in `params` is kept.
    pub fn request(&self, id: impl Into<Value>, method: &str, mut params: Value) -> Value {
        if self.revision.era() == Era::Modern {
            params["_meta"][meta::CLIENT_CAPABILITIES] = json!({});
            let version = &mut params["_meta"][meta::PROTOCOL_VERSION];
            if version.is_null() {
                *version = self.revision.as_str().into();
            }
        }
        json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
    }

    pub fn initialize_params(&self) -> Value {
        let client = json!({"name": "spec", "version": "1"});
        json!({"protocolVersion": self.revision.as_str(), "capabilities": {}, "clientInfo": client})
    }

    /// The checked result of one request.
    #[track_caller]
    pub fn result(&self, method: &str, params: Value) -> Value {
        self.response("result", method, params)
    }

    /// The checked error of one request.
    #[track_caller]
    pub fn error(&self, method: &str, params: Value) -> Value {
        self.response("error", method, params)
    }

    #[track_caller]
    fn response(&self, member: &str, method: &str, params: Value) -> Value {
        match &self.exchange(&self.request(1, method, params))[..] {
            [response] if response.get(member).is_some() => response[member].clone(),
            other => panic!("expected one {member} in {}, got {other:?}", self.revision),
        }
    }

    /// Sends a request or a batch, and checks all that comes back.
    pub fn exchange(&self, frame: &Value) -> Vec<Value> {
        let sent = self.exchange_unchecked(&frame.to_string());
        for line in &sent {
            self.schema.assert_valid("JSONRPCMessage", line);
            members(line).iter().for_each(|message| self.check_payload(message, members(frame)));
        }
        sent
    }

    /// Sends one line on a new connection, after a handshake if the revision has one.
    pub fn exchange_unchecked(&self, line: &str) -> Vec<Value> {
        let mut input = String::new();
        if self.revision.era() == Era::Legacy {
            let opening = self.request(HANDSHAKE_ID, method::INITIALIZE, self.initialize_params());
            let done = json!({"jsonrpc": "2.0", "method": method::NOTIFICATIONS_INITIALIZED});
            input = format!("{opening}\n{done}\n");
        }
        let (source, sink) = (Source(Cursor::new(input + line + "\n")), Sink::default());
        self.server.listen(Streams::new(Box::new(source), Box::new(sink.clone()))).wait().unwrap();

        let output = String::from_utf8(sink.0.lock().unwrap().clone()).unwrap();
        let messages = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        messages.filter(|message| message["id"] != HANDSHAKE_ID).collect()
    }

    fn check_payload(&self, message: &Value, requests: &[Value]) {
        if let Some(result) = message.get("result") {
            let request = requests.iter().find(|request| request["id"] == message["id"]);
            self.schema.assert_valid(definition(request.expect("it was asked for")), result);
        } else if message.get("method").is_some() {
            let (name, mut message) = (definition(message), message.clone());
            // The older schemas define a notification without its envelope.
            if self.schema.definition(name)["properties"].get("jsonrpc").is_none() {
                message.as_object_mut().unwrap().remove("jsonrpc");
            }
            self.schema.assert_valid(name, &message);
        }
    }
}

fn definition(message: &Value) -> &'static str {
    let row = DEFINITIONS.iter().find(|(method, _)| message["method"] == *method);
    row.unwrap_or_else(|| panic!("add {} to `DEFINITIONS`", message["method"])).1
}

fn members(frame: &Value) -> &[Value] {
    frame.as_array().map_or(std::slice::from_ref(frame), Vec::as_slice)
}

struct Source(Cursor<String>);

impl ByteSource for Source {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.0.read(buffer))
    }
}

#[derive(Clone, Default)]
struct Sink(Arc<Mutex<Vec<u8>>>);

impl ByteSink for Sink {
    fn poll_write(&mut self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.lock().unwrap().extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
