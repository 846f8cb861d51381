//! A resource template: a family of resources whose URIs have variables.

use std::sync::Arc;

use super::{
    BuildError, Handler, Resource,
    parts::{Parts, common_setters},
    registry::Registry,
    resource::resource_setters,
};
use crate::{
    machine::{CacheHint, check_variables},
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
///
/// # Access rules
///
/// To read or subscribe to a URI, a caller must pass the `scopes` and `visible_to` of every entry that a
/// handler or a file system could take the URI for. That also holds for the URIs of a source.
///
/// These make no difference: percent-encoding, case, Unicode form, backslashes and repeated slashes, a
/// query or fragment, a user or port, dots and spaces that end a name, and the spelling of a number, read
/// as an `f64`. A URI with a `..` must pass every restricted entry of its scheme. A second name that only
/// your storage knows, such as a symbolic link, needs an entry of its own.
///
/// | Restricted | Open | A guest |
/// |---|---|---|
/// | `d://hr/{name}` | `d://{+path}` | cannot read `d://hr/a/b`: a template that ends in a variable guards all below it |
/// | `d://{name}/raw` | `d://{+path}` | can read `d://a/raw/b`: a template that ends in fixed text does not |
/// | `d://{team}/hr/{name}` | `d://acme/{+path}` | cannot read `d://acme/hr/a`, whichever was added first |
/// | `d://{+path}` | `d://public/{name}`, added first | can read `d://public/a`: the open template lies wholly within the other |
#[derive(Clone, Debug)]
#[must_use]
pub struct ResourceTemplate(pub(super) Arc<Parts<wire::ResourceTemplate>>);

impl ResourceTemplate {
    /// A template whose resources `handler` reads.
    pub fn new<M>(handler: impl Handler<Resource, M>) -> Self {
        Self(Parts::new(wire::ResourceTemplate::new("", ""), handler.erase()))
    }

    common_setters!(wire::ResourceTemplate);
    resource_setters!();

    /// Suggests values for `variable`. The handler takes a [`CompletionQuery`](super::CompletionQuery).
    pub fn complete<M>(
        self,
        variable: impl Into<String>,
        handler: impl Handler<Completion, M>,
    ) -> Self {
        let completer = (variable.into(), Arc::new(handler.erase()));
        self.edit(|it| it.handler.settings.completers.add(completer))
    }

    /// Passes on every value, for a handler that joins none to a path or checks them itself.
    /// To take any URI of a scheme, use this with a template such as `db:{+rest}`.
    pub fn allow_any_path(self) -> Self {
        self.edit(|it| it.handler.settings.allows_any_path = true)
    }

    pub(super) fn add_to(&self, registry: &mut Registry, template: &str) -> Result<(), BuildError> {
        let Parts { mut entry, mut handler } = Parts::clone(&self.0);
        handler.settings.read_texts =
            Some(|it, texts| it.input.read_variables(texts, it.settings.allows_any_path));
        check_variables(template, &handler.input, handler.settings.completers.names())?;
        registry.check_access(template, &entry)?;
        entry.definition.uri_template = template.to_owned();
        if entry.definition.name.is_empty() {
            entry.definition.name = template.to_owned();
        }
        registry.prepare(template, &handler)?;
        let entry = entry.attach(registry.adopt(template, handler)?);
        registry.config().add_resource_template(entry)
    }
}
