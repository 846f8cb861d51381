//! Checks what an author supplies, so that no peer is ever sent something its revision forbids.

use std::fmt;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{apps, listing::Matchers, spelling::Folded, template::UriTemplate};
use crate::{
    machine::{Mirror, mirrors},
    wire::{self, Annotations, Icon, Object, Role, meta},
};

/// Why a server could not be built or changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// A tool's name is malformed.
    #[error(transparent)]
    ToolName(#[from] ToolNameError),
    /// A tool's schema or metadata is unusable.
    #[error(transparent)]
    ToolSchema(#[from] ToolSchemaError),
    /// Something was registered twice.
    #[error("the {kind} `{name}` is registered twice")]
    Duplicate {
        /// What it is, such as `tool` or `provider`.
        kind: &'static str,
        /// Its name.
        name: String,
    },
    /// Some other setting cannot work.
    #[error("{0}")]
    Invalid(String),
}

/// A tool's name breaks the rule for names (server/tools, "Tool Names").
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the tool name {name:?} is not 1 to 128 of the characters A-Z, a-z, 0-9, `_`, `.` and `-`")]
#[non_exhaustive]
pub struct ToolNameError {
    /// The name.
    pub name: String,
}

/// A tool's schema or metadata is unusable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {kind} of the tool `{tool}` is unusable: {cause}")]
#[non_exhaustive]
pub struct ToolSchemaError {
    /// The tool's name.
    pub tool: String,
    /// Which part of it.
    pub kind: SchemaKind,
    /// What is wrong there.
    pub cause: String,
}

/// The parts of a tool that a [`ToolSchemaError`] can be about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchemaKind {
    /// The schema of its arguments.
    Input,
    /// The schema of its structured content.
    Output,
    /// Its icons or `_meta`.
    Metadata,
}

impl fmt::Display for SchemaKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Input => "input schema",
            Self::Output => "output schema",
            Self::Metadata => "metadata",
        })
    }
}

pub(super) type Checked = Result<(), String>;

