//! A resource: data that a client reads by its URI.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use super::{
    BuildError, Handler, Json,
    handler::{Outcome, Output},
    parts::{Parts, common_setters},
    registry::Registry,
};
use crate::{
    machine::{CacheHint, Reply},
    wire::{self, Annotations, ReadResourceResult},
};

/// Data that a client can read. Like a [`Tool`](super::Tool), it is a function, immutable and cheap
/// to clone, and gets its URI from each server that it is added to.
///
/// Its [`Handler`] takes no arguments. It returns one of these, an `Option` of one for what may not
/// exist, or a `Result` of that and [`HandlerError`](super::HandlerError):
///
/// | Returns | The client gets | Default media type |
/// |---|---|---|
/// | `String`, `&'static str` | text | `text/plain` |
/// | [`Json<T>`] | its JSON as text | `application/json` |
/// | `Vec<u8>`, `&'static [u8]` | a blob | `application/octet-stream` |
/// | [`ReadResourceResult`] | just that | |
///
/// ```
/// use mcp_engine::{Resource, Server};
///
/// let guide = Resource::new(|| "# Welcome").mime_type("text/markdown");
/// Server::builder("docs", "1.0.0").resource("docs://guide", guide).build()?;
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Resource(pub(super) Arc<Parts<wire::Resource>>);

/// The setters that resources share with templates.
macro_rules! resource_setters {
    () => {
        /// Sets a name for programs to read. The default is what it is registered under.
        pub fn name(self, name: impl Into<String>) -> Self {
            self.edit(|it| it.entry.definition.name = name.into())
        }

        /// Sets the media type of the contents.
        pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
            self.edit(|it| it.entry.definition.mime_type = Some(mime_type.into()))
        }

        /// Sets the hints on how to use it.
        pub fn annotations(self, annotations: Annotations) -> Self {
            self.edit(|it| it.entry.definition.annotations = Some(annotations))
        }

        /// Sets how long a client may reuse what it has read.
        ///
        /// A result is never shared between callers if the resource is restricted or its handler asks for
        /// the caller's identity. It is never reused if it follows from the answers to questions.
        pub fn cache(self, hint: CacheHint) -> Self {
            self.edit_entry(|entry| entry.cache(hint))
        }
    };
}

pub(super) use resource_setters;

impl Resource {
    /// A resource that `handler` reads.
    pub fn new<M>(handler: impl Handler<Self, M>) -> Self {
        Self(Parts::new(wire::Resource::new("", ""), handler.erase()))
    }

    common_setters!(wire::Resource);
    resource_setters!();

    /// Sets the size of the contents, in bytes before any encoding.
    pub fn size(self, bytes: u64) -> Self {
        self.edit(|it| it.entry.definition.size = Some(bytes))
    }

    pub(super) fn add_to(&self, registry: &mut Registry, uri: &str) -> Result<(), BuildError> {
        let Parts { mut entry, handler } = Parts::clone(&self.0);
        let arguments = handler.input.prompt_arguments();
        if let Some(needed) = arguments.iter().find(|it| it.required == Some(true)) {
            let name = &needed.name;
            let fault =
                format!("the resource {uri:?} needs `{name}`, but only a template has variables");
            return Err(BuildError::Invalid(fault));
        }
        registry.check_access(uri, &entry)?;
        entry.definition.uri = uri.to_owned();
        if entry.definition.name.is_empty() {
            entry.definition.name = uri.to_owned();
        }
        let entry = entry.attach(registry.adopt(uri, handler)?);
        registry.config().add_resource(entry)
    }
}

impl Output<Resource> for ReadResourceResult {
    fn into_reply(self) -> Outcome {
        Ok(Reply::contents(self)?)
    }
}

impl<T: Output<Resource>> Output<Resource> for Option<T> {
    fn into_reply(self) -> Outcome {
        self.map_or_else(|| Ok(Reply::not_found()), T::into_reply)
    }
}

impl Output<Resource> for String {
    fn into_reply(self) -> Outcome {
        Ok(Reply::resource_text(self, "text/plain"))
    }
}

impl Output<Resource> for &'static str {
    fn into_reply(self) -> Outcome {
        Output::<Resource>::into_reply(self.to_owned())
    }
}

impl<T: Serialize> Output<Resource> for Json<T> {
    fn into_reply(self) -> Outcome {
        Ok(Reply::resource_text(serde_json::to_string(&self.0)?, "application/json"))
    }
}

impl Output<Resource> for &[u8] {
    fn into_reply(self) -> Outcome {
        Ok(Reply::resource_blob(BASE64_STANDARD.encode(self)))
    }
}

impl Output<Resource> for Vec<u8> {
    fn into_reply(self) -> Outcome {
        self.as_slice().into_reply()
    }
}
