//! What a server is and offers. Many machines share one, unchanged.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::json;

use super::{
    BuildError, Entry,
    access::RuleFinder,
    apps::{Apps, is_app},
    checks,
    entry::Subscribable,
    listing::Listing,
};
use crate::{
    Limits,
    machine::{CacheHint, Identity, List},
    version::{Revision, TASKS_EXTENSION},
    wire::{self, Implementation, Object, meta, method},
};

/// All that a [`ServerMachine`](super::ServerMachine) needs to know of its server. The
/// capabilities follow from what is added and offered.
///
/// Each `add_` method takes a `wire` type or an [`Entry`] of one, and puts it at the end of its
/// list. It fails if the name or URI is malformed or taken, or the metadata has the wrong shape.
#[derive(Clone, Debug)]
pub struct ServerConfig {
    pub(super) info: Implementation,
    pub(super) instructions: Option<String>,
    /// Newest first.
    pub(crate) revisions: Vec<Revision>,
    pub(crate) limits: Limits,
    pub(crate) tools: Listing<wire::Tool>,
    pub(super) prompts: Listing<wire::Prompt>,
    pub(super) resources: Listing<wire::Resource>,
    pub(super) templates: Listing<wire::ResourceTemplate>,
    pub(super) rule_finder: Option<RuleFinder>,
    pub(super) list_cache: CacheHint,
    pub(crate) changing: BTreeSet<List>,
    pub(super) prompt_source: bool,
    pub(super) resource_source: bool,
    pub(super) forwards: bool,
    pub(super) takes_any_method: bool,
    pub(super) subscribable: Option<Subscribable>,
    pub(super) completions: bool,
    pub(super) logging: bool,
    pub(crate) tasks: bool,
    pub(super) methods: BTreeSet<String>,
    pub(super) notifications: BTreeSet<String>,
    pub(super) extensions: Object,
    pub(super) apps: Apps,
    pub(super) reports_served: bool,
    pub(super) accepts_unchecked: bool,
    pub(super) result_sizes: super::output::ResultSizes,
    pub(super) known_clients: Arc<super::peer::KnownClients>,
    #[cfg(feature = "questions")]
    pub(super) secrets: super::questions::Secrets,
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
            prompts: Listing::default(),
            resources: Listing::default(),
            templates: Listing::default(),
            rule_finder: None,
            list_cache: CacheHint::default(),
            changing: BTreeSet::new(),
            prompt_source: false,
            resource_source: false,
            forwards: false,
            takes_any_method: false,
            subscribable: None,
            completions: false,
            logging: false,
            tasks: false,
            methods: BTreeSet::new(),
            notifications: BTreeSet::new(),
            extensions: Object::new(),
            apps: Apps::default(),
            reports_served: false,
            accepts_unchecked: false,
            result_sizes: Default::default(),
            known_clients: Default::default(),
            #[cfg(feature = "questions")]
            secrets: Default::default(),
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

