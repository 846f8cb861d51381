//! The other URIs that a handler, a URL parser or a file system could take a URI for.
//!
//! Access rules are held to all of them, so two spellings are alike here whenever anyone might
//! find them so. Nothing is ever served by these forms.

use unicode_normalization::UnicodeNormalization;

use super::template::{Piece, UriTemplate};
use crate::wire::whole;

/// Stands for a template's variable while its text is folded. Folded text has no control character.
const VARIABLE: char = '\u{1}';

/// A URI without the differences that some reader ignores: encoding, case, Unicode form, the kind
/// and number of slashes, dots and spaces that end a name, the spelling of a number, the order of
/// the query, and the fragment.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Folded {
    scheme: String,
    /// The authority and the path, with one slash between names.
    path: String,
    /// Each `name=value`.
    query: Vec<String>,
    /// It has a `..`. Readers differ on where that leads, so it may lead anywhere.
    pub(super) climbs: bool,
    /// It is cut short or keeps its numbers, so that its own template may not match it. It is not
    /// held against a template that is wider than that one.
    pub(super) spares_wider: bool,
}

/// A template whose fixed text is folded.
#[derive(Clone, Debug)]
pub(crate) struct FoldedTemplate {
    fixed: Folded,
    path: UriTemplate,
    /// The same, with all that lies below it: a variable at its end may hold slashes.
    deep_path: UriTemplate,
}

/// Every form that `uri` may be read in. `template` is the one whose handler would get it.
pub(super) fn readings(uri: &str, template: Option<&UriTemplate>) -> Vec<Folded> {
    let mut spellings = vec![uri.to_owned()];
    spellings.extend(template.into_iter().flat_map(|template| as_handler_sees(template, uri)));
    let mut readings = Vec::new();
    for spelling in spellings {
        let decoded = decode_fully(&spelling);
        // A reader in C stops at a NUL.
        let decoded = decoded.split('\0').next().unwrap_or_default();
        let marks = |text: &str| text.matches(['?', '#']).count();
        let is_cut = marks(decoded) > marks(&spelling);
        for reading in [
            Folded::new(&spelling),
            Folded { spares_wider: is_cut, ..Folded::new(decoded) },
            Folded { spares_wider: is_cut, ..Folded::new(&without_extras(decoded)) },
            // To `{major}.{minor}`, `1.0` is not `1`.
            Folded { spares_wider: true, ..Folded::fold(decoded, fold_text, |_| None) },
        ] {
            if !readings.contains(&reading) {
                readings.push(reading);
            }
        }
    }
    readings
}

/// `uri` with its numbers as the handler gets them, and cut before each optional suffix, which the
/// handler may ignore.
fn as_handler_sees(template: &UriTemplate, uri: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    let mut rebuilt = String::new();
    for piece in template.split(uri).unwrap_or_default() {
        if piece.lead.is_some_and(|lead| lead != '/') {
            spellings.push(rebuilt.clone());
        }
        let Piece { lead, text, is_variable } = piece;
        let number = plain_number(&decode_fully(text)).filter(|_| is_variable);
        rebuilt.extend(lead);
        rebuilt.push_str(number.as_deref().unwrap_or(text));
    }
    spellings.push(rebuilt);
    spellings
}

