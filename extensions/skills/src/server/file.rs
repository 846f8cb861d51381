//! One file of a skill as a resource: its URI, its media type and its contents ("Resource Mapping").

use std::sync::Arc;

use mcp_engine::{Resource, wire};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::tree::split;
use crate::{Frontmatter, wire::SkillResource};

/// What RFC 3986 does not allow in a path.
const NOT_IN_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
const NOT_IN_AUTHORITY: &AsciiSet = &NOT_IN_PATH.add(b':').add(b'@');

pub(super) struct File {
    pub(super) entry: SkillResource,
    name: String,
    description: Option<String>,
    mime_type: &'static str,
    contents: Contents,
}

/// Either way, a client gets the very bytes that were hashed.
#[derive(Clone)]
enum Contents {
    Text(Arc<str>),
    Binary(Arc<[u8]>),
}

impl File {
    /// A `SKILL.md` has `frontmatter`, and goes by the name and description in it.
    pub(super) fn new(path: &str, bytes: Vec<u8>, frontmatter: Option<&Frontmatter>) -> Self {
        let (_, file_name) = split(path);
        let entry = SkillResource::of(uri_of(path), &bytes);
        let (contents, default_type) = match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => (Contents::Text(text.into()), "text/plain"),
            _ => (Contents::Binary(bytes.into()), "application/octet-stream"),
        };
        Self {
            entry,
            name: frontmatter.map_or(file_name, |it| &it.name).into(),
            description: frontmatter.map(|it| it.description.clone()),
            mime_type: mime_type_of(file_name).unwrap_or(default_type),
            contents,
        }
    }

    /// How its directory lists it.
    pub(super) fn listed(&self) -> wire::Resource {
        let mut listed = wire::Resource::new(&self.entry.uri, &self.name);
        listed.description = self.description.clone();
        listed.mime_type(self.mime_type).size(self.entry.size)
    }

    pub(super) fn resource(&self) -> Resource {
        let mut resource = match self.contents.clone() {
            Contents::Text(text) => Resource::new(move || text.to_string()),
            Contents::Binary(bytes) => Resource::new(move || bytes.to_vec()),
        };
        if let Some(description) = &self.description {
            resource = resource.description(description);
        }
        resource.name(&self.name).mime_type(self.mime_type).size(self.entry.size)
    }
}

pub(super) fn uri_of(path: &str) -> String {
    let (authority, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let authority = utf8_percent_encode(authority, NOT_IN_AUTHORITY);
    format!("skill://{authority}{}", utf8_percent_encode(rest, NOT_IN_PATH))
}

fn mime_type_of(file_name: &str) -> Option<&'static str> {
    let (_, extension) = file_name.rsplit_once('.')?;
    Some(match extension.to_ascii_lowercase().as_str() {
        "css" => "text/css",
        "csv" => "text/csv",
        "gif" => "image/gif",
        "htm" | "html" => "text/html",
        "jpeg" | "jpg" => "image/jpeg",
        "cjs" | "js" | "mjs" => "text/javascript",
        "json" => "application/json",
        "markdown" | "md" => "text/markdown",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "py" => "text/x-python",
        "sh" => "text/x-shellscript",
        "svg" => "image/svg+xml",
        "toml" => "application/toml",
        "webp" => "image/webp",
        "xml" | "xsd" => "application/xml",
        "yaml" | "yml" => "application/yaml",
        "zip" => "application/zip",
        _ => return None,
    })
}
