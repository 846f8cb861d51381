//! JSON strings, which are most of a large message. They are searched a block at a time.

const BLOCK: usize = 16;

/// Whether a string cannot hold `byte` as it is.
fn is_special(byte: u8) -> bool {
    (byte == b'"') | (byte == b'\\') | (byte < b' ')
}

/// The position of the first special byte from `at` on, or else the length.
#[inline]
fn find_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk::<BLOCK>) {
        // In this form the compiler compares the whole block at once.
        let marks =
            u128::from_le_bytes(block.map(|byte| if is_special(byte) { u8::MAX } else { 0 }));
        if marks != 0 {
            return at + marks.trailing_zeros() as usize / 8;
        }
        at += BLOCK;
    }
    while bytes.get(at).is_some_and(|byte| !is_special(*byte)) {
        at += 1;
    }
    at
}

/// The position after the quote that closes the string open at `at`, if that is well formed. Also says
/// whether it has an escape.
#[inline]
pub(super) fn end_of_string(bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut has_escape = false;
    loop {
        at = find_special(bytes, at);
        at += match bytes.get(at..)? {
            [b'"', ..] => return Some((at + 1, has_escape)),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', digits @ ..] if digits.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
        has_escape = true;
    }
}

/// Appends `text` as `serde_json` would, which looks at one byte at a time.
pub(crate) fn append_string(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    let mut rest = text.as_bytes();
    loop {
        let (plain, after) = rest.split_at(find_special(rest, 0));
        out.extend_from_slice(plain);
        let Some((&special, after)) = after.split_first() else { break };
        rest = after;
        let letter = match special {
            b'"' | b'\\' => special,
            b'\n' => b'n',
            b'\t' => b't',
            b'\r' => b'r',
            0x08 => b'b',
            0x0c => b'f',
            _ => {
                let digit = |value: u8| b"0123456789abcdef"[usize::from(value)];
                out.extend_from_slice(&[
                    b'\\',
                    b'u',
                    b'0',
                    b'0',
                    digit(special / 16),
                    digit(special % 16),
                ]);
                continue;
            }
        };
        out.extend_from_slice(&[b'\\', letter]);
    }
    out.push(b'"');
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
    fn a_malformed_string_has_no_end() {
        for json in [r#""open"#, r#""\x""#, r#""\u12g4""#, r#""\u12""#, "\"\n\"", r#""\"#] {
            assert_eq!(end_of_string(json.as_bytes(), 1), None, "{json}");
        }
    }
}
