//! Loading a skill, and reading its files.

use mcp_engine::version::Revision;
use mcp_engine_skills::{ServeSkills, Skills};

use super::*;

#[test]
fn what_our_server_serves_is_verified_in_both_eras() {
    let marked = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
    let files: [(&str, &[u8]); 3] =
        [("a/SKILL.md", marked.as_bytes()), ("a/logo.png", b"\x89\xff\0"), ("a/x/ż 1%.md", b"odd")];
    let skills = Skills::from_files(files).unwrap();
    let server = Server::builder("shop", "1").loaded_skills(skills).build().unwrap();
    for revision in [Revision::V2025_11_25, Revision::LATEST] {
        let builder = Client::builder("test", "1").revisions([revision]);
        let client = builder.connect(server.clone()).wait().unwrap();
        let skill = client.list_skills().wait().unwrap().skills.remove(0);
        assert_eq!(Vec::from_iter(skill.files()), ["SKILL.md", "logo.png", "x/ż 1%.md"]);
        let loaded = skill.load().wait().unwrap();
        assert_eq!(loaded.text(), marked);
        assert_eq!(loaded.read("./x/../logo.png").wait().unwrap(), b"\x89\xff\0");
        for reference in ["x/ż 1%.md", "x/ż%201%25.md", "skill://a/x/%C5%BC%201%25.md"] {
            assert_eq!(loaded.read(reference).wait().unwrap(), b"odd");
        }
    }
}

#[test]
fn a_file_is_fetched_only_when_it_is_needed_and_only_once() {
    let files = [("SKILL.md", TEXT), ("x", "x"), ("y", "y")];
    let mock = Mock::new(entry_of(&files), &files);
    assert_eq!(mock.client.list_skills().wait().unwrap().skills.len(), 1);
    let skill = mock.skill();
    assert_eq!(mock.reads(), [""; 0]);
    for _ in 0..2 {
        assert_eq!(skill.load().wait().unwrap().read("x").wait().unwrap(), b"x");
    }
    assert_eq!(mock.reads(), ["SKILL.md", "x"]);
}

#[test]
fn a_file_of_another_size_or_digest_is_withheld() {
    let entry = entry_of(&[("SKILL.md", TEXT), ("x", "one"), ("y", "one")]);
    let mock = Mock::new(entry.clone(), &[("SKILL.md", TEXT), ("x", "three"), ("y", "two")]);
    let loaded = mock.skill().load().wait().unwrap();
    assert!(matches!(mismatch(loaded.read("x").wait()), Mismatch::Size { listed: 3, actual: 5 }));
    for _ in 0..2 {
        assert!(matches!(mismatch(loaded.read("y").wait()), Mismatch::Digest));
    }
    let mock = Mock::new(entry, &[("SKILL.md", &TEXT.replace("Do", "Go"))]);
    assert!(matches!(mismatch(mock.skill().load().wait()), Mismatch::Digest));
}

#[test]
fn a_file_that_the_entry_does_not_list_is_not_asked_for() {
    let mock = Mock::new(entry_of(&[("SKILL.md", TEXT)]), &[("SKILL.md", TEXT), ("new", "x")]);
    let loaded = mock.skill().load().wait().unwrap();
    for reference in ["new", "skill://a/new", "../b/SKILL.md", "/SKILL.md", "file:///SKILL.md"] {
        assert!(matches!(mismatch(loaded.read(reference).wait()), Mismatch::Unlisted));
    }
    assert_eq!(mock.reads(), ["SKILL.md"]);
}

#[test]
fn frontmatter_is_compared_field_by_field() {
    let load = |yaml: &str| {
        let text = format!("---\nname: a\n{yaml}\n---\n");
        let files = [("SKILL.md", text.as_str())];
        let mut entry = entry_of(&files);
        entry["frontmatter"]["metadata"] = json!({"version": 1});
        Mock::new(entry, &files).skill().load().wait()
    };
    load("description: About a\nmetadata: {version: 1.0}").unwrap();
    for (yaml, field) in [
        ("description: Other\nmetadata: {version: 1}", "description"),
        ("description: About a\nmetadata: {version: '1'}", "metadata"),
        ("description: About a", "metadata"),
        ("description: About a\nmetadata: {version: 1}\nallowed-tools: Bash", "allowed-tools"),
    ] {
        assert!(matches!(mismatch(load(yaml)), Mismatch::Field(it) if it == field), "{yaml}");
    }
    assert!(matches!(mismatch(load("description: [")), Mismatch::Frontmatter(_)));
}

#[test]
fn a_dynamic_skill_loads_only_if_allowed_and_stays_within_its_directory_and_the_limit() {
    let mut entry = entry_of(&[]);
    entry["resources"] = json!("dynamic");
    let half = "x".repeat(8 << 20);
    let mock = Mock::new(entry.clone(), &[("SKILL.md", TEXT), ("x", &half), ("y", &half)]);
    assert!(matches!(mock.skill().load().wait(), Err(SkillError::Dynamic(_))));
    assert_eq!(mock.reads(), [""; 0]);

    let loaded = mock.skill().allow_dynamic().load().wait().unwrap();
    assert!(matches!(mismatch(loaded.read("../b/x").wait()), Mismatch::Unlisted));
    assert_eq!(loaded.read("x").wait().unwrap().len(), half.len());
    assert!(matches!(loaded.read("y").wait(), Err(SkillError::TooLarge(_))));

    let changed = Mock::new(entry, &[("SKILL.md", &TEXT.replace("About", "Not"))]);
    assert!(matches!(mismatch(changed.skill().allow_dynamic().load().wait()), Mismatch::Field(_)));
}
