//! Follows a list through its pages (server/utilities/pagination).

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};

use super::{
    Channel, ClientError, ClientMachine, OperationId, RawResult, cache, error::decode,
    operation::inside, table::Work,
};
use crate::{
    Tick,
    codec::{Members, check_size},
    machine::{Diagnostic, Mirror, mirrors},
    wire::{self, RpcError, excerpt, method},
};

#[derive(Debug, Default)]
pub(super) struct Pages {
    /// The inside of the array so far.
    entries: String,
    cursors: BTreeSet<String>,
    /// The entries of its first page, as they came.
    first: Option<String>,
    /// The size of all its pages.
    bytes: usize,
    /// When the first of them goes stale.
    expiry: Option<Tick>,
    tools: ListedTools,
}

/// What calls need of the tools' definitions, by name. It is part of one list, so it is bounded.
#[derive(Debug, Default)]
pub(super) struct ListedTools {
    /// The arguments that each wants in headers.
    pub(super) mirrors: BTreeMap<String, Vec<Mirror>>,
    #[cfg(feature = "validation")]
    pub(super) output_schemas: BTreeMap<String, super::outputs::OutputSchema>,
}

/// The member that holds the entries, if `method` is a list.
pub(super) fn field(method: &str) -> Option<&'static str> {
    match method {
        method::TOOLS_LIST => Some("tools"),
        method::PROMPTS_LIST => Some("prompts"),
        method::RESOURCES_LIST => Some("resources"),
        method::RESOURCES_TEMPLATES_LIST => Some("resourceTemplates"),
        _ => None,
    }
}

