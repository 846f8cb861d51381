//! A response of our own HTTP service, as a client reads it.

use std::{
    io::{self, Read},
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::Body;
use mcp_engine::{server::HttpBody, transport::ByteSource};

pub struct Download(pub HttpBody, pub Bytes);

impl ByteSource for Download {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        while self.1.is_empty() {
            let Some(Ok(frame)) = ready!(Pin::new(&mut self.0).poll_frame(cx)) else { break };
            self.1 = frame.into_data().unwrap();
        }
        Poll::Ready((&self.1.split_to(self.1.len().min(buffer.len()))[..]).read(buffer))
    }
}
