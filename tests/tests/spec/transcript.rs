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

/// For each method, the definition of its result, or of itself if the server sends it.
/// A method that is missing here fails any test in which it occurs.
const DEFINITIONS: &[(&str, &str)] = &[
    (method::COMPLETION_COMPLETE, "CompleteResult"),
    (method::ELICITATION_CREATE, "ElicitRequest"),
    (method::INITIALIZE, "InitializeResult"),
    (method::LOGGING_SET_LEVEL, "EmptyResult"),
    (method::NOTIFICATIONS_CANCELLED, "CancelledNotification"),
    (method::NOTIFICATIONS_MESSAGE, "LoggingMessageNotification"),
    (method::NOTIFICATIONS_PROGRESS, "ProgressNotification"),
    (method::NOTIFICATIONS_PROMPTS_LIST_CHANGED, "PromptListChangedNotification"),
    (method::NOTIFICATIONS_RESOURCES_LIST_CHANGED, "ResourceListChangedNotification"),
    (method::NOTIFICATIONS_RESOURCES_UPDATED, "ResourceUpdatedNotification"),
    (method::NOTIFICATIONS_SUBSCRIPTIONS_ACKNOWLEDGED, "SubscriptionsAcknowledgedNotification"),
    (method::NOTIFICATIONS_TOOLS_LIST_CHANGED, "ToolListChangedNotification"),
    (method::PING, "EmptyResult"),
    (method::PROMPTS_GET, "GetPromptResult"),
    (method::PROMPTS_LIST, "ListPromptsResult"),
    (method::RESOURCES_LIST, "ListResourcesResult"),
    (method::RESOURCES_READ, "ReadResourceResult"),
    (method::RESOURCES_SUBSCRIBE, "EmptyResult"),
    (method::RESOURCES_TEMPLATES_LIST, "ListResourceTemplatesResult"),
    (method::RESOURCES_UNSUBSCRIBE, "EmptyResult"),
    (method::ROOTS_LIST, "ListRootsRequest"),
    (method::SAMPLING_CREATE_MESSAGE, "CreateMessageRequest"),
    (method::SERVER_DISCOVER, "DiscoverResult"),
    (method::SUBSCRIPTIONS_LISTEN, "SubscriptionsListenResult"),
    (method::TOOLS_CALL, "CallToolResult"),
    (method::TOOLS_LIST, "ListToolsResult"),
];

const HANDSHAKE_ID: &str = "handshake";

pub struct Peer {
    pub revision: Revision,
    pub schema: Schema,
    pub capabilities: Value,
    pub server: Server,
}

impl Peer {
    pub fn new(revision: Revision) -> Self {
        let capabilities = json!({});
        Self {
            revision,
            schema: Schema::of(revision),
            capabilities,
            server: crate::server::build(),
        }
    }

    pub fn in_every_revision() -> impl Iterator<Item = Self> {
        Revision::all().map(Self::new)
    }

    /// A request in this revision's form. Any `_meta` in `params` is kept.
    pub fn request(&self, id: impl Into<Value>, method: &str, mut params: Value) -> Value {
        if self.revision.era() == Era::Modern {
            params["_meta"][meta::CLIENT_CAPABILITIES] = self.capabilities.clone();
            let version = &mut params["_meta"][meta::PROTOCOL_VERSION];
            if version.is_null() {
                *version = self.revision.as_str().into();
            }
        }
        json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
    }

    pub fn initialize_params(&self) -> Value {
        let client = json!({"name": "spec", "version": "1"});
        let (version, capabilities) = (self.revision.as_str(), &self.capabilities);
        json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client})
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
        self.exchange_all(std::slice::from_ref(frame))
    }

    /// [`exchange`](Self::exchange) for several frames on one connection.
    pub fn exchange_all(&self, frames: &[Value]) -> Vec<Value> {
        let lines = Vec::from_iter(frames.iter().map(Value::to_string));
        let requests = Vec::from_iter(frames.iter().flat_map(members).cloned());
        let sent = self.exchange_unchecked(&lines.join("\n"));
        for line in &sent {
            self.schema.assert_valid("JSONRPCMessage", line);
            members(line).iter().for_each(|message| self.check_payload(message, &requests));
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
        if message["result"]["resultType"] == "input_required" {
            self.schema.assert_valid("InputRequiredResult", &message["result"]);
            let questions = message["result"]["inputRequests"].as_object().unwrap();
            questions.values().for_each(|it| self.schema.assert_valid(definition(it), it));
        } else if let Some(result) = message.get("result") {
            let request = requests.iter().find(|request| request["id"] == message["id"]);
            self.schema.assert_valid(definition(request.expect("it was asked for")), result);
        } else if message.get("method").is_some() {
            let (name, mut message) = (definition(message), message.clone());
            // The older schemas define a request or notification without its envelope.
            if self.schema.definition(name)["properties"].get("jsonrpc").is_none() {
                message.as_object_mut().unwrap().retain(|key, _| key != "jsonrpc" && key != "id");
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
