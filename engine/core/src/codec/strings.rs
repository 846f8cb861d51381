//! JSON strings, which are most of a large message. They are searched a block at a time.

const BLOCK: usize = size_of::<u64>();
const WIDE_BLOCK: usize = 64;

/// Whether a string cannot hold `byte` as it is.
fn is_special(byte: u8) -> bool {
    (byte == b'"') | (byte == b'\\') | (byte < b' ')
}

/// The position of the first special byte in a `block`, all of which is compared at once as one number.
#[inline(always)]
fn special_in(block: [u8; BLOCK]) -> Option<usize> {
    let each = |byte: u8| u64::from_le_bytes([byte; BLOCK]);
    let bytes = u64::from_le_bytes(block);
    // An ASCII byte gains its top bit by going below zero. It then borrows from later bytes, never earlier ones.
    let control = bytes.wrapping_sub(each(b' '));
    let quote = (bytes ^ each(b'"')).wrapping_sub(each(1));
    let backslash = (bytes ^ each(b'\\')).wrapping_sub(each(1));
    let marks = (control | quote | backslash) & !bytes & each(0x80);
    (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
}

/// The position of the first special byte from `at` on, or else the length.
#[inline(always)]
fn find_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(Ok(block)) = bytes.get(at..at.wrapping_add(BLOCK)).map(TryInto::try_into) {
        if let Some(position) = special_in(block) {
            return at + position;
        }
        at += BLOCK;
    }
    while bytes.get(at).is_some_and(|byte| !is_special(*byte)) {
        at += 1;
    }
    at
}

/// Whether `text` has a byte that a string cannot hold as it is.
#[inline]
pub(super) fn has_special(text: &str) -> bool {
    find_special(text.as_bytes(), 0) < text.len()
}

/// The position after the quote that closes the string open at `at`, if that is well formed. Also says
/// whether it has an escape.
#[inline(always)]
pub(super) fn end_of_string(bytes: &[u8], at: usize) -> Option<(usize, bool)> {
    let special = find_special(bytes, at);
    match bytes.get(special)? {
        b'"' => Some((special + 1, false)),
        _ => Some((end_of_escaped_string(bytes, special)?, true)),
    }
}

/// The same, from a special byte at `at`.
fn end_of_escaped_string(bytes: &[u8], mut at: usize) -> Option<usize> {
    // Where it is next worth trying to pass whole blocks.
    let mut retry_at = at;
    loop {
        at += match bytes.get(at..)? {
            [b'"', ..] => return Some(at + 1),
            [b'\\', ..] if at >= retry_at => {
                let length = usual_length(&bytes[at..]);
                retry_at = at + length + WIDE_BLOCK;
                length
            }
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', digits @ ..] if digits.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
        at = find_special(bytes, at);
    }
}

/// How much of `bytes`, which begins with an escape, is plain or one of `\n`, `\t`, `\r` and `\"`. Prose and
/// source code have such an escape every few bytes, and to stop at each would cost the most.
fn usual_length(bytes: &[u8]) -> usize {
    let is_unusual = |before: u8, byte: u8| {
        let is_letter = (byte == b'n') | (byte == b't') | (byte == b'r');
        let is_escaped = before == b'\\';
        (byte < b' ') | ((is_escaped & !is_letter) != (byte == b'"'))
    };
    let mut at = 0;
    while let Some(block) = bytes[at..].first_chunk::<{ WIDE_BLOCK + 1 }>() {
        let pairs = block.iter().zip(&block[1..]);
        if pairs.fold(false, |found, (before, byte)| found | is_unusual(*before, *byte)) {
            break;
        }
        at += WIDE_BLOCK;
    }
    // The byte at `at` has passed too, unless it begins an escape.
    at + usize::from(bytes[at] != b'\\')
}

/// Appends `text` as `serde_json` would, which looks at one byte at a time.
pub(crate) fn append_string(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    let mut rest = text.as_bytes();
    while let Some(block) = rest.first_chunk::<BLOCK>() {
        // To copy a fixed size and take some back costs less than to copy any other size.
        let start = out.len();
        out.extend_from_slice(block);
        match special_in(*block) {
            Some(position) => {
                out.truncate(start + position);
                append_escape(out, rest[position]);
                rest = &rest[position + 1..];
            }
            None => rest = &rest[BLOCK..],
        }
    }
    for &byte in rest {
        if is_special(byte) { append_escape(out, byte) } else { out.push(byte) }
    }
    out.push(b'"');
}

#[inline(always)]
fn append_escape(out: &mut Vec<u8>, special: u8) {
    // A table, since a branch could not be predicted.
    let letter = match b"uuuuuuuubtnufruuuuuuuuuuuuuuuuuu".get(usize::from(special)) {
        Some(letter) => *letter,
        None => special,
    };
    out.extend_from_slice(&[b'\\', letter]);
    if letter == b'u' {
        let digit = |value: u8| b"0123456789abcdef"[usize::from(value)];
        out.extend_from_slice(&[b'0', b'0', digit(special / 16), digit(special % 16)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_character_at_each_place_in_a_block_is_written_and_passed_as_serde_json_does() {
        for character in ('\0'..='\u{a0}').chain(['é', '🦀']) {
            for place in 0..2 * BLOCK {
                let text = format!("{}{character}{}", "x".repeat(place), "y".repeat(BLOCK));
                let mut json = Vec::new();
                append_string(&mut json, &text);
                assert_eq!(json, serde_json::to_vec(&text).unwrap());
                assert_eq!(
                    end_of_string(&json, 1),
                    Some((json.len(), json.len() > text.len() + 2))
                );
            }
        }
    }

    #[test]
    fn any_three_pieces_at_each_place_in_a_long_string_are_passed_as_serde_json_does() {
        let pieces = ["\\", "\"", "n", "u", "x", "\n", "00e9"];
        let triples = pieces.map(|a| pieces.map(|b| pieces.map(|c| [a, b, c].concat())));
        for triple in triples.as_flattened().as_flattened() {
            for place in 0..2 * WIDE_BLOCK + 4 {
                let json =
                    format!(r#""\n{}{triple}{}""#, "x".repeat(place), r"y\t".repeat(WIDE_BLOCK));
                let mut values = serde_json::Deserializer::from_str(&json).into_iter::<String>();
                let end = values.next().unwrap().ok().map(|_| values.byte_offset());
                assert_eq!(end_of_string(json.as_bytes(), 1).map(|it| it.0), end, "{json}");
            }
        }
    }

    #[test]
    fn a_malformed_string_has_no_end() {
        for json in [r#""open"#, r#""\x""#, r#""\u12g4""#, r#""\u12""#, "\"\n\"", r#""\"#] {
            assert_eq!(end_of_string(json.as_bytes(), 1), None, "{json}");
        }
    }
}
