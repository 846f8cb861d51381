//! Skills from real folders, as a client of a built server sees them.

mod frontmatter;
#[cfg(unix)]
mod links;
mod loading;
mod serving;

use std::{fmt::Display, fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_engine::{
    Server,
    server::HandleOptions,
    version::Revision,
    wire::{Request, RpcError, meta},
};
use mcp_engine_skills::{ServeSkills, Skills};
use serde_json::{Value, json};
use tempfile::TempDir;

fn skill_file(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}\n---\nDo it.\n")
}

fn write(folder: &Path, path: &str, bytes: impl AsRef<[u8]>) {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// A folder with a skill in each of these directories.
fn folder_of(skills: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for path in skills {
        let name = path.rsplit('/').next().unwrap();
        write(folder.path(), &format!("{path}/SKILL.md"), skill_file(name));
    }
    folder
}

fn serve(folder: impl AsRef<Path>) -> Server {
    Server::builder("shop", "1").skills(folder).build().unwrap()
}

fn serve_loaded(skills: Skills) -> Server {
    Server::builder("shop", "1").loaded_skills(skills).build().unwrap()
}

fn build_error(folder: impl AsRef<Path>) -> String {
    Server::builder("shop", "1").skills(folder).build().unwrap_err().to_string()
}

fn ask_legacy(server: &Server, method: &str, params: Value) -> Result<Value, RpcError> {
    let request = Request::new(1, method).params(params).unwrap();
    server.handle(request, HandleOptions::new()).wait().unwrap().unwrap().outcome
}

fn ask(server: &Server, method: &str, mut params: Value) -> Result<Value, RpcError> {
    params["_meta"] =
        json!({meta::PROTOCOL_VERSION: Revision::LATEST.as_str(), meta::CLIENT_CAPABILITIES: {}});
    ask_legacy(server, method, params)
}

fn read(server: &Server, uri: &str) -> Result<Vec<u8>, RpcError> {
    let found = ask(server, "resources/read", json!({"uri": uri}))?;
    let item = &found["contents"][0];
    Ok(match item["text"].as_str() {
        Some(text) => text.into(),
        None => BASE64_STANDARD.decode(item["blob"].as_str().unwrap()).unwrap(),
    })
}

fn entry(server: &Server, uri: &str) -> Value {
    ask(server, "skills/get", json!({"uri": uri})).unwrap()["skill"].take()
}

fn uris(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["uri"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_mentions(text: impl Display, parts: &[&str]) {
    let text = text.to_string().replace('\\', "/");
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
