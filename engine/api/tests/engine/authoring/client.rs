//! A client of either era, and callers that are whoever their token says.

use std::collections::VecDeque;

use super::*;

pub const ERAS: [Revision; 2] = [LEGACY, MODERN];

pub struct Client {
    pub connection: Connection,
    pub revision: Revision,
    capabilities: Value,
    unread: VecDeque<Value>,
}

impl Client {
    pub fn of(server: &Server, revision: Revision) -> Self {
        Self::declaring(server, revision, json!({}))
    }

    /// After the handshake, if `revision` has one.
    pub fn declaring(server: &Server, revision: Revision, capabilities: Value) -> Self {
        let mut connection = Connection::to(server);
        if revision != MODERN {
            let mut opening = initialize(revision);
            opening["params"]["capabilities"] = capabilities.clone();
            connection.send(opening);
            assert_eq!(only(connection.output())["result"]["protocolVersion"], revision.as_str());
        }
        Self { connection, revision, capabilities, unread: VecDeque::new() }
    }

    /// Sends `request` in this revision's form.
    pub fn send(&mut self, mut request: Value) {
        if self.revision == MODERN {
            let capabilities = self.capabilities.clone();
            request = with_meta(modern(request), wire::meta::CLIENT_CAPABILITIES, capabilities);
        }
        self.connection.send(request);
    }

    pub fn next(&mut self) -> Value {
        if self.unread.is_empty() {
            self.unread.extend(self.connection.receive(1));
        }
        self.unread.pop_front().unwrap()
    }

    /// The notifications that come before the response to `request`, and that response.
    pub fn exchange(&mut self, request: Value) -> (Vec<Value>, Value) {
        self.send(request);
        let mut notifications = Vec::new();
        loop {
            match self.next() {
                message if message.get("id").is_some() => return (notifications, message),
                notification => notifications.push(notification),
            }
        }
    }
}

/// The response to one request in `revision`.
pub fn respond(server: &Server, revision: Revision, request: Value) -> Value {
    ask(server, under(revision, request), HandleOptions::new().protocol_version(revision.as_str()))
}

/// The first page of a list.
pub fn list(kind: &str) -> Value {
    request(1, &format!("{kind}/list"), json!({}))
}

pub fn get_prompt(name: &str, arguments: Value) -> Value {
    request(1, "prompts/get", json!({"name": name, "arguments": arguments}))
}

pub fn complete(reference: Value, name: &str, value: &str) -> Value {
    let argument = json!({"name": name, "value": value});
    request(1, "completion/complete", json!({"ref": reference, "argument": argument}))
}

/// Takes a token such as `ada+read+write` for a principal and its scopes.
pub struct Trusting;

impl AuthProvider for Trusting {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.example"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        let mut parts = token.reveal().split('+');
        Box::pin(std::future::ready(Ok(Identity::new(parts.next().unwrap()).with_scopes(parts))))
    }
}

pub fn ask_as(server: &Server, token: &str, request: Value) -> Value {
    let scope = server.authorize(token, "https://shop.example", &Cancellation::new()).wait();
    ask(server, request, HandleOptions::new().auth(scope.unwrap()))
}
