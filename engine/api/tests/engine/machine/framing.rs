//! From a stream of bytes to messages.

use mcp_engine::codec::LineDecoder;

use super::*;

/// What the server writes when `input` arrives in reads of `size` bytes, and then ends.
fn serve(limits: Limits, input: &[u8], size: usize) -> Vec<Value> {
    let (mut lines, mut peer) = (LineDecoder::new(&limits), Peer::of(config(limits), MODERN));
    for read in input.chunks(size).map(Some).chain([None]) {
        match read {
            Some(bytes) => lines.feed(bytes),
            None => lines.finish(),
        }
        while let Some(frame) = lines.next_frame() {
            peer.machine.receive(peer.now, Lane::MAIN, frame);
        }
    }
    peer.output()
}

#[test]
fn line_endings_marks_blanks_and_split_reads_make_no_difference() {
    let (a, b) = (ping("é漢🦀\u{2028}"), ping(2));
    let clean = serve(Limits::default(), format!("{a}\n{b}\n").as_bytes(), usize::MAX);
    assert_eq!(ids(&clean), json!([a["id"], 2]));
    for input in [
        format!("{a}\r\n{b}\r\n"),
        format!("\u{feff}{a}\n{b}\n"),
        format!("\u{feff}\r\n\n \t\n{a}\n\r\n\n  {b}  \n\n"),
        format!("{a}\n{b}"),
        format!("{a}\r\n{b}\r"),
    ] {
        for size in 1..=input.len() {
            assert_eq!(serve(Limits::default(), input.as_bytes(), size), clean, "{input:?}");
        }
    }
}

#[test]
fn a_line_that_is_not_json_gets_one_error_and_the_next_is_served() {
    let lines: [&[u8]; 7] =
        [b"starting...", b"{\"method\":\"pi", b"\xff\xfe", b"\"\xc3\"", b"{}{}", b"[1,", b"\0"];
    for line in lines {
        let input = [line, b"\n", ping(1).to_string().as_bytes()].concat();
        let output = serve(Limits::default(), &input, 3);
        assert_eq!(ids(&output), json!([null, 1]), "{line:?}");
        assert_error(&output[0], -32700, &[]);
        assert_eq!(keys(&output[0]), ["error", "jsonrpc"]);
    }
}

#[test]
fn a_line_with_no_end_is_refused_once_and_skipped_to_the_next_newline() {
    let pad = "x".repeat(500);
    let input = format!(r#"{{"jsonrpc":"2.0","id":9,"method":"ping","pad":"{pad}"#);
    for size in [1, 7, 100, 101, 4096] {
        let input = format!("{input}\n{}\n{input}", ping(1));
        let output = serve(Limits::default().message_bytes(100), input.as_bytes(), size);
        assert_eq!(ids(&output), json!([9, 1, 9]));
        assert_error(&output[0], -32600, &["100", "message_bytes"]);
    }
}

#[test]
fn a_line_with_no_end_is_refused_at_the_limit_and_not_kept() {
    let mut lines = LineDecoder::new(&Limits::default().message_bytes(1000));
    lines.feed(&[b'x'; 1000]);
    assert!(lines.next_frame().is_none());
    lines.feed(b"x");
    assert!(lines.next_frame().is_some());
    for _ in 0..100 {
        lines.feed(&[b'x'; 1000]);
        assert!(lines.next_frame().is_none());
    }
    assert!(format!("{lines:?}").len() < 2000, "the decoder still holds the line");
}

#[test]
fn a_line_ending_does_not_count_towards_the_limit() {
    let line = ping(1).to_string();
    let limits = Limits::default().message_bytes(line.len());
    let response = only(serve(limits, format!("{line}\r\n").as_bytes(), 1));
    assert_eq!(response["result"], json!({}));
}

#[test]
fn a_reply_is_one_line_even_if_raw_json_has_line_breaks() {
    let mut peer = Peer::new();
    let call = peer.start(work(1));
    let raw = serde_json::value::RawValue::from_string("{\r\n\"a\": \"b\\n\"\n}".into()).unwrap();
    peer.machine.respond(peer.now, call.id(), Reply::structured(&raw).unwrap());
    assert_eq!(only(peer.output())["result"]["structuredContent"], json!({"a": "b\n"}));
}

#[test]
fn bad_input_is_reported_but_reports_do_not_pile_up() {
    let mut peer = Peer::new();
    peer.send("?");
    assert!(matches!(only(peer.effects()), ServerEffect::Diagnostic(Diagnostic::BadInput(_))));
    (0..1000).for_each(|_| peer.send("?"));
    assert!(peer.effects().len() < 100);
}

#[test]
fn a_line_past_the_limit_is_refused_by_its_id_even_if_that_comes_last() {
    let pad = "x".repeat(2000);
    let request =
        format!(r#"{{"method":"ping","params":{{"id":9,"p":"{pad}"}},"jsonrpc":"2.0","id":7}}"#);
    let response = format!(r#"{{"result":{{"p":"{pad}"}},"jsonrpc":"2.0","id":8}}"#);
    let input = format!("{request}\r\n{response}\n{}\n", ping(1));
    for size in [1, 100, 10_000] {
        let output = serve(Limits::default().message_bytes(1000), input.as_bytes(), size);
        assert_eq!(ids(&output), json!([null, 7, 1]));
        assert_error(&output[1], -32600, &["message_bytes"]);
    }
}

#[test]
fn a_large_line_takes_nothing_of_its_neighbours_with_it() {
    let large = ping("x".repeat(300_000));
    let input = format!("{}\n{large}\r\n{}\n{}", ping(1), ping(2), ping(3));
    for size in [65_536, usize::MAX] {
        let output = serve(Limits::default(), input.as_bytes(), size);
        assert!(ids(&output) == json!([1, large["id"], 2, 3]), "in reads of {size}");
    }
}
