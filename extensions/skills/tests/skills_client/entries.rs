//! Listing and getting.

use mcp_engine_skills::SkillList;

use super::*;

fn list(
    page: impl Fn(Option<String>) -> Value + Send + Sync + 'static,
) -> Result<SkillList, SkillError> {
    let server = Server::builder("mock", "1")
        .extension(wire::EXTENSION, Object::new())
        .method(wire::SKILLS_LIST, move |it: ListSkillsParams| Json(page(it.cursor)));
    connect(server.build().unwrap()).list_skills().wait()
}

fn dynamic(uri: &str) -> Value {
    json!({"uri": uri, "frontmatter": {"name": "a", "description": "d"}, "resources": "dynamic"})
}

#[test]
fn a_server_that_does_not_declare_the_extension_is_not_asked() {
    let client = connect(Server::builder("plain", "1").build().unwrap());
    assert!(matches!(client.list_skills().wait(), Err(SkillError::NotOffered)));
    assert!(matches!(client.get_skill(URI).wait(), Err(SkillError::NotOffered)));
}

#[test]
fn every_page_is_listed_with_namesakes_kept_and_a_bad_entry_reported() {
    let listed = list(|cursor| match cursor {
        None => json!({"skills": [dynamic("skill://x/a/SKILL.md"), 7], "nextCursor": "2"}),
        Some(_) => json!({"skills": [dynamic("git://y/a/SKILL.md")], "nextCursor": null}),
    });
    let listed = listed.unwrap();
    let uris = Vec::from_iter(listed.skills.iter().map(|it| &it.entry().uri));
    assert_eq!(uris, ["skill://x/a/SKILL.md", "git://y/a/SKILL.md"]);
    assert_eq!(listed.refused.len(), 1);
}

#[test]
fn a_list_that_does_not_end_is_an_error() {
    let circling = list(|_| json!({"skills": [], "nextCursor": "again"})).unwrap_err();
    assert!(circling.to_string().contains("repeats the cursor `again`"), "{circling}");
    let endless = list(|it| json!({"skills": [], "nextCursor": it.unwrap_or_default() + "x"}));
    assert!(endless.unwrap_err().to_string().contains("1000 pages"));
    let ends_oddly = list(|_| json!({"skills": [dynamic(URI)], "nextCursor": ""}));
    assert_eq!(ends_oddly.unwrap().skills.len(), 1);
}

#[test]
fn an_entry_that_breaks_a_rule_is_refused_with_the_rule() {
    for (pointer, value, cause) in [
        ("/resources", json!(null), "is invalid"),
        ("/resources", json!("static"), "is invalid"),
        ("/resources", json!([]), "do not include its `SKILL.md`"),
        ("/frontmatter/name", json!("b"), "must end with a valid name"),
        ("/resources/1/uri", json!("skill://ab/x"), "not within its directory"),
        ("/resources/1/uri", json!("skill://a/%2e%2e/b/x"), "not within its directory"),
        ("/resources/1/uri", json!(URI), "listed twice"),
        ("/resources/1/digest", json!("md5:00"), "no SHA-256 digest"),
        ("/resources/1/size", json!(u64::MAX), "more than 512 files or"),
    ] {
        let mut entry = entry_of(&[("SKILL.md", TEXT), ("x", "x")]);
        *entry.pointer_mut(pointer).unwrap() = value;
        let error = Mock::new(entry, &[]).client.get_skill(URI).wait().unwrap_err().to_string();
        assert!(error.contains(URI) && error.contains(cause), "{error}");
    }
}

#[test]
fn the_entry_of_another_skill_is_refused() {
    let mock = Mock::new(entry_of(&[("SKILL.md", TEXT)]), &[]);
    let error = mock.client.get_skill("skill://b/SKILL.md").wait().unwrap_err();
    assert!(error.to_string().contains("another skill's entry"), "{error}");
}
