//! One run of a task: its call, admitted again from what is stored, and how that has ended.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::StoredTask;
use crate::{
    Now,
    codec::{Members, Params},
    machine::{
        Delivery, Lane,
        server::{
            Call, Conversation, OpenCall, Reply, Route, ServerConfig,
            encode::{self, Encoded},
            methods::{Request, Served},
            peer::Peer,
            questions::Journal,
            reply::Body,
            target::Refusal,
        },
    },
    wire::{InputRequest, RpcError, meta, method},
};

/// How a run has ended.
#[derive(Clone, Debug)]
pub struct Ending(pub(super) Outcome);

#[derive(Clone, Debug)]
pub(super) enum Outcome {
    Completed(Box<RawValue>),
    Failed(RpcError),
    Asked(Box<Journal>, BTreeMap<String, InputRequest>),
}

/// The parameters of `call`, as text. A tree of its `_meta` could take a hundred times the room.
pub(super) fn parameters(call: &Call) -> String {
    let request = &call.request;
    let mut meta = vec![
        format!(r#""{}":"{}""#, meta::PROTOCOL_VERSION, request.revision()),
        format!(r#""{}":{}"#, meta::CLIENT_CAPABILITIES, request.client.capabilities),
    ];
    meta.extend(
        request.client.info.iter().map(|info| format!(r#""{}":{info}"#, meta::CLIENT_INFO)),
    );
    // Progress becomes the task's status message, and logs have nowhere to go.
    let others = Members::of(&request.other_meta).unwrap_or_default();
    let others =
        others.iter().filter(|(key, _)| !matches!(*key, meta::PROGRESS_TOKEN | meta::LOG_LEVEL));
    meta.extend(others.map(|(key, value)| format!("{}:{value}", json!(key))));
    format!(
        r#"{{"name":{},"arguments":{},"_meta":{{{}}}}}"#,
        json!(request.name()),
        call.arguments(),
        meta.join(",")
    )
}

impl StoredTask {
    /// The call for its current run, with the answers so far. It is held to `config` as it is now.
    ///
    /// # Errors
    /// The run's ending, if its tool is gone or its owner may no longer use that.
    pub fn call(&self, now: Now, config: &ServerConfig) -> Result<(Call, OpenCall), Ending> {
        let params =
            Params::of(&self.call).map_err(|_| RpcError::internal("The task's call is damaged"))?;
        let from = Delivery { identity: self.identity().map(Arc::new), ..Delivery::default() };
        let request = Request {
            now,
            id: &0.into(),
            method: method::TOOLS_CALL,
            params: &params,
            bytes: self.call.len(),
            from: &from,
            route: Route { lane: Lane::MAIN, batch: None },
        };
        let caller = Peer::default().modern_caller(config, &params.meta, None);
        match caller.map_err(Refusal::from).and_then(|caller| config.serve(&request, caller)) {
            Ok(Served::Call(mut call, open)) => {
                call.conversation().journal = self.journal.clone();
                Ok((call, open))
            }
            Ok(Served::Response(response)) => Err(Ending::with(&response)),
            Ok(Served::Later) => unreachable!("only a connection keeps a call"),
            Err(refusal) => Err(Ending::with(&encode::refusal(None, refusal))),
        }
    }
}

impl Ending {
    /// The ending of a run that has given `reply`, or has stopped for the questions of `conversation`.
    /// To learn why a reply fails unexpectedly, pass it through [`OpenCall::check`] first.
    pub fn new(
        config: &ServerConfig,
        open: &OpenCall,
        mut conversation: Conversation,
        reply: impl Into<Reply>,
    ) -> Self {
        let reply = reply.into();
        if !matches!(reply.0, Body::Unanswered) {
            return Self::with(&encode::reply(open, config, open.check(reply).0));
        }
        if let Err(error) = conversation.end_run(&config.limits) {
            return error.into();
        }
        let limit = config.limits.state_bytes;
        if !super::task::leaves_room(&conversation.journal, &conversation.open, limit) {
            let message = format!(
                "The task's state and answers would fill over {limit} bytes, the limit `state_bytes`"
            );
            return RpcError::internal(message).into();
        }
        Self(Outcome::Asked(Box::new(conversation.journal), conversation.open))
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let json = match &self.0 {
            Outcome::Completed(result) => return result.get().len(),
            Outcome::Failed(error) => serde_json::to_vec(error),
            Outcome::Asked(journal, questions) => serde_json::to_vec(&(journal, questions)),
        };
        json.map_or(0, |json| json.len())
    }

    fn with(response: &Encoded) -> Self {
        #[derive(Deserialize)]
        struct Response {
            result: Option<Box<RawValue>>,
            error: Option<RpcError>,
        }

        match serde_json::from_slice(&response.json) {
            Ok(Response { result: Some(result), .. }) => Self(Outcome::Completed(result)),
            Ok(Response { error: Some(error), .. }) => error.into(),
            _ => RpcError::internal("The task's error nests too deep to store").into(),
        }
    }
}

/// A run that has failed.
impl From<RpcError> for Ending {
    fn from(error: RpcError) -> Self {
        Self(Outcome::Failed(error))
    }
}
