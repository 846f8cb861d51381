//! Finds where a JSON value ends (RFC 8259), and counts what it holds. Each function takes a position in the
//! text and gives the position after what it has passed, or `None` if that is malformed.
//!
//! These run for each token of each message, where a call would cost as much as the work.

use super::{
    measure::{Tally, is_reserved},
    strings::end_of_string,
};

/// How deeply a value is followed, which bounds the recursion. A deeper one gives `None` too.
const MAX_DEPTH: usize = 48;

/// The first byte from `at` on that is not blank, and its position.
#[inline(always)]
pub(super) fn next_token(bytes: &[u8], mut at: usize) -> Option<(u8, usize)> {
    loop {
        let byte = *bytes.get(at)?;
        if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') {
            return Some((byte, at));
        }
        at += 1;
    }
}

/// Passes `token`, and any blank space before it.
#[inline(always)]
pub(super) fn after_token(bytes: &[u8], at: usize, token: u8) -> Option<usize> {
    // Most senders write no blank space.
    if bytes.get(at) == Some(&token) {
        return Some(at + 1);
    }
    let (byte, at) = next_token(bytes, at)?;
    (byte == token).then_some(at + 1)
}

/// Passes the key whose opening quote is before `at`. Also says whether it has an escape.
#[inline(always)]
pub(super) fn end_of_key(bytes: &[u8], at: usize, tally: &mut Tally) -> Option<(usize, bool)> {
    let (end, has_escape) = end_of_string(bytes, at)?;
    if has_escape || bytes[at] == b'$' {
        tally.is_partial |= is_reserved(&bytes[at - 1..end]);
    }
    Some((end, has_escape))
}

/// Passes the value that begins with the byte `first` at `at`, inside `depth` objects and arrays.
#[inline(always)]
pub(super) fn end_of_value(
    bytes: &[u8],
    (first, at): (u8, usize),
    depth: usize,
    tally: &mut Tally,
) -> Option<usize> {
    match first {
        b'"' => Some(end_of_string(bytes, at + 1)?.0),
        b'{' => end_of_object(bytes, at + 1, depth + 1, tally),
        b'[' => end_of_array(bytes, at + 1, depth + 1, tally),
        b't' => end_of_word(bytes, at, b"true"),
        b'f' => end_of_word(bytes, at, b"false"),
        b'n' => end_of_word(bytes, at, b"null"),
        _ => end_of_number(bytes, at),
    }
}

fn end_of_object(bytes: &[u8], mut at: usize, depth: usize, tally: &mut Tally) -> Option<usize> {
    tally.objects += 1;
    tally.deepest = tally.deepest.max(depth);
    if depth > MAX_DEPTH {
        return None;
    }
    if let (b'}', end) = next_token(bytes, at)? {
        return Some(end + 1);
    }
    loop {
        at = after_token(bytes, at, b'"')?;
        at = end_of_key(bytes, at, tally)?.0;
        at = after_token(bytes, at, b':')?;
        at = end_of_value(bytes, next_token(bytes, at)?, depth, tally)?;
        match next_token(bytes, at)? {
            (b',', comma) => at = comma + 1,
            (b'}', end) => return Some(end + 1),
            _ => return None,
        }
        tally.commas += 1;
    }
}

fn end_of_array(bytes: &[u8], mut at: usize, depth: usize, tally: &mut Tally) -> Option<usize> {
    tally.arrays += 1;
    tally.deepest = tally.deepest.max(depth);
    if depth > MAX_DEPTH {
        return None;
    }
    if let (b']', end) = next_token(bytes, at)? {
        return Some(end + 1);
    }
    loop {
        at = end_of_value(bytes, next_token(bytes, at)?, depth, tally)?;
        match next_token(bytes, at)? {
            (b',', comma) => at = comma + 1,
            (b']', end) => return Some(end + 1),
            _ => return None,
        }
        tally.commas += 1;
    }
}

#[inline]
pub(super) fn end_of_word(bytes: &[u8], at: usize, word: &[u8]) -> Option<usize> {
    bytes.get(at..)?.starts_with(word).then_some(at + word.len())
}

#[inline(always)]
fn end_of_number(bytes: &[u8], at: usize) -> Option<usize> {
    let start = at + usize::from(bytes.get(at) == Some(&b'-'));
    let mut end = match bytes.get(start)? {
        b'0' => start + 1,
        _ => end_of_digits(bytes, start)?,
    };
    if bytes.get(end) == Some(&b'.') {
        end = end_of_digits(bytes, end + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(end) {
        let has_sign = matches!(bytes.get(end + 1), Some(b'+' | b'-'));
        end = end_of_digits(bytes, end + 1 + usize::from(has_sign))?;
    }
    Some(end)
}

#[inline(always)]
fn end_of_digits(bytes: &[u8], start: usize) -> Option<usize> {
    let mut end = start;
    while bytes.get(end).is_some_and(u8::is_ascii_digit) {
        end += 1;
    }
    (end > start).then_some(end)
}
