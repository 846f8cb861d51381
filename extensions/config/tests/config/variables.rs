//! `${…}`, inputs and `envFile`.

use std::sync::{Arc, Mutex};

use super::*;

#[test]
fn each_hosts_variables_are_replaced_once() {
    let host = host().variable("TRICK", "${TOKEN} \", \"$(x)");
    for (written, expected) in [
        ("a${TOKEN}b${env:TOKEN}", "ahunter2bhunter2"),
        ("${TOKEN:-x} ${UNSET:-http://a:1} ${EMPTY:-y} ${UNSET:-}", "hunter2 http://a:1 y "),
        ("${UNSET:-${ALSO:-${TOKEN}}}", "hunter2"),
        ("${workspaceFolder}${/}é ${workspaceFolderBasename}", "/home/ada/shop/é shop"),
        ("${userHome}${pathSeparator}", "/home/ada/"),
        ("$TOKEN ${1} ${a%b} ${} ${open", "$TOKEN ${1} ${a%b} ${} ${open"),
        ("${TRICK}", "${TOKEN} \", \"$(x)"),
    ] {
        let config = one(&format!(r#"{{"command": "a", "args": ["{written}"]}}"#), &host);
        assert_eq!(launch(&config).args, [expected]);
    }
}

#[test]
fn a_url_and_its_headers_take_variables() {
    let entry =
        r#"{"url": "${BASE:-https://a.test}/mcp", "headers": {"x-key": "Bearer ${TOKEN}"}}"#;
    let endpoint = endpoint(&one(entry, &host()));
    assert_eq!(endpoint.url, "https://a.test/mcp");
    assert_eq!(endpoint.headers["x-key"], "Bearer hunter2");
}

#[test]
fn an_optional_variable_that_is_only_passed_on_may_be_unset() {
    let entry = r#"{"command": "a", "env": {"A": "${env:UNSET}", "B": "${env:TOKEN}"}}"#;
    let env = launch(&one(entry, &host())).env;
    assert_eq!((env["A"].as_deref(), env["B"].as_deref()), (None, Some("hunter2")));
}

#[test]
fn an_input_is_asked_for_once_and_falls_back_on_its_default() {
    let text = r#"{
        "inputs": [
            {"type": "promptString", "id": "key", "description": "Your key", "password": true},
            {"type": "pickString", "id": "zone", "default": "eu"},
        ],
        "servers": {
            "it": {"command": "a", "args": ["${input:key}", "${input:zone}", "${input:key}"]},
            "off": {"command": "${input:unused}", "disabled": true},
        },
    }"#;
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let host = host().on_input(move |input| {
        log.lock().unwrap().push(input.description.clone());
        input.is_password.then(|| "k".into())
    });
    assert_eq!(launch(&Config::parse(FILE, text, &host).unwrap()).args, ["k", "eu", "k"]);
    assert_eq!(*asked.lock().unwrap(), [Some("Your key".into()), None]);
}

#[test]
fn an_env_file_is_plain_text_and_env_overrides_it() {
    let contents = "\u{feff}# Keys\r\nexport A = one two # why\r\n\r\nB=\"x\\n\\\"y\\\" # z\" # why\r\n\
                    C='$TOKEN\r\n\\n'\r\nD=\r\nE=a#b=${TOKEN}\r\nF=old";
    let host = host_with_file("/home/ada/shop/.env", contents);
    let entry = r#"{"command": "a", "envFile": "${workspaceFolder}/.env", "env": {"F": "new"}}"#;
    let env = launch(&one(entry, &host)).env;
    assert_eq!(Vec::from_iter(env.keys()), ["A", "B", "C", "D", "E", "F"]);
    let expected = ["one two", "x\n\"y\" # z", "$TOKEN\n\\n", "", "a#b=${TOKEN}", "new"];
    assert_eq!(Vec::from_iter(env.values().flatten()), expected);
}
