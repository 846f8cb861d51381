//! The rules of MCP Apps (SEP-1865) for a server: what an app and a link to it must be, and what a
//! read repeats of the listing.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    BuildError, ServerConfig,
    checks::{Checked, require},
    target::UriOwner,
};
use crate::wire::{
    self, Object,
    apps::{META_KEY, MIME_TYPE, ResourceUi, ToolUi, URI_PREFIX, Visibility},
};

/// What a server has of the extension.
#[derive(Clone, Debug, Default)]
pub(super) struct Apps {
    /// It stays so when the last app is removed, since clients have been told.
    pub(super) is_declared: bool,
    /// The URI that each tool links to, by the tool's name.
    links: BTreeMap<String, String>,
}

impl Apps {
    /// Takes note of a tool that has been added or replaced. A forwarded one's link is not ours to check.
    pub(super) fn note_tool(&mut self, tool: &wire::Tool, is_forwarded: bool) {
        let ui = ui_of(tool.meta.as_ref());
        self.is_declared |= ui.is_some();
        match ui.and_then(|ui| ui["resourceUri"].as_str()).filter(|_| !is_forwarded) {
            Some(uri) => self.links.insert(tool.name.clone(), uri.to_owned()),
            None => self.links.remove(&tool.name),
        };
    }

    pub(super) fn forget_tool(&mut self, name: &str) {
        self.links.remove(name);
    }
}

impl ServerConfig {
    /// Checks that each tool's `_meta.ui.resourceUri` leads to an app. Call it when all entries are
    /// added, and after a change. A URI that falls to a resource source is taken on trust.
    ///
    /// # Errors
    /// Names the first tool whose link leads to nothing, or to another kind of resource.
    pub fn check_app_links(&self) -> Result<(), BuildError> {
        for (tool, uri) in &self.apps.links {
            let fault = match self.owner_of(uri) {
                UriOwner::Resource(it) if is_app(it.definition.mime_type.as_deref()) => continue,
                UriOwner::Template(it, _) if is_app(it.definition.mime_type.as_deref()) => continue,
                UriOwner::Nobody if self.resource_source => continue,
                UriOwner::Nobody => "the server has no such resource".to_owned(),
                _ => format!("that is no app: its media type must be `{MIME_TYPE}`"),
            };
            let fault = format!("the tool `{tool}` links to {uri:?}, but {fault}");
            return Err(BuildError::Invalid(fault));
        }
        Ok(())
    }
}

pub(super) fn is_app(mime_type: Option<&str>) -> bool {
    mime_type == Some(MIME_TYPE)
}

pub(super) fn ui_of(meta: Option<&Object>) -> Option<&Value> {
    meta?.get(META_KEY)
}

fn parse_ui<T: DeserializeOwned + Default>(meta: Option<&Object>) -> Result<T, String> {
    let Some(ui) = ui_of(meta) else { return Ok(T::default()) };
    T::deserialize(ui).map_err(|cause| format!("`_meta.ui` is not what MCP Apps defines: {cause}"))
}

/// "Resource Discovery".
pub(super) fn check_tool(meta: Option<&Object>) -> Checked {
    let ui: ToolUi = parse_ui(meta)?;
    if let Some(uri) = &ui.resource_uri {
        check_uri(uri)?;
    }
    let is_known = |it: &Visibility| *it == Visibility::MODEL || *it == Visibility::APP;
    let is_usable = ui.visibility.is_none_or(|all| !all.is_empty() && all.iter().all(is_known));
    require(is_usable, "its visibility must be `model`, `app` or both")?;
    let is_misplaced = ui.extra.contains_key("csp") || ui.extra.contains_key("permissions");
    require(!is_misplaced, "`csp` and `permissions` belong to the app's resource")
}

/// "UI Resource Format". It holds for a template too.
pub(super) fn check_resource(uri: &str, mime_type: Option<&str>, meta: Option<&Object>) -> Checked {
    if !is_app(mime_type) {
        return Ok(());
    }
    check_uri(uri)?;
    let ui: ResourceUi = parse_ui(meta)?;
    let csp = ui.csp.unwrap_or_default();
    let lists =
        [csp.connect_domains, csp.resource_domains, csp.frame_domains, csp.base_uri_domains];
    lists.iter().flatten().flatten().chain(&ui.domain).try_for_each(|it| check_origin(it))
}

fn check_uri(uri: &str) -> Checked {
    let rule = format!("the URI of an app must start with `{URI_PREFIX}`, and {uri:?} does not");
    require(uri.starts_with(URI_PREFIX), &rule)
}

/// Hosts paste origins into a header or a page, where other characters could add a directive.
fn check_origin(origin: &str) -> Checked {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~:/*%[]@+".contains(&byte);
    let rule = format!("{origin:?} is not one origin, such as `https://*.example.com`");
    require(!origin.is_empty() && origin.bytes().all(allowed), &rule)
}

/// Hosts take an app's policy from what they read. What its handler has put there stays.
pub(super) fn complete_contents(item: &mut Value, listed_ui: Option<&Value>) {
    item["mimeType"] = MIME_TYPE.into();
    if let Some(ui) = listed_ui
        && item["_meta"][META_KEY].is_null()
    {
        item["_meta"][META_KEY] = ui.clone();
    }
}
