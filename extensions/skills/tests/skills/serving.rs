//! The extension's methods, and reads of the files.

use std::time::Duration;

use mcp_engine::server::CacheHint;
use mcp_engine_skills::wire::SkillResource;

use super::*;

#[test]
fn the_extension_is_declared_with_resources() {
    let found = ask(&serve(folder_of(&["a"])), "server/discover", json!({})).unwrap();
    let extensions = json!({"io.modelcontextprotocol/skills": {"directoryRead": true}});
    assert_eq!(found["capabilities"], json!({"resources": {}, "extensions": extensions}));
}

#[test]
fn a_digest_is_the_sha_256_of_the_bytes() {
    let digest = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        json!(SkillResource::of("u", b"abc")),
        json!({"uri": "u", "digest": digest, "size": 3})
    );
}

#[test]
fn what_is_served_matches_its_digest_even_after_the_folder_changes() {
    let marked = format!("\u{feff}{}", skill_file("a").replace('\n', "\r\n"));
    let files: [(&str, &str, &[u8]); 4] = [
        ("a/SKILL.md", "skill://a/SKILL.md", marked.as_bytes()),
        ("a/empty", "skill://a/empty", b""),
        ("a/logo.png", "skill://a/logo.png", b"\x89PNG\xff\0"),
        ("a/x/{ż} #1%.md", "skill://a/x/%7B%C5%BC%7D%20%231%25.md", b"odd"),
    ];
    let folder = folder_of(&[]);
    for (path, _, bytes) in files {
        write(folder.path(), path, bytes);
    }
    let server = serve(&folder);
    for (path, uri, bytes) in files {
        write(folder.path(), path, "changed");
        assert_eq!(read(&server, uri).unwrap(), bytes);
    }
    let expected = json!({
        "uri": "skill://a/SKILL.md",
        "frontmatter": {"name": "a", "description": "About a"},
        "resources": files.map(|(_, uri, bytes)| SkillResource::of(uri, bytes)),
    });
    assert_eq!(entry(&server, "skill://a/SKILL.md"), expected);
    assert_eq!(ask(&server, "skills/list", json!({})).unwrap()["skills"], json!([expected]));
}

#[test]
fn a_nested_skill_is_listed_by_itself_and_among_the_files_of_the_outer() {
    let server = serve(folder_of(&["a", "a/inner", "a-b"]));
    let [outer, inner] = ["skill://a/SKILL.md", "skill://a/inner/SKILL.md"];
    let listed = ask(&server, "skills/list", json!({})).unwrap();
    assert_eq!(uris(&listed["skills"]), ["skill://a-b/SKILL.md", outer, inner]);
    assert_eq!(uris(&entry(&server, outer)["resources"]), [outer, inner]);
    assert_eq!(uris(&entry(&server, inner)["resources"]), [inner]);
}

#[test]
fn a_directory_lists_its_direct_children() {
    let folder = folder_of(&["team/a"]);
    write(folder.path(), "team/a/x/run.py", "pass");
    fs::create_dir(folder.path().join("team/a/x/empty")).unwrap();
    let server = serve(&folder);
    let list = |uri| {
        ask(&server, "resources/directory/read", json!({"uri": uri})).unwrap()["resources"].take()
    };
    let directory = |uri, name| json!({"uri": uri, "name": name, "mimeType": "inode/directory"});
    let skill = json!({
        "uri": "skill://team/a/SKILL.md", "name": "a", "description": "About a",
        "mimeType": "text/markdown", "size": skill_file("a").len(),
    });
    assert_eq!(list("skill://team"), json!([directory("skill://team/a", "a")]));
    assert_eq!(list("skill://team/a"), json!([skill, directory("skill://team/a/x", "x")]));
    assert_eq!(
        uris(&list("skill://team/a/x")),
        ["skill://team/a/x/empty", "skill://team/a/x/run.py"]
    );
    assert_eq!(list("skill://team/a/x/empty"), json!([]));
    assert_eq!(ask(&server, "resources/list", json!({})).unwrap()["resources"][0], skill);
}

#[test]
fn what_is_not_served_is_invalid_params() {
    let outer = folder_of(&["skills/a", "secret"]);
    let server = serve(outer.path().join("skills"));
    let refused = |method, params: Value| {
        let error = ask(&server, method, params.clone()).unwrap_err();
        assert_eq!(error.code, RpcError::INVALID_PARAMS, "{method} {params}");
    };
    for method in ["skills/get", "resources/directory/read", "resources/read"] {
        for uri in ["skill://a/../../secret/SKILL.md", "skill://%2E%2E/secret", "skill://a/", ""] {
            refused(method, json!({"uri": uri}));
        }
        refused(method, json!({}));
        refused(method, json!({"uri": 1}));
    }
    refused("skills/get", json!({"uri": "skill://a"}));
    refused("resources/directory/read", json!({"uri": "skill://a/SKILL.md"}));
    refused("resources/directory/read", json!({"uri": "skill://a", "cursor": "x"}));
    refused("skills/list", json!({"cursor": "x"}));
}

#[test]
fn long_lists_come_in_pages() {
    let prefix = "p".repeat(900);
    let paths =
        (100..800).map(|n| (format!("{prefix}/s{n}/SKILL.md"), skill_file(&format!("s{n}"))));
    let server = serve_loaded(Skills::from_files(paths).unwrap());
    let uri = format!("skill://{prefix}");
    for (method, field, mut params, suffix) in [
        ("skills/list", "skills", json!({}), "/SKILL.md"),
        ("resources/directory/read", "resources", json!({"uri": uri}), ""),
    ] {
        let mut pages = Vec::new();
        while pages.is_empty() || !params["cursor"].is_null() {
            let mut page = ask(&server, method, params.clone()).unwrap();
            params["cursor"] = page["nextCursor"].take();
            pages.push(page[field].take());
        }
        assert!(pages.len() > 1, "{method}");
        let expected = Vec::from_iter((100..800).map(|n| format!("{uri}/s{n}{suffix}")));
        assert_eq!(Vec::from_iter(pages.iter().flat_map(uris)), expected);
    }
}

#[test]
fn only_modern_clients_get_cache_hints() {
    let skills = Skills::from_folder(folder_of(&["a"])).unwrap();
    let shared = skills.clone().cache(CacheHint::public(Duration::from_secs(2)));
    for (skills, expected) in [(skills, json!([0, "private"])), (shared, json!([2000, "public"]))] {
        let server = serve_loaded(skills);
        let params = json!({"uri": "skill://a/SKILL.md"});
        let hint = |result: Value| json!([result["ttlMs"], result["cacheScope"]]);
        for method in ["skills/list", "skills/get", "resources/read"] {
            assert_eq!(hint(ask(&server, method, params.clone()).unwrap()), expected);
            assert_eq!(
                hint(ask_legacy(&server, method, params.clone()).unwrap()),
                json!([null, null])
            );
        }
    }
}
