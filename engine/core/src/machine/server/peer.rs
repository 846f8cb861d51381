//! Works out which revision a request is in and who sent it (basic/versioning).
//!
//! The era belongs to the request. A modern one neither reads nor changes the legacy session.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use super::{ServerConfig, request::Client};
use crate::{
    codec::{Frame, Incoming, Members, Params, Repeats},
    version::{Era, Revision, era_of, is_supported_version, negotiate_version},
    wire::{
        ClientCapabilities, Implementation, RpcError, UnsupportedProtocolVersion, excerpt, meta,
    },
};

/// A client's description is remembered for its next request only up to this size.
const REMEMBERED_BYTES: usize = 4096;

#[derive(Clone, Debug)]
pub(super) struct Requester {
    pub(super) revision: Revision,
    pub(super) client: Arc<Client>,
}

#[derive(Debug, Default)]
pub(super) struct Peer {
    session: Option<Requester>,
    /// Modern clients repeat their description on every request. This spares checking it again.
    last_modern: Option<Arc<Client>>,
    /// The least severity that the session wants logged.
    pub(super) log_level: Option<u8>,
}

/// The first descriptions of modern clients that a server has checked. A request over HTTP has no connection
/// to remember its own, and a server meets only a few kinds of client.
#[derive(Debug, Default)]
pub(super) struct KnownClients {
    clients: [OnceLock<Arc<Client>>; 32],
    /// The members of `_meta` in which they have described themselves.
    texts: Repeats,
}

impl KnownClients {
    fn find(&self, capabilities: &str, info: Option<&str>) -> Option<Arc<Client>> {
        self.clients.iter().map_while(OnceLock::get).find(|it| it.says(capabilities, info)).cloned()
    }

    fn add(&self, client: &Arc<Client>, meta: &Members<'_>) {
        if let Some(free) = self.clients.iter().find(|slot| slot.get().is_none())
            && free.set(client.clone()).is_ok()
        {
            self.texts.add(meta.iter().filter(|(key, _)| is_modern_key(key)));
        }
    }
}

pub(super) fn is_modern_key(key: &str) -> bool {
    matches!(key, meta::PROTOCOL_VERSION | meta::CLIENT_CAPABILITIES | meta::CLIENT_INFO)
}

impl ServerConfig {
    pub(super) fn read<'a>(&self, frame: &'a Frame<'_>) -> Incoming<'a> {
        frame.read_expecting(&self.limits, Some(&self.known_clients.texts))
    }

    /// Modern keys in `_meta`, or a transport that names no legacy revision, make a request modern.
    /// A server with only legacy revisions knows of neither: a modern error would tell the client
    /// not to fall back.
    pub(crate) fn is_modern(&self, params: &Params<'_>, version: Option<&str>) -> bool {
        (params.meta.keys().any(is_modern_key) || version.is_some_and(|it| legacy(it).is_none()))
            && self.newest(|it| it.era() == Era::Modern).is_some()
    }

    /// The revision that `version` names, if it is served and belongs to `era`.
    fn served(&self, version: &str, era: Era) -> Option<Revision> {
        self.newest(|it| it.as_str() == version).filter(|_| era_of(version) == era)
    }
}

fn legacy(version: &str) -> Option<Revision> {
    Revision::parse(negotiate_version(version)?)
}

impl Peer {
    pub(super) fn has_session(&self) -> bool {
        self.session.is_some()
    }

    #[cfg(feature = "http")]
    pub(super) fn session_bytes(&self) -> usize {
        let client = self.session.as_ref().map(|session| &session.client);
        let weight = |text: &str| crate::codec::weight(text.as_bytes());
        client.map_or(0, |it| weight(&it.capabilities) + it.info.as_deref().map_or(0, weight))
    }

