//! The client's side: lists a server's skills, and reads their files only when they are asked for.

mod error;
mod listing;
mod manifest;
mod skill;
mod verify;

use mcp_engine::{Client, runtime::Deferred};
use serde_json::{Value, json};

pub use self::{
    error::{Mismatch, SkillError},
    listing::SkillList,
    skill::{LoadedSkill, RemoteSkill},
};
use crate::wire::{EXTENSION, SKILLS_GET};

/// Adds skills to a [`Client`]. Neither method reads a skill's files.
///
/// ```no_run
/// # fn run(client: mcp_engine::Client) -> Result<(), mcp_engine::BoxError> {
/// use mcp_engine_skills::UseSkills;
///
/// let skill = client.get_skill("skill://refunds/SKILL.md").wait()?;
/// let loaded = skill.load().wait()?;
/// println!("{}", loaded.text());
/// let email = loaded.read("examples/email.md").wait()?;
/// # Ok(()) }
/// ```
pub trait UseSkills {
    /// The skills that the server lists, from all pages. It may serve others too.
    fn list_skills(&self) -> Deferred<Result<SkillList, SkillError>>;

    /// The current entry of the skill whose `SKILL.md` is at `uri`, whether or not it is listed.
    fn get_skill(&self, uri: &str) -> Deferred<Result<RemoteSkill, SkillError>>;
}

impl UseSkills for Client {
    fn list_skills(&self) -> Deferred<Result<SkillList, SkillError>> {
        Deferred::new(listing::list(self.clone()))
    }

    fn get_skill(&self, uri: &str) -> Deferred<Result<RemoteSkill, SkillError>> {
        let client = self.clone();
        let uri = uri.to_owned();
        Deferred::new(async move {
            let result = ask(&client, SKILLS_GET, json!({"uri": uri})).await?;
            let skill = RemoteSkill::new(&client, result["skill"].clone())?;
            if skill.entry().uri != uri {
                return Err(SkillError::invalid(&uri, "the server gave another skill's entry"));
            }
            Ok(skill)
        })
    }
}

/// The methods are sent only to a server that declares them ("Capability Negotiation").
async fn ask(client: &Client, method: &'static str, params: Value) -> Result<Value, SkillError> {
    if !client.server().capabilities.has_extension(EXTENSION) {
        return Err(SkillError::NotOffered);
    }
    Ok(client.request(method, params).idempotent().await?)
}
