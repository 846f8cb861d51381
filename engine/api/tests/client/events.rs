//! The decoder of server-sent events.

use mcp_engine::codec::EventDecoder;

use crate::*;

/// Each event as its type, its data and the id to resume from.
fn feed(decoder: &mut EventDecoder, pieces: &[&[u8]]) -> Result<Value, String> {
    let mut events = Vec::new();
    for mut piece in pieces.iter().copied() {
        while let Some(event) = decoder.next_event(&mut piece).map_err(|it| it.to_string())? {
            events.push(json!([
                event.kind,
                String::from_utf8(event.data).unwrap(),
                decoder.last_id()
            ]));
        }
    }
    Ok(events.into())
}

/// What `stream` decodes to, which must be the same wherever it is cut, once or twice.
#[track_caller]
fn decode(stream: &str) -> Result<Value, String> {
    let decode = |pieces: &[&[u8]]| {
        feed(&mut EventDecoder::new(&Limits::default().message_bytes(32)), pieces)
    };
    let (bytes, whole) = (stream.as_bytes(), decode(&[stream.as_bytes()]));
    for first in 0..=bytes.len() {
        for second in first..=bytes.len() {
            let pieces = [&bytes[..first], &bytes[first..second], &bytes[second..]];
            assert_eq!(decode(&pieces), whole, "cut at {first} and {second}");
        }
    }
    whole
}

#[test]
fn every_line_ending_gives_the_same_events() {
    let stream =
        "\u{feff}id: 1\ndata: ż\u{2028}\ndata:  b\n\n: note\nevent: e\nx\ndata:c\n\ndata: cut";
    for ending in ["\n", "\r", "\r\n"] {
        let events = decode(&stream.replace('\n', ending)).unwrap();
        assert_eq!(events, json!([[null, "ż\u{2028}\n b", "1"], ["e", "c", "1"]]));
    }
}

#[test]
fn an_empty_event_only_sets_the_id() {
    let events = decode("id: 1\nevent: e\ndata:\n\ndata: a\n\nid: \0\ndata: b\n\nid\ndata: c\n\n");
    assert_eq!(events.unwrap(), json!([[null, "a", "1"], [null, "b", "1"], [null, "c", null]]));
}

#[test]
fn the_limit_is_on_one_event_however_it_is_spread() {
    let longest = format!("data: {}\n\n", "x".repeat(32));
    assert_eq!(decode(&longest.repeat(2)).unwrap().as_array().unwrap().len(), 2);
    for stream in ["x".repeat(60), "data: 123456789\n".repeat(6)] {
        assert_mentions(decode(&stream).unwrap_err(), &["message_bytes"]);
    }
}

#[test]
fn reconnecting_keeps_the_retry_and_the_id_of_the_last_whole_event() {
    let mut decoder = EventDecoder::new(&Limits::default());
    feed(&mut decoder, &[b"retry: 2000\nid: 1\n\nretry: soon\nid: 2\ndata: ha"]).unwrap();
    decoder.reconnect();
    assert_eq!(decoder.retry(), Some(seconds(2)));
    assert_eq!(feed(&mut decoder, &[b"data: a\n\n"]).unwrap(), json!([[null, "a", "1"]]));
}