    /// Checks what the server says of itself.
    ///
    /// # Errors
    /// If clients would refuse one of its icons.
    pub fn check_info(&self) -> Result<(), BuildError> {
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
    pub fn set_revisions(
        &mut self,
        revisions: impl IntoIterator<Item = Revision>,
    ) -> Result<(), BuildError> {
        let revisions = Vec::from_iter(revisions);
        if revisions.is_empty() {
            return Err(BuildError::Invalid("a server must speak at least one revision".into()));
        }
        self.revisions = Revision::all().filter(|it| revisions.contains(it)).collect();
        Ok(())
    }

    /// Sets the hint on discovery and on the four lists.
    pub fn set_list_cache(&mut self, hint: CacheHint) {
        self.list_cache = hint;
    }

    /// Adds a tool.
    pub fn add_tool(&mut self, tool: impl Into<Entry<wire::Tool>>) -> Result<(), BuildError> {
        let added = self.tools.add(tool.into())?;
        self.apps.note_tool(&added.definition, added.settings.is_forwarded);
        Ok(())
    }

    /// Adds a prompt.
    pub fn add_prompt(&mut self, prompt: impl Into<Entry<wire::Prompt>>) -> Result<(), BuildError> {
        self.prompts.add(prompt.into()).map(drop)
    }

    /// Adds a resource.
    pub fn add_resource(
        &mut self,
        resource: impl Into<Entry<wire::Resource>>,
    ) -> Result<(), BuildError> {
        self.rule_finder = Some(Self::rules_near);
        let added = self.resources.add(resource.into())?;
        self.apps.is_declared |= is_app(added.definition.mime_type.as_deref());
        Ok(())
    }

    /// Adds a resource template. A URI goes to the first that matches it.
    pub fn add_resource_template(
        &mut self,
        template: impl Into<Entry<wire::ResourceTemplate>>,
    ) -> Result<(), BuildError> {
        self.rule_finder = Some(Self::rules_near);
        let added = self.templates.add(template.into())?;
        self.apps.is_declared |= is_app(added.definition.mime_type.as_deref());
        Ok(())
    }

    /// Removes a tool, and says whether it was there.
    pub fn remove_tool(&mut self, name: &str) -> bool {
        self.apps.forget_tool(name);
        self.tools.remove(name)
    }

    /// Removes a prompt, and says whether it was there.
    pub fn remove_prompt(&mut self, name: &str) -> bool {
        self.prompts.remove(name)
    }

    /// Removes a resource, and says whether it was there.
    pub fn remove_resource(&mut self, uri: &str) -> bool {
        self.resources.remove(uri)
    }

    /// Removes a resource template, and says whether it was there.
    pub fn remove_resource_template(&mut self, template: &str) -> bool {
        self.templates.remove(template)
    }

    /// Promises to [`publish`](super::ServerMachine::publish) the changes to `list`. For
    /// resources that includes changes to their contents.
    pub fn offer_changes(&mut self, list: List) {
        self.changing.insert(list);
    }

    /// Tells a caller of changes to a URI only if `filter` accepts the two when it subscribes. Any
    /// other subscription is acknowledged, and stays silent.
    pub fn set_subscribable(
        &mut self,
        filter: impl Fn(Option<&Identity>, &str) -> bool + Send + Sync + 'static,
    ) {
        self.subscribable = Some(Subscribable(Arc::new(filter)));
    }

    /// Makes calls of what follows the added prompts in their list, and of any other name.
    pub fn offer_prompt_source(&mut self) {
        self.prompt_source = true;
    }

    /// Makes calls of what follows the added resources in their list, and of any other URI.
    pub fn offer_resource_source(&mut self) {
        self.resource_source = true;
    }

    /// Makes calls of requests to complete an argument.
    pub fn offer_completions(&mut self) {
        self.completions = true;
    }

    /// Lets calls [`log`](super::ServerMachine::log) to clients that ask for it.
    pub fn offer_logging(&mut self) {
        self.logging = true;
    }

    /// Makes calls of requests for a method of your own.
    ///
    /// # Errors
    /// If the specification has a method of that name, or it is offered already.
    pub fn offer_method(&mut self, name: &str) -> Result<(), BuildError> {
        offer(&mut self.methods, "method", name, method::is_standard(name))
    }

    /// Makes calls of notifications with this name. The reply to such a call goes nowhere.
    ///
    /// # Errors
    /// If it is the cancellation, which the machine handles, or a request of the specification, or
    /// is offered already.
    pub fn offer_notification(&mut self, name: &str) -> Result<(), BuildError> {
        let reserved = name == method::NOTIFICATIONS_CANCELLED || method::is_standard(name);
        offer(&mut self.notifications, "notification", name, reserved)
    }

    /// Declares an extension to clients of both eras.
    ///
    /// # Errors
    /// If `identifier` is not like `com.example/name`, or is offered already.
    pub fn offer_extension(
        &mut self,
        identifier: &str,
        settings: Object,
    ) -> Result<(), BuildError> {
        checks::extension(identifier)?;
        if self.extensions.contains_key(identifier) {
            return Err(BuildError::Duplicate { kind: "extension", name: identifier.into() });
        }
        self.extensions.insert(identifier.into(), settings.into());
        Ok(())
    }

    /// Declares the tasks extension, and makes calls of its methods for clients that have it too.
    pub fn offer_tasks(&mut self) {
        self.tasks = true;
        self.extensions.insert(TASKS_EXTENSION.into(), Object::new().into());
    }

    /// Asks for a [`ServerEffect::Served`](super::ServerEffect::Served) for each request that needs no call.
    pub fn report_served(&mut self) {
        self.reports_served = true;
    }

    /// Copies of the tools, in the form of the newest revision.
    pub fn tools(&self) -> impl Iterator<Item = wire::Tool> {
        self.tools.items().map(|item| {
            let mut tool = item.definition.clone();
            if let Some((input, output)) = item.settings.shared_schemas() {
                (tool.input_schema, tool.output_schema) = (input.clone(), output.cloned());
            }
            tool
        })
    }

    /// Lets a build without the `validation` feature use schemas that it cannot wholly check.
    pub fn accept_unchecked_schemas(&mut self) {
        self.accepts_unchecked = true;
    }

    /// Whether it has promised to publish the changes to `list`.
    pub fn offers_changes(&self, list: List) -> bool {
        self.changing.contains(&list)
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn newest(&self, wanted: impl Fn(Revision) -> bool) -> Option<Revision> {
        self.revisions.iter().copied().find(|revision| wanted(*revision))
    }
}

fn offer(
    offered: &mut BTreeSet<String>,
    kind: &'static str,
    name: &str,
    reserved: bool,
) -> Result<(), BuildError> {
    if reserved {
        return Err(BuildError::Invalid(format!("the {kind} `{name}` belongs to the protocol")));
    }
    if offered.insert(name.into()) {
        Ok(())
    } else {
        Err(BuildError::Duplicate { kind, name: name.into() })
    }
}
