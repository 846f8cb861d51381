//! One snapshot of what a server offers: the machine's config, and the handlers behind it.

use std::sync::Arc;

use super::{
    BuildError, Context, Tool,
    handler::{Runnable, Started},
};
use crate::{
    machine::{ByName, ServerConfig},
    wire::RpcError,
};

#[derive(Clone)]
pub(super) struct Registry {
    pub(super) config: Arc<ServerConfig>,
    tools: ByName<Tool>,
    accept_unchecked: bool,
}

impl Registry {
    pub(super) fn new(config: ServerConfig, accept_unchecked: bool) -> Self {
        Self { config: Arc::new(config), tools: ByName::default(), accept_unchecked }
    }

    pub(super) fn add_tool(&mut self, name: String, tool: Tool) -> Result<(), BuildError> {
        Arc::make_mut(&mut self.config).add_tool(tool.entry(&name))?;
        tool.prepare(&name, self.accept_unchecked)?;
        self.tools.insert(name.into(), tool);
        Ok(())
    }

    /// Starts the handler that a call is for.
    pub(super) fn start(&self, cx: &Context, arguments: String) -> Started {
        match cx.request().name().and_then(|name| self.tools.get(name)) {
            Some(tool) => tool.start(cx, arguments),
            None => Started::Done(Err(RpcError::method_not_found(cx.request().method()).into())),
        }
    }
}
