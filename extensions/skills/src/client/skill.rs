//! One server's skill, whose files are fetched when they are needed ("Lazy Retrieval").

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use mcp_engine::{
    Client,
    runtime::Deferred,
    wire::{excerpt, from_peer},
};
use serde_json::Value;

use super::{Mismatch, SkillError, manifest::Manifest, verify};
use crate::wire::{MAX_SKILL_BYTES, MAX_SKILL_FILES, SKILL_FILE, Skill};

/// A skill's checked entry, bound to the server that gave it. Clones share the files that have been
/// read.
#[derive(Clone)]
pub struct RemoteSkill {
    held: Arc<HeldEntry>,
    allows_dynamic: bool,
}

/// A skill whose `SKILL.md` has matched its entry. Its other files are held to that same entry.
#[derive(Clone)]
pub struct LoadedSkill {
    held: Arc<HeldEntry>,
    text: Arc<str>,
}

struct HeldEntry {
    client: Client,
    entry: Skill,
    manifest: Manifest,
    /// The files that have been read, by URI.
    cache: Mutex<BTreeMap<String, Vec<u8>>>,
}

impl RemoteSkill {
    pub(super) fn new(client: &Client, entry: Value) -> Result<Self, SkillError> {
        let uri = excerpt(entry["uri"].as_str().unwrap_or("a skill with no URI"));
        let entry: Skill =
            from_peer(entry).map_err(|it| SkillError::invalid(&uri, excerpt(&it.to_string())))?;
        let manifest = Manifest::of(&entry)?;
        let held = HeldEntry { client: client.clone(), entry, manifest, cache: Mutex::default() };
        Ok(Self { held: Arc::new(held), allows_dynamic: false })
    }

    /// Its URI, its frontmatter and the digests of its files. Bind a user's approval to all of it.
    pub fn entry(&self) -> &Skill {
        &self.held.entry
    }

    /// The paths of its files within its directory, `SKILL.md` included. A dynamic skill lists none.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.held.manifest.files.iter().flat_map(BTreeMap::keys).map(String::as_str)
    }

    /// Lets it load even if its files are generated, and so have no digests. Only its frontmatter is
    /// verified then.
    #[must_use]
    pub fn allow_dynamic(self) -> Self {
        Self { allows_dynamic: true, ..self }
    }

    /// Fetches its `SKILL.md`, and verifies the size, the digest and the frontmatter.
    pub fn load(&self) -> Deferred<Result<LoadedSkill, SkillError>> {
        let Self { held, allows_dynamic } = self.clone();
        Deferred::new(async move {
            let uri = &held.entry.uri;
            if held.manifest.files.is_none() && !allows_dynamic {
                return Err(SkillError::Dynamic(excerpt(uri)));
            }
            let bytes = held.read(SKILL_FILE).await?;
            // The check of its frontmatter has shown that it is UTF-8.
            let text = String::from_utf8_lossy(&bytes).into();
            Ok(LoadedSkill { held, text })
        })
    }
}

impl LoadedSkill {
    /// The entry that it was loaded from.
    pub fn entry(&self) -> &Skill {
        &self.held.entry
    }

    /// Its whole `SKILL.md`. That is the server's text: tell the model which server it is from.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Fetches one of its files, and verifies the size and the digest. `reference` is a path from the
    /// skill's directory, such as `references/forms.md`, or the file's URI.
    pub fn read(&self, reference: &str) -> Deferred<Result<Vec<u8>, SkillError>> {
        let held = self.held.clone();
        let reference = reference.to_owned();
        Deferred::new(async move { held.read(&reference).await })
    }
}

impl HeldEntry {
    async fn read(&self, reference: &str) -> Result<Vec<u8>, SkillError> {
        let unlisted = || SkillError::unverified(reference, Mismatch::Unlisted);
        let (uri, listed) = self.manifest.find(reference).ok_or_else(unlisted)?;
        if let Some(bytes) = self.cache().get(&uri) {
            return Ok(bytes.clone());
        }
        // The client's own cache may hold what an earlier entry described.
        let result = self.client.read_resource(&uri).fresh().await?;
        let bytes = verify::bytes_of(&uri, &result)?;
        let unverified = |mismatch| SkillError::unverified(&uri, mismatch);
        if let Some(listed) = listed {
            verify::file(listed, &bytes).map_err(unverified)?;
        }
        if uri == self.entry.uri {
            verify::frontmatter(&self.entry.frontmatter, &bytes).map_err(unverified)?;
        }
        self.keep(uri, &bytes)?;
        Ok(bytes)
    }

    /// A dynamic skill is held to the limits by what has been read of it ("Limits").
    fn keep(&self, uri: String, bytes: &[u8]) -> Result<(), SkillError> {
        let mut cache = self.cache();
        cache.remove(&uri);
        let total = cache.values().map(Vec::len).sum::<usize>() + bytes.len();
        if cache.len() >= MAX_SKILL_FILES || total as u64 > MAX_SKILL_BYTES {
            return Err(SkillError::TooLarge(excerpt(&self.entry.uri)));
        }
        cache.insert(uri, bytes.into());
        Ok(())
    }

    fn cache(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for RemoteSkill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteSkill").field(&self.entry().uri).finish()
    }
}

impl fmt::Debug for LoadedSkill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LoadedSkill").field(&self.entry().uri).finish()
    }
}
