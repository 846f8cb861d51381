//! Why skills could not be loaded, and where.

use std::{io, path::PathBuf};

use super::tree::{MAX_ENTRIES, MAX_PATH_BYTES, MAX_TOTAL_BYTES};
use crate::{
    FrontmatterError,
    wire::{MAX_SKILL_BYTES, MAX_SKILL_FILES},
};

/// Skills could not be loaded.
#[derive(Debug, thiserror::Error)]
#[error("cannot serve skills from `{}`: {fault}", path.display())]
#[non_exhaustive]
pub struct LoadError {
    /// The file or directory at fault.
    pub path: PathBuf,
    /// What is wrong with it.
    #[source]
    pub fault: LoadFault,
}

/// What is wrong with the path of a [`LoadError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadFault {
    /// It cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is a malformed `SKILL.md`.
    #[error(transparent)]
    Frontmatter(#[from] FrontmatterError),
    /// It is a `SKILL.md` whose `name` is not that of its directory.
    #[error("its `name` is `{name}`, but must be that of its directory, `{directory}`")]
    NameMismatch {
        /// The name in the frontmatter.
        name: String,
        /// The name of the directory.
        directory: String,
    },
    /// It holds no skill.
    #[error("it has no directory with a `SKILL.md`")]
    NoSkills,
    /// A skill's file is named in another case.
    #[error("it must be named `SKILL.md`, in just that case")]
    Misnamed,
    /// It was given as a file of a skill, and is none.
    #[error("it is not within a skill's directory, as `my-skill/SKILL.md` is")]
    OutsideSkill,
    /// It is a link that leads out of the folder.
    #[error("it is a link that leads out of the folder; copy its target in")]
    LinkOutside,
    /// It is a link to something that is left out for the dot in its name.
    #[error("it is a link to a hidden file or directory; rename its target")]
    LinkHidden,
    /// It is a link to a directory that it lies in.
    #[error("it is a link to a directory that contains it")]
    LinkCycle,
    /// It is a pipe, a socket or a device.
    #[error("it is neither a file nor a directory")]
    Special,
    /// It cannot be made into a URI that is safe for hosts.
    #[error(
        "a path must be at most {MAX_PATH_BYTES} bytes of UTF-8 names joined by `/`, with no `.`, \
         `..`, backslash or control character"
    )]
    BadPath,
    /// It was given twice, or as both a file and a directory.
    #[error("another file or directory has the same path")]
    Duplicate,
    /// It is a skill, or a file of one, that hosts need not accept.
    #[error("a skill may have at most {MAX_SKILL_FILES} files, of {MAX_SKILL_BYTES} bytes in all")]
    SkillTooLarge,
    /// With it, there is too much to hold in memory.
    #[error(
        "all skills together may have at most {MAX_ENTRIES} files and directories, of \
         {MAX_TOTAL_BYTES} bytes in all"
    )]
    TotalTooLarge,
}
