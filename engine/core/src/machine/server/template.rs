//! URI templates (RFC 6570), run backwards: from a URI to the values that expand to it.
//!
//! Matching takes time in proportion to the URI's length times the template's parts.

use serde_json::Value;

use crate::{machine::Change, wire::Object};

/// The characters that differ from their escapes (RFC 3986, section 2.2).
const RESERVED: &[u8] = b":/?#[]@!$&'()*+,;=";

#[derive(Clone, Debug, Default)]
pub(crate) struct UriTemplate(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Slot(Slot),
}

/// One variable, or a run of `name=value` pairs.
#[derive(Clone, Debug)]
struct Slot {
    /// The character that introduces it. A slot that has one may be absent.
    lead: Option<u8>,
    /// The characters that it cannot contain.
    stops: String,
    separator: char,
    named: bool,
    variables: Vec<Variable>,
}

#[derive(Clone, Debug)]
struct Variable {
    name: String,
    exploded: bool,
}

/// The stretch of a URI that one part of a template has matched.
#[derive(Default)]
pub(super) struct Piece<'a> {
    /// The character before an optional variable, if that is there.
    pub(super) lead: Option<char>,
    pub(super) text: &'a str,
    pub(super) is_variable: bool,
}

impl UriTemplate {
    pub(crate) fn parse(template: &str) -> Result<Self, String> {
        let (mut parts, mut rest) = (Vec::new(), template);
        while let Some((literal, after)) = rest.split_once('{') {
            let (expression, after) = after.split_once('}').ok_or("a `{` is never closed")?;
            parts.extend(Part::literal(literal)?);
            push_expression(&mut parts, expression, after)?;
            rest = after;
        }
        parts.extend(Part::literal(rest)?);
        Ok(Self(parts))
    }

    #[cfg(feature = "schema")]
    pub(crate) fn has_variable(&self, name: &str) -> bool {
        let has = |slot: &Slot| slot.variables.iter().any(|it| it.name == name);
        self.0.iter().any(|part| matches!(part, Part::Slot(slot) if has(slot)))
    }

    /// Each variable that `uri` has, still percent-encoded. An exploded one is an array.
    pub(super) fn matches(&self, uri: &str) -> Option<Object> {
        let mut values = Object::new();
        for (part, piece) in self.0.iter().zip(self.split(uri)?) {
            if let Part::Slot(slot) = part
                && !piece.text.is_empty()
            {
                slot.capture(piece.text, &mut values);
            }
        }
        Some(values)
    }

