//! Checks a skill's entry, and finds the file that a reference means ("Skill Entries", "Relative
//! References"). It sends nothing.

use std::collections::BTreeMap;

use mcp_engine::wire::excerpt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::SkillError;
use crate::wire::{
    MAX_SKILL_BYTES, MAX_SKILL_FILES, SKILL_FILE, Skill, SkillResource, SkillResources,
};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub(super) struct Manifest {
    /// The URI of the skill's directory, with a slash at its end.
    root: String,
    /// By their paths within that. A dynamic skill lists none.
    pub(super) files: Option<BTreeMap<String, SkillResource>>,
}

impl Manifest {
    pub(super) fn of(skill: &Skill) -> Result<Self, SkillError> {
        let invalid = |cause: String| SkillError::invalid(&skill.uri, cause);
        let name = &skill.frontmatter.name;
        let is_named = crate::frontmatter::is_name(name)
            && skill.uri.ends_with(&format!("/{name}/{SKILL_FILE}"));
        let Some(root) = skill.uri.strip_suffix(SKILL_FILE).filter(|_| is_named) else {
            return Err(invalid(format!("its URI must end with a valid name and `/{SKILL_FILE}`")));
        };
        let SkillResources::Listed(listed) = &skill.resources else {
            return Ok(Self { root: root.into(), files: None });
        };
        let bytes = listed.iter().fold(0_u64, |sum, file| sum.saturating_add(file.size));
        if listed.len() > MAX_SKILL_FILES || bytes > MAX_SKILL_BYTES {
            return Err(SkillError::TooLarge(excerpt(&skill.uri)));
        }
        let mut files = BTreeMap::new();
        for file in listed {
            let unfit = |rule| invalid(format!("its file `{}` {rule}", excerpt(&file.uri)));
            let path = file.uri.strip_prefix(root).and_then(decode).filter(|it| is_plain(it));
            let path = path.ok_or_else(|| unfit("is not within its directory"))?;
            if !is_digest(&file.digest) {
                return Err(unfit("has no SHA-256 digest"));
            }
            if files.insert(path, file.clone()).is_some() {
                return Err(unfit("is listed twice"));
            }
        }
        if !listed.iter().any(|file| file.uri == skill.uri) {
            return Err(invalid(format!("its files do not include its `{SKILL_FILE}`")));
        }
        Ok(Self { root: root.into(), files: Some(files) })
    }

    /// The URI of the file that `reference` means, and what is listed for it. A reference is a URI,
    /// or a path, which a Markdown link may have percent-encoded.
    pub(super) fn find(&self, reference: &str) -> Option<(String, Option<&SkillResource>)> {
        let readings = match reference.strip_prefix(&self.root) {
            Some(rest) => [decode(rest), None],
            None => [Some(reference.to_owned()), decode(reference)],
        };
        let mut paths = readings.into_iter().flatten().filter_map(|it| normalize(&it));
        match &self.files {
            Some(files) => paths.find_map(|it| files.get(&it)).map(|it| (it.uri.clone(), Some(it))),
            None => {
                let path = paths.next()?;
                Some((format!("{}{}", self.root, utf8_percent_encode(&path, ESCAPED)), None))
            }
        }
    }
}

fn decode(path: &str) -> Option<String> {
    Some(percent_decode_str(path).decode_utf8().ok()?.into())
}

/// Resolves `.` and `..`. Gives nothing for a path that leaves the directory.
fn normalize(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "." => {}
            ".." => _ = names.pop()?,
            _ => names.push(name),
        }
    }
    Some(names.join("/")).filter(|it| is_plain(it))
}

/// A host may write the files to disk under these paths.
fn is_plain(path: &str) -> bool {
    !path.contains(|it: char| it == '\\' || it.is_control())
        && path.split('/').all(|name| !matches!(name, "" | "." | ".."))
}

fn is_digest(digest: &str) -> bool {
    let is_hex = |hex: &str| hex.len() == 64 && hex.bytes().all(|it| it.is_ascii_hexdigit());
    digest.strip_prefix("sha256:").is_some_and(is_hex)
}
