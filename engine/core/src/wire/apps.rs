//! MCP Apps (SEP-1865): what tools and resources say of a user interface, under `_meta.ui`.
//!
//! A server that adds such entries declares the extension, and repeats a resource's `ui` on what is
//! read from it.
//!
//! ```
//! use mcp_engine_core::{machine::ServerConfig, wire::{self, apps}};
//!
//! let mut config = ServerConfig::new(wire::Implementation::new("weather", "1.0.0"));
//! let tool = wire::Tool::new("forecast", serde_json::json!({"type": "object"}));
//! config.add_tool(tool.meta(apps::ToolUi::new().resource_uri("ui://weather/map").into_meta()))?;
//! assert!(config.check_app_links().is_err());
//!
//! let map = wire::Resource::new("ui://weather/map", "map").mime_type(apps::MIME_TYPE);
//! config.add_resource(map.meta(apps::ResourceUi::new().prefers_border(true).into_meta()))?;
//! config.check_app_links()?;
//! assert!(config.capabilities().has_extension(apps::EXTENSION));
//! # Ok::<(), mcp_engine_core::BoxError>(())
//! ```

use serde_json::json;

use super::{ClientCapabilities, Object};
use crate::gather::gather;

/// The identifier of the extension.
pub const EXTENSION: &str = "io.modelcontextprotocol/ui";
/// The media type of an app's HTML.
pub const MIME_TYPE: &str = "text/html;profile=mcp-app";
/// How the URI of an app starts.
pub const URI_PREFIX: &str = "ui://";
/// The `_meta` key of a [`ToolUi`] or a [`ResourceUi`].
pub const META_KEY: &str = "ui";

objects! {
    /// The `_meta.ui` of a tool.
    #[derive(Default)]
    ToolUi {} optional {
        /// The app that shows its results.
        resource_uri: String,
        /// Who may call it. The default is both the model and the server's apps.
        visibility: Vec<Visibility>,
    }

    /// The `_meta.ui` of an app. By default it can reach no origin, and has no permission.
    #[derive(Default)]
    ResourceUi {} optional {
        /// The origins that it may reach.
        csp: Csp,
        /// The browser features that it asks for, each with an empty object.
        permissions: Object,
        /// An origin of its own, in the form that its host prescribes.
        domain: String,
        /// Whether the host should give it a border and a background.
        prefers_border: bool,
    }

    /// The origins from which a host makes an app's Content Security Policy.
    #[derive(Default)]
    Csp {} optional {
        /// For `fetch`, XHR and WebSockets.
        connect_domains: Vec<String>,
        /// For scripts, styles, images, fonts and media.
        resource_domains: Vec<String>,
        /// For nested frames.
        frame_domains: Vec<String>,
        /// For the document's `<base>`.
        base_uri_domains: Vec<String>,
    }
}

open_strings! {
    /// Whom a host lets call a tool.
    Visibility {
        /// The model.
        MODEL = "model",
        /// The apps of the same server.
        APP = "app",
    }

    /// A browser feature that an app can ask for.
    Permission {
        /// The camera.
        CAMERA = "camera",
        /// The microphone.
        MICROPHONE = "microphone",
        /// The user's location.
        GEOLOCATION = "geolocation",
        /// Writing to the clipboard.
        CLIPBOARD_WRITE = "clipboardWrite",
    }
}

impl ToolUi {
    /// A `_meta` that holds only this.
    pub fn into_meta(self) -> Object {
        gather([(META_KEY.into(), json!(self))])
    }
}

impl ResourceUi {
    /// Asks for one more browser feature.
    #[must_use]
    pub fn permission(mut self, permission: Permission) -> Self {
        self.permissions.get_or_insert_default().insert(permission.to_string(), json!({}));
        self
    }

    /// A `_meta` that holds only this.
    pub fn into_meta(self) -> Object {
        gather([(META_KEY.into(), json!(self))])
    }
}

impl Csp {
    /// Adds an origin for `fetch`, XHR and WebSockets.
    #[must_use]
    pub fn connect(mut self, origin: impl Into<String>) -> Self {
        self.connect_domains.get_or_insert_default().push(origin.into());
        self
    }

    /// Adds an origin for scripts, styles, images, fonts and media.
    #[must_use]
    pub fn resource(mut self, origin: impl Into<String>) -> Self {
        self.resource_domains.get_or_insert_default().push(origin.into());
        self
    }

    /// Adds an origin for nested frames.
    #[must_use]
    pub fn frame(mut self, origin: impl Into<String>) -> Self {
        self.frame_domains.get_or_insert_default().push(origin.into());
        self
    }

    /// Adds an origin for the document's `<base>`.
    #[must_use]
    pub fn base_uri(mut self, origin: impl Into<String>) -> Self {
        self.base_uri_domains.get_or_insert_default().push(origin.into());
        self
    }
}

/// The settings with which a client declares the [`EXTENSION`], if it renders HTML apps.
pub fn client_settings() -> Object {
    gather([("mimeTypes".into(), json!([MIME_TYPE]))])
}

impl ClientCapabilities {
    /// Whether the client declared MCP Apps, with [`MIME_TYPE`] among the types that it renders.
    pub fn renders_apps(&self) -> bool {
        let settings = self.extensions.as_ref().and_then(|all| all.get(EXTENSION));
        let types = settings.and_then(|it| it["mimeTypes"].as_array());
        types.is_some_and(|types| types.iter().any(|it| it == MIME_TYPE))
    }
}
