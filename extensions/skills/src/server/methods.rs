//! Declares the extension, and answers its three methods from memory.

use mcp_engine::{
    Context, HandlerError, Json,
    server::ServerBuilder,
    version::Era,
    wire::{CacheScope, Object, RpcError, excerpt},
};
use serde::Serialize;

use super::Skills;
use crate::wire::{
    self, GetSkillParams, GetSkillResult, ListSkillsParams, ListSkillsResult, ReadDirectoryParams,
    ReadDirectoryResult,
};

/// A page ends with the entry that takes it past this size. Entries differ too much to go by count.
const PAGE_BYTES: usize = 512 << 10;

type Answer<T> = Result<Json<T>, HandlerError>;

pub(super) fn add_to(server: ServerBuilder, skills: &Skills) -> ServerBuilder {
    let settings = Object::from_iter([(wire::DIRECTORY_READ_SETTING.into(), true.into())]);
    let for_list = skills.clone();
    let for_get = skills.clone();
    let for_read = skills.clone();
    server
        .extension(wire::EXTENSION, settings)
        .method(wire::SKILLS_LIST, move |it: ListSkillsParams, cx: Context| for_list.list(it, &cx))
        .method(wire::SKILLS_GET, move |it: GetSkillParams, cx: Context| for_get.get(it, &cx))
        .method(wire::RESOURCES_DIRECTORY_READ, move |it: ReadDirectoryParams| {
            for_read.read_directory(it)
        })
}

impl Skills {
    fn list(&self, params: ListSkillsParams, cx: &Context) -> Answer<ListSkillsResult> {
        let (skills, next_cursor) = page(self.entries(), |it| &it.uri, params.cursor)?;
        let (ttl_ms, cache_scope) = self.cache_hint(cx).unzip();
        Ok(Json(ListSkillsResult { skills, next_cursor, ttl_ms, cache_scope }))
    }

    fn get(&self, params: GetSkillParams, cx: &Context) -> Answer<GetSkillResult> {
        let Ok(at) = self.entries().binary_search_by(|it| it.uri.cmp(&params.uri)) else {
            let uri = excerpt(&params.uri);
            let fault = format!("No skill is served at `{uri}`; give the URI of its `SKILL.md`");
            return Err(RpcError::invalid_params(fault).into());
        };
        let (ttl_ms, cache_scope) = self.cache_hint(cx).unzip();
        Ok(Json(GetSkillResult { skill: self.entries()[at].clone(), ttl_ms, cache_scope }))
    }

    fn read_directory(&self, params: ReadDirectoryParams) -> Answer<ReadDirectoryResult> {
        let Some(children) = self.catalog.directories.get(&params.uri) else {
            let uri = excerpt(&params.uri);
            let fault = format!("No directory is served at `{uri}`; give one with no final slash");
            return Err(RpcError::invalid_params(fault).into());
        };
        let (resources, next_cursor) = page(children, |it| &it.uri, params.cursor)?;
        Ok(Json(ReadDirectoryResult { resources, next_cursor }))
    }

    fn cache_hint(&self, cx: &Context) -> Option<(i64, CacheScope)> {
        let is_modern = cx.request().revision().era() == Era::Modern;
        is_modern.then(|| (self.cache.ttl_ms().into(), self.cache.scope()))
    }
}

/// One page of `sorted`, and the next cursor. That is the URI of its page's first entry, so it
/// holds on every replica.
fn page<T: Clone + Serialize>(
    sorted: &[T],
    uri_of: fn(&T) -> &String,
    cursor: Option<String>,
) -> Result<(Vec<T>, Option<String>), HandlerError> {
    // Some clients ask for the first page with an empty cursor.
    let start = match cursor.filter(|it| !it.is_empty()) {
        None => 0,
        Some(cursor) => sorted.binary_search_by(|it| uri_of(it).cmp(&cursor)).map_err(|_| {
            let cursor = excerpt(&cursor);
            RpcError::invalid_params(format!("Invalid cursor `{cursor}`; list from the start"))
        })?,
    };
    let mut end = start;
    let mut bytes = 0;
    while end < sorted.len() && bytes < PAGE_BYTES {
        bytes += serde_json::to_vec(&sorted[end])?.len();
        end += 1;
    }
    Ok((sorted[start..end].to_vec(), sorted.get(end).map(|it| uri_of(it).clone())))
}
