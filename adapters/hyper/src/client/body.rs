//! A response's body, which owns its connection until it has been read.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, Waker, ready},
};

use bytes::{Buf, Bytes};
use hyper::body::{Body as _, Incoming};
use mcp_engine::transport::ByteSource;

use super::{
    link::{Link, explain},
    origin::Origin,
    pool::Pool,
};

/// How often a dropped body is polled for an end that has already arrived.
const LAST_POLLS: usize = 4;

pub(super) struct Body {
    incoming: Incoming,
    unread: Bytes,
    /// Goes back to the pool at the body's end.
    link: Option<Link>,
    origin: Origin,
    pool: Pool,
}

impl Body {
    pub(super) fn new(incoming: Incoming, link: Link, origin: Origin, pool: Pool) -> Self {
        Self { incoming, unread: Bytes::new(), link: Some(link), origin, pool }
    }

    /// Replaces `unread` with the next piece, or lets go of the connection if there is none.
    fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(link) = &mut self.link else { return Poll::Ready(Ok(())) };
        link.drive(cx);
        let frame = ready!(Pin::new(&mut self.incoming).poll_frame(cx)).transpose();
        match frame.map_err(|error| explain(&self.origin, &error))? {
            Some(frame) => self.unread = frame.into_data().unwrap_or_default(),
            None => self.link.take().into_iter().for_each(|it| self.pool.put(&self.origin, it)),
        }
        Poll::Ready(Ok(()))
    }
}

impl ByteSource for Body {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        while self.unread.is_empty() && self.link.is_some() {
            ready!(self.poll_piece(cx))?;
        }
        let length = self.unread.len().min(buffer.len());
        self.unread.copy_to_slice(&mut buffer[..length]);
        Poll::Ready(Ok(length))
    }
}

/// A reader stops at the last message, or reads nothing. That need not cost the connection.
impl Drop for Body {
    fn drop(&mut self) {
        for _ in 0..LAST_POLLS {
            _ = self.poll_piece(&mut Context::from_waker(Waker::noop()));
        }
    }
}
