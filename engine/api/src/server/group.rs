//! Tools, prompts and resources that are built apart from any server.

use super::{Edits, Prompt, ServerBuilder, Tool};

/// Entries that belong together, such as those of one module. Clones are cheap.
///
/// ```
/// use mcp_engine::{Server, Tool, server::Group};
///
/// fn issues() -> Group {
///     Group::new().tool("open", Tool::new(|| "Opened")).tool("close", Tool::new(|| "Closed"))
/// }
///
/// let server = Server::builder("tracker", "1.0.0").mount("issues", issues()).build()?;
/// assert_eq!(server.tools()[0].name, "issues_open");
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Group(Vec<(String, Member)>);

#[derive(Clone, Debug)]
enum Member {
    Tool(Tool),
    Prompt(Prompt),
    #[cfg(feature = "resources")]
    Resource(super::Resource),
    #[cfg(feature = "resources")]
    Template(super::ResourceTemplate),
}

impl Group {
    /// An empty group.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool under `name`.
    pub fn tool(self, name: impl Into<String>, tool: Tool) -> Self {
        self.with(name, Member::Tool(tool))
    }

    /// Adds a prompt under `name`.
    pub fn prompt(self, name: impl Into<String>, prompt: Prompt) -> Self {
        self.with(name, Member::Prompt(prompt))
    }

    /// Adds a resource under `uri`.
    #[cfg(feature = "resources")]
    pub fn resource(self, uri: impl Into<String>, resource: super::Resource) -> Self {
        self.with(uri, Member::Resource(resource))
    }

    /// Adds a resource template.
    #[cfg(feature = "resources")]
    pub fn resource_template(
        self,
        uri_template: impl Into<String>,
        template: super::ResourceTemplate,
    ) -> Self {
        self.with(uri_template, Member::Template(template))
    }

    /// Adds all of `group`, as [`ServerBuilder::mount`] does.
    pub fn mount(mut self, prefix: &str, group: Self) -> Self {
        self.0.extend(group.under(prefix));
        self
    }

    fn with(mut self, key: impl Into<String>, member: Member) -> Self {
        self.0.push((key.into(), member));
        self
    }

    fn under(self, prefix: &str) -> impl Iterator<Item = (String, Member)> {
        let prefix = with_separator(prefix);
        self.0.into_iter().map(move |(key, member)| {
            if matches!(member, Member::Tool(_) | Member::Prompt(_)) {
                (format!("{prefix}{key}"), member)
            } else {
                (key, member)
            }
        })
    }
}

/// What goes before a name that is mounted under `prefix`.
pub(super) fn with_separator(prefix: &str) -> String {
    let separator = if prefix.ends_with(char::is_alphanumeric) { "_" } else { "" };
    format!("{prefix}{separator}")
}

impl ServerBuilder {
    /// Adds all of `group`. Its tools and prompts are named `PREFIX_NAME`; a prefix that is empty or ends in
    /// a separator of its own gets no `_`. URIs stay as they are, since results link to them.
    pub fn mount(self, prefix: &str, group: Group) -> Self {
        group.under(prefix).fold(self, |server, (key, member)| match member {
            Member::Tool(tool) => server.tool(key, tool),
            Member::Prompt(prompt) => server.prompt(key, prompt),
            #[cfg(feature = "resources")]
            Member::Resource(resource) => server.resource(key, resource),
            #[cfg(feature = "resources")]
            Member::Template(template) => server.resource_template(key, template),
        })
    }
}

impl Edits {
    /// Adds all of `group`, as [`ServerBuilder::mount`] does.
    pub fn mount(self, prefix: &str, group: Group) -> Self {
        group.under(prefix).fold(self, |edits, (key, member)| match member {
            Member::Tool(tool) => edits.add_tool(key, tool),
            Member::Prompt(prompt) => edits.add_prompt(key, prompt),
            #[cfg(feature = "resources")]
            Member::Resource(resource) => edits.add_resource(key, resource),
            #[cfg(feature = "resources")]
            Member::Template(template) => edits.add_resource_template(key, template),
        })
    }

    /// Removes all that [`mount`](Self::mount) would add.
    pub fn unmount(self, prefix: &str, group: Group) -> Self {
        group.under(prefix).fold(self, |edits, (key, member)| match member {
            Member::Tool(_) => edits.remove_tool(key),
            Member::Prompt(_) => edits.remove_prompt(key),
            #[cfg(feature = "resources")]
            Member::Resource(_) => edits.remove_resource(key),
            #[cfg(feature = "resources")]
            Member::Template(_) => edits.remove_resource_template(key),
        })
    }
}
