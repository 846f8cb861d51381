//! Finds what a request names, and whether its caller may use it.

use std::{any::Any, sync::Arc};

use super::{
    Call, ServerConfig,
    entry::Settings,
    listing::{Item, Listed, Listing},
    output::ResultSize,
    template::literal_length,
};
use crate::{
    machine::Identity,
    wire::{self, Object, RpcError, excerpt, method},
};

/// Why a request gets no call.
#[derive(Debug)]
pub(super) enum Refusal {
    Error(RpcError),
    /// It lacks what every request of its era must have.
    Malformed(RpcError),
    /// Its caller needs all these scopes.
    Forbidden(Vec<String>),
}

impl From<RpcError> for Refusal {
    fn from(error: RpcError) -> Self {
        Self::Error(error)
    }
}

/// How a request names what it is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Named {
    Tool,
    Prompt,
    Resource,
    Template,
}

#[derive(Default)]
pub(super) struct Target<'a> {
    pub(super) name: Option<Arc<str>>,
    /// None for what a source provides.
    pub(super) settings: Option<&'a Settings>,
    pub(super) results: Option<&'a Arc<ResultSize>>,
    /// The template that a URI matched, and its variables.
    pub(super) template: Option<Arc<str>>,
    pub(super) variables: Object,
    pub(super) mime_type: Option<&'a str>,
    /// The `_meta` of a resource or a template.
    pub(super) meta: Option<&'a Object>,
    /// Some callers may not use it.
    pub(super) is_restricted: bool,
}

/// Whose handler gets a URI.
pub(super) enum UriOwner<'a> {
    Resource(&'a Item<wire::Resource>),
    /// With the values of its variables.
    Template(&'a Item<wire::ResourceTemplate>, Object),
    /// The source's, if there is one.
    Nobody,
}

impl<'a> UriOwner<'a> {
    pub(super) fn settings(&self) -> Option<&'a Settings> {
        match self {
            Self::Resource(item) => Some(&item.settings),
            Self::Template(item, _) => Some(&item.settings),
            Self::Nobody => None,
        }
    }
}

impl<'a> Target<'a> {
    pub(super) fn named(name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    pub(super) fn typed(&self) -> Option<Arc<dyn super::call::Typed>> {
        self.settings?.typed.clone()
    }

    fn listed<T: Listed>(item: &'a Item<T>) -> Self {
        Self {
            name: Some(item.key.clone()),
            settings: Some(&item.settings),
            results: Some(&item.results),
            ..Self::default()
        }
    }

    fn find<T: Listed>(
        listing: &'a Listing<T>,
        name: &str,
        caller: Option<&Identity>,
        has_source: bool,
    ) -> Result<Self, RpcError> {
        match listing.get(name, caller) {
            Some(item) => Ok(Self::listed(item)),
            // What is hidden from this caller must not be reached through the source.
            None if has_source && !listing.contains(name) => Ok(Self::named(name)),
            None => {
                Err(RpcError::invalid_params(format!("Unknown {}: {}", T::KIND, excerpt(name))))
            }
        }
    }
}

impl Named {
    /// The kind of entry that a call is for.
    pub(super) fn of(call: &Call) -> Option<Self> {
        Some(match call.request.method() {
            method::TOOLS_CALL => Self::Tool,
            method::RESOURCES_READ => Self::Resource,
            method::COMPLETION_COMPLETE if call.template().is_some() => Self::Template,
            method::COMPLETION_COMPLETE | method::PROMPTS_GET => Self::Prompt,
            _ => return None,
        })
    }
}

impl ServerConfig {
    /// What is [attached](super::Entry::attach) to the entry that `call` is for.
    pub fn attachment(&self, call: &Call) -> Option<&Arc<dyn Any + Send + Sync>> {
        let name = call.request.name()?;
        let settings = match (Named::of(call)?, call.template()) {
            (_, Some(template)) => &self.templates.get_unfiltered(template)?.settings,
            (Named::Tool, _) => &self.tools.get_unfiltered(name)?.settings,
            (Named::Prompt, _) => &self.prompts.get_unfiltered(name)?.settings,
            (Named::Resource | Named::Template, _) => {
                &self.resources.get_unfiltered(name)?.settings
            }
        };
        settings.attachment.as_ref()
    }
    pub(super) fn target(
        &self,
        named: Named,
        name: &str,
        caller: Option<&Identity>,
    ) -> Result<Target<'_>, Refusal> {
        let target = match named {
            Named::Tool => Target::find(&self.tools, name, caller, self.forwards)?,
            Named::Prompt => {
                Target::find(&self.prompts, name, caller, self.prompt_source || self.forwards)?
            }
            Named::Template => {
                let may_come = self.forwards && !self.resources.contains(name);
                Target::find(&self.templates, name, caller, may_come).or_else(|unknown| {
                    self.resources.get(name, caller).map(Target::listed).ok_or(unknown)
                })?
            }
            Named::Resource => self.resource(name, caller)?,
        };
        match target.settings {
            Some(settings) if !settings.admits(caller) => {
                Err(Refusal::Forbidden(settings.scopes.clone()))
            }
            _ => Ok(target),
        }
    }

    fn resource(&self, uri: &str, caller: Option<&Identity>) -> Result<Target<'_>, Refusal> {
        self.check_uri(uri)?;
        let owner = self.owner_of(uri);
        if matches!(owner, UriOwner::Nobody) && !self.resource_source && !self.forwards {
            return Err(RpcError::resource_not_found(uri).into());
        }
        let is_restricted = self.guard_uri(uri, &owner, caller)?;
        let target = match owner {
            UriOwner::Resource(item) => Target {
                mime_type: item.definition.mime_type.as_deref(),
                meta: item.definition.meta.as_ref(),
                ..Target::listed(item)
            },
            UriOwner::Template(item, variables) => Target {
                settings: Some(&item.settings),
                template: Some(item.key.clone()),
                variables,
                mime_type: item.definition.mime_type.as_deref(),
                meta: item.definition.meta.as_ref(),
                ..Target::named(uri)
            },
            UriOwner::Nobody => Target::named(uri),
        };
        Ok(Target { is_restricted, ..target })
    }

    /// A URI has one owner, whoever asks, so a wider template is no way around a narrower filter.
    pub(super) fn owner_of(&self, uri: &str) -> UriOwner<'_> {
        if let Some(resource) = self.resources.get_unfiltered(uri) {
            return UriOwner::Resource(resource);
        }
        // A client that parses URIs encodes what the author wrote plainly, such as an accent.
        if uri.contains('%') || !uri.is_ascii() {
            let spells = |key: &str| literal_length(key, uri.as_bytes()) == Some(uri.len());
            if let Some(resource) = self.resources.items().find(|it| spells(&it.key)) {
                return UriOwner::Resource(resource);
            }
        }
        let mut templates = self.templates.items();
        let matched =
            templates.find_map(|it| Some(UriOwner::Template(it, it.compiled.exact.matches(uri)?)));
        matched.unwrap_or(UriOwner::Nobody)
    }

    pub(super) fn check_uri(&self, uri: &str) -> Result<(), RpcError> {
        let limit = self.limits.uri_bytes;
        if uri.len() <= limit {
            return Ok(());
        }
        Err(RpcError::invalid_params(format!(
            "The URI is longer than {limit} bytes, the limit `uri_bytes`"
        )))
    }
}