impl ClientMachine {
    pub(super) fn paged(&mut self, id: OperationId, page: &Members<'_>) -> Result<(), ClientError> {
        let malformed = |error: RpcError| ClientError::malformed("list", error.message);
        let Some(open) = self.open.get_mut(&id) else { return Ok(()) };
        let (Work::Pages(pages), Some(field)) = (&mut open.work, field(&open.spec.method)) else {
            return Ok(());
        };
        let (limits, has_headers) =
            (&self.config.limits, self.config.channel == Channel::Exchanges);
        let mut entries = page.raw(field).map_err(malformed)?.unwrap_or("[]");
        let mut cursor = page.text("nextCursor").map_err(malformed)?;
        if pages.has_started_over(entries, cursor.as_deref()) {
            (entries, cursor) = ("[]", None);
        } else if cursor.is_some() {
            pages.first.get_or_insert_with(|| entries.to_owned());
        }
        pages.bytes += entries.len() + cursor.as_deref().map_or(0, str::len);
        if pages.bytes > limits.message_bytes || pages.cursors.len() >= limits.list_pages {
            return Err(ClientError::protocol(format!(
                "the list is longer than {} bytes or {} pages, the limits `message_bytes` and `list_pages`",
                limits.message_bytes, limits.list_pages,
            )));
        }
        let is_empty = Members::of(entries).is_ok_and(|it| it.keys().next().is_none());
        let entries: Vec<&RawValue> = if is_empty { Vec::new() } else { decode("list", entries)? };
        let mut faults = entries.into_iter().filter_map(|entry| {
            let method = &open.spec.method;
            let fault = pages.add(method, entry.get(), has_headers).err()?;
            let usable =
                open.spec.keeps_loose_entries.then(|| usable_part(method, entry.get())).flatten();
            let is_kept = usable.is_some_and(|it| pages.add(method, &it, has_headers).is_ok());
            (!is_kept).then_some(fault)
        });
        let first_fault = faults.next().map(|fault| (fault, faults.count()));
        let expiry = self.now + cache::ttl(page);
        let expiry =
            *pages.expiry.insert(pages.expiry.map_or(expiry, |earlier| earlier.min(expiry)));
        if let Some((fault, more)) = first_fault {
            let fault = format!("an entry of `{field}`, and {more} more, were left out: {fault}");
            super::diagnose(
                &mut self.effects,
                Diagnostic::BadInput(RpcError::invalid_params(fault)),
            );
        }
        if let Some(cursor) = cursor {
            if !pages.cursors.insert(cursor.to_string()) {
                return Err(ClientError::protocol(format!(
                    "the server repeats the cursor `{}`",
                    excerpt(&cursor)
                )));
            }
            (open.addition, open.retries) = (inside(json!({"cursor": cursor}).to_string()), 0);
            self.send(id);
            return Ok(());
        }
        let list = RawResult(format!(r#"{{"{field}":[{}]}}"#, std::mem::take(&mut pages.entries)));
        check_size(list.json(), limits).map_err(malformed)?;
        if open.spec.method == method::TOOLS_LIST {
            self.tools = std::mem::take(&mut pages.tools);
        }
        self.cache.put(open, &list, (self.now, expiry), limits);
        self.finish(id, Ok(list));
        Ok(())
    }
}

impl Pages {
    /// An empty cursor must be followed, but some servers end a list with it and take it as the start.
    fn has_started_over(&self, entries: &str, cursor: Option<&str>) -> bool {
        self.cursors.contains("")
            && self.first.as_deref() == Some(entries)
            && cursor.is_some_and(|cursor| self.cursors.contains(cursor))
    }

    fn add(&mut self, method: &str, entry: &str, has_headers: bool) -> Result<(), String> {
        let mut mended = None;
        match method {
            method::TOOLS_LIST => {
                let mut tool: wire::Tool = read(entry)?;
                let schemas = tool.output_schema.iter_mut().chain([&mut tool.input_schema]);
                // Hosts pass schemas on to models' APIs, which refuse such a slip.
                if schemas.fold(false, |has_mended, schema| wire::mend_schema(schema) | has_mended)
                {
                    mended = Some(json!(tool).to_string());
                }
                let unfit = |fault| format!("the tool `{}`: {fault}", excerpt(&tool.name));
                let found = if has_headers {
                    mirrors(&tool.input_schema).map_err(unfit)?
                } else {
                    Vec::new()
                };
                #[cfg(feature = "validation")]
                if let Some(schema) = &tool.output_schema {
                    let schema = super::outputs::OutputSchema::new(schema);
                    self.tools.output_schemas.insert(tool.name.clone(), schema);
                }
                self.tools.mirrors.extend((!found.is_empty()).then_some((tool.name, found)));
            }
            method::PROMPTS_LIST => drop(read::<wire::Prompt>(entry)?),
            method::RESOURCES_LIST => drop(read::<wire::Resource>(entry)?),
            _ => drop(read::<wire::ResourceTemplate>(entry)?),
        }
        let entry = mended.as_deref().unwrap_or(entry);
        self.entries.extend([if self.entries.is_empty() { "" } else { "," }, entry]);
        Ok(())
    }
}

/// `entry` with only the fields that can be read, and a stand-in for a required one that cannot.
fn usable_part(method: &str, entry: &str) -> Option<String> {
    fn of<T: DeserializeOwned>(entry: &Value, least: Value) -> Option<String> {
        let mut usable = least.clone();
        for (key, value) in entry.as_object()? {
            let mut trial = least.clone();
            trial[key] = value.clone();
            if wire::from_peer::<T>(trial.as_object()?.clone()).is_ok() && !value.is_null() {
                usable[key] = value.clone();
            }
        }
        Some(usable.to_string())
    }

    let entry: Value = serde_json::from_str(entry).ok()?;
    // Each trial copies the key.
    let key = |name: &str| entry[name].as_str().filter(|it| it.len() <= 2048);
    match method {
        method::TOOLS_LIST => of::<wire::Tool>(
            &entry,
            json!({"name": key("name")?, "inputSchema": {"type": "object"}}),
        ),
        method::PROMPTS_LIST => of::<wire::Prompt>(&entry, json!({"name": key("name")?})),
        method::RESOURCES_LIST => {
            of::<wire::Resource>(&entry, json!({"uri": key("uri")?, "name": key("uri")?}))
        }
        _ => {
            let template = key("uriTemplate")?;
            of::<wire::ResourceTemplate>(&entry, json!({"uriTemplate": template, "name": template}))
        }
    }
}

fn read<T: DeserializeOwned>(entry: &str) -> Result<T, String> {
    wire::from_peer_text(entry)
        .map_err(|cause| format!("{} in {}", excerpt(&cause.to_string()), excerpt(entry)))
}
