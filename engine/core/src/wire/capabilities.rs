//! What each side says it can do. Whatever is not declared is taken to be missing.

use super::{Object, method};
use crate::version::TASKS_EXTENSION;

objects! {
    /// What a client can do.
    #[derive(Default)]
    ClientCapabilities {} optional {
        /// It can ask its user.
        elicitation: ElicitationCapability,
        /// It can ask its model.
        sampling: SamplingCapability,
        /// It can list its roots.
        roots: RootsCapability,
        /// The settings of each extension it supports, by identifier.
        extensions: Object,
        /// Capabilities outside the specification.
        experimental: Object,
    }

    /// How a client can ask its user. With neither mode named, it means forms.
    #[derive(Default)]
    ElicitationCapability {} optional {
        /// It can show a form.
        form: Object,
        /// It can send the user to a URL.
        url: Object,
    }

    /// What a client's model can be given.
    #[derive(Default)]
    SamplingCapability {} optional {
        /// It honours `includeContext`.
        context: Object,
        /// It honours `tools` and `toolChoice`.
        tools: Object,
    }

    /// How a client offers its roots.
    #[derive(Default)]
    RootsCapability {} optional {
        /// It says when they change. Legacy.
        list_changed: bool,
    }

    /// What a server can do.
    #[derive(Default)]
    ServerCapabilities {} optional {
        /// It has tools.
        tools: ToolsCapability,
        /// It has resources.
        resources: ResourcesCapability,
        /// It has prompts.
        prompts: PromptsCapability,
        /// It completes arguments.
        completions: Object,
        /// It sends log messages.
        logging: Object,
        /// The settings of each extension it supports, by identifier.
        extensions: Object,
        /// Capabilities outside the specification.
        experimental: Object,
    }

    /// How a server offers tools.
    #[derive(Default)]
    ToolsCapability {} optional {
        /// It says when the list changes.
        list_changed: bool,
    }

    /// How a server offers resources.
    #[derive(Default)]
    ResourcesCapability {} optional {
        /// It says when a resource changes, to those who subscribed to its URI.
        subscribe: bool,
        /// It says when the list changes.
        list_changed: bool,
    }

    /// How a server offers prompts.
    #[derive(Default)]
    PromptsCapability {} optional {
        /// It says when the list changes.
        list_changed: bool,
    }
}

impl ClientCapabilities {
    /// Whether the client declared the extension with this identifier.
    pub fn has_extension(&self, identifier: &str) -> bool {
        has_extension(&self.extensions, identifier)
    }
}

impl ServerCapabilities {
    /// Whether the server declared the extension with this identifier.
    pub fn has_extension(&self, identifier: &str) -> bool {
        has_extension(&self.extensions, identifier)
    }

    /// Whether the capability that `method` needs is declared. A method that the specification
    /// ties to no capability is permitted.
    pub fn permits(&self, method: &str) -> bool {
        match method {
            method::TOOLS_LIST | method::TOOLS_CALL => self.tools.is_some(),
            method::PROMPTS_LIST | method::PROMPTS_GET => self.prompts.is_some(),
            method::RESOURCES_LIST | method::RESOURCES_TEMPLATES_LIST | method::RESOURCES_READ => {
                self.resources.is_some()
            }
            method::RESOURCES_SUBSCRIBE | method::RESOURCES_UNSUBSCRIBE => {
                self.resources.as_ref().is_some_and(|resources| resources.subscribe == Some(true))
            }
            method::COMPLETION_COMPLETE => self.completions.is_some(),
            method::LOGGING_SET_LEVEL => self.logging.is_some(),
            method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL => {
                self.has_extension(TASKS_EXTENSION)
            }
            _ => true,
        }
    }
}

fn has_extension(extensions: &Option<Object>, identifier: &str) -> bool {
    extensions.as_ref().and_then(|all| all.get(identifier)).is_some_and(|it| it.is_object())
}
