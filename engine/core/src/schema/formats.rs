//! What a string may be asked to look like: a `format` or a `pattern`.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use email_address::{EmailAddress, Options};
use regex_lite::Regex;
use toml_datetime::Datetime;

/// RFC 9562, and the other forms that the `uuid` crate reads: bare digits, braces and a URN.
static UUID: LazyLock<Regex> = LazyLock::new(|| {
    let groups = "[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}";
    Regex::new(&format!(r"^((urn:uuid:)?{groups}|\{{{groups}\}}|[[:xdigit:]]{{32}})$"))
        .expect("the pattern is fixed")
});

/// The test for the format `name`. Any other format only describes, as JSON Schema allows.
pub(super) fn format(name: &str) -> Option<fn(&str) -> bool> {
    Some(match name {
        "date" => |text| is_date_time(&format!("{text}T00:00:00Z")),
        "date-time" => is_date_time,
        "email" => |text| {
            let options = Options::default().without_display_text();
            EmailAddress::parse_with_options(text, options).is_ok()
        },
        "ip" => |text| text.parse::<IpAddr>().is_ok(),
        "ipv4" => |text| text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
        "time" => |text| is_date_time(&format!("2000-01-01T{text}")),
        "uri" => is_uri,
        "uuid" => |text| UUID.is_match(text),
        _ => return None,
    })
}

/// RFC 3339, and the signed years that chrono writes outside 0 to 9999.
fn is_date_time(text: &str) -> bool {
    // The last four digits of a year decide whether it is a leap year.
    let signed = text.strip_prefix(['+', '-']);
    let short =
        signed.and_then(|it| it.get(it.find(|c: char| !c.is_ascii_digit())?.checked_sub(4)?..));
    let text = short.unwrap_or(text);
    // TOML, unlike the RFC, lets the seconds and the offset be left out.
    text.get(16..17) == Some(":") && text.parse().is_ok_and(|it: Datetime| it.offset.is_some())
}

/// A scheme, and a host where the web needs one. A parser of RFC 3986 would refuse much that
/// `url::Url` writes, such as `https://x/?a[]=1` and `data:,a b`.
fn is_uri(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once(':') else { return false };
    let is_web = ["http", "https", "ws", "wss"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
    let authority = rest.strip_prefix("//").and_then(|it| it.split(['/', '?', '#']).next());
    scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
        && !text.contains(|it: char| it.is_ascii_control())
        && authority.map_or(!is_web, |it| !(it.contains(' ') || is_web && it.is_empty()))
}

/// ECMA-262's `\s` and `\S`, as the insides of a class. Those of `regex-lite` know only ASCII.
const SPACE: &str = r"\t-\r \xA0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF";
const NOT_SPACE: &str = concat!(
    r"\x00-\x08\x0E-\x1F!-\x9F\xA1-\u167F\u1681-\u1FFF\u200B-\u2027\u202A-\u202E",
    r"\u2030-\u205E\u2060-\u2FFF\u3001-\uFEFE\uFF00-\x{10FFFF}",
);

/// The ECMA-262 pattern `source`, unless it needs more than `regex-lite` has.
pub(super) fn pattern(source: &str) -> Option<Regex> {
    let mut translated = String::new();
    let mut in_class = false;
    let mut chars = source.chars();
    while let Some(next) = chars.next() {
        if next != '\\' {
            in_class = next == '[' || in_class && next != ']';
            translated.push(next);
            continue;
        }
        let (open, close) = if in_class { ("", "") } else { ("[", "]") };
        match chars.next()? {
            's' => translated.extend([open, SPACE, close]),
            'S' => translated.extend([open, NOT_SPACE, close]),
            escaped => translated.extend(['\\', escaped]),
        }
    }
    Regex::new(&translated).ok()
}
