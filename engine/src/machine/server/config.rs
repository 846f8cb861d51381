//! What a server is and offers. Many machines share one, unchanged.

use std::time::Duration;

use serde_json::{Value, json};

use super::{BuildError, checks, listing::Listing};
use crate::{
    Limits,
    machine::rules::Shape,
    version::Revision,
    wire::{self, Implementation, Object, ServerCapabilities, ToolsCapability, meta, method},
};

/// Something that a server lists, with the settings that stay on this side.
#[derive(Clone, Debug)]
pub struct Entry<T> {
    pub(crate) definition: T,
    pub(crate) timeout: Option<Duration>,
}

impl<T> From<T> for Entry<T> {
    fn from(definition: T) -> Self {
        Self { definition, timeout: None }
    }
}

impl<T> Entry<T> {
    /// Replaces [`Limits::call_timeout`] for its calls.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }
}

/// All that a [`ServerMachine`](super::ServerMachine) needs to know of its server. The
/// capabilities follow from what is added.
#[derive(Clone, Debug)]
pub struct ServerConfig {
    info: Implementation,
    instructions: Option<String>,
    /// Newest first.
    pub(super) revisions: Vec<Revision>,
    pub(crate) limits: Limits,
    pub(crate) tools: Listing<wire::Tool>,
    /// The members that end a modern result.
    pub(super) result_trailer: String,
}

impl ServerConfig {
    /// A server that speaks every revision, has the default limits and offers nothing yet.
    pub fn new(info: Implementation) -> Self {
        let mut config = Self {
            info: info.clone(),
            instructions: None,
            revisions: Revision::all().collect(),
            limits: Limits::default(),
            tools: Listing::default(),
            result_trailer: String::new(),
        };
        config.set_info(info);
        config
    }

    /// Replaces what the server says of itself.
    pub fn set_info(&mut self, info: Implementation) {
        self.info = info;
        let meta = json!({meta::SERVER_INFO: self.signature()});
        self.result_trailer = format!(r#","resultType":"complete","_meta":{meta}"#);
    }

    #[cfg(feature = "server")]
    pub(crate) fn check_info(&self) -> Result<(), BuildError> {
        checks::icons(self.info.icons.as_deref())
            .map_err(|cause| BuildError::Invalid(format!("the server's info is unusable: {cause}")))
    }

    /// Sets the advice that tells a model how to use this server.
    pub fn set_instructions(&mut self, instructions: impl Into<String>) {
        self.instructions = Some(instructions.into());
    }

    /// Replaces the default limits.
    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
    }

    /// Serves only these revisions.
    ///
    /// # Errors
    /// If there are none.
    pub fn set_revisions(&mut self, revisions: &[Revision]) -> Result<(), BuildError> {
        if revisions.is_empty() {
            return Err(BuildError::Invalid("a server must speak at least one revision".into()));
        }
        self.revisions = Revision::all().filter(|it| revisions.contains(it)).collect();
        Ok(())
    }

    /// Adds a tool, as a [`wire::Tool`] or an [`Entry`] of one, to the end of the list.
    ///
    /// # Errors
    /// If its name is malformed or taken, or its schemas or metadata have the wrong shape.
    pub fn add_tool(&mut self, tool: impl Into<Entry<wire::Tool>>) -> Result<(), BuildError> {
        let tool = tool.into();
        checks::tool(&tool.definition)?;
        let name = tool.definition.name.clone();
        if self.tools.add(tool) {
            Ok(())
        } else {
            Err(BuildError::Duplicate { kind: "tool", name })
        }
    }

    /// The tools, in the form of the newest revision.
    pub fn tools(&self) -> impl Iterator<Item = &wire::Tool> {
        self.tools.definitions()
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// What the server declares, in the form of the newest revision.
    pub fn capabilities(&self) -> ServerCapabilities {
        ServerCapabilities {
            tools: self.offers(method::TOOLS_LIST).then(ToolsCapability::new),
            ..ServerCapabilities::new()
        }
    }

    /// Whether this server has `method` in any revision.
    pub(super) fn offers(&self, method: &str) -> bool {
        match method {
            method::TOOLS_CALL | method::TOOLS_LIST => !self.tools.is_empty(),
            method::SERVER_DISCOVER => self.newest(|it| it.has_method(method)).is_some(),
            _ => false,
        }
    }

    pub(super) fn newest(&self, wanted: impl Fn(Revision) -> bool) -> Option<Revision> {
        self.revisions.iter().copied().find(|revision| wanted(*revision))
    }

    /// The info that goes on every modern result. Icons and the like go only on discovery.
    pub(super) fn signature(&self) -> Value {
        json!({"name": self.info.name, "version": self.info.version})
    }

    pub(super) fn initialize(&self, revision: Revision) -> Object {
        let mut result = self.introduction(revision);
        result.insert("protocolVersion".into(), revision.as_str().into());
        result.insert("serverInfo".into(), revision.render(Shape::Implementation, &self.info));
        result
    }

    pub(super) fn discover(&self, revision: Revision) -> Object {
        let mut result = self.introduction(revision);
        let versions = self.revisions.iter().map(|revision| revision.as_str());
        result.insert("supportedVersions".into(), versions.collect());
        result.insert("_meta".into(), json!({meta::SERVER_INFO: self.info}));
        result.insert("ttlMs".into(), 0.into());
        result.insert("cacheScope".into(), "private".into());
        result
    }

    fn introduction(&self, revision: Revision) -> Object {
        let capabilities = revision.render(Shape::ServerCapabilities, &self.capabilities());
        let instructions =
            self.instructions.as_deref().map(|it| ("instructions".into(), it.into()));
        instructions.into_iter().chain([("capabilities".into(), capabilities)]).collect()
    }
}
