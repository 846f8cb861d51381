//! Changes what a server offers while it serves, and tells whoever has subscribed.

use super::{BuildError, Edits, Prompt, Server, Tool, registry::Registry};
use crate::machine::{Change, List};

/// The handle that changes a running server. Get it from [`Server::catalog`].
///
/// Each method fails unless the builder declared its list as
/// [`changing`](super::ServerBuilder::changing), since clients are told in advance. An addition is
/// checked as the builder's are. Calls that are running keep the handler that they started with.
///
/// A subscriber to `x://th%C3%A9` is notified when `x://thé` is published, under the URI that it gave. A
/// subscription that an access rule denies is acknowledged like one to a URI that does not exist.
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
    /// Makes all of `edits`, or none if one fails, and says whether anything has changed.
    pub fn apply(&self, edits: Edits) -> Result<bool, BuildError> {
        let offer = &self.0.shared.offer;
        // It edits a copy, outside the lock, and starts again if another change came first.
        loop {
            let (_, before) = offer.current();
            let mut after = Registry::clone(&before);
            let changed = edits.make(&mut after)?;
            #[cfg(feature = "http")]
            if after.has_async
                && self.0.shared.lacks_runtime.load(std::sync::atomic::Ordering::Relaxed)
            {
                return Err(BuildError::Invalid(super::http::NEEDS_RUNTIME.into()));
            }
            if changed.is_empty() {
                return Ok(false);
            }
            if offer.replace(&before, after) {
                for change in &changed {
                    self.announce(change);
                }
                return Ok(true);
            }
        }
    }

    /// Adds a tool under a name that is free.
    pub fn add_tool(&self, name: &str, tool: Tool) -> Result<(), BuildError> {
        self.apply(Edits::new().add_tool(name, tool)).map(drop)
    }

    /// Puts a tool in the place of any that has this name, or else adds it.
    pub fn replace_tool(&self, name: &str, tool: Tool) -> Result<(), BuildError> {
        self.apply(Edits::new().replace_tool(name, tool)).map(drop)
    }

    /// Removes a tool, and says whether it was there.
    pub fn remove_tool(&self, name: &str) -> Result<bool, BuildError> {
        self.apply(Edits::new().remove_tool(name))
    }

    /// Adds a prompt under a name that is free.
    pub fn add_prompt(&self, name: &str, prompt: Prompt) -> Result<(), BuildError> {
        self.apply(Edits::new().add_prompt(name, prompt)).map(drop)
    }

    /// Puts a prompt in the place of any that has this name, or else adds it.
    pub fn replace_prompt(&self, name: &str, prompt: Prompt) -> Result<(), BuildError> {
        self.apply(Edits::new().replace_prompt(name, prompt)).map(drop)
    }

    /// Removes a prompt, and says whether it was there.
    pub fn remove_prompt(&self, name: &str) -> Result<bool, BuildError> {
        self.apply(Edits::new().remove_prompt(name))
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
        self.0.shared.offer.current().1.check_changing(list)?;
        self.announce(&change);
        Ok(())
    }

    fn announce(&self, change: &Change) {
        self.0.shared.offer.publish(change);
        #[cfg(feature = "tasks")]
        self.0.relay(change);
    }
}

#[cfg(feature = "resources")]
impl Catalog {
    /// Adds a resource under a URI that is free.
    pub fn add_resource(&self, uri: &str, resource: super::Resource) -> Result<(), BuildError> {
        self.apply(Edits::new().add_resource(uri, resource)).map(drop)
    }

    /// Puts a resource in the place of any that has this URI, or else adds it.
    pub fn replace_resource(&self, uri: &str, resource: super::Resource) -> Result<(), BuildError> {
        self.apply(Edits::new().replace_resource(uri, resource)).map(drop)
    }

    /// Removes a resource, and says whether it was there.
    pub fn remove_resource(&self, uri: &str) -> Result<bool, BuildError> {
        self.apply(Edits::new().remove_resource(uri))
    }

    /// Adds a resource template, after those that are there.
    pub fn add_resource_template(
        &self,
        uri_template: &str,
        template: super::ResourceTemplate,
    ) -> Result<(), BuildError> {
        self.apply(Edits::new().add_resource_template(uri_template, template)).map(drop)
    }

    /// Puts a resource template in the place of any that is spelled the same, or else adds it.
    pub fn replace_resource_template(
        &self,
        uri_template: &str,
        template: super::ResourceTemplate,
    ) -> Result<(), BuildError> {
        self.apply(Edits::new().replace_resource_template(uri_template, template)).map(drop)
    }

    /// Removes a resource template, and says whether it was there.
    pub fn remove_resource_template(&self, uri_template: &str) -> Result<bool, BuildError> {
        self.apply(Edits::new().remove_resource_template(uri_template))
    }
}
