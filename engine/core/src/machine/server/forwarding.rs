//! What a server needs to offer another server's entries: to list them as they are, to look again at a
//! request that came before their list, and to pass on results that only their own server may judge.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    Call, Reply, RequestInfo, ServerConfig,
    encode::joined_page,
    reply::{Body, say_as_text},
    target::{Named, Refusal},
};
use crate::{
    codec::Params,
    machine::{
        ClientError, ClientErrorKind, List, RawResult,
        rules::{Feature, Shape},
    },
    version::{HEADER_MISMATCH_CODE, Revision, UNSUPPORTED_PROTOCOL_VERSION_CODE},
    wire::{CacheScope, InputRequest, Object, RpcError, meta, method},
};

/// Another server's result, already in the form of its reader's revision.
#[derive(Clone, Debug)]
pub(crate) struct ForwardedResult {
    /// Each as `"key":value`, less those that this server writes itself.
    pub(super) members: Vec<String>,
    /// The text of its `_meta` without that server's signature, or nothing.
    pub(super) meta: String,
    pub(super) ttl_ms: Option<u64>,
    pub(super) is_public: bool,
}

impl ServerConfig {
    /// Makes calls of each list's first page, and of any name or URI that no entry has. So a loop can bring
    /// its [forwarded](super::Entry::forwarded) entries up to date before it answers with
    /// [`first_page`](Self::first_page), or tries [`look_up`](Self::look_up). The call for a first page
    /// has the arguments `{}`, where one for a source's page has a `cursor`.
    pub fn offer_forwarding(&mut self) {
        self.forwards = true;
    }

    /// Makes calls of every method that the specification does not have.
    pub fn offer_any_method(&mut self) {
        self.takes_any_method = true;
    }

    /// Removes the [forwarded](super::Entry::forwarded) entries of a list.
    pub fn remove_forwarded(&mut self, list: List) {
        match list {
            List::Tools => self.tools.remove_forwarded(),
            List::Prompts => self.prompts.remove_forwarded(),
            List::Resources => {
                self.resources.remove_forwarded();
                self.templates.remove_forwarded();
            }
        }
    }

    /// The answer to a call for the first page of a list. `source` is the page of that list's source, if
    /// it has one.
    pub fn first_page(&self, call: &Call, source: Option<Reply>) -> Reply {
        let (revision, size, caller) =
            (call.request.revision, self.limits.page_size, call.identity());
        let listed = match call.request.method() {
            method::TOOLS_LIST => self.tools.page(revision, None, size, caller),
            method::PROMPTS_LIST => self.prompts.page(revision, None, size, caller),
            method::RESOURCES_LIST => self.resources.page(revision, None, size, caller),
            _ => self.templates.page(revision, None, size, caller),
        };
        let mut page = match listed {
            Ok(page) => page.into_owned(),
            Err(error) => return error.into(),
        };
        match source.map(|reply| reply.0) {
            None => {}
            Some(Body::Page(_)) if page.next_cursor.is_some() => page.depends_on_caller = true,
            Some(Body::Page(rest)) => {
                page = joined_page(self, revision, caller, &page.items, *rest)
            }
            Some(failure) => return Reply(failure),
        }
        Reply(Body::FirstPage(Box::new(page)))
    }

    /// What is attached to the entry that `call` names, which may have been added since it was admitted.
    ///
    /// # Errors
    /// The reply for a caller who may not use that entry.
    pub fn look_up(&self, call: &Call) -> Result<Option<&Arc<dyn Any + Send + Sync>>, Reply> {
        let (Some(named), Some(name)) = (Named::of(call), call.request.name()) else {
            return Ok(None);
        };
        match self.target(named, name, call.identity()) {
            Ok(target) => Ok(target.settings.and_then(|it| it.attachment.as_ref())),
            Err(Refusal::Error(error) | Refusal::Malformed(error)) => Err(error.into()),
            Err(Refusal::Forbidden(scopes)) => Err(Reply::insufficient_scope(scopes)),
        }
    }

    /// What is attached to the resource or template that `uri` falls to.
    pub fn attachment_of_uri(&self, uri: &str) -> Option<&Arc<dyn Any + Send + Sync>> {
        self.owner_of(uri).settings()?.attachment.as_ref()
    }
}

impl RequestInfo {
    /// Whether its client can be asked `question`.
    ///
    /// # Errors
    /// If not, with what the client lacks.
    pub fn check_question(&self, question: &InputRequest) -> Result<(), RpcError> {
        self.revision.pose(question.clone(), self.client_capabilities()).map(drop)
    }
}

