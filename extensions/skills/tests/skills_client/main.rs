//! The client, against our own server and against servers whose entries and files disagree.

mod entries;
mod reading;

use std::sync::{Arc, Mutex};

use mcp_engine::{Client, Json, Resource, Server, wire::Object};
use mcp_engine_skills::{
    Mismatch, RemoteSkill, SkillError, UseSkills,
    wire::{self, GetSkillParams, ListSkillsParams, SkillResource},
};
use serde_json::{Value, json};

const URI: &str = "skill://a/SKILL.md";
const TEXT: &str = "---\nname: a\ndescription: About a\n---\nDo it.\n";

fn connect(server: Server) -> Client {
    Client::builder("test", "1").connect(server).wait().unwrap()
}

/// The entry of the skill `a`, with these paths and contents.
fn entry_of(files: &[(&str, &str)]) -> Value {
    let listed = |(path, text): &(&str, &str)| {
        SkillResource::of(format!("skill://a/{path}"), text.as_bytes())
    };
    let resources = Vec::from_iter(files.iter().map(listed));
    json!({"uri": URI, "frontmatter": {"name": "a", "description": "About a"}, "resources": resources})
}

/// A server that gives `entry` for any URI, and serves `files` whatever that says.
struct Mock {
    client: Client,
    reads: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    fn new(entry: Value, files: &[(&str, &str)]) -> Self {
        let page = json!({"skills": [entry]});
        let mut server = Server::builder("mock", "1")
            .extension(wire::EXTENSION, Object::new())
            .method(wire::SKILLS_LIST, move |_: ListSkillsParams| Json(page.clone()))
            .method(wire::SKILLS_GET, move |_: GetSkillParams| Json(json!({"skill": entry})));
        let reads = Arc::<Mutex<Vec<String>>>::default();
        for &(path, text) in files {
            let uri = format!("skill://a/{path}");
            let (reads, path, text) = (reads.clone(), path.to_owned(), text.to_owned());
            let read = move || {
                reads.lock().unwrap().push(path.clone());
                text.clone()
            };
            server = server.resource(uri, Resource::new(read));
        }
        Self { client: connect(server.build().unwrap()), reads }
    }

    fn skill(&self) -> RemoteSkill {
        self.client.get_skill(URI).wait().unwrap()
    }

    fn reads(&self) -> Vec<String> {
        self.reads.lock().unwrap().clone()
    }
}

#[track_caller]
fn mismatch<T: std::fmt::Debug>(outcome: Result<T, SkillError>) -> Mismatch {
    match outcome {
        Err(SkillError::Unverified { mismatch, .. }) => mismatch,
        other => panic!("{other:?}"),
    }
}
