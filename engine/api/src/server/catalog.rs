//! Changes what a server offers while it serves, and tells whoever has subscribed.

use super::{BuildError, Prompt, Server, Tool, registry::Registry};
use crate::machine::{Change, List};

/// The handle that changes a running server. Get it from [`Server::catalog`].
///
/// Each method fails unless the builder declared its list as
/// [`changing`](super::ServerBuilder::changing), since clients are told in advance. An addition is
/// checked as the builder's are. Calls that are running keep the handler that they started with.
///
/// ```
/// use mcp_engine::{Server, Tool, server::List};
///
/// let server = Server::builder("plugins", "1.0.0").changing(List::Tools).build()?;
/// server.catalog().add_tool("noon", Tool::new(|| "12:00"))?;
/// assert_eq!(server.tools().len(), 1);
/// assert!(server.catalog().remove_tool("noon")?);
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Catalog(Server);

impl Server {
    /// The handle that adds and removes tools, prompts and resources while this server serves.
    pub fn catalog(&self) -> Catalog {
        Catalog(self.clone())
    }
}

impl Catalog {
    /// Adds a tool under a name that is free.
    pub fn add_tool(&self, name: &str, tool: Tool) -> Result<(), BuildError> {
        self.add(List::Tools, |registry| tool.add_to(registry, name))
    }

    /// Removes a tool, and says whether it was there.
    pub fn remove_tool(&self, name: &str) -> Result<bool, BuildError> {
        self.change(List::Tools, |it| {
            Ok(it.config().remove_tool(name) && it.tools.remove(name).is_some())
        })
    }

    /// Adds a prompt under a name that is free.
    pub fn add_prompt(&self, name: &str, prompt: Prompt) -> Result<(), BuildError> {
        self.add(List::Prompts, |registry| prompt.add_to(registry, name))
    }

    /// Removes a prompt, and says whether it was there.
    pub fn remove_prompt(&self, name: &str) -> Result<bool, BuildError> {
        self.change(List::Prompts, |it| {
            Ok(it.config().remove_prompt(name) && it.prompts.remove(name).is_some())
        })
    }

    /// Announces a change that was not made here: to a resource's contents, or to what a source
    /// lists.
    pub fn publish(&self, change: Change) -> Result<(), BuildError> {
        let list = match change {
            Change::List(list) => list,
            Change::Resource(_) => List::Resources,
            _ => {
                return Err(BuildError::Invalid("a task announces its own changes".into()));
            }
        };
        check_declared(&self.0.shared.offer.current().1, list)?;
        self.announce(&change);
        Ok(())
    }

    fn announce(&self, change: &Change) {
        self.0.shared.offer.publish(change);
        #[cfg(feature = "tasks")]
        self.0.relay(change);
    }

    fn add(
        &self,
        list: List,
        add: impl Fn(&mut Registry) -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        self.change(list, |registry| add(registry).map(|()| true)).map(drop)
    }

    /// Edits a copy, outside the lock, and starts again if another change came first.
    fn change(
        &self,
        list: List,
        edit: impl Fn(&mut Registry) -> Result<bool, BuildError>,
    ) -> Result<bool, BuildError> {
        let offer = &self.0.shared.offer;
        loop {
            let (_, before) = offer.current();
            check_declared(&before, list)?;
            let mut after = Registry::clone(&before);
            if !edit(&mut after)? {
                return Ok(false);
            }
            if offer.replace(&before, after) {
                self.announce(&Change::List(list));
                return Ok(true);
            }
        }
    }
}

#[cfg(feature = "resources")]
impl Catalog {
    /// Adds a resource under a URI that is free.
    pub fn add_resource(&self, uri: &str, resource: super::Resource) -> Result<(), BuildError> {
        self.add(List::Resources, |registry| resource.add_to(registry, uri))
    }

    /// Removes a resource, and says whether it was there.
    pub fn remove_resource(&self, uri: &str) -> Result<bool, BuildError> {
        self.change(List::Resources, |it| {
            Ok(it.config().remove_resource(uri) && it.resources.remove(uri).is_some())
        })
    }

    /// Adds a resource template, after those that are there.
    pub fn add_resource_template(
        &self,
        uri_template: &str,
        template: super::ResourceTemplate,
    ) -> Result<(), BuildError> {
        self.add(List::Resources, |registry| template.add_to(registry, uri_template))
    }

    /// Removes a resource template, and says whether it was there.
    pub fn remove_resource_template(&self, uri_template: &str) -> Result<bool, BuildError> {
        self.change(List::Resources, |it| {
            Ok(it.config().remove_resource_template(uri_template)
                && it.templates.remove(uri_template).is_some())
        })
    }
}

fn check_declared(registry: &Registry, list: List) -> Result<(), BuildError> {
    if registry.config.offers_changes(list) {
        return Ok(());
    }
    Err(BuildError::Invalid(format!("the server was built without `changing(List::{list:?})`")))
}