impl RpcError {
    /// The pages that a legacy server wants visited before it serves a request, as the questions that a modern
    /// one would ask (client/elicitation of 2025-11-25, "URL Elicitation Required Error").
    pub fn required_visits(&self) -> BTreeMap<String, InputRequest> {
        let data = self.data.as_ref().filter(|_| self.code == Self::URL_ELICITATION_REQUIRED);
        let pages = data.and_then(|data| data["elicitations"].as_array()).into_iter().flatten();
        let ask =
            |page: &Object| InputRequest::new(method::ELICITATION_CREATE).params(page.clone());
        let pages = pages.filter_map(Value::as_object).zip(1..);
        pages.map(|(page, number)| (format!("visit-{number}"), ask(page))).collect()
    }
}

impl Reply {
    /// Another server's result for `request`. It is not checked, and is changed only where the request's
    /// revision could not read it.
    pub fn forwarded(request: &RequestInfo, result: &RawResult) -> Self {
        // Line breaks between its tokens would end the message early.
        let json = result.json().replace(['\n', '\r'], " ");
        let Ok(Params { members, meta, .. }) = Params::of(&json) else {
            return RpcError::internal("The upstream server's result is malformed").into();
        };
        let mut converted = Vec::from_iter(members.iter().map(|(key, it)| (key, it.to_owned())));
        converted.retain(|(key, _)| !matches!(*key, "resultType" | "ttlMs" | "cacheScope"));
        let revision = request.revision;
        match request.method() {
            method::TOOLS_CALL => convert_tool_result(revision, &mut converted),
            method::PROMPTS_GET => convert(revision, &mut converted, "messages", Shape::Message),
            method::RESOURCES_READ => {
                convert(revision, &mut converted, "contents", Shape::Contents)
            }
            _ => {}
        }
        let scope = members.text("cacheScope").ok().flatten();
        Self(Body::Forwarded(Box::new(ForwardedResult {
            members: converted
                .into_iter()
                .map(|(key, it)| format!("{}:{it}", json!(key)))
                .collect(),
            meta: meta.to_text(|key| key != meta::SERVER_INFO),
            ttl_ms: members.parse("ttlMs").ok().flatten(),
            is_public: scope.as_deref() == Some(CacheScope::PUBLIC.as_str()),
        })))
    }

    /// Another server's refusal of `request`. There is none if the failure is about the way to that server,
    /// which a caller would take for the way to this one.
    pub fn forwarded_error(request: &RequestInfo, failure: &ClientError) -> Option<Self> {
        let mut error = failure.rpc_error()?.clone();
        if failure.kind() == ClientErrorKind::Authorization
            || matches!(error.code, HEADER_MISMATCH_CODE | UNSUPPORTED_PROTOCOL_VERSION_CODE)
        {
            return None;
        }
        // A modern server has no code of its own for a missing resource (server/resources, "Error Handling").
        if request.method() == method::RESOURCES_READ
            && error.code == RpcError::INVALID_PARAMS
            && error.data.as_ref().is_some_and(|data| data["uri"].is_string())
            && request.revision.has(Feature::OwnErrorCodes)
        {
            error.code = RpcError::RESOURCE_NOT_FOUND;
        }
        Some(error.into())
    }
}

/// Each key of an object, and the text of its value.
type Members<'a> = Vec<(&'a str, String)>;

fn convert(revision: Revision, members: &mut Members<'_>, field: &str, shape: Shape) {
    if revision != Revision::LATEST {
        edit(members, field, |value| revision.convert(shape, value));
    }
}

fn edit(members: &mut Members<'_>, field: &str, edit: impl FnOnce(&mut Value)) {
    if let Some((_, text)) = members.iter_mut().find(|(key, _)| *key == field)
        && let Ok(mut value) = serde_json::from_str(text)
    {
        edit(&mut value);
        *text = value.to_string();
    }
}

fn convert_tool_result(revision: Revision, members: &mut Members<'_>) {
    // Clients refuse a result without it, although its tool has run.
    if !members.iter().any(|(key, _)| *key == "content") {
        members.push(("content", "[]".into()));
    }
    convert(revision, members, "content", Shape::Block);
    let is_unreadable = |(key, text): &(&str, String)| {
        *key == "structuredContent" && !revision.takes_structured(text.starts_with('{'))
    };
    let Some(position) = members.iter().position(is_unreadable) else { return };
    let structured = serde_json::from_str(&members.remove(position).1).unwrap_or(Value::Null);
    edit(members, "content", |content| {
        if let (Value::Array(blocks), false) = (content, structured.is_null()) {
            say_as_text(blocks, &structured);
        }
    });
}
