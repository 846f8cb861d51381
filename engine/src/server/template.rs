//! A resource template: a family of resources whose URIs have variables.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    BuildError, Context, Handler, Resource,
    completion::Completers,
    handler::{Erased, Outcome, Plain, Runnable, Started},
    parts::{Parts, common_setters},
    resource::{address, resource_setters},
};
use crate::{
    machine::{CacheHint, Entry, UriTemplate},
    wire::{self, Annotations, Completion, Object, RpcError},
};

/// Resources whose URIs follow an RFC 6570 template, such as `notes://{folder}/{id}{?lines}`.
///
/// The fields of its [`Handler`]'s input are the variables, percent-decoded, and read as numbers,
/// booleans or lists where the field is one. It returns what a [`Resource`] does.
///
/// A value that could lead out of a folder is refused: one with a `..` segment, a NUL, or the start
/// of an absolute path. So is one with a `.` or an empty segment, which could spell a path that a
/// narrower template guards. A list is also checked as one path.
///
/// ```
/// use mcp_engine::{ResourceTemplate, Server};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Page {
///     number: usize,
/// }
///
/// let page = ResourceTemplate::new(|p: Page| ["Once", "upon a time"].get(p.number).copied());
/// Server::builder("book", "1.0.0").resource_template("book://pages/{number}", page).build()?;
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ResourceTemplate(Arc<Parts<wire::ResourceTemplate, Own>>);

#[derive(Clone, Debug, Default)]
struct Own {
    completers: Completers,
    allows_any_path: bool,
}

impl ResourceTemplate {
    /// A template whose resources `handler` reads.
    pub fn new<M>(handler: impl Handler<Resource, M>) -> Self {
        let entry = wire::ResourceTemplate::new("", "").into();
        Self(Arc::new(Parts { entry, handler: handler.erase(), own: Own::default() }))
    }

    common_setters!(Parts<wire::ResourceTemplate, Own>);
    resource_setters!();

    /// Suggests values for `variable`. The handler takes a [`CompletionQuery`](super::CompletionQuery).
    pub fn complete<M>(
        self,
        variable: impl Into<String>,
        handler: impl Handler<Completion, M>,
    ) -> Self {
        self.edit(|it| it.own.completers.extend([(variable.into(), Plain::new(handler))]))
    }

    /// Passes on every value, for a handler that joins none to a path or checks them itself.
    pub fn allow_any_path(self) -> Self {
        self.edit(|it| it.own.allows_any_path = true)
    }

    pub(super) fn entry(
        &self,
        template: &str,
    ) -> Result<Entry<wire::ResourceTemplate>, BuildError> {
        let Parts { entry, handler, own } = &*self.0;
        let required =
            handler.input.prompt_arguments().into_iter().filter(|it| it.required == Some(true));
        let mut needed = required.map(|it| it.name).chain(own.completers.keys().cloned());
        if let Ok(parsed) = UriTemplate::parse(template)
            && let Some(unknown) = needed.find(|name| !parsed.has_variable(name))
        {
            let fault = format!("the resource template {template:?} has no variable `{unknown}`");
            return Err(BuildError::Invalid(fault));
        }
        let mut entry = entry.clone();
        entry.definition.uri_template = template.to_owned();
        if entry.definition.name.is_empty() {
            entry.definition.name = template.to_owned();
        }
        Ok(entry)
    }

    pub(super) fn completers(&self) -> &Completers {
        &self.0.own.completers
    }

    pub(super) fn read(&self, cx: &Context, variables: &str) -> Started {
        match self.arguments(variables) {
            Ok(arguments) => self.start(cx, arguments),
            Err(error) => Started::Done(Err(error.into())),
        }
    }

    fn arguments(&self, variables: &str) -> Result<String, RpcError> {
        let mut variables: Object = serde_json::from_str(variables).unwrap_or_default();
        each_text(&mut variables, |text| {
            *text =
                percent_decode_str(text).decode_utf8().map_err(|_| "is not UTF-8")?.into_owned();
            Ok(())
        })?;
        let arguments = self.0.handler.input.read_texts(&Value::from(variables).to_string());
        // Checked as the handler will see them, since splitting a list makes new values.
        if !self.0.own.allows_any_path {
            let mut values: Object = serde_json::from_str(&arguments).unwrap_or_default();
            for items in values.values_mut().filter_map(Value::as_array_mut) {
                let path = Vec::from_iter(items.iter().filter_map(Value::as_str)).join("/");
                items.push(path.into());
            }
            each_text(
                &mut values,
                |text| {
                    if escapes_a_folder(text) { Err(ESCAPES) } else { Ok(()) }
                },
            )?;
        }
        Ok(arguments)
    }
}

type Visit = fn(&mut String) -> Result<(), &'static str>;

/// Visits every string, also those in lists. The first fault refuses the URI.
fn each_text(variables: &mut Object, visit: Visit) -> Result<(), RpcError> {
    fn walk(value: &mut Value, visit: Visit) -> Result<(), &'static str> {
        match value {
            Value::String(text) => visit(text),
            Value::Array(items) => items.iter_mut().try_for_each(|item| walk(item, visit)),
            _ => Ok(()),
        }
    }
    variables.iter_mut().try_for_each(|(name, value)| {
        let refuse = |fault| RpcError::invalid_params(format!("Invalid URI: `{name}` {fault}"));
        walk(value, visit).map_err(refuse)
    })
}

/// Holds a source's URI to the rule for variables. See [`ResourceQuery`](super::ResourceQuery).
pub(super) fn check_source_uri(uri: &str) -> Result<(), RpcError> {
    let (scheme, rest) = uri.split_once(':').unwrap_or((uri, ""));
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    let mut rest = rest.strip_prefix('/').unwrap_or(rest);
    if scheme.eq_ignore_ascii_case("file") {
        // Without its letter, a drive is none.
        rest = rest
            .get(1..)
            .filter(|it| it.starts_with(":/") || it.starts_with("%3A/"))
            .unwrap_or(rest);
    }
    let mut values = rest.split(['?', '#', '&', '=']).chain([scheme]);
    if values.any(|it| escapes_a_folder(&percent_decode_str(it).decode_utf8_lossy())) {
        return Err(RpcError::invalid_params(format!("Invalid URI: it {ESCAPES}")));
    }
    Ok(())
}

const ESCAPES: &str = "holds `..`, `.`, `//`, a NUL or an absolute path";

fn escapes_a_folder(text: &str) -> bool {
    let has_drive = matches!(text.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    has_drive
        || text.starts_with(['/', '\\'])
        || text.contains('\0')
        || text.split(['/', '\\']).any(|segment| matches!(segment, "." | ".."))
        || text.split("://").any(|part| part.contains("//"))
}

impl Runnable for ResourceTemplate {
    fn handler(&self) -> &Erased {
        &self.0.handler
    }

    fn finish(&self, cx: &Context, outcome: Outcome) -> Outcome {
        address(cx, self.0.entry.definition.mime_type.as_deref(), outcome)
    }
}
