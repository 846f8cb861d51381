//! The server's side: loads skills into memory, and adds them to a server.

mod catalog;
mod error;
mod file;
mod folder;
mod methods;
mod tree;

use std::{fmt, path::Path, sync::Arc};

use mcp_engine::server::{BuildError, CacheHint, ServerBuilder};

pub use self::error::{LoadError, LoadFault};
use self::{catalog::Catalog, tree::Tree};
use crate::wire::Skill;

/// Skills that have been read and checked. They are held in memory, and clones are cheap.
#[derive(Clone)]
#[must_use]
pub struct Skills {
    catalog: Arc<Catalog>,
    cache: CacheHint,
}

impl Skills {
    /// Reads every skill in `folder`, at any depth: each directory that holds a `SKILL.md`, which may
    /// be the folder itself. Names that start with a dot are left out, as are files in no skill.
    ///
    /// # Errors
    /// If there is no skill, or one is malformed, unreadable or too large, or a link leads out of
    /// the folder.
    pub fn from_folder(folder: impl AsRef<Path>) -> Result<Self, LoadError> {
        Self::of(folder::read(folder.as_ref())?)
    }

    /// Takes the files of such a folder from memory, each with its relative path. With
    /// `include_bytes!`, that puts the skills into the program.
    ///
    /// ```
    /// use mcp_engine_skills::Skills;
    ///
    /// let text = "---\nname: refunds\ndescription: Refund an order\n---\n";
    /// let skills = Skills::from_files([("billing/refunds/SKILL.md", text)])?;
    /// assert_eq!(skills.entries()[0].uri, "skill://billing/refunds/SKILL.md");
    /// # Ok::<(), mcp_engine::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If there is no skill, or one is malformed or too large, or a path is malformed, taken or in
    /// no skill.
    pub fn from_files(
        files: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Vec<u8>>)>,
    ) -> Result<Self, LoadError> {
        let mut tree = Tree::default();
        for (path, bytes) in files {
            tree.add_file(path.as_ref(), bytes.into())?;
        }
        Self::of(tree)
    }

    fn of(tree: Tree) -> Result<Self, LoadError> {
        Ok(Self { catalog: Arc::new(Catalog::new(tree)?), cache: CacheHint::default() })
    }

    /// Sets how long a client may reuse the entries and the files. The default is not at all.
    pub fn cache(self, hint: CacheHint) -> Self {
        Self { cache: hint, ..self }
    }

    /// The entries that clients get, in the order of their URIs.
    pub fn entries(&self) -> &[Skill] {
        &self.catalog.skills
    }
}

impl fmt::Debug for Skills {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries().iter().map(|skill| &skill.uri)).finish()
    }
}

/// Adds skills to a [`ServerBuilder`]. A server takes one folder, or one [`Skills`].
pub trait ServeSkills: Sized {
    /// Serves the skills in `folder`, as [`Skills::from_folder`] reads it now. If that fails, so does
    /// the build, with the path and the cause.
    fn skills(self, folder: impl AsRef<Path>) -> Self;

    /// Serves skills that have been loaded already.
    fn loaded_skills(self, skills: Skills) -> Self;
}

impl ServeSkills for ServerBuilder {
    fn skills(self, folder: impl AsRef<Path>) -> Self {
        match Skills::from_folder(folder) {
            Ok(skills) => self.loaded_skills(skills),
            Err(error) => self.fail_build(BuildError::Invalid(error.to_string())),
        }
    }

    fn loaded_skills(self, skills: Skills) -> Self {
        let mut server = methods::add_to(self, &skills);
        for file in &skills.catalog.files {
            server = server.resource(&file.entry.uri, file.resource().cache(skills.cache));
        }
        server
    }
}
