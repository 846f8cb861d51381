//! What a host does with a server's skills.

use mcp_engine::{BoxError, Client};
use mcp_engine_skills::UseSkills;

/// Lists the skills. If they are `needed`, it loads each and reads all its files.
pub(crate) async fn play(client: &Client, needed: bool) -> Result<(), BoxError> {
    let listed = client.list_skills().await?;
    if !needed {
        return Ok(());
    }
    for skill in listed.skills {
        let loaded = skill.load().await?;
        for path in Vec::from_iter(skill.files()) {
            loaded.read(path).await?;
        }
    }
    Ok(())
}