pub(super) fn require(holds: bool, rule: &str) -> Checked {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

pub(super) fn tool(tool: &wire::Tool) -> Result<Vec<Mirror>, BuildError> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    if !(1..=128).contains(&tool.name.len()) || !tool.name.bytes().all(allowed) {
        return Err(ToolNameError { name: tool.name.clone() }.into());
    }
    let is_object = tool.input_schema["type"] == "object";
    let input = require(is_object, r#"its root must have "type": "object", as a struct's does"#);
    let parts = [
        (SchemaKind::Input, input.and(schema(&tool.input_schema))),
        (SchemaKind::Output, tool.output_schema.iter().try_for_each(schema)),
        (SchemaKind::Metadata, icons(tool.icons.as_deref()).and(meta(tool.meta.as_ref()))),
        (SchemaKind::Metadata, apps::check_tool(tool.meta.as_ref())),
    ];
    let unusable = |kind, cause| ToolSchemaError { tool: tool.name.clone(), kind, cause };
    parts.into_iter().try_for_each(|(kind, checked)| checked.map_err(|it| unusable(kind, it)))?;
    Ok(mirrors(&tool.input_schema).map_err(|cause| unusable(SchemaKind::Input, cause))?)
}

fn unusable(kind: &str, key: &str, cause: &str) -> BuildError {
    BuildError::Invalid(format!("the {kind} {key:?} is unusable: {cause}"))
}

pub(super) fn prompt(prompt: &wire::Prompt) -> Result<(), BuildError> {
    require(!prompt.name.is_empty(), "it needs a name")
        .and(icons(prompt.icons.as_deref()))
        .and(meta(prompt.meta.as_ref()))
        .map_err(|cause| unusable("prompt", &prompt.name, &cause))
}

pub(super) fn resource(resource: &wire::Resource) -> Result<Folded, BuildError> {
    uri(&resource.uri)
        .and(icons(resource.icons.as_deref()))
        .and(resource.annotations.iter().try_for_each(annotations))
        .and(meta(resource.meta.as_ref()))
        .and(apps::check_resource(
            &resource.uri,
            resource.mime_type.as_deref(),
            resource.meta.as_ref(),
        ))
        .map(|()| Folded::new(&resource.uri))
        .map_err(|cause| unusable("resource", &resource.uri, &cause))
}

pub(super) fn template(template: &wire::ResourceTemplate) -> Result<Matchers, BuildError> {
    icons(template.icons.as_deref())
        .and(template.annotations.iter().try_for_each(annotations))
        .and(meta(template.meta.as_ref()))
        .and(apps::check_resource(
            &template.uri_template,
            template.mime_type.as_deref(),
            template.meta.as_ref(),
        ))
        .and(UriTemplate::parse(&template.uri_template))
        .map(Matchers::new)
        .map_err(|cause| unusable("resource template", &template.uri_template, &cause))
}

/// Catches the usual slips: a bare path, and a template given as a resource.
fn uri(uri: &str) -> Checked {
    require(uri.contains(':'), "a URI starts with a scheme, such as `file:`")?;
    require(!uri.contains('{'), "a URI with variables is a resource template")
}

pub(super) fn extension(identifier: &str) -> Result<(), BuildError> {
    let valid = identifier.contains('/') && meta::is_valid_key(identifier);
    require(valid, "it must be like `com.example/name`")
        .map_err(|cause| unusable("extension", identifier, &cause))
}

/// RFC 6749, section 3.3.
pub(crate) fn scopes(scopes: &[String]) -> Result<(), BuildError> {
    let allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    scopes.iter().try_for_each(|scope| {
        let rule = "it must be printable ASCII without spaces, quotes or backslashes";
        require(!scope.is_empty() && scope.bytes().all(allowed), rule)
            .map_err(|cause| unusable("scope", scope, &cause))
    })
}

/// The little that the protocol's own schemas demand of a tool's.
fn schema(schema: &Value) -> Checked {
    let names = |names: &Value| names.as_array().is_some_and(|it| it.iter().all(Value::is_string));
    require(schema.is_object(), "it must be a JSON object")?;
    require(
        schema.get("properties").is_none_or(Value::is_object),
        "`properties` must be an object",
    )?;
    require(schema.get("required").is_none_or(names), "`required` must be an array of strings")
}

/// Clients must refuse other schemes (basic/index, "icons").
pub(super) fn icons(icons: Option<&[Icon]>) -> Checked {
    icons.into_iter().flatten().try_for_each(|icon| {
        let scheme = icon.src.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
        let safe = matches!(scheme.as_deref(), Some("https" | "http" | "data"));
        require(safe, "an icon's `src` must be an `https:`, `http:` or `data:` URI")?;
        let themed = matches!(icon.theme.as_deref(), None | Some("light" | "dark"));
        require(themed, "an icon's `theme` must be `light` or `dark`")
    })
}

pub(super) fn meta(meta: Option<&Object>) -> Checked {
    match meta.into_iter().flatten().find(|(key, _)| !meta::is_valid_key(key)) {
        Some((key, _)) => Err(format!("{key:?} is not a `_meta` key like `com.example/name`")),
        None => Ok(()),
    }
}

pub(super) fn block(block: &Value) -> Checked {
    match block["type"].as_str() {
        Some("text") => strings(block, &["text"])?,
        Some("image" | "audio") => {
            strings(block, &["data", "mimeType"]).and(base64(block, "data"))?
        }
        Some("resource") => contents(&block["resource"])?,
        Some("resource_link") => {
            icons(exactly::<wire::Resource>(block)?.icons.as_deref())?;
        }
        _ => return Err("`type` must be text, image, audio, resource or resource_link".into()),
    }
    if let Some(value) = block.get("annotations") {
        annotations(&exactly(value).map_err(|it| format!("annotations: {it}"))?)?;
    }
    inner_meta(block)
}

/// The wire types read null as absent, but `value` is sent as it is, and peers do not.
fn exactly<T: DeserializeOwned + Serialize>(value: &Value) -> Result<T, String> {
    let typed = T::deserialize(value).map_err(|it| it.to_string())?;
    require(json!(typed) == *value, "a field that is absent must be left out, not null")?;
    Ok(typed)
}

pub(super) fn message(message: &Value) -> Checked {
    let role = exactly::<Role>(&message["role"]).map_err(|it| format!("role: {it}"))?;
    roles([&role]).and(block(&message["content"]))
}

fn roles<'a>(roles: impl IntoIterator<Item = &'a Role>) -> Checked {
    let known = |role: &Role| *role == Role::USER || *role == Role::ASSISTANT;
    require(roles.into_iter().all(known), "a role must be user or assistant")
}

pub(super) fn contents(contents: &Value) -> Checked {
    strings(contents, &["uri"]).and(unaddressed_contents(contents))
}

pub(super) fn unaddressed_contents(contents: &Value) -> Checked {
    require(contents.get("uri").is_none_or(Value::is_string), "`uri` must be a string")?;
    match contents.get("blob") {
        Some(_) => strings(contents, &["blob"]).and(base64(contents, "blob"))?,
        None => strings(contents, &["text"])?,
    }
    require(contents.get("mimeType").is_none_or(Value::is_string), "`mimeType` must be a string")?;
    inner_meta(contents)
}

fn annotations(annotations: &Annotations) -> Checked {
    let priority = annotations.priority.as_ref().and_then(|priority| priority.as_f64());
    require(priority.is_none_or(|it| (0.0..=1.0).contains(&it)), "`priority` must be from 0 to 1")?;
    roles(annotations.audience.iter().flatten())
}

fn inner_meta(item: &Value) -> Checked {
    require(item.get("_meta").is_none_or(Value::is_object), "`_meta` must be an object")?;
    meta(item["_meta"].as_object())
}

fn strings(item: &Value, fields: &[&str]) -> Checked {
    match fields.iter().find(|field| !item[field].is_string()) {
        Some(field) => Err(format!("`{field}` must be a string")),
        None => Ok(()),
    }
}

/// Catches the usual slips, such as a `data:` URI or raw text, on which clients drop the result.
fn base64(item: &Value, field: &str) -> Checked {
    let text = item[field].as_str().unwrap_or_default();
    let letter = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/');
    let letters = text.trim_end_matches('=').bytes().fold(true, |all, byte| all & letter(byte));
    require(letters && text.len().is_multiple_of(4), &format!("`{field}` must be padded base64"))
}
