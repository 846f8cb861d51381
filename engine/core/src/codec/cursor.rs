//! Splits a JSON object into the texts of its members.
//!
//! `serde_json` reads each value, once. Its `RawValue` would read each value twice.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};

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
}

/// Holds the text that is still to be read.
pub(super) struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    /// `read` must leave nothing of `text` but blank space.
    pub(super) fn whole<T>(
        text: &'a str,
        read: impl FnOnce(&mut Self) -> Result<T, Unfit>,
    ) -> Result<T, Unfit> {
        let mut cursor = Self(text);
        let output = read(&mut cursor)?;
        cursor.skip_blank();
        if cursor.0.is_empty() { Ok(output) } else { Err(Unfit::Syntax) }
    }

    /// Gives each key to `member`, which must read its value. The `usual` keys are only quicker.
    pub(super) fn object(
        &mut self,
        name: &'static str,
        usual: &[&'static str],
        mut member: impl FnMut(Cow<'a, str>, &mut Self) -> Result<(), Unfit>,
    ) -> Result<(), Unfit> {
        if !self.take("{") {
            // That is how PHP and Lua write an empty one.
            let is_empty = self.take("[") && self.take("]");
            return if is_empty { Ok(()) } else { Err(Unfit::NoObject(name)) };
        }
        let mut has_more = !self.take("}");
        while has_more {
            let key = match self.take_string(usual) {
                Some(key) => key.into(),
                None => self.read::<Key<'_>>()?.0,
            };
            self.expect(":")?;
            member(key, self)?;
            has_more = self.take(",") || self.expect("}").map(|()| false)?;
        }
        Ok(())
    }

    /// The text of the next value.
    #[inline]
    pub(super) fn value(&mut self) -> Result<&'a str, Unfit> {
        self.skip_blank();
        let text = self.0;
        self.read::<IgnoredAny>()?;
        Ok(&text[..text.len() - self.0.len()])
    }

    /// Passes `token`, if it comes next.
    #[inline]
    pub(super) fn take(&mut self, token: &str) -> bool {
        self.skip_blank();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    /// Passes one of `texts`, if it comes next as a string without escapes.
    #[inline]
    fn take_string(&mut self, texts: &[&'static str]) -> Option<&'static str> {
        let inside = self.0.strip_prefix('"')?;
        let comes =
            |it: &&str| inside.as_bytes().get(it.len()) == Some(&b'"') && inside.starts_with(it);
        let text = texts.iter().copied().find(comes)?;
        self.0 = &inside[text.len() + 1..];
        Some(text)
    }

    #[inline]
    fn expect(&mut self, token: &str) -> Result<(), Unfit> {
        if self.take(token) { Ok(()) } else { Err(Unfit::Syntax) }
    }

    #[inline]
    fn skip_blank(&mut self) {
        while let [b' ' | b'\t' | b'\n' | b'\r', ..] = self.0.as_bytes() {
            self.0 = &self.0[1..];
        }
    }

    #[inline]
    fn read<T: Deserialize<'a>>(&mut self) -> Result<T, Unfit> {
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let Some(Ok(value)) = values.next() else { return Err(Unfit::Syntax) };
        self.0 = &self.0[values.byte_offset()..];
        Ok(value)
    }
}
