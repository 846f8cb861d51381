//! A fault names the file, the entry and the cause, and never a value.

use super::*;

#[test]
fn a_bad_entry_is_named_with_its_cause_and_stops_no_other() {
    let host = host_with_file("/home/ada/shop/bad.env", "A=1\nhunter2\nB=2");
    let nested = format!(r#"{{"command": "{}{}"}}"#, "${A:-".repeat(5000), "}".repeat(5000));
    for (entry, cause) in [
        (r#""hunter2""#, "must be a JSON object"),
        ("{}", "either a `command` or a `url`"),
        (r#"{"command": "a", "url": "https://hunter2"}"#, "either a `command` or a `url`"),
        (r#"{"type": "ws", "url": "wss://hunter2"}"#, "`type` must be `stdio`, `http` or `sse`"),
        (r#"{"type": "stdio"}"#, "`command` must be"),
        (r#"{"url": "unix:///hunter2"}"#, "`url` must be"),
        (r#"{"command": ["a", "hunter2"]}"#, "`command` must be a string"),
        (r#"{"command": "a", "args": "hunter2"}"#, "`args` must be a list"),
        (r#"{"command": "a", "env": {"A": ["hunter2"]}}"#, "`env` must be"),
        (r#"{"command": "a", "env": {"A=hunter2": ""}}"#, "`env` must be"),
        (r#"{"url": "http://a", "headers": {"key: hunter2": ""}}"#, "`headers` must be"),
        (r#"{"command": "a", "disabled": "hunter2"}"#, "`disabled` must be"),
        (r#"{"command": "a", "args": ["${TOKEN}${UNSET}"]}"#, "`UNSET` is not set"),
        (r#"{"command": "a", "args": ["${env:UNSET}/"]}"#, "`UNSET` is not set"),
        (r#"{"command": "${input:key}"}"#, "the input `key` has no value"),
        (r#"{"command": "${command:pick}"}"#, "`${command:…}` is not supported"),
        (r#"{"command": "a", "sandboxEnabled": true}"#, "`sandboxEnabled` is not supported"),
        (r#"{"command": "a", "envFile": "none"}"#, "`envFile`: it cannot be read"),
        (r#"{"command": "a", "envFile": "bad.env"}"#, "`envFile`: line 2"),
        (&nested, "nested at most"),
    ] {
        let text = format!(r#"{{"servers": {{"bad": {entry}, "good": {{"command": "a"}}}}}}"#);
        let config = Config::parse(FILE, text, &host).unwrap();
        assert_eq!(names(&config), ["good"], "{entry}");
        let fault = config.faults().next().unwrap().to_string();
        assert!(fault.starts_with(&format!("`{FILE}`, server `bad`: ")), "{fault}");
        assert!(fault.contains(cause), "{fault}");
        assert!(!format!("{fault} {config:?}").contains("hunter2"), "{config:?}");
    }
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let deep = "[".repeat(100_000);
    for (contents, cause) in [
        (&b"{\"servers\": {\r\n  \"a\": hunter2}}"[..], "line 2, column 8"),
        (br#"{"servers": {"a": {"args": ["a" "hunter2"]}}}"#, "line 1"),
        (br#"{"servers": {"a": {"cwd": "C:\Users"}}}"#, "escape"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
        (b"{\0}\0", "not UTF-8"),
        (b"[]", "must be a JSON object"),
        (br#"{"servers": ["hunter2"]}"#, "`servers` must be an object"),
        (br#"{"mcp_servers": {}}"#, "`mcp_servers` must be spelled `mcpServers`"),
        (deep.as_bytes(), "depth"),
    ] {
        let error = Config::parse(FILE, contents, &host()).unwrap_err().to_string();
        assert!(error.starts_with(&format!("`{FILE}`: ")) && error.contains(cause), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_home_is_not_taken_for_a_workspace() {
    let text = r#"{"mcpServers": {"it": {"command": "a", "args": ["${workspaceFolder}"]}}}"#;
    let parse = |host| Config::parse("/home/ada/.cursor/mcp.json", text, &host).unwrap();
    let fault = parse(host()).faults().next().unwrap().to_string();
    assert!(fault.contains("the workspace folder"), "{fault}");
    assert_eq!(launch(&parse(host().workspace_folder("/shop"))).args, ["/shop"]);
}

#[test]
fn an_entry_hides_its_values_in_debug_and_in_what_a_server_says() {
    for entry in [
        r#"{"command": "a", "args": ["--key=hunter2"], "extra": "hunter2"}"#,
        r#"{"command": "a", "env": {"KEY": "hunter2"}}"#,
        r#"{"command": "a --key hunter2"}"#,
        r#"{"url": "https://a.test/${TOKEN}/mcp"}"#,
        r#"{"url": "https://a.test/?a=b&key=hunter2"}"#,
        r#"{"url": "https://a.test", "headers": {"authorization": "Bearer hunter2"}}"#,
    ] {
        let config = one(entry, &host());
        assert!(!format!("{config:?} {:?}", host()).contains("hunter2"), "{config:?}");
        assert_eq!(config.get("it").unwrap().redact("bad key 'hunter2'"), "bad key '***'");
    }
}
