//! The strings that break programs: empty and long ones, separators, and characters of several bytes.

use serde_json::Value;

use super::{
    choices::Choices,
    patterns::{Pattern, edges_of_format},
    shape::Lengths,
};

/// The most characters that a string is given, whatever its schema demands.
const MAX_LENGTH: usize = 70_000;

/// A little over the sizes at which programs cut a text, or keep its length in a small type.
const LONG: [usize; 16] = [9, 11, 17, 21, 33, 41, 51, 65, 81, 101, 129, 201, 257, 513, 1025, 4097];

const WORDS: [&str; 32] = [
    "a",
    "b",
    "0",
    "1",
    "-1",
    "42",
    "1.5",
    "99999999999999999999",
    "NaN",
    "true",
    "null",
    "word",
    "Two Words",
    "é",
    "ß",
    "İ",
    "日本語",
    "🦀",
    "e\u{301}",
    "\u{202e}",
    "a,b",
    "a=b",
    "a/b",
    "a.txt",
    "..",
    "%41",
    "{}",
    "[1]",
    "<b>",
    "admin",
    "all",
    "A",
];

/// What a field may be meant to hold, though its schema does not say so. Some are just wrong.
const FORMS: [&str; 20] = [
    "\"a",
    "(a",
    "{a",
    "a\\",
    "2024-02-29",
    "2023-13-01",
    "2023-02-30",
    "0000-00-00",
    "2024-01-31T23:59:59Z",
    "12:30",
    "25:61",
    "1.2.3",
    "a@b.example",
    "https://a.example/b?c=d",
    "5-2",
    "10px",
    "-5m",
    "#f0f",
    "/a/b/",
    "3/0",
];

const SEPARATORS: [&str; 32] = [
    " ", ",", ":", "=", "/", ".", "-", "_", "\n", "@", "#", "?", "&", ";", "|", "+", "*", "%", "$",
    "\\", "\"", "'", "(", ")", "{", "}", "[", "]", "<", "\t", "\r\n", "\0",
];

pub(super) struct Texts {
    lengths: Lengths,
    pattern: Option<Pattern>,
    /// Values that the schema's format or description suggests.
    hints: Vec<String>,
}

impl Texts {
    pub(super) fn of(schema: &Value) -> Self {
        let format = schema["format"].as_str().unwrap_or_default();
        let pattern = match schema["pattern"].as_str() {
            Some(pattern) => Some(Pattern::new(pattern)),
            None => Pattern::of_format(format),
        };
        // A description that lists the values usually quotes them.
        let quoted = schema["description"]
            .as_str()
            .unwrap_or_default()
            .split(['`', '"', '\''])
            .skip(1)
            .step_by(2);
        let hints =
            quoted.chain(edges_of_format(format).iter().copied()).map(String::from).collect();
        Self { lengths: Lengths::of(schema, "minLength", "maxLength"), pattern, hints }
    }

    pub(super) fn allows(&self, text: &str) -> bool {
        self.has_allowed_length(text) && self.pattern.as_ref().is_none_or(|it| it.matches(text))
    }

    fn has_allowed_length(&self, text: &str) -> bool {
        let length = text.chars().count();
        self.lengths.clamp(length) == length
    }

    pub(super) fn inside(&self, choices: &mut Choices<'_>) -> String {
        if !self.hints.is_empty() && choices.once_in(3) {
            return self.hints[choices.below(self.hints.len())].clone();
        }
        if let Some(text) = self
            .pattern
            .as_ref()
            .and_then(|it| it.sample(choices, |it| self.has_allowed_length(it)))
        {
            return text;
        }
        let text = any_text(choices);
        let length = match self.lengths.most {
            Some(most) if choices.once_in(4) => most,
            _ => self.lengths.clamp(text.chars().count()),
        };
        stretched(&text, length)
    }

    /// One that is just too short or too long, or else one that pays no heed to the pattern.
    pub(super) fn outside(&self, choices: &mut Choices<'_>) -> String {
        let text = any_text(choices);
        match choices.pick(&self.lengths.outside()) {
            Some(length) => stretched(&text, *length),
            None => text,
        }
    }
}

pub(super) fn any_text(choices: &mut Choices<'_>) -> String {
    match choices.below(16) {
        0 | 1 => String::new(),
        2..=4 => choices.among(WORDS).into(),
        5 => choices.among(FORMS).into(),
        6 => choices.among(SEPARATORS).into(),
        7..=10 => pieces(choices),
        // A fuzzer that sees comparisons finds a keyword through these.
        11 | 12 => {
            let bytes = Vec::from_iter((0..choices.below(12)).map(|_| choices.byte()));
            String::from_utf8_lossy(&bytes).into_owned()
        }
        _ => {
            let length = if choices.once_in(32) { MAX_LENGTH } else { choices.among(LONG) };
            // After the first few characters, some of which have one byte, any cut may fall inside one.
            let start = choices.among(["", "a", "ab"]);
            let unit = match choices.below(4) {
                0 => "a".into(),
                1 | 2 => choices.among(["é", "日", "🦀", "word "]).into(),
                _ => pieces(choices),
            };
            format!("{start}{}", stretched(&unit, length.min(choices.room)))
        }
    }
}

fn pieces(choices: &mut Choices<'_>) -> String {
    let mut text = String::new();
    let starts_with_word = !choices.once_in(3);
    for index in 0..2 + choices.below(4) {
        let is_word = (index % 2 == 0) == starts_with_word;
        text += choices.among(if is_word { WORDS } else { SEPARATORS });
    }
    text
}

/// `text`, cut or repeated to this many characters.
fn stretched(text: &str, length: usize) -> String {
    let (text, length) = (if text.is_empty() { "a" } else { text }, length.min(MAX_LENGTH + 2));
    let count = text.chars().count();
    let mut stretched = text.repeat(length / count);
    stretched.extend(text.chars().take(length % count));
    stretched
}
