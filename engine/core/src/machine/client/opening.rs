//! Finds out a server's era, and agrees on a revision (basic/versioning).
//!
//! ```text
//! probe ── a result, or a modern error ──► the best revision that both speak
//!   └── any other refusal, or silence ──► initialize (a late answer to the probe still counts)
//! ```
//!
//! A server that accepts `initialize` may hold the client to it, so once that is out its answer
//! decides.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Channel, ClientConfig, ClientEffect, ClientError, ClientErrorKind, ClientMachine, Phase,
    ServerInfo, error::decode, operation::inside, table::Owner,
};
use crate::{
    Tick,
    machine::rules::Shape,
    version::{
        Era, Revision, UNSUPPORTED_PROTOCOL_VERSION_CODE, best_mutual_version, negotiate_version,
    },
    wire::{
        ClientCapabilities, DiscoverResult, Implementation, Notification, ServerCapabilities,
        excerpt, meta, method,
    },
};

/// How often one opening follows a server's word on which revision to try.
const MAX_OFFERS: u8 = 3;

#[derive(Debug, Default)]
pub(super) struct Opening {
    probe: Option<u64>,
    initialize: Option<u64>,
    /// The server that is there now has seen a probe.
    was_probed: bool,
    offers: u8,
    /// Why `initialize` failed, kept while the probe may still be answered.
    refusal: Option<ClientError>,
    /// What a late answer to the probe said, kept while `initialize` may still be accepted.
    found: Option<Box<ServerInfo>>,
    /// When to stop waiting for the one of the two that is unanswered.
    patience: Option<Tick>,
    pub(super) deadline: Tick,
}

/// An `InitializeResult` whose `serverInfo` may be faulty, since nothing depends on that.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Greeting {
    protocol_version: String,
    capabilities: ServerCapabilities,
    server_info: Option<Value>,
    instructions: Option<String>,
}

impl Opening {
    pub(super) fn requests(&self) -> impl Iterator<Item = u64> {
        self.probe.into_iter().chain(self.initialize)
    }

    pub(super) fn next_timeout(&self) -> Tick {
        self.patience.map_or(self.deadline, |patience| patience.min(self.deadline))
    }
}

impl ClientMachine {
    /// Whether `request` is an unanswered probe or `initialize`.
    pub(super) fn opens_with(&self, request: u64) -> bool {
        self.opening().is_some_and(|opening| opening.requests().any(|it| it == request))
    }

    #[cfg(feature = "http-client")]
    pub(super) fn probes_with(&self, request: &crate::wire::RequestId) -> bool {
        self.opening().is_some_and(|it| it.probe.is_some() && it.probe == request.as_u64())
    }

    /// Starts to agree on a revision, by trying `first`.
    pub(super) fn open(&mut self, first: Option<Revision>) {
        let deadline = self.now + self.config.limits.connect_timeout;
        self.recall_unsent();
        self.cache.clear();
        let Some(revision) = first else {
            let error = ClientError::protocol("a client must speak at least one revision");
            return self.close_with(error);
        };
        self.try_revision(Opening { deadline, ..Opening::default() }, revision);
    }

    fn try_revision(&mut self, mut opening: Opening, revision: Revision) {
        let (id, config) = (self.mint(), &*self.config);
        opening.patience = None;
        if revision.era() == Era::Modern {
            self.modern_meta = self.introduction(
                revision,
                &ClientConfig::declared(&self.config.capabilities, revision),
            );
            self.outbox.request(
                id,
                Some(revision),
                method::SERVER_DISCOVER,
                &[],
                &[&self.modern_meta],
            );
            (opening.probe, opening.initialize, opening.was_probed) = (Some(id), None, true);
            // An exchange that is still open says nothing about the era.
            let can_fall_back =
                config.channel != Channel::Exchanges && config.newest(Era::Legacy).is_some();
            opening.patience = can_fall_back.then(|| self.now + config.limits.probe_timeout);
        } else {
            let params = json!({
                "protocolVersion": revision.as_str(),
                "capabilities": revision.render(Shape::ClientCapabilities, &ClientConfig::declared(&config.capabilities, revision)),
                "clientInfo": revision.render(Shape::Implementation, &config.info),
            });
            self.outbox.request(id, None, method::INITIALIZE, &[&inside(params.to_string())], &[]);
            opening.initialize = Some(id);
        }
        self.phase = Phase::Opening(opening);
    }

