//! A resource template: a family of resources whose URIs have variables.

use std::sync::Arc;

use super::{
    BuildError, Context, Handler, Resource,
    completion::Completers,
    handler::{Erased, Plain, Runnable, Started},
    parts::{Parts, common_setters},
    resource::resource_setters,
};
use crate::{
    machine::{CacheHint, Entry, check_variables},
    wire::{self, Annotations, Completion},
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

    common_setters!(wire::ResourceTemplate, Own);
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
        check_variables(template, &handler.input, own.completers.keys())?;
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
        match self.0.handler.input.read_variables(variables, self.0.own.allows_any_path) {
            Ok(arguments) => self.start(cx, arguments.into()),
            Err(error) => Started::Done(Err(error.into())),
        }
    }
}

impl Runnable for ResourceTemplate {
    fn handler(&self) -> &Erased {
        &self.0.handler
    }
}
