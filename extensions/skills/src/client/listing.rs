//! Follows `skills/list` through its pages, within bounds ("Listing Skills").

use std::collections::BTreeSet;

use mcp_engine::{
    Client,
    wire::{excerpt, from_peer},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{RemoteSkill, SkillError, ask};
use crate::wire::SKILLS_LIST;

const MAX_PAGES: usize = 1000;
const MAX_ENTRIES: usize = 100_000;
const MAX_BYTES: usize = 32 << 20;

/// What a server lists.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct SkillList {
    /// The skills, in the server's order. Two may have one name, but not one URI.
    pub skills: Vec<RemoteSkill>,
    /// Why each of the other entries was left out.
    pub refused: Vec<SkillError>,
}

/// Its entries are read one by one, so that a bad one hides no other.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    #[serde(default)]
    skills: Vec<Value>,
    next_cursor: Option<String>,
}

pub(super) async fn list(client: Client) -> Result<SkillList, SkillError> {
    let mut list = SkillList::default();
    let mut uris = BTreeSet::new();
    let mut cursors = BTreeSet::new();
    let mut params = json!({});
    let mut entries = 0;
    let mut bytes = 0;
    for _ in 0..MAX_PAGES {
        let result = ask(&client, SKILLS_LIST, params).await?;
        bytes += result.to_string().len();
        let page: Page = from_peer(result).map_err(|cause| {
            SkillError::BadList(format!("is malformed: {}", excerpt(&cause.to_string())))
        })?;
        entries += page.skills.len();
        if entries > MAX_ENTRIES || bytes > MAX_BYTES {
            break;
        }
        for entry in page.skills {
            match RemoteSkill::new(&client, entry) {
                Ok(skill) if uris.insert(skill.entry().uri.clone()) => list.skills.push(skill),
                Ok(_repeated) => {}
                Err(error) => list.refused.push(error),
            }
        }
        let Some(cursor) = page.next_cursor else { return Ok(list) };
        if !cursors.insert(cursor.clone()) {
            // Some servers end a list with an empty cursor, and take that as its start.
            if cursors.contains("") {
                return Ok(list);
            }
            return Err(SkillError::BadList(format!("repeats the cursor `{}`", excerpt(&cursor))));
        }
        params = json!({"cursor": cursor});
    }
    Err(SkillError::BadList(format!(
        "is longer than {MAX_PAGES} pages, {MAX_ENTRIES} entries or {MAX_BYTES} bytes"
    )))
}
