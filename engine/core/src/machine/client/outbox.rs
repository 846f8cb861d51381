//! Writes outgoing messages, and holds them until they are transmitted.

use std::collections::VecDeque;

use serde::Serialize;

use crate::{version::Revision, wire::Message};

#[derive(Debug)]
pub(super) struct Line {
    pub(super) json: Vec<u8>,
    pub(super) request: Option<u64>,
    pub(super) revision: Option<Revision>,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    lines: VecDeque<Line>,
    /// The size of the lines that are no requests, of which a server can cause any number.
    pub(super) reply_bytes: usize,
    /// Requests go out in the order of their ids.
    pub(super) last_sent: u64,
}

impl Outbox {
    /// `members` and `meta` are pieces of the inside of `params` and of its `_meta`.
    pub(super) fn request(
        &mut self,
        id: u64,
        revision: Option<Revision>,
        method: &str,
        members: &[&str],
        meta: &[&str],
    ) {
        let size = members.iter().chain(meta).map(|piece| piece.len()).sum::<usize>();
        let mut json = Vec::with_capacity(128 + size);
        json.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
        write(&mut json, &id);
        json.extend_from_slice(br#","method":"#);
        write(&mut json, &method);
        json.extend_from_slice(br#","params":{"#);
        let has_members = join(&mut json, members);
        if meta.iter().any(|piece| !piece.is_empty()) {
            json.extend_from_slice(&br#","_meta":{"#[usize::from(!has_members)..]);
            join(&mut json, meta);
            json.push(b'}');
        }
        json.extend_from_slice(b"}}");
        self.lines.push_back(Line { json, request: Some(id), revision });
    }

    pub(super) fn message(&mut self, revision: Option<Revision>, message: impl Into<Message>) {
        let mut json = Vec::new();
        write(&mut json, &message.into());
        self.reply_bytes += json.len();
        self.lines.push_back(Line { json, request: None, revision });
    }

    pub(super) fn pop(&mut self) -> Option<Line> {
        /// The room kept for the next burst.
        const KEPT_LINES: usize = 256;
        let Some(line) = self.lines.pop_front() else {
            self.lines.shrink_to(KEPT_LINES);
            return None;
        };
        match line.request {
            Some(id) => self.last_sent = id,
            None => self.reply_bytes -= line.json.len(),
        }
        Some(line)
    }
}

fn write(json: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(json, value).expect("plain JSON always serializes");
}

/// Says whether there was anything to join.
fn join(json: &mut Vec<u8>, pieces: &[&str]) -> bool {
    let start = json.len();
    for piece in pieces.iter().filter(|piece| !piece.is_empty()) {
        json.extend((json.len() > start).then_some(b','));
        json.extend_from_slice(piece.as_bytes());
    }
    json.len() > start
}
