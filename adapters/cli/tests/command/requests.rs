//! `list`, `call` and `read`.

use std::{fs, process::Command};

use mcp_engine_tests::process::HttpServer;
use serde_json::{Value, json};

use crate::{
    run, run_on_fixture,
    support::{MODERN, command, fixture},
};

#[test]
fn list_shows_who_the_server_is_and_what_it_offers() {
    let text = run_on_fixture(&["list"]).stdout;
    assert!(text.starts_with(&format!("fixture-server 0.1.0\nMCP {MODERN}\n")), "{text}");
    for part in [
        "Tools\n  echo(text)\n      Answers with `text`\n",
        "\nPrompts\n",
        "\nResources\n",
        "\nResource templates\n",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    let json: Value = run_on_fixture(&["list", "--json"]).stdout.parse().unwrap();
    assert_eq!(
        (&json["protocolVersion"], &json["tools"][0]["name"]),
        (&json!(MODERN), &json!("echo"))
    );
}

#[test]
fn call_prints_the_result_and_shows_progress_apart_from_it() {
    let added = run_on_fixture(&["call", "add", r#"{"a": 40, "b": 2}"#, "--json"]);
    assert_eq!(added.stdout.parse::<Value>().unwrap()["structuredContent"], json!({"sum": 42}));
    let slow = run_on_fixture(&["call", "test_tool_with_progress"]);
    assert_eq!((slow.status, &*slow.stdout), (0, "done\n"));
    assert!(slow.stderr.contains("[100/100]"), "{slow:?}");
    let image = run_on_fixture(&["call", "test_image_content"]).stdout;
    assert!(image.starts_with("[image, image/png, ") && image.ends_with(" bytes]\n"), "{image}");
}

#[test]
fn the_exit_status_says_whose_failure_it_is() {
    assert_eq!(run_on_fixture(&["call", "fail"]).status, 1);
    assert_eq!(run_on_fixture(&["call", "echo", "{text: 1}"]).status, 2);
    assert_eq!(run_on_fixture(&["call", "no_such_tool"]).status, 3);
    assert_eq!(run_on_fixture(&["read", "no://such"]).status, 3);
    assert_eq!(run_on_fixture(&["call", "sleep", r#"{"ms": 60000}"#, "--timeout", "2"]).status, 4);
    for (arguments, status, cause) in [
        (&["list", "--", "./no-such-program"][..], 4, "cannot start `./no-such-program`"),
        (&["gateway", "--", "./no-such-program"], 4, "cannot start `./no-such-program`"),
        (&["list", "ftp://localhost/"], 2, "the URL is not like"),
        (&["list", "npx"], 2, "put `--` before a command"),
        (&["call", "echo", "{}"], 2, "name a server"),
    ] {
        let ran = run(&mut command(arguments));
        assert!(ran.status == status && ran.stderr.contains(cause), "{ran:?}");
    }
}

#[test]
fn a_servers_text_cannot_drive_the_terminal() {
    let hostile = json!({"text": "\u{1b}[2J\u{9b}\u{202e}\r"});
    let text = run_on_fixture(&["call", "echo", &hostile.to_string()]).stdout;
    assert_eq!(text, "\\u{1b}[2J\\u{9b}\\u{202e}\\r\n");
    let json = run_on_fixture(&["call", "echo", &hostile.to_string(), "--json"]).stdout;
    assert!(
        json.is_ascii() && json.parse::<Value>().unwrap()["content"][0]["text"] == hostile["text"]
    );
    let error = run_on_fixture(&["call", "\u{1b}[2J"]).stderr;
    assert!(error.contains("Unknown tool: \\u{1b}[2J"), "{error}");
}

#[test]
fn with_no_terminal_a_question_is_declined_and_reported() {
    let ran = run_on_fixture(&["call", "greet_user"]);
    assert_eq!((ran.status, &*ran.stdout), (0, "Hello, stranger\n"));
    assert!(
        ran.stderr.contains("declined a question, since there is no terminal: What is your name?"),
        "{ran:?}"
    );
}

#[test]
fn read_prints_text_and_saves_exact_bytes() {
    assert!(run_on_fixture(&["read", "test://static-text"]).stdout.contains("static text"));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("image");
    assert_eq!(
        run_on_fixture(&["read", "test://static-binary", "--output", file.to_str().unwrap()])
            .status,
        0
    );
    assert!(fs::read(file).unwrap().starts_with(b"\x89PNG\r\n"));
}

#[test]
fn headers_go_to_a_url() {
    let server = HttpServer::of(Command::new(fixture("fixture-server")).args([
        "--runtime",
        "tokio",
        "--http",
        "127.0.0.1:0",
    ]));
    for flag in [["-H", "X-Team:  docs"], ["--header-env", "X-Team=TEAM"]] {
        let mut call = command(&["call", "request_header", r#"{"name": "x-team"}"#, server.url()]);
        assert_eq!(run(call.args(flag).env("TEAM", "docs")).stdout, "docs\n");
    }
    assert_eq!(run(&mut command(&["call", "noisy", server.url()])).stdout, "ok\n");
}

#[cfg(unix)]
#[test]
fn a_child_gets_only_the_variables_that_are_named() {
    let mut list = command(&[
        "list",
        "-e",
        "GIVEN=a=b",
        "-e",
        "PASSED",
        "--",
        "sh",
        "-c",
        "echo $GIVEN,$PASSED,$SECRET. >&2",
    ]);
    let ran = run(list.env("PASSED", "c").env("SECRET", "d"));
    assert!(ran.status == 4 && ran.stderr.contains("a=b,c,."), "{ran:?}");
}