/// `uri` without a user, a port, the host of a file or `;` parameters, and with each list as a path.
fn without_extras(uri: &str) -> String {
    let (scheme, rest) = uri.split_once("://").unwrap_or(("", uri));
    let (path, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let mut names: Vec<&str> = path.split(['/', '\\', ',']).collect();
    if scheme.eq_ignore_ascii_case("file") {
        names[0] = "";
    } else if !scheme.is_empty() {
        let host = names[0].rsplit('@').next().unwrap_or_default();
        names[0] = host.split(':').next().unwrap_or_default();
    }
    for name in &mut names {
        *name = name.split(';').next().unwrap_or_default();
    }
    let separator = if scheme.is_empty() { "" } else { "://" };
    format!("{scheme}{separator}{}{query}", names.join("/"))
}

impl Folded {
    pub(super) fn new(uri: &str) -> Self {
        Self::fold(uri, fold_text, plain_number)
    }

    fn fold(
        uri: &str,
        fold_text: impl Fn(&str) -> String,
        fold_number: fn(&str) -> Option<String>,
    ) -> Self {
        let uri = uri.split('#').next().unwrap_or_default();
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        let path = fold_text(path);
        let (scheme, path) = path.split_once(':').unwrap_or(("", &path));
        let names = path.split(['/', '\\']).map(str::trim).filter(|it| !matches!(*it, "" | "."));
        let names: Vec<String> =
            names.map(stem).map(|it| fold_number(it).unwrap_or(it.into())).collect();
        let fold_pair = |pair: &str| {
            let pair = fold_text(pair).replace('+', " ");
            let (name, value) = pair.split_once('=').unwrap_or((&pair, ""));
            let number = plain_number(&value.trim().replace(' ', "+"));
            format!("{name}={}", number.as_deref().unwrap_or(value))
        };
        Self {
            scheme: scheme.trim().to_owned(),
            climbs: names.iter().any(|name| name == ".."),
            spares_wider: false,
            path: names.join("/"),
            query: query.split('&').filter(|pair| !pair.is_empty()).map(fold_pair).collect(),
        }
    }

    /// Whether this reading may stand for the resource whose URI folds to `resource`.
    pub(super) fn may_be(&self, resource: &Self) -> bool {
        self.scheme == resource.scheme
            && (self.climbs || self.path == resource.path && self.has_query_of(resource))
    }

    /// A pair with a variable in it asks only for its fixed start.
    fn has_query_of(&self, other: &Self) -> bool {
        other.query.iter().all(|wanted| match wanted.split_once(VARIABLE) {
            Some((start, _)) => self.query.iter().any(|pair| pair.starts_with(start)),
            None => self.query.contains(wanted),
        })
    }
}

impl FoldedTemplate {
    pub(super) fn new(template: &UriTemplate) -> Self {
        let fold_around_variables = |text: &str| {
            let fixed: Vec<String> = text.split(VARIABLE).map(fold_text).collect();
            fixed.join(&VARIABLE.to_string())
        };
        let fixed = Folded::fold(&template.outline(VARIABLE), fold_around_variables, plain_number);
        let skipped = fixed.scheme.matches(VARIABLE).count();
        let path = template.with_outline(&fixed.path, VARIABLE, skipped);
        Self { deep_path: path.with_slashes_at_end(), path, fixed }
    }

    /// Whether `other` matches all of its URIs, or else reaches them and is not the narrower.
    pub(super) fn lies_within(&self, other: &Self) -> bool {
        let all_match = |inner: &Self, outer: &Self, path: &UriTemplate| {
            let mut extremes = inner.path.extremes(VARIABLE).into_iter();
            extremes.all(|it| outer.matches_with(path, &Folded { path: it, ..inner.fixed.clone() }))
        };
        all_match(self, other, &other.path)
            || all_match(self, other, &other.deep_path) && !all_match(other, self, &self.path)
    }

    pub(super) fn matches(&self, reading: &Folded) -> bool {
        self.matches_with(&self.path, reading)
    }

    /// Whether it matches `reading`, or something that `reading` lies below.
    pub(super) fn reaches(&self, reading: &Folded) -> bool {
        self.matches_with(&self.deep_path, reading)
    }

    fn matches_with(&self, path: &UriTemplate, reading: &Folded) -> bool {
        (self.fixed.scheme == reading.scheme || self.fixed.scheme.contains(VARIABLE))
            && (reading.climbs
                || reading.has_query_of(&self.fixed) && path.split(&reading.path).is_some())
    }
}

fn fold_text(text: &str) -> String {
    // Some file systems skip the invisible ones, and URL parsers the tab and the line breaks.
    let is_skipped = |it: char| {
        it.is_control()
            || matches!(it, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
            || matches!(it, '\u{206a}'..='\u{206f}' | '\u{feff}')
    };
    let text = decode_fully(text).replace(is_skipped, "");
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Through upper case, so that `ſ` and `s` are alike, as `σ` and `ς` are.
    let one_case = text.nfd().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    one_case.flat_map(char::to_lowercase).collect()
}

/// Windows ignores the dots and spaces that end a name, and takes `name::$DATA` for `name`.
fn stem(name: &str) -> &str {
    let stem = name.split(":$").next().unwrap_or_default().trim_end_matches([':', '.', ' ']);
    if stem.is_empty() { name } else { stem }
}

/// `7` for `007`, `+7` or `7.0`, and `1.5` for `1.50` or `15e-1`.
fn plain_number(text: &str) -> Option<String> {
    let number = text.trim().parse().ok().filter(|it: &f64| it.is_finite())?;
    Some(whole(number).map_or_else(|| format!("{number:?}"), |it| it.to_string()))
}

/// Undoes percent-encoding until none is left, since a handler may decode its variables again.
fn decode_fully(text: &str) -> String {
    let mut decoded = Vec::with_capacity(text.len());
    for byte in text.bytes() {
        decoded.push(byte);
        while let Some(byte) = decoded.last_chunk::<3>().and_then(|it| super::template::escaped(it))
        {
            decoded.truncate(decoded.len() - 3);
            decoded.push(byte);
        }
    }
    String::from_utf8_lossy(&decoded).into_owned()
}
