//! Links and special files.

use std::os::unix::{fs::symlink, net::UnixListener};

use super::*;

#[test]
fn a_link_out_of_the_folder_fails_the_build() {
    for (link, target) in [
        ("skills/a/notes.md", "../../secret/key"),
        ("skills/a/more", "../../secret"),
        ("skills/b", "../secret/b"),
        ("skills/a/beside", "../../skills-private"),
    ] {
        let outer = folder_of(&["skills/a", "secret/b"]);
        write(outer.path(), "secret/key", "hunter2");
        write(outer.path(), "skills-private", "hunter2");
        let path = outer.path().join(link);
        for target in [target.into(), path.parent().unwrap().join(target)] {
            symlink(target, &path).unwrap();
            assert_mentions(build_error(outer.path().join("skills")), &[link, "out of the folder"]);
            fs::remove_file(&path).unwrap();
        }
    }
}

#[test]
fn a_link_within_the_folder_is_served_as_its_target() {
    let folder = folder_of(&["..data/a"]);
    write(folder.path(), "shared/style.md", "Be brief");
    symlink("..data/a", folder.path().join("a")).unwrap();
    symlink(folder.path().join("shared/style.md"), folder.path().join("a/style.md")).unwrap();
    assert_eq!(read(&serve(&folder), "skill://a/style.md").unwrap(), b"Be brief");
}

#[test]
fn a_link_that_circles_dangles_or_leads_to_a_hidden_file_fails_the_build() {
    for (target, cause) in [
        (".", "contains it"),
        ("..", "contains it"),
        ("link", "os error"),
        ("missing", "os error"),
        ("../.env", "hidden"),
        ("../..env", "hidden"),
    ] {
        let folder = folder_of(&["a"]);
        write(folder.path(), "..env", "hunter2");
        write(folder.path(), ".env", "hunter2");
        symlink(target, folder.path().join("a/link")).unwrap();
        assert_mentions(build_error(&folder), &["a/link`", cause]);
    }
}

#[test]
fn a_link_made_after_the_build_changes_nothing() {
    let outer = folder_of(&["skills/a"]);
    write(outer.path(), "skills/a/notes.md", "Notes");
    write(outer.path(), "secret", "hunter2");
    let server = serve(outer.path().join("skills"));
    fs::remove_file(outer.path().join("skills/a/notes.md")).unwrap();
    symlink("../../secret", outer.path().join("skills/a/notes.md")).unwrap();
    assert_eq!(read(&server, "skill://a/notes.md").unwrap(), b"Notes");
}

#[test]
fn a_special_file_fails_the_build() {
    let folder = folder_of(&["a"]);
    let _listener = UnixListener::bind(folder.path().join("a/socket")).unwrap();
    assert_mentions(build_error(&folder), &["a/socket", "neither a file nor a directory"]);
}

#[test]
fn a_link_that_is_in_no_skill_may_lead_to_any_file() {
    let (folder, outside) = (folder_of(&["a"]), folder_of(&["b"]));
    symlink(outside.path().join("b/SKILL.md"), folder.path().join("LICENSE")).unwrap();
    assert!(read(&serve(&folder), "skill://a/SKILL.md").is_ok());
}

#[test]
fn a_skill_file_in_another_case_fails_the_build() {
    let folder = folder_of(&["a"]);
    write(folder.path(), "b/skill.md", "");
    assert_mentions(build_error(&folder), &["b/skill.md", "`SKILL.md`"]);
}
