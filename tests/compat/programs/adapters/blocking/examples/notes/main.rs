//! Markdown notes in a folder, for an assistant to read, search, write and delete.
//!
//! ```text
//! notes FOLDER
//! ```

mod folder;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use mcp_engine::{
    BoxError, Context, HandlerError, Json, Prompt, Server, Tool,
    server::{Change, CompletionQuery, List, Progress, ResourceQuery},
    wire::{self, ReadResourceResult, Role, RpcError, ToolAnnotations, content},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::folder::{Folder, Name};

const MARKDOWN: &str = "text/markdown";
const MAX_MATCHES: usize = 100;
const MAX_LINE_CHARS: usize = 300;

#[derive(Deserialize, JsonSchema)]
struct Which {
    name: Name,
}

#[derive(Deserialize, JsonSchema)]
struct Addition {
    name: Name,
    /// Markdown.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// The text to find, in any case.
    #[schemars(length(min = 1))]
    query: String,
}

#[derive(Serialize, JsonSchema)]
struct Names {
    names: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Found {
    matches: Vec<Match>,
    /// There are more matches than these.
    truncated: bool,
    /// The notes that could not be searched, and why.
    skipped: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Match {
    note: String,
    /// Counted from 1.
    line: usize,
    /// The start of that line.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    /// This cannot be undone.
    delete: bool,
}

fn folder(cx: &Context) -> Result<Arc<Folder>, HandlerError> {
    cx.get::<Folder>().wait()
}

fn list(cx: Context) -> Result<Json<Names>, HandlerError> {
    Ok(Json(Names { names: folder(&cx)?.names()?.iter().map(Name::to_string).collect() }))
}

fn missing(name: &Name) -> String {
    format!("There is no note {name}")
}

fn read(Which { name }: Which, cx: Context) -> Result<String, HandlerError> {
    folder(&cx)?.read(&name)?.ok_or_else(|| HandlerError::message(missing(&name)))
}

fn search(Search { query }: Search, cx: Context) -> Result<Json<Found>, HandlerError> {
    let (folder, query, mut found) = (folder(&cx)?, query.to_lowercase(), Found::default());
    let names = folder.names()?;
    for (done, name) in (1..).zip(&names) {
        cx.cancellation().check()?;
        let note = folder.read(name).unwrap_or_else(|fault| {
            found.skipped.push(fault.to_string());
            None
        });
        let lines = (1..).zip(note.iter().flat_map(|text| text.lines()));
        for (line, text) in lines.filter(|(_, text)| text.to_lowercase().contains(&query)) {
            if found.matches.len() == MAX_MATCHES {
                return Ok(Json(Found { truncated: true, ..found }));
            }
            let text = text.chars().take(MAX_LINE_CHARS).collect();
            found.matches.push(Match { note: name.to_string(), line, text });
        }
        cx.progress(Progress::new(done).total(names.len()).message(name.to_string()));
    }
    Ok(Json(found))
}

fn append(Addition { name, text }: Addition, cx: Context) -> Result<String, HandlerError> {
    folder(&cx)?.append(&name, &text)?;
    announce(&name, &cx)?;
    Ok(format!("Added to {name}"))
}

/// All that comes before the question may run twice, so it only reads.
fn delete(Which { name }: Which, cx: Context) -> Result<String, HandlerError> {
    let folder = folder(&cx)?;
    let stamp = cx.once("stamp", || folder.stamp(&name))?;
    let stamp = stamp.ok_or_else(|| HandlerError::message(missing(&name)))?;
    let question = format!("Delete the note {name}, of {} bytes?", stamp.bytes);
    let answer = cx.elicit::<Confirmation>("confirm", question).wait()?;
    if !answer.accepted().is_some_and(|it| it.delete) {
        return Ok(format!("The user chose to keep {name}"));
    }
    folder.delete(&name, stamp)?;
    announce(&name, &cx)?;
    Ok(format!("Deleted {name}"))
}

fn announce(name: &Name, cx: &Context) -> Result<(), HandlerError> {
    let catalog = cx.server().catalog();
    catalog.publish(Change::List(List::Resources))?;
    Ok(catalog.publish(Change::Resource(name.uri().into()))?)
}

fn resources(cx: Context) -> Result<Vec<wire::Resource>, HandlerError> {
    let describe =
        |name: &Name| wire::Resource::new(name.uri(), name.to_string()).mime_type(MARKDOWN);
    Ok(folder(&cx)?.names()?.iter().map(describe).collect())
}

fn resource(query: ResourceQuery, cx: Context) -> Result<Option<ReadResourceResult>, HandlerError> {
    let Some(name) = Name::from_uri(&query.uri) else { return Ok(None) };
    let text = folder(&cx)?.read(&name)?;
    Ok(text
        .map(|text| ReadResourceResult::new([content::text_contents(&query.uri, text, MARKDOWN)])))
}

fn summarize(Which { name }: Which, cx: Context) -> Result<Vec<Value>, HandlerError> {
    let text = folder(&cx)?.read(&name)?.ok_or_else(|| RpcError::invalid_params(missing(&name)))?;
    let note = content::embedded_resource(content::text_contents(&name.uri(), text, MARKDOWN));
    let request = content::text("Summarize this note in three sentences, and list its open tasks.");
    Ok([note, request].map(|block| content::message(Role::USER, block)).into())
}

fn suggest(typed: CompletionQuery, cx: Context) -> Result<Vec<String>, HandlerError> {
    let Json(Names { mut names }) = list(cx)?;
    names.retain(|name| name.starts_with(&typed.value));
    Ok(names)
}

fn server(folder: Folder) -> Result<Server, BoxError> {
    let hints = || ToolAnnotations::new().open_world_hint(false);
    let reading = |tool: Tool| tool.annotations(hints().read_only_hint(true));
    let append = Tool::new(append)
        .description("Adds text to the end of a note, and makes the note if there is none")
        .annotations(hints().destructive_hint(false));
    let delete = Tool::new(delete)
        .description("Deletes a note, once the user has confirmed")
        .annotations(hints().destructive_hint(true));
    let summarize =
        Prompt::new(summarize).description("Summarize a note").complete("name", suggest);
    let server = Server::builder("notes", "1.0.0")
        .instructions("The user's own notes. Search before you add one, to avoid duplicates.")
        .provide(move |_: Context| Ok(folder.clone()))
        .tool("list_notes", reading(Tool::new(list)).description("Names all notes"))
        .tool("read_note", reading(Tool::new(read)).description("Gives the text of a note"))
        .tool("search_notes", reading(Tool::new(search)).description("Finds lines in all notes"))
        .tool("append_to_note", append)
        .tool("delete_note", delete)
        .resource_source(resources, resource)
        .changing(List::Resources)
        .prompt("summarize", summarize)
        .on_error(|error, details| eprintln!("{}: {error}", details.request.method()));
    Ok(server.build()?)
}

fn main() -> Result<(), BoxError> {
    let path = std::env::args_os().nth(1).ok_or("usage: notes FOLDER")?;
    Ok(mcp_engine_blocking::serve_stdio(&server(Folder::open(path.into())?)?)?)
}
