//! Makes strings that satisfy a `pattern` or a `format`.

use std::sync::OnceLock;

use rand::RngExt;

use super::choices::Choices;

/// How often `*` and `+` may repeat. Each limit has a generator of its own.
const REPEATS: [u32; 4] = [2, 8, 30, 300];

pub(super) struct Pattern {
    source: String,
    /// Both are compiled when they are first needed, since one input uses few of a server's patterns.
    generators: [OnceLock<Option<rand_regex::Regex>>; REPEATS.len()],
    matcher: OnceLock<Option<regex_lite::Regex>>,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Self {
        Self { source: source.into(), generators: Default::default(), matcher: OnceLock::new() }
    }

    pub(super) fn of_format(format: &str) -> Option<Self> {
        let date = r"(19|20|\d\d)\d\d-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])";
        let clock = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?";
        let time = format!(r"{clock}(Z|[+-](0\d|1[0-3]):[03]0)");
        let host = r"[a-z]{1,8}(\.[a-z]{2,6}){0,3}";
        let ipv4 = r"(\d|[1-9]\d|1\d\d|25[0-5])(\.(\d|[1-9]\d|1\d\d|25[0-5])){3}";
        let ipv6 = r"[0-9a-f]{1,4}(:[0-9a-f]{1,4}){7}";
        let source = match format {
            "date" => date.into(),
            "time" => time,
            "date-time" => format!("{date}T{time}"),
            "partial-date-time" => format!("{date}T{clock}"),
            "partial-time" => clock.into(),
            "duration" => r"P(\d{1,4}D(T\d{1,2}H)?|T\d{1,9}[HMS])".into(),
            "email" | "idn-email" => format!(r"[a-zA-Z0-9]{{1,8}}([.+_-][a-z0-9]{{1,8}})?@{host}"),
            "hostname" | "idn-hostname" => host.into(),
            "ipv4" => ipv4.into(),
            "ipv6" => ipv6.into(),
            "ip" => format!("{ipv4}|{ipv6}"),
            "uri" | "uri-reference" | "iri" | "url" => format!(
                r"(https?|ftp|app)://([a-z]{{1,4}}@)?{host}\.example(:\d{{1,4}})?(/\w{{0,8}}){{0,3}}(\?\w{{1,4}}(=\w{{0,4}})?)?(#\w{{0,4}})?"
            ),
            "uuid" => "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}".into(),
            _ => return None,
        };
        Some(Self::new(&format!("^({source})$")))
    }

    /// One that cannot be compiled is taken to match.
    pub(super) fn matches(&self, text: &str) -> bool {
        let matcher = self.matcher.get_or_init(|| regex_lite::Regex::new(&self.source).ok());
        matcher.as_ref().is_none_or(|matcher| matcher.is_match(text))
    }

    /// A match, and one that is `wanted` if a few tries give one.
    pub(super) fn sample(
        &self,
        choices: &mut Choices<'_>,
        wanted: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let first = choices.among([0, 0, 0, 1, 1, 2, 2, 3]);
        let mut random = choices.random();
        let mut last = None;
        for index in (first..first + 4 * REPEATS.len()).map(|it| it % REPEATS.len()) {
            let compile =
                || rand_regex::Regex::compile(&generative(&self.source), REPEATS[index]).ok();
            let text: String = random.sample(self.generators[index].get_or_init(compile).as_ref()?);
            if wanted(&text) {
                return Some(text);
            }
            last = Some(text);
        }
        last
    }
}

/// Values of a format that are valid, and that a program may not expect.
pub(super) fn edges_of_format(format: &str) -> &'static [&'static str] {
    match format {
        "date" => &[
            "2024-02-29",
            "2023-12-31",
            "2024-01-31",
            "1969-12-31",
            "1970-01-01",
            "0000-01-01",
            "9999-12-31",
        ],
        "time" => &["00:00:00Z", "23:59:60Z", "23:59:59.999999999-23:59"],
        "date-time" => &[
            "2024-02-29T00:00:00Z",
            "1969-12-31T23:59:59Z",
            "2016-12-31T23:59:60Z",
            "0000-01-01T00:00:00+23:59",
            "9999-12-31T23:59:59.999999999-23:59",
            "2024-01-31t12:00:00z",
        ],
        "email" => &["a@b", "\"a@b\"@c.example", "a@[192.0.2.1]", "é@é.example"],
        "ip" | "ipv4" => &["0.0.0.0", "255.255.255.255", "192.0.2.1"],
        "ipv6" => &["::", "2001:db8::1", "::ffff:192.0.2.1"],
        "uri" => &[
            "a:",
            "mailto:a@b.example",
            "urn:a:b",
            "file:///",
            "https://a.example",
            "http://[2001:db8::1]:1/",
        ],
        "uuid" => &["00000000-0000-0000-0000-000000000000", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"],
        _ => &[],
    }
}

/// The ECMA-262 pattern `source` as `rand_regex` takes it: with ASCII classes, and with nothing that only asserts.
fn generative(source: &str) -> String {
    let mut translated = String::new();
    let mut rest = source;
    let mut in_class = false;
    // How deep it is inside a lookaround, all of which is left out.
    let mut skipped_depth = 0;
    while let Some(next) = rest.chars().next() {
        let escaped_length =
            rest.strip_prefix('\\').and_then(|it| it.chars().next()).map_or(0, char::len_utf8);
        let (token, after) = rest.split_at(next.len_utf8() + escaped_length);
        let opens_lookaround = ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|it| rest.starts_with(it));
        rest = after;
        let is_skipped = skipped_depth > 0 || (opens_lookaround && !in_class);
        match token {
            "[" => in_class = true,
            "]" => in_class = false,
            "(" if is_skipped && !in_class => skipped_depth += 1,
            ")" if is_skipped && !in_class => skipped_depth -= 1,
            _ => {}
        }
        translated += match token {
            _ if is_skipped => "",
            r"\d" => "[0-9]",
            r"\w" => "[0-9A-Za-z_]",
            r"\s" => r"[ \t\n]",
            r"\S" => "[!-~é日🦀]",
            "." if !in_class => "[ -~é日🦀]",
            "^" | "$" | r"\b" | r"\B" if !in_class => "",
            other => other,
        };
    }
    translated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_match_their_pattern() {
        let sources = [
            r"^[A-Z]{3}-\d+$",
            r"^\w+(\.\w+)*$",
            r"^[^\s/]+/[\d.$^]{2}$",
            r"\bx.\S\s$",
            r"^\(\d\)\\$",
        ];
        for source in sources {
            let (pattern, matcher) =
                (Pattern::new(source), regex_lite::Regex::new(source).unwrap());
            let mut choices = Choices::new(&[1]).endless();
            for _ in 0..100 {
                let text = pattern.sample(&mut choices, |_| true).unwrap();
                assert!(matcher.is_match(&text), "{text:?} for {source}");
            }
        }
    }

    #[test]
    fn a_lookaround_is_left_out() {
        assert_eq!(generative(r"^(?=.*[)(]\)(a))(?!x)(?:b|c)$"), "(?:b|c)");
    }
}
