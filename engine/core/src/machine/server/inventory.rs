//! What a fuzzer needs to know of a server, beyond what a client is shown.

use std::{any::Any, sync::Arc};

use serde_json::Value;

use super::{
    ServerConfig, ServerMachine,
    entry::Settings,
    listing::{Listed, Listing},
};
use crate::{
    machine::{Diagnostic, Identity, List},
    version::Revision,
    wire,
};

/// All that a server offers, to any caller.
#[derive(Debug)]
#[non_exhaustive]
pub struct Inventory {
    /// The revisions that it speaks, newest first.
    pub revisions: Vec<Revision>,
    /// Its tools.
    pub tools: Vec<Offered<wire::Tool>>,
    /// Its prompts.
    pub prompts: Vec<Offered<wire::Prompt>>,
    /// Its resources.
    pub resources: Vec<Offered<wire::Resource>>,
    /// Its resource templates.
    pub templates: Vec<Offered<wire::ResourceTemplate>>,
    /// The lists that a source adds to.
    pub sources: Vec<List>,
    /// The lists that may change.
    pub changing: Vec<List>,
    /// The methods of its own.
    pub methods: Vec<String>,
    /// The notifications of its own.
    pub notifications: Vec<String>,
    /// Whether it completes arguments.
    pub completes: bool,
    /// Whether a resource can be subscribed to.
    pub has_subscriptions: bool,
}

/// One entry of an [`Inventory`].
#[derive(Debug)]
pub struct Offered<T> {
    /// What clients are shown.
    pub definition: T,
    settings: Settings,
}

/// What a machine has seen of the code around it, which its effects would tell only that code.
#[derive(Debug, Default)]
pub(super) struct Record {
    invalid_reply: Option<String>,
}

impl<T> Offered<T> {
    /// The scopes that a caller needs.
    pub fn scopes(&self) -> &[String] {
        &self.settings.scopes
    }

    /// Whether `caller` sees it and may use it.
    pub fn is_open_to(&self, caller: Option<&Identity>) -> bool {
        self.settings.is_visible(caller) && self.settings.admits(caller)
    }

    /// The value that was [attached](super::Entry::attach) to it.
    pub fn attachment(&self) -> Option<&Arc<dyn Any + Send + Sync>> {
        self.settings.attachment.as_ref()
    }

    /// The schema that its arguments are held to, if it was added with their type.
    pub fn typed_input(&self) -> Option<Value> {
        self.settings.typed.as_ref().map(|typed| typed.input().clone())
    }
}

impl ServerConfig {
    /// All that it offers.
    pub fn inventory(&self) -> Inventory {
        let tools = self.tools().zip(self.tools.items());
        let tools =
            tools.map(|(definition, it)| Offered { definition, settings: it.settings.clone() });
        let sources =
            [(List::Prompts, self.prompt_source), (List::Resources, self.resource_source)];
        Inventory {
            revisions: self.revisions.clone(),
            tools: tools.collect(),
            prompts: offered(&self.prompts),
            resources: offered(&self.resources),
            templates: offered(&self.templates),
            sources: sources.into_iter().filter_map(|(list, has)| has.then_some(list)).collect(),
            changing: self.changing.iter().copied().collect(),
            methods: self.methods.iter().cloned().collect(),
            notifications: self.notifications.iter().cloned().collect(),
            completes: self.completions,
            has_subscriptions: self.subscribable.is_some(),
        }
    }
}

fn offered<T: Listed + Clone>(listing: &Listing<T>) -> Vec<Offered<T>> {
    let items = listing.items();
    items
        .map(|it| Offered { definition: it.definition.clone(), settings: it.settings.clone() })
        .collect()
}

impl Record {
    pub(super) fn note(&mut self, fault: Option<&Diagnostic>) {
        if let Some(Diagnostic::Handler(cause)) = fault {
            self.invalid_reply.get_or_insert_with(|| cause.clone());
        }
    }
}

impl ServerMachine {
    /// What it serves now.
    pub fn config(&self) -> &ServerConfig {
        &self.config
    }

    /// How many calls it has admitted.
    pub fn calls_admitted(&self) -> u64 {
        self.calls.minted()
    }

    /// What was wrong with the first reply that it could not send as it was given.
    pub fn first_invalid_reply(&self) -> Option<&str> {
        self.record.invalid_reply.as_deref()
    }
}
