//! Splits a JSON object into the texts of its members, and counts what it passes.
//!
//! It passes the usual values itself, so that a message is read once for its syntax, its limits and its
//! weight. `serde_json` is the judge of anything else, and words every fault.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};

use super::{
    measure::Tally,
    repeats::{Repeats, Run},
    scan::{after_token, end_of_key, end_of_value, end_of_word, next_token},
};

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
        self.depth += 1;
        self.tally.deepest = self.tally.deepest.max(self.depth);
        let mut has_more = !self.take(b'}');
        while has_more {
            let key = self.key().ok_or(Unfit::Syntax)?;
            member(key, self)?;
            has_more = self.has_more()?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// The text of the next value.
    #[inline(always)]
    pub(crate) fn value(&mut self) -> Result<&'a str, Unfit> {
        let bytes = self.text.as_bytes();
        let (first, start) = next_token(bytes, self.at).ok_or(Unfit::Syntax)?;
        match end_of_value(bytes, (first, start), self.depth, &mut self.tally) {
            Some(end) => self.at = end,
            None => drop(self.read::<IgnoredAny>()?),
        }
        Ok(&self.text[start..self.at])
    }

    /// Passes the run of members that begins with the `key` just read, if it is one of `repeats`. Gives its
    /// text too.
    #[inline]
    pub(super) fn take_run<'r>(
        &mut self,
        key: &str,
        repeats: &'r Repeats,
    ) -> Option<(&'r Run, &'a str)> {
        let run = repeats.find(key, &self.text.as_bytes()[self.at..])?;
        let text = &self.text[self.at..][..run.text.len()];
        self.at += text.len();
        self.tally.add(&run.tally, self.depth);
        Some((run, text))
    }

    /// Passes a `null`, if that comes next.
    #[inline]
    pub(super) fn take_null(&mut self) -> bool {
        self.peek();
        end_of_word(self.text.as_bytes(), self.at, b"null").map(|end| self.at = end).is_some()
    }

    /// The next byte that is not blank.
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        let (byte, at) = next_token(self.text.as_bytes(), self.at)?;
        self.at = at;
        Some(byte)
    }

    #[inline(always)]
    fn take(&mut self, token: u8) -> bool {
        after_token(self.text.as_bytes(), self.at, token).map(|end| self.at = end).is_some()
    }

    /// Passes a comma, or else the end of the object.
    #[inline(always)]
    fn has_more(&mut self) -> Result<bool, Unfit> {
        let (byte, at) = next_token(self.text.as_bytes(), self.at).ok_or(Unfit::Syntax)?;
        self.at = at + 1;
        match byte {
            b'}' => Ok(false),
            b',' if self.tally.commas < self.max_commas => {
                self.tally.commas += 1;
                Ok(true)
            }
            b',' => Err(Unfit::TooMany),
            _ => Err(Unfit::Syntax),
        }
    }

    /// The next key, and the colon after it.
    #[inline(always)]
    fn key(&mut self) -> Option<Cow<'a, str>> {
        let bytes = self.text.as_bytes();
        let start = after_token(bytes, self.at, b'"')?;
        let (end, has_escape) = end_of_key(bytes, start, &mut self.tally)?;
        self.at = after_token(bytes, end, b':')?;
        if has_escape {
            return unescaped(&self.text[start - 1..end]);
        }
        Some(Cow::Borrowed(&self.text[start..end - 1]))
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

/// What the JSON string `written` stands for, if that is Unicode.
#[cold]
pub(super) fn unescaped(written: &str) -> Option<Cow<'_, str>> {
    serde_json::from_str::<Key<'_>>(written).ok().map(|key| key.0)
}
