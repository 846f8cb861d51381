//! Finds what a request names, and whether its caller may use it.

use std::sync::Arc;

use super::{
    ServerConfig,
    entry::Settings,
    listing::{Item, Listed, Listing},
    template::decode,
};
use crate::{
    machine::Identity,
    wire::{Object, RpcError, excerpt},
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

pub(super) struct Target<'a> {
    pub(super) name: Arc<str>,
    /// None for what a source provides.
    pub(super) settings: Option<&'a Settings>,
    /// The template that a URI matched, and its variables.
    pub(super) matched: Option<(&'a Arc<str>, Object)>,
}

impl<'a> Target<'a> {
    fn listed<T: Listed>(item: &'a Item<T>) -> Self {
        Self { name: item.key.clone(), settings: Some(&item.settings), matched: None }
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
            None if has_source && !listing.contains(name) => {
                Ok(Self { name: name.into(), settings: None, matched: None })
            }
            None => {
                Err(RpcError::invalid_params(format!("Unknown {}: {}", T::KIND, excerpt(name))))
            }
        }
    }
}

impl Settings {
    fn guard(&self, uri: &str, caller: Option<&Identity>) -> Result<(), Refusal> {
        if !self.is_visible(caller) {
            return Err(RpcError::resource_not_found(uri).into());
        }
        if self.admits(caller) { Ok(()) } else { Err(Refusal::Forbidden(self.scopes.clone())) }
    }
}

impl ServerConfig {
    pub(super) fn target(
        &self,
        named: Named,
        name: &str,
        caller: Option<&Identity>,
    ) -> Result<Target<'_>, Refusal> {
        let target = match named {
            Named::Tool => Target::find(&self.tools, name, caller, false)?,
            Named::Prompt => Target::find(&self.prompts, name, caller, self.prompt_source)?,
            Named::Template => {
                Target::find(&self.templates, name, caller, false).or_else(|unknown| {
                    self.resources.get(name, caller).map(Target::listed).ok_or(unknown)
                })?
            }
            Named::Resource => {
                self.check_uri(name)?;
                let target = self.resource(name, caller);
                let target = target.ok_or_else(|| RpcError::resource_not_found(name))?;
                self.decoded_owner(name).map_or(Ok(()), |owner| owner.guard(name, caller))?;
                target
            }
        };
        match target.settings {
            Some(settings) if !settings.admits(caller) => {
                Err(Refusal::Forbidden(settings.scopes.clone()))
            }
            _ => Ok(target),
        }
    }

    /// A URI has one owner, whoever asks, so a wider template is no way around a narrower filter.
    fn resource(&self, uri: &str, caller: Option<&Identity>) -> Option<Target<'_>> {
        if self.resources.contains(uri) {
            return self.resources.get(uri, caller).map(Target::listed);
        }
        match self.templates.items().find_map(|item| Some((item, item.compiled.matches(uri)?))) {
            Some((item, variables)) => item.settings.is_visible(caller).then(|| Target {
                name: uri.into(),
                settings: Some(&item.settings),
                matched: Some((&item.key, variables)),
            }),
            None => self.resource_source.then(|| Target {
                name: uri.into(),
                settings: None,
                matched: None,
            }),
        }
    }

    /// A handler gets its variables decoded, so another spelling of a URI must pass the owner of the
    /// plain one too. An added resource has no variables.
    fn decoded_owner(&self, uri: &str) -> Option<&Settings> {
        if self.resources.contains(uri) {
            return None;
        }
        let uri = decode(uri);
        let mut restricted = self.resources.items().filter(|it| it.settings.depends_on_caller());
        restricted.find(|it| decode(&it.key) == uri).map(|it| &it.settings).or_else(|| {
            self.templates
                .items()
                .find(|it| it.compiled.matches_decoded(&uri))
                .map(|it| &it.settings)
        })
    }

    /// Why the caller may not hear of changes to `uri`. One that does not exist may yet be added.
    pub(super) fn withholds(&self, uri: &str, caller: Option<&Identity>) -> Option<Refusal> {
        let owner = match self.resources.get_unfiltered(uri) {
            Some(item) => Some(&item.settings),
            None => {
                let matching = self.templates.items().find(|it| it.compiled.matches(uri).is_some());
                matching.map(|it| &it.settings)
            }
        };
        let mut owners = owner.into_iter().chain(self.decoded_owner(uri));
        owners.find_map(|it| it.guard(uri, caller).err()).or_else(|| {
            let is_denied = self.subscribable.as_ref().is_some_and(|it| !it.0(caller, uri));
            is_denied.then(|| RpcError::resource_not_found(uri).into())
        })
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
