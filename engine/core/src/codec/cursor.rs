//! Splits a JSON object into the texts of its members, and counts what it passes.
//!
//! It passes the usual values itself, so that a message is read once for its syntax, its limits and its
//! weight. `serde_json` is the judge of anything else, and words every fault.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};

use super::{
    measure::{Tally, is_reserved},
    strings::end_of_string,
};

/// How deeply the cursor follows a value by itself, which bounds its recursion.
const MAX_DEPTH: usize = 48;

/// A key. `&str` would refuse one that is spelled with escapes.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Key<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

/// Why a text is not the object that was expected.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unfit {
    #[error("it is not JSON, or a key is not Unicode")]
    Syntax,
    #[error("{0} must be an object")]
    NoObject(&'static str),
    #[error("`{0}` is given twice")]
    Repeated(Box<str>),
    #[error("it holds too many values")]
    TooMany,
}

pub(crate) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    /// It splits no object beyond this many commas, since each member takes room.
    max_commas: usize,
    tally: Tally,
}

impl<'a> Cursor<'a> {
    /// `read` must leave nothing of `text` but blank space.
    #[inline]
    pub(crate) fn whole<T>(
        text: &'a str,
        read: impl FnOnce(&mut Self) -> Result<T, Unfit>,
    ) -> Result<T, Unfit> {
        let mut cursor = Self::new(text, usize::MAX);
        let output = read(&mut cursor)?;
        cursor.finish().map(|_| output)
    }

    pub(super) fn new(text: &'a str, max_commas: usize) -> Self {
        Self { text, at: 0, depth: 0, max_commas, tally: Tally::default() }
    }

    /// What it has counted, if nothing is left but blank space.
    pub(super) fn finish(mut self) -> Result<Tally, Unfit> {
        if self.peek().is_none() { Ok(self.tally) } else { Err(Unfit::Syntax) }
    }

    /// Gives each key to `member`, which must read its value.
    #[inline]
    pub(crate) fn object(
        &mut self,
        name: &'static str,
        mut member: impl FnMut(Cow<'a, str>, &mut Self) -> Result<(), Unfit>,
    ) -> Result<(), Unfit> {
        if !self.take(b'{') {
            // That is how PHP and Lua write an empty one.
            let is_empty = self.take(b'[') && self.take(b']');
            self.tally.is_partial = true;
            return if is_empty { Ok(()) } else { Err(Unfit::NoObject(name)) };
        }
        self.tally.objects += 1;
        self.enter();
        let mut has_more = !self.take(b'}');
        while has_more {
            let key = self.key()?;
            member(key, self)?;
            has_more = self.has_more(b'}').ok_or(Unfit::Syntax)?;
            if self.tally.commas > self.max_commas {
                return Err(Unfit::TooMany);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// The text of the next value.
    #[inline]
    pub(crate) fn value(&mut self) -> Result<&'a str, Unfit> {
        self.peek();
        let (start, depth) = (self.at, self.depth);
        if self.pass_value().is_none() {
            (self.at, self.depth) = (start, depth);
            self.read::<IgnoredAny>()?;
        }
        Ok(&self.text[start..self.at])
    }

    /// Passes a `null`, if that comes next.
    #[inline]
    pub(super) fn take_null(&mut self) -> bool {
        self.peek() == Some(b'n') && self.pass_word("null").is_some()
    }

    /// The next byte that is not blank.
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn take(&mut self, token: u8) -> bool {
        // Most senders write no blank space.
        let comes = self.text.as_bytes().get(self.at) == Some(&token) || self.peek() == Some(token);
        self.at += usize::from(comes);
        comes
    }

    fn enter(&mut self) {
        self.depth += 1;
        self.tally.deepest = self.tally.deepest.max(self.depth);
    }

    /// Passes a comma, or else the `end` of an object or an array.
    #[inline]
    fn has_more(&mut self, end: u8) -> Option<bool> {
        if self.take(b',') {
            self.tally.commas += 1;
            return Some(true);
        }
        self.take(end).then_some(false)
    }

    /// The next key, and the colon after it.
    #[inline]
    fn key(&mut self) -> Result<Cow<'a, str>, Unfit> {
        let key = match self.pass_key() {
            Some((written, false)) => written[1..written.len() - 1].into(),
            Some((written, true)) => {
                serde_json::from_str::<Key<'_>>(written).map_err(|_| Unfit::Syntax)?.0
            }
            None => return Err(Unfit::Syntax),
        };
        Ok(key)
    }

    /// Gives the key as it is written, and whether it has an escape.
    #[inline]
    fn pass_key(&mut self) -> Option<(&'a str, bool)> {
        self.take(b'"').then_some(())?;
        let (end, has_escape) = end_of_string(self.text.as_bytes(), self.at)?;
        let written = &self.text[self.at - 1..end];
        self.tally.is_partial |= is_reserved(written);
        self.at = end;
        self.take(b':').then_some((written, has_escape))
    }

    /// Gives `None` for a value that is malformed or very deep, wherever in it the cursor then stands.
    #[inline]
    fn pass_value(&mut self) -> Option<()> {
        match self.peek()? {
            b'"' => self.at = end_of_string(self.text.as_bytes(), self.at + 1)?.0,
            b'{' => self.pass_nested(b'}')?,
            b'[' => self.pass_nested(b']')?,
            b't' => self.pass_word("true")?,
            b'f' => self.pass_word("false")?,
            b'n' => self.pass_word("null")?,
            _ => self.pass_number()?,
        }
        Some(())
    }

    /// Passes an object or an array, by the byte that will `end` it.
    fn pass_nested(&mut self, end: u8) -> Option<()> {
        let is_object = end == b'}';
        self.tally.objects += usize::from(is_object);
        self.tally.arrays += usize::from(!is_object);
        self.at += 1;
        self.enter();
        (self.depth <= MAX_DEPTH).then_some(())?;
        let mut has_more = !self.take(end);
        while has_more {
            if is_object {
                self.pass_key()?;
            }
            self.pass_value()?;
            has_more = self.has_more(end)?;
        }
        self.depth -= 1;
        Some(())
    }

    fn pass_word(&mut self, word: &str) -> Option<()> {
        self.text.as_bytes()[self.at..].starts_with(word.as_bytes()).then(|| self.at += word.len())
    }

    /// RFC 8259, section 6.
    fn pass_number(&mut self) -> Option<()> {
        let bytes = self.text.as_bytes();
        let after_digits = |start: usize| {
            let count = bytes.get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
            (count > 0).then_some(start + count)
        };
        let start = self.at + usize::from(bytes.get(self.at) == Some(&b'-'));
        let mut end =
            after_digits(start).filter(|end| bytes[start] != b'0' || *end == start + 1)?;
        if bytes.get(end) == Some(&b'.') {
            end = after_digits(end + 1)?;
        }
        if let Some(b'e' | b'E') = bytes.get(end) {
            end = after_digits(
                end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))),
            )?;
        }
        self.at = end;
        Some(())
    }

    /// Has `serde_json` read what comes next, which is then not counted.
    #[cold]
    fn read<T: Deserialize<'a>>(&mut self) -> Result<T, Unfit> {
        self.tally.is_partial = true;
        let mut values = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter();
        let Some(Ok(value)) = values.next() else { return Err(Unfit::Syntax) };
        self.at += values.byte_offset();
        Ok(value)
    }
}
