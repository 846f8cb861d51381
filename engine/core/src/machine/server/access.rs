//! Who may use what: the rules that guard a URI or a task.

use super::{
    Caller, ServerConfig,
    entry::Settings,
    listing::Item,
    spelling::{Folded, readings},
    target::{Refusal, UriOwner},
};
use crate::{
    machine::Identity,
    wire::{self, RpcError, excerpt},
};

/// Whose a task is, and which tool it runs.
#[derive(Clone, Debug, Default)]
pub struct TaskOwner {
    identity: Option<Identity>,
    tool: Option<String>,
}

impl TaskOwner {
    /// The caller that made the task, if it was verified, and the tool's name, if that is known.
    pub fn new(identity: Option<Identity>, tool: Option<String>) -> Self {
        Self { identity, tool }
    }

    /// Whose share of a budget the task's states take.
    pub fn caller(&self) -> Caller {
        self.identity.as_ref().map(|it| Caller::principal(it.principal())).unwrap_or_default()
    }
}

/// [`ServerConfig::rules_near`]. A config gets it with its first resource or template, so that the linker
/// leaves Unicode's tables out of a server that has neither.
pub(super) type RuleFinder =
    for<'a> fn(&'a ServerConfig, &str, Option<&Item<wire::ResourceTemplate>>) -> Vec<&'a Settings>;

impl ServerConfig {
    /// Refuses a caller who does not pass every restricted entry that `uri` could be taken for, and
    /// says whether there is any.
    pub(super) fn guard_uri(
        &self,
        uri: &str,
        owner: &UriOwner<'_>,
        caller: Option<&Identity>,
    ) -> Result<bool, Refusal> {
        let mut rules = Vec::from_iter(owner.settings().filter(|it| it.depends_on_caller()));
        let near = |template| match self.rule_finder {
            Some(rules_near) => Ok(rules_near(self, uri, template)),
            None => Err(RpcError::resource_not_found(uri)),
        };
        match owner {
            // Its handler is given nothing of the URI.
            UriOwner::Resource(_) => {}
            _ if !self.resources.has_restricted() && !self.templates.has_restricted() => {}
            UriOwner::Template(template, _) => rules.extend(near(Some(template))?),
            UriOwner::Nobody => rules.extend(near(None)?),
        }
        if !rules.iter().all(|rule| rule.is_visible(caller)) {
            return Err(RpcError::resource_not_found(uri).into());
        }
        if !rules.iter().all(|rule| rule.admits(caller)) {
            let mut scopes = Vec::new();
            for scope in rules.iter().flat_map(|rule| &rule.scopes) {
                if !scopes.contains(scope) {
                    scopes.push(scope.clone());
                }
            }
            return Err(Refusal::Forbidden(scopes));
        }
        Ok(!rules.is_empty())
    }

    /// The settings of the restricted entries that some reading of `uri` falls to.
    pub(super) fn rules_near(
        &self,
        uri: &str,
        owner: Option<&Item<wire::ResourceTemplate>>,
    ) -> Vec<&Settings> {
        let readings = readings(uri, owner.map(|it| &it.compiled.exact));
        let mut rules = Vec::new();
        for resource in self.resources.items().filter(|it| it.settings.depends_on_caller()) {
            if readings.iter().any(|reading| reading.may_be(&resource.compiled)) {
                rules.push(&resource.settings);
            }
        }
        let mut owner_is_earlier = false;
        for template in self.templates.items() {
            if owner.is_some_and(|owner| owner.key == template.key) {
                owner_is_earlier = true;
                continue;
            }
            // A template guards all below it. If the owner lies wholly within it, it guards only
            // what it matches, and leaves an earlier owner its URIs.
            let folded = &template.compiled.folded;
            let guards = |reading: &Folded| match owner.map(|it| &it.compiled.folded) {
                _ if !folded.reaches(reading) => false,
                Some(owner) if !reading.climbs && owner.lies_within(folded) => {
                    let is_left =
                        reading.spares_wider || owner_is_earlier && owner.matches(reading);
                    !is_left && folded.matches(reading)
                }
                _ => true,
            };
            if template.settings.depends_on_caller() && readings.iter().any(guards) {
                rules.push(&template.settings);
            }
        }
        rules
    }

    /// Whether the caller passes the entries that guard `uri`, which need not exist.
    pub(super) fn admits_to(&self, uri: &str, caller: Option<&Identity>) -> Result<(), Refusal> {
        self.guard_uri(uri, &self.owner_of(uri), caller).map(drop)
    }

    /// Why the caller may not subscribe to `uri`. One that does not exist may yet be added.
    pub(super) fn withholds(&self, uri: &str, caller: Option<&Identity>) -> Option<Refusal> {
        self.admits_to(uri, caller).err().or_else(|| {
            let is_denied = self.subscribable.as_ref().is_some_and(|it| !it.0(caller, uri));
            is_denied.then(|| RpcError::resource_not_found(uri).into())
        })
    }

    /// Lets only the owner's principal use a task, and only while it could call the task's tool. If
    /// that is gone or unknown, the caller needs every scope that the owner had.
    ///
    /// # Errors
    /// The reply for a caller who is refused.
    pub fn check_task_access(
        &self,
        task_id: &str,
        owner: &TaskOwner,
        caller: Option<&Identity>,
    ) -> Result<(), super::Reply> {
        let tool = owner.tool.as_ref().and_then(|name| self.tools.get_unfiltered(name));
        let is_owner =
            owner.identity.as_ref().map(Identity::principal) == caller.map(Identity::principal);
        if !is_owner || tool.is_some_and(|tool| !tool.settings.is_visible(caller)) {
            return Err(unknown_task(task_id).into());
        }
        let needed = match tool {
            Some(tool) => &tool.settings.scopes,
            None => owner.identity.as_ref().map(Identity::scopes).unwrap_or_default(),
        };
        if needed.iter().all(|scope| caller.is_some_and(|caller| caller.has_scope(scope))) {
            Ok(())
        } else {
            Err(super::Reply::insufficient_scope(needed))
        }
    }
}

/// Another caller's task is not told apart from one that never was.
pub(crate) fn unknown_task(task_id: &str) -> RpcError {
    RpcError::invalid_params(format!("Unknown task: {}. It may have expired", excerpt(task_id)))
}
