//! Any split of a stream gives the same lines, and the same server-sent events.
//!
//! The first byte is the limit on a message, and the next four are the sizes of the reads, in turn.

#![no_main]

use mcp_engine::{
    Limits,
    codec::{EventDecoder, LineDecoder},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(([limit, sizes @ ..], stream)) = input.split_first_chunk::<5>() else { return };
    let limit = usize::from(*limit) + 1;
    let limits = Limits::default().message_bytes(limit);

    let whole = lines(&[stream], &limits);
    let whole_events = events(&[stream], &limits);
    for reads in [split(stream, sizes), split(stream, &[0])] {
        assert_eq!(lines(&reads, &limits), whole);
        assert_eq!(events(&reads, &limits), whole_events);
    }

    // Where no line is too long, the standard library knows the answer.
    let plain = stream.split(|&byte| byte == b'\n').map(|it| it.strip_suffix(b"\r").unwrap_or(it));
    if plain.clone().all(|line| line.len() <= limit) {
        let has_text = |line: &&[u8]| {
            !line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii().is_empty()
        };
        assert!(whole.iter().map(|(bytes, _)| &bytes[..]).eq(plain.filter(has_text)));
    }
});

fn split<'a>(mut stream: &'a [u8], sizes: &[u8]) -> Vec<&'a [u8]> {
    let read = |size: &u8| {
        let length = stream.len().min(usize::from(*size) + 1);
        stream.split_off(..length).filter(|read| !read.is_empty())
    };
    sizes.iter().cycle().map_while(read).collect()
}

/// Each frame, and whether it holds a message.
fn lines(reads: &[&[u8]], limits: &Limits) -> Vec<(Vec<u8>, bool)> {
    let (mut decoder, mut frames) = (LineDecoder::new(limits), Vec::new());
    for read in reads.iter().map(Some).chain([None]) {
        match read {
            Some(bytes) => decoder.feed(bytes),
            None => decoder.finish(),
        }
        while let Some(frame) = decoder.next_frame() {
            frames.push((frame.as_bytes().to_vec(), frame.decode(limits).is_ok()));
        }
    }
    frames
}

/// Each event with the id that it leaves, and how the stream ends.
fn events(reads: &[&[u8]], limits: &Limits) -> Vec<String> {
    let (mut decoder, mut seen) = (EventDecoder::new(limits), Vec::new());
    for mut read in reads.iter().copied() {
        while let Some(event) = decoder.next_event(&mut read).transpose() {
            seen.push(format!("{event:?} {:?}", decoder.last_id()));
            if event.is_err() {
                return seen;
            }
        }
    }
    decoder.reconnect();
    seen.push(format!("{:?} {:?}", decoder.last_id(), decoder.retry()));
    let after = decoder.next_event(&mut &b"data: new\n\n"[..]).unwrap().unwrap();
    assert_eq!((after.kind, &after.data[..]), (None, &b"new"[..]), "a broken event lives on");
    seen
}
