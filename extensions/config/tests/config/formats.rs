//! Where each host keeps its servers, and how it spells them.

use super::*;

#[test]
fn each_hosts_section_is_read_in_its_order() {
    let servers = r#"{"z": {"command": "z"}, "a": {"url": "https://a.test"}}"#;
    for shape in [
        r#"{"mcpServers": @, "preferences": {}}"#,
        r#"{"servers": @, "inputs": []}"#,
        r#"{"editor.tabSize": 2, "mcp": {"servers": @}}"#,
        r#"{"mcp.servers": @}"#,
        r#"{"projects": {"/other": {"mcpServers": {"x": 1}}, "/home/ada/shop": {"mcpServers": @}}}"#,
    ] {
        let config = Config::parse(FILE, shape.replace('@', servers), &host()).unwrap();
        assert_eq!(names(&config), ["z", "a"], "{shape}");
        assert_eq!(config.faults().count(), 0);
    }
    for empty in ["", "// Nothing yet.", "{}", r#"{"mcpServers": null}"#] {
        assert_eq!(names(&Config::parse(FILE, empty, &host()).unwrap()), [""; 0]);
    }
}

#[test]
fn comments_trailing_commas_crlf_and_a_byte_order_mark_change_nothing() {
    let plain = r#"{"servers": {"it": {"command": "/opt/café/run", "args": ["a//b", "/*c*/"]}}}"#;
    let saved = "\u{feff}// Mine.\r\n{\"servers\": {\r\n\"it\": { /* x */ \"command\": \
                 \"/opt/caf\\u00e9/run\",\r\n\"args\": [\"a//b\", \"/*c*/\",],},},}\r\n";
    let [plain, saved] =
        [plain, saved].map(|it| launch(&Config::parse(FILE, it, &host()).unwrap()));
    assert_eq!(plain, saved);
    assert_eq!(saved.command, Path::new("/opt/café/run"));
    assert_eq!(saved.args, ["a//b", "/*c*/"]);
}

#[test]
fn each_spelling_of_the_type_picks_its_transport() {
    let with = |key: &str, kind: &str| {
        one(&format!(r#"{{"{key}": "{kind}", "command": "a", "url": "https://a.test"}}"#), &host())
    };
    for kind in ["http", "sse", "SSE", "streamable-http", "streamableHttp", "streamable_http"] {
        assert_eq!(endpoint(&with("type", kind)).url, "https://a.test");
    }
    assert_eq!(endpoint(&with("transport", "http")).url, "https://a.test");
    assert_eq!(launch(&with("type", "stdio")).command, Path::new("a"));
    assert_eq!(launch(&with("transportType", "local")).command, Path::new("a"));
    assert_eq!(endpoint(&one(r#"{"serverUrl": "http://a.test"}"#, &host())).url, "http://a.test");
}

#[test]
fn numbers_and_flags_are_taken_as_written_and_null_withholds_a_variable() {
    let entry = r#"{"command": "a", "args": [1.10, true], "env": {"PORT": 80, "HOME": null}}"#;
    let launch = launch(&one(entry, &host()));
    assert_eq!(launch.args, ["1.10", "true"]);
    let command = launch.to_command();
    let expected = [("HOME".as_ref(), None), ("PORT".as_ref(), Some("80".as_ref()))];
    assert_eq!(Vec::from_iter(command.get_envs()), expected);
}

#[test]
fn unknown_fields_are_kept_for_the_host() {
    let config = one(r#"{"url": "https://a.test", "oauth": {"clientId": "c"}, "n": [5]}"#, &host());
    let extra = serde_json::Value::from(config.get("it").unwrap().extra.clone());
    assert_eq!(extra, serde_json::json!({"oauth": {"clientId": "c"}, "n": [5]}));
}

#[test]
fn a_disabled_server_is_not_read_further() {
    let text = r#"{
        "mcpServers": {
            "a": {"disabled": true, "command": "${UNSET}"},
            "b": {"enabled": false},
            "c": {"command": "c"},
            "d": {"disabled": false, "command": "d"},
        },
        "projects": {"/home/ada/shop": {"disabledMcpServers": ["c"]}},
    }"#;
    let config = Config::parse(FILE, text, &host()).unwrap();
    assert_eq!(Vec::from_iter(config.disabled()), ["a", "b", "c"]);
    assert_eq!(names(&config), ["d"]);
}

#[test]
fn a_later_file_replaces_or_disables_a_server_of_the_same_name() {
    let parse = |text| Config::parse(FILE, text, &host()).unwrap();
    let user =
        r#"{"servers": {"it": {"command": "a"}, "b": {"command": "b"}, "c": {"command": "c"}}}"#;
    let project = r#"{"servers": {"it": {"command": "own"}, "b": {"disabled": true}}}"#;
    let mut config = parse(user).merge(parse(project));
    assert_eq!(names(&config), ["c", "it"]);
    assert_eq!(launch(&config).command, Path::new("own"));
    config.retain(|name| name != "c");
    assert_eq!(names(&config), ["it"]);
}

#[test]
fn relative_paths_start_at_the_workspace_or_else_beside_the_file() {
    let paths = |file: &str, entry: &str| {
        let text = format!(r#"{{"servers": {{"it": {entry}}}}}"#);
        let launch = launch(&Config::parse(file, text, &host()).unwrap());
        (launch.command, launch.cwd)
    };
    let at = |command: &str, cwd: Option<&str>| (command.into(), cwd.map(Into::into));
    assert_eq!(paths(FILE, r#"{"command": "npx"}"#), at("npx", Some("/home/ada/shop")));
    assert_eq!(
        paths("/a/.mcp.json", r#"{"command": "./run", "cwd": "b"}"#),
        at("/a/b/run", Some("/a/b"))
    );
    assert_eq!(paths("/etc/a.json", r#"{"command": "bin/run"}"#), at("/etc/bin/run", None));
    assert_eq!(
        paths("/home/ada/.cursor/mcp.json", r#"{"command": "~/run"}"#),
        at("/home/ada/run", None)
    );
}

#[test]
fn a_file_and_its_env_file_load_from_the_disk() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(".mcp.json");
    let missing = Config::load(&file).unwrap_err().to_string();
    assert!(missing.contains(".mcp.json`: it cannot be read"), "{missing}");

    std::fs::write(&file, r#"{"mcpServers": {"it": {"command": "a", "envFile": ".env"}}}"#)
        .unwrap();
    std::fs::write(folder.path().join(".env"), "A=b").unwrap();
    let launch = launch(&Config::load(&file).unwrap());
    assert_eq!(launch.env["A"].as_deref(), Some("b"));
    assert_eq!(launch.cwd.as_deref(), Some(folder.path()));
}
