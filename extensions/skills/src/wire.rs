//! The extension's names, limits and messages. Data only, for servers and clients alike.

use mcp_engine::wire::{CacheScope, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Frontmatter;

/// The identifier of the extension.
pub const EXTENSION: &str = "io.modelcontextprotocol/skills";
/// The setting with which a server declares [`RESOURCES_DIRECTORY_READ`].
pub const DIRECTORY_READ_SETTING: &str = "directoryRead";

/// The method that lists skills.
pub const SKILLS_LIST: &str = "skills/list";
/// The method that gives one skill.
pub const SKILLS_GET: &str = "skills/get";
/// The method that lists the direct children of a directory.
pub const RESOURCES_DIRECTORY_READ: &str = "resources/directory/read";

/// The file that makes a directory a skill.
pub const SKILL_FILE: &str = "SKILL.md";
/// The media type of a directory.
pub const DIRECTORY_MIME_TYPE: &str = "inode/directory";

/// How many files of one skill every host accepts ("Limits").
pub const MAX_SKILL_FILES: usize = 512;
/// The total size of one skill's files that every host accepts ("Limits").
pub const MAX_SKILL_BYTES: u64 = 16 << 20;

/// The entry for one skill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skill {
    /// The URI of its `SKILL.md`.
    pub uri: String,
    /// The frontmatter of that file.
    pub frontmatter: Frontmatter,
    /// Its files.
    pub resources: SkillResources,
}

/// The files of a skill.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum SkillResources {
    /// They are generated, and have no stable digests.
    Dynamic,
    /// All of them, `SKILL.md` included.
    #[serde(untagged)]
    Listed(Vec<SkillResource>),
}

/// One file of a skill.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkillResource {
    /// What `resources/read` names it by.
    pub uri: String,
    /// `sha256:` and the hash of its bytes, in lowercase hexadecimal.
    pub digest: String,
    /// Its length in bytes.
    pub size: u64,
}

impl SkillResource {
    /// The entry for a file that holds `bytes`.
    pub fn of(uri: impl Into<String>, bytes: &[u8]) -> Self {
        let hex = String::from_iter(Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")));
        Self { uri: uri.into(), digest: format!("sha256:{hex}"), size: bytes.len() as u64 }
    }
}

/// The parameters of `skills/list`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ListSkillsParams {
    /// The `next_cursor` of the page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

/// The result of `skills/list`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListSkillsResult {
    /// One page of skills.
    pub skills: Vec<Skill>,
    /// Asks for the next page; absent on the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    /// For how many milliseconds it stays fresh. Modern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_ms: Option<i64>,
    /// Who may reuse it. Modern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_scope: Option<CacheScope>,
}

/// The parameters of `skills/get`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GetSkillParams {
    /// The URI of the skill's `SKILL.md`.
    pub uri: String,
}

/// The result of `skills/get`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GetSkillResult {
    /// The entry, as a list shows it.
    pub skill: Skill,
    /// For how many milliseconds it stays fresh. Modern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_ms: Option<i64>,
    /// Who may reuse it. Modern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_scope: Option<CacheScope>,
}

/// The parameters of `resources/directory/read`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ReadDirectoryParams {
    /// The URI of the directory, with no slash at its end.
    pub uri: String,
    /// The `next_cursor` of the page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

/// The result of `resources/directory/read`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReadDirectoryResult {
    /// One page of its direct children.
    pub resources: Vec<Resource>,
    /// Asks for the next page; absent on the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}
