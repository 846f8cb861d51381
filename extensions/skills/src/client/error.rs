//! Why a skill could not be listed, loaded or read.

use mcp_engine::{client::ClientError, wire::excerpt};

use crate::{
    FrontmatterError,
    wire::{EXTENSION, MAX_SKILL_BYTES, MAX_SKILL_FILES},
};

/// A server's skills, or one of them, cannot be used. It never holds unverified content.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SkillError {
    /// A request failed.
    #[error(transparent)]
    Client(#[from] ClientError),
    /// The server has no skills, so nothing was sent.
    #[error("the server does not declare the extension `{EXTENSION}`")]
    NotOffered,
    /// The server's list is malformed, or does not end.
    #[error("the server's list of skills {0}")]
    BadList(String),
    /// An entry or a result breaks a rule of the extension.
    #[error("`{uri}` is invalid: {cause}")]
    #[non_exhaustive]
    Invalid {
        /// The skill or the file.
        uri: String,
        /// What is wrong.
        cause: String,
    },
    /// The skill is past the extension's limits.
    #[error("`{0}` has more than {MAX_SKILL_FILES} files or {MAX_SKILL_BYTES} bytes")]
    TooLarge(String),
    /// The skill has no digests, and was not [allowed](super::RemoteSkill::allow_dynamic) without.
    #[error("`{0}` is dynamic, so its files cannot be verified; `allow_dynamic` loads it even so")]
    Dynamic(String),
    /// A file is not what the entry describes. The skill may have changed, so get it again, and have
    /// the user approve it again.
    #[error("`{uri}` does not match its skill's entry: {mismatch}; get the skill again")]
    #[non_exhaustive]
    Unverified {
        /// The file.
        uri: String,
        /// How it differs.
        #[source]
        mismatch: Mismatch,
    },
}

/// How a file differs from its skill's entry.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Mismatch {
    /// The entry has no such file, so nothing was sent.
    #[error("it is not one of the skill's files")]
    Unlisted,
    /// Its length differs.
    #[error("it has {actual} bytes, not {listed}")]
    Size {
        /// The size in the entry.
        listed: u64,
        /// The size of what came.
        actual: u64,
    },
    /// Its SHA-256 digest differs.
    #[error("its digest differs")]
    Digest,
    /// This field of its frontmatter differs, or only one side has it.
    #[error("`{0}` in its frontmatter differs")]
    Field(String),
    /// It is a `SKILL.md` with no usable frontmatter.
    #[error(transparent)]
    Frontmatter(#[from] FrontmatterError),
}

impl SkillError {
    pub(super) fn invalid(uri: &str, cause: impl Into<String>) -> Self {
        Self::Invalid { uri: excerpt(uri), cause: cause.into() }
    }

    pub(super) fn unverified(uri: &str, mismatch: Mismatch) -> Self {
        Self::Unverified { uri: excerpt(uri), mismatch }
    }
}
