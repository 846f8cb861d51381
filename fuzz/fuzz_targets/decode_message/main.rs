//! `Frame::decode` never panics, round-trips, and agrees with `wire::Message`'s own `Deserialize`.
//!
//! Every difference that is allowed between the two is named in this file.

#![no_main]

mod tree;

use mcp_engine::{Limits, codec::Frame, wire::Message};
use serde::de::IgnoredAny;
use serde_json::Value;
use tree::Tree;

// Low enough for the fuzzer to pass each of them.
const BYTES: usize = 1024;
const DEPTH: usize = 8;
const VALUES: usize = 64;
const BATCH: usize = 4;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let limits = Limits::default()
        .message_bytes(BYTES)
        .message_depth(DEPTH)
        .message_values(VALUES)
        .batch_messages(BATCH);
    let decoded = Frame::from_bytes(bytes).decode(&limits);
    decoded.iter().flatten().for_each(assert_round_trips);

    let Some(text) = json_text(bytes) else {
        return assert!(decoded.is_err(), "accepted what is not JSON: {decoded:?}");
    };
    // JSON that serde_json cannot hold, such as 1e999, passes if it is in a field that is dropped.
    let Ok(tree) = serde_json::from_str::<Tree>(text) else { return };
    if bytes.len() > BYTES || must_be_refused(&tree) {
        assert!(decoded.is_err(), "accepted what must be refused: {decoded:?}");
    } else if decoded.is_ok() || !tree.messages().iter().any(may_be_refused) {
        assert_eq!(decoded.as_ref().ok(), by_wire(text, &tree).as_ref(), "{decoded:?}");
    }
});

fn assert_round_trips(message: &Message) {
    let frame = Frame::from(message);
    assert_eq!(frame.decode(&Limits::default()), Ok(vec![message.clone()]));
    assert_eq!(serde_json::from_slice::<Message>(frame.as_bytes()).ok().as_ref(), Some(message));
}

/// A frame may begin with byte order marks and any ASCII white space.
fn json_text(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}').trim_ascii_start();
    serde_json::from_str::<IgnoredAny>(text).is_ok().then_some(text)
}

fn must_be_refused(frame: &Tree) -> bool {
    let repeats_a_field = |message: &Tree| {
        let fields = ["jsonrpc", "id", "method", "params", "result", "error"];
        fields.iter().any(|field| message.repeats(field))
    };
    let has_bad_meta = |message: &Tree| {
        let mut metas = message.get("params").flat_map(|params| params.get("_meta"));
        metas.any(|meta| !meta.is_object_or_null())
    };
    frame.depth() > DEPTH
        || frame.values() > VALUES
        || !(1..=BATCH).contains(&frame.messages().len())
        || frame.has_key_beginning("$serde_json::private::")
        || frame.messages().iter().any(|message| repeats_a_field(message) || has_bad_meta(message))
}

/// `wire` keeps the last of two members, and takes a response's `params` for an unknown field.
fn may_be_refused(message: &Tree) -> bool {
    let repeats_in_error =
        |error: &Tree| ["code", "message", "data"].iter().any(|field| error.repeats(field));
    message.get("error").any(repeats_in_error)
        || message.get("params").any(|it| it.repeats("_meta") || !it.is_object_or_null())
}

fn by_wire(text: &str, tree: &Tree) -> Option<Vec<Message>> {
    let messages = match tree {
        Tree::Array(_) => serde_json::from_str(text).ok()?,
        _ => vec![serde_json::from_str(text).ok()?],
    };
    Some(messages.into_iter().map(without_what_frames_drop).collect())
}

/// That is the envelope's unknown fields, and a `_meta` that is null. One that is `[]` becomes `{}`.
fn without_what_frames_drop(mut message: Message) -> Message {
    let (extra, params) = match &mut message {
        Message::Request(it) => (&mut it.extra, it.params.as_mut()),
        Message::Notification(it) => (&mut it.extra, it.params.as_mut()),
        Message::Response(it) => (&mut it.extra, None),
        other => panic!("a new kind of message: {other:?}"),
    };
    extra.clear();
    if let Some(params) = params {
        match params.get("_meta") {
            Some(Value::Null) => drop(params.remove("_meta")),
            Some(Value::Array(_)) => drop(params.insert("_meta".into(), serde_json::json!({}))),
            _ => {}
        }
    }
    message
}
