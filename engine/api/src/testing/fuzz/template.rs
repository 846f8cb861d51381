//! Fills in a URI template (RFC 6570, appendix A).

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// What is escaped in a plain variable, in a path, and after the operators `+` and `#`.
const IN_VARIABLE: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub(super) const IN_PATH: &AsciiSet = &IN_VARIABLE.remove(b'/');
const IN_RESERVED: &AsciiSet =
    &IN_PATH.remove(b':').remove(b'@').remove(b',').remove(b';').remove(b'=');

const OPERATORS: [char; 7] = ['+', '#', '.', '/', ';', '?', '&'];

pub(super) fn variables(template: &str) -> impl Iterator<Item = &str> {
    let expressions = template.split('{').skip(1).filter_map(|piece| piece.split_once('}'));
    expressions
        .flat_map(|(expression, _)| expression.trim_start_matches(OPERATORS).split(','))
        .map(name_of)
}

fn name_of(variable: &str) -> &str {
    variable.split([':', '*']).next().unwrap_or_default()
}

/// A value as the text of a variable or of a prompt's argument.
pub(super) fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(text_of)).join(","),
        other => other.to_string(),
    }
}

/// A careless client does not `escape` the values.
pub(super) fn expand(template: &str, values: &Value, escape: bool) -> String {
    let mut pieces = template.split('{');
    let mut uri = pieces.next().unwrap_or_default().to_owned();
    for (expression, literal) in pieces.filter_map(|piece| piece.split_once('}')) {
        let variables = expression.trim_start_matches(OPERATORS);
        let operator = &expression[..expression.len() - variables.len()];
        let (mut lead, separator) = match operator {
            "" | "+" => ("", ","),
            "#" => ("#", ","),
            "?" => ("?", "&"),
            _ => (operator, operator),
        };
        let escaped = if matches!(operator, "+" | "#") { IN_RESERVED } else { IN_VARIABLE };
        for variable in variables.split(',') {
            let Some(value) = values.get(name_of(variable)) else { continue };
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            for (index, item) in items.iter().enumerate() {
                let starts_member = index == 0 || variable.ends_with('*');
                uri += if starts_member { std::mem::replace(&mut lead, separator) } else { "," };
                if starts_member && matches!(separator, ";" | "&") {
                    uri.extend([name_of(variable), "="]);
                }
                let text = text_of(item);
                uri += &if escape { utf8_percent_encode(&text, escaped).to_string() } else { text };
            }
        }
        uri += literal;
    }
    uri
}
