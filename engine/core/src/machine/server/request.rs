//! What a handler may know about the request it serves.
//!
//! The peer's JSON is kept as text until someone asks for it. That is cheaper, and it keeps a
//! waiting call as small as the bytes it is counted for.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use serde_json::{Value, json};

use crate::{
    gather::gather,
    version::{Era, Revision, TASKS_EXTENSION},
    wire::{ClientCapabilities, Implementation, Object, RequestId, RpcError, meta, method},
};

/// A request, less its arguments and its caller's identity.
#[derive(Clone, Debug)]
pub struct RequestInfo {
    pub(crate) id: RequestId,
    pub(crate) method: Cow<'static, str>,
    pub(crate) name: Option<Arc<str>>,
    pub(crate) revision: Revision,
    pub(super) client: Arc<Client>,
    /// The part of `_meta` that `revision` and `client` do not already hold.
    pub(super) other_meta: Box<str>,
    pub(super) meta: OnceLock<Box<Object>>,
}

/// What a client says of itself. Many requests share one.
#[derive(Debug)]
pub(super) struct Client {
    pub(super) capabilities: Box<str>,
    pub(super) info: Option<Box<str>>,
    parsed: OnceLock<Box<(ClientCapabilities, Option<Implementation>)>>,
}

impl Client {
    pub(super) fn new(capabilities: &str, info: Option<&str>) -> Arc<Self> {
        let (capabilities, info) = (capabilities.into(), info.map(Into::into));
        Arc::new(Self { capabilities, info, parsed: OnceLock::new() })
    }

    pub(super) fn says(&self, capabilities: &str, info: Option<&str>) -> bool {
        &*self.capabilities == capabilities && self.info.as_deref() == info
    }

    /// A client that never introduced itself, and so can do nothing.
    pub(super) fn unknown() -> Arc<Self> {
        Self::new("{}", None)
    }

    pub(super) fn check_takes_tasks(&self, revision: Revision) -> Result<(), RpcError> {
        if revision.has_method(method::TASKS_GET) && self.parsed().0.has_extension(TASKS_EXTENSION)
        {
            return Ok(());
        }
        let needed: Object = gather([(TASKS_EXTENSION.into(), json!({}))]);
        Err(RpcError::missing_client_capability(ClientCapabilities::new().extensions(needed)))
    }

    pub(super) fn parsed(&self) -> &(ClientCapabilities, Option<Implementation>) {
        self.parsed.get_or_init(|| {
            let info = self.info.as_ref().and_then(|info| serde_json::from_str(info).ok());
            Box::new((crate::wire::from_peer_text(&self.capabilities).unwrap_or_default(), info))
        })
    }
}

/// A modern `tools/call` with id 0, from a client that can do nothing.
impl Default for RequestInfo {
    fn default() -> Self {
        Self {
            id: 0.into(),
            method: method::TOOLS_CALL.into(),
            name: None,
            revision: Revision::LATEST,
            client: Client::unknown(),
            other_meta: Box::default(),
            meta: OnceLock::new(),
        }
    }
}

impl RequestInfo {
    /// The id that the client gave it; 0 for a notification.
    pub fn id(&self) -> &RequestId {
        &self.id
    }

    /// Its method.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The name of the tool or prompt, or the URI of the resource, that it is for.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The revision it is served in.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Who the client says it is. Nothing has verified this.
    pub fn client_info(&self) -> Option<&Implementation> {
        self.client.parsed().1.as_ref()
    }

    /// What the client says it can do.
    pub fn client_capabilities(&self) -> &ClientCapabilities {
        &self.client.parsed().0
    }

    /// Whether it may go on in another round or as a task, as far as is known without parsing.
    pub(super) fn can_continue(&self) -> bool {
        self.revision.era() == Era::Modern && &*self.client.capabilities != "{}"
    }

    /// Whether its client can be given a task.
    ///
    /// # Errors
    /// If not: that error is fit to be the reply.
    pub fn check_takes_tasks(&self) -> Result<(), RpcError> {
        self.client.check_takes_tasks(self.revision)
    }

    /// The W3C trace context in its `_meta`, unchecked.
    pub fn traceparent(&self) -> Option<&str> {
        // Most requests have no `_meta` of their own, and so need no tree.
        (!self.other_meta.is_empty()).then(|| self.meta().get(meta::TRACEPARENT)?.as_str())?
    }

    /// Its `_meta`; empty if it had none.
    pub fn meta(&self) -> &Object {
        self.meta.get_or_init(|| {
            let mut all: Object = serde_json::from_str(&self.other_meta).unwrap_or_default();
            if self.revision.era() == Era::Modern {
                let mut add = |key: &str, value: Value| all.insert(key.to_owned(), value);
                add(meta::PROTOCOL_VERSION, self.revision.as_str().into());
                add(meta::CLIENT_CAPABILITIES, json!(self.client_capabilities()));
                if let Some(info) = self.client_info() {
                    add(meta::CLIENT_INFO, json!(info));
                }
            }
            Box::new(all)
        })
    }
}
