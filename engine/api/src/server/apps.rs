//! MCP Apps: tools with a user interface, which is an HTML resource that the host shows in a sandbox.
//!
//! A server that has an app declares the extension by itself.
//!
//! ```
//! use mcp_engine::{Resource, Server, Tool, server::apps::{Csp, ResourceUi}};
//!
//! let ui = ResourceUi::new().csp(Csp::new().resource("https://tiles.example.com"));
//! Server::builder("weather", "1.0.0")
//!     .resource("ui://weather/map", Resource::new(|| "<!doctype html><title>Map</title>").app(ui))
//!     .tool("forecast", Tool::new(|| "Sunny").app("ui://weather/map"))
//!     .build()?;
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Context, Resource, ResourceTemplate, Tool};
use crate::wire::apps::META_KEY;
#[doc(no_inline)]
pub use crate::wire::apps::{Csp, EXTENSION, MIME_TYPE, Permission, ResourceUi, Visibility};

impl Tool {
    /// Has hosts show its results in the [app](Resource::app) at `uri`. The build fails if the server
    /// has none there.
    pub fn app(self, uri: impl Into<String>) -> Self {
        self.with_ui("resourceUri", uri.into().into())
    }

    /// Tells hosts who may call it: the model, the server's apps, or by default both. The host
    /// enforces this, since a server cannot tell the two apart. To restrict callers, use
    /// [`scopes`](Self::scopes).
    pub fn visibility(self, visibility: impl IntoIterator<Item = Visibility>) -> Self {
        self.with_ui("visibility", json!(Vec::from_iter(visibility)))
    }

    fn with_ui(mut self, field: &str, value: Value) -> Self {
        let meta = Arc::make_mut(&mut self.0).entry.definition.meta.get_or_insert_default();
        // The build refuses a `ui` that is no object.
        if let Value::Object(ui) = meta.entry(META_KEY).or_insert_with(|| json!({})) {
            ui.insert(field.into(), value);
        }
        self
    }
}

impl Resource {
    /// Makes it an [app](self): an HTML document under a `ui://` URI. Clients get `ui` both when
    /// they list it and when they read it.
    pub fn app(self, ui: ResourceUi) -> Self {
        self.mime_type(MIME_TYPE).meta(META_KEY, json!(ui))
    }
}

impl ResourceTemplate {
    /// Makes each of its resources an app, as [`Resource::app`] does.
    pub fn app(self, ui: ResourceUi) -> Self {
        self.mime_type(MIME_TYPE).meta(META_KEY, json!(ui))
    }
}

impl Context {
    /// Whether the client has said that it renders [apps](self). As after
    /// [`identity`](Self::identity), the result is kept out of shared caches.
    pub fn renders_apps(&self) -> bool {
        self.note_caller_matters();
        self.request().client_capabilities().renders_apps()
    }
}