    pub(super) fn session_capabilities(&self) -> Cow<'_, ClientCapabilities> {
        self.session.as_ref().map_or_else(Cow::default, |it| Cow::Borrowed(&it.client.parsed().0))
    }

    /// A notification need not say who sends it.
    pub(super) fn notifier(&self, version: Option<&str>) -> Requester {
        let revision = self.legacy_revision(version).unwrap_or(Revision::LATEST);
        self.session.clone().unwrap_or_else(|| Requester { revision, client: Client::unknown() })
    }

    /// The session's revision, or else the legacy one that the transport names.
    pub(super) fn legacy_revision(&self, version: Option<&str>) -> Option<Revision> {
        self.session.as_ref().map(|session| session.revision).or_else(|| legacy(version?))
    }

    pub(super) fn legacy_caller(
        &self,
        config: &ServerConfig,
        version: Option<&str>,
    ) -> Result<Requester, RpcError> {
        match (&self.session, self.legacy_revision(version)) {
            (Some(session), _) => Ok(session.clone()),
            (None, Some(revision)) if config.revisions.contains(&revision) => {
                Ok(Requester { revision, client: Client::unknown() })
            }
            (None, Some(revision)) => Err(config.unsupported(revision.as_str())),
            (None, None) => Err(RpcError::invalid_params(format!(
                "Send `initialize` first, or put `{}` and `{}` in `_meta`",
                meta::PROTOCOL_VERSION,
                meta::CLIENT_CAPABILITIES,
            ))),
        }
    }

    pub(super) fn modern_caller(
        &mut self,
        config: &ServerConfig,
        meta: &Members<'_>,
        named: Option<&str>,
    ) -> Result<Requester, RpcError> {
        // If the transport names an unknown version, a missing one in `_meta` is the lesser fault.
        let unknown = || named.filter(|it| !is_supported_version(it)).map(Cow::from);
        let version =
            meta.required_text(meta::PROTOCOL_VERSION).or_else(|it| unknown().ok_or(it))?;
        let revision = config.served(&version, Era::Modern);
        let revision = revision.ok_or_else(|| config.unsupported(&version))?;
        let capabilities = meta.required_object(meta::CLIENT_CAPABILITIES)?;
        let info = meta.object(meta::CLIENT_INFO)?;
        if let Some(client) = self.last_modern.as_ref().filter(|it| it.says(capabilities, info)) {
            return Ok(Requester { revision, client: client.clone() });
        }
        let is_small = capabilities.len() + info.map_or(0, str::len) <= REMEMBERED_BYTES;
        let known = is_small.then(|| config.known_clients.find(capabilities, info)).flatten();
        let client = match known {
            Some(client) => client,
            None => {
                let client = read_client(meta, meta::CLIENT_CAPABILITIES, meta::CLIENT_INFO)?;
                if is_small {
                    config.known_clients.add(&client, meta);
                }
                client
            }
        };
        self.last_modern = is_small.then(|| client.clone());
        Ok(Requester { revision, client })
    }

    /// Opens the session, or opens it anew. A version that is not served gets a counter-offer.
    pub(super) fn initialize(
        &mut self,
        config: &ServerConfig,
        params: &Members<'_>,
    ) -> Result<Revision, RpcError> {
        let version = params.required_text("protocolVersion")?;
        params.required_object("clientInfo")?;
        let client = read_client(params, "capabilities", "clientInfo")?;
        let revision = config
            .served(&version, Era::Legacy)
            .or_else(|| config.newest(|it| it.era() == Era::Legacy))
            .ok_or_else(|| config.unsupported(&version))?;
        (self.session, self.log_level) = (Some(Requester { revision, client }), None);
        Ok(revision)
    }
}

fn read_client(
    members: &Members<'_>,
    capabilities: &str,
    info: &str,
) -> Result<Arc<Client>, RpcError> {
    let client = Client::new(members.required_object(capabilities)?, members.object(info)?);
    members.parse::<ClientCapabilities>(capabilities)?;
    members.parse::<Implementation>(info)?;
    Ok(client)
}

impl ServerConfig {
    /// A legacy revision cannot be asked for in the modern way. Offering it again would make a loop.
    pub(crate) fn unsupported(&self, requested: &str) -> RpcError {
        let wrong_era = self.served(requested, Era::Legacy).is_some();
        let offered = self.revisions.iter().filter(|it| !wrong_era || it.era() == Era::Modern);
        let offered: Vec<_> = offered.map(Revision::to_string).collect();
        let versions = UnsupportedProtocolVersion::new(offered, excerpt(requested));
        RpcError::unsupported_protocol_version(versions)
    }
}
