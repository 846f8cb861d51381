//! Keeps a legacy session's own stream open, and reports where it may have lost events
//! (basic/transports, "Listening for Messages from the Server").

use std::{pin::pin, sync::atomic::Ordering};

use http::{HeaderMap, HeaderValue};

use super::{
    body::HttpResponse, exchange::Failure, reports::Report, request::Shared, resumption::Resumption,
};
use crate::{codec::EventDecoder, http::headers, machine::ClientError, runtime::within};

impl Shared {
    /// Reads the stream for as long as it can be had. A server that has none says 405.
    pub(super) async fn listen(&self, session: &HeaderMap) -> Result<(), Failure> {
        let mut opened = match self.open_session_stream(session, None).await {
            Err(Failure::Other(error)) if error.status() == Some(405) => return Ok(()),
            // It may only lack a route for GET, and would say the same in every new session.
            Err(Failure::SessionLost) => {
                let error = ClientError::transport("the session's stream was not found");
                return Err(error.with_status(404).into());
            }
            opened => opened,
        };
        let mut resumption = Resumption::new(&self.limits);
        loop {
            let error = match opened {
                Ok(reply) => match self.read_connection(reply, &mut resumption, None).await? {
                    Some(error) => error,
                    None => return Ok(()),
                },
                // With 409, the server has not yet seen that the last connection is gone.
                Err(Failure::Other(error))
                    if error.is_transient() || error.status() == Some(409) =>
                {
                    error
                }
                // The server may no longer have the events after that id.
                Err(Failure::Other(error)) if resumption.last_id().is_some() => {
                    resumption.decoder = EventDecoder::new(&self.limits);
                    error
                }
                Err(failure) => return Err(failure),
            };
            let Some(pause) = resumption.next_pause() else { return Err(error.into()) };
            // Some servers answer an id that they do not know with 500.
            if resumption.is_last_attempt() {
                resumption.decoder = EventDecoder::new(&self.limits);
            }
            self.cx.runtime.sleep(pause).await;
            opened = self.open_session_stream(session, resumption.last_id()).await;
        }
    }

    async fn open_session_stream(
        &self,
        session: &HeaderMap,
        last_event: Option<HeaderValue>,
    ) -> Result<HttpResponse, Failure> {
        let is_resumed = last_event.is_some();
        let mut get = pin!(self.get(session, last_event));
        let reply = loop {
            match within(&*self.cx.runtime, self.limits.stream_silence, get.as_mut()).await {
                Some(reply) => break reply?,
                // The time that a user takes to sign in is not the server's.
                None if self.challenged.load(Ordering::SeqCst) > 0 => {}
                None => return Err(self.silence_error().into()),
            }
        };
        if !is_resumed {
            self.reports.post(Report::Gap(session.get(&headers::SESSION_ID).cloned()));
        }
        Ok(reply)
    }

    pub(super) fn silence_error(&self) -> ClientError {
        let limit = self.limits.stream_silence;
        ClientError::transport(format!(
            "the session's stream was silent for {limit:?}, the limit `stream_silence`"
        ))
    }
}