    /// What every modern request says in its `_meta`.
    pub(super) fn introduction(
        &self,
        revision: Revision,
        capabilities: &ClientCapabilities,
    ) -> String {
        let introduction = json!({
            meta::PROTOCOL_VERSION: revision.as_str(),
            meta::CLIENT_CAPABILITIES: capabilities,
            meta::CLIENT_INFO: self.config.info,
        });
        inside(introduction.to_string())
    }

    fn take_opening(&mut self) -> Opening {
        match &mut self.phase {
            Phase::Opening(opening) => std::mem::take(opening),
            _ => Opening::default(),
        }
    }

    pub(super) fn opening_answered(&mut self, request: u64, outcome: Result<&str, ClientError>) {
        let mut opening = self.take_opening();
        if opening.probe.take_if(|probe| *probe == request).is_some() {
            return match outcome.and_then(|json| decode("discovery", json)) {
                Ok(found) => self.discovered(opening, found),
                Err(error) => self.probe_failed(opening, error),
            };
        }
        opening.initialize = None;
        if let Some(server) = opening.found.take().filter(|_| outcome.is_err()) {
            return self.connected(*server);
        }
        match outcome {
            Ok(json) => self.initialized(json).unwrap_or_else(|error| self.lose(error)),
            Err(error) => match supported_versions(&error) {
                Some(theirs) if self.best_of(&theirs).is_ok() => {
                    self.follow_offer(opening, &theirs)
                }
                _ if opening.probe.is_none() => self.start_over(opening, error),
                _ => {
                    let patience = Some(self.now + self.config.limits.probe_timeout);
                    self.phase =
                        Phase::Opening(Opening { refusal: Some(error), patience, ..opening });
                }
            },
        }
    }

    fn discovered(&mut self, opening: Opening, found: DiscoverResult) {
        let DiscoverResult { supported_versions, capabilities, instructions, meta, .. } = found;
        let revision = match self.best_of(&supported_versions) {
            Ok(revision) if revision.era() == Era::Modern => revision,
            _ => return self.follow_offer(opening, &supported_versions),
        };
        let implementation = meta.and_then(|mut it| implementation(it.remove(meta::SERVER_INFO)?));
        self.modern_meta = self
            .introduction(revision, &ClientConfig::declared(&self.config.capabilities, revision));
        let server = ServerInfo { revision, capabilities, implementation, instructions };
        if opening.initialize.is_none_or(|request| request > self.outbox.last_sent) {
            return self.connected(server);
        }
        let patience = Some(self.now + self.config.limits.probe_timeout);
        self.phase = Phase::Opening(Opening { found: Some(Box::new(server)), patience, ..opening });
    }

    fn probe_failed(&mut self, opening: Opening, error: ClientError) {
        if let Some(theirs) = supported_versions(&error) {
            return self.follow_offer(opening, &theirs);
        }
        let has_no_legacy = self.config.newest(Era::Legacy).is_none();
        // Some legacy servers answer a method that they do not know with 500, or hang up.
        if error.is_modern()
            || error.is_transient() && has_no_legacy
            || error.kind() == ClientErrorKind::Authorization
        {
            return self.lose(error);
        }
        self.fall_back(opening, &error.to_string());
    }

    fn fall_back(&mut self, mut opening: Opening, cause: &str) {
        match (opening.refusal.take(), self.config.newest(Era::Legacy)) {
            (Some(refusal), _) => self.start_over(opening, refusal),
            _ if opening.initialize.is_some() => self.phase = Phase::Opening(opening),
            (None, Some(revision)) => self.try_revision(opening, revision),
            (None, None) => self.lose(ClientError::protocol(format!(
                "the server seems to speak only revisions with `initialize`, and this client only {:?} ({cause})",
                self.config.revisions,
            ))),
        }
    }

    /// The probe may be what upset a legacy server, so a fresh one gets `initialize` first.
    fn start_over(&mut self, opening: Opening, error: ClientError) {
        let can_restart = opening.was_probed && self.config.channel == Channel::Restartable;
        match self.config.newest(Era::Legacy).filter(|_| can_restart) {
            Some(revision) => {
                self.recall_unsent();
                self.effects.push_back(ClientEffect::Restart);
                self.try_revision(
                    Opening { deadline: opening.deadline, ..Opening::default() },
                    revision,
                );
            }
            None => self.lose(error),
        }
    }

