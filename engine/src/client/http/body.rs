//! Reads the body of a response, within a bound.

use std::{future::poll_fn, task::Poll};

use http::{Response, header};

use crate::{
    codec::{Event, EventDecoder},
    http::is_type,
    machine::ClientError,
    transport::ByteSource,
    wire::{RpcError, excerpt},
};

pub(super) type HttpResponse = Response<Box<dyn ByteSource>>;

const CHUNK: usize = 8 * 1024;
/// How much of an error's body is looked at.
const ERROR_BYTES: usize = 64 * 1024;

pub(super) fn has_type(reply: &HttpResponse, essence: &str) -> bool {
    reply
        .headers()
        .get(header::CONTENT_TYPE)
        .and_then(|it| it.to_str().ok())
        .is_some_and(|it| is_type(it, essence))
}

/// Yields first, so that a body that is always ready does not starve other tasks.
async fn read(
    body: &mut dyn ByteSource,
    chunk: &mut [u8],
    should_yield: bool,
) -> Result<usize, ClientError> {
    let mut should_yield = should_yield;
    let read = poll_fn(|cx| {
        if std::mem::take(&mut should_yield) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        body.poll_read(cx, chunk)
    });
    Ok(read.await?)
}

pub(super) async fn read_all(
    body: &mut dyn ByteSource,
    limit: usize,
) -> Result<Vec<u8>, ClientError> {
    let (mut all, mut chunk) = (Vec::new(), vec![0; CHUNK]);
    loop {
        match read(body, &mut chunk, false).await? {
            0 => return Ok(all),
            length if all.len() + length <= limit => all.extend_from_slice(&chunk[..length]),
            _ => {
                return Err(ClientError::protocol(format!(
                    "the response is longer than its limit of {limit} bytes"
                )));
            }
        }
    }
}

/// The JSON-RPC error in a failed response, or else its status and the start of its text.
pub(super) async fn failure(mut reply: HttpResponse) -> ClientError {
    #[derive(serde::Deserialize)]
    struct Failed {
        error: RpcError,
    }
    let status = reply.status();
    let body = read_all(&mut **reply.body_mut(), ERROR_BYTES).await.unwrap_or_default();
    let error = serde_json::from_slice::<Failed>(&body)
        .map(|failed| failed.error.into())
        .unwrap_or_else(|_| {
            let (reason, text) = (
                status.canonical_reason().unwrap_or("unknown status"),
                String::from_utf8_lossy(&body),
            );
            ClientError::transport(format!("{reason} {}", excerpt(text.trim())).trim_end())
        });
    error.with_status(status.as_u16())
}

/// The events of one connection.
pub(super) struct Events {
    body: Box<dyn ByteSource>,
    chunk: Vec<u8>,
    unread: std::ops::Range<usize>,
    reads: u32,
}

impl Events {
    pub(super) fn new(reply: HttpResponse) -> Self {
        Self { body: reply.into_body(), chunk: vec![0; CHUNK], unread: 0..0, reads: 0 }
    }

    pub(super) async fn next(
        &mut self,
        decoder: &mut EventDecoder,
    ) -> Result<Option<Event>, ClientError> {
        loop {
            let event = self.next_buffered(decoder)?;
            if event.is_some() || !self.read_more().await? {
                return Ok(event);
            }
        }
    }

    /// The next event in what has been read. If there is none, all of that is used up.
    pub(super) fn next_buffered(
        &mut self,
        decoder: &mut EventDecoder,
    ) -> Result<Option<Event>, ClientError> {
        let mut input = &self.chunk[self.unread.clone()];
        let event =
            decoder.next_event(&mut input).map_err(|it| ClientError::protocol(it.to_string()))?;
        self.unread.start = self.unread.end - input.len();
        Ok(event)
    }

    /// Says whether there was more.
    pub(super) async fn read_more(&mut self) -> Result<bool, ClientError> {
        self.reads = self.reads.wrapping_add(1);
        let should_yield = self.reads.is_multiple_of(64);
        self.unread = 0..read(&mut *self.body, &mut self.chunk, should_yield).await?;
        Ok(!self.unread.is_empty())
    }
}
