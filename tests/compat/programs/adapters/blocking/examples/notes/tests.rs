//! The server over a temporary folder, through our client, in each era.

use std::{fs, sync::mpsc};

use mcp_engine::{
    Client,
    client::ClientBuilder,
    version::Revision,
    wire::{ElicitParams, ElicitResult},
};
use serde_json::json;
use tempfile::TempDir;

use super::*;

fn builder() -> ClientBuilder {
    Client::builder("test", "0")
}

fn connect(builder: ClientBuilder, files: &[(&str, &[u8])]) -> (TempDir, Client) {
    let dir = TempDir::new().unwrap();
    for (name, bytes) in files {
        fs::write(dir.path().join(name), bytes).unwrap();
    }
    let server = server(Folder::open(dir.path().into()).unwrap()).unwrap();
    (dir, mcp_engine_blocking::connect_server(builder, &server).unwrap())
}

fn call(client: &Client, tool: &str, arguments: Value) -> wire::CallToolResult {
    client.call_tool(tool, arguments).wait().unwrap()
}

fn confirmation(agrees: bool) -> ElicitResult {
    ElicitResult::accept(json!({"delete": agrees})).unwrap()
}

#[test]
fn what_is_appended_shows_as_a_resource_and_in_the_prompt() {
    let (_dir, client) = connect(builder(), &[("Zoë's list.md", b"milk"), ("photo.png", b"")]);
    let mut changes = client.subscribe([Change::List(List::Resources)]).wait().unwrap().into_iter();
    call(&client, "append_to_note", json!({"name": "Zoë's list", "text": "eggs"}));
    assert_eq!(changes.next().unwrap().unwrap(), Change::List(List::Resources));

    let [note] = &client.list_resources().wait().unwrap()[..] else { panic!("one note") };
    assert_eq!(note.uri, "notes:///Zo%C3%AB%27s%20list");
    assert_eq!(client.read_resource(&note.uri).wait().unwrap().contents[0]["text"], "milk\neggs\n");
    let prompt = client.get_prompt("summarize", json!({"name": "Zoë's list"})).wait().unwrap();
    assert_eq!(prompt.messages[0]["content"]["resource"]["text"], "milk\neggs\n");
}

#[test]
fn a_search_reports_progress_and_names_what_it_could_not_read() {
    let files: [(_, &[u8]); 2] = [("a.md", b"# Shop\r\nbuy MILK\r\n"), ("b.md", b"caf\xe9")];
    let (_dir, client) = connect(builder(), &files);
    let (report, reports) = mpsc::channel();
    let search = client.call_tool("search_notes", json!({"query": "milk"}));
    let result =
        search.on_progress(move |it| report.send(it.progress.as_u64()).unwrap()).wait().unwrap();

    let found = result.structured_content.unwrap();
    assert_eq!(found["matches"], json!([{"note": "a", "line": 2, "text": "buy MILK"}]));
    assert_eq!(
        found["skipped"],
        json!(["Cannot use the note b: stream did not contain valid UTF-8"])
    );
    assert_eq!(reports.try_iter().last(), Some(Some(2)));
}

#[test]
fn a_note_is_deleted_only_if_the_user_agrees() {
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        for agrees in [false, true] {
            let answer = move |_: ElicitParams| Ok(confirmation(agrees));
            let (dir, client) =
                connect(builder().revisions([revision]).on_elicit(answer), &[("a.md", b"x")]);
            assert!(!call(&client, "delete_note", json!({"name": "a"})).failed());
            assert_eq!(dir.path().join("a.md").exists(), !agrees);
        }
    }
}

#[test]
fn a_note_that_changes_while_the_user_is_asked_is_kept() {
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        let note = Arc::new(std::sync::OnceLock::<std::path::PathBuf>::new());
        let edited = note.clone();
        let answer = move |_: ElicitParams| {
            fs::write(edited.get().unwrap(), "second thoughts")?;
            Ok(confirmation(true))
        };
        let (dir, client) =
            connect(builder().revisions([revision]).on_elicit(answer), &[("a.md", b"x")]);
        let note = note.get_or_init(|| dir.path().join("a.md"));
        assert!(call(&client, "delete_note", json!({"name": "a"})).text().contains("has changed"));
        assert!(note.exists());
    }
}

#[test]
fn a_client_that_cannot_ask_its_user_cannot_delete() {
    let (dir, client) = connect(builder(), &[("a.md", b"x")]);
    assert!(client.call_tool("delete_note", json!({"name": "a"})).wait().is_err());
    assert!(dir.path().join("a.md").exists());
}

#[test]
fn no_name_leads_out_of_the_folder() {
    let (_dir, client) = connect(builder(), &[]);
    for name in ["../up", "/etc/motd", "..\\up", "c:up", ".hidden", ""] {
        let result = call(&client, "append_to_note", json!({"name": name, "text": "x"}));
        assert!(result.failed() && result.text().contains("a name has"), "{name}: {result:?}");
    }
    assert!(client.read_resource("notes:///..%2Fup").wait().is_err());
}

#[test]
#[cfg(unix)]
fn a_link_is_not_followed() {
    let ((dir, client), outside) =
        (connect(builder(), &[]), tempfile::NamedTempFile::new().unwrap());
    std::os::unix::fs::symlink(&outside, dir.path().join("link.md")).unwrap();
    let result = call(&client, "append_to_note", json!({"name": "link", "text": "x"}));
    assert_eq!(result.text(), "Cannot use the note link: it is not a plain file");
    assert_eq!(fs::read(&outside).unwrap(), b"");
}
