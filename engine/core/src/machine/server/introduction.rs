//! What a server says of itself, in `initialize` (basic/lifecycle) and `server/discover`
//! (server/discover).

use serde_json::{Value, json};

use super::ServerConfig;
use crate::{
    gather::gather,
    machine::{List, rules::Shape},
    version::Revision,
    wire::{
        Object, PromptsCapability, ResourcesCapability, ServerCapabilities, ToolsCapability, apps,
        meta, method,
    },
};

impl ServerConfig {
    /// What the server declares, in the form of the newest revision.
    pub fn capabilities(&self) -> ServerCapabilities {
        self.declare(true)
    }

    fn declare(&self, can_notify: bool) -> ServerCapabilities {
        let changes = |list| (can_notify && self.changing.contains(&list)).then_some(true);
        let tools = ToolsCapability { list_changed: changes(List::Tools), ..Default::default() };
        let prompts =
            PromptsCapability { list_changed: changes(List::Prompts), ..Default::default() };
        let (list_changed, subscribe) = (changes(List::Resources), changes(List::Resources));
        let resources = ResourcesCapability { list_changed, subscribe, ..Default::default() };
        let mut extensions = self.extensions.clone();
        if self.apps.is_declared {
            extensions.entry(apps::EXTENSION).or_insert_with(|| json!({}));
        }
        ServerCapabilities {
            tools: self.offers(method::TOOLS_LIST).then_some(tools),
            prompts: self.offers(method::PROMPTS_LIST).then_some(prompts),
            resources: self.offers(method::RESOURCES_LIST).then_some(resources),
            completions: self.completions.then(Object::new),
            logging: self.logging.then(Object::new),
            extensions: Some(extensions).filter(|all| !all.is_empty()),
            ..ServerCapabilities::new()
        }
    }

    /// Whether this server has `method` in any revision.
    pub(super) fn offers(&self, method: &str) -> bool {
        let changing = |list| self.changing.contains(&list);
        match method {
            method::TOOLS_CALL | method::TOOLS_LIST => {
                !self.tools.is_empty() || changing(List::Tools)
            }
            method::PROMPTS_GET | method::PROMPTS_LIST => {
                !self.prompts.is_empty() || self.prompt_source || changing(List::Prompts)
            }
            method::RESOURCES_READ | method::RESOURCES_LIST | method::RESOURCES_TEMPLATES_LIST => {
                let listed = !self.resources.is_empty() || !self.templates.is_empty();
                listed || self.resource_source || changing(List::Resources)
            }
            method::RESOURCES_SUBSCRIBE | method::RESOURCES_UNSUBSCRIBE => {
                changing(List::Resources)
            }
            method::SUBSCRIPTIONS_LISTEN => !self.changing.is_empty() || self.tasks,
            method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL => self.tasks,
            method::COMPLETION_COMPLETE => self.completions,
            method::LOGGING_SET_LEVEL => self.logging,
            method::SERVER_DISCOVER => self.newest(|it| it.has_method(method)).is_some(),
            custom => {
                self.methods.contains(custom)
                    || self.takes_any_method && !method::is_standard(custom)
            }
        }
    }

    /// The info that goes on every modern result. Icons and the like go only on discovery.
    pub(super) fn signature(&self) -> Value {
        json!({"name": self.info.name, "version": self.info.version})
    }

    /// Without a session there is no way to send changes, so none are promised.
    pub(super) fn initialize(&self, revision: Revision, has_session: bool) -> Object {
        let mut result = self.introduction(revision, has_session);
        result.insert("protocolVersion".into(), revision.as_str().into());
        result.insert("serverInfo".into(), revision.render(Shape::Implementation, &self.info));
        result
    }

    pub(super) fn discover(&self, revision: Revision) -> Object {
        let mut result = self.introduction(revision, true);
        let versions = self.revisions.iter().map(|revision| revision.as_str());
        result.insert("supportedVersions".into(), versions.collect());
        result.insert("_meta".into(), json!({meta::SERVER_INFO: self.info}));
        result.insert("ttlMs".into(), self.list_cache.ttl_ms().into());
        result.insert("cacheScope".into(), json!(self.list_cache.scope()));
        result
    }

    fn introduction(&self, revision: Revision, can_notify: bool) -> Object {
        let capabilities = revision.render(Shape::ServerCapabilities, &self.declare(can_notify));
        let instructions =
            self.instructions.as_deref().map(|it| ("instructions".into(), it.into()));
        gather(instructions.into_iter().chain([("capabilities".into(), capabilities)]))
    }
}