    /// One piece for each part, if `uri` matches.
    pub(super) fn split<'a>(&self, uri: &'a str) -> Option<Vec<Piece<'a>>> {
        if let Some(Part::Literal(start)) = self.0.first() {
            literal_length(start, uri.as_bytes())?;
        }
        let fits = self.fits(uri);
        let mut at = fits[0][0].then_some(0)?;
        let mut pieces = Vec::new();
        for (index, part) in self.0.iter().enumerate() {
            let piece = match part {
                Part::Literal(text) => {
                    let length = literal_length(text, &uri.as_bytes()[at..])?;
                    Piece { text: uri.get(at..at + length)?, ..Piece::default() }
                }
                Part::Slot(slot) => {
                    let start = at + usize::from(slot.lead.is_some());
                    let ends = || slot.ends(uri, at).filter(|&end| fits[index + 1][end]);
                    // The longest value, but not at the cost of an optional part after it.
                    let next_lead = match self.0.get(index + 1) {
                        Some(Part::Slot(next)) => next.lead,
                        _ => None,
                    };
                    let leads_on = |end: &usize| {
                        next_lead.is_some_and(|it| uri.as_bytes().get(*end) == Some(&it))
                    };
                    match ends().filter(leads_on).last().or_else(|| ends().last()) {
                        Some(end) => Piece {
                            lead: slot.lead.map(char::from),
                            text: &uri[start..end],
                            is_variable: true,
                        },
                        None => Piece::default(),
                    }
                }
            };
            at += usize::from(piece.lead.is_some()) + piece.text.len();
            pieces.push(piece);
        }
        Some(pieces)
    }

    /// Its text, with `mark` for each variable that says which resource is meant.
    pub(super) fn outline(&self, mark: char) -> String {
        let mut outline = String::new();
        for part in &self.0 {
            match part {
                Part::Literal(text) => outline.push_str(text),
                Part::Slot(slot) if slot.is_in_path() => outline.push(mark),
                Part::Slot(_) => {}
            }
        }
        outline
    }

    /// A template with the text of an [`outline`](Self::outline) that has lost its first marks.
    pub(super) fn with_outline(&self, outline: &str, mark: char, lost_marks: usize) -> Self {
        let is_marked = |part: &&Part| matches!(part, Part::Slot(slot) if slot.is_in_path());
        let mut slots = self.0.iter().filter(is_marked).skip(lost_marks).cloned();
        let mut parts = Vec::new();
        for (index, text) in outline.split(mark).enumerate() {
            if index > 0 {
                parts.extend(slots.next());
            }
            parts.push(Part::Literal(text.into()));
        }
        // In a folded path, only a slash ends a value.
        for part in &mut parts {
            if let Part::Slot(slot) = part {
                slot.stops.retain(|stop| stop == '/');
            }
        }
        // An outline's path begins with no slash.
        if let [Part::Literal(start), Part::Slot(first), ..] = &mut parts[..]
            && start.is_empty()
        {
            first.lead.take_if(|lead| *lead == b'/');
        }
        Self(parts)
    }

    pub(super) fn with_slashes_at_end(&self) -> Self {
        let mut template = self.clone();
        for part in template.0.iter_mut().rev() {
            match part {
                Part::Slot(slot) => slot.stops.clear(),
                Part::Literal(text) if text.is_empty() => {}
                Part::Literal(_) => break,
            }
        }
        template
    }

    /// Its shortest expansion and a very deep one, with `mark` for each name in a value.
    pub(super) fn extremes(&self, mark: char) -> [String; 2] {
        const DEPTH: usize = 16;
        let expand = |part: &Part, is_deep: bool| match part {
            Part::Literal(text) => text.clone(),
            Part::Slot(slot) if slot.lead.is_some() && !is_deep => String::new(),
            Part::Slot(slot) => {
                let depth = if is_deep && slot.allows(b'/') { DEPTH } else { 0 };
                let names = [mark, '/'].into_iter().cycle().take(2 * depth + 1);
                slot.lead.map(char::from).into_iter().chain(names).collect()
            }
        };
        [false, true].map(|is_deep| self.0.iter().map(|part| expand(part, is_deep)).collect())
    }

    /// For each part and position, whether the parts from there on match the rest of `uri`.
    fn fits(&self, uri: &str) -> Vec<Vec<bool>> {
        let bytes = uri.as_bytes();
        let mut rows = vec![Vec::from_iter((0..=bytes.len()).map(|at| at == bytes.len()))];
        for part in self.0.iter().rev() {
            let rest = &rows[rows.len() - 1];
            let mut row = vec![false; bytes.len() + 1];
            // Whether a value can start one position further on.
            let mut next_starts = false;
            for at in (0..=bytes.len()).rev() {
                row[at] = match part {
                    Part::Literal(text) => {
                        literal_length(text, &bytes[at..]).is_some_and(|length| rest[at + length])
                    }
                    Part::Slot(slot) => {
                        let starts = bytes.get(at).is_some_and(|&it| slot.allows(it))
                            && (rest[at + 1] || next_starts);
                        let follows = std::mem::replace(&mut next_starts, starts);
                        slot.lead.map_or(starts, |lead| {
                            rest[at] || (bytes.get(at) == Some(&lead) && follows)
                        })
                    }
                } && uri.is_char_boundary(at);
            }
            rows.push(row);
        }
        rows.reverse();
        rows
    }
}

/// How many bytes at the start of `uri` spell `literal`. Expansion encodes what a URI cannot hold
/// (RFC 6570, section 3.1), and only a reserved character differs from its escape.
pub(super) fn literal_length(literal: &str, uri: &[u8]) -> Option<usize> {
    let next = |text: &[u8]| match escaped(text) {
        Some(byte) => Some((byte, 3)),
        None => Some((*text.first()?, 1)),
    };
    let mut literal = literal.as_bytes();
    let mut length = 0;
    while let Some((wanted, wanted_width)) = next(literal) {
        let (found, width) = next(&uri[length..])?;
        if found != wanted || (width != wanted_width && RESERVED.contains(&found)) {
            return None;
        }
        literal = &literal[wanted_width..];
        length += width;
    }
    Some(length)
}

impl Change {
    /// One form for all the URIs that differ only in how they are percent-encoded.
    pub fn canonical(&self) -> Self {
        let Self::Resource(uri) = self else { return self.clone() };
        let mut plain = Vec::new();
        let mut rest = uri.as_bytes();
        while let Some(&first) = rest.first() {
            let (byte, width) = escaped(rest).map_or((first, 1), |byte| (byte, 3));
            if byte == b'%' || width == 3 && RESERVED.contains(&byte) {
                plain.extend(format!("%{byte:02X}").bytes());
            } else {
                plain.push(byte);
            }
            rest = &rest[width..];
        }
        let plain = String::from_utf8(plain).ok().filter(|plain| **plain != **uri);
        Self::Resource(plain.map_or_else(|| uri.clone(), Into::into))
    }
}

