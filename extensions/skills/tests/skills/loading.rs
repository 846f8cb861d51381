//! What is taken from a folder, and how much.

use super::*;

#[test]
fn hidden_files_and_those_in_no_skill_are_left_out() {
    let folder = folder_of(&["team/a", ".git/b"]);
    for path in ["README.md", "team/notes.md", "team/a/.env", "other/file"] {
        write(folder.path(), path, "private");
    }
    let server = serve(&folder);
    let listed = ask(&server, "resources/list", json!({})).unwrap();
    assert_eq!(uris(&listed["resources"]), ["skill://team/a/SKILL.md"]);
    assert!(ask(&server, "resources/directory/read", json!({"uri": "skill://other"})).is_err());
}

#[test]
fn a_folder_may_be_one_skill() {
    let folder = folder_of(&["a", "b"]);
    let listed = ask(&serve(folder.path().join("a")), "skills/list", json!({})).unwrap();
    assert_eq!(uris(&listed["skills"]), ["skill://a/SKILL.md"]);
}

#[test]
fn a_folder_that_is_missing_or_has_no_skill_fails_the_build() {
    let folder = folder_of(&[]);
    write(folder.path(), "empty/a/skill.txt", "");
    assert_mentions(build_error(folder.path().join("empty")), &["empty`", "no directory with"]);
    assert_mentions(build_error(folder.path().join("missing")), &["missing`", "os error"]);
}

#[test]
fn a_skill_may_reach_the_limits_of_hosts_but_not_pass_them() {
    let load = |count: usize, size: usize| {
        let files = (1..count).map(|n| (format!("a/{n}"), vec![0; size]));
        Skills::from_files(files.chain([("a/SKILL.md".into(), skill_file("a").into())]))
    };
    let room = (16 << 20) - skill_file("a").len();
    assert_eq!(load(512, 1).unwrap().entries().len(), 1);
    assert_eq!(load(2, room).unwrap().entries().len(), 1);
    assert_mentions(load(513, 1).unwrap_err(), &["`a`", "512 files"]);
    assert_mentions(load(2, room + 1).unwrap_err(), &["`a`", "16777216 bytes"]);
    assert_mentions(load(18, 16 << 20).unwrap_err(), &["all skills together"]);
}

#[test]
fn a_huge_file_is_refused_without_being_read_whole() {
    let folder = folder_of(&["a"]);
    fs::File::create(folder.path().join("a/huge")).unwrap().set_len(1 << 30).unwrap();
    assert_mentions(build_error(&folder), &["a/huge", "16777216 bytes"]);
}

#[test]
fn files_from_memory_need_sound_paths() {
    for (path, cause) in [
        ("a/../b", "a path must be"),
        ("/a/b", "a path must be"),
        ("a/b\\c", "a path must be"),
        ("a/b\n", "a path must be"),
        ("a/SKILL.md", "same path"),
        ("a/SKILL.md/b", "same path"),
        ("a", "same path"),
        ("b/notes.md", "not within a skill"),
        ("SKILL.md", "not within a skill"),
    ] {
        let files = [("a/SKILL.md", skill_file("a")), (path, skill_file("a"))];
        assert_mentions(Skills::from_files(files).unwrap_err(), &[cause]);
    }
}