    pub(super) fn opening_disconnected(&mut self, error: ClientError) {
        let opening = self.take_opening();
        self.start_over(opening, error);
    }

    fn follow_offer(&mut self, mut opening: Opening, theirs: &[String]) {
        opening.offers += 1;
        match self.best_of(theirs) {
            Ok(_) if opening.offers > MAX_OFFERS => {
                self.lose(ClientError::protocol(
                    "the server keeps refusing a revision that it lists as supported",
                ));
            }
            Ok(it) if it.era() == Era::Legacy && opening.initialize.is_some() => {
                self.phase = Phase::Opening(opening)
            }
            Ok(revision) => self.try_revision(Opening { refusal: None, ..opening }, revision),
            Err(error) => self.lose(error),
        }
    }

    pub(super) fn best_of(&self, theirs: &[String]) -> Result<Revision, ClientError> {
        let is_enabled =
            |name: &&String| Revision::parse(name).is_some_and(|it| self.config.speaks(it));
        let enabled = Vec::from_iter(theirs.iter().filter(is_enabled));
        best_mutual_version(&enabled).and_then(Revision::parse).ok_or_else(|| {
            ClientError::protocol(format!(
                "no revision in common: the server speaks [{}], and this client {:?}",
                excerpt(&theirs.join(", ")),
                self.config.revisions,
            ))
        })
    }

    fn initialized(&mut self, json: &str) -> Result<(), ClientError> {
        let Greeting { protocol_version, capabilities, server_info, instructions } =
            decode("answer to `initialize`", json)?;
        let revision = self.best_of(&[protocol_version])?;
        if negotiate_version(revision.as_str()).is_none() {
            return Err(ClientError::protocol(format!(
                "the server answered `initialize` with {revision}, which has none"
            )));
        }
        self.outbox.message(Some(revision), Notification::new(method::NOTIFICATIONS_INITIALIZED));
        self.origins.session_level = None;
        if let (Some(level), Some(_)) = (self.config.log_level.clone(), &capabilities.logging) {
            self.set_session_level(&level);
        }
        self.connected(ServerInfo {
            revision,
            capabilities,
            implementation: server_info.and_then(implementation),
            instructions,
        });
        Ok(())
    }

    fn connected(&mut self, server: ServerInfo) {
        let server = Arc::new(server);
        self.phase = Phase::Ready(server.clone());
        self.note_connected(server.revision);
        self.effects.push_back(ClientEffect::Connected(server));
        // A new session knows nothing of the old one's subscriptions.
        self.waiting.append(&mut self.session_subscriptions);
        // The machine's own, such as the log level, were admitted last and must go first.
        let mut waiting = Vec::from_iter(std::mem::take(&mut self.waiting));
        waiting.sort_by_key(|id| self.open.get(id).is_none_or(|it| it.owner != Owner::Nobody));
        for operation in waiting {
            self.send(operation);
        }
    }

    pub(super) fn opening_timed_out(&mut self) {
        let opening = self.take_opening();
        if let Some(server) = opening.found {
            return self.connected(*server);
        }
        if opening.deadline > self.now {
            return self.fall_back(Opening { patience: None, ..opening }, "it did not answer");
        }
        let limit = self.config.limits.connect_timeout;
        let message =
            format!("the server did not answer within {limit:?}, the limit `connect_timeout`");
        self.lose(ClientError::new(ClientErrorKind::Deadline, message));
    }
}

/// A version that is missing, or no string, is read as empty.
fn implementation(mut info: Value) -> Option<Implementation> {
    if !info["version"].is_string() {
        info.as_object_mut()?.insert("version".into(), "".into());
    }
    Implementation::deserialize(info).ok()
}

/// The versions that a modern server offers in place of one that it has refused.
pub(super) fn supported_versions(error: &ClientError) -> Option<Vec<String>> {
    let error = error.rpc_error().filter(|it| it.code == UNSUPPORTED_PROTOCOL_VERSION_CODE)?;
    Vec::deserialize(&error.data.as_ref()?["supported"]).ok()
}