/// The byte that an escape such as `%2F` at the start of `text` stands for.
pub(super) fn escaped(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = *text else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    u8::try_from(digit(high)? * 16 + digit(low)?).ok()
}

impl Part {
    fn literal(text: &str) -> Result<Option<Self>, String> {
        match text.chars().find(|c| c.is_control() || " }".contains(*c)) {
            Some(c) => Err(format!("{c:?} cannot stand outside an expression")),
            None => Ok((!text.is_empty()).then(|| Self::Literal(text.into()))),
        }
    }
}

/// The table in RFC 6570, appendix A.
fn push_expression(parts: &mut Vec<Part>, expression: &str, after: &str) -> Result<(), String> {
    let names = expression.strip_prefix(['+', '#', '.', '/', ';', '?', '&']);
    let operator = names.map(|_| expression.as_bytes()[0]);
    let variables: Vec<_> =
        names.unwrap_or(expression).split(',').map(variable).collect::<Result<_, _>>()?;
    let (separator, mut stops) = match operator {
        Some(b'+' | b'#') => (',', "?#".chars().filter(|c| after.contains(*c)).collect()),
        Some(b'?' | b'&') => ('&', "#".to_owned()),
        Some(operator @ (b'.' | b'/' | b';')) => (char::from(operator), "/?#".to_owned()),
        _ => (',', "/?#".to_owned()),
    };
    let lead = operator.filter(|operator| *operator != b'+');
    if matches!(operator, Some(b';' | b'?' | b'&')) {
        match parts.last_mut() {
            Some(Part::Slot(last)) if last.named && last.separator == separator => {
                last.variables.extend(variables)
            }
            _ => parts.push(Part::Slot(Slot { lead, stops, separator, named: true, variables })),
        }
        return Ok(());
    }
    // A value leaves the pairs after it to their own expression.
    let before_query = after.split('?').next().unwrap_or_default();
    stops.extend(";&".chars().filter(|lead| before_query.contains(&format!("{{{lead}"))));
    let last = variables.len() - 1;
    for (index, variable) in variables.into_iter().enumerate() {
        let mut stops = stops.clone();
        match variable.exploded {
            true => stops.retain(|stop| stop != separator),
            false if index < last => stops.push(separator),
            false => {}
        }
        let lead = if index == 0 { lead } else { Some(separator as u8) };
        parts.push(Part::Slot(Slot {
            lead,
            stops,
            separator,
            named: false,
            variables: vec![variable],
        }));
    }
    Ok(())
}

fn variable(spec: &str) -> Result<Variable, String> {
    let (name, exploded) = match (spec.strip_suffix('*'), spec.split_once(':')) {
        (Some(name), _) => (name, true),
        (None, Some((name, length))) if matches!(length.parse(), Ok(1..10_000_u16)) => {
            (name, false)
        }
        _ => (spec, false),
    };
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.%".contains(c)) {
        return Err(format!("{spec:?} is not a variable: use letters, digits, `_` and `.`"));
    }
    Ok(Variable { name: name.into(), exploded })
}

impl Slot {
    fn is_in_path(&self) -> bool {
        !self.named && self.lead != Some(b'#')
    }

    fn allows(&self, byte: u8) -> bool {
        !self.stops.as_bytes().contains(&byte)
    }

    /// Where a value that is not empty can end, if the slot starts `at`.
    fn ends(&self, uri: &str, at: usize) -> impl Iterator<Item = usize> {
        let bytes = uri.as_bytes();
        let led = self.lead.is_none_or(|lead| bytes.get(at) == Some(&lead));
        let start = at + usize::from(self.lead.is_some());
        (start..bytes.len()).take_while(move |&it| led && self.allows(bytes[it])).map(|it| it + 1)
    }

    fn capture(&self, text: &str, values: &mut Object) {
        let pairs = || text.split(self.separator).map(|it| it.split_once('=').unwrap_or((it, "")));
        for Variable { name, exploded } in &self.variables {
            let mut given = pairs().filter(|pair| pair.0 == name).map(|pair| pair.1).peekable();
            let value: Value = match (self.named, exploded) {
                (false, false) => text.into(),
                (false, true) => text.split(self.separator).collect(),
                (true, _) if given.peek().is_none() => continue,
                (true, false) => given.next().into(),
                (true, true) => given.collect(),
            };
            // A variable may also stand as its own prefix, as in `{term:1}/{term}`.
            if values.get(name).and_then(Value::as_str).is_none_or(|it| it.len() < text.len()) {
                values.insert(name.clone(), value);
            }
        }
    }
}
